"""Fused and unfused plans of least energy against AccelForge's, from tests/reference."""

import functools
import math

import pytest
from baselines import accesses_of, fusion_cases, inputs_of

import cosa_lattice as cl

CASES = {case["name"]: case for case in fusion_cases()}
FUSED = [name for name, case in CASES.items() if case["accelforge"].get("fused")]
UNFUSED = [name for name, case in CASES.items() if case["accelforge"].get("unfused")]
BLOCK = "block-flat-1024KiB"


@functools.cache
def scheduled(name, gap=None):
    return cl.schedule(inputs_of(CASES[name]), fuse=True, objective="energy", gap=gap, jobs=1)


def drain_reads_pj(case, run):
    """What AccelForge charges to read outputs as they leave a level, from its own counts."""
    _, buffer, *registers = case["accelerator"]["levels"]
    counts = run.get("accesses")
    if not counts:
        # Only the network's output is written to DRAM.
        _, indices = accesses_of(case["einsums"][-1])[0]
        return math.prod(case["sizes"][index] for index in indices) * buffer["read_pj"]
    energy = run["dram_words_written"] * buffer["read_pj"]
    for register in registers:
        for einsum in case["einsums"]:
            output, _ = accesses_of(einsum)[0]
            # What is written to the buffer comes either from DRAM or from the registers.
            words = counts[f"Buffer/{output}/write"] - counts.get(f"DRAM/{output}/read", 0)
            energy += words * register["read_pj"]
    return energy


@pytest.mark.parametrize("name", FUSED)
def test_fused_energy_is_within_one_per_cent_of_accelforge(name):
    theirs, ours = CASES[name]["accelforge"]["fused"], scheduled(name)
    assert ours.network.status == "optimal"
    assert ours.energy_pj <= 1.01 * theirs["energy_pj"]
    assert ours.network.bound <= theirs["energy_pj"] - drain_reads_pj(CASES[name], theirs)


@pytest.mark.parametrize("name", [name for name in FUSED if name != BLOCK])
def test_the_fused_optimum_is_accelforges_but_for_drain_reads(name):
    theirs, ours = CASES[name]["accelforge"]["fused"], scheduled(name, gap=0)
    assert (ours.dram_words, ours.cycles) == (theirs["dram_words"], theirs["cycles"])
    assert ours.energy_pj == theirs["energy_pj"] - drain_reads_pj(CASES[name], theirs)


@pytest.mark.parametrize("name", UNFUSED)
def test_the_unfused_optimum_is_accelforges_but_for_drain_reads(name):
    theirs, ours = CASES[name]["accelforge"]["unfused"], scheduled(name, gap=0).unfused
    assert (ours.dram_words, ours.cycles) == (theirs["dram_words"], theirs["cycles"])
    assert ours.energy_pj == theirs["energy_pj"] - drain_reads_pj(CASES[name], theirs)


def test_the_block_reads_its_input_once_where_accelforge_reads_it_six_times():
    theirs, ours = CASES[BLOCK]["accelforge"]["fused"], scheduled(BLOCK, gap=0)
    activations, weights = 512 * 768, 4 * 768 * 768 + 2 * 768 * 3072
    assert theirs["accesses"]["DRAM/X/read"] == 6 * activations
    assert ours.dram_words == activations + weights + activations
    assert ours.cycles == theirs["cycles"]
    spared = 5 * activations * (100 + 0.125)  # a DRAM read and a fill
    assert ours.energy_pj == theirs["energy_pj"] - drain_reads_pj(CASES[BLOCK], theirs) - spared


def test_the_funnel_needs_a_group_within_a_group():
    (outer,) = scheduled("funnel-flat-48KiB").groups
    assert outer.loops
    assert any(inner.loops for inner in outer.groups)
