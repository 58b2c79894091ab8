import json
from fractions import Fraction
from pathlib import Path

import pytest
from reading import assert_reads_back, refusal, save

from cosa_lattice import limits
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.validate import unknown_names
from cosa_lattice.allocation.node import topology
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.terms import Array, Group, Share
from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.native.writer import state_text

STATE = Path(__file__).parents[1] / "compatibility/format-1/state.json"
SAMPLE = """
nodes:
  - name: mpcx
    count: 3
    devices: 8
    model: MAIA
    topology: ring
    busy: [2, 5]
    resources: {cpu: 64}
requests:
  - {name: a, need: "ARRAY(4)"}
  - {name: b, need: "GROUP(MAIA,2), ARRAY(MAIA,3)"}
  - {name: c, need: "SHARE(0.25)", resources: {cpu: 4}, count: 5, priority: 1}
  - {name: d, resources: {cpu: 8}}
  - {name: e, need: "GROUP(8)", gang: 4}
"""


def test_the_opening_sample(tmp_path):
    inputs = load(save(tmp_path, "a.yaml", SAMPLE))
    nodes = tuple(Node(f"mpcx-{n}", 8, "MAIA", topology.ring(8), (2, 5), {"cpu": 64}) for n in range(3))
    assert inputs.cluster.nodes == nodes
    assert inputs.requests == (
        Request("a", (Array(4),)),
        Request("b", (Group(2, models=("MAIA",)), Array(3, models=("MAIA",)))),
        *(Request(f"c-{n}", (Share(Fraction(1, 4)),), {"cpu": 4}, priority=1) for n in range(5)),
        Request("d", resources={"cpu": 8}),
        Request("e", (Group(8),), gang=4),
    )
    assert_reads_back(inputs, tmp_path)


def test_a_state_of_format_1_opens_and_is_written_alike():
    cluster = load(STATE).cluster
    assert [node.graph for node in cluster.nodes] == [
        topology.ring(4),
        topology.from_links(4, [(0, 2), (1, 3)]),
        topology.torus(2, 3),
    ]
    assert [work.placements for work in cluster.running] == [
        (
            Placement("ring", (1, 0), resources={"cpu": Fraction(5, 2)}),
            Placement("grid", (5,), term=1, part=1),
        ),
        (Placement("ring", (2,), share=Fraction(1, 3)),),
        (Placement("pairs", (0,), profile="3g.20gb", offset=0),),
    ]
    assert json.loads(state_text(cluster)) == json.loads(STATE.read_text())


def test_an_over_committed_state_is_refused_at_the_work_that_breaks_it(tmp_path):
    error = refusal(
        save(tmp_path, "state.json", STATE.read_text().replace('"devices": [2]', '"devices": [1]'))
    )
    assert error.origin.line == 10
    assert "over-committed" in error.message


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Chain", topology.chain(4)),
        ("mesh 2x2", topology.mesh(2, 2)),
        ({"torus": [1, 4]}, topology.ring(4)),
        ("0-1 2-3", topology.from_links(4, [(0, 1), (2, 3)])),
        ({"links": []}, topology.from_links(4, [])),
    ],
)
def test_topologies(tmp_path, written, expected):
    inputs = load({"nodes": [{"name": "n", "devices": 4, "topology": written}]})
    assert inputs.cluster.nodes[0].graph == expected
    assert_reads_back(inputs, tmp_path)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ('"ARRAY(4)"', "GROUP(MAIA,2)", 10, "quote it"),  # F12
        ("ring", "rign", 6, "Did you mean ring?"),
        (" ring", "\n      links:\n        - [0, 1]\n        - [0, 8]", 9, "names device 8"),
        ("ring", "{mesh: [2, 2]}", 2, "its topology has 4"),
        ("[2, 5]", "[2, 9]", 2, "device 9"),
        ("name: d", "name: c-1", 13, "duplicate request name c-1"),
        ("requests:", "  - {name: mpcx-2}\nrequests:", 9, "duplicate node name"),
        ("gang: 4", "gnag: 4", 14, "Did you mean gang?"),
        ("count: 5", "count: 0", 12, "1 or more"),
        ("cpu: 8", "cpu: -8", 13, "0 or more"),
        ("count: 3", f"count: {limits.NODES + 1}", 2, "too many nodes"),
        ("count: 5", f"count: {limits.REQUESTS}", 12, "too many requests"),
        ("requests:", "running: [{name: x, node: mpcx-0, devices: 3}]\nrequests:", 9, "list device numbers"),
        ("requests:", "running: [{name: x, node: mpcx-0, devices: [1, 1]}]\nrequests:", 9, "over-committed"),
    ],
)
def test_bad_input_is_refused_with_its_line(tmp_path, right, wrong, line, words):
    error = refusal(save(tmp_path, "a.yaml", SAMPLE.replace(right, wrong)))
    assert (error.origin.line, words in error.message) == (line, True), error


def test_an_unknown_model_is_warned_of_with_its_line(tmp_path):
    inputs = load(save(tmp_path, "a.yaml", SAMPLE.replace("GROUP(8)", "GROUP(MAYA,8)")))
    with pytest.warns(InputWarning, match=r"a\.yaml:14: .*no node has the model MAYA; did you mean MAIA"):
        unknown_names(inputs.cluster, inputs.requests)


def test_bytes_stored_under_a_name_in_gib_meet_no_request_in_gib():
    """Format 1 states may hold `memory_gib: 512Gi` as a number of bytes."""
    state = {"format": 1, "nodes": [{"name": "n", "resources": {"memory_gib": 512 * 2**30}}]}

    def asking(**resources):
        return {"requests": [{"name": "r", "resources": resources}]}

    assert load(state, asking(memory_gib=400 * 2**30)).cluster == load(state).cluster
    for request in (asking(memory_gib="400Gi"), asking(memory_gib=400), asking(memory="400Gi")):
        with pytest.raises(InputError, match="seems to give memory_gib in bytes"):
            load(state, request)


def test_resources_in_other_units_or_spellings_are_converted_to_the_nodes():
    inputs = load(
        {"nodes": [{"name": "n", "resources": {"cpu_milli": 4000, "memory": "64Gi", "disk": 1}}]},
        {"requests": [{"name": "r", "resources": {"CPU": "500m", "memory_mib": 2, "dsik": 1}}]},
    )
    assert inputs.requests[0].resources == {"cpu_milli": 500, "memory": 2 * 2**20, "dsik": 1}
    assert "Did you mean disk?" in inputs.warnings[0]
