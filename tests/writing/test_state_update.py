"""A state and a fresh dump together: the dump is right, and the state keeps what no dump knows."""

import json
from fractions import Fraction
from pathlib import Path

import pytest
from command_line import run, write

import cosa_lattice as cl

GPU = "nvidia.com/gpu"


def node(name, gpus=4, healthy=None, **spec):
    room = {"cpu": "8", "pods": "110"}
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "spec": spec,
        "status": {"capacity": room | {GPU: str(gpus)}, "allocatable": room | {GPU: str(healthy or gpus)}},
    }


def pod(name, on=None, gpus=1, uid=None, owner="ReplicaSet", **metadata):
    owners = [{"apiVersion": "apps/v1", "kind": owner, "name": "set", "controller": True}]
    metadata |= {"name": name, "namespace": "ns", "uid": uid or f"uid-{name}", "ownerReferences": owners}
    spec = {"containers": [{"name": "c", "resources": {"limits": {GPU: str(gpus)} if gpus else {}}}]}
    return {"kind": "Pod", "metadata": metadata, "spec": spec | ({"nodeName": on} if on else {})}


def dump(*items, name="dump.json"):
    return write(name, apiVersion="v1", kind="List", items=items)


def stored():
    return json.loads(Path("s/state.json").read_text())


def edit(**changes):
    """Changes the entries of the state that have these names, as an operator would."""
    state = stored()
    for entry in (*state["nodes"], *state.get("running", ())):
        entry |= changes.pop(entry["name"].removeprefix("ns/"), {})
    for key, entries in changes.items():
        state[key] = [*state.get(key, ()), *entries]
    write("s/state.json", state)


def start(*items, **changes):
    run("allocate", dump(*items), "--method", "fifo", "--out", "s")
    edit(**changes)


def update(*items):
    return run("show", "s/state.json", dump(*items), "--out", "s/state.json").stderr


def held(cluster=None):
    running = (cluster or cl.load("s/state.json").cluster).running
    return {work.name: (work.placements[0].node, *work.placements[0].devices) for work in running}


def test_the_dump_is_right_about_its_work():
    nodes = node("a"), node("b")
    pods = [pod(name, "a") for name in ("stays", "ends", "strays")]
    numbers = {name: {"devices": [device]} for name, device in (("stays", 3), ("ends", 0), ("strays", 1))}
    start(*nodes, *pods, pod("placed"), **numbers, placed={"node": "b", "devices": [2]})
    fresh = dump(*nodes, pods[0], pod("strays", "b"), pod("placed"), pod("new", "a"))
    loaded = cl.load("s/state.json", fresh)
    assert held(loaded.cluster) == {"ns/stays": ("a", 3), "ns/strays": ("b", 0), "ns/new": ("a", 0)}
    assert [each.name for each in loaded.requests] == ["ns/placed"]
    (note,) = (note for note in loaded.notes if "up to date" in note)
    changes = (
        "ended: 1 (ns/ends)",
        "on another node: 1 (ns/strays)",
        "waits again: 1",
        "started: 1 (ns/new)",
    )
    assert all(change in note for change in changes)


def test_the_state_keeps_what_no_dump_knows():
    own = {"queues": [{"name": "q"}], "budgets": [{"name": "b", "labels": {}}]}
    own |= {"nodes": [{"name": "desk"}], "running": [{"name": "mine", "node": "a", "devices": [0]}]}
    start(
        node("a"),
        pod("p", "a"),
        a={"topology": "ring", "busy": [1]},
        p={"devices": [3], "pinned": True},
        **own,
    )
    update(node("a", taints=[{"key": "k", "effect": "NoSchedule"}]), pod("p", "a"), pod("q", "a"))
    cluster = cl.load("s/state.json").cluster
    a, desk = cluster.nodes
    assert (a.topology, a.busy, a.taints, desk.name) == (cl.ring(4), (1,), ("k:NoSchedule",), "desk")
    assert held() == {"ns/p": ("a", 3), "mine": ("a", 0), "ns/q": ("a", 2)}
    assert [work.pinned for work in cluster.running] == [True, False, False]
    assert (len(cluster.queues), len(cluster.budgets)) == (1, 1)


def test_a_pin_or_a_busy_device_that_a_dump_gave_goes_with_the_next():
    start(node("a", healthy=3), pod("p", "a", owner="DaemonSet"))
    run("allocate", "s", "--out", "s")
    before = cl.load("s").cluster
    assert before.running[0].pinned and len(before.nodes[0].busy) == 1
    edit(a={"busy": [1, *before.nodes[0].busy]})
    update(node("a"), pod("p", "a"))
    after = cl.load("s").cluster
    assert (after.running[0].pinned, after.nodes[0].busy) == (False, (1,))


@pytest.mark.parametrize(("again", "devices"), [({"uid": "other"}, (0,)), ({"gpus": 2}, (0, 1))])
def test_a_namesake_or_a_resized_pod_gets_new_numbers(again, devices):
    start(node("a"), pod("p", "a"), p={"devices": [3]})
    update(node("a"), pod("p", "a", **again))
    assert held() == {"ns/p": ("a", *devices)}


def test_shares_keep_their_cards_though_the_reader_guesses_others():
    def half(name):
        return pod(name, "a", gpus=0, annotations={"gpu-fraction": "0.5"})

    start(node("a"), half("p"), half("q"), p={"devices": [2]}, q={"devices": [3]})
    edit(running=[{"name": "mine", "node": "a", "devices": [0]}])
    update(node("a"), half("p"), half("q"))
    assert held() == {"ns/p": ("a", 2), "ns/q": ("a", 3), "mine": ("a", 0)}
    assert cl.load("s").cluster.running[0].placements[0].share == Fraction(1, 2)


def test_numbers_that_a_smaller_node_lacks_are_chosen_anew():
    start(
        node("a"),
        pod("p", "a"),
        pod("q", "a"),
        a={"topology": "ring"},
        p={"devices": [3]},
        q={"devices": [0]},
    )
    said = update(node("a", gpus=2), pod("p", "a"), pod("q", "a"))
    assert held() == {"ns/p": ("a", 1), "ns/q": ("a", 0)}
    assert "chosen anew: ns/p" in said and "topology is dropped" in said


def test_a_node_that_has_left_takes_no_work():
    start(node("a"), node("b"), node("c"), pod("p", "a"), c={"topology": "ring"})
    update(node("a"), node("d"), pod("p", "a"))
    nodes = cl.load("s").cluster.nodes
    assert [(each.name, each.cordoned) for each in nodes] == [("a", False), ("c", True), ("d", False)]


def test_work_has_ended_only_if_the_dump_lists_work():
    start(node("a"), pod("p", "a"))
    assert "lists no work" in update(node("a")) and held() == {"ns/p": ("a", 0)}
    update()
    assert held() == {}


def test_a_state_of_the_first_release_knows_its_pods_by_name():
    old = {"name": "ns/p", "node": "a", "devices": [2]}
    state = write("old.json", format=1, nodes=[{"name": "a", "devices": 4}], running=[old])
    cluster = cl.load(state, dump(node("a"), pod("p", "a"))).cluster
    assert held(cluster) == {"ns/p": ("a", 2)} and cluster.running[0].request.managed_by == "kubernetes"


def test_waiting_pods_of_an_earlier_dump_are_replaced():
    start(node("a"))
    update(node("a"), pod("gone"), pod("waits"))
    fresh = dump(node("a"), pod("waits"), pod("new"))
    for state in ("s/state.json", cl.load("s/state.json")):
        assert [each.name for each in cl.load(state, fresh).requests] == ["ns/waits", "ns/new"]


def test_a_file_that_is_no_state_may_not_repeat_a_dump_s_node():
    with pytest.raises(cl.InputError, match="duplicate node"):
        cl.load({"nodes": [{"name": "a"}]}, dump(node("a")))


def test_a_matrix_may_be_given_again():
    Path("topo.txt").write_text(
        "\tGPU0\tGPU1\tGPU2\nGPU0\tX\tSYS\tSYS\nGPU1\tSYS\tX\tNV1\nGPU2\tSYS\tNV1\tX\n"
    )
    run("allocate", dump(node("a", gpus=3)), "topo.txt", "--out", "s")
    cluster = cl.load("s", dump(node("a", gpus=3), pod("p", "a", gpus=2)), "topo.txt").cluster
    assert cluster.nodes[0].topology == cl.from_links(3, [(1, 2)])


def test_an_update_is_saved_over_the_live_state_which_stays_guarded():
    start(node("a"), pod("p"))
    run("allocate", "s", "--out", "s")
    overtaken = cl.allocate("s", dump(node("a"), pod("late"), name="late.json"))
    assert "warning" not in update(node("a"), pod("q", "a")) and stored()["live"] is True
    with pytest.raises(cl.InputError, match="has changed"):
        overtaken.save("s")
    assert "the inputs lack: ns/q" in run("allocate", "late.json", "--out", "s", code=2).stderr
    assert "warning" not in run("allocate", "s", "late.json", "--out", "s").stderr
    assert list(held()) == ["ns/late"]


@pytest.mark.parametrize("command", ["allocate --out s", "show --out s/state.json"])
def test_an_earlier_plan_s_bindings_go_with_its_state(command):
    start(node("a"), pod("p"))
    Path("s/mine.txt").touch()
    assert Path("s/bindings.json").exists() and not cl.load("s").warnings
    run(*command.split(), "s", dump(node("a"), pod("other", "a")))
    assert not Path("s/bindings.json").exists() and Path("s/mine.txt").exists()


def test_bindings_stay_while_their_state_does():
    start(node("a"), pod("p"))
    run("show", "s/state.json", "--out", "s/state.json")
    run("allocate", "mpcx", "--out", "s", code=2)
    assert Path("s/bindings.json").exists()


def scontrol(*jobs):
    """Two nodes of four GPUs, with running jobs that each hold one GPU on both. Without --details."""
    used = f"cpu={len(jobs)},gres/gpu={len(jobs)}"
    lines = [
        f"NodeName={name} CPUAlloc={len(jobs)} CPUTot=8 Gres=gpu:4 RealMemory=1000 AllocMem=0 State=MIXED "
        f"Partitions=p CfgTRES=cpu=8,gres/gpu=4 AllocTRES={used * bool(jobs)}"
        for name in ("n1", "n2")
    ]
    lines += (
        f"JobId={job} JobName=j UserId=u(1) GroupId=g(1) MCS_label=N/A Priority=1 JobState=RUNNING "
        "Reason=None Requeue=1 BatchFlag=1 Partition=p NodeList=n[1-2] NumNodes=2 NumCPUs=2 NumTasks=2 "
        "TRES=cpu=2,node=2,gres/gpu=2 OverSubscribe=OK WorkDir=/ TresPerNode=gres:gpu:1"
        for job in jobs
    )
    Path("slurm.txt").write_text("\n".join(lines if jobs else [*lines, "No jobs in the system"]) + "\n")
    return "slurm.txt"


def test_a_slurm_job_keeps_its_devices_on_each_of_its_nodes():
    def devices():
        running = cl.load("s").cluster.running
        return [{each.node: each.devices for each in work.placements} for work in running]

    run("allocate", scontrol(7), "--out", "s")
    state = stored()
    for placement, device in zip(state["running"][0]["placement"], (3, 2), strict=True):
        placement["devices"] = [device]
    state["running"].append({"name": "mine", "node": "n1", "devices": [0]})
    write("s/state.json", state)
    run("show", "s", scontrol(6, 7), "--out", "s/state.json")
    assert devices() == [{"n1": (3,), "n2": (2,)}, {"n1": (0,)}, {"n1": (1,), "n2": (0,)}]
    run("show", "s", scontrol(), "--out", "s/state.json")
    assert devices() == [{"n1": (0,)}]


def test_a_victim_that_is_still_terminating_costs_no_second_one():
    high = pod("high", gpus=4)
    high["spec"]["priority"] = 5
    victims = {name: pod(name, name, gpus=4) for name in "ab"}
    first = cl.allocate(dump(node("a"), node("b"), *victims.values(), high), preempt=True)
    first.save("s")
    (name,) = (work.placements[0].node for work in first.evictions)
    victims[name]["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    again = cl.allocate("s", dump(node("a"), node("b"), *victims.values(), high), preempt=True)
    again.save("s")
    assert not again.evictions and held()["ns/high"][0] == name
    assert any(f"still ending: 1 (ns/{name})" in note and "started" not in note for note in again.notes)


def busy():
    return cl.load("s").cluster.nodes[0].busy


@pytest.mark.parametrize(
    ("fresh", "working"),
    [({}, 7), ({"healthy": 7}, 7), ({"healthy": 6}, 6), ({"gpus": 7}, 7), ({"gpus": 0}, 0)],
)
def test_a_failed_device_is_counted_once_and_never_forgotten(fresh, working):
    run("allocate", dump(node("a", 8)), "--fail", "a:3", "--out", "s")
    update(node("a", **{"gpus": 8} | fresh))
    assert cl.allocate("s", {"requests": [{"name": "r", "need": "GROUP(1)", "count": 8}]}).served == working
    update(node("a", 8))
    assert busy() == (3,)


def test_a_failure_names_the_fault_that_the_dump_has_counted():
    run("allocate", dump(node("a", 8, healthy=7)), "--fail", "a:3", "--out", "s")
    assert busy() == (3,)
    run("allocate", "s", "--fail", "a:3,5", "--out", "s")
    assert busy() == (3, 5)


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
def test_a_busy_device_that_a_pod_still_holds_frees_no_other():
    start(node("a"), pod("p", "a"), a={"busy": [0]}, p={"devices": [0]})
    waiting = (pod(name) for name in "qrs")
    # Three are offered, and one is asked for already.
    assert cl.allocate("s", dump(node("a", healthy=3), pod("p", "a"), *waiting)).served == 2


def test_a_slurm_node_that_has_lost_a_device_loses_a_mark_with_a_warning():
    run("allocate", scontrol(), "--fail", "n1:1", "--out", "s")
    Path("slurm.txt").write_text(Path("slurm.txt").read_text().replace("Gres=gpu:4", "Gres=gpu:3", 1))
    assert "marked busy no more: 1" in run("show", "s", "slurm.txt", "--out", "s/state.json").stderr
    assert busy() == ()


def test_a_device_fails_under_guessed_pods_with_a_warning():
    items = node("a"), node("b"), pod("p", "a"), pod("q", "a"), pod("idle", "a", gpus=0), pod("far", "b")
    assert (
        "the wrong one of these, or none: ns/p, ns/q;"
        in run("allocate", dump(*items), "--fail", "a:0").stderr
    )
    assert "warning" not in run("allocate", dump(*items), "--fail", "a").stderr


def limit(kind, name):
    version = {"Queue": "scheduling.volcano.sh/v1beta1"}.get(kind, "v1")
    spec = {"hard": {"pods": "1"}, "selector": {"matchLabels": {"ap": "x"}}}
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "ns"}, "spec": spec}


def limits():
    cluster = cl.load("s").cluster
    return [each.name.rpartition("/")[2] for each in (*cluster.queues, *cluster.budgets)]


KINDS = ["ResourceQuota", "PodDisruptionBudget", "Queue", "ClusterQueue"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_limit_that_is_deleted_from_the_cluster_leaves_the_state(kind):
    start(node("a"), limit(kind, "old"), queues=[{"name": "mine"}])
    run("allocate", "s", "--out", "s")
    said = run("allocate", "s", dump(node("a"), pod("p", "a"), limit(kind, "new")), "--out", "s").stderr
    assert limits() == ["mine", "new"] and "s gone: 1" in said and "warning" not in said


@pytest.mark.parametrize("kind", KINDS)
def test_a_limit_whose_kind_the_dump_lacks_is_kept_with_a_warning(kind):
    start(node("a"), limit(kind, "old"))
    assert "old; add their kinds to the dump" in update(node("a")) and limits() == ["old"]


def test_a_dump_without_pods_deletes_no_budget():
    start(node("a"), pod("p", "a"), limit("PodDisruptionBudget", "old"))
    assert "old; add" in update(node("a"), limit("PodDisruptionBudget", "new")) and limits() == ["old", "new"]


def test_a_manifest_alone_deletes_no_limit():
    start(node("a"), limit("ResourceQuota", "old"))
    assert "warning" not in update(limit("ResourceQuota", "new")) and limits() == ["old", "new"]


def test_a_queue_that_you_have_replaced_or_built_on_stays():
    start(
        node("a"), limit("Queue", "one"), limit("Queue", "two"), queues=[{"name": "child", "parent": "two"}]
    )
    run("allocate", "s", write("mine.json", queues=[{"name": "one"}]), "--out", "s")
    update(node("a"), pod("p", "a"), limit("Queue", "new"))
    assert sorted(limits()) == ["child", "new", "one", "two"]


def test_only_your_own_budget_is_checked_for_slips():
    items = dump(node("a"), pod("p", "a", labels={"app": "x"}), limit("PodDisruptionBudget", "theirs"))
    assert "warning" not in run("allocate", items).stderr
    mine = write("mine.json", budgets=[{"name": "mine", "labels": {"ap": "x"}}])
    assert "budget mine: no work has the label ap" in run("allocate", items, mine).stderr
