"""The search over boxes: seeded grids against enumeration, and grids that can be worked out by hand."""

import math

import pytest
from chosen_designs import PRICED, choose
from command_line import copy, product
from design_problems import random_grid
from fuzz import design as fuzz

import cosa_lattice as cl
from cosa_lattice.designs.knowledge.tradeoff import NetworkGoal
from cosa_lattice.scheduling.search import least_cost

pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.errors.InputWarning")

SIDES = (1, 2, 4, 8, 16)
LONG = {"layers": [copy("long", 4096)]}
THOUSAND = {
    "Buffer.fanout": [f"{x}x{y}" for x in SIDES for y in SIDES],
    "Buffer.capacity": [f"{2**n}B" for n in range(3, 11)],
    "DRAM.shared_bandwidth": [3, 6, 12, 48, 768],
}


@pytest.mark.parametrize("seed", range(2, 18))
def test_no_claim_is_false(seed):
    fuzz.check(seed, most_mappings=400)


@pytest.mark.parametrize(
    ("limits", "macs"),
    [
        ({"max_area": 0.05}, 32),
        # Each MAC at work draws 301 pJ a cycle, which is 0.301 W.
        ({"max_area": None, "max_watts": 5}, 16),
        ({"max_area": None, "objective": "area", "max_cycles": 100}, 64),
    ],
)
def test_a_thousand_designs_take_few_solves(limits, macs):
    result = choose(PRICED, LONG, vary=THOUSAND, span_mesh=True, **limits)
    assert (result.status, result.designs) == ("optimal", 1000)
    assert result.design.cycles == 4096 / macs and result.design.energy_pj == 4096 * 301
    assert result.solved <= 0.05 * result.sweep_solves


def test_a_design_is_not_slowed_to_meet_a_limit_on_power():
    # Four MACs draw 1.204 W at their best, though they could run as slowly as two.
    result = choose(
        PRICED, LONG, vary={"Buffer.fanout": [1, 4], "DRAM.shared_bandwidth": [24]}, max_watts=0.7
    )
    assert result.design.values["Buffer.fanout"] == "1" and result.design.power_watts == pytest.approx(0.301)


@pytest.mark.parametrize(
    ("watts", "gap", "is_near"), [(0.3, 0.02, True), (0.3, 0, False), (0.2, 0.02, False)]
)
def test_a_limit_on_power_that_is_missed_by_less_than_the_gap_says_so(watts, gap, is_near):
    # One MAC draws 0.301 W.
    result = choose(PRICED, LONG, vary={"Buffer.fanout": [1, 4]}, max_watts=watts, gap=gap)
    assert result.unmet == "max_watts" and ("--gap 0" in result.reason) == is_near


@pytest.mark.parametrize("seed", [90225, 90365])
def test_a_solve_that_time_cuts_short_does_not_pass_a_limit_on_power(seed):
    # In these, the solve that stands for a sweep's ends early, with a schedule slow enough for the limit.
    fuzz.check(seed)


def test_power_does_not_depend_on_the_scale_of_the_weights():
    result = choose(PRICED, networks=[({"layers": [copy("short", 16)]}, 0.001)])
    assert result.design.cycles == 1 and result.design.power_watts == pytest.approx(4 * 0.301)


def test_the_whole_front_has_each_size_of_array():
    result = choose(PRICED, LONG, vary=THOUSAND, span_mesh=True, max_area=None, front=True)
    assert result.front_proved
    assert [point.cycles for point in result.front] == [4096 // 2**n for n in range(9)]


def test_progress_ends_with_every_design_closed():
    calls = []
    choose(progress=lambda *counts: calls.append(counts))
    assert calls[-1] == (8, 8)


@pytest.mark.usefixtures("by_tree_alone")
def test_the_time_that_is_left_goes_to_solves_that_ran_out_of_branches(monkeypatch):
    monkeypatch.setattr(least_cost, "NODES_WITHOUT_LIMIT", 1)
    inputs, vary = (PRICED, {"layers": [product("hard", 30, 42, 70)]}), {"Buffer.capacity": ["32B", "64B"]}
    short = choose(*inputs, vary=vary)
    assert short.status == "feasible" and "short of the gap" in short.notes[-1]
    closed = choose(*inputs, vary=vary, time_limit=1e6)
    assert closed.status == "optimal" and short.bound <= closed.objective_value < math.inf


def test_a_row_and_a_column_of_macs_keep_the_fused_plans_that_a_square_lacks():
    buffer = {
        "name": "Buffer",
        "capacity": "400 B",
        "read_pj": 1,
        "write_pj": 1,
        "keeps": ["Inputs", "Weights", "Outputs"],
    }
    chip = {"span_mesh": False, "levels": [{"name": "DRAM", "read_pj": 100, "write_pj": 100}, buffer]}
    layers = [
        {"name": "x", "input": [31, 1]},
        {"name": "up", "gemm": {"M": 31, "N": 37, "K": 1}, "reads": "x"},
        {"name": "down", "gemm": {"M": 31, "N": 1, "K": 37}, "reads": "up"},
    ]
    inputs = {"accelerator": chip, "layers": layers}
    keywords = {"vary": {"Buffer.fanout": "2x2,4x1,1x4"}, "fuse": True, "objective": "energy", "jobs": 1}
    square, row, _ = (point.energy_pj for point in cl.sweep(inputs, **keywords).points)
    result = cl.design(inputs, **keywords)
    assert result.bound <= row < square / 5 and result.objective_value <= row * 1.02


def test_a_bound_that_a_design_beats_is_dropped_with_a_warning(monkeypatch):
    least_value = NetworkGoal.least_value
    monkeypatch.setattr(NetworkGoal, "least_value", lambda *arguments: 10 * least_value(*arguments))
    with pytest.warns(cl.SolverWarning, match="contradicts the bound"):
        result = choose()
    assert (result.status, result.bound) == ("feasible", 0) and "contradicts" in result.warnings[-1]


@pytest.mark.parametrize("time_limit", [0, None])
@pytest.mark.parametrize(
    ("limits", "unmet"),
    [
        ({"max_area": 0.0001, "max_cycles": 1}, "max_area"),
        ({"max_cycles": 5, "max_watts": 100}, "max_cycles"),
        ({"max_cycles": 12, "max_watts": 0.001}, "max_watts"),
    ],
)
def test_no_limit_is_blamed_without_a_proof(limits, unmet, time_limit):
    result = choose(**limits, time_limit=time_limit)
    assert result.design is None
    assert result.unmet == unmet or (
        time_limit == 0 and result.unmet is None and "mapping" not in result.reason
    )


def test_a_schedule_that_ties_in_energy_is_not_slower_than_it_need_be():
    inputs, keywords = random_grid(11, 500, 9).arguments
    keywords |= {"objective": "energy", "gap": 0}
    coolest = min(point.power_watts for point in cl.sweep(*inputs, **keywords).points if point.cycles)
    assert cl.design(*inputs, **keywords, max_watts=0.8 * coolest).unmet == "max_watts"


def test_varied_sizes_are_compared_by_the_token_as_a_sweep_has_them():
    keywords = {
        "vary": {"DRAM.shared_bandwidth": [4, 16]},
        "dims": {"tokens": [2, 8]},
        "objective": "latency",
    }
    points = cl.sweep("gemmini", "bert-base", **keywords, gap=0, jobs=1).points
    best = min(point.cycles / int(point.values[-1]) for point in points)
    result = cl.design("gemmini", "bert-base", **keywords, per="token", gap=0, jobs=1)
    assert result.objective_value == pytest.approx(best) == result.bound


@pytest.mark.parametrize("max_area", [0.0045, 0.012])
def test_the_lanes_of_a_vector_unit_compete_with_macs_for_the_area(max_area):
    chip = {"accelerator": PRICED["accelerator"] | {"vector": {"lanes": 1, "energy_pj": 1, "area_um2": 500}}}
    layers = [
        {"name": "scores", "gemm": {"M": 4, "N": 8, "K": 4}},
        {"name": "weights", "elementwise": "softmax", "reads": "scores"},
    ]
    keywords = {
        "vary": {"Buffer.fanout": "1,2,4,8", "vector.lanes": "1,2,8"},
        "objective": "latency",
        "jobs": 1,
    }
    points = cl.sweep(chip, {"layers": layers}, **keywords, gap=0).points
    result = cl.design(chip, {"layers": layers}, **keywords, max_area=max_area, gap=0)
    assert result.design.cycles == min(
        point.cycles for point in points if point.area_mm2 <= max_area * fuzz.NOISE
    )


def test_the_next_mesh_is_one_in_which_no_side_shrinks():
    result = choose(PRICED, LONG, vary={"Buffer.fanout": "2x2,1x5,2x4", "DRAM.shared_bandwidth": "24"})
    assert result.design.values["Buffer.fanout"] == "2x2" and result.steps[0].values == ("2x4",)


def test_without_time_no_poor_schedule_passes_a_limit_on_power_or_stands_for_a_step():
    inputs, vary = (PRICED, {"layers": [product("hard", 30, 42, 70)]}), {"Buffer.fanout": [4, 8]}
    assert choose(*inputs, vary=vary, max_watts=1000, time_limit=0).status == "time_limit"
    (step,) = choose(*inputs, vary=vary, time_limit=0).steps
    assert step.unsolved and step.point is None and step.exceeds == ("max_area",)
