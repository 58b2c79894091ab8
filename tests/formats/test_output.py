import pytest

from cosa_lattice.formats.common.documents import parse_yaml
from cosa_lattice.formats.common.file_names import safe_name, unique_names
from cosa_lattice.formats.common.output import yaml_text


@pytest.mark.parametrize(
    ("text", "name"),
    [("../../up", "_.._up"), ("..", "unnamed"), ("-rf *", "rf_"), ("NUL", "_NUL"), ("a.1", "a.1")],
)
def test_safe_names(text, name):
    assert safe_name(text) == name


def test_unique_names_differ_in_any_letter_case():
    assert unique_names(["a/b", "a?b", "A_B", "a_b-2"]) == ["a_b", "a_b-2", "A_B-3", "a_b-2-2"]


def test_text_that_looks_like_something_else_stays_text():
    texts = ["1e3", "09", "null", "", "*a", "a: b", "f(x", "{{include_text('a.yaml')}}", "<<", "é"]
    data = {"list": texts, "keys": {text: text for text in texts}}
    assert parse_yaml(yaml_text(data), "f") == [data]
