"""SCALE-Sim's topology tables, and the short forms of a table of layers."""

from pathlib import Path

import pytest
from reading import refusal, save

from cosa_lattice.formats.common.layers import conv
from cosa_lattice.formats.loading.load import load

HEADER = "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides,"
ROW = "a, 11, 21, 3, 5, 2, 6, 2,"
SIZES = {"C": 2, "K": 6, "P": 9, "Q": 5, "R": 5, "S": 3}


@pytest.fixture
def table(tmp_path):
    return lambda *lines: save(tmp_path, "net.csv", "\n".join(lines))


def test_a_convolution_has_scale_sims_macs():
    read = load(Path(__file__).parents[1] / "faults/tables/scalesim-conv.csv")
    assert ([layer.macs for layer in read.layers], read.warnings) == ([6912], ())


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (HEADER, ROW + "#dw"),
        (HEADER.rstrip(","), ROW),
        (HEADER, ROW.rstrip(",")),
        (HEADER.replace(",", "\t"), ROW.replace(",", "\t")),
        (HEADER.replace("Layer name, IFMAP Height", "Layer, IFMAP Width"), "\t" + ROW),
        ("\ufeffNet,Ifmap height,ifmap width,filter height,filter width,channel,num filters,strides,", ROW),
        (HEADER + "batch size,", ROW),
        (HEADER + "Sparsity,", ROW + "1:1,"),
    ],
)
def test_each_spelling_of_the_header(table, header, row):
    read = load(table(header, "", row))
    assert (read.layers, read.warnings) == ((conv("a", SIZES, (2, 2)),), ())


def test_a_window_that_overhangs_counts_as_in_scale_sim(table):
    read = load(table(HEADER, "stem,224,224,7,7,3,64,2,"))
    assert (read.layers[0].sizes["P"], read.layers[0].sizes["Q"]) == (110, 110)
    assert "overhangs" in read.notes[0]


@pytest.mark.parametrize(
    ("header", "row", "layer"),
    [
        (HEADER + "Batch Size,", ROW + "4,", conv("a", SIZES | {"N": 4}, (2, 2))),
        (HEADER, ROW + "4,", conv("a", SIZES | {"P": 5}, (4, 2))),
        (
            HEADER.replace("Strides", "Stride height,Stride width"),
            ROW + "4,",
            conv("a", SIZES | {"P": 5}, (4, 2)),
        ),
        (HEADER, "DP_" + ROW, conv("DP_a", SIZES | {"G": 2, "C": 1}, (2, 2))),
    ],
)
def test_batches_two_strides_and_depthwise_layers(table, header, row, layer):
    assert load(table(header, row)).layers == (layer,)


@pytest.mark.parametrize(
    "lines",
    [(HEADER, ROW + "2:4,"), (HEADER + "Sparsity,", ROW + "1:4,"), ("Layer,M,N,K,Sparsity,", "a,1,2,3,3:4,")],
)
def test_sparsity_is_warned_of(table, lines):
    (warning,) = load(table(*lines)).warnings
    assert "count as dense" in warning


@pytest.mark.parametrize("header", ["Layer,M,N,K,", "Layer Name, M, N, K,", "L,M,N,K,"])
def test_each_spelling_of_a_table_of_products(table, header):
    read = load(table(header, "a,2,3,4,"))
    assert (read.layers[0].name, read.layers[0].sizes, read.warnings) == ("a", {"M": 2, "N": 3, "K": 4}, ())


@pytest.mark.parametrize(
    ("lines", "line", "words"),
    [
        ((HEADER, "a,1,B,1,1,4,4,1,"), 2, "ifmap_width of layer a: give a whole number"),
        ((HEADER, "a,1,1,1,,4,4,1,"), 2, "has no filter_width"),
        ((HEADER, "a,2,2,3,3,4,4,1,"), 2, "passes the input's"),
        ((HEADER, "a,2,2,1,1,4,4,0,"), 2, "1 or more"),
        ((HEADER.replace("Channels,", ""), ROW), 1, "needs the column channels"),
        (("name,C,K,P,Q,stride", 'a,2,3,4,4,"2,1"'), 2, "wstride and hstride"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(table, lines, line, words):
    error = refusal(table(*lines))
    assert error.origin.line == line
    assert words in error.message


def test_channels_alone_make_a_layer(table):
    assert load(table("name,C,K", "fc,5,7")).layers[0].macs == 35


@pytest.mark.parametrize("cell", ['"2,2"', "2x2", '"(2, 2)"', "2"])
def test_a_stride_may_be_written_for_both_axes(table, cell):
    layers = load(table("name,C,K,P,Q,R,S,stride", f"a,2,6,9,5,5,3,{cell}")).layers
    assert layers == (conv("a", SIZES, (2, 2)),)


def test_a_native_stride_with_a_comma_is_told_to_be_a_list():
    assert "[2, 2]" in refusal({"layers": [{"conv": {"C": 1, "K": 1, "stride": "2,2"}}]}).message
