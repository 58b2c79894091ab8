"""The script that applies a plan to Slurm, run against stand-ins that record their arguments."""

import os
import subprocess

import pytest
from reading import save
from slurm_text import job, node

import cosa_lattice
from cosa_lattice.formats.cluster_dumps.slurm import writer

# A job is a file with its state and its nodes.
SQUEUE = """#!/bin/sh
id=${4#--jobs=}
read -r state nodes <"jobs/$id" || exit 1
case $5 in *%T) echo "$id $state" ;; *) echo "$id $nodes" ;; esac
"""
SCONTROL = """#!/bin/sh
case $1 in
  ping) exit ;;
  show) echo "$3" | tr , '\\n'; exit ;;
  requeuehold) echo "${ENDS_AS:-PENDING}" >"jobs/$2" ;;
  update) [ "$2" != "JobId=${REFUSE:-}" ] || exit 1; echo "PENDING ${3#*=}" >"jobs/${2#*=}" ;;
  release) read -r _ nodes <"jobs/$2"; echo "RUNNING $nodes" >"jobs/$2" ;;
esac
echo "$*" >>calls
"""


def run(plan, folder, **variables):
    """The exit code, and the calls that change something."""
    for name, text in (("squeue", SQUEUE), ("scontrol", SCONTROL)):
        save(folder, f"bin/{name}", text).chmod(0o755)
    states = {each.name: "PENDING" for each in plan.requests}
    states |= {work.name: f"RUNNING {work.placements[0].node}" for work in plan.cluster.running}
    for name in filter(str.isdecimal, states):
        save(folder, f"jobs/{name}", states[name] + "\n")
    calls = save(folder, "calls", "")
    plan.save(folder / "out")
    path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "WAIT_SECONDS": "0", **variables}
    done = subprocess.run(["sh", "out/slurm-apply.sh"], cwd=folder, env=environment, capture_output=True)
    return done.returncode, calls.read_text().replace(" AdminComment=cosa-lattice-nodes", "").splitlines()


@pytest.fixture
def move(tmp_path):
    """Job 3 needs a whole node, and only job 2 can move."""
    two = {"TresPerNode": "gres:gpu:2"}
    jobs = job(1, on="n1", Requeue=0, **two) + job(2, on="n2", **two) + job(3, TresPerNode="gres:gpu:4")
    return cosa_lattice.allocate(save(tmp_path, "dump", node("n1") + node("n2") + jobs), moves=1)


def test_all_stops_come_before_all_starts(move, tmp_path):
    assert run(move, tmp_path) == (
        0,
        [
            "uhold 3",
            "requeuehold 2",
            "update JobId=2 ReqNodeList=n1 NumNodes=1-1 StartTime=now",
            "update JobId=3 ReqNodeList=n2 NumNodes=1-1",
            "release 2",
            "release 3",
        ],
    )


def test_nothing_starts_until_the_stopped_jobs_have_ended(move, tmp_path):
    assert run(move, tmp_path, ENDS_AS="COMPLETING") == (1, ["uhold 3", "requeuehold 2"])


def test_a_job_whose_nodes_are_refused_is_not_released(move, tmp_path):
    code, calls = run(move, tmp_path, REFUSE="3")
    assert (code, calls[-1]) == (1, "release 2")


def test_an_unchecked_job_is_released_last_with_no_node_list(tmp_path):
    plan = cosa_lattice.allocate(save(tmp_path, "dump", node("n1") + job(1, Licenses="solver") + job(2)))
    assert run(plan, tmp_path) == (
        0,
        ["update JobId=2 ReqNodeList=n1 NumNodes=1-1", "release 2", "release 1"],
    )


@pytest.mark.parametrize(
    "name", ["$(touch x)", "a'; touch x; '", "1\ntouch x", "-x", "1,2", "`touch x`", "/x"]
)
def test_names_stay_data(name, tmp_path):
    requests = [{"name": each, "managed_by": "slurm"} for each in (name, "7")]
    plan = cosa_lattice.allocate({"nodes": [{"name": "n1"}], "requests": requests})
    assert run(plan, tmp_path) == (1, ["update JobId=7 ReqNodeList=n1 NumNodes=1-1", "release 7"])
    plan = cosa_lattice.allocate(cosa_lattice.Node(name), {"requests": requests[1:]})
    calls = ["update JobId=7 ReqNodeList=-x NumNodes=1-1", "release 7"] if name == "-x" else []
    assert run(plan, tmp_path / "second")[1] == calls
    assert not list(tmp_path.rglob("x"))


def test_other_plans_have_no_script():
    assert writer.files(cosa_lattice.allocate({"nodes": [{"name": "n1"}], "requests": [{"name": "7"}]})) == {}


@pytest.mark.parametrize(
    ("state", "starts"), [("RUNNING", False), ("COMPLETING", False), ("COMPLETED", True)]
)
def test_nothing_starts_while_a_released_job_holds_its_room(state, starts, tmp_path):
    four = {"TresPerNode": "gres:gpu:4"}
    dump = save(tmp_path, "dump", node("n1") + job(1, on="n1", **four) + job(2, **four))
    save(tmp_path, "jobs/1", f"{state} n1\n")
    code, calls = run(cosa_lattice.allocate(dump, release="1"), tmp_path)
    assert (code, calls[-1:]) == ((0, ["release 2"]) if starts else (1, []))


def test_nothing_is_evicted_for_room_that_a_completing_job_will_leave(tmp_path):
    four = {"TresPerNode": "gres:gpu:4"}
    jobs = (
        job(1, on="n1", JobState="COMPLETING", **four) + job(2, on="n2", **four) + job(3, Priority=99, **four)
    )
    plan = cosa_lattice.allocate(save(tmp_path, "dump", node("n1") + node("n2") + jobs), preempt=True)
    assert (plan.evictions, plan.requests[0].placements[0].node) == ((), "n1")
    assert "await_release 1 n1" in writer.files(plan)[writer.SCRIPT]


def test_room_that_no_job_of_the_dump_holds_is_released_with_a_warning(tmp_path):
    dump = save(tmp_path, "dump", node("n1", CPUAlloc=8, GresUsed="gpu:0") + job(1))
    with pytest.warns(cosa_lattice.InputWarning, match="no script waits for it: other-jobs@n1"):
        cosa_lattice.allocate(dump, release="other-jobs@n1")
