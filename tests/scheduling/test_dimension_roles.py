"""One product has one cost, however it is written: dataflow constraints bind a dimension by its role."""

import math
from pathlib import Path

import pytest

import cosa_lattice as cl

FAULTS = Path(__file__).parents[1] / "faults" / "costs"
# 12 rows by 8 by 6 columns.
PRODUCTS = [
    {"conv": {"N": 12, "C": 8, "K": 6}},
    {"gemm": {"M": 12, "K": 8, "N": 6}},
    {"einsum": "Y[t,e] += X[t,d] * W[d,e]", "sizes": {"t": 12, "d": 8, "e": 6}},
    {"einsum": "Y[Q,C] += X[Q,D] * W[D,C]", "sizes": {"Q": 12, "D": 8, "C": 6}},
    {"einsum": "Y[b,t,h,e] += X[b,t,d] * W[d,h,e]", "sizes": {"b": 2, "t": 6, "d": 8, "h": 3, "e": 2}},
]
CONVOLUTIONS = [
    {"conv": {"C": 2, "K": 4, "P": 6, "Q": 4, "R": 3, "S": 2}},
    {
        "einsum": "O[f,y,x] += I[c,y+j,x+i] * W[f,c,j,i]",
        "sizes": {"c": 2, "f": 4, "x": 6, "y": 4, "i": 3, "j": 2},
    },
]
POINTWISE = [
    {"conv": {"N": 2, "C": 3, "K": 2, "P": 5, "Q": 7}},
    {"einsum": "O[b,f,h,w] += I[b,c,h,w] * W[f,c]", "sizes": {"b": 2, "c": 3, "f": 2, "w": 5, "h": 7}},
]
# Steps of 2 under a filter of 2 never meet, so each tap is an output channel.
UPSAMPLINGS = [
    {"einsum": "O[2*p+r] += I[c,p] * W[c,r]", "sizes": {"c": 3, "p": 5, "r": 2}},
    {"einsum": "O[p,r] += I[c,p] * W[c,r]", "sizes": {"c": 3, "p": 5, "r": 2}},
]


def mesh(**rules):
    buffer = {"name": "Buffer", "capacity": "1 KiB", "fanout": [4, 4], **rules}
    return {"accelerator": {"levels": [{"name": "DRAM"}, buffer]}}


def best(design, layer, **options):
    return cl.schedule(design, {"layers": [{"name": "layer", **layer}]}, gap=0, **options).layers[0]


@pytest.mark.parametrize("forms", [PRODUCTS, CONVOLUTIONS, POINTWISE])
@pytest.mark.parametrize("design", ["tpu", "gemmini", "eyeriss", FAULTS / "npu.yaml"])
def test_every_way_to_write_a_layer_has_one_optimum(design, forms):
    values = [best(design, form).objective_value for form in forms]
    assert values == pytest.approx([values[0]] * len(forms))


@pytest.mark.parametrize(
    ("rules", "macs_in_use"),
    [
        ({"spatial": {"C": 1, "N": 1, "P": 1, "Q": 1}}, 6),
        ({"spatial": {"C": 1, "N": 1, "P": 1, "K": "<=4"}}, 3),
        ({"spatial": {"reduction": 1, "output_channels": 1, "positions": 4}}, 4),
        ({"spatial": {"M": 1, "K": 4, "N": 1}}, 4),
        ({"spatial": {"C": 1, "P": 1, "M": 2, "N": 1}}, 2),
        ({"spatial": {"positions": 1}, "spatial_order": ["output_channels"], "split": 1}, 12),
    ],
)
def test_a_rule_in_any_vocabulary_binds_the_product_of_a_roles_loops(rules, macs_in_use):
    for form in PRODUCTS:
        assert best(mesh(**rules), form, objective="latency").cost.cycles == 12 * 8 * 6 // macs_in_use, form


def test_timeloops_defaults_for_every_other_dimension_follow_the_roles():
    limit = {"target": "Buffer", "type": "spatial", "factors": "C=2 P=1 M=3", "default_max_factor": 1}
    for form in PRODUCTS:
        result = cl.schedule(mesh(), {"constraints": [limit]}, {"layers": [form]}, objective="latency")
        assert result.cycles == 12 * 8 * 6 // 6, form


def test_a_users_own_letters_bind_as_written():
    assert best(mesh(spatial={"K": 1, "N": 1}), PRODUCTS[1], objective="latency").cost.cycles == 8 * 6
    layer = {"einsum": "Y[T,F] += X[T,D] * W[D,F]", "sizes": {"T": 3, "D": 16, "F": 1}}
    with pytest.warns(cl.InputWarning, match="constraints on S bind nothing"):
        assert best(mesh(spatial={"D": 1, "S": 1}), layer, objective="latency").cost.cycles == 16


def test_a_layer_in_a_convolutions_letters_keeps_them():
    layer = {"einsum": "O[K,P] += A[C,P] * B[K,C] * Scale[K]", "sizes": {"P": 4, "K": 3, "C": 2}}
    rules = {"C": 1, "P": 2, "Q": 1, "R": 1, "K": 3}
    assert best(mesh(spatial=rules), layer, objective="latency").cost.cycles == 24 // 6


def test_a_letter_that_could_be_a_convolutions_or_a_products_is_warned_of():
    with pytest.warns(
        cl.InputWarning, match="K bind the output_channels of layer as_conv and the reduction of"
    ):
        cl.load(mesh(spatial={"K": 1}), FAULTS / "gemm-or-conv.yaml")
    read = cl.load(mesh(spatial={"K": 1, "C": 2}), FAULTS / "gemm-or-conv.yaml")
    assert read.warnings == ()
    assert any(note.endswith("K is N, C is K.") for note in read.notes)


def test_a_misspelt_role_is_refused():
    with pytest.raises(cl.InputError, match="Did you mean reduction"):
        cl.load(mesh(spatial={"reductions": 1}), {"layers": PRODUCTS[:1]})


def test_the_tpu_cannot_sum_across_its_columns():
    as_conv, as_gemm = cl.schedule("tpu", FAULTS / "gemm-or-conv.yaml").layers
    assert as_conv.cost.utilisation == as_gemm.cost.utilisation == 8 / 32


def test_gemmini_has_only_output_channels_across_columns():
    # Two output channels, by four input channels and three filter taps down each column.
    assert cl.schedule("gemmini", FAULTS / "conv3d.yaml").cycles == 110_592 // (2 * 12) == 4608


@pytest.mark.parametrize(
    ("design", "across", "down"),
    [("tpu", "K", "CRST"), ("gemmini", "K", "CRST"), ("eyeriss", "GKQ", "GKCST")],
)
def test_no_dimension_leaks_onto_an_axis_that_cannot_take_it(design, across, down):
    for name in "NGCKPQDRST":
        layer = {"layers": [{"conv": {"P": 1, "D": 1, name: 4}}]}
        levels = cl.schedule(design, layer, objective="latency", gap=0).layers[0].mapping.levels
        for axis, open_to in (("spatial_x", across), ("spatial_y", down)):
            used = math.prod(loop.size for level in levels for loop in getattr(level, axis))
            assert used == 1 or name in open_to, (name, axis)


@pytest.mark.parametrize("form", UPSAMPLINGS)
def test_a_filter_that_is_not_summed_over_is_no_reduction(form):
    design = mesh(spatial={"reduction": 1, "positions": 1})
    assert best(design, form, objective="latency").cost.cycles == 3 * 5


def test_a_letter_that_binds_one_layer_and_not_the_next_gets_a_warning():
    layers = {"layers": [{"name": "first", **PRODUCTS[0]}, {"name": "second", **PRODUCTS[2]}]}
    with pytest.warns(cl.InputWarning, match="output_channels of layer first, and nothing in layer second"):
        cl.load(mesh(spatial={"K": 1}), layers)


@pytest.mark.parametrize("einsum", ["O[k,p] += W[k,r] * X[p,r]", "O[k,p] += A[k,r] * B[p+r]"])
def test_weights_that_come_first_get_a_warning_where_the_design_tells_them_apart(einsum):
    layers = {"layers": [{"name": "layer", "einsum": einsum, "sizes": {"k": 2, "p": 4, "r": 3}}]}
    with pytest.warns(cl.InputWarning, match="write it second or call it Weights"):
        cl.load("tpu", layers)
    assert cl.load(mesh(), layers).warnings == ()
