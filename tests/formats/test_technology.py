"""A technology's figures, against CACTI 7's and those of its other sources."""

import random
from dataclasses import replace

import pytest

import cosa_lattice as cl
from cosa_lattice.scheduling.data.technology import TECHNOLOGIES, array

KIB = 8192
FIGURES = ("read_pj", "write_pj", "area_um2", "leak_pj")


def priced(level, technology="22nm", **keys):
    return cl.Accelerator("npu", (cl.Level("DRAM", block=4), level), technology=technology, **keys).priced


def figures(level, technology="22nm", **keys):
    return [getattr(priced(level, technology, **keys).levels[1], key) for key in FIGURES]


# What CACTI 7 prints: pJ for a read and a write, um2 and uW. The last three are between the table's rows.
@pytest.mark.parametrize(
    ("technology", "kib", "bits", "cacti", "tolerance"),
    [
        ("22nm", 1, 128, (0.7626, 1.147, 1267, 0.2726), 0.001),
        ("22nm", 64, 128, (8.966, 7.601, 54280, 9.433), 0.001),
        ("22nm", 2048, 128, (51.12, 46.23, 1691000, 277.3), 0.001),
        ("32nm", 256, 64, (26.82, 21.33, 478300, 10.66), 0.001),
        ("45nm", 256, 64, (44.72, 38.49, 872100, 6.681), 0.001),
        ("65nm", 32, 32, (21.32, 16.45, 221200, 6.327), 0.001),
        ("90nm", 65536, 512, (13380, 13390, 800300000, 4981), 0.001),
        ("22nm", 96, 128, (10.17, 9.12, 90210, 14.42), 0.08),
        ("45nm", 108, 64, (29.45, 24.16, 371500, 2.83), 0.08),
        ("32nm", 768, 192, (93.91, 81.78, 1427000, 30.94), 0.08),
    ],
)
def test_sram_agrees_with_cacti(technology, kib, bits, cacti, tolerance):
    # At 1 MHz, a microwatt is a picojoule a cycle.
    level = cl.Level("Buffer", kib * KIB, block=bits // 8)
    assert figures(level, technology, clock_hz=1e6) == pytest.approx(cacti, rel=tolerance)


def test_logic_has_aladdins_figures_at_the_node():
    design = priced(cl.Level("Register", 16, 16), "32nm", mac=cl.Mac(sum_bits=24), vector=cl.VectorUnit(4))
    energy, area = 0.7588, 0.6677
    register, mac = design.levels[1], design.mac
    assert (register.read_pj, register.area_um2) == pytest.approx((16 * 0.009 * energy, 16 * 5.98 * area))
    assert mac.energy_pj == pytest.approx((12.68 / 16 + 0.21 * 0.75) * energy)
    assert mac.area_um2 == pytest.approx((6350 / 16 + 278 * 0.75) * area)
    assert mac.leak_pj == pytest.approx((80 / 16 + 2.3 * 0.75) * energy / 1000)
    assert design.vector == cl.VectorUnit(4, mac.energy_pj, mac.area_um2, mac.leak_pj)


def test_dram_has_an_energy_and_no_area():
    assert priced(cl.Level("Buffer", KIB)).levels[0] == cl.Level("DRAM", block=4, read_pj=256, write_pj=256)
    assert figures(cl.Level("Stacked", 2**35, dram=True)) == [64, 64, None, None]


def test_a_cluster_is_one_wide_array_whose_area_is_shared():
    read, write, area, leak = figures(cl.Level("Whole", 64 * KIB, block=16))
    shared = figures(cl.Level("Part", 16 * KIB, block=4, cluster=4))
    assert shared == pytest.approx([read, write, area / 4, leak / 4])


def test_leakage_is_a_power():
    level = cl.Level("Buffer", KIB)
    assert figures(level) == figures(level, clock_hz=1e9)
    assert figures(level, clock_hz=2.5e8)[3] == pytest.approx(4 * figures(level)[3])


def test_own_figures_win_over_macros_and_those_over_the_technology():
    plain = cl.Level("Buffer", KIB)
    level = replace(plain, read_pj=0, macros=(cl.Macro(2 * KIB, read_pj=5, area_um2=7),))
    assert figures(level) == [0, figures(plain)[1], 7, figures(plain)[3]]
    design = priced(level)
    assert (design.technology, design.levels[1].macros) == (None, ())
    assert design.priced is design


@pytest.mark.parametrize("capacity", [0, None])
def test_a_level_that_is_no_array_gets_no_figures(capacity):
    assert figures(cl.Level("Bus", capacity)) == [None] * 4


@pytest.mark.parametrize("technology", TECHNOLOGIES)
def test_no_figure_falls_as_an_array_grows(technology):
    rng = random.Random(technology)
    for _ in range(300):
        width = round(2 ** rng.uniform(0, 14))
        bits = round(2 ** rng.uniform(0, 36))
        less, more = (array(technology, each, width) for each in (bits, round(bits * rng.uniform(1, 3))))
        assert all(0 < low <= high * (1 + 1e-12) for low, high in zip(less, more, strict=True))


def test_an_array_wider_than_the_table_is_several_side_by_side():
    one = array("22nm", 1024 * KIB, 4096)
    assert array("22nm", 4096 * KIB, 16384) == pytest.approx([4 * figure for figure in one])
