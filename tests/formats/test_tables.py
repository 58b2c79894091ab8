import csv
import io
import random
from fractions import Fraction

import pytest
from reading import problem, refusal, save

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.output import csv_text
from cosa_lattice.formats.loading.load import load

TABLES = {
    "layers": (
        [
            ["name", "C", "K", "P", "Q", "R", "S", "M", "N", "stride", "count", "einsum", "sizes"],
            ["stem", 3, 64, 112, 112, 7, 7, "", "", 2, 1, "", ""],
            ["head", "", 2048, "", "", "", "", 4, 1000, "", 3, "", ""],
            ["dot", *[""] * 10, "O[i] += A[i,j] * B[j]", "i=2 j=3"],
        ],
        [
            {"name": "stem", "conv": {"C": 3, "K": 64, "P": 112, "Q": 112, "R": 7, "S": 7, "stride": 2}},
            {"name": "head", "gemm": {"M": 4, "N": 1000, "K": 2048}, "count": 3},
            {"name": "dot", "einsum": "O[i] += A[i,j] * B[j]", "sizes": {"i": 2, "j": 3}},
        ],
    ),
    "nodes": (
        [
            ["name", "devices", "model", "topology", "busy", "cpu", "memory", "rack", "owner"],
            ["a", 8, "MAIA", "ring", "2, 5", 2.125, "64Gi", 1, "x"],
            ["b", 0, "", "", "", 4, "", 2, ""],
        ],
        [
            {"name": "a", "devices": 8, "model": "MAIA", "topology": "ring", "busy": [2, 5]}
            | {"resources": {"cpu": 2.125, "memory": 2**36}, "labels": {"rack": 1, "owner": "x"}},
            {"name": "b", "resources": {"cpu": 4}, "labels": {"rack": 2}},
        ],
    ),
    "requests": (
        [
            ["name", "need", "num_gpu", "gpu_milli", "gpu_spec", "cpu", "count", "priority"],
            ["a", "GROUP(MAIA,2), ARRAY(3)", "", "", "", 0.5, 2, -1],
            ["b", "", 1, 460, "T4|V100|T4", 1, "", ""],
            ["c", "", 8, 1000, "", "", "", ""],
            ["d", "", 0, 0, "", 8, "", ""],
        ],
        [
            {
                "name": "a",
                "need": "GROUP(MAIA,2), ARRAY(3)",
                "resources": {"cpu": 0.5},
                "count": 2,
                "priority": -1,
            },
            {"name": "b", "need": "SHARE(T4|V100,0.46)", "resources": {"cpu": 1}},
            {"name": "c", "need": "GROUP(8)"},
            {"name": "d", "resources": {"cpu": 8}},
        ],
    ),
}


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def decimal_commas(rows):
    return [
        [str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows
    ]


SAVED = {
    "clean": lambda rows: written(rows, lineterminator="\n"),
    "byte-order mark and CRLF": lambda rows: "\ufeff" + written(rows),
    "semicolons and decimal commas": lambda rows: "sep=;\n" + written(decimal_commas(rows), delimiter=";"),
    "tabs": lambda rows: written(rows, delimiter="\t"),
    "all quoted": lambda rows: written(rows, quoting=csv.QUOTE_ALL),
    "loose header": lambda rows: written(
        [[f" {name.replace('_', ' ').upper()} " for name in rows[0]], *rows[1:]]
    ),
    "title and blank rows": lambda rows: written(
        [["Name", "March; draft"], [], rows[0], ["", ""], *rows[1:], []]
    ),
    "row numbers": lambda rows: written([[index or "", *row, ""] for index, row in enumerate(rows)]),
    "repeated header and a total": lambda rows: written(
        [*rows[:2], rows[0], *rows[2:], ["Total", 9], ["Saved today"]]
    ),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("kind", TABLES)
def test_a_table_equals_its_native_form_however_it_is_saved(tmp_path, kind, way):
    rows, entries = TABLES[kind]
    assert problem(load(save(tmp_path, "t.csv", SAVED[way](rows)))) == problem(load({kind: entries}))


@pytest.mark.parametrize(
    ("separator", "cell", "amount"),
    [
        (",", "64,000", 64_000),
        (",", "1,234,567.5", Fraction(2_469_135, 2)),
        (",", "0,125", Fraction(1, 8)),
        (",", "1.500", Fraction(3, 2)),
        (";", "1,500", Fraction(3, 2)),
        (";", "1.234,5", Fraction(2469, 2)),
        (";", "64\u00a0000", 64_000),
        (";", "1,5 Gi", 3 * 2**29),
    ],
)
def test_numbers_as_spreadsheets_write_them(tmp_path, separator, cell, amount):
    path = save(tmp_path, "t.csv", f'name{separator}need{separator}cpu\na{separator}{separator}"{cell}"')
    assert load(path).requests[0].resources == {"cpu": amount}


def test_a_share_may_have_a_decimal_comma(tmp_path):
    (request,) = load(save(tmp_path, "t.csv", "name;need\na;SHARE(T4,0,25)")).requests
    assert request.label == "SHARE(T4,0.25)"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("name;need;cpu\na;;1.500", 2, "write 1500 or 1.5000"),
        ("name\tneed\tcpu\na\t\t1,500", 2, "write 1500 or 1,5000"),
        ("name;need;memory_mib\na;;4\nb;;512.125", 3, "'512.125' is ambiguous"),
        ("name;M;N;K\na;1,000;1;1", 2, "write 1000 or"),
        ("name;need;cpu\na;;1,500\nb;;0.5\nc;;0,5", 2, "both '0.5' on line 3 and '0,5' on line 4"),
        ("name,num_gpu\na,1.500", 2, "give a whole number"),
        ("name,need,cuont\na,,2", 1, "Did you mean count?"),
        ('name,need,model\na,"GROUP(A100,2)",A10', 2, "a model goes inside the need"),
        ("name,need\n\na,GROUP(MAIA,2)", 3, "put quotes"),
        ('name,need,cpu\na,"GROUP(1),1\nb,GROUP(1),1', 2, "a quote opens here"),
        ("name,need,cpu\na,,1\nb,,two", 3, "no quantity"),
        ("name,need,cpu\na,N/A,1\nb,,N/A", 3, "no quantity"),
        ("name,C,K,P\na,,2,7", 2, "needs its channels"),
        ("name,need\na,GROUP(1)\n,GROUP(1)", 3, "no name"),
        ("name,need\na,GROUP(1)\na,GROUP(2)", 3, "duplicate"),
        ("name,need,prioirty\na,,1", 1, "Did you mean priority?"),
        ("name,need,Need\na,,", 1, "two columns"),
        ("name,num_gpu,gpu_milli\na,2,500", 2, "1000 for more"),
        ("name,needs\na,GROUP(1)", 1, "Did you mean need?"),
        ("name,cpu\na,1", 1, "does not say what the table holds"),
        ("name,C,K,H,W,R,S\na,1,1,8,8,3,3", 1, "no P"),
        ("name,M,N,K\na,1,,1", 2, "has no N"),
        ("1,2\n3,4", 1, "no line is a header"),
        ("name,need" + ",x" * 2000, 1, "too many columns"),
        ("name,devices\n" + "n,1\n" * (limits.NODES + 1), None, "too many nodes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_tables_are_refused_with_their_line(tmp_path, text, line, words):
    error = refusal(save(tmp_path, "t.csv", text))
    assert (error.origin.line, words in error.message) == (line, True), error


def test_unread_columns_are_named(tmp_path):
    (warning,) = load(save(tmp_path, "t.csv", "name,need,user\na,GROUP(1),kim")).warnings
    assert warning.endswith("these columns are not read: user")


def test_names_that_look_like_formulas_are_written_as_text_and_read_back(tmp_path):
    text = csv_text(["name", "need", "priority"], [["=1+1", "GROUP(1)", -1]])
    assert text.splitlines()[1] == "'=1+1,GROUP(1),-1"
    assert load(save(tmp_path, "t.csv", text)).requests[0].name == "=1+1"


def test_the_alibaba_trace(shared):
    pods = shared / "public" / "alibaba" / "openb_pod_list_gpuspec33.csv"
    inputs = load(pods, pods.with_name("openb_node_list_gpu_node.csv"))
    assert (len(inputs.cluster.nodes), sum(node.devices for node in inputs.cluster.nodes)) == (1213, 6212)
    assert not inputs.warnings
    for request, row in zip(inputs.requests, csv.DictReader(pods.read_text().splitlines()), strict=True):
        devices = sum(term.fraction if hasattr(term, "fraction") else term.size for term in request.need)
        assert (request.name, devices * 1000) == (row["name"], int(row["num_gpu"]) * int(row["gpu_milli"]))
        assert request.resources.get("memory_mib", 0) == int(row["memory_mib"])
    assert len(load(pods.with_name("openb_pod_list_multigpu50.csv")).requests) == 9061


@pytest.mark.parametrize(
    "header", ["name,num_gpus,gpu_type", "Node Name,GPU Count,GPU Model", "host,num_gpu,model"]
)
def test_usual_names_for_a_nodes_columns(tmp_path, header):
    (node,) = load(save(tmp_path, "nodes.csv", f"{header}\nn1,8,T4\n")).cluster.nodes
    assert (node.name, node.devices, node.model, dict(node.resources)) == ("n1", 8, "T4", {})


def test_usual_names_for_a_requests_columns(tmp_path):
    table = save(tmp_path, "a.csv", "job,gpu_count,gpu_type,cpu_count\n#1,2,T4,1\n# out,1,,\nb,0.5,,\n")
    requests = [
        {"name": "#1", "need": "GROUP(T4,2)", "resources": {"cpu_count": 1}},
        {"name": "b", "need": "SHARE(0.5)"},
    ]
    assert load(table).requests == load({"requests": requests}).requests


def test_a_model_beside_a_need_is_not_dropped(tmp_path):
    assert "GROUP(T4,2)" in refusal(save(tmp_path, "a.csv", "name,need,model\na,GROUP(2),T4\n")).message


def test_a_guess_between_nodes_and_requests_is_warned_of(tmp_path):
    (warning,) = load(save(tmp_path, "a.csv", "name,gpus\na,2\n")).warnings
    assert "taken as nodes" in warning


def test_busy_devices_may_be_ranges(tmp_path):
    (node,) = load(save(tmp_path, "a.csv", "name,devices,busy\na,8,0-2 5\n")).cluster.nodes
    assert sorted(node.busy) == [0, 1, 2, 5]


def test_a_unit_in_brackets_is_part_of_the_columns_name(tmp_path):
    nodes = save(tmp_path, "nodes.csv", "Name,GPUs,CPUs,Memory (GiB)\na,1,8,64\n")
    (request,) = load(nodes, {"requests": [{"name": "r", "resources": {"cpu": 2, "memory": "2Gi"}}]}).requests
    assert dict(request.resources) == {"cpus": 2, "memory_gib": 2}


@pytest.mark.parametrize(
    ("column", "cell", "amount"),
    [
        ("memory_gib", "512Gi", 512),
        ("Memory (GiB)", "512 GiB", 512),
        ("Memory [GiB]", "512 GiB", 512),
        ("memory_mib", "2Gi", 2048),
        ("disk_gb", "2 TB", 2000),
        ("cpu_milli", "500m", 500),
        ("cpu_milli", "4k", 4000),
    ],
)
def test_a_unit_in_a_cell_is_converted_to_that_of_its_column(tmp_path, column, cell, amount):
    (node,) = load(save(tmp_path, "nodes.csv", f"name,devices,{column}\na,1,{cell}\n")).cluster.nodes
    (native,) = load({"nodes": [{"name": "a", "resources": {column: cell}}]}).cluster.nodes
    assert [*node.resources.values()] == [*native.resources.values()] == [amount]


@pytest.mark.parametrize(
    ("column", "cell"), [("cpu_milli", "4Gi"), ("memory_mib", "4k"), ("memory_mib", "4m")]
)
def test_a_unit_that_does_not_go_with_its_column_is_refused(tmp_path, column, cell):
    assert "give a bare number" in str(refusal(save(tmp_path, "t.csv", f"name,need,{column}\na,,{cell}\n")))


@pytest.mark.parametrize(
    ("separator", "cell", "warnings"), [(",", "1.024", 1), (";", "1,024", 1), (";", "1.024", 0)]
)
def test_thousands_that_the_separator_does_not_suggest_are_warned_of(tmp_path, separator, cell, warnings):
    inputs = load(save(tmp_path, "t.csv", written([["M", "N", "K"], [cell, cell, 3]], delimiter=separator)))
    assert inputs.layers[0].sizes["M"] == 1024
    assert sum("is read as 1024" in warning for warning in inputs.warnings) == warnings


def test_three_decimals_are_not_thousands(tmp_path):
    inputs = load(save(tmp_path, "nodes.csv", "name,devices,memory_mib,cpu_milli\nsmall,1,512.125,2.500\n"))
    assert inputs.cluster.nodes[0].resources == {"memory_mib": 512.125, "cpu_milli": 2.5}
    assert not inputs.warnings


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("cells", "amounts"),
    [
        (["2.125", "1,500", "0.5"], [2.125, 1500, 0.5]),
        (["2.125", "1,500", "0,5"], [2125, 1.5, 0.5]),
        (["64.000", "1.000.000"], [64_000, 1_000_000]),
        (["1,024 Ki", "1,234.5"], [2**20, 1234.5]),
        (["2,125", "1.5Ki", "1 234,5"], [2.125, 1536, 1234.5]),
        (["0.5", "0,25", "1 000"], [0.5, 0.25, 1000]),
    ],
)
def test_the_other_numbers_settle_the_decimal_mark(tmp_path, separator, step, cells, amounts):
    rows = [[f"r{index}", "", cell] for index, cell in enumerate(cells[::step])]
    path = save(tmp_path, "t.csv", written([["name", "need", "cpu"], *rows], delimiter=separator))
    assert [request.resources["cpu"] for request in load(path).requests] == amounts[::step]


def test_a_whole_number_with_thousands_shows_the_decimal_mark(tmp_path):
    (layer,) = load(save(tmp_path, "t.csv", "M;N;K\n1.000;2.048;3\n")).layers
    assert dict(layer.sizes) == {"M": 1000, "N": 2048, "K": 3}


def test_only_the_numbers_that_are_read_show_the_decimal_mark(tmp_path):
    text = "name;need;cpu;version\n1.5;SHARE(0.25);2,125;v1.5\n# off;;0.5;\nTotal;;2.5;\n"
    assert load(save(tmp_path, "t.csv", text)).requests[0].resources == {"cpu": 2.125}


def test_how_an_ambiguous_number_is_read_is_said(tmp_path):
    inputs = load(save(tmp_path, "t.csv", "name;need;cpu\na;;1,500\nb;;2,500\n"))
    (note,) = [note for note in inputs.notes if "decimal mark" in note]
    assert "t.csv:2: '1,500' is read as 1.500" in note
    inputs = load(
        {"nodes": [{"name": "n", "resources": {"cpu": 1}}]},
        save(tmp_path, "t.csv", "name;need;cpu\na;;1,500\nb;;0.5\n"),
    )
    (warning,) = inputs.warnings
    assert warning.endswith("is read as 1500: the decimal mark is a point, as in '0.5' on line 3")


def test_a_table_saved_in_any_locale_gives_its_numbers_or_is_refused(tmp_path):
    generator, read = random.Random(5), 0
    locales = [(",", ".", ","), (";", ",", "."), (";", ",", "\u00a0"), (";", ".", "'"), ("\t", ".", ",")]
    for _ in range(400):
        separator, mark, between = generator.choice(locales)
        places, grouping = generator.randrange(4), generator.choice(["", between])
        amounts = [Fraction(generator.randrange(1, 10 ** generator.randint(1, 8)), 10**places) for _ in "abc"]
        spelling = str.maketrans({".": mark, ",": grouping})
        cells = [f"{float(amount):,.{places}f}".translate(spelling) for amount in amounts]
        rows = [
            ["name", "need", "memory_mib"],
            *([name, "", cell] for name, cell in zip("abc", cells, strict=True)),
        ]
        try:
            requests = load(save(tmp_path, "t.csv", written(rows, delimiter=separator))).requests
        except InputError as error:
            assert separator != "," and "is ambiguous" in error.message
        else:
            assert [request.resources["memory_mib"] for request in requests] == amounts
            read += 1
    assert read > 300


def test_a_typographic_minus_is_a_minus(tmp_path):
    assert load(save(tmp_path, "t.csv", "name,priority\na,\u22121\n")).requests[0].priority == -1


@pytest.mark.parametrize(
    ("name", "column", "kind", "warned"),
    [
        ("superpod.csv", "devices", "nodes", False),
        ("SuperPOD.csv", "gpus", "nodes", True),
        ("ghost.csv", "num_gpu", "requests", False),
        ("March_Jobs2.csv", "devices", "requests", False),
        ("joblist.csv", "gpus", "requests", False),
        ("batches.csv", "gpus", "requests", False),
        ("gpu-hosts.csv", "num_gpu", "nodes", False),
        ("cluster-jobs.csv", "gpus", "requests", True),
    ],
)
def test_only_a_whole_word_of_the_files_name_says_what_it_holds(tmp_path, name, column, kind, warned):
    inputs = load(save(tmp_path, name, f"name,{column}\nrack-a,8\n"))
    assert (inputs.cluster is not None, bool(inputs.requests)) == (kind == "nodes", kind == "requests")
    assert any(f"taken as {kind}" in remark for remark in (inputs.warnings if warned else inputs.notes))
    assert bool(inputs.warnings) == warned


def test_a_column_of_text_is_no_misspelling_of_a_column_of_numbers(tmp_path):
    (warning,) = load(save(tmp_path, "t.csv", "name,need,account\ntrain,GROUP(2),physics\n")).warnings
    assert warning.endswith("these columns are not read: account")


def test_a_column_is_no_resource_by_the_start_of_its_name(tmp_path):
    (node,) = load(save(tmp_path, "nodes.csv", "name,devices,memory_type\na,1,HBM\n")).cluster.nodes
    assert (node.resources, node.labels) == ({}, {"memory_type": "HBM"})


@pytest.mark.parametrize(
    ("name", "header", "kind", "warned"),
    [
        ("nodes", "name,gpus,priority", "nodes", True),
        ("pods", "name,gpus,node", "requests", True),
        ("table", "name,gpus,priority,node", "requests", False),
        ("table", "name,node,gpus,priority", "requests", False),
        ("hosts", "name,node,gpus,priority", "nodes", True),
        ("table", "host,gpus,priority", "nodes", True),
        ("table", "node,job,gpus,priority", "requests", True),
        ("table", "job,gpus,node", "requests", True),
        ("table", "name,gpus,priority", "requests", False),
        ("batch", "host,gpus,cpu", "nodes", False),
        ("cluster", "job,gpus,cpu", "requests", False),
    ],
)
def test_one_column_that_suits_either_kind_does_not_decide_in_silence(tmp_path, name, header, kind, warned):
    row = "a,2,1" + ",1" * (header.count(",") - 2)
    read = load(save(tmp_path, f"{name}.csv", f"{header}\n{row}\n"))
    assert ("nodes" if read.cluster else "requests") == kind
    assert any("suits nodes and requests alike" in warning for warning in read.warnings) == warned
