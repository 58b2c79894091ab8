"""The vector unit, leakage and stalls in elementwise layers and in fused plans, against derivations."""

from dataclasses import replace

import pytest
from fusion_graphs import Builder
from fuzz import fusion, member
from fuzz.fusion import Case
from tiny_problems import tensor

import cosa_lattice as cl
from cosa_lattice.scheduling.cost.vector import vector_operations
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac, Macro, VectorUnit
from cosa_lattice.scheduling.data.constraints import Keep
from cosa_lattice.scheduling.data.graph import Elementwise
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.fusion.elementwise import elementwise_layers

KEEPS = tuple(Keep("Buffer", role) for role in ("Inputs", "Weights", "Outputs"))
UNIT = VectorUnit(2, energy_pj=0.5)


def design(vector=UNIT, mac=None, dram=(), **buffer):
    levels = (
        Level("DRAM", read_pj=100, write_pj=100, shared_bandwidth=4, **dict(dram)),
        Level("Buffer", 8 * 24, fanout=(2, 1), **{"read_pj": 2, "write_pj": 2} | buffer),
    )
    return Accelerator("tiny", levels, mac or Mac(energy_pj=1), KEEPS, vector=vector)


def pooled():
    """A product, and then `b`: 4 windows of 3 over 6 rows. It reads 6 words and writes 4."""
    net = Builder()
    net.conv(net.conv(net.input(1, 6), 1), r=3, same=False, pool=True)
    return net.graph()


def residual():
    net = Builder()
    x = net.input(4, 2)
    net.elementwise(net.matmul(net.matmul(x, 2), 2), across=("Y",))
    net.add_to_last(x)
    return net.graph()


@pytest.mark.parametrize(
    ("operation", "inputs", "output", "across", "operations"),
    [
        ("relu", ["NK"], "NK", (), 15),
        ("add", ["NK", "NK", "K"], "NK", (), 2 * 15),
        ("pool", ["NK"], "N", (), 15),
        ("softmax", ["NK"], "NK", ("K",), 5 * 15),
        ("layernorm", ["NK"], "NK", ("K",), 5 * 15),
        ("concat", ["NK"], "NK", (), 0),
        ("combine", ["NK", "K"], "N", (), 2 * 15),
    ],
)
def test_the_operations_of_each_kind_of_layer(operation, inputs, output, across, operations):
    tensors = tuple(tensor(f"Inputs{place}", *axes) for place, axes in enumerate(inputs))
    layer = Elementwise(
        "a", {"N": 3, "K": 5}, tensors, tensor("Outputs", *output), operation=operation, across=across
    )
    assert vector_operations(layer) == operations


# 10 words pass DRAM, in 3 cycles. The buffer is filled with 6, reads 6 and is written 4.
MOVING_PJ, VECTOR_PJ = 10 * 100 + 16 * 2, 12 * 0.5


@pytest.mark.parametrize(
    ("accelerator", "cycles", "limit", "leak_pj"),
    [
        (design(), 6, "vector", 0),
        (design(replace(UNIT, lanes=5)), 3, "vector", 0),
        (design(replace(UNIT, lanes=6)), 3, "DRAM shared bandwidth", 0),
        (design(overlap=False), 6 + 3, "vector", 0),
        (design(overlap=False, write_bandwidth=1), 6 + 10, "Buffer stall", 0),
        (design(dram={"overlap": False}, overlap=False, write_bandwidth=2), 6 + 3 + 5, "vector", 0),
        (design(replace(UNIT, leak_pj=1), Mac(leak_pj=10), leak_pj=100), 6, "vector", 2 + 20 + 100),
        (design(mac=Mac(leak_pj=10, gated=True), leak_pj=100, gated=True), 6, "vector", 100),
        (design(read_pj=None, write_pj=None, macros=(Macro(999, 2, 2, leak_pj=7),)), 6, "vector", 7),
    ],
)
def test_a_pool_by_itself(accelerator, cycles, limit, leak_pj):
    (layer,) = elementwise_layers(accelerator, pooled(), Options("energy"))
    assert (layer.cost.cycles, layer.cost.limited_by, layer.mapping) == (cycles, limit, None)
    assert layer.bound == layer.cost.energy_pj == MOVING_PJ + VECTOR_PJ + leak_pj * cycles


def test_with_no_unit_a_pool_counts_only_under_fusion_and_there_it_leaks():
    accelerator = design(None, leak_pj=10)
    assert len(cl.schedule(accelerator, pooled(), jobs=1).layers) == 1
    cost = cl.schedule(accelerator, pooled(), fuse=True, jobs=1).unfused.layer("b").cost
    assert (cost.cycles, cost.energy_pj) == (3, MOVING_PJ + 3 * 10)


@pytest.mark.parametrize("whole_network", [False, True])
def test_without_fusion_the_totals_and_the_bound_have_the_elementwise_layers(whole_network, tmp_path):
    given = design(leak_pj=3), residual()
    result = cl.schedule(*given, whole_network=whole_network, gap=0, jobs=1)
    # The softmax has 5 operations for each of 8 words, and 1 for what is added.
    assert result.layer("c").cost.vector_cycles == 6 * 8 / 2
    best = min(
        point.energy * point.cycles
        for plan, front in Case(*given).fronts.items()
        if all(len(group.layers) == 1 and not group.holds for group in plan)
        for point in front
    )
    assert result.network.bound <= best * (1 + 1e-9) <= result.network.objective_value * (1 + 1e-8)
    assert result.network.status == "optimal" or not whole_network
    result.save(tmp_path)
    again = cl.evaluate(*given, tmp_path / "schedule.json")
    assert (again.energy_pj, again.cycles) == (result.energy_pj, result.cycles)


def test_a_budget_binds_an_elementwise_layer_too():
    pools = [cl.schedule(design(), pooled(), max_cycles=most, jobs=1).layer("b") for most in (6, 5)]
    assert [pool.status for pool in pools] == ["optimal", "infeasible"]
    assert "its 6 cycles" in pools[1].reason


def test_a_model_is_exported_for_each_product_alone(tmp_path):
    cl.schedule(design(), pooled(), export=tmp_path / "model.lp", jobs=1)
    assert [path.name for path in tmp_path.iterdir()] == ["model.lp"]


@pytest.mark.parametrize(
    "accelerator",
    [
        design(leak_pj=1000, overlap=False),
        design(mac=Mac(leak_pj=300, gated=True), dram={"overlap": False}),
    ],
    ids=["steady", "gated"],
)
def test_no_plan_is_below_the_bound(accelerator):
    Case(accelerator, residual()).check_solve(Options("energy", gap=0))


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_of_the_fusion_half_with_hardware_keys(seed):
    fusion.check_network(seed, most_tilings=150, most_plans=150, hardware_keys=True)


@pytest.mark.parametrize("seed", range(12))
def test_a_sample_of_members_with_hardware_keys(seed):
    member.check(seed, hardware_keys=True)
