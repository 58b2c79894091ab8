"""Timeloop's three ways to write an architecture, each as a list of components, outermost first."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import normal_key
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList
from cosa_lattice.formats.timeloop.attributes import SYNONYMS, Attributes, Component
from cosa_lattice.formats.timeloop.directives import Directive, directive_of, fanout_level_name
from cosa_lattice.formats.timeloop.fields import merged, timeloop_fields, with_standard_keys

_MOST_PARTS = 500
_STORAGE_CLASSES = ("DRAM", "SRAM", "regfile", "smartbuffer", "storage")
_COMPUTE_CLASSES = ("mac", "compute")
_RANGE = re.compile(r"([^\[]+?) ?\[ ?([0-9]{1,12}) ?\.\. ?([^\]]+)\]")
_FOR_ACCELERGY = ("subclass", "required_actions", "area_scale", "energy_scale", "power_gated_at")
_LOCAL_KEYS = ("name", "class", "attributes", "enabled", *_FOR_ACCELERGY)
_NODE_KEYS = (*_LOCAL_KEYS, "spatial", "constraints", "sparse_optimizations", "networks")


@dataclass
class ParallelBranch:
    """One side of a `!Parallel`: its levels, and the directives written in it."""

    levels: list[str]
    directives: list[Directive]


@dataclass
class Hierarchy:
    """An architecture's components, outermost first, and the directives written among them.

    `flat` says that it came in the flat form, and `parts` counts its components and containers.
    """

    storage: list[Component] = field(default_factory=list)
    compute: list[Component] = field(default_factory=list)
    directives: list[Directive] = field(default_factory=list)
    parallels: list[list[ParallelBranch]] = field(default_factory=list)
    flat: bool = False
    parts: int = 0

    def count_part(self, origin: Origin) -> None:
        """Counts one component or container against the limit."""
        self.parts += 1
        limits.check(self.parts, _MOST_PARTS, "components and containers", origin)

    def add(self, component: Component, remarks: Remarks) -> None:
        """Adds a component as storage or compute by its class, or warns that it is neither."""
        kind = component.kind.lower()
        known = [word for word in (*_STORAGE_CLASSES, *_COMPUTE_CLASSES) if word.lower() in kind]
        if known and not any(word in component.kind for word in known):
            problem = f"the class {component.kind} of {component.name} is read as {known[0]}"
            remarks.warn(f"{problem}; Timeloop would leave out a class in this letter case", component.origin)
            component = replace(component, kind=known[0])
        if component.kind == "dummy_storage" and _has_room(component):
            component = replace(component, kind="storage")
        if known and known[0] in _STORAGE_CLASSES:
            if self.compute:
                _check_place_after_macs(component, remarks)
            self.storage.append(component)
            limits.check(len(self.storage), limits.LEVELS, "levels", component.origin)
        elif known:
            self.compute.append(component)
        else:
            remarks.warn(
                f"{component.name} is ignored: its class {component.kind} is neither storage nor compute, "
                "and networks and other parts are not modelled. If it is a level, give it `class: storage`",
                component.origin,
            )


def _check_place_after_macs(component: Component, remarks: Remarks) -> None:
    """Before version 0.4 the MACs may stand anywhere. DRAM after them shows a list that is upside down."""
    if component.mesh or "DRAM" in component.kind:
        problem = f"{component.name} comes after the MACs; list storage first, outermost first"
        raise InputError(problem, component.origin)
    remarks.note(f"{component.name} is listed after the MACs, and lies above them, as in Timeloop")


def _has_room(component: Component) -> bool:
    """Whether a component has more than the one word that Timeloop's front end gives a mere fan-out."""
    own = with_standard_keys(component.own, SYNONYMS)
    return "sizekb" in own or any(own.get(key, 1) not in (0, 1) for key in ("entries", "depth"))


def hierarchy_of(architecture: Fields, variables: dict[str, Any], remarks: Remarks) -> Hierarchy:
    """The components of an architecture in any of the three forms."""
    if "nodes" in architecture:
        return _NodeWalk(architecture.origin, variables, remarks).read(architecture.sequence("nodes"))
    if "subtree" in architecture or "local" in architecture:
        return _from_subtree(architecture, variables, remarks)
    return _from_flat(architecture, variables, remarks)


def _from_flat(architecture: Fields, variables: dict[str, Any], remarks: Remarks) -> Hierarchy:
    hierarchy = Hierarchy(flat=True)
    parts = [
        ("storage", f"L{index}", *part)
        for index, part in enumerate(architecture.sequence("storage").located())
    ]
    mac = ("compute", "MAC", architecture.mapping("arithmetic"), architecture.at("arithmetic"))
    for kind, unnamed, value, origin in [*reversed(parts), mac]:
        part = timeloop_fields(value, f"a {kind} level", origin, None)
        name = part.text("name", unnamed)
        own = part.mapping("attributes", value)
        if kind == "storage" and "attributes" in part and "DRAM" in part.text("class", ""):
            kind = part.text("class")
        hierarchy.add(Component(name, kind, own, LocatedDict((), origin), variables=variables), remarks)
    return hierarchy


def _from_subtree(node: Fields, variables: dict[str, Any], remarks: Remarks) -> Hierarchy:
    hierarchy, outer, copies = Hierarchy(), LocatedDict((), node.origin), 1
    while True:
        outer = merged(outer, _attributes(node))
        for value, origin in _items(node, "local").located():
            hierarchy.count_part(origin)
            local = timeloop_fields(value, "a component", origin, _LOCAL_KEYS)
            if local.flag("enabled", True):
                part = Component(
                    local.text("name"),
                    local.text("class"),
                    _attributes(local),
                    outer,
                    copies,
                    None,
                    variables,
                )
                hierarchy.add(_with_range(part), remarks)
        if not (below := _items(node, "subtree")):
            return hierarchy
        if len(below) > 1:
            raise InputError("a subtree that branches is not modelled; give one subtree in each", below.at(1))
        node = timeloop_fields(below[0], "a subtree", below.at(0), ("name", "attributes", "local", "subtree"))
        whole = Component(node.text("name", "subtree"), "", _attributes(node), outer, copies, None, variables)
        copies = _with_range(whole).copies


def _with_range(component: Component) -> Component:
    """`PE[0..15]` is 16 copies of `PE`."""
    if "[" not in component.name:
        return component
    if not (match := _RANGE.fullmatch(component.name)):
        raise InputError(f"write the range in {component.name} as in PE[0..15]", component.origin)
    last = LocatedDict({"end of the range": match[3]}, component.origin)
    named = replace(component, name=match[1], own=merged(component.own, last))
    end = Attributes(named).count("end_of_the_range", int(match[2])) or 0
    return replace(component, name=match[1], copies=component.copies * (end - int(match[2]) + 1))


def _attributes(node: Fields) -> LocatedDict:
    return node.mapping("attributes", LocatedDict((), node.origin))


def _items(node: Fields, key: str) -> LocatedList:
    return node.sequence(key, LocatedList((), node.origin))


class _NodeWalk:
    """Reads version 0.4, where a container's attributes and fan-out hold for everything after it."""

    def __init__(self, origin: Origin, variables: dict[str, Any], remarks: Remarks) -> None:
        self._hierarchy = Hierarchy()
        self._scope = LocatedDict((), origin)
        self._mesh = (1, 1)
        self._written: list[Directive] = []
        self._variables = variables
        self._remarks = remarks

    def read(self, nodes: LocatedList) -> Hierarchy:
        """Adds a list of nodes to the hierarchy, and returns it."""
        for value, origin in nodes.located():
            self._node(value, origin)
        return self._hierarchy

    def _node(self, value: Any, origin: Origin) -> None:
        self._hierarchy.count_part(origin)
        tag = (getattr(value, "tag", None) or "").lower()
        if tag not in (
            "",
            "component",
            "container",
            "nothing",
            "hierarchical",
            "parallel",
            "storage",
            "compute",
        ):
            tags = "!Component, !Container, !Hierarchical, !Parallel or !Nothing"
            raise InputError(f"!{value.tag} is not modelled; use {tags}", origin)
        if tag in ("hierarchical", "parallel") or (isinstance(value, LocatedDict) and "nodes" in value):
            nodes = _items(timeloop_fields(value, "a branch", origin, ("nodes", "name")), "nodes")
            self._parallel(nodes) if tag == "parallel" else self.read(nodes)
            return
        node = timeloop_fields(value, "a node", origin, _NODE_KEYS)
        if tag == "nothing" or node.text("class", "").lower() == "nothing":
            self._written += self._directives(node)  # what it keeps passes the other branches by
        elif node.flag("enabled", True):
            self._leaf(node, is_container=tag == "container" or (not tag and "class" not in node))

    def _parallel(self, nodes: LocatedList) -> None:
        storage, directives, branches = self._hierarchy.storage, self._written, []
        for value, origin in nodes.located():
            levels_before, directives_before, mesh_before = len(storage), len(directives), self._mesh
            self._node(value, origin)
            if self._mesh != mesh_before:
                raise InputError("a fan-out inside !Parallel is not modelled; move it above", origin)
            branches.append(
                ParallelBranch(
                    [part.name for part in storage[levels_before:]], directives[directives_before:]
                )
            )
        self._hierarchy.parallels.append(branches)

    def _leaf(self, node: Fields, is_container: bool) -> None:
        name = node.text("name")
        kind = "" if is_container else node.text("class")
        part = Component(name, kind, _attributes(node), self._scope, 1, self._mesh, self._variables)
        for key, topic in (("sparse_optimizations", "sparsity"), ("networks", "the on-chip network")):
            if node.entries.get(key):
                self._remarks.warn(f"{key} of {name} is ignored: {topic} is not modelled", node.at(key))
        fanout_level = self._fan_out(node, part)
        levels_before = len(self._hierarchy.storage)
        if is_container:
            # In Timeloop's front end, each container undoes the gate that an earlier one named.
            passed_on = self._scope.only(key for key in self._scope if normal_key(key) != "power_gated_at")
            self._scope = merged(passed_on, part.own)
        else:
            self._hierarchy.add(replace(part, mesh=self._mesh), self._remarks)
        is_level = len(self._hierarchy.storage) > levels_before
        for directive in self._directives(node):
            target = fanout_level if directive.kind == "spatial" else name if is_level else None
            self._written.append(directive)
            self._hierarchy.directives.append(replace(directive, target=target))

    def _fan_out(self, node: Fields, part: Component) -> str | None:
        if "spatial" not in node:
            return None
        given = timeloop_fields(
            node.mapping("spatial"), f"spatial of {part.name}", node.origin, ("meshx", "meshy")
        )
        spatial = Attributes(replace(part, own=given.entries, outer=merged(part.outer, part.own)))
        x, y = ((spatial.count(key) or 1) if key in given else 1 for key in ("meshx", "meshy"))
        if x * y == 1:
            return None
        name = fanout_level_name(part.name)
        self._hierarchy.add(
            replace(part, name=name, kind="dummy_storage", own=LocatedDict((), node.origin)), self._remarks
        )
        self._mesh = (self._mesh[0] * x, self._mesh[1] * y)
        return name

    def _directives(self, node: Fields) -> list[Directive]:
        groups = timeloop_fields(
            node.mapping("constraints", LocatedDict((), node.origin)), "constraints", node.origin, None
        )
        name = node.text("name", "!Nothing")
        return [
            directive_of(value, groups.at(kind), kind, name)
            for kind, value in groups.entries.items()
            if value
        ]
