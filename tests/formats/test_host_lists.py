"""Slurm's host lists as the names of nodes."""

from pathlib import Path

import pytest
from reading import assert_reads_back, refusal, save

import cosa_lattice as cl
from cosa_lattice.allocation.batch import host_lists


def names(*inputs):
    return [node.name for node in cl.load(*inputs).cluster.nodes]


def nodes(name, **keys):
    return {"nodes": [{"name": name, "devices": 1, **keys}]}


@pytest.mark.parametrize(
    ("name", "hosts"),
    [
        ("gpu[01-03,07],login", "gpu01 gpu02 gpu03 gpu07 login"),
        ("n[8-11]", "n8 n9 n10 n11"),
        ("n[098-100, 5]", "n098 n099 n100 n5"),
        ("r[1-2]n[0,3]-ib", "r1n0-ib r1n3-ib r2n0-ib r2n3-ib"),
        ("a,b[1], c[1-2]", "a b1 c1 c2"),
    ],
)
def test_a_host_list_names_several_nodes(name, hosts):
    assert names(nodes(name)) == hosts.split()


PLAIN = ["gpu-01", "node[a]", "Rack 1, node 2", "Zurich, R12", "dgx[0]", "dgx [8 GPUs]"]
MISTYPED = ["n[04-01]", "n[1-a]", "n[01-04", "n[1", "n[1..4]", "n[1-[2]]", "a[1-2] b[1-2]", "a1,a2"]


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
@pytest.mark.parametrize("name", PLAIN + MISTYPED)
def test_other_names_are_literal(name):
    assert names(nodes(name)) == [name]
    assert any("is taken as one name" in each for each in cl.load(nodes(name)).warnings) == (name in MISTYPED)


def test_a_note_says_how_many_nodes_a_list_is():
    assert "As a host list, 'gpu[01-04,07]' is 5 nodes." in cl.load(nodes("gpu[01-04,07]")).notes


@pytest.mark.parametrize(("node", "hosts"), [("n[1-2]", ["n[1-2]"]), ("n2", ["n1", "n2"])])
def test_a_list_is_literal_if_running_work_names_it(node, hosts):
    assert names(nodes("n[1-2]"), {"running": [{"name": "w", "node": node, "devices": [0]}]}) == hosts


def test_running_work_may_name_a_node_with_a_number_in_brackets():
    running = {"running": [{"name": "w", "node": "dgx[0]", "devices": [0]}]}
    assert names(nodes("dgx[0]"), nodes("dgx[1]"), running) == ["dgx[0]", "dgx[1]"]


def test_four_hosts_serve_four_requests_that_spell_memory_as_slurm_does():
    plan = cl.allocate(Path(__file__).parents[1] / "faults/batches/hostlist.yaml")
    assert sorted(each.placements[0].node for each in plan.requests) == ["gpu01", "gpu02", "gpu03", "gpu04"]


def test_mem_with_no_unit_is_not_taken_for_bytes():
    with pytest.warns(cl.InputWarning, match="no node has the resource mem"):
        cl.load(nodes("n", resources={"memory": "64Gi"}), cl.Request("r", resources={"mem": 64000}))


def test_each_row_of_a_table_may_be_a_host_list(tmp_path):
    table = save(tmp_path, "nodes.csv", 'node,gpus,count\n"a[1,3]",8,2\nb[1-2],8,2\nc,8,2\n')
    assert names(table) == ["a1", "a3", "b1", "b2", "c-0", "c-1"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (nodes("n[1-4]", count=3), "leave out count"),
        (nodes("n[1-2,2]"), "duplicate node name n2"),
        (nodes("n" * 300 + "[1-2]"), "too many characters"),
    ],
)
def test_a_bad_host_list_is_refused(entry, words):
    assert words in refusal(entry).message


@pytest.mark.parametrize(
    "name", ["n[0-200000]", "n[1-999999999999999999]", "a[1-999]b[1-999]", "a[1-150000],b[1-150000]"]
)
def test_too_many_hosts_are_refused_before_any_is_made(name, monkeypatch):
    monkeypatch.delattr(host_lists, "_names")
    assert "too many nodes" in refusal(nodes(name)).message


def test_a_state_keeps_its_literal_names(tmp_path):
    stored = {
        "format": 1,
        **nodes("gpu[01-04]"),
        "running": [{"name": "w", "node": "gpu[01-04]", "devices": [0]}],
    }
    inputs = cl.load(stored, nodes("new[1-2]"), cl.Node("own[1-2]"))
    assert names(inputs, []) == ["gpu[01-04]", "new1", "new2", "own[1-2]"]
    assert any("no host lists" in note for note in inputs.notes)
    assert_reads_back(inputs, tmp_path)
