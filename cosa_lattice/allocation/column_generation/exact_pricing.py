"""The bound of the full configuration model, found by pricing each node state exactly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, NamedTuple

from cosa_lattice.allocation.batch.pieces import Piece
from cosa_lattice.allocation.column_generation.master import Master
from cosa_lattice.allocation.formulations.base import NO_SUBPROBLEMS, SHORT_SEARCH, HighsOptions
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_set import Column
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.formulations.pools import Pool
from cosa_lattice.allocation.formulations.solution import Configuration, configuration, lay_out
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.milp.formulation import Family, weighted_sum
from cosa_lattice.milp.growing import Vertex
from cosa_lattice.stopping import Deadline

TOLERANCE = 1e-6
"""HiGHS's absolute gap on the worth of one node."""


class _OneNode(PoolModel):
    """The pool model of one node, without the rules that other nodes could help a piece to meet."""

    CONSTRAINTS: ClassVar[Mapping[str, Family]] = {
        name: family
        for name, family in PoolModel.CONSTRAINTS.items()
        if name not in ("near", "spread", "counted")
    }

    def __init__(self, pool: Pool, tuning: Tuning) -> None:
        super().__init__([pool], tuning)
        self.size: int = self.problem.numVariables()
        # Presolve pays on shares, and is slow on the placements of shapes.
        self.options: HighsOptions = {"presolve": "off" if any(self.placed.values()) else "on"}


class _Totals(_OneNode):
    """A relaxation of one node, whose pieces need only fit its resources and its devices in sum."""

    CONSTRAINTS: ClassVar[Mapping[str, Family]] = {
        name: PoolModel.CONSTRAINTS[name] for name in ("resources", "devices")
    }
    CUTS: ClassVar[Mapping[str, Family]] = {name: PoolModel.CUTS[name] for name in ("room", "islands")}

    def __init__(self, pool: Pool, tuning: Tuning) -> None:
        super().__init__(pool, replace(tuning, most_placements=0))
        self.size = len(self.holds[pool])
        self.options = {"mip_pool_soft_limit": 1}  # on so few rows, branching is quicker than cuts


class _Priced(NamedTuple):
    """One node at some prices: a bound on the worth of its configurations, and the best that was found."""

    bound: float
    pieces: Configuration
    worth: float


class ExactPricer:
    """Finds the configuration of greatest worth for each node state, with the pool model of one node."""

    def __init__(self, candidates: Candidates, tuning: Tuning) -> None:
        self._candidates, self._tuning = candidates, tuning
        self.work = 0
        """The squares of the sizes of the models solved so far, summed."""
        self._models: dict[tuple[type[_OneNode], int], _OneNode] = {}

    def price(
        self, master: Master, vertex: Vertex, known_bound: float, deadline: Deadline
    ) -> tuple[float | None, list[Column]]:
        """A Lagrangian bound, which holds at any prices, and the best configurations of each node state.

        Each state's totals come first. Where those do not settle it, the whole model is solved, but only
        while the result could still be below `known_bound`.
        """
        counts, of_requests = self._candidates.free.counts, master.worth_of_requests(vertex)
        prices = {
            state: dict(zip(self._candidates.pieces, row.tolist(), strict=True))
            for state, row in zip(master.states.tolist(), master.piece_prices(vertex), strict=True)
        }
        bounds, reached, columns = dict[int, float](), dict[int, float](), list[Column]()
        for state in prices:
            if (priced := self._solve(_Totals, state, prices[state], deadline)) is None:
                return None, columns
            columns.append((state, priced.pieces))
            # No bound on a node can be below the worth that a configuration has reached.
            bounds[state], reached[state] = priced.bound, max(priced.worth, master.node_price(vertex, state))
        for state in sorted(prices, key=lambda state: -counts[state]):
            if of_requests + sum(counts[s] * worth for s, worth in reached.items()) >= known_bound:
                break
            if bounds[state] > reached[state] + TOLERANCE:
                if (priced := self._solve(_OneNode, state, prices[state], deadline)) is None:
                    break
                columns.append((state, priced.pieces))
                bounds[state] = min(bounds[state], priced.bound)
                reached[state] = max(reached[state], priced.worth)
        return of_requests + sum(counts[s] * (bound + TOLERANCE) for s, bound in bounds.items()), columns

    def _solve(
        self, kind: type[_OneNode], state: int, prices: Mapping[Piece, float], deadline: Deadline
    ) -> _Priced | None:
        """One node state as a model of this kind prices it, or None if time ran out."""
        free = self._candidates.free
        if (kind, state) not in self._models:
            pool = Pool(self._candidates, {state: 1}, free.nodes[state][0])
            self._models[kind, state] = kind(pool, self._tuning)
        model = self._models[kind, state]
        [(pool, holds)] = model.holds.items()
        if not (terms := [(h, prices[piece]) for piece, h in holds.items() if prices[piece] > 0]):
            return _Priced(0, (), 0)
        branches, options = self._tuning.pricing_branches, {**SHORT_SEARCH, **NO_SUBPROBLEMS, **model.options}
        outcome = model.maximise(weighted_sum(terms), deadline, branches=branches, options=options)
        self.work += model.size**2
        if outcome.bound is None:
            return None
        wanted = sorted(model.pieces_in(pool, outcome.values), key=lambda piece: -prices[piece])
        pieces = [piece for piece, _ in lay_out(free.states[state], wanted)]
        return _Priced(max(outcome.bound, 0), configuration(pieces), sum(map(prices.__getitem__, pieces)))
