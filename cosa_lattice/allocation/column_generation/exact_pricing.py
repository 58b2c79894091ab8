"""The bound of the full configuration model, found by pricing each site exactly."""

from __future__ import annotations

import numpy as np

from cosa_lattice.allocation.column_generation.master import Column, Master
from cosa_lattice.allocation.formulations.base import expression
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.pool_model import Pool, PoolModel
from cosa_lattice.allocation.formulations.solution import configuration, lay_out
from cosa_lattice.milp.growing import Vertex
from cosa_lattice.stopping import Deadline

BRANCHES = 100


class ExactPricer:
    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates
        self.work = 0
        """The squares of the sizes of the models solved so far, summed."""
        self._programs: dict[int, PoolModel] = {}
        self._number = {piece: number for number, piece in enumerate(candidates.pieces)}

    def price(self, master: Master, vertex: Vertex, deadline: Deadline) -> tuple[float | None, list[Column]]:
        """A Lagrangian bound, which holds at any prices, and the best configuration of each site."""
        duals = np.maximum(vertex.duals, 0)
        bound = master.worth_of_requests(duals)
        columns: list[Column] = []
        for state, prices in zip(master.states.tolist(), master.piece_prices(duals), strict=True):
            nodes = self.candidates.free.nodes[state]
            if state not in self._programs:
                self._programs[state] = PoolModel(self.candidates, [Pool({state: 1}, nodes[0])])
            model = self._programs[state]
            holds = model.holds[model.pools[0]]
            terms = [(x, price) for piece, x in holds.items() if (price := prices[self._number[piece]]) > 0]
            if not terms:
                continue
            outcome = model.maximise(expression(terms), deadline, nodes=BRANCHES)
            self.work += model.problem.numVariables() ** 2
            if outcome.bound is None:
                return None, columns
            bound += len(nodes) * (max(outcome.bound, 0) + 1e-6)
            if outcome.found:
                layout = lay_out(
                    self.candidates.free.states[state], model.pieces_in(model.pools[0], outcome.values)
                )
                columns.append((state, configuration(piece for piece, _ in layout)))
        return bound, columns
