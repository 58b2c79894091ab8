"""Large neighbourhood search: the exact model of a few nodes at a time, while the others stay as they are."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pulp

from cosa_lattice.allocation.batch.pieces import Piece, RequestClass
from cosa_lattice.allocation.formulations.base import SHORT_SEARCH
from cosa_lattice.allocation.formulations.objectives import Goal
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.formulations.pools import single_nodes
from cosa_lattice.allocation.formulations.solution import Solution, solution_of
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.milp.formulation import weighted_sum
from cosa_lattice.stopping import Deadline

OPTIONS = {**SHORT_SEARCH, "mip_detect_symmetry": False, "mip_heuristic_effort": 0.0}


class Neighbourhoods:
    """The neighbourhoods of one batch. `work` is what they have cost, as the tuning counts it."""

    def __init__(self, best: Incumbent, tuning: Tuning) -> None:
        self._best, self._tuning, self._random, self.work = best, tuning, np.random.default_rng(0), 0.0
        self._batch, self._candidates = batch, candidates = best.batch, best.candidates
        free = candidates.free
        self._capacity = np.column_stack([np.array(free.rooms, dtype=float), free.resources])[
            free.state_of_node
        ]
        self._amounts = {p: np.array([batch.size(p), *p.resources], dtype=float) for p in candidates.pieces}
        self._fits = dict(zip(candidates.pieces, (candidates.copies > 0)[free.state_of_node].T, strict=True))
        self._users: dict[Piece, list[RequestClass]] = {}
        for c in batch.classes:
            for piece in c.demand.counts:
                self._users.setdefault(piece, []).append(c)

    def improve(self, goal: int, sizes: Sequence[int], work: float, deadline: Deadline) -> None:
        """Solves neighbourhoods until the goal is closed, the work is spent, or no size gains anything."""
        best, end, idle, tries = self._best, self.work + work, 0, self._tuning.neighbourhood_tries
        plan, value = solution_of(self._batch, best.assignment), best.values[goal]
        while self.work < end and idle < tries * len(sizes) and not deadline.passed and not best.closed(goal):
            plan, idle = self._solve(plan, goal, sizes[idle // tries], deadline), idle + 1
            served = self._served(plan)
            if [each.value(served) for each in best.goals[: goal + 1]] > [*best.values[:goal], value]:
                value, idle = best.goals[goal].value(served), 0
                if value >= best.bounds[goal].most:
                    best.offer_solution(plan)
                    plan, value = solution_of(self._batch, best.assignment), best.values[goal]
        best.offer_solution(plan)

    def _served(self, plan: Solution) -> list[int]:
        served = [0] * len(self._batch.classes)
        for (c, _), count in plan.served.items():
            served[c.index] += count
        return served

    def _solve(self, plan: Solution, goal: int, size: int, deadline: Deadline) -> Solution:
        """A solution that differs from `plan` on a few nodes, and is no worse on this goal or one before."""
        best, own, served = self._best, self._best.goals[goal], self._served(plan)
        left = self._capacity.copy()
        for node, layout in plan.layouts.items():
            left[node] -= sum(self._amounts[piece] for piece, _ in layout)
        self.work += 2 + (len(self._batch.classes) + len(left)) / 100 + sum(served) / 400
        if not (wanted := self._wanted(own, served)):
            return plan
        # A request that an earlier goal counts may give way to a smaller one that it counts as much.
        others = [c for each in best.goals[max(goal - 2, 0) : goal] for c in self._wanted(each, served)]
        self._random.shuffle(others)
        nodes, classes = self._neighbourhood(plan, wanted, others, left, size)
        candidates = self._candidates.of_classes(classes, served)
        if not (pools := single_nodes(candidates, nodes)) or not candidates.pieces:
            return plan
        elsewhere = {node: layout for node, layout in plan.layouts.items() if node not in nodes}
        model = PoolModel(pools, self._tuning, elsewhere=elsewhere)
        model.require([*best.required, *(each.at(served) for each in best.goals[: goal + 1])])
        self.work += model.problem.numVariables() ** 2 / 400
        outcome = model.maximise(
            model.total(own) - self._crowding(model, left) * (0.5 / own.divisor),
            deadline,
            absolute_gap=0.05 / own.divisor,
            start=model.values_of(plan),
            options=OPTIONS,
        )
        if not outcome.found:
            return plan
        found = model.solution(outcome.values)
        held = sum(len(model.pieces_in(pool, outcome.values)) for pool in pools)
        if held != sum(len(found.layouts[node]) for node in nodes):  # the devices hold less than the model
            return plan
        return Solution(found.layouts, {**plan.served, **found.served})

    def _crowding(self, model: PoolModel, left: np.ndarray) -> pulp.LpAffineExpression:
        """From 0 to 1. It falls as room is freed, and as it gathers on the nodes that have most."""
        nodes = [pool.first_node for pool in model.pools]
        scale = 1 / np.maximum(self._capacity[nodes].sum(axis=0), 1e-9)
        scarce = scale * (1 - left[nodes].sum(axis=0) * scale + 1e-9) ** 4
        roomy = (left[nodes] @ scale * self._random.uniform(0.5, 1.5, len(nodes))).argsort().argsort() / len(
            nodes
        )
        total = 2 * float(self._capacity[nodes].sum(axis=0) @ scarce) or 1
        sizes = {piece: float(self._amounts[piece] @ scarce) / total for piece in model.candidates.pieces}
        return weighted_sum(
            (h, sizes[piece] * (1 + rank))
            for pool, rank in zip(model.pools, roomy.tolist(), strict=True)
            for piece, h in model.holds[pool].items()
        )

    def _wanted(self, goal: Goal, served: list[int]) -> list[RequestClass]:
        """The classes of which one more would add to a goal, in a random order that favours small ones."""

        def worth(c: RequestClass) -> int:
            return goal.weights.get(c.index, 0)

        wanted = []
        for first in dict.fromkeys(self._batch.classes[index].siblings[0] for index in goal.weights):
            taken = [worth(c) for c in first.siblings if served[c.index]]
            taken += [0] * (sum(served[c.index] for c in first.siblings) < len(first.members))
            wanted += [
                c
                for c in first.siblings
                if worth(c) > min(taken) and served[c.index] < self._candidates.most[c.index]
            ]
        scale = 1 / np.maximum(self._capacity.sum(axis=0), 1e-9)
        sizes = np.array(
            [sum(self._amounts[p] @ scale * n for p, n in c.demand.counts.items()) for c in wanted]
        )
        return [
            wanted[place] for place in (sizes * self._random.exponential(size=len(wanted))).argsort().tolist()
        ]

    def _neighbourhood(
        self,
        plan: Solution,
        wanted: list[RequestClass],
        others: list[RequestClass],
        left: np.ndarray,
        size: int,
    ) -> tuple[set[int], set[RequestClass]]:
        """Nodes that the first wanted class could use, and others with room for what those hold."""
        tuning, nodes, pieces = self._tuning, set[int](), Counter[Piece]()
        for node in self._nodes_in_turn(plan, wanted[0], left):
            nodes.add(node)
            pieces.update(piece for piece, _ in plan.layouts.get(node, ()))
            chosen = list(nodes)
            if (
                sum(int(self._fits[p][chosen].sum()) for p in pieces) + 4 * len(nodes) >= size
                and len(nodes) > 1
            ):
                break
        chosen = list(nodes)
        classes: list[RequestClass] = []
        for waiting in (wanted, others):
            fitting = (
                c for c in waiting if any(self._fits[piece][chosen].any() for piece in c.demand.counts)
            )
            classes += itertools.islice(fitting, tuning.neighbourhood_requests)
        return nodes, self._closure([*classes, *(self._users[piece][0] for piece in pieces)])

    def _nodes_in_turn(self, plan: Solution, seed: RequestClass, left: np.ndarray) -> Iterator[int]:
        """By turns: a node that nearly has room for `seed`, and two with room for pieces of those so far."""
        taken, held, own = np.zeros(len(left), dtype=bool), list[Piece](), list(seed.demand.counts)
        siblings = {piece for c in seed.siblings if c.resident for piece in c.demand.counts}
        first = [
            node for node, layout in plan.layouts.items() if any(piece in siblings for piece, _ in layout)
        ]
        self._random.shuffle(first)
        for turn in range(4 * len(left)):
            for_seed = turn % 3 == 0 or not held
            piece = (own if for_seed else held)[self._random.integers(len(own if for_seed else held))]
            if not for_seed and piece.role.stays:  # it needs room only if it moves
                piece = self._users[piece][0].siblings[-1].demand.first_piece
            if turn == 1 and first and not taken[first[0]]:
                node = first[0]
            elif piece in self._fits and len(places := (self._fits[piece] & ~taken).nonzero()[0]):
                amounts = self._amounts[piece]
                covered = (left[places][:, amounts > 0] / amounts[amounts > 0]).min(axis=1, initial=2)
                node = int(
                    places[((covered + 0.1) * self._random.exponential(size=len(places)) ** 0.7).argmax()]
                )
            else:
                continue
            taken[node] = True
            held += [each for each, _ in plan.layouts.get(node, ())]
            yield node

    def _closure(self, classes: list[RequestClass]) -> set[RequestClass]:
        """The classes, and those that share an owner, a gang or a piece with them."""
        found = set(classes)
        for c in classes:
            gang = None if c.gang is None else self._batch.gangs[c.gang]
            users = (other for piece in c.demand.counts for other in self._users[piece])
            for other in (*c.siblings, *users, *(gang.waiting + gang.running if gang else ())):
                if other not in found:
                    found.add(other)
                    classes.append(other)
        return found
