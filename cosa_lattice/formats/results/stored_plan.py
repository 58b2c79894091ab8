"""A fused schedule's JSON, read back as its groups and their mappings."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from collections.abc import Mapping as Table
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, one_of, text
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList
from cosa_lattice.formats.results.stored import StoredSchedule, changed_figures
from cosa_lattice.formats.timeloop.reader import read_mapping
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.scheduling.fusion.check import IllegalPlan, placements
from cosa_lattice.scheduling.fusion.evaluate import evaluate_plan
from cosa_lattice.scheduling.fusion.plan import FusedGroup, HeldTensor, SharedLoop
from cosa_lattice.scheduling.fusion.remarks import notes_on
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.scheduling.fusion.space.tensors import FusionGraph
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.status import Status

_OBJECTIVES = ("edp", "energy", "latency")


@dataclass(frozen=True)
class StoredPlan:
    """A stored fused schedule, which can be checked and costed again.

    Attributes:
        document: All of it.
        objective: What it was made for.
        online_softmax: Whether it may share a loop across what a softmax normalises over.
        groups: Its groups, as yet with no mappings.
        entries: For each node, by name, its entry in `layers`.
    """

    document: LocatedDict
    objective: Objective
    online_softmax: bool
    groups: tuple[FusedGroup, ...]
    entries: Table[str, LocatedDict]

    def evaluated(self, accelerator: Accelerator, graph: Graph, shapes: Sequence[Shape]) -> FusedSchedule:
        """The plan's cost on a design. If it cannot run, each of the graph's `shapes` has the reason."""
        failed = partial(self._failed, accelerator, graph, shapes)
        if not self.groups:
            proved = any(entry.get("status") == "infeasible" for entry in self.entries.values())
            return failed("infeasible" if proved else "time_limit", "the stored schedule has no plan")
        limits.check(len(graph.nodes), limits.FUSED_LAYERS, "layers to fuse")
        fusion = FusionGraph(accelerator, graph, self.online_softmax)
        try:
            self._check_layers(graph)
            groups = _with_mappings(self.groups, dict(self._mappings(fusion)))
            result = evaluate_plan(fusion, groups, self.objective)
        except IllegalPlan as error:
            return failed("infeasible", f"Illegal plan: {error}.")
        return replace(result, notes=(*notes_on(fusion, result), *self._changes(result)))

    def _check_layers(self, graph: Graph) -> None:
        advice = "give the network, and the --dim and --layer, that it was made with"
        for node in graph.nodes:
            if node.name not in self.entries:
                raise IllegalPlan(f"it has no layer {node.name}; {advice}")
            if self.entries[node.name].get("sizes") != node.layer.sizes:
                raise IllegalPlan(f"its layer {node.name} has other sizes; {advice}")

    def _mappings(self, graph: FusionGraph) -> Iterator[tuple[str, Mapping | None]]:
        """Each node's mapping. It is read for the tile that the loops give, whatever `tile` is stored."""
        read: dict[Hashable, Mapping | None] = {}
        for node, shape, placed in zip(
            graph.nodes, graph.shapes, placements(graph, self.groups), strict=True
        ):
            entry = self.entries[node.name]
            key = id(entry), shape, placed.tile
            if shape.space and key not in read:
                tile = replace(node.layer, name=node.name, sizes=shape.sizes(placed.tile))
                read[key] = read_mapping([entry.only(["mapping"])], graph.buffer.accelerator, tile, Remarks())
            yield node.name, read.get(key)

    def _changes(self, result: FusedSchedule) -> list[str]:
        """One note at most: that of the totals, or else of the first layer whose figures have changed."""
        notes = list(changed_figures(self.document.get("total"), result))
        for layer in result.layers:
            own = changed_figures(self.entries[layer.name], layer.cost)
            notes += (f"{layer.name}: {note}" for note in own)
        return notes[:1]

    def _failed(
        self, accelerator: Accelerator, graph: Graph, shapes: Sequence[Shape], status: Status, reason: str
    ) -> FusedSchedule:
        failed = partial(LayerSchedule, reason=reason, accelerator=accelerator, objective=self.objective)
        return FusedSchedule(
            accelerator,
            self.objective,
            tuple(failed(shape.workload, status, names=shape.names) for shape in shapes),
            graph=graph,
            groups=(),
            buffer=None,
            contents={},
            online_softmax=self.online_softmax,
        )


def read_stored_plan(document: LocatedDict, schedule: StoredSchedule) -> StoredPlan:
    """The plan in a parsed `schedule.json` that has `groups`. `schedule` is that of its `layers`."""
    fields = Fields(document, "the fused schedule", document.origin)
    objective = fields.read(
        "objective", lambda value: one_of(text(value), _OBJECTIVES, "objective to fuse by")
    )
    entries = {}
    for name, namesakes in schedule.by_name().items():
        if len(namesakes) > 1:
            raise InputError(f"two layers have the name {excerpt(name)}; keep one", namesakes[1].origin)
        entries[name] = namesakes[0]
    groups = tuple(_group(*each) for each in fields.sequence("groups").located())
    return StoredPlan(
        document, cast(Objective, objective), fields.flag("online_softmax", False), groups, entries
    )


def _group(value: Any, origin: Origin) -> FusedGroup:
    fields = Fields(value, "a group", origin)
    layers = fields.read("layers", _names)
    return FusedGroup(
        layers,
        tuple(_loop(*each, layers) for each in _listed(fields, "loops")),
        tuple(_hold(*each) for each in _listed(fields, "holds")),
        tuple(_group(*each) for each in _listed(fields, "groups")),
    )


def _listed(fields: Fields, key: str) -> Iterator[tuple[Any, Origin]]:
    return fields.sequence(key, LocatedList((), fields.origin)).located()


def _loop(value: Any, origin: Origin, layers: Sequence[str]) -> SharedLoop:
    fields = Fields(value, "a shared loop", origin)
    by_layer = Fields(fields.mapping("dimensions"), "`dimensions` of a shared loop", origin)
    return SharedLoop(tuple(by_layer.read(name, _name) for name in layers), fields.integer("trips"))


def _hold(value: Any, origin: Origin) -> HeldTensor:
    fields = Fields(value, "a held tensor", origin)
    return HeldTensor(
        fields.read("tensor", _name),
        fields.integer("depth", 0),
        fields.flag("loaded", False),
        fields.flag("sliding", False),
    )


def _name(value: Any) -> str:
    """A name just as it was stored, since one from Python or from ONNX may have any spaces."""
    if not isinstance(value, str):
        raise InputError(f"give a name, not {excerpt(value)}")
    return value


def _names(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not value:
        raise InputError(f"give a list of names, not {excerpt(value)}")
    return tuple(map(_name, value))


def _with_mappings(
    groups: Sequence[FusedGroup], mappings: Table[str, Mapping | None]
) -> tuple[FusedGroup, ...]:
    return tuple(
        replace(group, groups=_with_mappings(group.groups, mappings))
        if group.groups
        else replace(group, mapping=mappings[group.layers[0]])
        for group in groups
    )
