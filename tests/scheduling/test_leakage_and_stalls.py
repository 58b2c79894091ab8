"""Leakage, macros and levels that do not overlap: derived cases, and models against enumeration."""

import math
import random
from dataclasses import replace
from functools import cache

import hardware_rules
import highspy
import pytest
from fuzz.scheduling import VALUES, check_rules
from tiny_problems import every_mapping, random_problem, tensor, with_hardware_keys

import cosa_lattice as cl
from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.data.mapping import LevelMapping, Loop, Mapping

pytestmark = pytest.mark.usefixtures("each_engine")

pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.errors.InputWarning")

GEMM = cl.Workload(
    "gemm", {"M": 4, "N": 2, "K": 3}, (tensor("A", "M", "K"), tensor("B", "K", "N")), tensor("C", "M", "N")
)


def chip(stalling=(), **keys):
    """`keys` has more keys for a level or the MAC, by its name."""
    free = {"read_pj": 0, "write_pj": 0}
    parts = (
        cl.Level("DRAM", shared_bandwidth=4, **free),
        cl.Level("Buffer", 800, fanout=(4, 1), read_bandwidth=2, write_bandwidth=3, **free),
        cl.Level("Regs", 80, write_bandwidth=3, **free),
        cl.Mac(energy_pj=1),
    )
    *levels, mac = (replace(part, **keys.get(part.name, {})) for part in parts)
    return cl.Accelerator("chip", tuple(replace(x, overlap=x.name not in stalling) for x in levels), mac)


def mapping(in_buffer="ABC"):
    """Two of the four MACs work for 12 cycles. If every level keeps every tensor, these words move:

    DRAM reads 18, and is updated with 8: 7 cycles.
    Buffer is filled with 18, in 6 cycles; reads 18, in 9; and is updated with 8, in 3.
    Each of Regs is filled with 15, in 5 cycles; and is updated with 12, in 4.
    """
    return Mapping(
        (
            LevelMapping("DRAM", tuple("ABC")),
            LevelMapping("Buffer", tuple(in_buffer), (Loop("M", 4),), (Loop("N", 2),)),
            LevelMapping("Regs", tuple("ABC"), (Loop("K", 3),)),
        )
    )


@pytest.mark.parametrize(
    ("stalling", "keys", "in_buffer", "cycles", "limited_by"),
    [
        ((), {}, "ABC", 12, "compute"),
        (("DRAM",), {}, "ABC", 7 + 12, "compute"),
        (("Buffer",), {}, "ABC", max(7, 6) + 12, "compute"),
        (("Regs",), {}, "ABC", max(9, 3, 5) + 12, "compute"),
        (("DRAM", "Buffer"), {}, "ABC", 7 + 6 + 12, "compute"),
        (("DRAM", "Buffer", "Regs"), {}, "ABC", 7 + 6 + 9 + 12, "compute"),
        # A bandwidth waits for the stalls of its level and those above, and not for those beneath.
        (("Buffer",), {"Buffer": {"read_bandwidth": 1}}, "ABC", 7 + 18, "Buffer read bandwidth"),
        (("Regs",), {"DRAM": {"shared_bandwidth": 1}}, "ABC", 26, "DRAM shared bandwidth"),
        (("Regs",), {"Regs": {"write_bandwidth": 0.5}}, "ABC", 30 + 24, "Regs stall"),
        # DRAM serves the 6 words of B to Regs, and the other 20 to Buffer.
        (("Buffer",), {}, "AC", max(5, 4) + 12, "compute"),
        (("Buffer", "Regs"), {}, "AC", max(5, 4) + max(2, 6, 3, 5) + 12, "compute"),
    ],
)
def test_stalls_add_to_the_cycles(stalling, keys, in_buffer, cycles, limited_by):
    design = chip(stalling, **keys)
    cost = cost_of(design, GEMM, mapping(in_buffer))
    assert (cost.cycles, cost.limited_by) == (cycles, limited_by)
    assert hardware_rules.cycles(design, GEMM, mapping(in_buffer), cost) == cycles


@pytest.mark.parametrize(("gated", "leak"), [(False, 100 + 4 * 10 + 4 * 1), (True, 100 + 2 * 10 + 2 * 1)])
def test_instances_leak_through_stalls_and_idle_ones_unless_gated(gated, leak):
    leaks = {"Buffer": 100, "Regs": 10, "MAC": 1}
    design = chip(("DRAM",), **{name: {"leak_pj": pj, "gated": gated} for name, pj in leaks.items()})
    cost = cost_of(design, GEMM, mapping())
    assert (cost.leakage_pj, cost.energy_pj) == (19 * leak, 24 + 19 * leak)


def test_the_smallest_macro_that_holds_a_level_gives_what_it_lacks():
    macros = tuple(cl.Macro(bits, pj, pj, leak_pj=pj) for bits, pj in ((1600, 3), (799, 1), (800, 5)))
    cost = cost_of(chip(Buffer={"macros": macros, "write_pj": None}), GEMM, mapping())
    assert cost.energy_pj == 24 + 5 * (18 + 8) + 5 * 12


@pytest.mark.parametrize("stalling", ["DRAM", "Buffer"])
def test_a_single_buffer_that_holds_a_layer_takes_compute_plus_one_transfer(stalling):
    levels = [
        {"name": "DRAM", "read_pj": 40, "write_pj": 40, "shared_bandwidth": 4},
        {"name": "Buffer", "capacity": "16 KiB", "read_pj": 1, "write_pj": 1, "fanout": [16, 16]},
    ]
    levels[1]["keeps"] = ["Inputs", "Weights", "Outputs"]
    design = {"accelerator": {"levels": [each | {"overlap": each["name"] != stalling} for each in levels]}}
    layers = {"layers": [{"gemm": {"M": 64, "N": 64, "K": 64}}]}
    (layer,) = cl.schedule(design, layers, objective="latency", gap=0, jobs=1).layers
    assert (layer.status, layer.cost.cycles) == ("optimal", 64**3 // 256 + 3 * 64**2 // 4)


@cache
def problem(seed):
    accelerator, layer = random_problem(seed, most_mappings=200)
    accelerator = with_hardware_keys(random.Random(seed), accelerator)
    costs = {each: cost_of(accelerator, layer, each) for each in every_mapping(accelerator, layer)}
    return accelerator, layer, costs


@pytest.mark.parametrize("seed", range(10))
def test_every_mapping_costs_what_the_rules_say(seed):
    accelerator, layer, costs = problem(seed)
    for each, cost in costs.items():
        check_rules(accelerator, layer, each, cost)


@pytest.mark.parametrize("seed", range(10))
def test_a_users_row_and_objective_see_leakage_and_stalls(seed):
    accelerator, layer, costs = problem(seed)
    most = random.Random(seed).choice([cost.cycles for cost in costs.values()] or [1])
    model = cl.formulate_schedule(accelerator, layer, gap=0)
    model.problem += model.log_cycles <= math.log(most)
    model.problem.setObjective(3 * model.log_energy + model.log_cycles)
    values = [math.log(cost.energy_pj**3 * cost.cycles) for cost in costs.values() if cost.cycles <= most]
    assert model.solve().objective_value == pytest.approx(min(values, default=None))
    assert not values or all(row.valid(1e-5) for row in model.problem.constraints())


@pytest.mark.parametrize(("seed", "objective"), list(enumerate([*VALUES, *VALUES])))
def test_an_exported_model_is_a_relaxation(seed, objective, tmp_path):
    accelerator, layer, costs = problem(seed)
    cl.formulate_schedule(accelerator, layer, objective=objective).export(tmp_path / "model.mps")
    solver = highspy.Highs()
    solver.silent()
    solver.readModel(str(tmp_path / "model.mps"))
    solver.run()
    best = min((VALUES[objective](cost.energy_pj, cost.cycles) for cost in costs.values()), default=math.inf)
    assert solver.getInfo().objective_function_value <= math.log(best) + 1e-4
