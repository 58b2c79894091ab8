"""A layer's result as a stored record, and that record as a result again, checked with no solver."""

from __future__ import annotations

import re
from dataclasses import replace

from cosa_lattice.scheduling.cost.narrowing import narrowed_sums
from cosa_lattice.scheduling.cost.proxy import proxy_of
from cosa_lattice.scheduling.cost.roofline import roofline
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.binding import constraints_on
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import PADDING_ADVICE, LayerSchedule
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.sweeps.mapping_records import checked_candidate, loops_of
from cosa_lattice.sweeps.record import SolveRecord


def record_of(result: LayerSchedule, advised: bool = False) -> SolveRecord:
    """The record of a result. `advised` says that the search for a padding that pays has been made."""
    # Imported here, so that a sweep that only hands out work, or finds it all stored, starts sooner.
    from cosa_lattice.formats.timeloop.mapping_writer import directives

    accelerator, cost, mapping, bound = result.accelerator, result.cost, result.mapping, result.bound
    advice = [note for note in result.notes if note.startswith(PADDING_ADVICE)]
    return SolveRecord(
        status=result.status,
        cycles=cost.cycles if cost else None,
        energy_pj=float(cost.energy_pj) if cost else None,
        gap=result.gap,
        reason=result.reason and _without_origins(result.reason, accelerator, result.workload),
        notes=[note for note in result.notes if note not in advice],
        seconds=round(result.seconds, 4),
        padded_sizes=dict(result.padded.sizes) if result.padded else None,
        mapping=directives(accelerator, result.mapped_workload, mapping) if mapping else None,
        final=not result.interrupted,
        warnings=list(narrowed_sums(accelerator, result.mapped_workload, cost)),
        bound=bound if bound is None or isinstance(bound, int) else float(bound),
        limits={cost.limited_by: cost.cycles} if cost else {},
        loops=loops_of(mapping) if mapping else None,
        front=[vars(record_of(point)) for point in result.front],
        advice=advice if advised else None,
        ended_early=result._ended_early,
    )


def result_of(
    record: SolveRecord, accelerator: Accelerator, layer: Workload, options: Options
) -> LayerSchedule | None:
    """The result that a record stands for, or `None` if one of its mappings fails its check."""
    reason = record.reason and _with_origins(record.reason, accelerator, layer)
    result = LayerSchedule(
        layer,
        record.status,
        bound=record.bound,
        seconds=record.seconds,
        reason=reason,
        notes=(*record.notes, *(record.advice or ())),
        accelerator=accelerator,
        objective=options.objective,
        _ended_early=bool(record.ended_early),
    )
    if record.mapping is None:
        return result
    space, goal = Mapspace(accelerator, layer), Goal.of(options)
    space = padded_space(space) if options.pad else space
    found = checked_candidate(record, space)
    if found is None or not goal.admits(found.cost):
        return None
    padded = found.workload if found.workload.sizes != layer.sizes else None
    result = replace(result, mapping=found.mapping, cost=found.cost, padded=padded)
    if options.objective == "cosa":
        return replace(result, objective_value=proxy_of(space, found.mapping).weighted(options.weights))
    by_energy, floor = replace(options, objective="energy"), roofline(space)
    front = [result_of(SolveRecord(**point), accelerator, layer, by_energy) for point in record.front]
    if None in front:
        return None
    return replace(
        result,
        objective_value=goal.value(found.cost),
        front=tuple(point for point in front if point),
        roofline=(floor.energy_pj, floor.cycles),
    )


def _citations(accelerator: Accelerator, layer: Workload) -> list[tuple[str, str]]:
    """How a reason names each constraint that was read from a file: without its file and line, and with."""
    rules = constraints_on(accelerator, layer)
    return [(str(rule), f"{rule} ({rule.origin})") for rule in rules if rule.origin]


def _without_origins(reason: str, accelerator: Accelerator, layer: Workload) -> str:
    """Files and lines are no part of a key, so a stored reason must not quote them."""
    for plain, cited in _citations(accelerator, layer):
        reason = reason.replace(cited, plain)
    return reason


def _with_origins(reason: str, accelerator: Accelerator, layer: Workload) -> str:
    """A stored reason, with the file and line that each constraint in its lists has now."""
    for plain, cited in _citations(accelerator, layer):
        reason = cited.join(re.split(rf"(?<=[:;] ){re.escape(plain)}(?=[;.](?: |$))", reason))
    return reason
