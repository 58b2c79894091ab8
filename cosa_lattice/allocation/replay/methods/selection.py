"""The MILP that chooses among jobs which each fit now, but not all together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import pulp

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.pieces import Piece
from cosa_lattice.allocation.replay.engine.decision import Decision
from cosa_lattice.allocation.replay.engine.job_types import LARGEST_SHARE, Holding
from cosa_lattice.allocation.replay.engine.waiting import Entry
from cosa_lattice.milp import solver
from cosa_lattice.milp.formulation import Family, Formulation, Rows, weighted_sum

OTHER_NODES = 6
"""How many nodes a piece is offered besides those that it takes alone."""
MOST_BRANCHES = 200
# The models are tiny, and these steps would take longer than the search.
_OPTIONS: dict[str, bool | int | float | str] = {
    "presolve": "off",
    "mip_max_nodes": MOST_BRANCHES,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_detect_symmetry": False,
}


class Candidate(NamedTuple):
    """An entry that could start by itself, with what it would then hold."""

    entry: Entry
    holdings: list[Holding]
    size: float
    worth: float


class PieceCount(NamedTuple):
    """The variable that counts one candidate's pieces of one kind on one node."""

    candidate: int
    piece: Piece
    node: int
    variable: pulp.LpVariable


def started_jobs_get_every_piece(model: Selection) -> Rows:
    """The nodes hold all the pieces of a job that starts, and none of one that does not.

    sum over n of holds[j, p, n]  ==  count[j, p] * starts[j]
    """
    held: dict[tuple[int, Piece], list[pulp.LpVariable]] = {}
    for each in model.holds:
        held.setdefault((each.candidate, each.piece), []).append(each.variable)
    for (j, piece), variables in held.items():
        yield (j, piece.index), pulp.lpSum(variables) == model.counts[j][piece] * model.starts[j]


def pieces_fit_their_nodes(model: Selection) -> Rows:
    """On each node, the pieces take no more of any resource, or of its devices, than is free.

    sum over j, p of need[p, r] * holds[j, p, n]  <=  free[n, r]
    """
    return _within(model, model.holds, model.decision.cluster.present.free)


def long_jobs_keep_the_reservations(model: Selection) -> Rows:
    """The jobs that would run past a reserved time t take only what the reserved job can spare.

    sum over j that outlast t, and p, of need[p, r] * holds[j, p, n]  <=  spare[t, n, r]
    """
    for t, (spare, outlasting) in enumerate(model.spares):
        holds = [each for each in model.holds if each.candidate in outlasting]
        yield from (((t, *index), row) for index, row in _within(model, holds, spare))


def queues_keep_their_limits(model: Selection) -> Rows:
    """The jobs that start pass no queue's limit.

    sum over j of charge[j, q] * starts[j]  <=  left[q]
    """
    cluster = model.decision.cluster
    for row, left in enumerate(cluster.present.left[: cluster.types.first_quota]):
        charges = [sum(each.charges.get(row, 0) for each in c.holdings) for c in model.candidates]
        if sum(charges) > left > 0:
            yield (
                (row,),
                weighted_sum(zip(model.starts, (float(c / left) for c in charges), strict=True)) <= 1,
            )


def _within(model: Selection, holds: Sequence[PieceCount], free: Floats) -> Rows:
    by_node: dict[int, list[PieceCount]] = {}
    for each in holds:
        by_node.setdefault(each.node, []).append(each)
    for node, own in by_node.items():
        needs = np.array([model.decision.cluster.types.vector(each.piece)[:LARGEST_SHARE] for each in own])
        most = np.array([model.counts[each.candidate][each.piece] for each in own]) @ needs
        for column in np.flatnonzero(most > free[:LARGEST_SHARE, node]).tolist():
            shares = (needs[:, column] / free[column, node]).tolist()
            terms = ((each.variable, share) for each, share in zip(own, shares, strict=True) if share)
            yield (node, column), weighted_sum(terms) <= 1


class Selection(Formulation):
    """The candidates of the most worth that fit together by counting.

    Links, single devices and rules between pieces are left out, so a solution is only a proposal: its jobs
    are then placed as any others are. Each job keeps the need and the rack that it takes alone.
    """

    CONSTRAINTS: ClassVar[dict[str, Family]] = {
        "pieces": started_jobs_get_every_piece,
        "free": pieces_fit_their_nodes,
        "spare": long_jobs_keep_the_reservations,
        "limit": queues_keep_their_limits,
    }
    objective_formula = "maximise sum over j of worth[j] * starts[j]"

    def __init__(self, decision: Decision, candidates: Sequence[Candidate]) -> None:
        super().__init__(pulp.LpProblem("selection", pulp.LpMaximize))
        self.decision, self.candidates = decision, candidates
        self.spares = [
            (
                reservation.spare(decision.cluster.present.free),
                {j for j, each in enumerate(candidates) if decision.outlasts(each.entry, reservation.time)},
            )
            for reservation in decision.reservations
        ]
        """For each reservation: what it can spare, and the candidates that would run past its time."""
        self.counts = [Counter(piece for each in c.holdings for piece in each.pieces) for c in candidates]
        self.starts = [self.binary("starts", j) for j in range(len(candidates))]
        self.holds = [each for j in range(len(candidates)) for each in self._piece_counts(j)]
        self.add_families()
        most = max(candidate.worth for candidate in candidates)
        self.problem.setObjective(
            weighted_sum(zip(self.starts, (c.worth / most for c in candidates), strict=True))
        )

    def _piece_counts(self, j: int) -> list[PieceCount]:
        present, holdings = self.decision.cluster.present, self.candidates[j].holdings
        own = [node for each in holdings for node, _ in each.places]
        alternative, found = holdings[0].alternative, []
        assert alternative is not None
        domains = alternative.within or self.candidates[j].entry.line.types[0].gang_domains
        for piece, count in self.counts[j].items():
            nodes = present.worth_trying(piece)
            for spare, outlasting in self.spares:
                if j in outlasting:
                    nodes &= (spare >= present.types.vector(piece)[:, None]).all(axis=0)
            if domains:
                nodes &= domains.of_node == domains.of_node[own[0]]
            most = 1 if alternative.apart and len(holdings) == 1 else count
            for node in dict.fromkeys(
                [*(n for n in own if nodes[n]), *nodes.nonzero()[0][:OTHER_NODES].tolist()]
            ):
                found.append(
                    PieceCount(j, piece, node, self.integer("holds", j, piece.index, node, high=most))
                )
        return found

    def solve(self) -> list[tuple[Candidate, Mask]]:
        """The candidates that the best solution found starts, each with its nodes."""
        values = solver.solve(self.problem, gap=1e-3, options=_OPTIONS).values
        nodes = np.zeros((len(self.candidates), len(self.decision.cluster.types.nodes)), dtype=np.bool_)
        for each in self.holds:
            nodes[each.candidate, each.node] |= values.get(each.variable.name, 0) > 0.5
        return [(candidate, own) for candidate, own in zip(self.candidates, nodes, strict=True) if own.any()]
