"""The configurations that a configuration model chooses from, by group of nodes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.pieces import NodeType
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.solution import Configuration, Layout, lay_out
from cosa_lattice.allocation.node.device_state import DeviceChoice, DeviceState
from cosa_lattice.allocation.node.reachable_states import canonical
from cosa_lattice.allocation.node.shape_search import backtrack
from cosa_lattice.stopping import IterationLimit

Column = tuple[int, Configuration]
"""The number of a node state, and a configuration that fits it."""


@dataclass(frozen=True)
class NodeGroup:
    """Nodes that lie in the same domains and can hold the same configurations."""

    node_type: NodeType
    """The type of one of them."""
    nodes: dict[int, int]
    """Each node, in input order, with the number of its state."""
    heights: dict[Configuration, int]
    """Each configuration, with the greatest height of the state that it leaves; 0 if that is not weighed."""

    @classmethod
    def of(cls, free: FreeCapacity, states: Sequence[int], heights: dict[Configuration, int]) -> NodeGroup:
        """The group of all the nodes in some states."""
        nodes = sorted((node, state) for state in states for node in free.nodes[state])
        return cls(free.states[states[0]].node_type, dict(nodes), heights)


@dataclass(frozen=True)
class ConfigurationSet:
    """Groups of nodes, each with its configurations."""

    candidates: Candidates
    groups: list[NodeGroup]
    highest_states: dict[Column, DeviceState] | None = None
    """The highest state that each configuration can leave its devices in, where heights are weighed."""

    @classmethod
    def of_columns(cls, candidates: Candidates, columns: Iterable[Column] = ()) -> ConfigurationSet:
        """A group for each node state, with the empty configuration and its own among `columns`."""
        free = candidates.free
        groups = [NodeGroup.of(free, [state], {(): 0}) for state in range(len(free.states))]
        for state, pieces in columns:
            groups[state].heights[pieces] = 0
        return cls(candidates, groups)

    def layout(self, index: int, pieces: Configuration) -> Layout:
        """Devices for a configuration on the node state of this number, which leave it as high as can be."""
        state = self.candidates.free.states[index]
        if self.highest_states is None:
            return lay_out(state, pieces)
        hardware, target = state.node_type.hardware, self.highest_states[index, pieces]
        alike = hardware in self.candidates.batch.symmetric

        def moves(level: int, devices: DeviceState) -> Iterator[tuple[DeviceChoice, DeviceState]]:
            for choice, after in hardware.moves(devices, pieces[level].need, alike):
                if level + 1 < len(pieces) or canonical(hardware, after, alike) == target:
                    yield choice, after

        choices = backtrack(
            state.devices,
            len(pieces),
            moves,
            lambda _, now: canonical(hardware, now, alike),
            IterationLimit(10**9),
        )
        return list(zip(pieces, choices or (), strict=True))
