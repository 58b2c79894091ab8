"""Kinds of fault that users of other mappers have reported, each with its right answer."""

import pytest

import cosa_lattice as cl

DRAM = {"name": "DRAM", "read_pj": 100, "write_pj": 100}


def chip(*levels, dram=None, **more):
    priced = [{"read_pj": 1, "write_pj": 1, **level} for level in levels]
    return {"accelerator": {"levels": [{**DRAM, **(dram or {})}, *priced], "mac": {"energy_pj": 1}, **more}}


def conv(**sizes):
    return {"layers": [{"name": "layer", "conv": sizes}]}


def solve(*inputs, **options):
    return cl.schedule(*inputs, **options).layers[0]


@pytest.mark.parametrize("objective", ["edp", "cosa"])
def test_s1_conflicting_constraints_are_named(objective):
    none = {"R": 1, "S": 1}
    buffer = {
        "name": "Buffer",
        "capacity": "1 KiB",
        "fanout": 16,
        "temporal": {**none, "K": 2},
        "spatial": none,
    }
    result = solve(chip(buffer, dram={"temporal": none}), conv(R=3, S=3, P=4, K=8), objective=objective)
    assert (result.status, result.mapping) == ("infeasible", None)
    for name in "RS":
        for rule in ("DRAM temporal", "Buffer temporal", "Buffer spatial"):
            assert f"{rule} {name}=1" in result.reason
    assert "K=2" not in result.reason


def test_s2_the_freer_problem_is_never_worse():
    layer, buffer = conv(R=3, P=14, C=16, K=24), {"name": "Buffer", "capacity": "96 B", "fanout": 8}
    bound, free, larger = (
        solve(chip(buffer | change), layer) for change in ({"spatial": {"K": 1}}, {}, {"capacity": "256 B"})
    )
    assert larger.bound <= free.objective_value <= bound.objective_value * 1.01
    assert larger.objective_value < free.objective_value


@pytest.mark.parametrize("objective", ["edp", "cosa"])
def test_s3_one_word_tiles_are_enough(objective):
    layer, level = conv(C=96, K=256, P=27, Q=27, R=5, S=5), {"name": "Tiny", "keeps": ["Weights", "Inputs"]}
    assert solve(chip(level | {"capacity": "2 B"}), layer, objective=objective).status == "optimal"
    result = solve(chip(level | {"capacity": "1 B"}), layer, objective=objective)
    assert result.status == "infeasible"
    assert "Tiny needs 2 words" in result.reason


@pytest.mark.parametrize("objective", ["edp", "cosa"])
def test_s4_a_short_time_limit_gives_a_mapping(objective):
    result = solve("simba", conv(R=3, S=3, P=56, Q=56, C=64, K=64), objective=objective, time_limit=0.01)
    assert result.status in ("feasible", "optimal")
    assert result.cost.cycles >= 112896
    assert objective == "cosa" or result.bound <= 112896 * 92593799


def test_s4_a_very_large_array():
    array = {"name": "Buffer", "capacity": "24 MiB", "fanout": [256, 256]}
    result = solve(chip(array), conv(R=3, S=3, P=56, Q=56, C=256, K=256), objective="latency", time_limit=5)
    assert result.status in ("feasible", "optimal")
    assert result.bound <= 3 * 3 * 56 * 56 <= result.cost.cycles


@pytest.mark.parametrize("objective", ["edp", "cosa"])
def test_s5_one_dimension_fills_a_mesh(objective):
    assert solve("square-mesh", objective=objective).cost.utilisation == 1


def test_s6_padding_is_counted_apart():
    result = solve("prime-seven", objective="latency", pad=True)
    assert (result.cost.cycles, result.workload.macs, result.padded.macs) == (2, 7, 8)


@pytest.mark.parametrize(("size", "cycles"), [(6144, 384), (1_000_003, 62501)])
def test_s7_padding_a_large_dimension(size, cycles):
    design = chip({"name": "Buffer", "capacity": "1 KiB", "fanout": 16})
    result = solve(design, conv(K=size), objective="latency", pad=True, gap=0)
    assert (result.status, result.cost.cycles) == ("optimal", cycles)


def test_s8_skipped_inputs_count_only_inside_a_tile():
    result = solve("simba", conv(P=28, Q=28, C=256, K=256, stride=2))
    assert result.status == "optimal"
    assert result.cost.levels[0].tensors["Inputs"].tile == 55 * 55 * 256
    assert result.cost.levels[0].tensors["Inputs"].reads >= 28 * 28 * 256


def test_s9_depthwise():
    result = solve("depthwise-rows", objective="cosa")
    tiles = {name: counts.tile for name, counts in result.cost.levels[0].tensors.items()}
    assert (result.workload.macs, tiles["Weights"], tiles["Outputs"]) == (3_612_672, 288, 401_408)


@pytest.mark.parametrize(("bits", "status"), [(4400, "optimal"), (4399, "infeasible")])
def test_s10_each_tensor_has_its_own_width(bits, status):
    layer = {
        "name": "mixed",
        "einsum": "O[p] += I[p] * W[p]",
        "sizes": {"p": 100},
        "bits": {"W": 4, "I": 8, "O": 32},
    }
    buffer = {"name": "Buffer", "capacity": f"{bits} bits", "keeps": ["O", "I", "W"], "temporal": {"p": 100}}
    result = solve(chip(buffer), {"layers": [layer]})
    assert result.status == status
    assert result.cost.levels[1].used_bits == 4400 if result.cost else "4400 bits" in result.reason


def test_s11_a_slow_mac_is_inside_the_objective():
    result = solve("slow-mac", gap=0)
    assert result.cost.cycles == 512 // 16 * 4
    assert result.bound == pytest.approx(128 * result.cost.energy_pj)


def test_s12_one_level():
    outputs = solve("one-level").cost.levels[0].tensors["Outputs"]
    assert (outputs.reads, outputs.fills, outputs.updates) == (32, 0, 48)


def test_double_buffering_halves_what_fits():
    layer, buffer = conv(P=8, C=8, K=8), {"name": "Buffer", "fanout": 2}
    single = solve(chip(buffer | {"capacity": "24 B"}), layer, gap=0)
    double = solve(chip(buffer | {"capacity": "48 B", "buffering": 2}), layer, gap=0)
    assert double.objective_value == single.objective_value


@pytest.mark.parametrize("objective", ["edp", "cosa"])
@pytest.mark.parametrize(
    ("design", "named"),
    [
        (chip(dram={"bypass": ["Outputs"]}), "DRAM bypasses Outputs"),
        (chip(dram={"capacity": "8 B"}), "DRAM needs 35 words"),
        (chip(dram={"fanout": 4}, min_utilisation=1), "minimum utilisation 1"),
        (chip({"name": "Buffer", "capacity": "1 KiB", "temporal": {"P": 2}}), "Buffer temporal P=2"),
    ],
)
def test_what_makes_a_layer_infeasible_is_named(design, named, objective):
    result = solve(design, conv(P=5, K=5), objective=objective)
    assert result.status == "infeasible"
    assert named in result.reason


def test_a_factor_larger_than_the_layer_is_waived_with_a_note():
    result = solve(chip(dram={"fanout": 16, "spatial": {"C": 16}}), conv(C=3, K=4))
    assert result.status == "optimal"
    assert "DRAM spatial C=16" in result.notes[0]


def test_a_design_that_costs_no_energy():
    free = {
        "accelerator": {
            "levels": [{**DRAM, "read_pj": 0, "write_pj": 0, "fanout": 4}],
            "mac": {"energy_pj": 0},
        }
    }
    result = solve(free, conv(P=8), objective="energy")
    assert (result.status, result.objective_value, result.gap, result.cost.cycles) == ("optimal", 0, 0, 2)


def test_a_layer_of_one_operation():
    for objective in ("edp", "cosa"):
        result = solve("simba", conv(K=1), objective=objective)
        assert (result.status, result.cost.cycles) == ("optimal", 1)
