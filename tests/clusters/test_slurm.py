"""Plans from the dumps of a real slurmctld, applied to it by the script that the plan writes."""

import os
import random
import warnings
from dataclasses import replace

import pytest
from clusters import slurm_clusters
from clusters.slurm_clusters import dump
from clusters.slurm_servers import controller, node_line

import cosa_lattice
from cosa_lattice.errors import InputWarning

pytestmark = pytest.mark.clusters

SEEDS = range(int(os.environ.get("SLURM_SEEDS", 8)))
EIGHT = "Sockets=2 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=64000 Gres=gpu:a100:8"


def small(folder, count, *more, shape=EIGHT):
    nodes = [node_line(f"n{number}", shape) for number in range(1, count + 1)]
    return controller(folder, [*nodes, "PartitionName=all Nodes=ALL Default=YES", *more])


def start(slurm, *options):
    name = slurm.submit(*options)
    assert slurm.wait(lambda: slurm.jobs()[name][0] == "RUNNING")
    return name


def apply(slurm, plan, code=0):
    """Runs the plan's script, and checks that the controller then runs just what the plan's state has."""
    out = slurm.folder / f"plan-{len(list(slurm.folder.glob('plan-*')))}"
    plan.save(out)
    done = slurm.call("env", "WAIT_SECONDS=20", "sh", str(out / "slurm-apply.sh"))
    assert done.returncode == code, done.stdout + done.stderr + slurm.run("squeue")
    if not code:
        planned = {work.name: {each.node for each in work.placements} for work in plan.state.running}
        assert {name: nodes for name, (state, nodes) in slurm.jobs().items() if state == "RUNNING"} == planned
    return out / "slurm-apply.sh"


def problem(folder):
    inputs = cosa_lattice.load(folder)
    assert not inputs.warnings
    return inputs.cluster.nodes, inputs.cluster.running, inputs.requests


def held(cluster):
    return {name: (len(usage.whole), usage.resources) for name, usage in cluster.usage().items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_every_planned_job_starts_on_its_nodes(seed, tmp_path):
    draw = random.Random(seed)
    lines, nodes = slurm_clusters.configuration(draw)
    with controller(tmp_path, lines) as slurm:
        slurm_clusters.fill(slurm, draw, nodes)
        details = dump(slurm)
        ways = ["one-line", "json"] + ["scontrol-json"] * (
            slurm.call("scontrol", "--json", "ping").returncode == 0
        )
        for way in ways:
            for ours, theirs in zip(problem(details), problem(dump(slurm, way)), strict=True):
                assert list(ours) == list(theirs), way
        before = cosa_lattice.load(details)
        assert not [work.name for work in before.cluster.running if "@" in work.name]
        with warnings.catch_warnings(action="ignore"):  # what runs is then an estimate
            plain = cosa_lattice.load(dump(slurm, "plain"))
        assert plain.requests == before.requests
        plan = cosa_lattice.allocate(details, time_limit=20)
        assert plan.served >= 3 and not any(each.unchecked for each in plan.requests)
        apply(slurm, plan)


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_moves_and_a_drain_are_carried_out(seed, tmp_path):
    draw = random.Random(1000 + seed)
    lines, nodes = slurm_clusters.configuration(draw)
    with controller(tmp_path, lines) as slurm:
        slurm_clusters.fill(slurm, draw, nodes, running=10, waiting=10)
        inputs = cosa_lattice.load(dump(slurm))
        drained = next(work for work in inputs.cluster.running if not work.pinned).placements[0].node
        plan = cosa_lattice.allocate(inputs, moves=2, drain=[drained], time_limit=20)
        assert plan.moves or plan.evictions
        apply(slurm, plan)


@pytest.mark.parametrize("constraint", ["a|b&c", "a&b|c", "a&(b|c)", "(a&b)|(b&c)", "a,b"])
def test_a_constraint_allows_the_nodes_that_slurm_allows(constraint, tmp_path):
    features = ["a", "b", "c", "a,b", "a,c", "b,c", "a,b,c"]
    lines = [
        node_line(f"n{index}", f"RealMemory=2000 Features={each}") for index, each in enumerate(features)
    ]
    with controller(tmp_path, [*lines, "PartitionName=all Nodes=ALL Default=YES"]) as slurm:
        slurm.submit("--hold", f"--constraint={constraint}")
        inputs = cosa_lattice.load(dump(slurm))
        for node in inputs.cluster.nodes:
            accepted = slurm.submit("--test-only", f"--constraint={constraint}", f"--nodelist={node.name}")
            assert inputs.requests[0].where.matches(node.labels) == (accepted is not None), node.name


def test_one_move_makes_room_and_the_script_can_be_run_twice(tmp_path):
    with small(tmp_path, 2) as slurm:
        filler = start(slurm, "--gres=gpu:5", "--exclude=n2")
        movable = start(slurm, "--gres=gpu:4")
        slurm.run("scancel", filler)
        fixed = start(slurm, "--gres=gpu:4", "--no-requeue", "--nodelist=n1")
        large = slurm.submit("--gres=gpu:8")
        plan = cosa_lattice.allocate(dump(slurm), moves=3)
        assert [move.name for move in plan.moves] == [movable]
        script = apply(slurm, plan)
        expected = {fixed: ("RUNNING", {"n1"}), movable: ("RUNNING", {"n1"}), large: ("RUNNING", {"n2"})}
        assert slurm.jobs() == expected
        assert "requeued" not in slurm.run("sh", str(script))
        # The node list that the script gave does not keep the job from moving again.
        slurm.run("scancel", large)
        assert slurm.wait(lambda: large not in slurm.jobs())
        with pytest.warns(InputWarning, match="pinned"):
            apply(slurm, cosa_lattice.allocate(dump(slurm), drain=["n1"]))
        assert slurm.jobs()[movable] == ("RUNNING", {"n2"})


def test_a_job_that_restarts_on_its_own_node_is_stopped_only_once(tmp_path):
    with small(tmp_path, 1) as slurm:
        name = start(slurm, "--gres=gpu:1")
        for restarts in (1, 2):
            script = apply(slurm, cosa_lattice.allocate(dump(slurm), fail=["n1:0"]))
            slurm.run("sh", str(script))
            assert f"Restarts={restarts} " in slurm.run("scontrol", "show", "job", name)


def test_a_higher_tier_evicts_and_the_next_plan_restarts_the_job(tmp_path):
    with small(tmp_path, 1, "PartitionName=urgent Nodes=ALL PriorityTier=5") as slurm:
        low = start(slurm, "--gres=gpu:8")
        high = slurm.submit("--hold", "--gres=gpu:2", "--partition=urgent")
        apply(slurm, cosa_lattice.allocate(dump(slurm), preempt=True))
        assert slurm.jobs() == {low: ("PENDING", set()), high: ("RUNNING", {"n1"})}
        slurm.run("scancel", high)
        assert slurm.wait(lambda: high not in slurm.jobs())
        apply(slurm, cosa_lattice.allocate(dump(slurm)))
        assert slurm.jobs() == {low: ("RUNNING", {"n1"})}


def test_arrays_ranges_and_heterogeneous_jobs_start(tmp_path):
    with small(tmp_path, 6) as slurm:
        array = slurm.submit("--hold", "--array=1-7:3%2", "--gres=gpu:3")
        ranged = slurm.submit("--hold", "--nodes=2-4", "--ntasks-per-node=3")
        wide = slurm.submit("--hold", "--ntasks=20")
        (tmp_path / "job").write_text(
            "#!/bin/sh\n#SBATCH --gres=gpu:8\n#SBATCH hetjob\n#SBATCH -N2 -c2\ntrue\n"
        )
        slurm.run("sbatch", "--hold", "--output=/dev/null", str(tmp_path / "job"))
        plan = cosa_lattice.allocate(dump(slurm))
        assert [(each.name, each.cause) for each in plan.requests if not each.served] == [
            (f"{array}_7", "blocked")
        ]
        apply(slurm, plan)
        assert len(slurm.jobs()[ranged][1]) == len(slurm.jobs()[wide][1]) == 2


def test_what_waits_for_something_else_is_not_started(tmp_path):
    with small(tmp_path, 3, "Licenses=solver:2") as slurm:
        slurm.run(
            "scontrol",
            *["create", "reservation=class", "nodes=n3", "start=now", "duration=60"],
            f"users={os.getuid()}",
        )
        first = start(slurm, "--licenses=solver")
        waiting = [
            slurm.submit("--hold", f"--dependency=afterok:{first}"),
            slurm.submit("--hold", "--begin=now+1hour"),
            slurm.submit("--hold", "--licenses=solver:2"),
        ]
        slurm.submit("--hold", "--licenses=solver:1")
        reserved = slurm.submit("--hold", "--reservation=class")
        plan = cosa_lattice.allocate(dump(slurm, also=("partition", "reservation", "licenses", "config")))
        assert [each.name for each in plan.requests if each.cause == "blocked"] == waiting
        apply(slurm, plan)
        assert slurm.jobs()[reserved] == ("RUNNING", {"n3"})


def test_a_job_whose_tasks_do_not_divide_takes_what_the_others_leave(tmp_path):
    with small(tmp_path, 3) as slurm:
        slurm.submit("--hold", "--nodes=3", "--ntasks=8", "--cpus-per-task=2")
        for _ in range(3):
            slurm.submit("--hold", "--cpus-per-task=10")
        plan = cosa_lattice.allocate(dump(slurm))
        assert plan.served == 4
        apply(slurm, plan)


def test_a_fresh_dump_brings_the_state_up_to_date(tmp_path):
    with small(tmp_path, 2) as slurm:
        ends, stays = slurm.submit("--hold", "--gres=gpu:8"), slurm.submit("--hold", "--gres=gpu:5")
        state = apply(slurm, cosa_lattice.allocate(dump(slurm))).with_name("state.json")
        slurm.run("scancel", ends)
        assert slurm.wait(lambda: ends not in slurm.jobs())
        new = slurm.submit("--hold", "--gres=gpu:8")
        apply(slurm, cosa_lattice.allocate(state, dump(slurm)))
        assert slurm.jobs().keys() == {stays, new}


def test_shards_and_gpus_have_the_numbers_that_slurm_gave(tmp_path):
    with small(tmp_path, 1, shape="CPUs=16 RealMemory=64000 Gres=gpu:t4:3,shard:12") as slurm:
        first = start(slurm, "--gres=gpu:1")
        shards = start(slurm, "--gres=shard:3")
        slurm.run("scancel", first)
        assert slurm.wait(lambda: first not in slurm.jobs())
        for gres in ("gpu:2", "shard:1", "gpu:3"):
            slurm.submit("--hold", f"--gres={gres}")
        plan = cosa_lattice.allocate(dump(slurm))
        (placement,) = plan.cluster.running[0].placements
        shown = slurm.run("scontrol", "--details", "show", "job", shards)
        assert (placement.devices, placement.share) == ((1,), 0.75) and (
            "IDX:1" in shown or "0/4,3/4," in shown
        )
        assert [each.served for each in plan.requests] == [True, True, False]
        apply(slurm, plan)


def test_only_a_short_job_goes_where_a_reservation_is_coming(tmp_path):
    with small(tmp_path, 1) as slurm:
        reservation = "create reservation=later nodes=n1 start=now+2hours duration=60"
        slurm.run("scontrol", *reservation.split(), f"users={os.getuid()}")
        long, short = slurm.submit("--hold", "--time=3:00:00"), slurm.submit("--hold", "--time=1:00:00")
        apply(slurm, cosa_lattice.allocate(dump(slurm, also=["reservation"])))
        assert slurm.jobs() == {long: ("PENDING", set()), short: ("RUNNING", {"n1"})}


@pytest.mark.parametrize(
    "options",
    [
        "-c3",
        "-c3 --mem-per-cpu=3G",
        "-n3 -N1 ",
        "-c3 --threads-per-core=1",
        "-N2 --ntasks-per-node=3 --mem=5G",
        "-N2 -n8 -c2",
        "--gpus=3",
        "-N2 --gpus=8",
        "--gres=gpu:2 --cpus-per-gpu=3 --mem-per-gpu=4G",
    ],
)
def test_a_job_is_given_what_was_planned_for_it(options, tmp_path):
    shape = f"{slurm_clusters.SHAPES['a']} CoreSpecCount=2 MemSpecLimit=4000"
    with small(tmp_path, 2, shape=shape) as slurm:
        slurm.submit("--hold", *options.split())
        plan = cosa_lattice.allocate(dump(slurm))
        apply(slurm, plan)
        assert held(cosa_lattice.load(dump(slurm)).cluster) == held(plan.state)
        nodes_alone = cosa_lattice.load(dump(slurm) / "nodes.txt").cluster
        assert held(nodes_alone) == held(plan.state)


@pytest.mark.parametrize("options", ["", "-c2", "--mem=3000", "--mem-per-cpu=300", "--mem-per-gpu=700"])
def test_a_job_is_given_the_defaults_per_gpu_that_were_planned_for_it(options, tmp_path):
    with small(tmp_path, 1, "DefCpuPerGPU=4", "PartitionName=big Nodes=ALL DefMemPerGPU=5000") as slurm:
        slurm.submit("--hold", "--partition=big", "--gres=gpu:2", *options.split())
        plan = cosa_lattice.allocate(dump(slurm, also=("partition", "config")))
        apply(slurm, plan)
        for way in ("details", "plain"):
            assert held(cosa_lattice.load(dump(slurm, way)).cluster) == held(plan.state)


def test_a_suspended_job_keeps_its_gpus_and_memory(tmp_path):
    with small(tmp_path, 1) as slurm:
        name = start(slurm, "--gres=gpu:6", "-c16", "--mem=1G")
        slurm.run("scontrol", "suspend", name)
        fits, _ = slurm.submit("--hold", "--gres=gpu:2", "-c16"), slurm.submit("--hold", "--gres=gpu:3")
        plan = cosa_lattice.allocate(dump(slurm), moves=1)
        assert [each.name for each in plan.requests if each.served] == [fits]
        running = tuple(work for work in plan.cluster.running if work.name != name)
        apply(slurm, replace(plan, cluster=replace(plan.cluster, running=running)))


def test_a_job_that_cannot_start_is_reported(tmp_path):
    with small(tmp_path, 1) as slurm:
        name = slurm.submit("--hold", "--gres=gpu:8")
        cosa_lattice.allocate(dump(slurm)).save(tmp_path / "out")
        start(slurm, "--gres=gpu:1")
        done = slurm.call("env", "WAIT_SECONDS=0", "sh", str(tmp_path / "out" / "slurm-apply.sh"))
        assert (done.returncode, f"job {name} has not started" in done.stderr) == (1, True)
