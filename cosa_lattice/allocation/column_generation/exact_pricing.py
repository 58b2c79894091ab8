"""The bound of the full configuration model, found by pricing each node state exactly."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from cosa_lattice.allocation.column_generation.master import Master
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_set import Column
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.formulations.pools import Pool
from cosa_lattice.allocation.formulations.solution import configuration, lay_out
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


class ExactPricer:
    """Finds the configuration of greatest worth for each node state, with the pool model of one node."""

    def __init__(self, candidates: Candidates, tuning: Tuning) -> None:
        self._candidates, self._tuning = candidates, tuning
        self.work = 0
        """The squares of the sizes of the models solved so far, summed."""
        self._models: dict[int, PoolModel] = {}
        self._number = {piece: number for number, piece in enumerate(candidates.pieces)}

    def price(self, master: Master, vertex: Vertex, deadline: Deadline) -> tuple[float | None, list[Column]]:
        """A Lagrangian bound, which holds at any prices, and the best configuration of each node state."""
        free, bound = self._candidates.free, master.worth_of_requests(vertex)
        columns: list[Column] = []
        for state, prices in zip(master.states.tolist(), master.piece_prices(vertex), strict=True):
            nodes = free.nodes[state]
            if state not in self._models:
                self._models[state] = _OneNode([Pool(self._candidates, {state: 1}, nodes[0])], self._tuning)
            model = self._models[state]
            [(pool, holds)] = model.holds.items()
            terms = [(h, price) for piece, h in holds.items() if (price := prices[self._number[piece]]) > 0]
            if not terms:
                continue
            outcome = model.maximise(weighted_sum(terms), deadline, branches=self._tuning.pricing_branches)
            self.work += model.problem.numVariables() ** 2
            if outcome.bound is None:
                return None, columns
            bound += len(nodes) * (max(outcome.bound, 0) + 1e-6)
            if outcome.found:
                layout = lay_out(free.states[state], model.pieces_in(pool, outcome.values))
                columns.append((state, configuration(piece for piece, _ in layout)))
        return bound, columns
