"""Exported mappings, read back by us and run by timeloop-model."""

import math
import random
import shutil
import subprocess
from dataclasses import replace

import pytest
from timeloop_figures import counts, read_stats, reference_cases

from cosa_lattice.formats.common.einsum_syntax import einsum
from cosa_lattice.formats.common.layers import conv, with_each
from cosa_lattice.formats.common.output import yaml_text
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.timeloop.mapping_writer import directives
from cosa_lattice.formats.timeloop.window_reuse import window_reuse_notes
from cosa_lattice.formats.timeloop.writer import whole_file
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac
from cosa_lattice.scheduling.data.mapping import LevelMapping, Loop, Mapping
from cosa_lattice.scheduling.evaluate import evaluate_layer

LAYERS = [
    conv("grouped", {"G": 2, "C": 4, "K": 6, "P": 4, "Q": 2, "R": 3}, stride=(2, 1)),
    einsum(
        "scores", "S[head,seq,s2] += Q[head,seq,d] * K[head,s2,d]", {"head": 2, "seq": 8, "s2": 6, "d": 4}
    ),
    einsum("three", "Z[i,j] += A[i,k,l] * B[k,j] * C[l,j]", {"i": 4, "j": 6, "k": 4, "l": 3}),
    einsum("dot", "z[] += x[n,N] * y[n,N]", {"n": 12, "N": 4}),
    einsum("dilated", "O[k,p] += W[k,r] * I[p + 2*r]", {"k": 8, "p": 12, "r": 3}),
]


def random_accelerator(rng, beyond_timeloop):
    def level(name, **given):
        read, write, update = rng.choice([(None, None, None), (1.5, 1.5, None), (2, 3.25, None), (1, 2, 0.5)])
        bandwidth = {f"{rng.choice(['read', 'write', 'shared'])}_bandwidth": rng.choice([None, 0.5, 3])}
        widths = rng.choice([{}, {"Inputs": 4, "Outputs": 32}]) if beyond_timeloop else {}
        energies = {"read_pj": read, "write_pj": write, "update_pj": update}
        return Level(name, block=rng.choice([1, 4]), tensor_bits=widths, **energies, **bandwidth, **given)

    levels = (
        level("DRAM", fanout=rng.choice([(1, 1), (2, 1)])),
        level(
            "L2.buffer", capacity_bits=rng.choice([4096, 4099]), fanout=(4, 2), buffering=rng.choice([1, 2])
        ),
        level(
            "wire",
            capacity_bits=512,
            word_bits=16,
            cluster=rng.choice([1, 4]),
            fanout=rng.choice([(1, 1), (1, 3)]),
        ),
    )
    mac = Mac(energy_pj=rng.choice([None, 0.3, 2]), cycles=rng.choice([1, 4]) if beyond_timeloop else 1)
    return Accelerator("random", levels, mac, narrow_sums=not beyond_timeloop)


def random_mapping(rng, accelerator, layer):
    left, entries = dict(layer.sizes), []

    def take(most):
        loops = []
        for name in rng.sample(list(left), len(left)):
            sizes = [n for n in range(1, min(left[name], most) + 1) if left[name] % n == 0]
            loops.append(Loop(name, sizes[-1] if most == math.inf else rng.choice(sizes[:2])))
            left[name] //= loops[-1].size
            most = most if most == math.inf else most // loops[-1].size
        return tuple(loops)

    for level in reversed(accelerator.levels):
        outermost = level is accelerator.levels[0]
        x, y = take(level.fanout[0]), take(level.fanout[1])
        keeps = tuple(tensor.name for tensor in layer.tensors if outermost or rng.random() < 0.7)
        entries.append(LevelMapping(level.name, keeps, take(math.inf if outermost else 6), x, y))
    return Mapping(tuple(reversed(entries)))


def legal_cases(count, beyond_timeloop):
    rng = random.Random(count)
    while count:
        accelerator, layer = random_accelerator(rng, beyond_timeloop), LAYERS[count % len(LAYERS)]
        if beyond_timeloop and rng.random() < 0.3:
            layer = with_each(layer, "bits", {"Weights": 2})
        mapping = random_mapping(rng, accelerator, layer)
        if cost := evaluate_layer(accelerator, layer, mapping).cost:
            count -= 1
            yield accelerator, layer, mapping, cost


def evaluated(*inputs):
    read = load(*inputs)
    result = evaluate_layer(read.accelerator, read.layers[0], read.mapping)
    assert result.cost, result.reason
    return result.cost


def saved(path, data):
    path.write_text(yaml_text(data))
    return path


def assert_same_figures(found, expected):
    assert list(counts(found).values()) == list(counts(expected).values())
    assert (found.cycles, found.utilisation) == (expected.cycles, expected.utilisation)
    assert found.energy_pj == pytest.approx(expected.energy_pj, rel=1e-12)


def test_s13_both_exports_read_back_to_the_same_figures(tmp_path):
    spanned = 0
    for accelerator, layer, mapping, cost in legal_cases(100, beyond_timeloop=True):
        listed = saved(tmp_path / "map.yaml", {"mapping": directives(accelerator, layer, mapping)})
        assert_same_figures(evaluated(accelerator, layer, listed), cost)
        whole = saved(tmp_path / "whole.yaml", whole_file(accelerator, layer, mapping))
        assert_same_figures(evaluated(whole), cost)
        spanned += any(level.spans_mesh for level in mapping.levels)
    assert spanned > 5


def run_timeloop_model(path):
    program = shutil.which("timeloop-model") or pytest.skip("timeloop-model is not on the PATH")
    done = subprocess.run([program, path.name], cwd=path.parent, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return read_stats(path.parent / "timeloop-model.stats.txt")


def counts_agree(stats, cost, layer):
    """They may differ only as the docs say: now and then Timeloop finds more reuse along a window."""
    theirs, ours = list(stats.levels.values())[::-1], list(counts(cost).values())
    windowed = {tensor.name for tensor in layer.tensors if any(len(axis) > 1 for axis in tensor.axes)}
    for their_level, our_level in zip(theirs, ours, strict=True):
        assert their_level.keys() == our_level.keys()
        for name, expected in their_level.items():
            fewer = name in windowed and all(expected[key] <= our_level[name][key] for key in expected)
            assert fewer or expected == our_level[name]
    return theirs == ours


def test_timeloop_model_gives_our_figures_for_a_whole_file(tmp_path):
    agreed = 0
    for accelerator, layer, mapping, cost in legal_cases(25, beyond_timeloop=False):
        stats = run_timeloop_model(saved(tmp_path / "whole.yaml", whole_file(accelerator, layer, mapping)))
        assert counts_agree(stats, cost, layer) != any(window_reuse_notes(layer, mapping))
        if counts_agree(stats, cost, layer):
            assert stats.cycles == pytest.approx(cost.cycles, abs=1)
            assert stats.dynamic_pj == pytest.approx(cost.energy_pj, rel=1e-4)
            agreed += 1
    assert agreed >= 23


def test_timeloop_model_runs_a_file_that_says_more_than_it_can(tmp_path):
    agreed = 0
    for accelerator, layer, mapping, cost in legal_cases(10, beyond_timeloop=True):
        stats = run_timeloop_model(saved(tmp_path / "whole.yaml", whole_file(accelerator, layer, mapping)))
        agreed += counts_agree(stats, cost, layer)
    assert agreed >= 8


def test_directives_name_every_loop_and_tensor_and_no_fan_out_that_is_absent():
    accelerator = Accelerator("tiny", (Level("DRAM", fanout=(2, 3)), Level("Register", capacity_bits=64)))
    layer = einsum("layer", "O[m] += I[m,k] * W[k]", {"m": 12, "k": 6})
    outer = LevelMapping("DRAM", ("I", "W", "O"), (Loop("m", 4),), (Loop("k", 2),), (Loop("m", 3),))
    mapping = Mapping((outer, LevelMapping("Register", ("W",), (Loop("k", 3),))))
    spatial = {"factors": "m=3 k=2", "permutation": "km", "split": 1, "no_link_transfer": ["I", "W", "O"]}
    assert directives(accelerator, layer, mapping) == [
        {"target": "Register", "type": "bypass", "keep": ["W"], "bypass": ["I", "O"]},
        {"target": "Register", "type": "temporal", "factors": "m=1 k=3", "permutation": "km"},
        {"target": "DRAM", "type": "bypass", "keep": ["I", "W", "O"], "bypass": []},
        {"target": "DRAM", "type": "spatial", **spatial},
        {"target": "DRAM", "type": "temporal", "factors": "m=4 k=1", "permutation": "mk"},
    ]


def test_a_whole_file_says_what_timeloop_cannot_express():
    read = load(reference_cases("timeloop-costs.jsonl")[0]["input"])
    assert "notes" not in whole_file(read.accelerator, read.layers[0], read.mapping)["cosa_lattice"]
    slow = replace(read.accelerator, mac=Mac(cycles=4))
    notes = whole_file(slow, with_each(read.layers[0], "bits", {"Weights": 4}), read.mapping)["cosa_lattice"][
        "notes"
    ]
    assert "timeloop-model counts each element at DRAM as one word, whatever its width" in notes
    assert "timeloop-model counts one cycle for a MAC, not 4" in notes


@pytest.mark.parametrize(("stride", "gaps"), [(2, False), (3, True)])
def test_a_whole_file_warns_of_gaps_in_the_output(stride, gaps):
    layer = einsum("transposed", f"O[{stride}*p + r] += I[p] * W[r]", {"p": 4, "r": 2})
    mapping = Mapping((LevelMapping("DRAM", ("I", "W", "O"), (Loop("p", 4), Loop("r", 2))),))
    assert (
        "notes" in whole_file(Accelerator("one", (Level("DRAM"),)), layer, mapping)["cosa_lattice"]
    ) == gaps
