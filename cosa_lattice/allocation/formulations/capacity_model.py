"""The capacity model: a relaxation with no variable for nodes, for batches too varied for the pool model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from cosa_lattice.allocation.batch.eligibility import NodeSet
from cosa_lattice.allocation.formulations.base import (
    REQUEST_CONSTRAINTS,
    REQUEST_SYMBOLS,
    AllocationFormulation,
    knapsack,
)
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.solution import Solution
from cosa_lattice.milp.formulation import Family, Rows, Values

MOST_SETS = 200


def sets_of_nodes_have_room(model: CapacityModel) -> Rows:
    """The pieces that can go only on a set of nodes take no more than is free there.

        sum over c, d, i in S of a[c, i] * amount[i, r] * y[c, d]  <=  R[S, r]
            for each set S of eligible nodes, and each resource r or the whole devices

    Source: docs/allocation-formulation.md, "The capacity model".
    """
    batch = model.batch
    free = [(*state.resources, state.devices.count(batch.unit)) for state in batch.states]
    for s, (nodes, inside) in enumerate(model.node_sets()):
        for r, room in enumerate(map(sum, zip(*(free[node] for node in nodes), strict=True))):
            taken = Counter[int]()
            for c, amounts in (each for eligible in inside for each in model.asked[eligible]):
                taken[c] += amounts[r]
            terms = [(y, amount) for c, amount in taken.items() if amount for y in model.served_of_class[c]]
            yield (s, r), knapsack(terms, room)


class CapacityModel(AllocationFormulation):
    """Served requests, against what is free in sum. It gives a bound, and never a plan."""

    exact = False
    CONSTRAINTS: ClassVar[Mapping[str, Family]] = {"capacity": sets_of_nodes_have_room, **REQUEST_CONSTRAINTS}
    SYMBOLS: ClassVar[Mapping[str, str]] = {
        "S": "a set of nodes; a piece is in it if all its eligible nodes are",
        "amount[i, r]": "what piece i takes of r",
        "R[S, r]": "what is free of r on the nodes of S that could hold any piece",
        **REQUEST_SYMBOLS,
    }

    def __init__(self, candidates: Candidates) -> None:
        super().__init__(candidates, no_spare=False)
        self.asked: dict[NodeSet, list[tuple[int, list[int]]]] = {}
        """By their eligible nodes, a class and the amounts of its pieces of one sort."""
        for c in (c for c in self.batch.classes if self.served_of_class[c.index]):
            for piece, count in c.demand.counts.items():
                amounts = [amount * count for amount in (*piece.resources, piece.need.size)]
                self.asked.setdefault(piece.eligible, []).append((c.index, amounts))
        self.add_families()

    def solution(self, values: Values) -> Solution:
        """The served requests, with no node for their pieces."""
        return Solution({}, self._served_in(values))

    def values_of(self, solution: Solution) -> dict[str, float]:
        """The values of the variables that count requests."""
        return self._served_values(solution)

    def node_sets(self) -> Iterator[tuple[list[int], list[NodeSet]]]:
        """All nodes, and the commonest sets of eligible ones; each with the sets that lie within it."""
        usable = np.asarray(self.candidates.copies.any(axis=1))[self.candidates.free.state_of_node]
        sets = sorted(self.asked, key=lambda each: -len(self.asked[each]))
        masks = np.array([each.mask[self.batch.real_nodes] & usable for each in sets])
        for mask in np.unique([masks.any(axis=0), *masks[:MOST_SETS]], axis=0):
            within = (masks <= mask).all(axis=1).nonzero()[0]
            yield mask.nonzero()[0].tolist(), [sets[place] for place in within]
