"""Entries that differ only in their name are read once, but each gets its own name, line and faults."""

import json
import pickle
from dataclasses import FrozenInstanceError, replace

import pytest

import cosa_lattice as cl
from cosa_lattice.allocation.batch.request import first_alike
from cosa_lattice.allocation.node.copying import copy_with, made_of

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


def running_work(entries):
    return cl.load({"nodes": NODES, "running": entries}).cluster.running


@pytest.mark.parametrize(
    "rest",
    [{}, {"share": 0.5, "resources": {"cpu": 1}}, {"priority": 2, "pinned": True}, {"need": "ARRAY(1)"}],
)
def test_repeated_running_work_equals_what_each_entry_gives_alone(rest):
    places = [("x", "a", 0), (" y ", "b ", 1), ("z", "a", 1)]
    entries = [{"name": name, "node": node, "devices": [device], **rest} for name, node, device in places]
    assert running_work(entries) == tuple(running_work([entry])[0] for entry in entries)


@pytest.mark.parametrize(
    "second", [{"devices": [True]}, {"devices": [0, 1]}, {"devices": [2]}, {"node": "a"}, {"node": " "}]
)
def test_a_fault_in_nearly_repeated_running_work_is_found(second):
    first = {"name": "x", "node": "a", "devices": [0], "need": "GROUP(1)", "priority": 1}
    with pytest.raises(cl.InputError):
        running_work([first, first | {"name": "y", "node": "b"} | second])


def test_an_object_made_in_bulk_is_frozen_and_equal_to_the_constructor_s():
    placement = made_of(cl.Placement, "a", (1,), None, None, None, {}, 0, 0)
    assert type(placement) is cl.Placement
    assert pickle.loads(pickle.dumps(placement)) == cl.Placement("a", (1,))
    with pytest.raises(FrozenInstanceError):
        placement.node = "b"


def test_repeated_running_work_keeps_devices_under_another_spelling():
    entries = [{"name": node, "node": node, "Devices": [1]} for node in "ab"]
    assert [work.placements[0].devices for work in running_work(entries)] == [(1,), (1,)]
