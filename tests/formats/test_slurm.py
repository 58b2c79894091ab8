"""Slurm's dumps. Those in slurm/ are from real controllers, which were given the jobs that REAL lists."""

import json
import random
import re
from fractions import Fraction
from pathlib import Path

import pytest
from reading import assert_reads_back, refusal, save
from slurm_text import job, node, partition

from cosa_lattice import InputError, allocate, limits
from cosa_lattice.allocation.node.terms import Group, Share
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.native.writer import native_data

SAMPLES = Path(__file__).parent / "slurm"
MIB, GIB = 2**20, 2**30
# a[1-3] have 8 cores of 2 threads and 4 A100s, and the default is 1000 MiB a CPU. c1 is drained.
# 1: -N2 --ntasks-per-node=1 -c3 --gres=gpu:a100:2 --mem=10G -C ib, which runs
# 2: -H -N2 --ntasks-per-node=2 --gpus-per-task=1 -c2 -C [r1|r2] -J "two words Partition=cpu"
# 3: -H --array=4-5 --gres=gpu:1 --exclusive -x a1 --mem-per-cpu=2G
# 4: -H -d afterok:1 -p cpu
REAL = [
    (release, nodes, jobs)
    for release in ("22.05", "25.11")
    for nodes, jobs in (("nodes.txt", "jobs.txt"), ("sinfo.json", "squeue.json"), ("nodes.json", "jobs.txt"))
    if (SAMPLES / release / nodes).exists()
]


@pytest.fixture
def read(tmp_path):
    return lambda *records: load(save(tmp_path, "dump.txt", "\n".join(records)))


def allowed(inputs, request):
    return [
        each.name
        for each in inputs.cluster.nodes
        if request.where.matches({**each.labels, "node": each.name})
    ]


def holdings(work):
    return {each.node: (each.devices, each.resources.get("cpu", 0)) for each in work.placements}


@pytest.mark.parametrize(("release", "nodes", "jobs"), REAL)
def test_real_dumps_give_what_was_submitted(release, nodes, jobs, tmp_path):
    inputs = load(SAMPLES / release / nodes, SAMPLES / release / jobs)
    assert inputs.warnings == ()
    assert [
        (each.name, each.devices, each.model, each.resources, each.cordoned) for each in inputs.cluster.nodes
    ] == [
        *((name, 4, "a100", {"cpu": 16, "memory": 64000 * MIB}, False) for name in ("a1", "a2", "a3")),
        ("c1", 0, None, {"cpu": 8, "memory": 16000 * MIB}, True),
    ]
    (work,) = inputs.cluster.running
    assert (work.name, work.pinned, holdings(work)) == ("1", False, {"a1": ((0, 1), 4), "a2": ((0, 1), 4)})
    assert (work.asks.need, work.asks.gang, work.asks.resources["memory"]) == (
        (Group(2, models=("a100",)),),
        2,
        10 * GIB,
    )
    wide, task, _, dependent = inputs.requests
    assert [each.name for each in inputs.requests] == ["2", "3_4", "3_5", "4"]
    assert (wide.need, wide.gang, wide.apart) == ((Group(2),), 2, "node")
    assert wide.resources == {"cpu": 4, "memory": 4000 * MIB}
    assert [each.labels.get(wide.within) for each in inputs.cluster.nodes] == ["r1", "r1", "r2", None]
    assert (allowed(inputs, task), task.resources) == (["a2", "a3"], {"cpu": 2, "memory": 4 * GIB})
    assert task.away_from[0].labels.matches({})
    assert "afterok:1" in dependent.blocked and not wide.blocked
    assert_reads_back(inputs, tmp_path)


@pytest.mark.parametrize(("release", "nodes", "jobs"), REAL)
def test_outputs_are_known_by_content_when_joined_or_in_a_folder(release, nodes, jobs, tmp_path):
    texts = [(SAMPLES / release / name).read_text() for name in (nodes, jobs)]
    expected = native_data(load(SAMPLES / release / nodes, SAMPLES / release / jobs))
    for name in ("all", "all.txt", "all.json", "all.csv", "all.yaml"):
        assert native_data(load(save(tmp_path, name, "".join(texts)))) == expected
    assert native_data(load(save(tmp_path, "back", "".join(reversed(texts))))) == expected
    save(tmp_path, "folder/nodes.out", texts[0])
    save(tmp_path, "folder/jobs", texts[1].replace("\n", "\r\n"))
    save(tmp_path, "folder/slurm.conf", "NodeName=x CPUs=4\nPartitionName=p Nodes=x\n")
    assert native_data(load(tmp_path / "folder")) == expected


def test_parsed_json_is_an_input():
    files = [SAMPLES / "25.11" / name for name in ("nodes.json", "squeue.json")]
    parsed = [json.loads(each.read_text()) for each in files]
    del parsed[0]["meta"], parsed[1]["meta"]
    assert native_data(load(*parsed)) == native_data(load(*files))


def test_the_layout_of_23_02():
    def number(value=None):
        return {"set": value is not None, "infinite": False, "number": value or 0}

    used = {"gres_used": "gpu:h100:2(IDX:1,3)", "alloc_cpus": 4, "alloc_memory": 100}
    sizes = {"cpus": 16, "effective_cpus": 14, "real_memory": 900, "specialized_memory": 100, "threads": 2}
    nodes = [
        {"name": "n1", "state": ["MIXED"], "gres": "gpu:h100:4(S:0-1)", "partitions": ["p"], **sizes, **used}
    ]
    cores = {"0": {"cores": {"0": "allocated", "1": "allocated_and_in_use", "2": "unassigned"}}}
    allocation = {"allocated_nodes": [{"nodename": "n1", "sockets": cores, "memory_allocated": 100}]}
    common = {"partition": "p", "memory_per_cpu": number(25), "memory_per_node": number(), "shared": []}
    jobs = [
        {"job_id": 7, "job_state": "RUNNING", "nodes": "n1", "cpus": number(4), "job_resources": allocation}
        | {"gres_detail": ["gpu:h100:2(IDX:1,3)"], **common},
        {"job_id": 8, "job_state": "PENDING", "priority": number(12), "tasks": number(3), **common}
        | {"max_nodes": {"set": False, "infinite": True, "number": 0}, "tres_per_job": "gres:gpu:2"},
    ]
    meta = {"meta": {"Slurm": {"release": "23.02.7"}}}
    inputs = load(meta | {"nodes": nodes}, meta | {"jobs": jobs})
    assert inputs.cluster.nodes[0].resources == {"cpu": 14, "memory": 800 * MIB}
    assert [holdings(work) for work in inputs.cluster.running] == [{"n1": ((1, 3), 4)}]
    (request,) = inputs.requests
    assert (request.need, request.priority, request.resources) == (
        (Group(2),),
        12,
        {"cpu": 4, "memory": 100 * MIB},
    )


def test_nodes_that_sinfo_has_grouped_are_not_trusted(tmp_path):
    group = {
        "node": {"state": ["MIXED"]},
        "nodes": {"nodes": ["n1", "n2"]},
        "cpus": {"allocated": 3, "minimum": 8, "maximum": 8},
        "memory": {"allocated": 10, "minimum": 64000, "maximum": 64000},
        "features": {"total": "ib"},
    }
    sinfo = {"sinfo": [group | {"partition": {"name": name}} for name in ("p", "q")]}
    alone = load(sinfo)
    assert [holdings(work) for work in alone.cluster.running] == [{"n1": ((), 8)}, {"n2": ((), 8)}]
    jobs = job(1, on="n2", NumCPUs=3) + job(2, Features="ib", Partition="q")
    inputs = load(sinfo, save(tmp_path, "jobs", jobs))
    assert [work.name for work in inputs.cluster.running] == ["1"]
    assert allowed(inputs, inputs.requests[0]) == ["n1", "n2"]
    assert "--Node" in inputs.requests[0].unchecked[0] and "--Node" in inputs.warnings[0]


@pytest.mark.parametrize(
    ("state", "cordoned"),
    [
        *((each, False) for each in ("IDLE", "MIXED+COMPLETING", "IDLE+CLOUD+POWERED_DOWN", "IDLE+PLANNED")),
        *((each, True) for each in ("MIXED+DRAIN", "DOWN*", "IDLE*", "IDLE+NOT_RESPONDING", "FUTURE", "NEW")),
        *((each, True) for each in ("IDLE+MAINTENANCE+RESERVED", "IDLE+RESERVED", "IDLE+FAIL")),
    ],
)
def test_node_states(read, state, cordoned):
    assert read(node("n1", State=state)).cluster.nodes[0].cordoned == cordoned


@pytest.mark.parametrize(
    ("keys", "gang", "gpus", "cpus", "mebibytes"),
    [
        ({"TresPerNode": "gres:gpu"}, 1, 1, 1, 100),
        ({"TresPerNode": "gres/gpu:2", "NumNodes": "2-2", "NumTasks": 5, "CPUs/Task": 2}, 2, 2, 6, 600),
        ({"TresPerJob": "gres/gpu=6"}, 2, 3, 1, 100),
        ({"TresPerJob": "gpu:3", "CpusPerTres": "gres:gpu:2", "MemPerTres": "gres:gpu:512"}, 1, 3, 6, 1536),
        ({"TresPerTask": "cpu=2,gres/gpu=1", "NumTasks": 8, "CPUs/Task": 2}, 2, 4, 8, 800),
        ({"NumTasks": 17}, 3, 0, 6, 600),
        ({"NumNodes": "2-3", "NumTasks": "N/A", "NtasksPerN:B:S:C": "3:0:*:*"}, 2, 0, 3, 300),
        ({"NumTasks": 4, "NtasksPerTRES": 2}, 1, 2, 4, 400),
        ({"MinCPUsNode": 5, "MinMemoryNode": "1.50G"}, 1, 0, 5, 1536),
        ({"ReqNodeList": "n[1-2]"}, 2, 0, 1, 100),
    ],
)
def test_sizes_on_three_nodes_of_8_cpus_and_4_gpus(read, keys, gang, gpus, cpus, mebibytes):
    (request,) = read(node("n1"), node("n2"), node("n3"), job(1, **keys)).requests
    assert (request.gang, request.need) == (gang, (Group(gpus),) if gpus else ())
    assert request.resources == {"cpu": cpus, "memory": mebibytes * MIB}


def test_a_node_with_two_types_counts_each(read):
    nodes = node("n1", Gres="gpu:a100:1,gpu:t4:3"), node("n2", Gres="gpu:a100:2"), node("n3", Gres="gpu:l4:2")
    inputs = read(*nodes, job(1, TresPerNode="gres:gpu:a100:2"), job(2, TresPerNode="gres:gpu:l4:1"))
    assert [(each.devices, each.resources.get("gres/gpu:a100")) for each in inputs.cluster.nodes] == [
        (4, 1),
        (2, 2),
        (2, None),
    ]
    assert [(each.need, each.resources.get("gres/gpu:a100")) for each in inputs.requests] == [
        ((Group(2),), 2),
        ((Group(1, models=("l4",)),), None),
    ]


def test_shards_are_shares_and_other_gres_are_resources(read):
    inputs = read(
        node("n1", Gres="gpu:2,shard:8,nic:2,fast:no_consume:4"),
        node("n2"),
        job(1, on="n1", TresPerNode="gres:shard:3"),
        job(2, TresPerNode="gres:shard:2,gres:nic:1,gres:fast:3"),
    )
    assert inputs.cluster.running[0].placements[0].share == Fraction(3, 4)
    (request,) = inputs.requests
    assert (request.need, allowed(inputs, request)) == ((Share(Fraction(1, 2)),), ["n1"])
    assert request.resources.keys() == {"cpu", "memory", "gres/shard", "gres/nic"}


@pytest.mark.parametrize(
    ("constraint", "nodes", "unchecked"),
    [
        ("a|b&c", "n3", False),
        ("a|(b&c)", "n1 n3 n4", False),
        ("[b|d]", "n2 n3 n4", False),
        ("[a|b]", "n1 n2 n3 n4", True),
        ("a*2", "n1 n4", False),
        ("[a*1&b*1]", "n1 n2 n3 n4", True),
    ],
)
def test_constraints_of_a_job_on_two_nodes(read, constraint, nodes, unchecked):
    features = {"n1": "a", "n2": "b", "n3": "b,c", "n4": "a,b"}
    records = [node(name, AvailableFeatures=each) for name, each in features.items()]
    inputs = read(*records, job(1, NumNodes=2, Features=constraint))
    assert (allowed(inputs, inputs.requests[0]), bool(inputs.requests[0].unchecked)) == (
        nodes.split(),
        unchecked,
    )


def test_partitions(read):
    inputs = read(
        *(node(f"n{index}", Partitions=name) for index, name in enumerate(["p", "p", "q", "q", "off"])),
        partition("p"),
        partition("q", PriorityTier=2, OverSubscribe="EXCLUSIVE"),
        partition("off", State="DOWN"),
        job(1, Partition="p,off", Priority=4 * 10**9),
        job(2, Partition="q", Priority=1),
        job(3, Partition="off"),
        job(4, Partition="p,q", NumNodes=2),
    )
    first, second, third, fourth = inputs.requests
    assert allowed(inputs, first) == ["n0", "n1"]
    assert first.priority < second.priority and second.away_from and not first.away_from
    assert third.blocked == "partition off is down"
    assert [each.labels.get(fourth.within) for each in inputs.cluster.nodes] == ["p", "p", "q", "q", None]


@pytest.mark.parametrize(
    ("keys", "blocked", "unchecked"),
    [
        ({"Priority": 0, "Reason": "JobHeldAdmin"}, "", ""),
        ({"Priority": 0, "Reason": "job_requeued_in_held_state"}, "", ""),
        ({"Priority": 0, "Reason": "launch_failed_requeued_held"}, "launch_failed", ""),
        ({"Reason": "BeginTime"}, "begin time", ""),
        ({"Priority": 0, "Reason": "JobHeldUser", "EligibleTime": "2025-03-02T00:00:00"}, "begin time", ""),
        ({"Reason": "PartitionTimeLimit"}, "PartitionTimeLimit", ""),
        ({"Reason": "QOSMaxGRESPerUser"}, "", "sacctmgr"),
        ({"Licenses": "solver:2"}, "", "scontrol show licenses"),
        ({"Reservation": "class"}, "", "scontrol show reservation"),
        ({"NumNodes": 2, "ReqNodeList": "n1"}, "", "ReqNodeList"),
        ({"NumNodes": "1-1", "TresPerJob": "gres/gpu:6"}, "", "needs 2 nodes"),
    ],
)
def test_what_is_blocked_or_unchecked(read, keys, blocked, unchecked):
    (request,) = read(node("n1"), node("n2"), job(1, **keys)).requests
    for expected, found in ((blocked, request.blocked or ""), (unchecked, "".join(request.unchecked))):
        assert expected in found and bool(expected) == bool(found)


def test_an_array_counts_its_running_tasks_against_its_throttle(read):
    inputs = read(node("n1"), job(9, on="n1", array=(5, "0")), job(5, array=(5, "1,4-8:2%3")))
    assert inputs.cluster.running[0].name == "5_0"
    assert [(each.name, bool(each.blocked)) for each in inputs.requests] == [
        ("5_1", False), ("5_4", False), ("5_6", True), ("5_8", True),
    ]  # fmt: skip
    cut = read(node("n1"), job(5, array=(5, "1,3,1...")))
    assert [each.name for each in cut.requests] == ["5_1", "5_3"] and "SLURM_BITSTR_LEN" in cut.warnings[0]


def test_what_no_job_explains_stays_held(read):
    busy = node("n1", CPUAlloc=5, AllocMem=500, GresUsed="gpu:3(IDX:0,2-3)")
    own = job(1, on="n1", NumCPUs=2, details="Nodes=n1 CPU_IDs=0-1 Mem=200 GRES=gpu:1(IDX:2)")
    ours, others = read(busy, own).cluster.running
    assert (holdings(ours), holdings(others)) == ({"n1": ((2,), 2)}, {"n1": ((0, 3), 3)})
    assert others.pinned and others.placements[0].resources["memory"] == 300 * MIB
    unknown = read(node("n1", CPUAlloc=1, AllocMem=1))
    assert (
        holdings(unknown.cluster.running[0]) == {"n1": ((0, 1, 2, 3), 1)}
        and "--details" in unknown.warnings[0]
    )


def test_without_details_the_nodes_tell_how_a_job_is_spread(read):
    nodes = node("n1", CPUAlloc=2, AllocMem=200), node("n2", CPUAlloc=6, AllocMem=600)
    (work,) = read(*nodes, job(1, on="n[1-2]", NumNodes=2, NumTasks=8, NumCPUs=8)).cluster.running
    assert holdings(work) == {"n1": ((), 2), "n2": ((), 6)}


def test_jobs_that_oversubscribe_linger_or_have_ended(read):
    states = ["RUNNING", "RUNNING", "COMPLETING", "COMPLETED", "CANCELLED"]
    inputs = read(
        node("n1"), *(job(index, on="n1", NumCPUs=6, JobState=each) for index, each in enumerate(states, 1))
    )
    assert [(holdings(work)["n1"][1], work.pinned) for work in inputs.cluster.running] == [
        (6, False),
        (2, True),
        (0, True),
    ]


def test_no_memory_means_all_of_it_only_where_slurm_hands_it_out(read):
    waiting = job(2, MinMemoryCPU=None, MinMemoryNode=0)
    assert read(node("n1"), waiting).requests[0].away_from
    assert not read(node("n1", CPUAlloc=1, Gres="(null)"), waiting).requests[0].away_from
    config = "Configuration data as of 2025-03-01T00:00:00\nSelectTypeParameters    = CR_CORE\n"
    assert not read(config, node("n1"), waiting).requests[0].away_from


@pytest.mark.parametrize("one_line", [False, True])
def test_free_text_is_not_taken_for_keys(read, one_line):
    text = job(1, name="x Partition=q NumNodes=9\nJobState=RUNNING", TresPerNode="gres:gpu:2")
    text = text.replace("WorkDir=/", "WorkDir=/a b\n   Comment=Features=z TresPerNode=gres:gpu:4")
    inputs = read(node("n1"), re.sub(r"\n +", " ", text) if one_line else text)
    assert (inputs.requests[0].label, allowed(inputs, inputs.requests[0])) == (
        read(node("n1"), job(1, TresPerNode="gres:gpu:2")).requests[0].label,
        ["n1"],
    )


def test_one_odd_record_does_not_cost_the_rest(read):
    odd = job(1, Features="a&(b"), job(2, NumTasks="many"), job(3, on="gone"), job(5, ExcNodeList="n[3-1]")
    inputs = read(node("n1"), node("n2", RealMemory="lots"), *odd, job(4), job(6)[:150])
    assert ([each.name for each in inputs.cluster.nodes], [each.name for each in inputs.requests]) == (
        ["n1"],
        ["4"],
    )
    assert len(inputs.warnings) == 6 and all("dump.txt:" in each for each in inputs.warnings)


def test_jobs_on_nodes_of_another_input_are_unchecked(tmp_path):
    nodes = {"nodes": [{"name": "n1", "devices": 4, "resources": {"cpu": 8, "memory": 2**40}}]}
    inputs = load(nodes, save(tmp_path, "jobs", job(1, on="n1", TresPerNode="gres:gpu:3") + job(2)))
    assert holdings(inputs.cluster.running[0]) == {"n1": ((0, 1, 2), 1)}
    assert "scontrol show node" in inputs.requests[0].unchecked[0]


def test_broken_json_and_slurms_own_errors_are_refused(tmp_path):
    text = (SAMPLES / "22.05" / "squeue.json").read_text()
    assert "not valid JSON" in str(refusal(save(tmp_path, "cut", text[:3000])))
    failed = text.replace('"errors": []', '"errors": [{"error": "Unable to contact slurm controller"}]')
    assert "Unable to contact" in str(refusal(save(tmp_path, "failed", failed)))


@pytest.mark.parametrize(("release", "nodes", "jobs"), REAL)
def test_any_value_may_be_odd(release, nodes, jobs, tmp_path):
    draw = random.Random(0)
    text = "".join((SAMPLES / release / name).read_text() for name in (nodes, jobs))
    spans = [each.span(1) for each in re.finditer(r'(?:=|": )("[^"\n]*"|[\w:\[\]|-]+)(?=[,\s}])', text)]
    for _ in range(12):
        changed = text
        for start, end in sorted(draw.sample(spans, 25), reverse=True):
            if text[start] != "[" and text[end - 1] != "]":
                odd = ["0", "-1", "99999999999", "null", '"x"', '""', "[]", "{}", "1.5", '"²"']
                changed = changed[:start] + draw.choice(odd) + changed[end:]
        load(save(tmp_path, "odd", changed))


def test_an_array_that_passes_the_limit_on_requests_is_left_out(read, monkeypatch):
    monkeypatch.setattr(limits, "REQUESTS", 4)
    inputs = read(node("n1"), job(1, array=(1, "0-2")), job(2, array=(2, "0-2")), job(3))
    assert [each.name for each in inputs.requests] == ["1_0", "1_1", "1_2", "3"]
    assert inputs.warnings[0].endswith("left out: 2")


def test_a_reservation_of_cores_takes_its_nodes(read):
    reservation = (
        "ReservationName=r StartTime=2025-02-28T23:00:00 EndTime=2025-03-01T01:00:00 Duration=02:00:00\n"
        "   Nodes=n2 NodeCnt=1 CoreCnt=2 Features=(null) PartitionName=p Flags=SPEC_NODES\n"
        "     NodeName=n2 CoreIDs=0-1\n"
        "   TRES=cpu=2\n"
        "   Users=ann Groups=(null) Accounts=(null) Licenses=(null) State=ACTIVE\n"
    )
    inputs = read(node("n1"), node("n2"), reservation, job(1, Reservation="r"))
    assert [each.cordoned for each in inputs.cluster.nodes] == [False, True]
    assert (allowed(inputs, inputs.requests[0]), inputs.warnings) == (["n2"], ())


SITE = "Configuration data as of 2025-03-01T00:00:00\nDefMemPerCPU  = 100\nJobDefaults   = DefCpuPerGPU=3\n"


@pytest.mark.parametrize(
    ("site", "keys", "cpus", "mebibytes"),
    [
        (SITE, {}, 6, 10000),
        (SITE, {"CPUs/Task": 2}, 2, 10000),
        (SITE, {"CpusPerTres": "gres:gpu:1", "MemPerTres": "gres:gpu:700"}, 2, 1400),
        (SITE, {"MinMemoryNode": "3000M"}, 6, 3000),
        (SITE, {"MinMemoryCPU": "300M"}, 6, 1800),
        (SITE, {"TresPerNode": None}, 1, 100),
        ("", {"MinMemoryCPU": None, "MinMemoryNode": 0}, 1, 10000),
        ("", {"MinMemoryNode": "3000M"}, 1, 10000),
        ("", {"MinMemoryNode": "30000M", "MemPerTres": "gpu:5000", "Restarts": 1}, 1, 30000),
    ],
)
def test_defaults_per_gpu_hold_unless_a_job_has_surely_stated_its_own(read, site, keys, cpus, mebibytes):
    waiting = job(1, **{"TresPerNode": "gres:gpu:2"} | keys)
    (request,) = read(site, node("n1"), partition("p", JobDefaults="DefMemPerGPU=5000"), waiting).requests
    assert (request.resources, request.away_from) == ({"cpu": cpus, "memory": mebibytes * MIB}, ())


def test_a_partition_has_its_defaults_in_json_too(tmp_path):
    partitions = {"partitions": [{"name": "p", "defaults": {"job": "DefCpuPerGPU=3,DefMemPerGPU=5000"}}]}
    text = save(tmp_path, "dump", node("n1") + job(1, TresPerNode="gres:gpu:2"))
    (request,) = load(partitions | {"meta": {"slurm": {}}}, text).requests
    assert request.resources == {"cpu": 6, "memory": 10000 * MIB}


@pytest.mark.parametrize(("own", "mebibytes"), [("3000M", 3000), (0, 10000)])
def test_a_running_job_shows_the_default_per_gpu_even_beside_its_own_memory(read, own, mebibytes):
    keys = {"MinMemoryCPU": None, "MinMemoryNode": own, "MemPerTres": "gpu:5000"}
    (work,) = read(node("n1"), job(1, on="n1", TresPerNode="gres:gpu:2", **keys)).cluster.running
    assert work.placements[0].resources["memory"] == mebibytes * MIB


def test_a_total_gives_the_memory_that_the_default_per_gpu_is_printed_over(read):
    """The keys are those that 25.11.7 prints for --mem=30000, and for --mem-per-cpu=3000 on 8 CPUs."""
    keys = {
        "MinMemoryCPU": None,
        "MinMemoryTRES": "5000M",
        "MemPerTres": "gpu:5000",
        "TresPerNode": "gres/gpu:2",
    }
    waiting = job(1, NumNodes="2-2", ReqTRES="cpu=2,mem=60000M,node=2", **keys)
    running = job(2, on="n1", ReqTRES="cpu=1,mem=3000M,node=1", AllocTRES="cpu=8,mem=24000M,node=1", **keys)
    inputs = read(node("n1"), node("n2"), waiting, running)
    assert inputs.requests[0].resources["memory"] == 30000 * MIB
    assert inputs.cluster.running[0].placements[0].resources["memory"] == 24000 * MIB


def test_a_total_that_is_the_default_per_gpu_follows_the_gpus_of_each_node(read):
    def holding(name, gpus):
        tres = f"cpu=1,mem={5000 * gpus}M,gres/gpu={gpus}"
        used = f"gpu:{gpus}(IDX:0-{gpus - 1})"
        return node(name, State="MIXED", CPUAlloc=1, AllocMem=5000 * gpus, AllocTRES=tres, GresUsed=used)

    keys = {"MinMemoryCPU": None, "MinMemoryTRES": "5000M", "MemPerTres": "gpu:5000"}
    keys |= {"NumNodes": 2, "NumCPUs": 2, "NumTasks": 2, "TresPerJob": "gres/gpu:4"}
    running = job(1, on="n[1-2]", AllocTRES="cpu=2,mem=20000M,node=2", **keys)
    (work,) = read(holding("n1", 3), holding("n2", 1), running).cluster.running
    assert [each.resources["memory"] for each in work.placements] == [15000 * MIB, 5000 * MIB]


def test_a_task_with_a_record_of_its_own_is_not_read_from_its_array_too(read):
    tasks = job(1, array=(1, "1-3")), job(5, on="n1", array=(1, "1")), job(6, array=(1, "2"))
    inputs = read(node("n1"), *tasks)
    assert sorted(each.name for each in inputs.requests) == ["1_2", "1_3"]
    assert [work.name for work in inputs.cluster.running] == ["1_1"]


def test_a_control_character_does_not_reach_the_native_form(read, tmp_path):
    assert_reads_back(
        read(node("n1"), job(1, on="n1", Features="a\a"), job(2, Dependency="\x1b[0m")), tmp_path
    )
    parsed = {"jobs": [{"job_id": 1, "job_state": "PENDING", "features": "a\a\ud800"}]}
    assert_reads_back(load(save(tmp_path, "nodes", node("n1")), parsed), tmp_path)


@pytest.mark.parametrize(
    ("keys", "nodes"),
    [
        ({"TimeLimit": "01:00:00"}, ["n1"]),
        ({"TimeLimit": "01:01:00"}, None),
        ({"TimeLimit": "1-00:00:00", "TimeMin": "00:30:00"}, ["n1"]),
        ({"TimeLimit": "02:00:00", "Partition": "p,long"}, ["n2"]),
    ],
)
def test_a_partition_starts_no_job_that_is_over_its_max_time(read, keys, nodes):
    partitions = partition("p", MaxTime="01:00:00"), partition("long", MaxTime="UNLIMITED")
    inputs = read(node("n1"), node("n2", Partitions="long"), *partitions, job(1, **keys))
    (request,) = inputs.requests
    assert "MaxTime" in request.blocked if nodes is None else not request.blocked
    assert nodes is None or allowed(inputs, request) == nodes


def test_json_gives_max_time_in_minutes(read):
    document = json.loads((SAMPLES / "25.11" / "sinfo.json").read_text())
    for entry in document["sinfo"]:
        entry["partition"]["maximums"]["time"] = {"set": True, "infinite": False, "number": 60}
    jobs = (job(n, Partition="gpu", TimeLimit=each) for n, each in ((1, "01:00:00"), (2, "01:01:00")))
    assert [bool(each.blocked) for each in read(json.dumps(document), *jobs).requests] == [False, True]


@pytest.mark.parametrize("gres", ["gpu:a100:4,gpu:v100:4", "gpu:a100:4,gpu:4"])
def test_one_device_of_a_node_with_several_types_cannot_be_failed(read, gres):
    inputs = read(node("n1", Gres=gres), node("n2", Gres="gpu:a100:8"))
    with pytest.raises(InputError, match="several types"):
        allocate(inputs, fail="n1:5")
    assert [len(each.busy) for each in allocate(inputs, fail=["n1", "n2:5"]).cluster.nodes] == [8, 1]
