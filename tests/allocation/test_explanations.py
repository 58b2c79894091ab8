"""What refusals, notes and warnings say under rules."""

import pytest

import cosa_lattice as cl

pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")


def node(name, **keys):
    return {"name": name, "devices": 4, **keys}


def work(name, on, devices, **keys):
    return {"name": name, "node": on, "devices": list(range(devices)), **keys}


def request(devices=4, name="x", **keys):
    return {"name": name, "need": f"GROUP({devices})", **keys}


def refusal(**keys):
    [decision] = (each for each in cl.allocate(keys).requests if not each.served)
    return decision.cause, decision.reason


@pytest.mark.parametrize(
    ("held", "cause", "words"),
    [
        (3, "too_little_free", "it needs 4 devices, with 2 free on nodes that it may use"),
        (2, "scattered", "4 devices free on nodes that it may use, but at most 2 in one node"),
    ],
)
def test_a_cordoned_node_s_devices_are_not_free(held, cause, words):
    found = refusal(
        nodes=[node("a"), node("b"), node("c", cordoned=True)],
        running=[work("1", "a", held), work("2", "b", held), work("3", "c", 1)],
        requests=[request()],
    )
    assert found[0] == cause and words in found[1] and found[1].endswith("a cordon rules out c")


def test_a_drained_node_s_devices_are_not_free():
    # Pinned work stays on gpu-2. Seven devices work on gpu-0 and eight on gpu-1, and 8 hold running work.
    decision = cl.allocate("fewest-moves", moves=3, fail="gpu-0:0", drain="gpu-2").requests[-1]
    assert decision.cause == "too_little_free" and "it needs 8 devices, with 7 free" in decision.reason


def test_a_cluster_whose_nodes_are_all_barred():
    found = refusal(nodes=[node("c", cordoned=True)], running=[work("1", "c", 1)], requests=[request()])
    assert found[1] == "too little is free: there is no node that it may use; a cordon rules out c"


def test_what_is_left_beside_other_requests_leaves_out_a_cordoned_node():
    found = refusal(
        nodes=[node("a"), node("c", cordoned=True)],
        running=[work("1", "c", 1)],
        requests=[request(3, "first", priority=1), request()],
    )
    assert found[0] == "displaced" and "it needs 4 devices, with 1 left" in found[1]


@pytest.mark.parametrize(
    ("asked", "offered", "words"),
    [
        ("10Gi", "512Mi", "it needs 10Gi memory, with 512Mi in all"),
        ("16G", "1536Mi", "it needs 16G memory, with 1.5Gi in all"),
        (2**30 + 1, 2**30, "it needs 1.01Gi memory, with 1Gi in all"),
    ],
)
def test_memory_has_a_unit(asked, offered, words):
    nodes = [node("a", resources={"memory": offered})]
    assert words in refusal(nodes=nodes, requests=[request(resources={"memory": asked})])[1]


def test_a_limit_on_memory_has_a_unit():
    _, reason = refusal(
        nodes=[node("a", resources={"memory": "64Gi"})],
        queues=[{"name": "q", "limit": {"memory": "8Gi"}}],
        requests=[request(resources={"memory": "10Gi"}, queue="q")],
    )
    assert reason == "it needs 10Gi of the limit on memory of queue q, with 8Gi free"


def test_one_member_is_waiting():
    member = request(member_of={"name": "g", "least": 2})
    assert refusal(nodes=[node("a")], requests=[member])[1].endswith("only 1 is waiting")


def test_a_where_that_nothing_passes():
    decision = cl.allocate(cl.Node("a", 1), cl.Request("x", "GROUP(1)", where=[])).requests[0]
    assert "there is no node that its `where` admits" in decision.reason
    assert decision.request.label == "GROUP(1) where no node passes"


def warnings_of(rules=(), running=(), **keys):
    nodes = [node("a", labels={"rack": "r1"})]
    db = work("db", "a", 1, labels={"app": "database", "shard": "s1"}, **dict(running))
    return cl.allocate(
        {"nodes": nodes, "running": [db], "requests": [request(1, **dict(rules))], **keys}
    ).warnings


@pytest.mark.parametrize(
    ("inputs", "meant"),
    [
        ({"rules": {"where": {"rak": "r1"}}}, "rack"),
        ({"rules": {"where": {"rak": {"not": "r1"}}}}, "rack"),
        ({"rules": {"apart": "rak"}}, "rack"),
        ({"rules": {"near": {"labels": {"app": "database"}, "within": "rak"}}}, "rack"),
        ({"rules": {"away_from": {"labels": {"app": "database"}, "within": "rak"}}}, "rack"),
        ({"rules": {"spread": {"labels": {"app": "database"}, "across": "rak"}}}, "rack"),
        ({"rules": {"member_of": {"name": "g", "within": "rak"}}}, "rack"),
        ({"rules": {"away_from": {"labels": {"ap": "database"}}}}, "app"),
        ({"running": {"away_from": {"labels": {}, "within": "rak"}}}, "rack"),
        ({"running": {"queue": "speach"}, "queues": [{"name": "speech"}]}, "speech"),
        ({"budgets": [{"name": "b", "labels": {"ap": "database"}}]}, "app"),
        ({"budgets": [{"name": "b", "labels": {"app": "databse"}}]}, "database"),
        ({"queues": [{"name": "q", "labels": {"ap": "database"}}]}, "app"),
    ],
)
def test_a_slip_is_warned_of_with_the_nearest_name(inputs, meant):
    [text] = warnings_of(**inputs)
    assert text.endswith(f"did you mean {meant}?")


@pytest.mark.parametrize(
    "inputs",
    [
        {"rules": {"where": {"rack": "r1", "node": "a", "spot": {"exists": False}}, "apart": "node"}},
        {"rules": {"where": {"rak": "r1"}, "managed_by": "kubernetes"}},
        {"running": {"queue": "vision"}, "queues": [{"name": "speech"}]},
        {"budgets": [{"name": "b", "labels": {"team": "red"}}]},
        {"budgets": [{"name": "b", "labels": {"shard": "s2"}}]},
    ],
)
def test_what_is_only_absent_is_no_slip(inputs):
    assert warnings_of(**inputs) == ()


def notes_of(allowed=0, priority=1, where=(), **flags):
    """Each node is full: two of a budget's jobs share `a`, and pinned work has `b`."""
    web = [
        {"name": f"web-{n}", "node": "a", "devices": [2 * n, 2 * n + 1], "labels": {"app": "web"}}
        for n in range(2)
    ]
    inputs = {
        "nodes": [node("a"), node("b")],
        "running": [*web, work("db", "b", 4, pinned=True)],
        "budgets": [{"name": "web", "labels": {"app": "web"}, "allowed": allowed}],
        "requests": [request(priority=priority, where=dict(where))],
    }
    notes = [each for each in cl.allocate(inputs, **flags).notes if "in the way" in each]
    return [each.rpartition(": ")[2] for each in notes]


def test_notes_name_what_holds_work_in_place():
    assert notes_of(preempt=True) == notes_of(priority=0, moves=1) == ["web.", "db."]
    assert notes_of(where={"node": "a"}, preempt=True) == notes_of(preempt=True, drain="b") == ["web."]


def test_a_budget_that_allows_too_few_stops_is_named():
    assert notes_of(allowed=1, preempt=True) == ["web.", "db."]


def test_no_note_where_nothing_would_be_stopped_or_nothing_is_refused():
    assert notes_of() == notes_of(priority=0, preempt=True) == notes_of(allowed=2, preempt=True) == []


@pytest.mark.parametrize(("priority", "served"), [(0, 0), (1, 1)])
def test_drained_work_gets_room_after_higher_priorities_only(priority, served):
    inputs = {"nodes": [node("a"), node("b")], "running": [work("w", "a", 4)]}
    plan = cl.allocate(inputs, {"requests": [request(priority=priority)]}, drain="a")
    assert (plan.served, len(plan.evictions), len(plan.moves)) == (served, served, 1 - served)
