import itertools
import subprocess
import sys
from dataclasses import fields

import pytest
from reading import assert_reads_back, problem, refusal, save

from cosa_lattice.formats.loading.builtin import catalogue
from cosa_lattice.formats.loading.load import load
from cosa_lattice.scheduling.data.constraints import Factor, Keep

LAYER = "layers: [{name: NAME, gemm: {M: 2, N: 2, K: 2}}]"
TIMELOOP_LAYER = "problem: {shape: cnn-layer, C: 2, K: 3, N: 1, P: 5, Q: 1, R: 1, S: 1}"


def llama_macs(tokens, context):
    projections = 2 * 4096 * 4096 + 2 * 4096 * 1024 + 3 * 4096 * 14336
    return 32 * tokens * (projections + 2 * context * 4096) + 4096 * 128_256


@pytest.mark.parametrize(
    ("name", "layers", "macs"),
    [
        ("resnet50", 54, 4_089_184_256),
        ("bert-base", 96, 12 * (12 * 512 * 768**2 + 2 * 512**2 * 768)),
        ("llama3-8b-prefill", 32 * 9 + 1, llama_macs(2048, 2048)),
        ("llama3-8b-decode", 32 * 9 + 1, llama_macs(1, 2048)),
    ],
)
def test_built_in_networks(name, layers, macs):
    network = load(name).layers
    assert sum(layer.count for layer in network) == layers
    assert sum(layer.macs * layer.count for layer in network) == macs


@pytest.mark.parametrize(
    ("name", "billions"), [("resnet18", 1.81), ("alexnet", 0.71), ("mobilenet-v2", 0.30)]
)
def test_built_in_networks_have_the_macs_that_torchvision_lists(name, billions):
    assert round(sum(layer.macs * layer.count for layer in load(name).layers) / 1e9, 2) == billions


@pytest.mark.parametrize("name", ["resnet50", "alexnet"])
def test_built_in_networks_have_the_shapes_of_cosas_folders(shared, name):
    def shapes(source):
        return sorted(repr(layer.shape) for layer in load(source).layers for _ in range(layer.count))

    assert shapes(name) == shapes(shared / "public" / "cosa" / f"{name}_graph")


@pytest.mark.parametrize("builtin", catalogue(), ids=lambda builtin: builtin.name)
def test_every_built_in_has_a_summary_and_reads_back(tmp_path, builtin):
    assert builtin.summary
    assert [each.name for each in catalogue()].count(builtin.name) == 1
    assert_reads_back(load(builtin.name), tmp_path)


@pytest.mark.parametrize(
    "source",
    ["timeloop/eyeriss-256.cfg", "timeloop/chen-asplos2014.yaml", "timeloop-exercises/designs/simba_like"],
)
def test_timeloop_designs_read_back_from_the_native_form(shared, tmp_path, source):
    assert_reads_back(load(shared / "public" / source), tmp_path)


def test_the_cube_mesh_gives_each_gpu_four_neighbours():
    assert {len(near) for near in load("cube-mesh").cluster.nodes[0].graph.neighbours} == {4}


def test_inputs_of_every_form_merge_in_any_order(tmp_path):
    rules = "mapspace: {constraints: [{target: DRAM, type: temporal, factors: K=3}]}"
    sources = ["Simba", save(tmp_path, "rules.yaml", rules), save(tmp_path, "one.yaml", TIMELOOP_LAYER)]
    first, *others = [load(*order) for order in itertools.permutations(sources)]
    assert Factor("DRAM", "temporal", "K", 3) in first.accelerator.constraints
    assert [(layer.name, layer.macs) for layer in first.layers] == [("one", 30)]
    assert all(problem(other) == problem(first) for other in others)


def test_library_objects_and_earlier_inputs_are_inputs():
    given = load("simba", "alexnet", "mpcx", {"requests": [{"name": "a", "need": "GROUP(1)"}]})
    assert load(given) == given
    rule = Keep("DRAM", "Inputs")
    again = load(given.layers, rule, given.accelerator, given.cluster.nodes, given.requests)
    assert again.accelerator.constraints == (*given.accelerator.constraints, rule)
    assert problem(again)[1:] == problem(given)[1:]
    assert "no input" in refusal(3).message


def test_a_folder_is_read_in_natural_order_without_results(tmp_path):
    for name in ("l10", "l2", "sub/l1", ".hidden/l3"):
        save(tmp_path, f"{name}.yaml", LAYER.replace("NAME", name))
    save(tmp_path, "result.json", '{"format": 1, "objective": "edp", "layers": [{"status": "optimal"}]}')
    assert [layer.name for layer in load(tmp_path).layers] == ["l2", "l10", "sub/l1"]


def test_a_list_of_layers_says_which_files_count_and_how_often(tmp_path):
    for name in "abc":
        save(tmp_path, f"{name}.yaml", TIMELOOP_LAYER)
    listing = save(tmp_path, "layers.yaml", "[b, a, b]")
    for source in (tmp_path, listing):
        assert [(layer.name, layer.count) for layer in load(source).layers] == [("b", 2), ("a", 1)]


def test_layers_are_picked_by_name():
    assert [layer.name for layer in load("alexnet", layers=["fc6"]).layers] == ["fc6"]
    assert "Did you mean conv" in refusal("alexnet", layers=["cnv1"]).message


def test_a_built_in_name_wins_over_a_folder_with_a_warning(tmp_path, monkeypatch):
    save(tmp_path, "alexnet/a.yaml", LAYER)
    monkeypatch.chdir(tmp_path)
    assert (len(load("alexnet").layers), len(load("./alexnet").layers)) == (8, 1)
    assert "./alexnet" in load("alexnet").warnings[0]


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (["simba", "tpu"], "two accelerators"),
        (["resnet5"], "Did you mean resnet50?"),
        (["x" * 5000], "no such file"),
        ([""], "no such file"),
        ([{"constraints": [{"level": "DRAM"}]}], "need an accelerator"),
        ([{"running": [{"name": "a", "node": "n"}]}], "needs its nodes"),
    ],
)
def test_inputs_that_do_not_go_together(inputs, words):
    assert words in refusal(*inputs).message


def test_a_subclass_is_read_as_its_base_whatever_its_name():
    given = load("simba", "alexnet", "mpcx", {"requests": [{"name": "a", "need": "GROUP(1)"}]})

    def disguised(value, name):
        subclass = type(name, (type(value),), {"__module__": "cosa_lattice.extension"})
        return subclass(**{each.name: getattr(value, each.name) for each in fields(value) if each.init})

    layer, request = disguised(given.layers[0], "Request"), disguised(given.requests[0], "Workload")
    again = load(request, layer)
    assert (again.layers, again.requests) == ((layer,), (request,))
    assert "no input" in refusal(type("Workload", (), {"__module__": "cosa_lattice.extension"})()).message


def test_reading_a_scheduling_problem_imports_nothing_of_allocation():
    program = (
        "import sys, cosa_lattice as cl\n"
        "given = cl.load('simba', 'alexnet')\n"
        "cl.load(given.accelerator, [given.layers], iter(given.layers))\n"
        "print([name for name in sys.modules if 'allocation' in name or name == 'pulp'])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_layer_files_of_one_name_in_two_folders_keep_their_own_counts(tmp_path):
    for folder, listing in (("one", "[a, a, a]"), ("two", "[a]")):
        save(tmp_path, f"{folder}/a.yaml", TIMELOOP_LAYER)
        save(tmp_path, f"{folder}/layers.yaml", listing)
    assert [layer.count for layer in load(tmp_path / "one", tmp_path / "two").layers] == [3, 1]


def test_a_problem_with_no_shape_beside_two_shapes_is_refused():
    def shape(name, output):
        spaces = [
            {"name": "I", "projection": ["A"]},
            {"name": "O", "projection": [output], "read-write": True},
        ]
        return {"shape": {"name": name, "dimensions": ["A", "B"], "data-spaces": spaces}}

    layer = {"problem": {"A": 2, "B": 3}}
    assert list(load(shape("one", "B"), layer).layers[0].output.dimensions) == ["B"]
    assert "add `shape: NAME`" in refusal(shape("one", "A"), shape("two", "B"), layer).message


def test_a_stray_items_key_does_not_make_a_file_kubectls():
    assert "unknown key 'items'" in refusal({"items": [], "nodes": [{"name": "a"}]}).message


def test_an_input_that_is_named_twice_is_read_once(tmp_path):
    path = save(tmp_path, "a.yaml", "layers: [{name: a, gemm: {M: 2, N: 2, K: 2}}]")
    (tmp_path / "link.yaml").symlink_to(path)
    for once, again in ((path, path), (path, tmp_path / "link.yaml"), ("alexnet", "alexnet")):
        inputs = load(once, again)
        assert inputs.layers == load(once).layers
        assert any("named twice" in warning for warning in inputs.warnings)
