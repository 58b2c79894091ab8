"""All that release 0.1.0 offered is still there. `surface.json` is what `surface.py` printed under it."""

import json
from itertools import takewhile
from pathlib import Path

import pytest
from compatibility import surface

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())
# It raised TypeError for every object that a program could get hold of.
NEVER_WORKED = {"LayerSchedule.of", "schedule().layers[].of"}


def takes_every_call(old, new):
    """Whether a call that suited the parameters `old` means the same to the parameters `new`."""

    def positional(parameters):
        return [each.partition("=")[0] for each in takewhile(lambda each: each[0] != "*", parameters)]

    names = {each.partition("=")[0] for each in new}
    return (
        positional(new)[: len(positional(old))] == positional(old)
        and all(each in new or each in names or each == "*" for each in old)
        and all(each in old or "=" in each or each[0] == "*" for each in new)
    )


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        ("a b=1 * c=2", True),
        ("a=0 b=1 d=3 * e=4 c=2", True),
        ("a b=1 c=2", True),
        ("a d=3 b=1 * c=2", False),
        ("a * b=1 c=2", False),
        ("a b=2 * c=2", False),
        ("a b * c=2", False),
        ("a b=1", False),
        ("a b=1 * c=2 d", False),
    ],
)
def test_what_counts_as_a_broken_signature(new, kept):
    assert takes_every_call(["a", "b=1", "*", "c=2"], new.split()) == kept


def test_every_name_attribute_and_parameter_stays():
    now = surface.python_names()
    released = {path: old for path, old in RELEASED["python"].items() if path not in NEVER_WORKED}
    assert [path for path in released if path not in now] == []
    callables = {path: old for path, old in released.items() if old is not None}
    assert {path: now[path] for path, old in callables.items() if not takes_every_call(old, now[path])} == {}


@pytest.mark.parametrize("part", ["flags", "outputs"])
def test_every_flag_file_column_and_key_stays(part):
    now = getattr(surface, part)()
    assert [name for name in RELEASED[part] if name not in now] == []
    assert [
        (name, each) for name, old in RELEASED[part].items() for each in old if each not in now[name]
    ] == []
