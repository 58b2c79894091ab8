"""The design half: a tiny grid under random limits, with each claim checked against all its schedules."""

import math
import random
import warnings
from fractions import Fraction
from itertools import pairwise

from design_problems import random_graph_grid, random_grid
from design_truth import Truth, truths, value_of, watts
from fake_clock import fake_clock

import cosa_lattice as cl
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import Mapspace
from fuzz.scheduling import VALUES, check_mapping

# A gap of 0 tells each layer's energy and cycles apart to nine digits.
NOISE = 1 + 1e-8


def check(seed, most_mappings=3000):
    """Raises `AssertionError` if the answer to this seed's grid claims anything false."""
    rng = random.Random(f"limits {seed}")
    options = {
        "objective": rng.choice(["edp", "edp", "energy", "latency", "area"]),
        "gap": rng.choice([0, 0, 0, 0.02, 0.02, 1e-4, 0.1, 0.4]),
        "front": rng.random() < 0.3,
    }
    kind = rng.choice([*["layers"] * 15, "pad", "pad", "fuse", "fuse", "fuse"])
    with warnings.catch_warnings(action="ignore", category=cl.InputWarning):
        if kind == "fuse":
            grid, options["fuse"] = random_graph_grid(seed), True
            designs = fused_truths(grid, options["gap"])
        else:
            options["pad"] = kind == "pad"
            grid = random_grid(seed, most_mappings // (5 if options["pad"] else 1))
            designs = truths(grid, options["pad"])
        options |= random_limits(rng, options, designs)
        try:
            with fake_clock() as clock:
                check_design(grid, options, designs)
                if rng.random() < 0.4:
                    # The time runs out at some reading of the clock that the whole search took.
                    limit = rng.choice([0, *[math.ceil(rng.uniform(0, clock.now * 1.2)) + 0.5] * 9])
                    options["time_limit"] = limit
                    check_design(grid, options, designs)
        except Exception as error:
            error.add_note(f"{grid}\n{options}")
            raise


def fused_truths(grid, gap):
    """Of each design, only the plans that `schedule` gives for each objective.

    Those are the best, and those at half the gap, by which a limit on power judges the design.
    """
    ((weight, (graph,)),), designs = grid.networks, {}
    for values, design in grid.designs().items():
        plans = [
            cl.schedule(design, graph, fuse=True, objective=objective, gap=own_gap, jobs=1)
            for objective in ("edp", "energy", "latency")
            for own_gap in {0, gap / 2}
        ]
        costs = {(plan.energy_pj, plan.cycles) for plan in plans if plan.complete}
        designs[values] = Truth(design, [(weight, costs)])
    return designs


def random_limits(rng, options, designs):
    """Limits that some design or schedule just meets, or just misses."""
    limits, areas = {}, [each.area for each in designs.values()]
    energy, cycles = rng.choice([cost for each in designs.values() for cost in each.front] or [(1, 1)])
    if rng.random() < 0.5:
        limits["max_area"] = rng.choice(areas) * rng.choice([1.000001, 1.000001, 1.000001, 0.999])
    if rng.random() < (0.8 if options["objective"] == "area" else 0.4):
        limits["max_cycles"] = max(1, math.ceil(rng.choice([cycles, cycles, cycles - 1, cycles * 1.2])))
    if energy and rng.random() < 0.3:
        limits["max_watts"] = watts(energy, cycles) * rng.choice([1.000001, 1.000001, 0.999, 0.7, 1.5])
    return limits


def check_design(grid, options, designs):
    """Chooses a design, checks all that the result claims, and returns it."""
    inputs, keywords = grid.arguments
    result, gap = cl.design(*inputs, **keywords, **options), options["gap"]
    assert result.designs == len(designs), f"{result.designs} designs, not {len(designs)}"
    assert (result.design is None) == (result.status in ("infeasible", "time_limit")), result.status
    assert result.design or result.reason, "no design, and no reason"
    qualifying = {values: each for values, each in designs.items() if each.qualifies(options)}
    by_area = options["objective"] == "area"
    best = min(
        (each.area if by_area else each.best(options) for each in qualifying.values()), default=math.inf
    )
    assert result.status != "infeasible" or not qualifying, f"infeasible, but not {list(qualifying)}"
    assert result.bound is None or result.bound <= best * NOISE, f"the bound {result.bound} is above {best}"
    for point in filter(None, (step.point for step in result.steps)):
        check_value(options, point, designs)
    if result.nearest:
        check_figures(options, result.nearest, designs)
    if result.design:
        check_within_limits(options, result.design, designs)
        check_schedules(grid, options, result.design)
        found = result.objective_value
        own = designs[values_of(result.design)].area if by_area else result.design.value
        assert math.isclose(found, own), f"{found} is not the design's value, {own}"
        if result.status == "optimal":
            assert result.gap <= gap + NOISE - 1, f"optimal at a gap of {result.gap}"
            assert found * (1 - gap) <= best * NOISE, f"optimal at {found}, but one has {best}"
    check_front(options, result, designs, qualifying.values())
    is_closed = result.status in ("optimal", "infeasible")
    assert is_closed or result.notes or result.reason, "a gap, and no reason"
    assert is_closed or not must_close(options), f"{result.status} at a gap of {result.gap}"
    return result


def must_close(options):
    """A fused plan takes no budget of cycles, so only a price of a cycle bounds it under a limit."""
    return "time_limit" not in options and not (options.get("fuse") and "max_cycles" in options)


def values_of(point):
    return tuple(point.values.values())


def totals_of(point):
    """The energy, and the cycles before they are rounded."""
    energy = sum(each.weight * each.energy_pj for each in point.networks)
    return energy, sum(Fraction(str(each.weight)) * each.cycles for each in point.networks)


def check_figures(options, point, designs):
    truth, (energy, cycles) = designs[values_of(point)], totals_of(point)
    assert point.accelerator == truth.accelerator, f"{point} has another accelerator"
    assert math.isclose(point.energy_pj, energy) and point.cycles == math.ceil(cycles), (
        f"{point}: wrong totals"
    )
    assert math.isclose(point.area_mm2, truth.area), f"{point} has an area of {truth.area}"
    assert math.isclose(point.power_watts, watts(energy, cycles)), f"{point} has another power"
    if options.get("fuse"):
        # Of a fused network only the best plan for each objective is known.
        for value in VALUES.values():
            least = min((value(*cost) for cost in truth.front), default=math.inf)
            assert least <= value(energy, cycles) * NOISE, f"{point} beats {truth.front}"
    else:
        assert any(e <= energy * NOISE and c <= cycles for e, c in truth.front), (
            f"{point} beats {truth.front}"
        )


def check_value(options, point, designs):
    check_figures(options, point, designs)
    assert math.isclose(point.value, value_of(options, *totals_of(point))), f"{point} has another value"


def check_within_limits(options, point, designs):
    check_value(options, point, designs)
    figures = {"max_area": point.area_mm2, "max_cycles": point.cycles, "max_watts": point.power_watts}
    for name, figure in figures.items():
        assert figure <= options.get(name, math.inf) * NOISE, f"{point} is over {name}"
    if "max_watts" in options:
        # When time runs out, a design is taken once its schedule is proved within 10%.
        gap = max(options["gap"], 0.1 * ("time_limit" in options))
        best = designs[values_of(point)].best(options)
        assert point.value * (1 - gap) <= best * NOISE, f"{point} is slowed: its best has {best}"


def check_schedules(grid, options, point):
    """The winner's totals are those of its mappings, which are legal."""
    for (weight, layers), totals in zip(grid.networks, point.networks, strict=True):
        assert totals.weight == weight, f"a weight of {totals.weight}"
        if options.get("fuse"):
            continue
        mapped = {each.workload.shape: each for each in totals.schedule.layers}
        costs = [(layer.count, mapped[layer.shape].cost) for layer in layers]
        assert totals.cycles == sum(count * cost.cycles for count, cost in costs), "wrong cycles"
        assert math.isclose(totals.energy_pj, sum(n * cost.energy_pj for n, cost in costs)), "a wrong energy"
        for layer in layers:
            space = Mapspace(point.accelerator, layer)
            check_mapping(padded_space(space) if options["pad"] else space, mapped[layer.shape])


def check_front(options, result, designs, qualifying):
    front, gap = result.front, options["gap"]
    for point in front:
        check_within_limits(options, point, designs)
        smaller = (each.best(options) for each in qualifying if each.area <= point.area_mm2 * (1 + 1e-12))
        best = min(smaller, default=math.inf)
        assert point.bound is None or point.bound <= best * NOISE, f"{point} has a bound above {best}"
    assert all(a.area_mm2 < b.area_mm2 and a.value > b.value for a, b in pairwise(front)), (
        f"no front: {front}"
    )
    for each in qualifying if result.design else ():
        bounds = [bound for area, bound in result.front_bounds if area <= each.area * (1 + 1e-12)]
        assert min(bounds, default=math.inf) <= each.best(options) * NOISE, f"{bounds} at {each.area} mm2"
    if options["front"] and must_close(options):
        for each in qualifying:
            near = (point.value * (1 - gap) for point in front if point.area_mm2 <= each.area * NOISE)
            best = each.best(options)
            assert min(near, default=math.inf) <= best * NOISE, f"the front misses {best} at {each.area} mm2"
