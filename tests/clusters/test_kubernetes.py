"""Plans against the real kube-scheduler, and their files against the real API server."""

import json
import subprocess

import pytest
from clusters import kube_servers
from clusters.kube_clusters import REQUIRED, ZONE, Objects, item, node, pod
from clusters.kube_trial import install, rejections, trial

import cosa_lattice

pytestmark = pytest.mark.clusters

SPACE = item("Namespace", "lab")


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    if reason := kube_servers.why_absent():
        pytest.skip(reason)
    with kube_servers.control_plane(tmp_path_factory.mktemp("kubernetes")) as started:
        yield started


@pytest.mark.parametrize("seed", range(24))
def test_the_scheduler_accepts_every_placement_and_places_no_more(plane, seed):
    found = trial(plane, seed)
    assert found.rejected == {}
    assert found.ours >= found.alone  # at the highest priority at which they differ
    assert sum(found.ours) >= sum(found.alone) or len(found.ours) > 1


def test_the_trial_catches_placements_that_break_a_rule(plane):
    own = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": ZONE}
    spread = [own | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    pods = [pod(f"web-{n}", "lab", labels={"app": "web"}, topologySpreadConstraints=spread) for n in range(2)]
    pods.append(pod("shy", "lab", affinity={"podAntiAffinity": {REQUIRED: [own]}}))
    objects = Objects([SPACE], [node(name, 0, labels={ZONE: name}) for name in "ab"])
    install(plane, objects)
    objects.waiting = pods
    rejected = rejections(plane, objects, [("lab/web-0", "a"), ("lab/web-1", "a"), ("lab/shy", "a")])
    assert list(rejected) == ["lab/web-1", "lab/shy"]
    assert "topology spread" in rejected["lab/web-1"]
    assert "anti-affinity" in rejected["lab/shy"]


def planned(plane, folder, **options):
    plan = cosa_lattice.allocate(plane.dump(folder / "dump.json"), **options)
    plan.save(folder / "plan")
    return plan


def hosts(plane):
    return {name: each["spec"].get("nodeName") for name, each in plane.pods().items()}


def apply_while_ending_pods(plane, folder):
    """Runs the script, and does a kubelet's part: it ends evicted pods, while none has started."""
    before = hosts(plane)
    command = ["sh", folder / "plan" / "kubectl-apply.sh", "--context=test"]
    with subprocess.Popen(command, env=plane.environment, stdout=subprocess.PIPE, text=True) as script:
        try:
            for eviction in json.loads((folder / "plan" / "evictions.json").read_text())["items"]:
                name = "{namespace}/{name}".format(**eviction["metadata"])
                assert script.stdout.readline() == f"evicted {name}\n"
            assert hosts(plane) == before
            for each in plane.pods().values():
                if "deletionTimestamp" in each["metadata"]:
                    plane.delete(each | {"kind": "Pod"})
            said = script.communicate(timeout=kube_servers.PATIENCE)[0]
        finally:
            script.kill()
    assert script.returncode == 0
    return said


def test_the_api_server_takes_the_bindings(plane, tmp_path):
    waiting = [pod("big", "lab", 8, schedulerName="cosa-lattice"), pod("small.v2", "lab", 4)]
    install(plane, Objects([SPACE], [node("a", 8), node("b", 4)], waiting=waiting))
    planned(plane, tmp_path)
    plane.run("kubectl", "create", "-f", tmp_path / "plan" / "bindings.json")
    assert hosts(plane) == {"lab/big": "a", "lab/small.v2": "b"}


def test_a_binding_is_not_for_a_new_pod_of_the_same_name(plane, tmp_path):
    waiting = pod("p", "lab", 4)
    install(plane, Objects([SPACE], [node("a", 8)], waiting=[waiting, pod("q", "lab", 4)]))
    planned(plane, tmp_path)
    plane.delete(waiting)
    plane.create(waiting)
    done = plane.run("sh", tmp_path / "plan" / "kubectl-apply.sh", check=False)
    assert (done.returncode, "UID" in done.stderr, hosts(plane)) == (1, True, {"lab/p": None, "lab/q": "a"})


def crowded(plane):
    """A pod of a higher priority waits for the room of another."""
    urgent = item("PriorityClass", "urgent", version="scheduling.k8s.io/v1", value=100)
    old = pod("old", "lab", 8, labels={"app": "old"}, nodeName="a")
    new = pod("new", "lab", 8, priorityClassName="urgent")
    install(plane, Objects([SPACE, urgent], [node("a", 8)], [old], waiting=[new]))
    plane.set_status(old, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
    return old


def test_the_script_evicts_waits_and_then_binds(plane, tmp_path):
    crowded(plane)
    planned(plane, tmp_path, preempt=True)
    apply_while_ending_pods(plane, tmp_path)
    assert hosts(plane) == {"lab/new": "a"}


def test_an_eviction_is_not_for_a_new_pod_of_the_same_name(plane, tmp_path):
    old = crowded(plane)
    planned(plane, tmp_path, preempt=True)
    plane.delete(old)
    plane.create(old)
    (eviction,) = json.loads((tmp_path / "plan" / "evictions.json").read_text())["items"]
    answer = plane.call("POST", f"{kube_servers.address_of(old)}/eviction", eviction, allowed=(409,))
    assert answer["reason"] == "Conflict"
    assert "deletionTimestamp" not in plane.pods()["lab/old"]["metadata"]


@pytest.mark.parametrize("allowed", [0, 1])
def test_we_evict_just_what_the_api_server_lets_a_budget_lose(plane, tmp_path, allowed):
    old = crowded(plane)
    spec = {"selector": {"matchLabels": {"app": "old"}}, "maxUnavailable": allowed}
    budget = item("PodDisruptionBudget", "keep", "lab", "policy/v1", spec=spec)
    plane.create(budget)
    plane.set_status(budget, {"observedGeneration": 1, "disruptionsAllowed": allowed, "currentHealthy": 1})
    plan = planned(plane, tmp_path, preempt=True)
    eviction = item("Eviction", "old", "lab", "policy/v1")
    answer = plane.call("POST", f"{kube_servers.address_of(old)}/eviction", eviction, allowed=(429,))
    assert len(plan.evictions) == (answer["status"] == "Success") == allowed


def test_a_move_is_applied_in_two_rounds(plane, tmp_path):
    running = [pod("left", "lab", 4, nodeName="a"), pod("right", "lab", 4, nodeName="b")]
    install(plane, Objects([SPACE], [node("a", 8), node("b", 8)], running, waiting=[pod("big", "lab", 8)]))
    (move,) = planned(plane, tmp_path, moves=1).moves
    target = move.placements[0].node
    assert f"The replacement of {move.name} has room on {target}." in apply_while_ending_pods(plane, tmp_path)
    plane.create(pod("replacement", "lab", 4))  # as its controller would
    state = tmp_path / "plan" / "state.json"
    cosa_lattice.allocate(state, plane.dump(tmp_path / "again.json")).save(tmp_path / "plan")
    assert not (tmp_path / "plan" / "evictions.json").exists()
    plane.run("sh", tmp_path / "plan" / "kubectl-apply.sh")
    assert hosts(plane) == {
        "lab/left" if target == "a" else "lab/right": target,
        "lab/replacement": target,
        "lab/big": move.work.placements[0].node,
    }


def test_the_script_waits_until_a_released_pod_has_finished(plane, tmp_path):
    old = crowded(plane)
    planned(plane, tmp_path, release="lab/old")
    script = "env", "WAIT_SECONDS=0", "sh", tmp_path / "plan" / "kubectl-apply.sh"
    assert "lab/old has not ended" in plane.run(*script, check=False).stderr
    assert not hosts(plane).get("lab/new")
    plane.set_status(old, {"phase": "Succeeded"})
    plane.run(*script)
    assert hosts(plane)["lab/new"] == "a"
