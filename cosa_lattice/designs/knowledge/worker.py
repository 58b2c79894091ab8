"""What a worker does for the choice of a design: bounds one layer on one accelerator."""

from __future__ import annotations

import math

from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.scheduling.search.contradiction import contradicts, report_contradiction
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping
from cosa_lattice.stopping import Deadline, interrupts_deferred
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.sweeps.solve import check_revision


def bound_layer(
    accelerator: Accelerator,
    layer: Workload,
    options: Options,
    revision: int,
    start: Mapping | None,
    limit_nodes: bool,
) -> SolveRecord:
    """The record of a search from `start`. Unlike a sweep's, it settles no ties and explains no failure."""
    # Imported here, so that a process that only hands out work never loads the searches.
    from cosa_lattice.formats.timeloop.mapping_writer import directives
    from cosa_lattice.scheduling.search.least_cost import LEAST_CLIMB_SECONDS, NODES_WITHOUT_LIMIT, minimise

    check_revision(revision)
    deadline, goal, space = Deadline(options.time_limit), Goal.of(options), Mapspace(accelerator, layer)
    with interrupts_deferred():
        try:
            space = padded_space(space) if options.pad else space
            best = goal.best_of([Candidate.of(space, start)] if start and allowed(space, start) else [])
            climb = Deadline(max(deadline.remaining, LEAST_CLIMB_SECONDS))
            best = best or goal.best_of([first_mapping(space, goal, climb, sweeps=0)])
            most_nodes = NODES_WITHOUT_LIMIT if limit_nodes and options.target_gap else math.inf
            proof = minimise(space, goal, best, options.target_gap, deadline, most_nodes)
        except TooMany as error:
            return SolveRecord("time_limit", reason=str(error))
        final, seconds = proof.closed or not deadline.passed, round(deadline.elapsed, 4)
    if (best := proof.best) is None:
        if proof.closed:
            return SolveRecord("infeasible", seconds=seconds)
        return SolveRecord("time_limit", reason=proof.cause, seconds=seconds, final=final, bound=proof.bound)
    value, bound, closed = goal.value(best.cost), proof.bound, proof.closed
    if contradicts(value, bound):
        report_contradiction(layer.name, value, bound)
        bound, closed = 0.0, False
    return SolveRecord(
        "optimal" if closed else "feasible",
        best.cost.cycles,
        float(best.cost.energy_pj),
        seconds=seconds,
        padded_sizes=None if best.workload.sizes == layer.sizes else dict(best.workload.sizes),
        mapping=directives(accelerator, best.workload, best.mapping),
        final=final,
        bound=float(min(value, bound)),
    )
