"""The search itself: it inserts one piece, relieves the overloaded nodes, and goes on to the next piece."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.objectives import GoalMinimum
from cosa_lattice.allocation.local_search.movable import WAITING, Movable, Numbers
from cosa_lattice.allocation.local_search.packing import Packing
from cosa_lattice.allocation.local_search.rules import NO_PIECE, Move
from cosa_lattice.stopping import Deadline

LEAVING, PARTNERS, ENTERING = 8, 250, 8
"""The pieces that one iteration draws at most: to leave its node, to swap with, and to enter the plan."""
TABU = 2
"""For so many iterations, a piece that has moved is no partner."""
TRIES = 8
"""The changes that one iteration or insertion tries against the hard rules."""
NOISE = 1e-3
"""Random costs up to this break ties."""


def improved(
    candidates: Candidates,
    plan: Assignment,
    minimums: Sequence[GoalMinimum],
    bound: int,
    patience: int,
    deadline: Deadline,
) -> Assignment | None:
    """A plan that meets the minimums and passes the last of them, up to `bound`; None if none is found.

    It ends when `patience` iterations make no room for one piece, or all pieces have taken three times that.
    """
    movable = Movable(candidates, plan, minimums)
    packing, goal, value, legal = Packing(movable), len(minimums) - 1, minimums[-1].least, None
    search = _Search(packing, seed=patience)
    while value < bound and not deadline.passed and search.insert_one(goal, deadline):
        # What is gained is never given back, so the goal's slack starts again from 0.
        value, packing.slack[goal] = value + packing.slack[goal], 0
        if not search.repair(min(search.iterations + patience, 3 * patience), deadline):
            break
        legal = packing.nodes.copy()
    return None if legal is None else movable.assignment(legal)


class _Search:
    """A node's weights grow while no change helps it, which drives the search out of a local minimum."""

    def __init__(self, packing: Packing, seed: int) -> None:
        self._packing, self._random, self.iterations = packing, np.random.default_rng(seed), 0
        self._tabu_until = np.zeros_like(packing.nodes)
        self._changed: list[int] = []
        movable = packing.movable
        self._refused = np.zeros(len(movable.masks), dtype=bool)
        used = 1 - packing.free.sum(axis=0) / np.maximum(movable.room.sum(axis=0), 1)
        self._sizes = movable.amounts @ (used**4 + 0.01)

    def insert_one(self, goal: int, deadline: Deadline) -> bool:
        """Inserts the piece that adds most to a goal for its size, of those that limits and rules allow."""
        packing, worth = self._packing, self._packing.movable.worth
        pieces = (packing.waiting() & (worth[:, goal] > 0)).nonzero()[0]
        pieces = pieces[(packing.slack + worth[pieces] >= 0).all(axis=1)]
        equal = packing.movable.mask_of
        # What the rules refused before is slow to try, and goes last. Equal pieces share one try.
        in_turn = pieces[
            np.lexsort((self._sizes[pieces] / worth[pieces, goal], self._refused[equal[pieces]]))
        ]
        tried = set()
        for piece in in_turn:
            if equal[piece] not in tried and not deadline.passed:
                tried.add(equal[piece])
                self._refused[equal[piece]] = not self._insert(piece)
                if not self._refused[equal[piece]]:
                    return True
        return False

    def _insert(self, piece: int) -> bool:
        packing = self._packing
        [costs] = packing.arrivals(np.array([piece]))
        for allowed in packing.rules.allowed(piece):
            costs[~allowed] = np.inf
        for _ in range(TRIES):
            if costs[node := int(costs.argmin())] == np.inf:
                break
            if not packing.rules.breaker([(piece, node)], packing.nodes):
                self._make([(piece, node)])
                return True
            costs[packing.rules.alike(piece, node, np.arange(len(costs)))] = np.inf
        return False

    def repair(self, last_iteration: int, deadline: Deadline) -> bool:
        """Relieves overloaded nodes, in random order. Says whether none is left."""
        while self._changed:
            node = self._changed[self._random.integers(len(self._changed))]
            if not len(culprits := self._packing.culprits(node)):
                self._changed.remove(node)
            elif self.iterations >= last_iteration or deadline.passed:
                return False
            else:
                self.iterations += 1
                moves, helps = self._best_change(node, self._sample(culprits, LEAVING))
                if not helps:
                    self._packing.raise_weights(node, culprits)
                self._make(moves)
        return True

    def _best_change(self, node: int, leaving: Numbers) -> tuple[list[Move], bool]:
        """The best change that takes a piece off a node, or none if all do harm; and whether it helps."""
        packing = self._packing
        costs, targets, seconds, second_targets = self._changes(node, leaving)
        costs += NOISE * self._random.random(costs.shape)
        for _ in range(TRIES):
            row, column = divmod(int(costs.argmin()), len(targets))
            if costs[row, column] > NOISE:
                break
            moves = [(int(leaving[row]), int(targets[column]))]
            if seconds[column] != NO_PIECE:
                moves.append((int(seconds[column]), int(second_targets[column])))
            if not (breaker := packing.rules.breaker(moves, packing.nodes)):
                return moves, bool(costs[row, column] < 0)
            # Changes that the rules cannot tell from this one would fail too.
            kind = packing.rules.kind
            like = packing.rules.alike(breaker[0], moves[0][1], targets) & (
                kind[seconds] == kind[seconds[column]]
            )
            costs[np.ix_(kind[leaving] == kind[leaving[row]], like)] = np.inf
        return [], False

    def _changes(self, node: int, leaving: Numbers) -> tuple[Floats, Numbers, Numbers, Numbers]:
        """The cost of each change, with a row for each leaving piece, and what the columns stand for.

        The piece moves to a node; or leaves the plan; or swaps with a partner; or leaves the plan for a piece
        that enters on its best node. A column has the leaving piece's target, a second piece, and its target.
        """
        packing, movable = self._packing, self._packing.movable
        free_to_go = (self._tabu_until <= self.iterations) & (packing.nodes != node)
        partners = self._sample((movable.masks[movable.mask_of, node] & free_to_go).nonzero()[0], PARTNERS)
        entering = self._sample((packing.waiting() & free_to_go).nonzero()[0], ENTERING)
        arrivals = packing.arrivals(np.concatenate([leaving, entering]))
        arrivals[:, node] = np.inf
        moves, entries = arrivals[: len(leaving)], arrivals[len(leaving) :]
        departures = packing.departures(leaving, node)[:, None]
        costs = np.hstack(
            [
                departures + moves,
                departures + packing.removals(leaving)[:, None],
                packing.swaps(leaving, node, partners),
                departures + entries.min(axis=1) + packing.replacements(leaving, entering),
            ]
        )
        alone = np.append(np.arange(len(packing.free)), WAITING)
        targets = np.concatenate([alone, packing.nodes[partners], packing.nodes[entering]])
        seconds = np.concatenate([np.full(len(alone), NO_PIECE), partners, entering])
        second_targets = np.concatenate([np.full(len(alone) + len(partners), node), entries.argmin(axis=1)])
        return costs, targets, seconds, second_targets

    def _make(self, moves: Sequence[Move]) -> None:
        for piece, node in moves:
            self._packing.put(piece, node)
            self._tabu_until[piece] = self.iterations + TABU
            if node != WAITING and node not in self._changed:
                self._changed.append(node)

    def _sample(self, pieces: Numbers, most: int) -> Numbers:
        return pieces if len(pieces) <= most else pieces[self._random.integers(len(pieces), size=most)]
