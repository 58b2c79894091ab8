"""A fused search that is cut short, or that cannot start, still says only what is true."""

import os
import signal

import pytest
from fake_clock import fake_clock

import cosa_lattice as cl
from cosa_lattice import limits
from cosa_lattice.scheduling.fusion import solve

BLOCK = {"layer": ["stage2_expand", "stage2_depthwise", "stage2_project"]}


def fused(**options):
    return cl.schedule("tpu", "mobilenet-v2", fuse=True, jobs=1, **BLOCK | options)


@pytest.fixture(scope="module")
def best():
    return fused().network


def assert_honest(result, best):
    network = result.network
    assert result.complete
    assert best.bound <= network.objective_value <= result.unfused.energy_pj * result.unfused.cycles
    assert 0 < network.bound <= best.objective_value
    assert (network.status == "optimal") == (network.gap <= 0.01)


@pytest.mark.parametrize("seconds", [0, 300, 10_000])
def test_a_time_limit_leaves_a_whole_plan_and_a_true_bound(best, seconds):
    with fake_clock():
        result = fused(time_limit=seconds)
    assert_honest(result, best)
    assert result.network.status == "optimal" or any(
        "time limit was reached" in note for note in result.notes
    )


@pytest.mark.parametrize("calls", [1, 4, 5])
def test_ctrl_c_leaves_the_best_so_far(best, calls):
    left = iter(range(calls - 1, -100, -1))

    def progress(done, total):
        if next(left) == 0:
            os.kill(os.getpid(), signal.SIGINT)

    result = fused(progress=progress)
    assert result.interrupted
    assert_honest(result, best)


def test_a_search_with_no_time_limit_has_a_limit_of_effort(best, monkeypatch):
    monkeypatch.setattr(solve, "_SOLVES_FOR_EACH_SHAPE", 0)
    result = fused()
    assert_honest(result, best)
    assert any("limit of effort" in note for note in result.notes)


def test_a_search_of_the_unfused_network_says_why_it_ended(monkeypatch):
    monkeypatch.setattr(solve, "_SOLVES_FOR_EACH_SHAPE", 0)
    result = cl.schedule("tpu", "resnet18", layer=["conv1", "fc"], whole_network=True, jobs=1)
    assert result.network.status == "feasible"
    assert any("limit of effort" in note for note in result.notes)


def test_layers_that_ctrl_c_leaves_unsolved_borrow_a_mapping():
    def progress(done, total):
        if done == 1:
            os.kill(os.getpid(), signal.SIGINT)

    layers = {"layer": ["res2_3x3", "res3_3x3", "res4_3x3"]}
    result = cl.schedule("tpu", "resnet18", whole_network=True, jobs=1, progress=progress, **layers)
    assert sorted(layer.status for layer in result.layers) == ["feasible", "feasible", "optimal"]
    assert all(layer.cost.utilisation == 1 for layer in result.layers)


def test_a_size_that_padding_would_help_is_named():
    layers = [{"name": "a", "gemm": {"M": 64, "K": 64, "N": 509}}]
    layers += [{"name": "b", "gemm": {"M": 64, "K": 509, "N": 64}, "reads": "a"}]
    notes = cl.schedule("tpu", {"layers": layers}, fuse=True, jobs=1).notes
    assert [note for note in notes if "N=509 up to" in note and "round that size up" in note]


def test_a_concatenation_is_named():
    layers = [{"name": name, "gemm": {"M": 4, "K": 4, "N": 4}} for name in "ab"]
    layers += [{"name": "c", "gemm": {"M": 4, "K": 8, "N": 4}, "reads": ["a", "b"]}]
    notes = cl.schedule("tpu", {"layers": layers}, fuse=True, jobs=1).notes
    assert [note for note in notes if note.startswith("c: an input goes through DRAM")]


@pytest.mark.parametrize(("word", "crossed"), [("softmax", True), ("layernorm", False)])
def test_only_a_softmax_can_be_online(word, crossed):
    layers = [
        {"name": "a", "gemm": {"M": 1, "K": 2, "N": 512}},
        {"name": "b", "elementwise": word, "across": "N", "reads": "a"},
        {"name": "c", "gemm": {"M": 1, "K": 512, "N": 2}, "reads": "b"},
    ]
    levels = [{"name": "DRAM"}, {"name": "Buffer", "capacity": "64 B"}]
    problem = {"accelerator": {"levels": levels}, "layers": layers}
    result = cl.schedule(problem, fuse=True, online_softmax=True, objective="energy", jobs=1)
    assert (len(result.groups) == 1) == crossed


def test_no_softmax_is_online_under_a_sum_over_several_of_its_rows():
    sizes = {"h": 2, "p": 256}
    layers = [
        {"name": "a", "einsum": "S[h,p] += Q[h,e] * K[p,e]", "sizes": sizes | {"e": 2}},
        {"name": "b", "einsum": "A[h,p] = S[h,p]", "sizes": sizes, "elementwise": "softmax"},
        {"name": "c", "einsum": "O[f] += A[h,p] * V[h,p,f]", "sizes": sizes | {"f": 2}},
    ]
    problem = {"accelerator": {"levels": [{"name": "DRAM"}, {"name": "Buffer", "capacity": "64 B"}]}}
    result = cl.schedule(
        problem, {"layers": layers}, fuse=True, online_softmax=True, objective="energy", jobs=1
    )
    assert len(result.groups) == 3


def test_processes_give_the_same_plan():
    assert (
        fused(objective="energy").groups
        == cl.schedule("tpu", "mobilenet-v2", fuse=True, jobs=2, objective="energy", **BLOCK).groups
    )


@pytest.mark.parametrize(
    "options",
    [
        {"pad": True},
        {"pareto": True},
        {"max_cycles": 9},
        {"max_energy": 9},
        {"objective": "cosa"},
        {"export": "m.lp"},
    ],
    ids=str,
)
def test_options_for_single_layers_are_refused(options):
    with pytest.raises(cl.InputError, match=r"leave them out|true cost|formulate_fusion"):
        fused(**options)


def test_an_online_softmax_needs_fusion():
    with pytest.raises(cl.InputError, match="add --fuse"):
        cl.schedule("tpu", "bert-base", online_softmax=True)


def test_too_many_layers_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "FUSED_LAYERS", 2)
    with pytest.raises(cl.InputError, match="layers to fuse"):
        fused()


@pytest.mark.parametrize(
    ("design", "options", "words"),
    [
        ("gemmini", BLOCK, "keep outputs out of Scratchpad"),
        ("tpu", {"layer": ["conv2"]}, "No layer reads another's output"),
        ({"accelerator": {"levels": [{"name": "DRAM"}]}}, BLOCK, "no level on chip"),
    ],
)
def test_a_note_says_why_nothing_is_fused(design, options, words):
    result = cl.schedule(design, "mobilenet-v2", fuse=True, jobs=1, objective="energy", **options)
    assert [note for note in result.notes if words in note]
    assert result.network.status == "optimal" and all(len(group.layers) == 1 for group in result.groups)


def test_a_layer_with_no_mapping_leaves_no_plan():
    rule = cl.Factor("Buffer", "spatial", "K", 5)
    result = cl.schedule("tpu", "mobilenet-v2", rule, fuse=True, jobs=1, **BLOCK)
    assert (result.network.status, result.groups, result.unfused) == ("infeasible", (), None)


def test_a_run_with_no_plan_does_not_take_its_layers_bounds_for_the_networks():
    # With no time, no mapping that fills the array is found. A fused plan may beat the layers' bounds.
    inputs = "tpu", "mobilenet-v2", cl.MinUtilisation(0.2)
    options = {"objective": "energy", "jobs": 1, **BLOCK}
    plain = cl.schedule(*inputs, time_limit=0, **options).network
    assert plain.status == "time_limit" and plain.bound > 0
    assert cl.schedule(*inputs, time_limit=0, fuse=True, **options).network == cl.NetworkBound("time_limit")
