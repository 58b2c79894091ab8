"""The `nodes` key: each node's devices, topology, resources and MIG geometry."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from cosa_lattice import limits
from cosa_lattice.allocation.node import topology
from cosa_lattice.allocation.node.mig import Geometry, Profile
from cosa_lattice.allocation.node.mig_cards import GEOMETRIES, card_of, why_no_card
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.topology import Topology
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps import nvidia_smi
from cosa_lattice.formats.common.fields import Fields, described, integer, one_of, text
from cosa_lattice.formats.common.files import read_text
from cosa_lattice.formats.common.quantities import plain_number, resource_amount
from cosa_lattice.formats.common.remarks import FULL_BY_DEFAULT, Remarks
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList, errors_at
from cosa_lattice.formats.native.copies import Copies, count
from cosa_lattice.formats.native.rules import taints
from cosa_lattice.formats.native.selectors import label

KEYS = (
    *("name", "count", "devices", "model", "topology", "busy", "resources", "labels", "mig"),
    *("taints", "cordoned"),
)

_PLAIN = {"ring": topology.ring, "chain": topology.chain, "full": topology.full}
_GRIDS = {"mesh": topology.mesh, "torus": topology.torus}
_GRID_TEXT = re.compile(r"(mesh|torus)[ :(]*([0-9]{1,9}(?: ?x ?[0-9]{1,9})*)\)?")
_LINKS_TEXT = re.compile(r"(?:[0-9]{1,9}-[0-9]{1,9}(?:[ ,;|]+|$))++")
_WORD = re.compile(r"[^\s,;|\[\]]+")
_RANGE = re.compile(r"([0-9]{1,4})-([0-9]{1,4})")
_TOPOLOGIES = (
    "ring, chain, full, {mesh: [4, 4]}, {torus: [4, 4]}, {links: [[0, 1]]} or a file from nvidia-smi"
)


class NodeReader:
    """Reads the entries of `nodes`. A topology file that several of them name is parsed once."""

    def __init__(self, remarks: Remarks) -> None:
        self._remarks = remarks
        self._topology_files: dict[Path, Topology] = {}

    def read(self, entry: Any, origin: Origin) -> Copies[Node]:
        """One entry of `nodes`."""
        fields = Fields(entry, described("node", entry), origin, KEYS)
        devices = fields.integer("devices", None)
        graph = fields.read(
            "topology", lambda value: self._topology(value, devices, fields.at("topology")), None
        )
        if graph is None and devices is not None and devices > 1:
            self._remarks.note(FULL_BY_DEFAULT)
        with errors_at(origin):
            node = Node(
                name=fields.text("name"),
                devices=(graph.devices if graph else 0) if devices is None else devices,
                model=fields.text("model", None),
                topology=graph,
                busy=fields.read("busy", _device_ranges, ()),
                resources=fields.each_by_name("resources", resource_amount),
                labels=fields.each("labels", label),
                mig=fields.read("mig", _geometry, None),
                origin=origin,
                taints=fields.read("taints", taints, ()),
                cordoned=fields.flag("cordoned", False),
            )
        if node.mig and node.model and (card := card_of(node.model)):
            self._remark_on_geometry(node.model, card, node.mig if "mig" in fields else None)
        elif not node.mig and node.model and node.devices and (why := why_no_card(node.model)):
            self._remarks.note(f"Model {node.model} is taken to have no MIG profiles: {why}.")
        return Copies(node, node.name, origin, fields.read("count", count, None))

    def _remark_on_geometry(self, model: str, card: str, stated: Geometry | None) -> None:
        if stated is None:
            self._remarks.note(f"Model {model} is taken to have the MIG profiles of {card}.")
        elif stated != GEOMETRIES[card] and (name := _geometry_name(stated)):
            # A state of release 0.1.0 gives every H100 the profiles of 80 GB.
            self._remarks.note(f"Model {model} is given the MIG profiles of {name}; its name implies {card}.")

    def _topology(self, value: Any, devices: int | None, origin: Origin) -> Topology:
        if isinstance(value, LocatedDict):
            fields = Fields(value, "the topology", origin, ("links", *_GRIDS))
            if len(fields.entries) != 1:
                raise InputError(f"give one of {_TOPOLOGIES}")
            if (kind := next(iter(fields.entries))) in _GRIDS:
                return _GRIDS[kind](*fields.read(kind, _sides))
            return _linked(_known(devices), fields.sequence("links"))
        word = text(value).lower()
        if word in _PLAIN:
            return _PLAIN[word](_known(devices))
        if grid := _GRID_TEXT.fullmatch(word):
            return _GRIDS[grid[1]](*map(int, grid[2].split("x")))
        if _LINKS_TEXT.fullmatch(word):
            ends = [int(end) for end in re.findall("[0-9]+", word)]
            return topology.from_links(_known(devices), zip(ends[::2], ends[1::2], strict=True))
        if os.path.isfile(path := Path(origin.file).parent / text(value)):
            if path not in self._topology_files:
                self._topology_files[path] = nvidia_smi.read_topology(
                    read_text(path), str(path), self._remarks
                )
            return self._topology_files[path]
        advice = did_you_mean(word, _PLAIN) or f" Give {_TOPOLOGIES}."
        raise InputError(f"{excerpt(value)} is no topology and no file.{advice}")


def device_numbers(value: Any) -> tuple[int, ...]:
    """A value as whole numbers, from `[2, 5]`, `2` or `2 5`."""
    if isinstance(value, str):
        value = _WORD.findall(value)
    return tuple(map(integer, value if isinstance(value, list) else [value]))


def _device_ranges(value: Any) -> tuple[int, ...]:
    """Device numbers, among which `0-3` stands for 0, 1, 2 and 3."""
    words = _WORD.findall(value) if isinstance(value, str) else value if isinstance(value, list) else [value]
    numbers: list[int] = []
    for word in words:
        ends = _RANGE.fullmatch(word) if isinstance(word, str) else None
        numbers += (ends and range(int(ends[1]), int(ends[2]) + 1)) or [integer(word)]
        limits.check(len(numbers), limits.LIST_ENTRIES, "device numbers")
    return tuple(numbers)


def _sides(value: Any) -> tuple[int, ...]:
    return device_numbers(value.replace("x", " ") if isinstance(value, str) else value)


def _known(devices: int | None) -> int:
    if devices is None:
        raise InputError("it needs the number of devices; add devices to the node")
    return devices


def _linked(devices: int, links: LocatedList) -> Topology:
    pairs = []
    for link, origin in links.located():
        with errors_at(origin):
            pairs.append(device_numbers(link.replace("-", " ") if isinstance(link, str) else link))
            if not len(pairs[-1]) == len({end for end in pairs[-1] if 0 <= end < devices}) == 2:
                topology.from_links(devices, pairs[-1:])  # raises here, where the link's own line is known
    return topology.from_links(devices, pairs)


def _geometry(value: Any) -> Geometry:
    if not isinstance(value, LocatedDict):
        return GEOMETRIES[one_of(text(value), GEOMETRIES, "MIG geometry")]
    fields = Fields(value, "the MIG geometry", value.origin, ("slots", "profiles"))
    profiles = []
    for name, entry in fields.mapping("profiles").items():
        profile = Fields(entry, f"profile {name}", fields.at("profiles"), ("size", "offsets", "excludes"))
        size, offsets = profile.integer("size"), profile.read("offsets", device_numbers)
        profiles.append(Profile(name, size, offsets, excludes=profile.read("excludes", _names, ())))
    return Geometry(tuple(profiles), fields.integer("slots", 8))


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list) else [value]))


def _geometry_name(geometry: Geometry) -> str | None:
    return next((name for name, known in GEOMETRIES.items() if known == geometry), None)


def to_native(node: Node) -> dict[str, Any]:
    """A node as an entry of `nodes`."""
    data = {
        "name": node.name,
        "devices": node.devices,
        "model": node.model,
        "topology": node.devices > 1 and _written_topology(node.graph),
        "busy": list(node.busy),
        "resources": written_amounts(node.resources),
        "labels": dict(node.labels),
        "mig": node.mig and _written_geometry(node.mig),
        "taints": list(node.taints),
        "cordoned": node.cordoned,
    }
    return {key: value for key, value in data.items() if value or key == "devices"}


def written_amounts(amounts: Mapping[str, int | Fraction]) -> dict[str, Any]:
    """Resources as plain values that read back exactly."""
    return {name: plain_number(amount) for name, amount in amounts.items()}


def _written_topology(graph: Topology) -> Any:
    if graph.kind in _PLAIN:
        return graph.kind
    return {graph.kind: list(graph.shape) if graph.kind in _GRIDS else [list(link) for link in graph.links]}


def _written_geometry(geometry: Geometry) -> Any:
    profiles = {
        each.name: {"size": each.size, "offsets": list(each.offsets)}
        | ({"excludes": list(each.excludes)} if each.excludes else {})
        for each in geometry.profiles
    }
    return _geometry_name(geometry) or {"slots": geometry.slots, "profiles": profiles}
