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


class _OneNode(PoolModel):
    """The pool model without the rules that other nodes could help a piece to meet."""

    CONSTRAINTS: ClassVar[Mapping[str, Family]] = {
        name: family
        for name, family in PoolModel.CONSTRAINTS.items()
        if name not in ("near", "spread", "counted")
    }


class _Totals(PoolModel):
    """A relaxation of that: a node's pieces fit its resources and devices in sum, wherever each goes."""

    CONSTRAINTS: ClassVar[Mapping[str, Family]] = {
        name: PoolModel.CONSTRAINTS[name] for name in ("resources", "devices")
    }
    CUTS: ClassVar[Mapping[str, Family]] = {name: PoolModel.CUTS[name] for name in ("room", "islands")}


class _Priced(NamedTuple):
    """For one node: what no configuration is worth more than, and the best that was found."""

    bound: float
    pieces: Configuration
    worth: float


class ExactPricer:
    """Finds the configuration of greatest worth for each node state, with the pool model of one node."""

    def __init__(self, candidates: Candidates, tuning: Tuning) -> None:
        self._candidates, self._tuning = candidates, tuning
        self.work = 0
        """The squares of the sizes of the models solved so far, summed."""
        self._models: dict[tuple[type[PoolModel], int], PoolModel] = {}

    def price(
        self, master: Master, vertex: Vertex, known_bound: float, deadline: Deadline
    ) -> tuple[float | None, list[Column]]:
        """A Lagrangian bound, which holds at any prices, and the best configuration of each node state.

        Each state's totals come first. Where those do not settle it, the whole model is solved, but only
        while the result could still be below `known_bound`.
        """
        counts, of_requests = self._candidates.free.counts, master.worth_of_requests(vertex)
        prices = {
            state: dict(zip(self._candidates.pieces, row.tolist(), strict=True))
            for state, row in zip(master.states.tolist(), master.piece_prices(vertex), strict=True)
        }
        found: dict[int, _Priced] = {}
        for state in prices:
            if (priced := self._solve(_Totals, state, prices[state], deadline)) is None:
                return None, [(s, each.pieces) for s, each in found.items()]
            found[state] = priced
        columns = [(state, each.pieces) for state, each in found.items()]
        least = {state: max(each.worth, master.node_price(vertex, state)) for state, each in found.items()}
        for state in sorted(found, key=lambda state: -counts[state]):
            if of_requests + sum(counts[s] * worth for s, worth in least.items()) >= known_bound:
                break
            if found[state].bound > least[state] + 1e-6:
                if (priced := self._solve(_OneNode, state, prices[state], deadline)) is None:
                    break
                columns.append((state, priced.pieces))
                found[state] = min(found[state], priced, key=lambda each: each.bound)
                least[state] = max(least[state], priced.worth)
        return of_requests + sum(counts[s] * (each.bound + 1e-6) for s, each in found.items()), columns

    def _solve(
        self, kind: type[PoolModel], state: int, prices: Mapping[Piece, float], deadline: Deadline
    ) -> _Priced | None:
        """None if time ran out."""
        free, model = self._candidates.free, self._model(kind, state)
        [(pool, holds)] = model.holds.items()
        if not (terms := [(h, prices[piece]) for piece, h in holds.items() if prices[piece] > 0]):
            return _Priced(0, (), 0)
        branches, options = self._tuning.pricing_branches, _options(model)
        outcome = model.maximise(weighted_sum(terms), deadline, branches=branches, options=options)
        self.work += (model.problem.numVariables() if kind is _OneNode else len(holds)) ** 2
        if outcome.bound is None:
            return None
        wanted = sorted(model.pieces_in(pool, outcome.values), key=lambda piece: -prices[piece])
        pieces = [piece for piece, _ in lay_out(free.states[state], wanted)]
        return _Priced(max(outcome.bound, 0), configuration(pieces), sum(map(prices.__getitem__, pieces)))

    def _model(self, kind: type[PoolModel], state: int) -> PoolModel:
        if (kind, state) not in self._models:
            pool = Pool(self._candidates, {state: 1}, self._candidates.free.nodes[state][0])
            tuning = replace(self._tuning, most_placements=0) if kind is _Totals else self._tuning
            self._models[kind, state] = kind([pool], tuning)
        return self._models[kind, state]


def _options(model: PoolModel) -> HighsOptions:
    options: HighsOptions = {**SHORT_SEARCH, **NO_SUBPROBLEMS}
    if isinstance(model, _Totals):
        return {**options, "mip_pool_soft_limit": 1}  # on so few rows, branching is quicker than cuts
    # Presolve pays on shares, and is slow on the placements of shapes.
    return {**options, "presolve": "off" if any(model.placed.values()) else "on"}
