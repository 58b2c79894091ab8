"""All that a run has learnt of the designs of one regime, and the solves that add to it."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from cosa_lattice.designs.knowledge.known_bounds import KnownBounds
from cosa_lattice.designs.knowledge.known_mappings import KnownMappings, Solution
from cosa_lattice.designs.knowledge.known_plans import KnownPlans
from cosa_lattice.designs.knowledge.solves import Solve, Solves
from cosa_lattice.designs.knowledge.tradeoff import Tradeoff
from cosa_lattice.designs.knowledge.work import Part, Work
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.table import Hardware
from cosa_lattice.errors import Origin
from cosa_lattice.formats.common.tree import as_located
from cosa_lattice.formats.results.stored import costed_again
from cosa_lattice.scheduling.cost.roofline import Figures, roofline
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.stopping import Deadline
from cosa_lattice.sweeps.record import SolveRecord

# In place of the gap of a solve that met a limit, as it would at any smaller gap too.
_ENDED_SHORT = -1.0


@dataclass(frozen=True)
class Request:
    """A solve of the part at a `place`, to within a `gap`, from a mapping to `start` with.

    It minimises energy plus `price` for each cycle, in at most `most_cycles`. At an infinite price it
    minimises the cycles, and with no price the EDP.
    """

    place: int
    price: float | None
    gap: float
    start: Mapping | None = None
    most_cycles: int | None = None

    @property
    def objective(self) -> Objective:
        """What the solver is asked for. A price is given to it as leakage."""
        return "edp" if self.price is None else "latency" if self.price == math.inf else "energy"


class RegimeKnowledge:
    """The bounds and the solutions of each part. A fused run guesses with the `unfused` knowledge."""

    def __init__(
        self, work: Work, options: DesignOptions, solves: Solves, unfused: RegimeKnowledge | None = None
    ) -> None:
        self.work, self._options, self._solves = work, options, solves
        self._bounds = [KnownBounds(options.gap) for _ in work.parts]
        self.solutions = KnownPlans(unfused.guess_networks) if unfused else KnownMappings()
        self.budgets: dict[tuple[Hashable, int], dict[int, float]] = {}
        """By hardware and part: for some budgets of cycles, a bound on the energy within each."""
        self.reason: str | None = None
        """Why the latest solve that found no mapping did not."""
        self._gaps: dict[tuple[Hashable, int], dict[Hashable, float]] = {}
        self._floors: dict[bytes, list[Figures]] = {}

    def is_solved(self, hardware: Hardware, place: int) -> bool:
        """Whether a part has had some solve on this very hardware."""
        return (hardware.key, place) in self._gaps

    def is_new(self, hardware: Hardware, request: Request) -> bool:
        """Whether a solve could tell more than those that were made."""
        gaps = self._gaps.get((hardware.key, request.place), {})
        return request.gap < gaps.get((request.price, request.most_cycles), math.inf)

    def reopen(self) -> None:
        """Lets the solves that ended short of their gaps be made again."""
        for key, gaps in self._gaps.items():
            self._gaps[key] = {goal: gap for goal, gap in gaps.items() if gap != _ENDED_SHORT}

    def tradeoffs(self, hardware: Hardware) -> list[Tradeoff | None]:
        """For each part, a region that holds all its schedules on this hardware; `None` if it has none."""
        if (key := hardware.without_leak.tobytes()) not in self._floors:
            self._floors[key] = [self._floor(hardware.accelerator(0), part) for part in self.work.parts]
        pairs = zip(self._bounds, self._floors[key], strict=True)
        return [bounds.tradeoff(hardware, floor) for bounds, floor in pairs]

    def _floor(self, accelerator: Accelerator, part: Part) -> Figures:
        if isinstance(part.problem, Graph):
            mac, macs = (
                accelerator.mac,
                sum(node.layer.count * node.layer.macs for node in part.problem.nodes),
            )
            return Figures(macs * mac.operation_pj, max(1, macs * mac.cycles // accelerator.mac_count))
        try:
            return roofline(self.work.mapspace(accelerator, part.problem))
        except TooMany:
            return Figures(0.0, 1)

    def guess(self, hardware: Hardware, prices: Sequence[float]) -> list[tuple[np.ndarray, np.ndarray]]:
        """At each price of a cycle, the energy and cycles of each part's most promising solution.

        It is empty while some part has no solution.
        """
        _, parts, _, cycles, energy_pj = self.solutions.on(hardware)
        guesses = []
        for price in prices:
            order = np.lexsort(
                (energy_pj, cycles if price == math.inf else energy_pj + price * cycles, parts)
            )
            best = order[np.diff(parts[order], prepend=-1) > 0]
            guesses.append((energy_pj[best], cycles[best]))
        return guesses if len(guesses[0][0]) == len(self.work.parts) else []

    def guess_networks(self, hardware: Hardware) -> list[Figures] | None:
        """A guess at one run of each network, with each layer at a good balance of energy and cycles."""
        if not (fastest := self.guess(hardware, [math.inf])):
            return None
        energy_pj, cycles = (self.work.counts @ each for each in fastest[0])
        balanced = self.guess(hardware, [float(energy_pj / cycles)])[0]
        return [Figures(*(float(runs @ each) for each in balanced)) for runs in self.work.runs]

    def solve(self, hardware: Hardware, requests: Sequence[Request], deadline: Deadline) -> None:
        """Makes some solves, and keeps what they find and prove."""
        solves = [
            Solve(
                hardware.accelerator(0.0 if each.objective == "latency" else each.price),
                self.work.parts[each.place],
                Options(each.objective, each.gap, max_cycles=each.most_cycles, pad=self._options.pad),
                each.start,
            )
            for each in requests
        ]
        for request, own, record in zip(requests, solves, self._solves.run(solves, deadline), strict=True):
            leak_pj = hardware.leak_pj if request.price is None else request.price
            self._keep(hardware, request, own, record, 0.0 if leak_pj == math.inf else leak_pj)

    def sweep_solves(self, design: Accelerator, gap: float) -> list[Solve]:
        """The solves that a sweep makes of one design."""
        options = Options(self._options.schedule_objective, gap, pad=self._options.pad)
        return [Solve(design, part, options, as_sweep=True) for part in self.work.parts]

    def solve_as_sweep(
        self, hardware: Hardware, design: Accelerator, gap: float, deadline: Deadline
    ) -> list[Solution | None]:
        """Makes those, keeps what they find and prove, and returns each part's solution.

        That is `None` where the solve was cut short, since a sweep would have gone on to another.
        """
        solves, solutions = self.sweep_solves(design, gap), []
        price = {"energy": hardware.leak_pj, "latency": math.inf}.get(self._options.schedule_objective)
        for place, (own, record) in enumerate(zip(solves, self._solves.run(solves, deadline), strict=True)):
            solution = self._keep(hardware, Request(place, price, gap), own, record, hardware.leak_pj)
            solutions.append(solution if record.final else None)
        return solutions

    def _keep(
        self, hardware: Hardware, request: Request, own: Solve, record: SolveRecord, leak_pj: float
    ) -> Solution | None:
        place = request.place
        gaps = self._gaps.setdefault((hardware.key, place), {})
        goal = request.price, request.most_cycles
        gaps[goal] = min(gaps.get(goal, math.inf), request.gap if record.is_closed else _ENDED_SHORT)
        bound = math.inf if record.status == "infeasible" else record.proved_bound(request.objective) or 0.0
        if request.most_cycles is not None:
            self.budgets.setdefault((hardware.key, place), {})[request.most_cycles] = bound
        elif request.price is None:
            self._bounds[place].add_edp(hardware, bound)
        else:
            self._bounds[place].add_line(hardware, request.price, bound)
        if record.cycles is None or record.energy_pj is None:
            self.reason = record.reason and f"{own.part.name}: {record.reason}"
            return None
        if isinstance(self.solutions, KnownPlans):
            figures = Figures(max(0.0, record.energy_pj - leak_pj * record.cycles), record.cycles)
            self.solutions.add(place, hardware, solution := Solution(None, figures, record.limits))
            return solution
        layer = own.part.problem
        assert not isinstance(layer, Graph)
        found = costed_again(as_located(vars(record), Origin("a solve")), own.accelerator, Shape(layer, ()))
        assert found and found.mapping
        return self.solutions.add(place, self.work.mapspace(own.accelerator, layer), found.mapping)
