"""Area, leakage, macros, overlap and a vector unit in native files, and what is said of them."""

import random
from dataclasses import replace
from pathlib import Path

import pytest
from command_line import run, run_json

import cosa_lattice as cl
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.native.writer import native_text

DESIGN = """
accelerator:
  clock: 1 GHz
  technology: 22nm
  levels:
    - {name: DRAM, read_pj: 40, write_pj: 40, shared_bandwidth: 25.6 GB/s}
    - name: Buffer
      capacity: 96 KiB
      fanout: [16, 16]
      macros:
        - {capacity: 128 KiB, read_pj: 3.4, write_pj: 4.0, area_um2: 273800, leak_pj: 0.02}
        - {capacity: 64 KiB, read_pj: 2.4, write_pj: 2.8, area_um2: 139400, leak_pj: 0.01}
    - {name: Registers, capacity: 32 B, area_um2: 224, leak_pj: 0, overlap: false}
  mac: {energy_pj: 0.25, area_um2: 420, leak_pj: 0.001, gated: yes}
  vector: {lanes: 8, energy_pj: 0.5, area_um2: 1000, leak_pj: 0.003}
"""
AREA_MM2 = (273_800 + 256 * 224 + 256 * 420 + 8 * 1000) / 1e6
LAYER = {"layers": [{"name": "fc", "gemm": {"M": 2, "N": 2, "K": 2}}]}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).write_text(text)
    return name


def read(*levels, dram=None, **keys):
    """A design with these levels beneath DRAM, with its notes and warnings."""
    named = [{"name": f"L{at}", **level} for at, level in enumerate(levels, 1)]
    return load({"accelerator": {"levels": [{"name": "DRAM", **(dram or {})}, *named], **keys}})


def test_the_keys_are_read():
    design = cl.load(write("npu.yaml", DESIGN)).accelerator
    assert design.priced.levels[1].access_pj == (3.4, 4, 4)
    assert [level.overlap for level in design.levels] == [True, True, False]
    assert design.mac.gated
    assert design.vector == cl.VectorUnit(8, 0.5, 1000, 0.003)
    assert design.area_mm2 == pytest.approx(AREA_MM2)


@pytest.mark.parametrize("seed", range(20))
def test_a_written_design_reads_back_equal(seed):
    rng = random.Random(seed)

    def figures(*keys):
        return {key: rng.choice([None, 0, rng.random() * 10 ** rng.randint(-9, 6)]) for key in keys}

    sizes = rng.sample(range(100, 10**6), rng.randint(0, 3))
    macros = tuple(cl.Macro(bits, **figures("read_pj", "update_pj", "area_um2", "leak_pj")) for bits in sizes)
    flags = {"gated": rng.random() < 0.5, "overlap": rng.random() < 0.5}
    design = cl.Accelerator(
        "npu",
        (cl.Level("DRAM"), cl.Level("Buffer", 100, macros=macros, **flags, **figures("area_um2", "leak_pj"))),
        cl.Mac(gated=rng.random() < 0.5, **figures("area_um2", "leak_pj")),
        technology=rng.choice([None, "22nm", "45 nm"]),
        vector=rng.choice(
            [None, cl.VectorUnit(3, name="ALU", **figures("energy_pj", "area_um2", "leak_pj"))]
        ),
    )
    for each in (design, design.priced):
        name = rng.choice(["a.yaml", "a.json"])
        assert load(write(name, native_text(load(each), Path(name)))).accelerator == each


@pytest.mark.parametrize("spelling", ["22nm", "22 nm", "22NM", 22, "22", 22.0])
def test_a_technology_has_several_spellings(spelling):
    assert read(technology=spelling).accelerator.technology == "22nm"
    assert load("simba", technology=spelling).accelerator.technology == "22nm"


@pytest.mark.parametrize(
    ("level", "keys", "message"),
    [
        ({}, {"technology": "7nm"}, "'7nm'; choose from 22nm, 32nm, 45nm, 65nm, 90nm"),
        ({}, {"technology": "22um"}, "no tables"),
        ({}, {"technology": [22]}, "no tables"),
        ({"area_um2": -1}, {}, "area_um2 = -1"),
        ({"overlap": "half"}, {}, "true or false"),
        ({"capacity": 9, "macros": [{"capacity": 8}]}, {}, "no macro of level L1 holds it"),
        ({"capacity": 8, "macros": [{"read_pj": 1}]}, {}, "a macro of level L1 has no capacity"),
        ({"capacity": 8, "macros": [{"capacity": 8}, {"capacity": "64 bits"}]}, {}, "two macros of 8 B"),
        ({"capacity": 8, "macros": [{"capacity": 8, "area": 1}]}, {}, "unknown key 'area'"),
        ({}, {"vector": 8}, "keys and values"),
        ({}, {"vector": {"energy_pj": 1}}, "has no lanes"),
        ({}, {"vector": {"lanes": 0}}, "lanes = 0"),
    ],
)
def test_bad_keys_are_refused(level, keys, message):
    with pytest.raises(cl.InputError, match=message):
        read(level, **keys)


@pytest.mark.parametrize(
    ("level", "keys", "words"),
    [
        ({"capacity": "1 MiB"}, {}, "L1 is an array of 1 MiB: 26.22 pJ an access is too high;"),
        (
            {"capacity": "2 MiB", "cluster": 2},
            {},
            "4 MiB: 103.4 pJ an access is too high, and more than DRAM",
        ),
        ({"capacity": "1 GiB"}, {"technology": 22}, "L1 are extrapolated: it is an array of 1 GiB"),
        ({"capacity": "1 MiB", "block": 1024}, {"technology": 22}, "accesses of 8 to 4,096 bits"),
        ({"capacity": "1 KiB", "word_bits": 4}, {"technology": 22}, "accesses of 8 to 4,096 bits"),
        ({"capacity": 2, "block": 4}, {"technology": 22}, "holds one access"),
        ({"capacity": 8}, {"technology": 22, "mac": {"word_bits": 64}}, "MAC are extrapolated"),
        ({"area_um2": 1}, {"technology": 22}, "L1 has no capacity, so 22nm cannot price it"),
        ({"capacity": 8, "area_um2": 1}, {}, "the area leaves out MAC;"),
        ({"capacity": 8}, {"mac": {"area_um2": 1}}, "the area leaves out L1;"),
        ({"capacity": 8, "overlap": False, "read_bandwidth": 1}, {}, "L1 has overlap: false"),
        ({"capacity": 8}, {"dram": {"overlap": False}}, "DRAM has overlap: false"),
        ({"capacity": 8}, {"vector": {"lanes": 4}}, "Vector has no energy_pj"),
        ({"capacity": 8, "read_pj": 1, "macros": [{"capacity": 8, "read_pj": 2}]}, {}, "its own read_pj,"),
        (
            {"capacity": 8, "macros": [{"capacity": 8, "read_pj": 2}, {"capacity": 16}]},
            {},
            "16 B of L1 has no read_pj",
        ),
        (
            {"capacity": 8},
            {"technology": 22, "dram": {"capacity": "64 MiB"}},
            "DRAM has a capacity, so it is priced as SRAM",
        ),
    ],
)
def test_a_misleading_figure_gets_one_warning(level, keys, words):
    (warning,) = read(level, **keys).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("level", "keys"),
    [
        ({"capacity": "512 KiB"}, {}),
        ({"capacity": "8 GiB", "dram": True}, {"technology": 22}),
        ({"capacity": "8 MiB", "read_pj": 1, "write_pj": 1}, {}),
        ({"capacity": "8 MiB", "macros": [{"capacity": "8 MiB", "read_pj": 1, "write_pj": 1}]}, {}),
        ({"capacity": "128 MiB", "block": 512}, {"technology": 22, "vector": {"lanes": 4}}),
        ({"capacity": "1 GiB", "read_pj": 1, "write_pj": 1, "area_um2": 1, "leak_pj": 0}, {"technology": 22}),
        ({"capacity": 0}, {"mac": {"area_um2": 1}}),
        ({"capacity": 8, "overlap": False}, {"dram": {"read_bandwidth": 1}}),
        ({"capacity": 8, "overlap": False, "write_bandwidth": 1}, {}),
    ],
)
def test_sound_figures_get_none(level, keys):
    assert read(level, **keys).warnings == ()


def test_the_remarks_follow_a_technology_and_a_clock_that_are_set_later():
    plain = load("tpu")
    assert len(plain.warnings) == 1
    priced = load(plain, technology="22nm")
    assert priced.warnings == ()
    assert "Timeloop" not in " ".join(priced.notes)
    assert any("1 GHz" in note for note in priced.notes)
    assert set(load(priced, clock="2 GHz").notes) == set(load("tpu", technology=22, clock="2 GHz").notes)


def test_another_clock_reads_the_bandwidths_again_or_is_refused():
    path = write("npu.yaml", DESIGN)
    with pytest.warns(cl.InputWarning, match="leak_pj of Buffer, MAC, Vector .* by 0.5"):
        assert cl.load(path, clock="2 GHz").accelerator.levels[0].shared_bandwidth == 12.8
    loaded = cl.load(path)
    assert cl.load(loaded, clock="1000 MHz").accelerator == loaded.accelerator
    for source in (loaded, loaded.accelerator):
        with pytest.raises(cl.InputError, match="already read at 1 GHz"):
            cl.load(source, clock="2 GHz")
    with pytest.raises(cl.InputError, match="no clock rate"):
        cl.load("simba", clock="800")


def test_each_function_takes_a_technology_and_a_clock():
    design, options = read({"capacity": 64}).accelerator, {"technology": "45nm", "clock": "500 MHz"}
    expected = replace(design, technology="45nm", clock_hz=5e8)
    result = cl.schedule(design, LAYER, jobs=1, **options)
    again = cl.evaluate(design, LAYER, result.layers[0].mapping, **options)
    assert (again.accelerator, again.energy_pj) == (expected, result.energy_pj)
    assert result.energy_pj == cl.evaluate(expected.priced, LAYER, result.layers[0].mapping).energy_pj
    assert cl.formulate_schedule(design, LAYER, **options).solve().accelerator == expected
    assert cl.formulate_fusion(design, LAYER, **options).solve(jobs=1).accelerator == expected


def test_show_gives_each_part_and_the_totals():
    path = write("npu.yaml", DESIGN)
    text = " ".join(run("show", path).stdout.split())
    for words in ("overlap=false", "Buffer 1 273,800 0.2738 0.02 macro", "MAC (gated)", "Vector: 8 lanes"):
        assert words in text
    # 0.02 + 256 * 0.001 + 8 * 0.003
    assert "In all, 0.4467 mm2 and a leakage of at most 0.3 pJ a cycle, or 0.3 mW" in text
    assert run_json("show", path)["total"]["area_mm2"] == pytest.approx(AREA_MM2)
    shown = run_json("show", "simba", "--technology", "45", "--clock", "800MHz")["accelerator"]
    assert (shown["technology"], shown["clock"]) == ("45nm", "800 MHz")
    assert "Area" not in run("show", "simba").stdout
