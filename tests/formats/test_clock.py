"""A clock: bandwidths a second, and results in seconds, watts and tokens a second."""

import math
import random
from dataclasses import replace
from fractions import Fraction

import pytest

import cosa_lattice as cl
from cosa_lattice.formats.native.accelerator import to_native
from cosa_lattice.reports.formatting import prefixed
from cosa_lattice.scheduling.cost.model import bandwidth_cycles
from cosa_lattice.sweeps.keys import accelerator_digest

EINSUM = "B[m] += A[m] * W[m]"
LAYERS = {"layers": [{"name": f"m{m}", "einsum": EINSUM, "sizes": {"m": m}} for m in (400, 600)]}
RATES = ("power_watts", "tokens_per_second", "inferences_per_second")


def design(clock="1 GHz", bandwidth="1.5 GB/s", word_bits=8):
    dram = {"name": "DRAM", "read_pj": 1, "write_pj": 1, "fanout": 4, "shared_bandwidth": bandwidth}
    keys = {"clock": clock, "word_bits": word_bits, "levels": [dram], "mac": {"energy_pj": 1}}
    return cl.load({"accelerator": keys}).accelerator


@pytest.mark.parametrize(
    ("clock", "bandwidth", "word_bits", "words"),
    [
        ("1 GHz", "25.6 GB/s", 8, 25.6),
        ("1000MHz", "25600MB/s", 16, 12.8),
        ("800 mhz", "25.6 GBps", 8, 32),
        ("1e9 Hz", "100 Gb/s", 8, 12.5),
        ("1 GHz", "100 Gbit/s", 4, 25),
        ("1 GHz", "1 GiB/s", 8, 1.073741824),
        ("2 GHz", "1 TB/s", 8, 500),
        ("32.768 kHz", "64 KiB / s", 8, 2),
        ("2 GHz", 25.6, 8, 25.6),
        (None, "1/4", 8, 0.25),
    ],
)
def test_a_bandwidth_becomes_words_a_cycle(clock, bandwidth, word_bits, words):
    assert design(clock, bandwidth, word_bits).levels[0].shared_bandwidth == words


@pytest.mark.parametrize("seed", range(40))
def test_cycles_are_those_of_the_exact_ratio_and_the_design_is_written_back(seed):
    rng = random.Random(seed)
    mhz, mb = rng.randint(1, 4000), rng.randint(1, 10**6)
    accelerator = design(f"{mhz} MHz", f"{mb} MB/s")
    for words in (mb, 1000 * mb, rng.randint(1, 10**9)):
        cycles = bandwidth_cycles(accelerator.levels[0], 8 * words, 0)
        assert cycles == {"shared": math.ceil(Fraction(words * mhz, mb))}
    accelerator = replace(accelerator, clock_hz=10 ** rng.uniform(0, 11))
    assert cl.load({"accelerator": to_native(accelerator)}).accelerator == accelerator


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"clock": None}, "shared_bandwidth of level DRAM.*needs a clock"),
        *(({"clock": each}, "no clock rate") for each in (800, "0 GHz", "-1 GHz", "1 ns", True, [1], "fast")),
        *(
            ({"bandwidth": each}, "B is bytes")
            for each in ("8 gb/s", "8 GB", "0 GB/s", "-1 GB/s", "GB/s", [1])
        ),
        ({"word_bits": 0}, "word_bits"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(cl.InputError, match=message):
        design(**given)


@pytest.mark.parametrize("hz", [0, -1, math.inf, math.nan, "1 GHz"])
def test_a_bad_clock_in_python(hz):
    with pytest.raises(cl.InputError, match="clock_hz"):
        replace(design(), clock_hz=hz)


def test_results_come_in_seconds_watts_and_rates(tmp_path):
    # 1,000 MACs move 3,000 words, which at 1.5 a cycle take 2 us. They take 4,000 pJ, so 2 mW.
    schedule = replace(cl.schedule(design(), LAYERS, jobs=1), tokens=8, inferences=2)
    expected = dict(zip(("latency_seconds", *RATES), (2e-6, 2e-3, 4e6, 1e6), strict=True))
    document = schedule.to_dict()
    assert {key: document["total"][key] for key in expected} == pytest.approx(expected)
    assert {key: getattr(schedule, key) for key in expected} == pytest.approx(expected)
    assert (document["clock_hz"], document["layers"][0]["latency_seconds"]) == pytest.approx((1e9, 8e-7))
    schedule.save_report(tmp_path / "page.html")
    for text in (str(schedule), (tmp_path / "page.html").read_text()):
        assert "Time at 1 GHz: 2 us, at a mean power of 2 mW" in text
        assert "4,000,000 tokens a second" in text and "Network EDP: 8,000,000" in text
    assert "1,000,000 inferences a second" in str(replace(schedule, tokens=None))


def test_no_rates_without_a_clock_or_from_incomplete_totals():
    schedule = replace(cl.schedule(design(), LAYERS, jobs=1), tokens=8)
    failed = replace(schedule.layers[1], status="time_limit", mapping=None, cost=None, objective_value=None)
    for each in (
        cl.schedule(design(None, 1.5), LAYERS, jobs=1),
        replace(schedule, uncounted=("Custom",)),
        replace(schedule, layers=(schedule.layers[0], failed)),
    ):
        assert [each.to_dict()["total"][key] for key in RATES] == [None] * 3
        assert "a second" not in str(each) and "mean power" not in str(each)


def test_some_layers_of_a_network_are_no_inference():
    assert cl.schedule(design(), LAYERS, layer="m400", jobs=1).inferences_per_second is None


@pytest.mark.parametrize(
    ("amount", "text"),
    [(0.00285696, "2.857 ms"), (0.99999, "1 s"), (1234.5678, "1,235 s"), (5e-10, "0.5 ns")],
)
def test_seconds_are_printed_with_a_prefix(amount, text):
    assert prefixed(amount, "s", largest=1) == text


def test_a_clock_changes_no_key_of_a_stored_solve():
    assert accelerator_digest(design()) == accelerator_digest(design(None, 1.5))
    assert accelerator_digest(design()) != accelerator_digest(design("2 GHz"))


def test_a_sweep_varies_bandwidths_a_second_but_not_the_clock():
    vary = "DRAM.shared_bandwidth=1.5GB/s,3GB/s"
    assert [point.cycles for point in cl.sweep(design(), LAYERS, vary=vary, jobs=1).points] == [2000, 1000]
    with pytest.raises(cl.InputError, match="needs a clock"):
        cl.sweep(design(None, 1), LAYERS, vary=vary, jobs=1)
    for name in ("clock", "accelerator.clock"):
        with pytest.raises(cl.InputError, match="cannot vary the clock"):
            cl.sweep(design(), LAYERS, vary=f"{name}=1GHz,2GHz", jobs=1)


def timeloop_design(outer, inner, variables):
    nodes = [
        {"name": "System", "attributes": outer},
        {"name": "DRAM", "class": "DRAM", "attributes": {"datawidth": 8, "width": 8}},
        {"name": "MAC", "class": "intmac", "attributes": {"datawidth": 8, **inner}},
    ]
    return cl.load({"architecture": {"version": 0.4, "nodes": nodes}, "variables": variables})


KEY = "global_cycle_seconds"


@pytest.mark.parametrize(
    ("outer", "inner", "variables", "hz"),
    [
        ({KEY: "1e-9"}, {}, {}, 1e9),
        ({KEY: 1e-9}, {KEY: KEY}, {}, 1e9),
        ({}, {}, {KEY: 5e-9}, 2e8),
        ({KEY: "1 / rate"}, {}, {"rate": 5e8}, 5e8),
        ({}, {}, {}, None),
    ],
)
def test_timeloops_cycle_gives_the_clock(outer, inner, variables, hz):
    assert timeloop_design(outer, inner, variables).accelerator.clock_hz == hz


@pytest.mark.parametrize("seconds", [2e-9, 0, "must_specify"])
def test_a_timeloop_cycle_that_is_unclear_only_warns(seconds):
    with pytest.warns(cl.InputWarning, match="has no clock"):
        assert timeloop_design({KEY: 1e-9}, {KEY: seconds}, {}).accelerator.clock_hz is None
