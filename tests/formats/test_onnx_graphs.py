"""Functions, subgraphs, computed shapes and symbolic sizes, in ONNX's text form."""

import json
import random
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from command_line import run, run_json
from onnx.reference import ReferenceEvaluator
from reading import refusal

import cosa_lattice as cl
from cosa_lattice.formats.loading.load import load

FAULTS = Path(__file__).parents[1] / "faults" / "onnx"
pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def model(inputs, body, functions="", opset=18, stated=""):
    head = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "mine": 1]>'
    stated = stated and f"<{stated}>"
    text = f"{head} g ({inputs}) => (float[] y) {stated} {{ {body} }} {functions}"
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    return "m.onnx"


def macs(path, **dims):
    inputs = load(path, dims=dims)
    assert (inputs.warnings, inputs.uncounted) == ((), ())
    return sum(layer.macs * layer.count for layer in inputs.layers)


def ints(name, *values):
    return f"{name} = Constant <value_ints = {list(values)}> ()\n"


@pytest.mark.parametrize(
    ("name", "dims", "right"),
    [
        ("function_default_attribute", {}, 64),
        ("gap_channels_last", {}, 40),
        ("qlinearconcat", {}, 576),
        ("qgemm_float_out", {}, 112),
        ("fusedmatmul", {}, 100),
        ("ms_dequantize", {}, 64),
        ("ein_diag", {}, 5),
        ("shape_via_Abs", {"batch": 2}, 256),
        ("function_opset18", {}, 256),
        ("dyn_time_major", {"T": 7}, 224),
        ("attention23", {}, 6144),
        ("gqa_downstream", {}, 6144),
    ],
)
def test_models_that_were_misread(name, dims, right):
    assert macs(FAULTS / f"{name}.onnx", **dims) == right


@pytest.mark.parametrize(
    ("name", "node", "counted"),
    [
        ("epcontext", "EPContext_1", 128),
        ("if_custom", "If_1", 128),
    ],
)
def test_a_skipped_node_that_computes_is_warned_of(name, node, counted):
    shown = run_json("show", FAULTS / f"{name}.onnx")
    assert (shown["total"]["macs"], shown["total"]["complete"]) == (counted, False)
    assert [node in warning for warning in shown["warnings"]] == [True]


def test_no_result_of_such_a_model_is_complete():
    inputs = ("tpu", FAULTS / "epcontext.onnx")
    printed = run("schedule", *inputs, "--jobs", "1", "--out", "out").stdout
    assert "Not complete: this leaves out 1 node that may compute (EPContext_1)" in printed
    stored = json.loads(Path("out/schedule.json").read_text())
    for document in (stored, run_json("evaluate", *inputs, "out/schedule.json")):
        assert (document["total"]["complete"], document["uncounted"]) == (False, ["EPContext_1"])
    assert not cl.sweep("tpu", cl.load(inputs[1]), vary="DRAM.read_bandwidth=8", jobs=1).complete
    assert cl.evaluate(*inputs, "out/schedule.json", layer="MatMul_0").complete


FUNCTIONS = """
<domain: "mine", opset_import: ["": 11]>
Inner <s: ints = [2, 2], d> (a, w, b) => (r) {
    u = Unsqueeze <axes = [0]> (a)
    [conv] r = Conv <strides: ints = @s, dilations: ints = @d> (u, w, b)
}
<domain: "mine", opset_import: ["": 18, "mine": 1]>
Outer <t> (a, w) => (r) { r = mine.Inner <s: ints = @t> (a, w) }
<domain: "mine", opset_import: ["": 18, "mine": 1]>
Wide <t: ints = [4, 4]> (a, w) => (r) { r = mine.Outer <t: ints = @t> (a, w) }
"""


@pytest.mark.parametrize(
    ("call", "side"),
    [("Inner", 4), ("Inner <s = [1, 1]>", 7), ("Outer", 4), ("Outer <t = [3, 3]>", 3), ("Wide", 2)],
)
def test_a_function_has_its_own_opset_and_default_attributes(call, side):
    path = model("float[1,8,8] x, float[1,1,2,2] w", f"y = mine.{call} (x, w)", FUNCTIONS)
    assert macs(path) == side * side * 4


def test_each_call_names_its_layers_as_onnx_s_inliner_does():
    body = "z = mine.Outer (x, w) y = mine.Inner (x, w)"
    layers = load(model("float[1,8,8] x, float[1,1,2,2] w", body, FUNCTIONS)).layers
    assert [layer.name for layer in layers] == ["conv__2", "conv__3"]


def test_a_function_that_calls_itself_is_refused():
    function = '<domain: "mine", opset_import: ["mine": 1]> F (a) => (r) { r = mine.F (a) }'
    assert "nested functions" in refusal(model("float[2] x", "y = mine.F (x)", function)).message


SQUARE = "float[2,3] x, float[3,3] w, float[3,5] v, bool c, int64 n"
BRANCHES = """r = If ({}) <
    then_branch = t () => (float[] a) {{ a = MatMul (x, w) }},
    else_branch = e () => (float[] b) {{ b = Identity (x) }}>
y = MatMul (r, v)"""
LOOP = """four = Constant <value_int = 4> ()
r, all = Loop ({}, "", x) <body = b (int64 i, bool go, float[] h) => (bool on, float[] next, float[] each) {{
    on = Identity ({}) each = MatMul (h, w) next = {}
}}>
y = MatMul ({}, v)"""


@pytest.mark.parametrize(("size", "right"), [(6, 18 + 30), (7, 30)])
def test_a_branch_that_a_shape_settles_is_followed(size, right):
    test = f"k = Constant <value_int = {size}> () s = Size (x) same = Equal (s, k) "
    assert macs(model(SQUARE, test + BRANCHES.format("same"))) == right


def test_a_loop_of_a_known_length_counts_its_body_that_often():
    assert macs(model(SQUARE, LOOP.format("four", "go", "Relu (each)", "all"))) == 4 * 18 + 4 * 30


def test_a_scan_counts_its_body_for_each_slice():
    body = """all = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [-1],
        body = b (float[] row) => (float[] out) { out = MatMul (row, w) }> (x) y = MatMul (all, v)"""
    assert macs(model("float[2,7,3] x, float[3,4] w, float[7,5] v", body)) == 7 * 24 + 2 * 4 * 7 * 5


@pytest.mark.parametrize(
    ("body", "uncounted", "why"),
    [
        (BRANCHES.format("c"), ("If_0",), "which branch"),
        (LOOP.format("n", "go", "Relu (each)", "r"), ("Loop_1",), "how often"),
        (LOOP.format("four", "c", "Relu (each)", "all"), ("Loop_1", "MatMul_2"), "how often"),
        (LOOP.format("four", "go", "Concat <axis = 0> (h, each)", "r"), ("Loop_1", "MatMul_2"), "change"),
    ],
)
def test_branches_and_loops_that_data_decides_are_uncounted(body, uncounted, why):
    inputs = load(model(SQUARE, body + " z = MatMul (x, v)"))
    assert inputs.uncounted == uncounted
    assert why in inputs.warnings[0]
    assert {layer.macs for layer in inputs.layers} == {30}


@pytest.mark.parametrize(
    "steps",
    [
        "n = Neg (s) t = Abs (n)",
        ints("two", 2) + "t = Pow (s, two)",
        "zero = Constant <value_int = 0> () t = CumSum (s, zero)",
        ints("two", 2) + "t = Tile (s, two)",
        ints("pads", 1, 0) + "one = Constant <value_int = 1> () t = Pad (s, pads, one)",
        "top = Constant <value_int = 4> () t = Clip (s, , top)",
        "m = ReduceSum (s) t = Concat <axis = 0> (m, s)",
        ints("at", 1, 0) + "t = GatherElements (s, at)",
        "f = CastLike (s, x) r = Sqrt (f) u = Round (r) t = CastLike (u, s)",
        "o = ConstantOfShape <value = int64[1] {1}> (s) z = NonZero (o) t = Shape (z)",
    ],
)
def test_a_computed_shape_is_the_one_that_running_the_model_gives(steps):
    body = f"s = Shape (x) {steps} e = ConstantOfShape (t) f = Flatten <axis = 1> (e)"
    path = model("float[3,5] x", body + ' y = Einsum <equation = "ij,ij->i"> (f, f)')
    (flat,) = ReferenceEvaluator(path).run(["f"], {"x": np.ones((3, 5), np.float32)})
    assert load(path).layers[0].sizes == dict(zip("ij", flat.shape, strict=True))


def test_a_shape_that_is_drawn_at_random_is_unknown():
    body = "r = RandomUniform <shape = [2], low = 3.0, high = 3.9> () t = Cast <to = 7> (r)"
    path = model("float[3,3] x", body + " e = ConstantOfShape (t) y = MatMul (e, x)")
    assert "shapes are unknown, after ConstantOfShape" in refusal(path).message


def test_einsums_have_numpy_s_output_shapes():
    draw = random.Random(0)
    for _ in range(60):
        sizes = dict(zip("abZ", draw.sample([2, 3, 4], 3), strict=True))
        terms = ["".join(draw.choices("abZ", k=draw.randint(1, 3))) for _ in range(2)]
        own = [{index: draw.choice([size, size, 1]) for index, size in sizes.items()} for _ in terms]
        batches = [draw.choice([[], [5], [6, 1]]) for _ in terms]
        shapes = [
            [*batch, *map(size.get, term)] for batch, size, term in zip(batches, own, terms, strict=True)
        ]
        equation = ",".join(f"...{term}" for term in terms) + draw.choice(["", f"->{terms[0][0]}..."])
        inputs = ", ".join(f"float{shape} x{index}" for index, shape in enumerate(shapes))
        body = f'r = Einsum <equation = "{equation}"> (x0, x1) y = Einsum <equation = "...,..."> (r, r)'
        first, second = load(model(inputs, body)).layers
        operands = list(map(np.ones, shapes))
        result = np.einsum(equation, *operands)
        assert first.macs == result.sum()
        assert [size for size in second.sizes.values() if size > 1] == [
            size for size in result.shape if size > 1
        ]


def test_a_stated_shape_is_taken_until_one_proves_wrong():
    body = "a = MatMul (x, w) b = mine.Magic (a) y = MatMul (b, w)"
    path = model("float[batch,3] x, float[3,3] w", body, stated="float[1,3] a, float[1,3] b")
    as_traced, resized = load(path), load(path, dims={"batch": 4})
    assert (len(as_traced.layers), "as the file states them: b." in as_traced.notes[-1]) == (2, True)
    assert resized.uncounted == ("Magic_1", "MatMul_2")


@pytest.mark.parametrize(
    ("source", "stated", "dims", "rows", "warned"),
    [
        ("x", "1", {"batch": 4}, 1, True),
        ("x", "1", {"batch": 3}, 1, True),
        ("x", "1", {"batch": 1}, 1, False),
        ("x", "1", {}, 1, False),
        ("x", "batch", {"batch": 4}, 4, False),
        ("w", "3", {"batch": 4}, 3, False),
    ],
)
def test_a_stated_shape_that_ignores_a_given_size_is_warned_of(source, stated, dims, rows, warned):
    body = f"a = Relu ({source}) b = mine.Magic (a) y = MatMul (b, w)"
    read = load(model("float[batch,3] x, float[3,3] w", body, stated=f"float[{stated},3] b"), dims=dims)
    assert read.layers[0].macs == rows * 3 * 3
    assert any("of b do not follow --dim batch" in each for each in read.warnings) == warned


def test_a_stale_shape_in_a_branch_is_warned_of():
    branch = "t () => (float[] z) <float[1,3] b> { b = mine.Magic (x) z = MatMul (b, w) }"
    body = f"c = Constant <value = bool {{1}}> () y = If (c) <then_branch = {branch}, else_branch = {branch}>"
    read = load(model("float[batch,3] x, float[3,3] w", f"{body} v = MatMul (x, w)"), dims={"batch": 4})
    assert any("do not follow --dim batch" in each for each in read.warnings)


@pytest.mark.parametrize(
    ("axes", "asked"),
    [
        ("N,2", None),
        ("unk__7,2", None),
        ("images,2", None),
        ("?,2", None),
        ("2,batch_size", None),
        ("T,2", "T"),
        ("frames,2", "frames"),
        ("num_nodes,2", "num_nodes"),
        ("N,batch", "N"),
        ("N,B", "N, B"),
        ("?,batch", "x.0"),
        ("N,N", "N"),
        ("batch_times_seq,2", "batch_times_seq"),
    ],
)
def test_only_a_batch_is_taken_as_one(axes, asked):
    path = model(f"float[{axes},3] x, float[3,5] w", "y = MatMul (x, w)")
    if asked:
        assert f"leaves {asked} open" in refusal(path).message
    else:
        assert macs(path) == 30


def test_a_recurrent_operator_s_time_axis_is_no_batch():
    path = model("float[?,1,3] x, float[1,4,3] w, float[1,4,4] r", "y = RNN <hidden_size = 4> (x, w, r)")
    assert "leaves x.0 open" in refusal(path).message


def test_a_cache_may_be_empty_and_a_sum_of_sizes_follows_from_them():
    body = "k = Concat <axis = 0> (old, new) s = MatMul (k, w) u = MatMul (old, w) y = MatMul (mask, s)"
    path = model("float[past,3] old, float[tokens,3] new, float[3,5] w, float[1,total] mask", body)
    stored = onnx.load(path)
    stored.graph.input[3].type.tensor_type.shape.dim[1].dim_param = "past + tokens"
    onnx.save(stored, path)
    shown = run_json("show", path, "--dim", "past=0", "--dim", "tokens=2")
    assert (shown["total"]["macs"], shown["total"]["complete"]) == (2 * 15 + 2 * 5, True)
    assert macs(path, past=4, tokens=2) == 6 * 15 + 4 * 15 + 6 * 5
    assert "a size is 0" in refusal(path, dims={"past": 0, "tokens": 0}).message


def test_damaged_models_are_read_or_refused():
    draw, read = random.Random(0), 0
    sources = [path.read_bytes() for path in sorted(FAULTS.iterdir())]
    for _ in range(400):
        data = bytearray(draw.choice(sources))
        data[draw.randrange(len(data))] = draw.choice([0, 1, 2, 7, 127, 255])
        Path("m.onnx").write_bytes(data)
        try:
            read += bool(load("m.onnx").layers)
        except cl.InputError as error:
            assert error.origin.file == "m.onnx"
    assert 100 < read < 400


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ('y = Conv <auto_pad = "SAME_UPPER", strides = [0, 1]> (x, x)', "a stride is below 1"),
        ("y = ConvTranspose (x, s)", "malformed"),
        ("i = mine.Magic (x) y = MaxUnpool <kernel_shape = [2, 2]> (x, i)", "not modelled"),
    ],
)
def test_a_malformed_window_is_refused(body, why):
    assert why in refusal(model("float[1,1,5,5] x, float s", body)).message
