"""Keys that are tied, sizes that vary, and several networks."""

from pathlib import Path

import pytest
from command_line import CHIP, copy, product, run, run_json, write
from sweeping import ENERGY_PJ, LAYERS, cycles, sweep

import cosa_lattice as cl
from cosa_lattice.api.grids import load_grid

LLAMA = {
    "model_type": "llama",
    "hidden_size": 4,
    "intermediate_size": 4,
    "num_attention_heads": 1,
    "num_hidden_layers": 1,
    "vocab_size": 4,
}
BERT = LLAMA | {"model_type": "bert"}
TIED = ("Buffer.fanout", "DRAM.shared_bandwidth")


@pytest.mark.parametrize("tie", [[TIED], TIED, ",".join(TIED), ["dram.shared bandwidth, buffer.fan-out"]])
def test_tied_keys_change_together_and_may_repeat_a_value(tie):
    grid = load_grid(CHIP, LAYERS, vary={TIED[0]: [1, 4, "4x1"], TIED[1]: [1, 6, 12]}, tie=tie).grid
    assert list(grid) == [("1", "1"), ("4", "6"), ("4", "12")]


def test_a_row_of_a_tie_is_taken_once():
    with pytest.warns(cl.InputWarning, match="has 4,6 again, as 4x1,6.0"):
        result = sweep(vary={TIED[0]: [4, 1, "4x1"], TIED[1]: [6, 6, 6.0]}, tie=[TIED])
    assert [point.cycles for point in result.points] == [cycles(4, 6), cycles(1, 6)]
    assert result.to_dict()["ties"] == [list(TIED)]


def test_ties_that_share_a_key_are_one_and_the_limit_counts_after_them():
    a, b, c, d = "DRAM.read_bandwidth", "DRAM.write_bandwidth", *TIED
    vary = dict.fromkeys((a, b, c, d), range(1, 101))
    assert load_grid(CHIP, LAYERS, vary=vary, tie=[(a, b), (c, d)]).grid.size == 100 * 100
    assert load_grid(CHIP, LAYERS, vary=vary, tie=[(a, b), (c, d), (d, a)]).grid.size == 100
    with pytest.raises(cl.InputError, match="too many designs: 1,000,000"):
        load_grid(CHIP, LAYERS, vary=vary, tie=[(a, b)])


@pytest.mark.parametrize(
    "given", [{"vary": "dim.batch=1,3"}, {"vary": {"batch": [1, 3]}}, {"vary": (), "dims": {"batch": [1, 3]}}]
)
def test_a_size_may_be_varied_in_three_ways(given):
    loaded = load_grid(CHIP, LLAMA, **given)
    assert loaded.grid.names == ("dim.batch",)
    for values, batch in zip(loaded.grid, (1, 3), strict=True):
        (network,) = loaded.networks(loaded.grid.dims(values))
        assert network.layers == cl.load(LLAMA, dims={"batch": batch}).layers
        assert (network.tokens, network.inferences) == (512 * batch, batch)


def test_designs_are_compared_only_at_the_same_sizes():
    inputs, first = (write("chip.json", CHIP), write("config.json", LLAMA)), cl.load(LLAMA).layers[0].name
    flags = f"--dim tokens=1,2 --vary Buffer.fanout=1,4 --layer {first} --gap 0 --jobs 1 --out out"
    document = run_json("sweep", *inputs, *flags.split())
    points = document["points"]
    assert [tuple(point["values"].values()) for point in points] == [(f, t) for f in "14" for t in "12"]
    # One token takes less of both figures than two, on any design.
    assert points[2]["cycles"] < points[3]["cycles"] and points[2]["energy_pj"] < points[3]["energy_pj"]
    assert [point["pareto"] for point in points] == [False, False, True, True]


def test_a_shape_that_sizes_leave_alone_is_solved_once():
    sizes = [{"tokens": 1, "past": past} for past in (1, 2)]
    shapes = [{layer.shape for layer in cl.load(LLAMA, dims=each).layers} for each in sizes]
    result = sweep(layers=LLAMA, vary="past=1,2", dims={"tokens": 1}, out=None, clock="1 MHz")
    assert (result.solved, result.reused) == (len(shapes[0] | shapes[1]), len(shapes[0] & shapes[1]))
    for point, each in zip(result.points, sizes, strict=True):
        alone = cl.schedule(cl.load(CHIP, LLAMA, dims=each, clock="1 MHz"), gap=0, jobs=1)
        assert (point.cycles, point.limited_by) == (alone.cycles, alone.limited_by)
        assert point.energy_pj == pytest.approx(alone.energy_pj)
        assert point.tokens_per_second == pytest.approx(1e6 / alone.cycles)
    assert "Tokens/s" in str(result) and str(result).count("Least EDP") == 2
    assert len(cl.plot_sweep(result).lines) == 2


@pytest.mark.parametrize(("weight", "more_cycles"), [(3, 300), (1.1, 110), (0.001, 1), (10**17, 10**19)])
def test_totals_are_weighted_sums(weight, more_cycles):
    other = {"layers": [copy("other", 8) | {"count": 5}, copy("more", 60)]}
    result = sweep(vary="Buffer.fanout=1", networks=[(other, weight)], clock="1 GHz")
    # On one MAC a layer takes a cycle for each MAC, and the shape of size 8 is in both networks.
    (point,) = result.points
    assert (point.cycles, result.solved) == (40 + more_cycles, 3)
    assert point.energy_pj == pytest.approx(ENERGY_PJ + weight * 100 * 301)
    assert point.inferences_per_second == pytest.approx((1 + weight) * 1e9 / (40 + weight * 100))
    assert point.tokens_per_second is None


def test_networks_on_the_command_line():
    write("a=b.json", LAYERS)
    flags = [
        "--network=a=b.json",
        "--network=a=b.json=2.5",
        "--vary=Buffer.fanout=1",
        "--out=out",
        "--jobs=1",
    ]
    document = run_json("sweep", write("chip.json", CHIP), *flags)
    assert [each["weight"] for each in document["networks"]] == [1, 2.5]
    assert document["points"][0]["cycles"] == 140
    failed = run_json("sweep", "chip.json", *flags, "--max-cycles", 8, code=1)
    assert failed["points"][0]["reason"].startswith("a=b.json: large: ")


def test_a_size_a_width_or_a_layer_may_be_that_of_one_network_alone():
    others = [(LLAMA, 2), (BERT, 3)]
    loaded = load_grid(CHIP, LAYERS, vary="past=0,5", networks=others, bits={"cache": 4})
    assert [network.layers for network in loaded.networks({"past": 5})] == [
        cl.load(LAYERS).layers,
        cl.load(LLAMA, dims={"past": 5}, bits={"cache": 4}).layers,
        cl.load(BERT).layers,
    ]
    assert not any("no layer keeps keys" in note for note in loaded.remarks.notes)
    picked = load_grid(CHIP, LLAMA, vary="Buffer.fanout=1", networks=[(LAYERS, 2)], layer="LARGE")
    (network,) = picked.networks({})
    assert ([layer.name for layer in network.layers], network.inferences) == (["large"], None)
    assert any("No layer of inputs is picked" in note for note in picked.remarks.notes)


def test_the_names_of_tensors_join_no_two_networks():
    writer = {"layers": [product("a", 2, 2, 2)]}
    reader = {"layers": [product("b", 3, 3, 3) | {"einsum": "D[m,n] += C[m,k] * E[k,n]"}]}
    loaded = load_grid(CHIP, writer, vary="Buffer.fanout=1", networks=[reader], bits={"weights": 4})
    assert [len(network.graph.nodes) for network in loaded.networks({})] == [1, 1]
    assert not loaded.remarks.warnings


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dim batch=1", "Missing option '--vary'"),
        ("--vary Buffer.fanout=1,2 --tie Buffer.fanout", "two keys or more"),
        (
            "--vary Buffer.fanout=1,2 --tie Buffer.fanout,Buffer.capacity",
            "'Buffer.capacity', which is not varied",
        ),
        ("--vary Buffer.fanout=1,2 --dim batch=1,2,4 --tie Buffer.fanout,batch", "has 2, dim.batch has 3"),
        ("--vary Buffer.buffering=1,2", "The keys are capacity"),
        ("--vary Buffer.overlap=true,false", "The keys are capacity"),
        ("--vary vector.lanes=1,2", "no vector unit"),
        ("--vary Buffer=1,2", "write LEVEL.KEY=A,B,C"),
        ("--vary btch=1,2", "no size of the inputs either. Did you mean batch?"),
        ("--dim batch=1,0", "sets batch to 0"),
        ("--dim batch=1,1.5", "a size is a whole number"),
        ("--dim btch=1,2", "Did you mean batch?"),
        ("--dim batch=1 --vary dim.batch=1,2", "both varied and set"),
        ("--dim batch=1,2 --vary batch=3", "varied twice"),
        ("--dim batch=1,2 --dim batch=4", "given twice"),
        (f"--dim batch={','.join(map(str, range(1, 1002)))}", "too many combinations of sizes"),
        *(
            (f"--dim batch=1,2 --network alexnet={weight}", "a number above 0")
            for weight in (0, -1, "nan", "inf", "")
        ),
        ("--dim batch=1,2 --network simba", "simba has none"),
        ("--dim batch=1,2 --network alexnet --layer nothing", "no layer 'nothing'"),
        ("--dim batch=1,2 --online-softmax", "add --fuse"),
        ("--dim batch=1,2 --fuse --pad", "leave them out"),
        ("--dim batch=1,2 --fuse --objective cosa", "needs a true cost"),
    ],
    ids=lambda text: text[:60],
)
def test_a_bad_grid_is_refused_before_anything_is_written(flags, message):
    inputs = write("chip.json", CHIP), write("config.json", LLAMA)
    assert message in run("sweep", *inputs, *flags.split(), "--out", "out", code=2).stderr
    assert not Path("out").exists()
