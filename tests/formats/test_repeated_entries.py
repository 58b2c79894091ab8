"""Entries that differ only in their name are read once, but each gets its own name, line and faults."""

import json
from dataclasses import replace

import pytest

import cosa_lattice as cl
from cosa_lattice.allocation.batch.request import first_alike
from cosa_lattice.allocation.node.copying import copy_with

NODES = [{"name": name, "devices": 2, "resources": {"cpu": 4}} for name in "ab"]


def loaded(tmp_path, requests):
    path = tmp_path / "batch.json"
    path.write_text(
        '{"requests": [\n' + ",\n".join(map(json.dumps, requests)) + f'], "nodes": {json.dumps(NODES)}}}'
    )
    return cl.load(path)


def test_repeats_equal_what_the_constructors_make(tmp_path):
    inputs = loaded(
        tmp_path, [{"name": name, "need": "GROUP(1)", "priority": 1} for name in ("x", " y ", "z")]
    )
    assert inputs.requests == tuple(cl.Request(name, "GROUP(1)", priority=1) for name in "xyz")
    assert [each.origin.line for each in inputs.requests] == [2, 3, 4]
    assert inputs.cluster.nodes == tuple(cl.Node(name, 2, resources={"cpu": 4}) for name in "ab")


@pytest.mark.parametrize("second", [{"priority": True}, {"name": " "}, {"name": "a\x01"}, {"name": None}])
def test_a_fault_in_a_near_repeat_is_found_on_its_line(tmp_path, second):
    first = {"name": "x", "need": "GROUP(1)", "priority": 1}
    with pytest.raises(cl.InputError) as raised:
        loaded(tmp_path, [first, first | {"name": "y"} | second])
    assert raised.value.origin.line == 3


def test_requests_are_alike_only_if_all_but_names_and_times_are_equal():
    first = cl.Request("a", "GROUP(1)")
    others = [copy_with(first, name="b", lasts=5.0), copy_with(first, priority=1), replace(first, gang=2)]
    assert first_alike([first, *others]) == [0, 0, 2, 3]
