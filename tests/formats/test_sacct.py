"""The output of sacct. The samples are from Slurm 22.05.8; the JSON is cut to some of its keys."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
import slurm_text
from reading import assert_reads_back, refusal, save

import cosa_lattice as cl
from cosa_lattice.formats.loading.load import load

SAMPLES = Path(__file__).parent / "slurm" / "sacct-22.05"
NODES = {"nodes": [{"name": "n", "count": 2, "devices": 4, "resources": {"cpu": 16, "memory": "64Gi"}}]}
JOB = {
    "JobID": "1",
    "Submit": "2024-03-05T14:00:00",
    "Start": "2024-03-05T14:01:00",
    "End": "2024-03-05T14:11:00",
    "Elapsed": "00:10:00",
    "Timelimit": "01:00:00",
    "State": "COMPLETED",
    "ReqTRES": "billing=2,cpu=2,gres/gpu=1,mem=1G,node=1",
}
# Of each job in the samples: GPUs, CPUs and MiB on each node, nodes, length, limit and wait.
SAMPLE_JOBS = {
    "1": ("GROUP(a100,2)", 4, 8192, 1, 5, 5400, 0),
    "2": ("GROUP(2)", 4, 1500, 2, 5, 93_600, 0),
    "3-run1": ("", 8, 8000, 1, 2, None, 0),
    "5": ("GROUP(v100,4)", 1, 1000, 1, 5, 600, 0),
    "6_0": ("GROUP(v100,1)", 1, 1000, 1, 5, 300, 5),
    "6_1": ("GROUP(v100,1)", 1, 1000, 1, 5, 300, 5),
    "3": ("", 8, 8000, 1, 12, 172_800, 5),
    "8+0": ("", 2, 2000, 1, 7, 1800, 0),
    "8+1": ("GROUP(1)", 1, 1000, 1, 7, 1800, 0),
    "10": ("GROUP(4)", 16, 16_000, 1, 10, None, 0),
    "11_1": ("GROUP(a100,4)", 1, 1000, 1, 10, 1200, 0),
    "11_3": ("GROUP(a100,4)", 1, 1000, 1, 10, 1200, 0),
    "11_5": ("GROUP(a100,4)", 1, 1000, 1, None, 1200, None),
    "11_7": ("GROUP(a100,4)", 1, 1000, 1, None, 1200, None),
    "12": ("GROUP(2)", 1, 1000, 2, None, None, None),
}


def output(*jobs, end=""):
    """As --parsable2 prints. A field that is given None is left out."""
    rows = [{key: value for key, value in (JOB | job).items() if value is not None} for job in jobs]
    return "".join(f"{'|'.join(cells)}{end}\n" for cells in (rows[0], *map(dict.values, rows)))


def read(folder, *jobs, nodes=NODES):
    return load(nodes, save(folder, "jobs", output(*jobs)))


def noted(inputs, words):
    return next(note for note in inputs.trace_notes if words in note).rpartition(": ")[2]


def assert_is_the_sample(inputs):
    found = {
        r.name: (
            r.need,
            r.resources["cpu"],
            r.resources["memory"] / 2**20,
            r.gang,
            r.lasts,
            r.time_limit,
            r.recorded_wait,
        )
        for r in inputs.timed_requests
    }
    assert list(found) == list(SAMPLE_JOBS)
    assert found == {name: (cl.Request("a", need).need, *rest) for name, (need, *rest) in SAMPLE_JOBS.items()}
    assert inputs.requests[0].arrives.replace(tzinfo=None) == datetime(2027, 1, 2, 4, 58, 57)


@pytest.mark.parametrize("name", ["parsable.txt", "columns.txt", "jobs.json"])
def test_samples(name, tmp_path):
    inputs = load(SAMPLES / "nodes.txt", SAMPLES / name)
    assert_is_the_sample(inputs)
    jobs = {each.name: each for each in inputs.requests}
    usable = {
        name: [node.name for node in inputs.cluster.nodes if jobs[name].where.matches(node.labels)]
        for name in ("2", "3", "5", "10")
    }
    assert usable == {"2": ["a1", "a2"], "3": ["c1"], "5": ["v1"], "10": ["a1", "a2", "v1"]}
    assert (jobs["2"].apart, jobs["1"].labels) == ("node", {"queue": "vision"})
    assert jobs["8+0"].member_of == jobs["8+1"].member_of is not None
    assert {(each.priority, each.managed_by) for each in inputs.requests} == {(0, None)}
    assert (inputs.cluster.running, inputs.trace_warnings) == ((), ())
    assert (noted(inputs, "never ran"), noted(inputs, "still running")) == ("4.", "10, 11_1, 11_3.")
    assert any("one batch" in note for note in inputs.notes)
    assert not any("one batch" in note for note in inputs.trace_notes)
    assert_reads_back(inputs, tmp_path)


def test_json_of_later_releases(tmp_path):
    """Since 23.02 some numbers are objects, since 23.11 a state is a list, and `meta` may come last."""
    jobs = json.loads((SAMPLES / "jobs.json").read_text())["jobs"]
    for job in jobs:
        for part, key in (("time", "limit"), ("array", "task_id"), ("het", "job_offset")):
            number = job[part][key]
            job[part][key] = {"set": number is not None, "infinite": False, "number": number or 0}
        job["state"]["current"] = [job["state"]["current"]]
        job["array"]["task"] = job["array"]["task"] or ""
    for rest in ({"meta": {"slurm": {"release": "24.05.1"}}}, {}):
        path = save(tmp_path, "jobs.json", json.dumps({"jobs": jobs} | rest))
        assert_is_the_sample(load(SAMPLES / "nodes.txt", path))


@pytest.mark.parametrize(
    "order", [("nodes.txt", "columns.txt"), ("parsable.txt", "nodes.txt", "columns.txt")]
)
def test_joined_and_overlapping_outputs_in_a_folder(tmp_path, order):
    save(tmp_path, "all.out", "".join((SAMPLES / name).read_text() for name in order))
    assert_is_the_sample(load(tmp_path))


def test_the_later_of_two_records_of_a_job_counts(tmp_path):
    waiting = {"Start": "Unknown", "End": "Unknown", "Elapsed": "00:00:00", "State": "PENDING"}
    running = {"End": "Unknown", "Elapsed": "00:02:00", "State": "RUNNING"}
    assert [(r.name, r.lasts) for r in read(tmp_path, running, {}, waiting).requests] == [("1", 600)]


@pytest.mark.parametrize(
    ("fields", "lasts", "time_limit"),
    [
        ({"Elapsed": None, "Timelimit": None, "ElapsedRaw": "590", "TimelimitRaw": "90"}, 590, 5400),
        ({"Elapsed": None, "Timelimit": "UNLIMITED"}, 600, None),
        ({"Elapsed": "09:50", "Timelimit": "Partition_Limit", "State": None}, 590, None),
        ({"Elapsed": "2-00:00:01", "Timelimit": "", "End": None, "Start": None}, 172_801, None),
        ({"Elapsed": "00:00:00", "State": "FAILED"}, 0, 3600),
        ({"Elapsed": "00:00:00", "State": None, "Start": "Unknown", "End": "Unknown"}, None, 3600),
        ({"JobID": None, "JobIDRaw": "7", "JobName": '"a|b'}, 600, 3600),
    ],
)
@pytest.mark.parametrize("end", ["", "|"])
def test_fields(tmp_path, fields, lasts, time_limit, end):
    (request,) = load(NODES, save(tmp_path, "jobs.csv", output(fields, end=end))).requests
    assert (request.lasts, request.time_limit) == (lasts, time_limit)


def test_unix_times(tmp_path):
    (request,) = read(tmp_path, {"Submit": "86400", "Start": "86460", "End": "87060"}).requests
    assert (request.arrives, request.recorded_wait) == (datetime(1970, 1, 2, tzinfo=UTC), 60)


@pytest.mark.parametrize("start", ["None", "Unknown", JOB["End"]])
def test_a_job_that_was_cancelled_while_it_waited(tmp_path, start):
    cancelled = {"Start": start, "Elapsed": "00:00:00", "State": "CANCELLED by 1001"}
    inputs = read(tmp_path, {}, cancelled | {"JobID": "2"}, cancelled | {"JobID": "3_[0-9%2]"})
    assert [each.name for each in inputs.requests] == ["1"]
    assert noted(inputs, "never ran") == "2, 3_[0-9%2]."


COLUMNS = """\
   JobName JobID                     Submit    Elapsed TimelimitR      State              ReqTRES
---------- ------------ ------------------- ---------- ---------- ---------- --------------------
     größe 1            2024-03-05T14:00:00 12-00:00:00      20000 OUT_OF_ME+    cpu=2,gres/gpu=1
     batch 1.batch      2024-03-05T14:00:00 12-00:00:00             CANCELLED cpu=2,gres/gpu=1,me+
two words+ 2            2024-03-05T14:00:00   00:01:00 Partition+ CANCELLED+ cpu=2,gres/gpu:a=100
""".replace("     größe", "   größe")


def test_columns_of_fixed_width(tmp_path):
    path = tmp_path / "jobs"
    path.write_text(COLUMNS, encoding="utf-8")
    found = [(r.name, r.label, r.lasts, r.time_limit) for r in load(path).requests]
    assert found == [("1", "GROUP(1) + cpu=2", 1_036_800, 1_200_000), ("2", "GROUP(a,100) + cpu=2", 60, None)]
    path.write_text(COLUMNS.replace("a=100", "a=10+"), encoding="utf-8")
    assert "ask for ReqTRES%200" in refusal(path).message
    assert refusal(path).origin.line == 5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (output({"Submit": None, "ReqTRES": None}), "add Submit,ReqTRES,AllocTRES to its --format"),
        (output({"Submit": "Ystday 14:00"}), "SLURM_TIME_FORMAT"),
        (output({"Elapsed": "long"}), "Elapsed: 'long' is no duration"),
        (output({"ReqTRES": "cpu=many"}), "job 1: 'many' is no number"),
        (output({"ReqTRES": ""}), "size is not shown"),
        (output({"JobID": "one"}), "no job id"),
        (output({"JobID": "1_[1-9999999]", "State": "PENDING"}), "too many"),
        (output({})[:-60], "cut short"),
        (output({"JobName": "a|b", "Account": "c", "Constraints": "d"}), "--delimiter"),
        (output({"Constraints": ""}).replace("|", ","), "--delimiter"),
    ],
)
def test_faults(tmp_path, text, words):
    error = refusal(NODES, save(tmp_path, "jobs", text))
    assert words in error.message
    assert error.origin.line == (1 if "add Submit" in words else 2)


@pytest.mark.parametrize(
    ("nodes", "label"),
    [
        ("name,gpus\nn,4", "GROUP(2)"),
        (
            "name,gpus,model,cpu_milli,memory_gib\nn,4,A100,8000,64",
            "GROUP(a100,2) + cpu_milli=4000 memory_gib=8",
        ),
        ('name,gpus,partition\nn,4,"gpu,long"\nm,0,cpu', "GROUP(2) where partition=gpu,long"),
    ],
)
def test_nodes_from_a_table(tmp_path, nodes, label):
    job = {"ReqTRES": "cpu=4,gres/gpu:a100=2,mem=8G,node=1", "Partition": "gpu", "Constraints": "ib"}
    inputs = read(tmp_path, job, nodes=save(tmp_path, "nodes.csv", nodes))
    assert (inputs.requests[0].label, inputs.warnings) == (label, ())
    assert cl.allocate(inputs).requests[0].served


def test_counts_without_tres(tmp_path):
    inputs = read(tmp_path, {"ReqTRES": None, "NNodes": "2", "NCPUS": "8", "ReqMem": "1Gc"})
    assert (inputs.requests[0].gang, inputs.requests[0].resources) == (2, {"cpu": 4, "memory": 4 * 2**30})
    assert "AccountingStorageTRES" in inputs.warnings[0]


def test_queues(tmp_path):
    nodes = NODES | {"queues": [{"name": "vision"}, {"name": "high"}]}
    pairs = [("vision", "high"), ("speech", "high"), ("speech", "low"), ("", "low")]
    jobs = [{"JobID": str(n), "Account": account, "QOS": qos} for n, (account, qos) in enumerate(pairs, 1)]
    found = [(r.queue, r.labels.get("queue")) for r in read(tmp_path, *jobs, nodes=nodes).timed_requests]
    assert found == [("vision", None), ("high", None), (None, "speech"), (None, "low")]


def test_beside_a_list_of_todays_jobs(tmp_path):
    dump = slurm_text.node("n", CPUAlloc=1, AllocMem=100) + slurm_text.job(1, on="n") + slurm_text.job(2)
    waiting = {"JobID": "2", "Start": "Unknown", "End": "Unknown", "State": "PENDING"}
    inputs = read(
        tmp_path, {"End": "Unknown", "State": "RUNNING"}, waiting, nodes=save(tmp_path, "dump", dump)
    )
    assert [work.name for work in inputs.cluster.running] == ["1"]
    assert [(r.name, r.managed_by, r.arrives) for r in inputs.requests] == [
        ("2", "slurm", datetime(2024, 3, 5, 14))
    ]
    assert "today's jobs hold their nodes" in inputs.warnings[0]


def test_it_ends_no_work_of_a_state(tmp_path):
    dump = save(tmp_path, "dump", slurm_text.node("n", CPUAlloc=1, AllocMem=100) + slurm_text.job(9, on="n"))
    inputs = read(tmp_path, {}, nodes=load(dump).cluster)
    assert ([work.name for work in inputs.cluster.running], inputs.warnings) == (["9"], ())


def test_a_table_with_some_of_its_names_stays_a_table(tmp_path):
    inputs = load(save(tmp_path, "jobs.csv", "JobID,GPUs,Submit,Elapsed\n7,2,0,60"))
    assert [(r.name, r.label, r.lasts) for r in inputs.requests] == [("7", "GROUP(2)", 60)]


def test_beside_another_trace_the_nodes_stay_in_use_until_released(tmp_path):
    inputs = load(SAMPLES / "nodes.txt", save(tmp_path, "jobs.csv", "name,gpus,arrives,lasts\na,2,0,60"))
    assert ["--release 'other-jobs@*'" in note for note in inputs.trace_notes if "held" in note] == [True]
    assert (len(inputs.cluster.running), inputs.cluster.release("other-jobs@*").running) == (3, ())


@pytest.mark.parametrize("name", ["parsable.txt", "columns.txt", "jobs.json"])
def test_in_a_folder_it_is_for_a_replay_alone(tmp_path, name):
    for each in ("nodes.txt", name):
        save(tmp_path, each, (SAMPLES / each).read_text())
    inputs = load(tmp_path)
    assert (inputs.cluster, inputs.requests) == (load(SAMPLES / "nodes.txt").cluster, ())
    assert any(f"{name}: the past jobs of sacct are left out" in note for note in inputs.notes)
    assert_is_the_sample(load(tmp_path, for_replay=True))
    named = load(tmp_path, tmp_path / name)
    assert_is_the_sample(named)
    assert ["taken to be empty" in each for each in named.warnings] == [True]


def test_a_folders_output_with_too_few_fields_stops_only_a_replay(tmp_path):
    save(tmp_path, "old.txt", output({"Submit": None}))
    assert load(NODES, tmp_path).requests == ()
    with pytest.raises(cl.InputError, match="add Submit"):
        cl.replay(NODES, tmp_path)
