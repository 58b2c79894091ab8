import json
import pickle
import random

import pytest
from reading import refusal, save

from cosa_lattice import evaluate, limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common import json_outline, json_tree, yaml_tree
from cosa_lattice.formats.common.documents import parse_json, parse_yaml, read_documents
from cosa_lattice.formats.loading.load import load


def test_yaml_follows_version_1_2():
    (document,) = parse_yaml("{N: no, Y: on, a: 1.5, b: 010, c: '7', d: ~, e: TRUE, f: 1:30, 5: .inf}", "f")
    expected = {"N": "no", "Y": "on", "a": 1.5, "b": "010", "c": "7", "d": None, "e": True, "f": "1:30"}
    assert document == expected | {"5": ".inf"}


@pytest.mark.parametrize("parse", [parse_yaml, parse_json])
def test_keys_and_entries_know_their_lines(parse):
    (document,) = parse('{"a": "}:,[\\"",\n"b": [\n{"c": 1,\n\n"d": {}}]}', "f")
    assert document == {"a": '}:,["', "b": [{"c": 1, "d": {}}]}
    assert [document.at("a").line, document.at("b").line] == [1, 2]
    assert [document["b"].at(0).line, document["b"][0].at("d").line] == [3, 5]


def test_json_lines_hold_across_strings_longer_than_the_scanners_chunk():
    text = json.dumps({"a": '{"nodes":\\' * 300_000, "nodes": {"b": 1}}, indent=1)
    (document,) = parse_json(text, "f")
    assert document["nodes"].at("b").line == 4


def test_merges_and_includes_keep_their_own_files_lines(tmp_path):
    save(tmp_path, "base.yaml", "base: &base\n  sizes: {C: 1, K: 1}\n")
    text = "{{include_text('base.yaml')}}\ndeep:\n  <<<: *base\n  sizes: {C: 3}\n"
    text += "flat: {<<: *base, sizes: {C: 3}}"
    (document,) = read_documents(save(tmp_path, "layer.yaml", text))
    assert (document["deep"], document["flat"]) == ({"sizes": {"C": 3, "K": 1}}, {"sizes": {"C": 3}})
    assert str(document["deep"]["sizes"].at("K")).endswith("base.yaml:2")
    assert str(document["deep"]["sizes"].at("C")).endswith("layer.yaml:4")


def test_tags_are_names_and_never_run():
    (document,) = parse_yaml("- !Container {a: 1}\n- !Nothing\n- !!python/object/apply:os.getcwd []", "f")
    assert document == [{"a": 1}, {}, []]
    assert [item.tag for item in document[:2]] == ["Container", "Nothing"]


@pytest.mark.parametrize(
    ("name", "text", "line", "words"),
    [
        ("a.yaml", "layers: []\nnodes: []\nlayers: []", 3, "given twice, first on line 1"),
        ("a.json", '{"nodes": [],\n"nodes": []}', 2, "given twice, first on line 1"),
        ("a.json", '{"nodes": [\n1,]}', 2, "not valid JSON"),
        ("a.json", '{"nodes": ' + "9" * 5000 + "}", None, "too many digits"),
        ("a.yaml", "nodes:\n\t- name: a", 2, "tab"),
        ("a.yaml", "nodes:\n  - name: a\n   devices: 2", 3, "not valid YAML"),
        ("a.yaml", "# é\nnodes: \x07", 2, "control character"),
        ("a.yaml", "nodes:\n- name:\u00a0a\n  devices: 2", 3, "no-break space"),
        ("a.yaml", "\n\nlayers:\n" + "- {}\n" * (limits.LAYERS + 1), 2, "too many layers"),
        ("a.json", '{"nodes": [' + "0," * limits.NODES + "0]}", None, "too many nodes"),
        ("a.yaml", "layers: [" + "{}," * (limits.LAYERS + 1), 1, "too many layers"),
        ("a.yaml", "nodes: *all", 1, "anchor"),
        ("a.yaml", "nodes: &all [*all]", 1, "anchor"),
        ("a.yaml", "\n\nlayers: {{ count }}", 2, "templates are not run"),
        ("a.yaml", "{% for x in y %}", 1, "templates are not run"),
        ("a.yaml", "{{include_text('a.yaml')}}", 1, "include itself"),
        ("a.yaml", "{{include_text('a.txt')}}", 1, "no such YAML file"),
        ("a.yaml", "# nothing", None, "empty"),
        ("a.yaml", "hello", 1, "expected keys"),
        ("a.yaml", "- {name: a}", 1, "put it under"),
        ("a.yaml", "layer: []", 1, "Did you mean layers?"),
        ("a.json", '{"format": 2, "nodes": []}', 1, "upgrade"),
        ("a.json", '{"format": 1, "objective": "edp", "layers": []}', 1, "a result"),
        ("a.xlsx", "PK", None, "save the sheet as CSV"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, name, text, line, words):
    error = refusal(save(tmp_path, name, text))
    assert (error.origin.file, error.origin.line) == (str(tmp_path / name), line)
    assert words in error.message


def test_other_encodings_are_named_as_the_cause(tmp_path):
    (tmp_path / "a.csv").write_bytes("name,need\ncafé,GROUP(1)".encode("latin-1"))
    assert "a.csv:2: this is not UTF-8 text; save the file as UTF-8" in str(refusal(tmp_path / "a.csv"))
    (tmp_path / "a.json").write_bytes('{"nodes": []}'.encode("utf-16"))
    assert "a.json:1: this is not UTF-8 text" in str(refusal(tmp_path / "a.json"))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_end_is_read_after_a_byte_order_mark(tmp_path, end):
    (tmp_path / "a.json").write_bytes(f'\ufeff{{"a": 1,{end}{end}"b": 2}}'.encode())
    assert read_documents(tmp_path / "a.json")[0].at("b").line == 3


@pytest.mark.parametrize("parse", [parse_yaml, parse_json])
def test_nesting_is_limited(parse):
    deepest = "[" * limits.NESTING + "]" * limits.NESTING
    assert parse(deepest, "f") == [json.loads(deepest)]
    for text in (f"[{deepest}]", "[" * 100_000):
        with pytest.raises(InputError, match="levels of nesting"):
            parse(text, "f")


def test_aliases_cannot_multiply_or_deepen_a_document_past_the_limits():
    wide = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
    deep = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
    for text, words in ((wide, "values from aliases"), (deep, "levels of nesting")):
        with pytest.raises(InputError, match=words):
            parse_yaml(text, "f")


@pytest.mark.parametrize(("name", "most"), [("a.yaml", limits.YAML_BYTES), ("a.csv", limits.TABLE_BYTES)])
def test_a_large_file_is_refused_unread(tmp_path, name, most):
    with (tmp_path / name).open("wb") as file:
        file.truncate(most + 1)
    assert f"the limit is {most:,}" in refusal(tmp_path / name).message


@pytest.mark.parametrize(
    ("name", "start", "row"),
    [
        ("a.yaml", "accelerator:\n  levels:\n", "  - name: Buffer\n"),
        ("a.csv", "name,need,count\na,GROUP(1),999999\n", "b,GROUP(1),1\n"),
        ("a.csv", "M,N,K\n9999999999999,1,1\n", "1,1,1\n"),
    ],
)
def test_a_limit_passed_early_is_refused_before_the_rest_is_parsed(tmp_path, name, start, row):
    broken_end = "{,,,,,"
    error = refusal(save(tmp_path, name, start + row * 40_000 + broken_end))
    assert error.origin.line == 2 and error.message.startswith("too many")


@pytest.mark.parametrize(
    ("start", "words"),
    [
        ('{"accelerator": {"name": "a", "levels": [' + '{"name": "L"},' * limits.LEVELS, "too many levels"),
        ('{"layers":\t[' + '{"conv": {}},' * limits.LAYERS, "too many layers"),
        ('{"running": [' + "{}," * limits.LIST_ENTRIES, "too many entries in a list"),
        ('{"running": [{"devices": [' + "0," * limits.LIST_ENTRIES + "0]},", "too many entries in a list"),
    ],
    ids=["levels", "layers", "any", "in an entry"],
)
def test_a_json_list_past_its_limit_is_refused_unparsed(start, words):
    with pytest.raises(InputError, match=words):
        parse_json(start + "{} broken", "f")


def test_a_key_is_seen_wherever_the_text_is_cut_into_chunks(monkeypatch):
    monkeypatch.setattr(json_outline, "_CHUNK", 64)
    for padding in range(130):
        start = f'{{"x-a": "{"a" * padding}", "accelerator": {{"levels": ['
        with pytest.raises(InputError, match="too many levels"):
            parse_json(start + "0," * limits.LEVELS + "0 broken", "f")


@pytest.mark.parametrize("parse", [parse_yaml, parse_json])
def test_the_limit_on_levels_holds_for_the_accelerator_alone(parse):
    at_limit, longer = [0] * limits.LEVELS, [0] * (limits.LEVELS + 1)
    data = {"x-a": {"levels": longer}, "accelerator": {"levels": at_limit, "name": "levels", "b": longer}}
    assert parse(json.dumps(data), "f") == [data]


@pytest.mark.parametrize("parse", [parse_yaml, parse_json])
@pytest.mark.parametrize(("entry", "levels"), [('{"a": 1}', 1), ('{"a": [1, 2]}', 2), ('{"a": {"b": 1}}', 2)])
def test_a_small_object_counts_its_levels_of_nesting(parse, entry, levels):
    def nested(lists):
        return "[" * lists + entry + "]" * lists

    assert parse(nested(limits.NESTING - levels), "f") == [json.loads(nested(limits.NESTING - levels))]
    with pytest.raises(InputError, match="levels of nesting"):
        parse(nested(limits.NESTING - levels + 1), "f")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "x-pad: " + "a" * 2**20 + "\nlayers:\n- gemm: {M: 1, N: 1, K: 1}\n"),
        ("layers.yaml", "layers:\n- gemm: {M: 1, N: 1, K: 1}\n"),
    ],
    ids=["long", "named as a list of layers"],
)
def test_a_file_is_parsed_once(tmp_path, monkeypatch, name, text):
    texts, build = [], yaml_tree.build
    monkeypatch.setattr(yaml_tree, "build", lambda text, locate: texts.append(text) or build(text, locate))
    save(tmp_path, name, text)
    assert (len(load(tmp_path).layers), texts) == (1, [text])


def test_json_lines_are_counted_only_when_asked_for(tmp_path, monkeypatch):
    calls, count = [], json_tree.object_lines
    monkeypatch.setattr(json_tree, "object_lines", lambda *given: calls.append(given) or count(*given))
    path = save(
        tmp_path, "a.json", '{"requests": [\n{"name": "a"},\n{"name": "b", "resources": {"cpu": 1}}]}'
    )
    first, second = load(path).requests
    assert not calls
    assert (first.origin.line, second.origin.line, len(calls)) == (2, 3, 1)
    assert first.origin == Origin(str(path), 2) and len({first.origin, Origin(str(path), 2)}) == 1
    assert type(pickle.loads(pickle.dumps(second)).origin) is Origin


def test_json_and_yaml_agree_on_every_line():
    generator = random.Random(4)

    def value(depth):
        kind = generator.randrange(3) if depth < 4 else 0
        if kind == 0:
            return generator.choice([1, "nodes", 'a":{[,', "\\", None])
        items = [value(depth + 1) for _ in range(generator.randrange(4))]
        return items if kind == 1 else dict(zip(("levels", "k:", "b"), items, strict=False))

    def lines(tree):
        if isinstance(tree, dict):
            return tree.origin.line, [(tree.at(key).line, lines(item)) for key, item in tree.items()]
        return list(map(lines, tree)) if isinstance(tree, list) else tree

    for _ in range(200):
        text = json.dumps({"a": value(0), "b": value(0)}, indent=generator.choice([None, 1]))
        assert lines(parse_json(text, "f")) == lines(parse_yaml(text, "f"))


def test_evaluate_parses_each_json_file_once(tmp_path, monkeypatch):
    problem = {"accelerator": {"levels": [{"name": "DRAM"}]}, "layers": [{"gemm": {"M": 2, "N": 3, "K": 5}}]}
    stored = evaluate(problem, {"mapping": [{"level": "DRAM", "temporal": {"M": 2, "N": 3, "K": 5}}]})
    paths = [save(tmp_path, "a.json", json.dumps(problem)), save(tmp_path, "b.json", stored.to_json())]
    files, build = [], json_tree.build
    monkeypatch.setattr(json_tree, "build", lambda text, file: files.append(file) or build(text, file))
    assert evaluate(*paths).cycles == 2 * 3 * 5
    assert files == list(map(str, paths))


def test_a_topology_file_is_parsed_once_for_all_its_nodes(tmp_path):
    save(tmp_path, "links.txt", "\tGPU0\tGPU1\nGPU0\tX\tNV1\nGPU1\tNV1\tX\n")
    path = save(tmp_path, "a.yaml", "nodes: [{name: a, topology: links.txt}, {name: b, topology: links.txt}]")
    first, second = load(path).cluster.nodes
    assert first.topology is second.topology and first.topology.links == ((0, 1),)
