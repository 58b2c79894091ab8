"""What a model's variables stand for, in the user's own names and terms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import pulp

from cosa_lattice.allocation.batch.pieces import Piece
from cosa_lattice.allocation.formulations.base import AllocationFormulation
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.formulations.pool_variables import FlowNetwork
from cosa_lattice.allocation.node.device_state import DeviceNeed
from cosa_lattice.allocation.node.quantity import quantity_text
from cosa_lattice.allocation.node.terms import Group, Singleton

_MOST_NAMES = 4
_OF_RULES = {
    "starts": "1 if requests of a gang are served",
    "any": "1 if some pieces that a rule is about are in one of its domains",
    "least": "the pieces in the emptiest domain of a spread",
    "open": "1 if the holders of an affinity may start in one of its domains",
    "first": "1 if the first piece that an affinity selects starts in one of its domains",
    "opens": "1 if a piece is the one that lets others start near it",
    "turn": "the turn in which a domain of an affinity gets its first matching piece",
}


@dataclass(frozen=True, eq=False)
class NodeConfiguration:
    """One way to fill a node, in the configuration model.

    Attributes:
        variable: How many of `nodes` are filled in this way.
        nodes: The names of a group of nodes that can all hold the same things.
        holds: How many of each piece one such node holds, as in `{"ARRAY(3)": 2}`. It is empty for a node
            that takes nothing of this batch.
    """

    variable: pulp.LpVariable
    nodes: tuple[str, ...]
    holds: Mapping[str, int]

    def __str__(self) -> str:
        pieces = "; ".join(f"{count} of {piece}" for piece, count in self.holds.items())
        return f"the nodes among {_some(self.nodes)} that hold {pieces or 'nothing'}"

    def __repr__(self) -> str:
        return f"<{self.variable.name}: {self}>"


@dataclass(frozen=True, eq=False)
class NodeHolding:
    """One piece on one node, in the pool model.

    Attributes:
        variable: How many of the piece the node holds.
        node: The node's name.
        piece: The piece, as in `"ARRAY(3) + cpu=4"`.
    """

    variable: pulp.LpVariable
    node: str
    piece: str

    def __str__(self) -> str:
        return f"the copies of {self.piece} on {self.node}"

    def __repr__(self) -> str:
        return f"<{self.variable.name}: {self}>"


class Descriptions:
    """The words for one model's pieces and variables."""

    def __init__(self, model: AllocationFormulation) -> None:
        self._model, self._batch = model, model.batch

    @cached_property
    def labels(self) -> dict[Piece, str]:
        """Each piece, as the first request that has it would ask for it alone."""
        labels = {}
        for demand in self._batch.demands:
            for number, piece, _ in demand.term_pieces:
                if piece not in labels:
                    term, request = demand.term(number), demand.example
                    one = Group(1, models=term.models) if isinstance(term, Singleton) else term
                    resources = request.resources if any(piece.resources) else {}
                    labels[piece] = replace(
                        request, need=(one,) if one else (), resources=resources, gang=1
                    ).label
        return labels

    def counted(self, pieces: Iterable[Piece]) -> dict[str, int]:
        """How many there are of each piece, by its label."""
        return dict(Counter(self.labels[piece] for piece in pieces))

    @cached_property
    def configurations(self) -> tuple[NodeConfiguration, ...] | None:
        """Each configuration of the configuration model; None for the pool model."""
        if not isinstance(model := self._model, ConfigurationModel):
            return None
        names = (tuple(map(self._node, group.nodes)) for group in model.groups)
        return tuple(
            NodeConfiguration(x, nodes, self.counted(pieces))
            for nodes, variables in zip(names, model.nodes, strict=True)
            for pieces, x in variables.items()
        )

    @cached_property
    def holdings(self) -> tuple[NodeHolding, ...] | None:
        """Each pair of a node and a piece of the pool model; None for the configuration model."""
        if not isinstance(model := self._model, PoolModel):
            return None
        return tuple(
            NodeHolding(h, self._node(pool.node), self.labels[piece])
            for pool, holds in model.holds.items()
            for piece, h in holds.items()
        )

    def meanings(self) -> Iterator[tuple[pulp.LpVariable, str]]:
        """Each variable, with the words for what it counts."""
        model, name_of = self._model, self._batch.name_of
        for (c, domain), y in model.served.items():
            where = f", in {c.demand.within} {domain}" if c.demand.within else ""
            how = f" with {c.demand.example.label}" if c.siblings[-1].rank else ""
            how += " within quota" if c.in_quota else ""
            yield y, f"the served requests among {_some(list(map(name_of, c.members)))}{how}{where}"
        for index, variables in model.serves.items():
            for r, z in zip(self._batch.classes[index].members, variables, strict=True):
                yield z, f"1 if {name_of(r)} is served"
        yield from ((reached, goal.words) for goal, reached in model.reached.items())
        yield from ((each.variable, str(each)) for each in self.configurations or ())
        yield from ((each.variable, str(each)) for each in self.holdings or ())
        if isinstance(model, PoolModel):
            yield from self._pool_meanings(model)
        for variable in model.problem.variables():
            if words := _OF_RULES.get(variable.name.partition("_")[0]):
                yield variable, words

    def resource_rows(self) -> dict[str, str]:
        """The words for each `resources` row of the pool model, by its name."""
        if not isinstance(model := self._model, PoolModel):
            return {}
        return {
            f"resources.{p}.{r}": f"the {name} that the batch takes of {self._node(pool.node)}"
            + (f", in units of {unit:,}" if unit > 1 else "")
            for p, pool in enumerate(model.pools)
            for r, (name, unit) in enumerate(model.resource_row_units.items())
        }

    def _pool_meanings(self, model: PoolModel) -> Iterator[tuple[pulp.LpVariable, str]]:
        for pool, opened in model.opened.items():
            yield (
                opened,
                f"the free devices of {self._node(pool.node)} that are set aside for shares and slices",
            )
        for pool, shapes in model.placed.items():
            for need, choices in shapes.items():
                for choice, q in choices.items():
                    devices = f"devices {list(choice.devices)} of {self._node(pool.node)}"
                    yield q, f"1 if {devices} hold {need.term}"
        for network in model.networks:
            node = self._node(network.pools[0].node)
            for (tail, _, need), flow in network.flows.items():
                yield (
                    flow,
                    f"the devices of {node} that take {self._part(need)} with {_room(network, tail)} free",
                )
            for device in network.devices:
                which = f"a device of {node} that has {self._fraction(device.room)} free"
                yield from (
                    (b, f"the copies of {self._part(need)} on {which}") for need, b in device.shares.items()
                )
                if device.shared is not None:
                    yield device.shared, f"1 if {which} is set aside for shares"

    def _node(self, number: int | None) -> str:
        return self._batch.cluster.nodes[number or 0].name

    def _fraction(self, units: int) -> str:
        return quantity_text(Fraction(units, self._batch.unit))

    def _part(self, need: DeviceNeed) -> str:
        return f"SLICE({need.profile})" if need.profile else f"SHARE({self._fraction(need.units)})"


def _room(network: FlowNetwork, room: int) -> str:
    if room < 0:
        slots = network.pools[0].hardware.slots
        return f"slots {[slot for slot in range(slots) if -room >> slot & 1]}"
    return quantity_text(Fraction(room, network.whole))


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
