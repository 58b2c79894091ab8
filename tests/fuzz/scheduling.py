"""The scheduling half: a tiny problem under random options, with each claim checked against enumeration."""

import math
import random
from dataclasses import replace
from itertools import islice, pairwise, product

import hardware_rules
from fake_clock import fake_clock
from tiny_problems import every_cost, every_mapping, random_problem, with_hardware_keys

from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.cost.proxy import proxy_of
from cosa_lattice.scheduling.cost.roofline import roofline
from cosa_lattice.scheduling.data.constraints import Factor
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.mapspace.equal_shares import with_equal_shares
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.solve import schedule_layer
from fuzz.engines import NOISE, check_engines

VALUES = {"edp": lambda e, c: e * c, "energy": lambda e, c: e, "latency": lambda e, c: c}


def check(seed):
    """Raises `AssertionError` if the answer to this seed's problem claims anything false."""
    rng = random.Random(f"options {seed}")
    options = random_options(rng)
    accelerator, layer = random_problem(seed, 50 if options.pad else rng.choice([100, 300, 300, 800]))
    layer = sometimes_transposed(random.Random(f"transposed {seed}"), layer)
    hardware = random.Random(f"hardware {seed}")
    if hardware.random() < 0.5:
        accelerator = with_hardware_keys(hardware, accelerator)
    if rng.random() < 0.3:
        accelerator = at_extreme_scales(rng, accelerator)
    if options.pad and rng.random() < 0.5:
        unbound = tuple(rule for rule in accelerator.constraints if not isinstance(rule, Factor))
        accelerator = replace(accelerator, constraints=unbound)
    costs = None if options.objective == "cosa" else costs_of(accelerator, layer, options.pad)
    if costs and rng.random() < 0.35:
        options = with_budgets(rng, options, costs)
    try:
        check_costs(hardware, accelerator, layer)
        if costs is not None:
            check_each_engine(random.Random(f"engines {seed}"), accelerator, layer, options, costs)
        with fake_clock() as clock:
            check_solve(accelerator, layer, options, costs)
            if rng.random() < 0.4:
                # The time runs out at some reading of the clock that the whole solve took.
                limit = rng.choice([0, *[math.ceil(rng.uniform(0, clock.now * 1.2)) + 0.5] * 9])
                options = replace(options, time_limit=limit)
                check_solve(accelerator, layer, options, costs)
    except Exception as error:
        error.add_note(f"{accelerator}\n{layer}\n{options}")
        raise


def sometimes_transposed(rng, layer):
    """The layer, or one whose output has a stride, or the windows of its first input."""
    if rng.random() > 0.15:
        return layer
    first, *others = layer.inputs
    if any(len(axis) > 1 for axis in first.axes) and rng.random() < 0.6:
        inputs = replace(first, axes=layer.output.axes), *others
        return replace(layer, inputs=inputs, output=replace(layer.output, axes=first.axes))
    *axes, last = layer.output.axes
    strided = tuple((name, stride * rng.choice([2, 3])) for name, stride in last)
    return replace(layer, output=replace(layer.output, axes=(*axes, strided)))


def random_options(rng):
    objective = rng.choice(["edp", "edp", "energy", "energy", "latency", "latency", "cosa"])
    gap = rng.choice([0, 0, 0, None, 1e-4, 0.05, 0.3, 0.9])
    if objective == "cosa":
        scale = rng.choice([1, 1, 1, 1e-9, 1e7])
        weights = tuple(scale * rng.choice([0, 0.1, 1, 10, rng.uniform(0, 3)]) for _ in range(3))
        return Options(objective, gap, weights=rng.choice([Options.weights, weights, weights]))
    return Options(objective, gap, pad=rng.random() < 0.12, pareto=rng.random() < 0.15)


def at_extreme_scales(rng, accelerator):
    """The design with its energies and bandwidths in other units, some far from the rest, and some free."""
    energy_unit, rate_unit = 10.0 ** rng.randint(-18, 12), 10.0 ** rng.choice([0, 0, -9, -4, -1, 3, 9])

    def scaled(part, unit, names):
        given = {name: getattr(part, name) for name in names}
        return replace(part, **{name: value * unit for name, value in given.items() if value is not None})

    def rescaled(part, *keys):
        unit = energy_unit * rng.choice([1, 1, 1, 1, 0, 1e-4, 1e4])
        if macros := getattr(part, "macros", ()):
            part = replace(part, macros=tuple(scaled(macro, unit, (*keys, "leak_pj")) for macro in macros))
        return scaled(part, unit, (*keys, "leak_pj"))

    bandwidths = ("read_bandwidth", "write_bandwidth", "shared_bandwidth")
    levels = tuple(
        scaled(rescaled(level, "read_pj", "write_pj", "update_pj"), rate_unit, bandwidths)
        for level in accelerator.levels
    )
    return replace(accelerator, levels=levels, mac=rescaled(accelerator.mac, "energy_pj"))


def with_budgets(rng, options, costs):
    """Budgets that some mapping just meets, or just misses."""
    energy, cycles = rng.choice(sorted(costs)[: rng.choice([1, 5, None])])
    max_energy = rng.choice([None, energy * NOISE, energy * 0.999, energy * 1.5])
    max_cycles = rng.choice([None, cycles, cycles - 1, 2 * cycles, min(each for _, each in costs)])
    return replace(options, max_energy=max_energy or None, max_cycles=max_cycles or None)


def costs_of(accelerator, layer, pad=False):
    """The distinct (energy, cycles) of all mappings, at every size that padding may choose."""
    space = Mapspace(accelerator, layer)
    choices = (padded_space(space) if pad else space).sizes
    # A constraint that the layer is too small for stays waived when the layer is padded.
    padded = [
        replace(layer, sizes=dict(zip(choices, sizes, strict=True))) for sizes in product(*choices.values())
    ]
    spaces = (Mapspace(accelerator, each, rules=space.constraints) for each in padded)
    return {cost for each in spaces for cost in every_cost(accelerator, each.workload, each)}


def check_costs(rng, accelerator, layer):
    """Some mappings cost what the rules say."""
    mappings = list(islice(every_mapping(accelerator, layer), 200))
    for mapping in rng.sample(mappings, min(5, len(mappings))):
        check_rules(accelerator, layer, mapping, cost_of(accelerator, layer, mapping))


def check_rules(accelerator, layer, mapping, cost):
    cycles = hardware_rules.cycles(accelerator, layer, mapping, cost)
    assert cost.cycles == cycles, f"{mapping} takes {cycles} cycles, not {cost.cycles}"
    energy = hardware_rules.energy_pj(accelerator, layer, mapping, cost)
    assert math.isclose(cost.energy_pj, energy), f"{mapping} takes {energy} pJ, not {cost.energy_pj}"


def check_roofline(space, costs):
    floor = roofline(space)
    below = [(e, c) for e, c in costs if e * NOISE < floor.energy_pj or c < floor.cycles]
    assert not below, f"{below} is below the roofline, {floor}"


def check_each_engine(rng, accelerator, layer, options, costs):
    space = Mapspace(accelerator, layer)
    values = (VALUES[options.objective](*cost) for cost in costs if within_budgets(options, *cost))
    space = padded_space(space) if options.pad else space
    check_engines(rng, space, Goal.of(options), options.target_gap, min(values, default=math.inf))


def check_solve(accelerator, layer, options, costs=None):
    """Solves a layer, checks all that the result claims, and returns it. `costs` are those of `costs_of`."""
    result, space = schedule_layer(accelerator, layer, options), Mapspace(accelerator, layer)
    assert (result.mapping is None) == (result.status in ("infeasible", "time_limit")), result.status
    assert result.mapping or result.reason, "no mapping, and no reason"
    assert result.status != "feasible" or "time limit" in "".join(result.notes), "a gap, and no reason"
    assert options.time_limit is not None or result.status in ("optimal", "infeasible"), result.status
    assert result.status != "optimal" or result.gap <= options.target_gap + 1e-9, f"optimal at {result.gap}"
    if options.objective == "cosa":
        check_cosa(space, options, result)
        return result
    costs = costs_of(accelerator, layer, options.pad) if costs is None else costs
    space = padded_space(space) if options.pad else space
    check_roofline(space, costs)
    costs = {cost for cost in costs if within_budgets(options, *cost)}
    check_true_cost(space, options, result, costs)
    if options.pareto:
        check_front(space, options, result.front, costs)
    return result


def within_budgets(options, energy, cycles):
    return energy <= (options.max_energy or math.inf) and cycles <= (options.max_cycles or math.inf)


def figures(result):
    """Energy and cycles, rounded as `every_cost` rounds them."""
    return float(f"{result.cost.energy_pj:.12g}"), result.cost.cycles


def check_mapping(space, result):
    assert allowed(space, result.mapping), f"not allowed: {result.mapping}"
    assert result.mapping.extents(0, tuple(space.sizes)) == result.mapped_workload.sizes
    assert result.cost == cost_of(space.accelerator, result.mapped_workload, result.mapping), "a wrong cost"


def check_true_cost(space, options, result, costs):
    value = VALUES[options.objective]
    best = min((value(*cost) for cost in costs), default=math.inf)
    assert result.status != "infeasible" or not costs, f"infeasible, but a mapping has {best}"
    assert result.bound is None or result.bound <= best * NOISE, f"the bound {result.bound} is above {best}"
    if result.mapping is None:
        return
    check_mapping(space, result)
    energy, cycles = figures(result)
    found = result.objective_value
    assert within_budgets(options, energy / NOISE, cycles), f"{energy, cycles} is over budget"
    assert found == value(result.cost.energy_pj, cycles), f"{found} is not the mapping's value"
    assert best <= found * NOISE, f"{found} beats every mapping, of which the best has {best}"
    if result.status == "optimal":
        assert found <= best * (1 + options.target_gap) * NOISE, f"optimal at {found}, but one has {best}"
    if options.target_gap == 0 and options.time_limit is None:
        better = [
            (e, c) for e, c in costs if e <= energy and c <= cycles and (c < cycles or e * NOISE < energy)
        ]
        assert options.objective == "edp" or not better, f"{energy, cycles} loses its tie to {better}"


def check_front(space, options, front, costs):
    points = [figures(point) for point in front]
    for point, (_, cycles) in zip(front, points, strict=True):
        no_slower = {cost for cost in costs if cost[1] <= cycles}
        check_true_cost(space, replace(options, objective="energy"), point, no_slower)
    assert all(a[0] >= b[0] and a[1] < b[1] for a, b in pairwise(points)), f"{points} is no front"
    if options.time_limit is None:
        slack = (1 + options.target_gap) * NOISE
        missed = [(e, c) for e, c in costs if not any(x <= e * slack and y <= c * slack for x, y in points)]
        assert not missed, f"the front {points} misses {missed}"


def check_cosa(space, options, result):
    space = with_equal_shares(space)
    mappings = every_mapping(space.accelerator, space.workload, space)
    best = min((proxy_of(space, each).weighted(options.weights) for each in mappings), default=math.inf)
    noise = 1e-6 * max(options.weights)
    assert result.status != "infeasible" or best == math.inf, f"infeasible, but a mapping has {best}"
    assert result.bound is None or result.bound <= best + noise, f"the bound {result.bound} is above {best}"
    if result.mapping is None:
        return
    check_mapping(space, result)
    found = result.objective_value
    assert found == proxy_of(space, result.mapping).weighted(options.weights), f"{found} is not its value"
    if result.status == "optimal":
        assert found <= best + options.target_gap * abs(found) + noise, f"optimal at {found}, not {best}"
