"""What a sweep says of each design."""

import copy as copying
import random
from pathlib import Path

import pytest
import sweeping
from command_line import CHIP, copy, product, run, run_json, write
from sweeping import FLAGS, LAYERS, rows, sweep

import cosa_lattice as cl
from cosa_lattice.sweeps.points import with_front
from cosa_lattice.sweeps.results import Point


def chip(**buffer):
    document = copying.deepcopy(CHIP)
    document["accelerator"]["levels"][1] = {"name": "Buffer", "capacity": "64 B", **buffer}
    return document


def test_the_table_has_each_design_in_order():
    printed = run("sweep", write("in.json", CHIP, LAYERS), *FLAGS, "--out", "out", "--gap", 0, "--jobs", 1)
    sweeping.assert_right()
    table = rows()
    assert list(table[0]) == [
        *sweeping.VARY,
        "cycles",
        "energy_pj",
        "edp",
        "gap",
        "status",
        "pareto",
        "reason",
        "area_mm2",
        "power_watts",
        "limited_by",
        "tokens_per_second",
        "inferences_per_second",
    ]
    assert [tuple(row.values())[:2] for row in table] == [
        (m, b) for m in ("1", "2x2") for b in ("1", "6", "12")
    ]
    assert [row["pareto"] for row in table] == ["false"] * 5 + ["true"]
    assert float(table[-1]["edp"]) == 10 * sweeping.ENERGY_PJ
    assert "Least EDP: Buffer.fanout=2x2, DRAM.shared_bandwidth=12" in printed.stdout


def test_an_infeasible_design_is_a_row_with_its_reason():
    source = write("in.json", chip(keeps=["I", "W", "O"]), layers=[copy("=cmd()", 4)])
    document = run_json(
        "sweep", source, "--vary", "Buffer.capacity=2B,3B", "--out", "out", "--jobs", 1, code=1
    )
    none, some = document["points"]
    assert (none["values"], none["status"], none["cycles"]) == ({"Buffer.capacity": "2B"}, "infeasible", None)
    assert "Buffer needs 3 words" in none["reason"] and not none["pareto"]
    assert (some["status"], some["pareto"], some["reason"]) == ("optimal", True, None)
    assert rows()[0]["reason"].startswith("'=cmd()")


def test_default_energies_follow_the_capacity():
    design = chip(keeps=["I", "W", "O"], word_bits=16)
    result = sweep(design, {"layers": [copy("a", 4)]}, vary={"Buffer.capacity": ["0.5 KiB", "100 KiB"]})
    # Timeloop's 16-bit access costs 1 pJ at 0.5 KiB and 6 at 100. A MAC makes 2 fills, 2 reads and an update.
    assert [point.energy_pj for point in result.points] == pytest.approx([4 * (301 + 5), 4 * (301 + 30)])
    assert any("1 pJ at 0.5 KiB, 6 pJ at 100 KiB" in note for note in result.notes)
    assert not result.warnings


def test_fixed_energies_are_said_not_to_follow():
    with pytest.warns(cl.InputWarning, match="Buffer has fixed energies .* did not follow its capacity"):
        result = sweep(vary="Buffer.capacity=8B,1MiB")
    assert result.points[0].energy_pj == result.points[1].energy_pj
    assert "did not follow" in result.to_dict()["warnings"][0]


def test_a_varied_bandwidth_is_not_called_unlimited():
    assert any("No bandwidth" in note for note in sweep(vary="Buffer.fanout=1").notes)
    assert not any("No bandwidth" in note for note in sweep(vary="Buffer.read_bandwidth=1").notes)


@pytest.mark.parametrize("options", [{"objective": "latency", "pad": True}, {"objective": "cosa"}])
def test_a_point_is_the_schedule_of_its_design(options):
    layers = {"layers": [product("a", 7, 2, 2, count=2), product("b", 4, 4, 2)]}
    result = sweep(layers=layers, vary={"Buffer.fanout": [(2, 2), 8]}, out=None, **options)
    for point, mesh in zip(result.points, ((2, 2), (8, 1)), strict=True):
        design = result.design(point)
        assert design.levels[1].fanout == mesh
        alone = cl.schedule(design, layers, gap=0, jobs=1, **options)
        assert (point.cycles, point.energy_pj) == (alone.cycles, alone.energy_pj)
    assert not list(Path().iterdir())


def test_the_front_is_the_designs_that_none_beats():
    chance, grid = random.Random(0), cl.Grid(cl.load(CHIP).accelerator, ())
    for _ in range(200):
        costs = [(chance.randint(1, 5), float(chance.randint(0, 5))) for _ in range(chance.randint(1, 9))]
        points = with_front([Point((), "infeasible"), *(Point((), "optimal", *cost) for cost in costs)], grid)
        beaten = [any(c <= own[0] and e <= own[1] and (c, e) != own for c, e in costs) for own in costs]
        assert [point.pareto for point in points] == [False, *(not each for each in beaten)]


def test_untidy_settings_mean_the_same():
    sweep()
    with pytest.warns(cl.InputWarning, match="has 2X2 again, as 2 x 2"):
        again = sweep(vary=["buffer.Fan-out = 1x1, 2X2, 2 x 2,", "dram.shared bandwidth=1.0,6,12"])
    assert (again.varied, again.solved) == (tuple(sweeping.VARY), 0)
    sweeping.assert_right()


def test_a_bandwidth_may_be_unlimited():
    assert sweep(vary={"DRAM.shared_bandwidth": [None]}).points[0].cycles == 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["Buffer.capacity"], "write LEVEL.KEY=A,B,C"),
        (["capacity=1KiB"], "write LEVEL.KEY=A,B,C"),
        (["Bufer.capacity=1KiB"], "Did you mean Buffer?"),
        (["Buffer.capacty=1KiB"], "Did you mean capacity?"),
        (["DRAM.bandwidth=1"], "read_bandwidth, write_bandwidth, shared_bandwidth"),
        (["Buffer.capacity="], "no value"),
        (["Buffer.capacity=1KiB,big"], "Buffer.capacity to 'big'"),
        (["Buffer.capacity=-1KiB"], "no size"),
        (["Buffer.fanout=0"], "give 1 or more"),
        (["Buffer.fanout=2x2x2"], "Buffer.fanout to '2x2x2'"),
        (["DRAM.read_bandwidth=0"], "give more than 0"),
        (["DRAM.read_bandwidth=nan"], "to 'nan'"),
        (["Buffer.fanout=1", "buffer.fanout=2"], "varied twice"),
        (
            [
                f"DRAM.{kind}_bandwidth={','.join(map(str, range(1, 101)))}"
                for kind in ("read", "write", "shared")
            ],
            "1,000,000, and the limit is 100,000",
        ),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(settings, message):
    flags = [part for setting in settings for part in ("--vary", setting)]
    assert message in run("sweep", write("in.json", CHIP, LAYERS), *flags, "--out", "out", code=2).stderr
    assert not Path("out").exists()


def test_a_vast_range_is_refused_without_being_listed():
    with pytest.raises(cl.InputError, match="too many designs"):
        sweep(vary={"Buffer.fanout": range(1, 10**15)})


def test_a_sweep_s_folder_may_lie_among_its_inputs():
    write("in.json", CHIP, LAYERS)
    for reused in (0, sweeping.SOLVES):
        assert run_json("sweep", ".", *FLAGS, "--out", "out", "--jobs", 1)["reused"] == reused
