"""Chooses a design: the search, what surrounds its answer, or why it has none."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace

from cosa_lattice.designs.knowledge.space import DesignSpace
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.remarks import near_misses
from cosa_lattice.designs.results import Design, DesignPoint, DesignStep, LimitName
from cosa_lattice.designs.search.boxes import BoxSearch, Progress
from cosa_lattice.designs.search.choice import Choice
from cosa_lattice.designs.search.one_design import OneDesign
from cosa_lattice.designs.search.stored_sweep import take_sweep
from cosa_lattice.designs.search.surroundings import Step, next_steps, sample_front
from cosa_lattice.designs.search.unmet import why_none
from cosa_lattice.designs.table import DesignTable
from cosa_lattice.errors import SolverWarning
from cosa_lattice.scheduling.cost.network_bound import judged
from cosa_lattice.stopping import Deadline

# The parts of a time limit that the search may take, and in a fused run the unfused one that guides it.
_SEARCH_PART, _UNFUSED_PART = 0.9, 0.2
_UNFUSED_GAP = 0.05
_MOST_LOOKS = 3


def choose(
    space: DesignSpace, options: DesignOptions, deadline: Deadline, has_sweep: bool, progress: Progress | None
) -> Design:
    """The best design with its bound, or the best so far. `has_sweep` says if the store has a sweep."""
    search = BoxSearch(space, options, progress)
    state, searching = search.state, deadline.part(_SEARCH_PART)
    if len(state.within_area):
        start = take_sweep(search, searching) if has_sweep else None
        search.run(_start(search, searching) if start is None else start, searching)
    if options.front and state.best:
        sample_front(search, state.best, searching)
        search.prove_front(searching)
    cause = space.solves.stop_reason or (searching.cause if searching.passed else None)
    result = Design(
        space.table.grid,
        options.objective,
        "time_limit",
        limits=options.limits,
        per=options.per,
        target_gap=options.gap,
        fused=options.fuse,
        within_area=len(state.within_area),
        notes=tuple(near_misses(space.table, options)),
        sweep_solves=space.sweep_solves(state.within_area),
    )
    if state.best is None and state.bound < math.inf:
        reason = f"No design was found within the limits: {cause or 'a solve ended at one of its own'}."
        return replace(result, bound=state.bound, reason=reason)
    if state.best is None:
        unmet, reason, nearest = why_none(space, options, deadline)
        if nearest:  # it may have been found under another objective
            nearest = replace(nearest, goal=space.goal(space.hardware(nearest.index), options))
        point = _point(space.table, nearest, with_schedules=True) if nearest else None
        return replace(result, status="infeasible", unmet=unmet, reason=reason, nearest=point)

    best, steps = _look_around(search, deadline)
    if contradiction := state.drop_contradicted_bounds():
        warnings.warn(contradiction, SolverWarning, stacklevel=3)
    value = best.accelerator.area_mm2 or 0.0 if options.objective == "area" else best.value
    # As for a layer, the gap that is asked for is a fraction of the bound.
    proof = judged(value, state.bound, options.gap / (1 + options.gap) + 1e-8)
    note = (
        f"The search ended short of the gap: {cause or 'some design has a bound that no solve could raise'}."
    )
    return replace(
        result,
        status=proof.status,
        design=_point(space.table, best, with_schedules=True),
        objective_value=value,
        bound=proof.bound,
        front=tuple(replace(_point(space.table, each), bound=bound) for each, bound in state.front()),
        front_bounds=tuple(state.front_bounds()),
        steps=tuple(_step(search, each) for each in steps),
        notes=result.notes if proof.status == "optimal" or contradiction else (*result.notes, note),
        warnings=(contradiction,) if contradiction else (),
    )


def _start(search: BoxSearch, deadline: Deadline) -> int:
    """The design to start from: with fusion the best without it, and otherwise a balanced one."""
    space, options = search.space, search.options
    if space.unfused:
        gap = max(options.gap, _UNFUSED_GAP)
        objective = "edp" if options.objective == "area" else options.objective
        plain = DesignOptions(objective, gap, max_area=options.max_area, per=options.per)
        guide = BoxSearch(space.unfused, plain)
        guide.run(_start(guide, deadline), deadline.part(_UNFUSED_PART))
        if best := guide.state.best:
            return best.index
    return space.table.best_balanced(search.state.within_area)


def _look_around(search: BoxSearch, deadline: Deadline) -> tuple[Choice, list[Step]]:
    """The best design at its best, and its next steps. One of those can be better still, within the gap."""
    state, options = search.state, search.options
    for look in range(_MOST_LOOKS):
        best = state.best
        assert best
        _polish(search, best.index, deadline)
        if not look and not options.front:
            sample_front(search, best, deadline)
        best = state.best
        assert best
        steps = list(next_steps(search, best, deadline))
        for step in steps if look + 1 < _MOST_LOOKS else ():
            if (
                step.choice
                and not _exceeded(search, step.choice)
                and state.bounds[step.choice.index] < math.inf
            ):
                state.offer(OneDesign(search.space, step.choice.index, options).settle(deadline).choice)
        if look + 1 == _MOST_LOOKS or state.best is best:
            break
    assert best
    return best, steps


def _polish(search: BoxSearch, index: int, deadline: Deadline) -> None:
    """Solves each part on a design, whose schedule so far may be made of other designs' mappings."""
    if not deadline.passed and not search.space.solves.stop_reason:
        search.state.offer(OneDesign(search.space, index, search.options).judged(deadline))


def _exceeded(search: BoxSearch, choice: Choice) -> tuple[LimitName, ...]:
    point = _point(search.space.table, choice)
    figures = {"max_area": point.area_mm2, "max_cycles": point.cycles, "max_watts": point.power_watts}
    limits = search.options.limits.items()
    return tuple(name for name, limit in limits if (figures[name] or 0) > limit * (1 + 1e-12))


def _step(search: BoxSearch, step: Step) -> DesignStep:
    table = search.space.table
    axis = table.grid.axes[step.axis]
    names = tuple(table.grid.names[key] for key in axis)
    if step.design is None:
        return DesignStep(names)
    values = tuple(table.values(step.design)[key] for key in axis)
    if step.choice is None:
        too_large = step.design not in search.state.within_area
        return DesignStep(names, values, exceeds=("max_area",) if too_large else (), unsolved=step.unsolved)
    return DesignStep(names, values, _point(table, step.choice), _exceeded(search, step.choice))


def _point(table: DesignTable, choice: Choice, with_schedules: bool = False) -> DesignPoint:
    networks = (
        choice.networks if with_schedules else (replace(each, schedule=None) for each in choice.networks)
    )
    return DesignPoint(
        dict(zip(table.grid.names, table.values(choice.index), strict=True)),
        choice.accelerator,
        choice.cycles,
        choice.energy_pj,
        choice.value,
        limits=choice.limits,
        networks=tuple(networks),
    )
