"""The states through which each node will pass if its jobs end as estimated, and nothing else starts."""

from __future__ import annotations

import math
from operator import itemgetter

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.pieces import NodeState, Piece
from cosa_lattice.allocation.node.device_state import DeviceChoice
from cosa_lattice.allocation.replay.engine.job_types import Holding, free_vector
from cosa_lattice.allocation.replay.engine.snapshot import with_piece


class Forecast:
    """For each node, its present state and the state after each end.

    Node n is in `states[n][k]` from `times[n, k]` on, and then has `free[:, n, k]`. Its first time is minus
    infinity. Short rows are filled with the bare node, at infinity. Call `refresh` before reading them.
    """

    def __init__(self, bare: list[NodeState]) -> None:
        self._bare = bare
        self._pieces: list[list[tuple[float, int, Piece, DeviceChoice]]] = [[] for _ in bare]
        self._stale: set[int] = set()
        self.states = [[state] for state in bare]
        self.times = np.tile([-math.inf, math.inf], (len(bare), 1))
        self.free: Floats = (
            np.array(list(map(free_vector, bare)), dtype=float).T[:, :, None].repeat(2, axis=2)
        )

    def add(self, job: int, holding: Holding, due: float) -> None:
        """Notes a job that is estimated to end at `due`."""
        for piece, (node, choice) in zip(holding.pieces, holding.places, strict=True):
            self._pieces[node].append((due, job, piece, choice))
            self._stale.add(node)

    def remove(self, job: int, node: int) -> NodeState:
        """Takes a job off a node, and returns the node's state without it."""
        self._pieces[node] = [each for each in self._pieces[node] if each[1] != job]
        self._stale.discard(node)
        self._work_out(node)
        return self.states[node][0]

    def jobs_on(self, node: int) -> list[int]:
        """The jobs that have a piece on a node."""
        return list(dict.fromkeys(job for _, job, _, _ in self._pieces[node]))

    def refresh(self) -> None:
        """Brings the nodes on which jobs have started up to date."""
        while self._stale:
            self._work_out(self._stale.pop())

    def _work_out(self, node: int) -> None:
        """Goes back in time from the bare node, since a slice can be added to a state but not taken off."""
        pieces = self._pieces[node]
        pieces.sort(key=itemgetter(0), reverse=True)
        states, times = [self._bare[node]], list[float]()
        for due, _, piece, choice in pieces:
            state = with_piece(states[-1], piece, choice)
            if times and times[-1] == due:
                states[-1] = state
            else:
                states.append(state)
                times.append(due)
        states.reverse()
        self.states[node], count = states, len(states)
        if count >= self.times.shape[1]:
            more = count + count // 2 + 1 - self.times.shape[1]
            self.times = np.pad(self.times, ((0, 0), (0, more)), constant_values=math.inf)
            self.free = np.pad(self.free, ((0, 0), (0, 0), (0, more)), mode="edge")
        self.times[node, 1:count], self.times[node, count:] = times[::-1], math.inf
        free = self.free[:, node].T
        free[:count] = list(map(free_vector, states))
        free[count:] = free[count - 1]

    def at(self, time: float) -> tuple[dict[int, NodeState], Floats]:
        """Each node's state at a time, and what it then has free. At infinity, nothing runs."""
        self.refresh()
        steps = (self.times <= time).sum(axis=1) - 1
        return _StatesAt(list(self.states), steps.tolist()), self.free[:, np.arange(len(steps)), steps]


class _StatesAt(dict[int, NodeState]):
    """One state of each node, which is looked up only when it is asked for."""

    def __init__(self, states: list[list[NodeState]], steps: list[int]) -> None:
        self._states, self._steps = states, steps

    def __missing__(self, node: int) -> NodeState:
        states = self._states[node]
        return states[min(self._steps[node], len(states) - 1)]
