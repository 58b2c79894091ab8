"""Pools: the sets of nodes whose capacity the pool model adds up."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass

from cosa_lattice.allocation.batch.pieces import NodeState, NodeType
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.node.device_state import Hardware
from cosa_lattice.allocation.time_limit import in_time


@dataclass(frozen=True, eq=False)
class Pool:
    """Nodes of one kind. `counts` has how many are in each state, by the state's number in `candidates`."""

    candidates: Candidates
    counts: dict[int, int]
    node: int | None = None
    """The node's number, if the pool is one real node."""

    def states(self) -> Iterator[tuple[NodeState, int]]:
        """Each state, and how many of the nodes are in it."""
        return ((self.candidates.free.states[state], count) for state, count in self.counts.items())

    @property
    def node_type(self) -> NodeType:
        """The type of one of its nodes."""
        return next(self.states())[0].node_type

    @property
    def first_node(self) -> int:
        """The number of one of its nodes."""
        return self.candidates.free.nodes[next(iter(self.counts))][0] if self.node is None else self.node

    @property
    def hardware(self) -> Hardware:
        """The hardware of its nodes."""
        return self.node_type.hardware

    @property
    def size(self) -> int:
        """The number of its nodes."""
        return sum(self.counts.values())

    @property
    def free_devices(self) -> int:
        """The number of its wholly free devices."""
        return sum(_free_devices(state) * count for state, count in self.states())


def single_nodes(candidates: Candidates, among: Container[int] | None = None) -> list[Pool]:
    """A pool for each node, with which the model is exact; or for each of some nodes."""
    states = enumerate(candidates.free.nodes)
    return [
        Pool(candidates, {s: 1}, node)
        for s, nodes in states
        for node in nodes
        if among is None or node in among
    ]


def pooled(candidates: Candidates, most_holdings: int) -> list[Pool]:
    """The finest pools that have at most `most_holdings`, or else the coarsest."""
    keys: list[Callable[[NodeState], Hashable]] = [
        lambda state: state,
        lambda state: (_free_devices(state), *((amount**3).bit_length() for amount in state.resources)),
        lambda state: (_free_devices(state), *(amount.bit_length() for amount in state.resources)),
        _free_devices,
        lambda state: None,
    ]
    roles = max(len(state.node_type.barred) for state in candidates.free.states)
    for key in keys:
        counts: dict[Hashable, dict[int, int]] = {}
        for index, state in enumerate(candidates.free.states):
            counts.setdefault((_kind(state.node_type, roles), key(state)), {})[index] = len(
                candidates.free.nodes[index]
            )
        pools = [Pool(candidates, each) for each in counts.values()]
        if holdings(pools) <= most_holdings:
            break
    return pools


def _kind(node_type: NodeType, roles: int) -> Hashable:
    """What the nodes of a pool have in common. Which roles each bars only limits the pool's variables.

    Nodes that bar most of the `roles`, as cordoned ones do, would lend their room to the others.
    """
    shut = 2 * len(node_type.barred) > roles
    return shut, node_type.hardware, node_type.node_sets, node_type.domains, *node_type.labels.items()


def holdings(pools: Sequence[Pool]) -> int:
    """The pairs of a pool and a piece that it could hold: about the number of the model's variables."""
    return sum(int(pool.candidates.copies[list(pool.counts)].any(axis=0).sum()) for pool in in_time(pools))


def _free_devices(state: NodeState) -> int:
    return state.devices.count(state.node_type.hardware.unit)
