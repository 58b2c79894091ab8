"""A fused schedule as JSON, as text and as plots, and costed again by `evaluate`."""

import copy
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import run, run_json, write
from compatibility.samples import FORMAT_1

import cosa_lattice as cl
from cosa_lattice.reports.plots.common import canvas

NAMES = ("<script>", "$x_{$", "last")


def chip(capacity="64 B", **more):
    levels = [
        {"name": "DRAM", "read_pj": 100, "write_pj": 100, "shared_bandwidth": 8},
        {"name": "Buffer", "capacity": capacity, "read_pj": 2, "write_pj": 2},
    ]
    return {"accelerator": {"name": "chip", "levels": levels, "mac": {"energy_pj": 1}, **more}}


def chain(names=("first", "step", "last"), size=128, operation="relu"):
    """Two products with an elementwise layer between them, over one dimension and with no reuse."""
    einsums = "X[m] += A[m] * W[m]", "Y[m] = X[m]", "Z[m] += Y[m] * V[m]"
    layers = [
        {"name": name, "einsum": einsum, "sizes": {"m": size}}
        for name, einsum in zip(names, einsums, strict=True)
    ]
    layers[1]["elementwise"] = operation
    return {"layers": layers}


def plan(names=("first", "step", "last")):
    """The chain under one loop of 8 trips, with the least that a stored plan needs.

    DRAM moves A, W, V and Z once: 512 words at 100 pJ. X and Y are each written to the buffer and read
    once: 512 words at 2 pJ. With 256 MACs that is 52,480 pJ. The one MAC takes 256 cycles.
    """

    def layer(name, in_dram=(), in_buffer=()):
        mapping = [
            {"target": "DRAM", "type": "bypass", "keep": list(in_dram), "bypass": list(in_buffer)},
            {"target": "Buffer", "type": "bypass", "keep": list(in_buffer), "bypass": list(in_dram)},
            {"target": "Buffer", "type": "temporal", "factors": "m=16"},
        ]
        return {"names": [name], "sizes": {"m": 128}, "mapping": mapping if in_dram else None}

    first, step, last = names
    holds = {first: [first], step: [first, step], last: [step]}
    group = {
        "layers": list(names),
        "loops": [{"trips": 8, "dimensions": dict.fromkeys(names, "m")}],
        "groups": [{"layers": [name], "holds": [{"tensor": each} for each in holds[name]]} for name in names],
    }
    layers = [layer(first, "AW", "X"), layer(step), layer(last, "VZ", "Y")]
    return {"format": 1, "objective": "energy", "layers": layers, "groups": [group]}


def blocks(times):
    """A block of two products and a wider one between them, so that each block is a group."""
    inner = [
        {"name": "up", "gemm": {"M": 32, "K": 2, "N": 4}, "reads": "block"},
        {"name": "down", "gemm": {"M": 32, "K": 4, "N": 2}, "reads": "up", "adds": "block"},
    ]
    start = {"name": "tokens", "input": [32, 2]}
    return {"layers": [start, {"name": "block", "repeat": times, "reads": "tokens", "layers": inner}]}


def rows(text):
    return [line.split() for line in str(text).splitlines()]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def solved():
    """Unfused, X and Y also go to DRAM and back, and the elementwise layer passes them through the buffer.

    That is 1,024 words at 100 pJ, 384 at 2 pJ and the MACs: 103,424 pJ. Its 256 words take 32 cycles more.
    """
    return cl.schedule(chip(clock="1 kHz"), chain(), fuse=True, objective="energy", gap=0, jobs=1)


@pytest.fixture(scope="module")
def repeated():
    return cl.schedule(chip("40 B"), blocks(40), fuse=True, objective="energy", jobs=1)


@pytest.fixture
def ax():
    pytest.importorskip("matplotlib")
    return canvas.offscreen_axes()


def test_the_json_has_the_groups_with_their_figures():
    document = cl.evaluate(chip(), chain(), plan()).to_dict()
    (group,) = document["groups"]
    assert (group["energy_pj"], group["cycles"], group["dram_words"]) == (52480, 256, 512)
    assert group["loops"] == plan()["groups"][0]["loops"]
    assert group["on_chip"] == {"first": 128, "step": 128}
    held = {"tensor": "step", "depth": 0, "loaded": False, "sliding": False, "bits": 128}
    assert group["groups"][2]["holds"] == [held]
    keys = ("operation", "macs", "tile", "pinned", "padding_macs", "padded_sizes")
    assert [[layer[key] for key in keys] for layer in document["layers"]] == [
        [None, 128, {"m": 16}, ["X"], 0, None],
        ["relu", 0, {"m": 16}, ["X", "Y"], 0, None],
        [None, 128, {"m": 16}, ["Y"], 0, None],
    ]
    assert document["layers"][1]["mapping"] is None
    assert (document["buffer"], document["online_softmax"], document["unfused"]) == ("Buffer", False, None)


def test_unfused_has_the_keys_of_the_total_and_only_with_fuse(solved):
    document = solved.to_dict()
    total, unfused = document["total"], document["unfused"]
    assert list(unfused) == list(total)
    assert (total["energy_pj"], unfused["energy_pj"], unfused["dram_words"]) == (52480, 103424, 1024)
    assert unfused["inferences_per_second"] == pytest.approx(1000 / 288)
    assert not {"groups", "unfused"} & cl.schedule(chip(), chain(), jobs=1).to_dict().keys()


def test_the_layers_and_the_groups_each_add_up_to_the_total(repeated):
    document = repeated.to_dict()
    for key in ("cycles", "energy_pj", "dram_words"):
        total = pytest.approx(document["total"][key])
        assert sum(layer["count"] * layer[key] for layer in document["layers"]) == total
        assert sum(group[key] for group in document["groups"]) == total


def test_the_report_sets_the_totals_beside_unfused(solved):
    printed = rows(solved)
    assert ["Energy", "52.48", "nJ", "103.42", "nJ", "0.507"] in printed
    assert ["DRAM", "words", "512", "1,024", "0.500"] in printed
    assert ["Time", "at", "1", "kHz", "256", "ms", "288", "ms", "0.889"] in printed
    assert "fused by energy: optimal" in str(solved) and "gap 0.00%" in str(solved)
    assert "Total: 256 MACs, 288 cycles" in str(solved.unfused)


def test_the_report_has_the_groups_as_loops():
    result = cl.evaluate(chip(), chain(), plan())
    assert "\nfor m in [0:8)\n  first  " in str(result)
    assert ["first", "m=16/128", "16", "B", "1", "128", "25,984.00", "256"] in rows(result)
    assert repr(result) == "<FusedSchedule of 3 layers in 1 group on 'chip': 256 cycles, 52.48 nJ>"


def test_a_fused_layer_prints_by_itself():
    result = cl.evaluate(chip(), chain(), plan())
    assert "Tile: m=16/128, in 8 steps" in str(result.layer("first"))
    assert ["DRAM", "16", "16", "-"] in rows(result.layer("first"))
    assert "padding" not in str(result.layer("first"))
    assert "elementwise (relu)" in str(result.layer("step"))
    assert result.layer("step").to_dict()["energy_pj"] == 512
    assert "<table>" in result.layer("step")._repr_html_()


def test_repeated_blocks_are_shown_once(repeated):
    assert " times, to block." in str(repeated)
    table = [row for row in rows(repeated) if row and row[0].endswith((".up", ".down"))]
    assert len(table) <= 12
    assert sum(int(row[-4]) for row in table) == 80


def test_a_result_with_no_plan_prints_and_exits_as_any_other():
    design = chip("1 B")
    design["accelerator"]["levels"][1]["keeps"] = ["Weights", "Inputs", "Outputs"]
    arguments = "schedule", write("in.json", design, blocks(2)), "--fuse", "--jobs", 1
    assert "No result" in run(*arguments, "--out", "out", code=1).stdout
    document = run_json(*arguments, code=1)
    assert (document["groups"], document["unfused"], document["network"]["status"]) == (
        [],
        None,
        "infeasible",
    )
    assert "has no plan" in run("evaluate", "in.json", "out/schedule.json", code=1).stdout


def test_a_saved_plan_costs_the_same_and_has_no_timeloop_files():
    problem = write("in.json", chip("40 B"), blocks(3))
    said = run("schedule", problem, "--fuse", "--jobs", 1, "--out", "out").stderr
    assert "No Timeloop files are written" in said
    assert [path.name for path in Path("out").glob("[!.]*")] == ["schedule.json"]
    stored, again = (
        json.loads(Path("out/schedule.json").read_text()),
        run_json("evaluate", problem, "out/schedule.json"),
    )
    for key in ("layers", "total", "groups", "objective", "notes"):
        assert again[key] == stored[key]


def test_evaluate_loads_no_solver():
    code = (
        "import sys, cosa_lattice as cl; result = cl.evaluate('in.json', 'plan.json'); str(result);"
        "print(result.cycles, {'pulp', 'highspy', 'cosa_lattice.milp'} & sys.modules.keys())"
    )
    write("in.json", chip(), chain()), write("plan.json", plan())
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "256 set()\n"


def edited(*path, to):
    document = part = plan()
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = to
    return document


TRIPS = "groups", 0, "loops", 0, "trips"


@pytest.mark.parametrize(
    ("design", "network", "stored", "reason"),
    [
        (chip("31 B"), chain(), plan(), "at step it holds 256 bits, and the buffer has 248"),
        (chip(), chain(), edited(*TRIPS, to=4), "in the mapping of first"),
        (chip(), chain(), edited(*TRIPS, to=0), "has 0 trips"),
        (chip(), chain(), edited(*TRIPS, to=10**15), "can have up to 128"),
        (chip(), chain(), edited("groups", 0, "groups", 2, "holds", to=[]), "no held tensor"),
        (chip(), chain(), edited("layers", 0, "mapping", to=None), "first has no mapping"),
        (chip(), chain(("a", "b", "c")), plan(), "it has no layer a"),
        (chip(), chain(size=256), plan(), "its layer first has other sizes"),
        (chip(), chain(operation="softmax"), plan(), "cannot share a loop"),
    ],
)
def test_an_illegal_plan_is_infeasible_with_its_reason(design, network, stored, reason):
    arguments = "evaluate", write("in.json", design, network), write("plan.json", stored)
    assert reason in run(*arguments, code=1).stdout
    document = run_json(*arguments, code=1)
    assert document["network"]["status"] == "infeasible"
    assert all(layer["status"] == "infeasible" and reason in layer["reason"] for layer in document["layers"])


def test_an_online_softmax_is_said_to_be_assumed():
    network = chain(operation="softmax")
    network["layers"][2]["einsum"] = "Z[] += Y[m] * V[m]"
    result = cl.schedule(chip(), network, fuse=True, online_softmax=True, objective="energy", jobs=1)
    again = cl.evaluate(chip(), network, result.to_dict())
    assert "An online softmax was assumed, and the plan needs it." in again.notes
    assert not cl.evaluate(chip(), network, result.to_dict() | {"online_softmax": False}).complete


def test_changed_figures_get_one_note(solved):
    dearer = chip()
    dearer["accelerator"]["mac"]["energy_pj"] = 2
    result = cl.evaluate(dearer, chain(), solved.to_dict())
    assert result.energy_pj == 52480 + 256
    (note,) = (note for note in result.notes if "have changed" in note)
    assert "256 cycles and 52,480 pJ" in note


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (edited("groups", to=None), "has no groups"),
        (edited("groups", to=[7]), "a group needs keys and values"),
        (edited("groups", 0, "layers", to=[[]]), "give a name"),
        (edited(*TRIPS, to="many"), "trips of a shared loop: give a whole number"),
        (edited("groups", 0, "loops", 0, "dimensions", to={"first": "m"}), "has no step"),
        (edited("objective", to="cosa"), "no objective to fuse by"),
        (edited("layers", 1, "names", to=["first"]), "two layers have the name"),
    ],
)
def test_a_malformed_plan_is_bad_input(stored, message):
    assert (
        message
        in run("evaluate", write("in.json", chip(), chain()), write("plan.json", stored), code=2).stderr
    )


def test_groups_that_nest_without_end_are_bad_input():
    nest = '[{"layers": ["first"], "groups": ' * 5000 + "[]" + "}]" * 5000
    Path("plan.json").write_text(f'{{"format": 1, "objective": "edp", "layers": [], "groups": {nest}}}')
    assert "nest" in run("evaluate", write("in.json", chip(), chain()), "plan.json", code=2).stderr


def places(value):
    keys = value.keys() if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        if key not in ("levels", "buffers", "traffic"):
            yield from places(value[key])


@pytest.mark.parametrize("seed", range(4))
def test_any_edit_gives_a_result_or_an_input_error(seed):
    rng, problem = random.Random(seed), cl.load(FORMAT_1 / "inputs/network.yaml")
    original = json.loads((FORMAT_1 / "fused/schedule.json").read_text())
    odd = [
        None,
        True,
        False,
        -1,
        0,
        1,
        2,
        4,
        1.5,
        10**400,
        float("nan"),
        "",
        "Q",
        "stem",
        "pool",
        [],
        {},
        [[]],
    ]
    for _ in range(40):
        stored = copy.deepcopy(original)
        found = list(places(stored["groups"] if rng.random() < 0.7 else stored))
        (parent, key), (other, its_key) = rng.choices(found, k=2)
        parent[key] = copy.deepcopy(rng.choice([*odd, *[other[its_key]] * 4]))
        if rng.random() < 0.2:
            del parent[key]
        try:
            result = cl.evaluate(problem, stored)
        except cl.InputError:
            continue
        assert str(result) and json.loads(result.to_json())


def test_sums_that_a_shared_loop_leaves_narrow_are_warned_of_once():
    network, stored = chain(), plan()
    network["layers"][2]["einsum"] = "Z[] += Y[m] * V[m]"
    stored["groups"][0]["holds"] = [{"tensor": "last"}]
    stored["layers"][2]["mapping"][:2] = [
        {"target": "DRAM", "type": "bypass", "keep": ["V"], "bypass": ["Y", "Z"]},
        {"target": "Buffer", "type": "bypass", "keep": ["Y", "Z"], "bypass": ["V"]},
    ]
    design = chip(narrow_sums=True, mac={"energy_pj": 1, "sum_bits": 24})
    said = run("evaluate", write("in.json", design, network), write("plan.json", stored)).stderr
    assert said.count("unfinished") == 1
    assert "warning: last: unfinished 24-bit sums are counted as 8 bits at Buffer" in said


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_graph_tells_edges_on_chip_from_those_through_dram(ax):
    cl.plot_groups(cl.evaluate(chip(), chain(), plan()), ax)
    assert legend(ax) == ["Layer", "Elementwise", "Stays on chip"]
    assert "for m in [0:8)" in [text.get_text() for text in ax.texts]
    bare = chip()
    del bare["accelerator"]["levels"][1]
    apart = cl.plot_groups(cl.schedule(bare, chain(), fuse=True, jobs=1), canvas.offscreen_axes())
    assert legend(apart)[-1:] == ["Comes from DRAM"] and not apart.patches


def test_the_buffer_has_each_tensor_while_its_layers_run(ax):
    cl.plot_buffer_contents(cl.evaluate(chip(), chain(), plan()), ax)
    (held,) = ax.collections
    boxes = [tuple(path.get_extents().bounds) for path in held.get_paths()]
    # The elementwise layer has both tensors, for no cycles.
    assert boxes == [(0, 0, 128, 128), (128, 128, 0, 128), (128, 0, 128, 128)]
    assert legend(ax) == ["Written on chip", "Capacity: 64 B"]


def test_the_bars_of_traffic_add_up_to_the_totals(ax, repeated):
    unfused, fused = cl.plot_dram_traffic(repeated, ax).containers
    assert len(fused) <= 8
    assert sum(bar.get_width() for bar in fused) == repeated.dram_words
    assert sum(bar.get_width() for bar in unfused) == repeated.unfused.dram_words


@pytest.mark.parametrize("name", ["plot_groups", "plot_buffer_contents", "plot_dram_traffic"])
def test_a_plot_says_where_there_is_no_plan(ax, name, solved):
    assert getattr(cl, name)(solved.unfused, ax).texts[0].get_text() == "There is no fused plan."


@pytest.mark.usefixtures("ax")
def test_the_page_keeps_names_as_text():
    cl.evaluate(chip(), chain(NAMES), plan(NAMES)).save_report("page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 6
    assert "<script" not in page and "No result" not in page
    assert page.count("&lt;script&gt;</text>") >= 3 and page.count("$x_{$</text>") >= 3
