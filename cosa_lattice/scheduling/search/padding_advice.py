"""Tells a user when `--pad` would pay, from a padded mapping that a short search finds."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.roofline import roofline
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.dynamic_program.nest import covers
from cosa_lattice.scheduling.mapspace.divisors import divisors, prime_factors
from cosa_lattice.scheduling.mapspace.merged_dimensions import MergedDimensions
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.scheduling.results import PADDING_ADVICE, LayerSchedule
from cosa_lattice.scheduling.search.beam_search import BeamSearch
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.hill_climb import improve
from cosa_lattice.scheduling.search.least_cost import minimise
from cosa_lattice.stopping import Deadline, IterationLimit, interrupts_deferred

# Padding saves a little on many layers. Only a saving of this fraction is worth a note.
_WORTH_SAYING = 0.25
# Two dimensions that each leave this much can reach that saving together.
_HELPS = math.sqrt(1 - _WORTH_SAYING)
_SMALL_PRIME, _LARGE_PRIME = 7, 31
_MOST_DIMENSIONS = 3
_SWEEPS = 2
_GAP, _MOST_NODES = 0.1, 50
_WIDTH, _MOST_STATES = 128, 500_000
_MOST_SECONDS_UNDER_LIMIT = 0.3


def with_padding_advice(result: LayerSchedule, options: Options) -> LayerSchedule:
    """The result, with a note if a padded mapping is found that is well below the layer's proved bound."""
    if options.pad or options.objective == "cosa" or not (result.mapping and result.cost and result.bound):
        return result
    space, goal = Mapspace(result.accelerator, result.workload), Goal.of(options)
    deadline = Deadline(options.time_limit and min(options.time_limit, _MOST_SECONDS_UNDER_LIMIT))
    best = Candidate(result.workload, result.mapping, result.cost)
    value, target = goal.value(result.cost), result.bound * (1 - _WORTH_SAYING)
    # A padded layer can be past a limit that the layer itself is within.
    with interrupts_deferred(), suppress(InputError, TooMany):
        best = _best_padded(space, goal, best, target, deadline)
    result = replace(result, seconds=result.seconds + deadline.elapsed)
    if goal.value(best.cost) > target:
        return result
    sizes = " and ".join(
        f"{name}={size} up to {best.workload.sizes[name]}"
        for name, size in result.workload.sizes.items()
        if size != best.workload.sizes[name]
    )
    saving = math.floor(100 * (1 - goal.value(best.cost) / value))
    objective = "EDP" if goal.objective == "edp" else goal.objective
    note = f"{PADDING_ADVICE}: a mapping that rounds {sizes} has {saving}% less {objective}."
    return replace(result, notes=(*result.notes, note))


def _best_padded(
    space: Mapspace, goal: Goal, best: Candidate, target: float, deadline: Deadline
) -> Candidate:
    """The best padded mapping that a short search finds, if that may meet the target; or else `best`."""
    padded = padded_space(space)
    if not _awkward(space, padded, best) or goal.value(floor := roofline(padded)) > target:
        return best
    merged = MergedDimensions(padded)
    if covers(merged.space) and all(level.overlap for level in space.accelerator.levels):
        search = BeamSearch(merged, floor, goal, best, goal.value(best.cost) / target - 1, [_WIDTH])
        search.run(IterationLimit(_MOST_STATES, deadline))
        return search.best or best
    # The dynamic program is blind to stalls, and the tree is too slow on all the paddings at once.
    return _one_at_a_time(space, padded, goal, best, target, deadline)


def _one_at_a_time(
    space: Mapspace, padded: Mapspace, goal: Goal, best: Candidate, target: float, deadline: Deadline
) -> Candidate:
    """Pads one dimension after another, and keeps each padding that helps, until the target is met."""
    for name in _awkward(space, padded, best)[:_MOST_DIMENSIONS]:
        start, larger = best, padded.sizes[name][1:]
        smooth = next((size for size in larger if _largest_prime(size) <= _SMALL_PRIME), larger[0])
        has_large_prime = _largest_prime(space.workload.sizes[name]) > _LARGE_PRIME
        # The first is the nearest that tiles well, and the last fills the most of the array.
        for size in sorted({smooth, larger[-1]}):
            layer = replace(space.workload, sizes={**start.workload.sizes, name: size})
            trial = Mapspace(space.accelerator, layer)
            if deadline.passed or goal.value(roofline(trial)) > max(target, goal.value(best.cost) * _HELPS):
                continue
            found = goal.best_of(
                [improve(trial, _resized(trial, start.mapping, name), goal, deadline, _SWEEPS)]
            )
            # A large prime bends the whole mapping around itself, and a climb from there can get stuck.
            if has_large_prime and size == smooth and not (found and goal.value(found.cost) <= target):
                found = minimise(trial, goal, found, _GAP, deadline, _MOST_NODES).best
            # Constraints can bind a larger layer otherwise, so `--pad` itself must be open to the mapping.
            if found and goal.rank(found.cost) < goal.rank(best.cost) and allowed(padded, found.mapping):
                best = found
        if goal.value(best.cost) <= target:
            break
    return best


def _awkward(space: Mapspace, padded: Mapspace, best: Candidate) -> list[str]:
    """The dimensions that are hard to tile, the worst first; then those that could fill idle MACs."""
    largest = {name: _largest_prime(space.workload.sizes[name]) for name in space.dimensions}
    idle = best.cost.utilisation < _HELPS
    return [
        name
        for name in sorted(largest, key=lambda name: -largest[name])
        if len(padded.sizes[name]) > 1 and (largest[name] > _SMALL_PRIME or (idle and _unrolls(padded, name)))
    ]


def _unrolls(space: Mapspace, name: str) -> bool:
    return any(space.factor_range(name, *slot)[1] > 1 for slot in space.slots if slot[1] == "spatial")


def _largest_prime(size: int) -> int:
    return max(prime_factors(size))


def _resized(space: Mapspace, mapping: Mapping, name: str) -> PartialMapping:
    """A mapping for a new size of one dimension. No loop over it grows but the outermost, so tiles fit."""
    factors = {slot: {each: mapping.factor(each, *slot) for each in space.dimensions} for slot in space.slots}
    left = space.workload.sizes[name]
    for slot in reversed(space.slots):
        factors[slot][name] = max(size for size in divisors(left) if size <= factors[slot][name])
        left //= factors[slot][name]
    free = (slot for slot in space.slots if slot[1] == "temporal")
    slot = next(
        (s for s in free if space.factor_range(name, *s)[1] >= left * factors[s][name]), (0, "temporal")
    )
    factors[slot][name] *= left
    orders = [tuple(loop.dimension for loop in level.temporal) for level in mapping.levels]
    return PartialMapping(factors, orders, [level.keeps for level in mapping.levels])
