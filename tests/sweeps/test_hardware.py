"""Area, power and limits in a sweep, its vector unit, and fused plans."""

import json
import warnings
from dataclasses import replace

import pytest
from command_line import CHIP, copy
from sweeping import ENERGY_PJ, LAYERS, entries, rows, sweep

import cosa_lattice as cl
from cosa_lattice.api.grids import load_grid
from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.record import SolveRecord

MACROS = [
    {"capacity": "16 B", "read_pj": 1, "write_pj": 1, "area_um2": 1000, "leak_pj": 1},
    {"capacity": "64 B", "read_pj": 3, "write_pj": 3, "area_um2": 3000, "leak_pj": 4},
]
CHAIN = {
    "layers": [
        {"name": "a", "einsum": "H[m,n] += X[m,k] * A[k,n]", "sizes": {"m": 4, "n": 2, "k": 2}},
        {"name": "b", "einsum": "Y[m,n] += H[m,k] * B[k,n]", "sizes": {"m": 4, "n": 2, "k": 2}},
    ]
}
POOLED = {
    "layers": [
        {"name": "a", "conv": {"C": 1, "K": 2, "P": 4, "Q": 4}},
        {"name": "p", "pool": {"R": 2, "S": 2, "stride": 2}, "reads": "a"},
    ]
}


def chip(buffer=(), **keys):
    levels = [CHIP["accelerator"]["levels"][0], {"name": "Buffer", "capacity": "64 B", **dict(buffer)}]
    return {"accelerator": CHIP["accelerator"] | {"levels": levels, **keys}}


def remarks(design, vary, **options):
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        said = load_grid(design, LAYERS, vary=vary, **options).remarks
    assert tuple(str(each.message) for each in raised) == said.warnings
    return " ".join(said.notes), " ".join(said.warnings)


def test_a_point_has_its_area_its_power_and_its_limit():
    design = chip({"macros": MACROS}, mac={"energy_pj": 1, "area_um2": 100}, clock="1 GHz")
    result = sweep(design, vary={"Buffer.capacity": ["8B", "17B"], "Buffer.fanout": [1, 8]})
    # 40 MACs move 120 words, 8 a cycle, and bypass the buffer, which still leaks.
    expected = [
        (cycles, (macro + 100 * macs) / 1e6, (ENERGY_PJ + leak * cycles) / cycles / 1000)
        for macro, leak in ((1000, 1), (3000, 4))
        for macs, cycles in ((1, 40), (8, 15))
    ]
    for point, row, figures in zip(result.points, rows(), expected, strict=True):
        assert (point.cycles, point.area_mm2, point.power_watts) == pytest.approx(figures)
        assert (float(row["area_mm2"]), float(row["power_watts"])) == pytest.approx(figures[1:])
    assert [row["limited_by"].split()[0] for row in rows()] == ["compute", "DRAM"] * 2
    assert "Area mm2" in str(result) and "Power W" in str(result)
    assert "0.0018 mm2" in cl.plot_sweep(result).texts[0].get_text()


def test_a_design_with_no_mapping_still_has_its_area():
    design = chip({"macros": MACROS}, mac={"energy_pj": 1, "area_um2": 100})
    (point,) = sweep(design, vary="Buffer.fanout=1", max_cycles=1).points
    assert (point.area_mm2, point.power_watts, point.limited_by) == (pytest.approx(0.0031), None, None)


def test_a_solve_stored_without_its_bound_and_limits_gives_both():
    before = sweep()
    for path in entries():
        entry = json.loads(path.read_text())
        solve = {key: value for key, value in entry["solve"].items() if key not in ("bound", "limits")}
        path.write_text(json.dumps(entry | {"solve": solve, "checksum": keys.digest(solve)}))
    again = sweep()
    assert (again.solved, again.points) == (0, before.points)
    old = SolveRecord("optimal", cycles=10, energy_pj=200.0, gap=0.25)
    bounds = [old.proved_bound(objective) for objective in ("edp", "energy", "latency", "cosa")]
    assert bounds == [1500, 150, 7.5, None]
    assert replace(old, bound=7).proved_bound("latency") == 7


@pytest.mark.parametrize("fuse", [False, True])
def test_a_point_counts_the_vector_unit_as_a_schedule_does(fuse):
    design = chip(vector={"name": "VPU", "lanes": 2, "energy_pj": 3, "leak_pj": 0.5})
    result = sweep(design, POOLED, vary="vector.lanes=1,16", fuse=fuse)
    assert result.varied == ("VPU.lanes",)
    for point, lanes in zip(result.points, (1, 16), strict=True):
        by_hand = chip(vector=design["accelerator"]["vector"] | {"lanes": lanes})
        alone = cl.schedule(by_hand, POOLED, gap=0, jobs=1, fuse=fuse)
        assert (point.cycles, point.limited_by) == (alone.cycles, alone.limited_by)
        assert point.energy_pj == pytest.approx(alone.energy_pj)
    assert result.points[0].cycles > result.points[1].cycles


def test_a_fused_network_on_one_design_is_one_stored_solve():
    vary = "Buffer.capacity=4B,64B"
    apart, fused, again = (
        sweep(chip(), CHAIN, vary=vary, fuse=fuse, gap=0.05) for fuse in (False, True, True)
    )
    assert [(each.solved, each.reused) for each in (apart, fused, again)] == [(4, 0), (2, 0), (0, 2)]
    assert again.points == fused.points and fused.points[1].energy_pj < apart.points[1].energy_pj
    for point, capacity in zip(fused.points, ("4 B", "64 B"), strict=True):
        alone = cl.schedule(chip({"capacity": capacity}), CHAIN, fuse=True, gap=0.05, jobs=1)
        assert (point.cycles, point.energy_pj) == (alone.cycles, alone.energy_pj)
        assert (point.status, point.gap) == (alone.network.status, alone.network.gap)


def test_a_network_with_no_fused_plan_is_a_row_with_its_reason():
    design = chip({"keeps": ["I", "W", "O"]})
    (point,) = sweep(design, {"layers": [copy("a", 4)]}, vary="Buffer.capacity=2B", fuse=True).points
    assert (point.status, point.cycles) == ("infeasible", None) and point.reason.startswith("a: ")


def test_a_capacity_that_no_macro_holds_is_refused():
    with pytest.raises(cl.InputError, match="capacity to '65B': no macro"):
        sweep(chip({"macros": MACROS}), vary="Buffer.capacity=8B,65B")


def test_figures_that_follow_a_capacity_and_those_that_do_not():
    mac = {"energy_pj": 1, "area_um2": 1}
    notes, warned = remarks(chip({"macros": MACROS}, mac=mac), "Buffer.capacity=64B,8B")
    assert "follows its capacity: 1 pJ at 8B, 3 pJ at 64B" in notes and not warned
    vary = ["Buffer.capacity=8B,64B", "DRAM.shared_bandwidth=1,2"]
    notes, warned = remarks(chip({"area_um2": 5, "leak_pj": 1}, mac=mac), vary)
    assert "fixed area_um2" in warned and "fixed leak_pj" in warned
    assert "more DRAM.shared_bandwidth is free" in notes


def test_warnings_on_prices_are_of_the_grid_s_ends_and_not_of_the_design_as_given():
    assert "an array of 8 MiB" in remarks(chip(), "Buffer.capacity=1KiB,8MiB,2KiB")[1]
    assert "extrapolated" in remarks(chip(), "Buffer.capacity=1KiB,64GiB,2KiB", technology="22nm")[1]
    assert not remarks(chip({"capacity": "8 MiB"}), "Buffer.capacity=1KiB,2KiB")[1]
