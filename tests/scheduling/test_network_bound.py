"""A network's bound is never above the best of all combinations of its layers' mappings."""

import math
import random
from dataclasses import replace
from functools import cache
from itertools import combinations, product

import pytest
from fuzz.scheduling import NOISE, VALUES, costs_of
from tiny_problems import random_problem

import cosa_lattice as cl
from cosa_lattice.scheduling.cost.product_bound import (
    Line,
    corners,
    least_product,
    least_total,
    least_weighted,
)
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.network import schedule_network

ROW = cl.Accelerator("row", (cl.Level("DRAM", fanout=(4, 1), read_pj=1, write_pj=1),), cl.Mac(energy_pj=1))


def scaling(*sizes):
    einsum = "B[m] += A[m] * W[m]"
    return {"layers": [{"name": f"m{size}", "einsum": einsum, "sizes": {"m": size}} for size in sizes]}


@cache
def tiny_network(seed, pad=False):
    """A design, some layers that differ in their sizes, and the costs of each one's mappings."""
    rng = random.Random(seed)
    accelerator, first = random_problem(seed, most_mappings=60 if pad else 400)
    unbound = tuple(rule for rule in accelerator.constraints if not (pad and isinstance(rule, cl.Factor)))
    accelerator, layers = replace(accelerator, constraints=unbound), [first]
    for name in ("second", "third"):
        sizes = dict(zip(first.sizes, rng.sample([*first.sizes.values()], len(first.sizes)), strict=True))
        sizes[rng.choice([*sizes])] = rng.choice([1, 2, 3, 5])
        layers.append(replace(first, name=name, sizes=sizes, count=rng.choice([1, 2])))
    return accelerator, layers, [costs_of(accelerator, layer, pad) for layer in layers]


def undominated(costs):
    return [a for a in costs if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in costs)]


def check_network(accelerator, layers, costs, options):
    """Each occurrence of a layer may take a mapping of its own."""
    schedule = schedule_network(accelerator, layers, options, jobs=1)
    network, value = schedule.network, VALUES[options.objective]
    allowed = [[cost for cost in each if cost[1] <= (options.max_cycles or math.inf)] for each in costs]
    choices = [
        undominated(each) for layer, each in zip(layers, allowed, strict=True) for _ in range(layer.count)
    ]
    if not all(choices):
        assert network == cl.NetworkBound("infeasible")
        return
    best = min(value(*map(sum, zip(*chosen, strict=True))) for chosen in product(*choices))
    assert network.objective_value == pytest.approx(value(schedule.energy_pj, schedule.cycles))
    assert network.bound <= best * NOISE
    assert (network.status == "optimal") == (network.gap <= options.target_gap + 1e-9)
    if options.objective == "edp":
        cauchy_schwarz = sum(each.workload.count * math.sqrt(each.bound) for each in schedule.layers) ** 2
        assert network.bound * NOISE >= cauchy_schwarz
    else:
        assert network.status == "optimal"


@pytest.mark.parametrize("seed", range(30))
def test_no_combination_of_mappings_is_below_the_bound(seed):
    accelerator, layers, costs = tiny_network(seed)
    budget = max(min((cycles for _, cycles in each), default=1) for each in costs)
    for options in (Options(gap=0), Options(gap=0.3), Options("energy"), Options("latency", gap=0)):
        check_network(accelerator, layers, costs, options)
    check_network(accelerator, layers, costs, Options(max_cycles=budget))


@pytest.mark.filterwarnings("ignore::cosa_lattice.errors.InputWarning")
@pytest.mark.parametrize("seed", range(16))
def test_a_search_of_the_whole_network_reaches_the_best_combination(seed):
    accelerator, layers, costs = tiny_network(seed)
    schedule = cl.schedule(accelerator, layers, whole_network=True, gap=0, jobs=1)
    if not all(costs):
        assert schedule.network.status == "infeasible"
        return
    choices = [
        undominated(each) for layer, each in zip(layers, costs, strict=True) for _ in range(layer.count)
    ]
    best = min(math.prod(map(sum, zip(*chosen, strict=True))) for chosen in product(*choices))
    assert schedule.network.status == "optimal"
    assert schedule.network.bound == pytest.approx(best) == schedule.energy_pj * schedule.cycles
    assert schedule.macs == sum(layer.count * layer.macs for layer in layers)


@pytest.mark.parametrize("seed", range(100, 108))
def test_nor_is_any_with_padding(seed):
    check_network(*tiny_network(seed, pad=True), Options(gap=0, pad=True))


def test_padding_that_fills_the_array_lowers_the_roofline():
    # 7 and 11 are prime and above 4, so unpadded they take 7 and 11 cycles. As 8 and 12 they take 2 and 3.
    schedule = cl.schedule(ROW, scaling(7, 11), pad=True, gap=0, jobs=1)
    assert [layer.roofline[1] for layer in schedule.layers] == [2, 3]
    assert schedule.cycles == 5 and schedule.network.status == "optimal"


def test_layers_at_their_rooflines_close_the_gap_that_cauchy_schwarz_leaves():
    # A MAC and its three words take 4 pJ. 8 MACs take 2 cycles, and 7 take 7.
    assert cl.schedule(ROW, scaling(8, 7), gap=0, jobs=1).network == cl.NetworkBound("optimal", 540, 540)


def test_optimal_layers_need_not_make_an_optimal_network():
    schedule = cl.schedule(ROW, scaling(8, 7), gap=0, jobs=1)
    loose = replace(schedule, layers=tuple(replace(each, roofline=(0, 1)) for each in schedule.layers))
    assert loose.network.bound == pytest.approx((math.sqrt(32 * 2) + math.sqrt(28 * 7)) ** 2)
    assert loose.network.status == "feasible" and "Each layer is within the gap asked for" in str(loose)
    assert "Network EDP: 540 pJ x cycles, bound 484, gap 10.37%" in str(loose)
    assert replace(loose, target_gap=0.11).network.status == "optimal"


def test_what_is_missing_is_never_optimal():
    schedule = cl.schedule(ROW, scaling(8, 7), objective="energy", gap=0, jobs=1)
    first, second = schedule.layers

    def with_second(status, bound):
        failed = replace(second, status=status, mapping=None, cost=None, objective_value=None, bound=bound)
        return replace(schedule, layers=(first, failed)).network

    assert replace(schedule, uncounted=("Custom",)).network.status == "feasible"
    assert with_second("infeasible", None) == cl.NetworkBound("infeasible")
    assert with_second("time_limit", None) == cl.NetworkBound("time_limit")
    assert with_second("time_limit", 10).bound == pytest.approx(32 + 10)
    assert with_second("time_limit", 10).objective_value is None


def test_cosa_has_no_total_and_evaluate_no_bound(tmp_path):
    schedule = cl.schedule(ROW, scaling(8, 7), objective="cosa", jobs=1)
    assert schedule.network == cl.NetworkBound("feasible")
    schedule.save(tmp_path)
    costed = cl.evaluate(ROW, scaling(8, 7), tmp_path / "schedule.json").to_dict()
    assert costed["network"] == {"status": "feasible", "objective_value": 540, "bound": None, "gap": None}


def test_a_design_that_takes_no_energy_has_no_gap():
    free = cl.Accelerator("free", (cl.Level("DRAM", read_pj=0, write_pj=0),), cl.Mac(energy_pj=0))
    network = cl.schedule(free, scaling(8, 7), jobs=1).network
    assert (network.status, network.objective_value, network.bound, network.gap) == ("optimal", 0, 0, 0)


def test_the_corners_above_some_lines():
    lines = [Line(1, 10), Line(4, 16), Line(0.25, 4), Line(2, 3), Line(1, 9)]
    assert corners(lines, Figures(1, 1)) == [Figures(12, 1), Figures(8, 2), Figures(2, 8), Figures(1, 12)]
    assert least_product(lines, Figures(3, 3)).edp == 21
    assert least_product([], Figures(3, 5)) == least_product(lines[3:4], Figures(3, 5)) == Figures(3, 5)


@pytest.mark.parametrize("seed", range(50))
def test_the_least_product_is_that_of_the_best_crossing(seed):
    rng = random.Random(seed)
    floor = Figures(rng.randint(0, 5), rng.randint(1, 5))
    lines = [Line(rng.choice([0, 0.25, 0.5, 1, 2, 4]), rng.randint(0, 40)) for _ in range(rng.randint(0, 7))]
    every = [*lines, Line(0, floor.energy_pj)]
    crossings = [
        (a.least - b.least) / (a.weight - b.weight) for a, b in combinations(every, 2) if a[0] != b[0]
    ]
    places = [cycles for cycles in (floor.cycles, *crossings) if cycles >= floor.cycles]
    best = min(cycles * max(least - weight * cycles for weight, least in every) for cycles in places)
    assert least_product(lines, floor).edp == pytest.approx(best)


@pytest.mark.parametrize("seed", range(20))
def test_the_least_total_lies_between_lines_and_points(seed):
    rng = random.Random(seed)
    floors = [Figures(10 ** rng.uniform(0, 2), 10 ** rng.uniform(0, 2)) for _ in range(3)]
    parts = [(floor, floor.edp * rng.choice([0.5, 1.1, 2, 10])) for floor in floors]

    def curve(floor, edp):
        slack = max(1, edp / floor.edp)
        return [
            (floor.energy_pj * slack ** (i / 20), floor.cycles * slack ** (1 - i / 20)) for i in range(21)
        ]

    def line(weight):
        points = [least_weighted(weight, *part) for part in parts]
        return Line(weight, sum(each.energy_pj + weight * each.cycles for each in points))

    totals = (map(sum, zip(*chosen, strict=True)) for chosen in product(*(curve(*part) for part in parts)))
    above = min(map(math.prod, totals))
    floor = Figures(sum(each.energy_pj for each in floors), sum(each.cycles for each in floors))
    below = least_product([line(1.05**step) for step in range(-200, 200)], floor).edp
    assert below / NOISE <= least_total(parts).edp <= above * NOISE <= below * 1.005
