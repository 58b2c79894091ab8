"""The command `replay`: its flags, its report, its JSON and its files."""

import csv
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from command_line import run, run_json, strict_json, untimed, write
from replay_example import NODE, TRACE, job

import cosa_lattice as cl
from cosa_lattice.cli import progress

pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")

FIFO = ("replay", "trace.json", "--method", "fifo")
ADD = ("--add-node", "gpu", "--target", "max=0", "--jobs", 1)


@pytest.fixture(autouse=True)
def _trace(_in_empty_folder):
    write("trace.json", TRACE)


def figures(wait):
    return [wait["mean"], wait["p95"], wait["max"]]


def rows(name):
    with Path("out", name).open(newline="") as file:
        return list(csv.DictReader(file))


def lines(*arguments, code=0):
    return [" ".join(line.split()) for line in run(*arguments, code=code).stdout.splitlines()]


def test_requests_are_in_input_order_with_their_times_and_placements():
    small, wide, odd, huge, whole = run_json(*FIFO)["requests"]
    assert small == {
        "name": "small",
        "state": "done",
        "arrives": 20,
        "starts": 150,
        "ends": 180,
        "wait": 130,
        "placement": [{"term": 0, "node": "gpu", "devices": [0]}],
    }
    assert [(each["starts"], each["ends"]) for each in (wide, whole)] == [(0, 100), (100, 150)]
    for each in (odd, huge):
        assert (each["starts"], each["ends"], each["wait"], each["placement"]) == (None, None, None, [])
    assert (huge["state"], huge["arrives"], huge["cause"]) == ("never_served", 5, "never_fits")
    assert (odd["state"], odd["cause"]) == ("left_out", "ends_before_start")
    assert "needs 5" in huge["reason"] and "5 s before" in odd["reason"]


def test_the_figures_stand_beside_backfill_s_and_the_recorded_ones():
    document = run_json(*FIFO)
    backfill = document["backfill"]
    assert (document["format"], document["method"], document["left_out"]) == (1, "fifo", ["odd"])
    assert figures(document["wait"]) == pytest.approx([220 / 3, 126, 130])
    assert figures(backfill["wait"]) == pytest.approx([30, 81, 90])
    assert figures(document["recorded"]["wait"]) == pytest.approx([300, 570, 600])
    assert [document["utilisation"], document["stranded"]] == pytest.approx([530 / 720, 90 / 720])
    assert [backfill["utilisation"], backfill["stranded"]] == pytest.approx([530 / 600, 60 / 600])
    assert document["methods"] == [{key: document[key] for key in backfill}, backfill]
    assert {each["label"]: each["wait"]["max"] for each in document["classes"]} == {
        "GROUP(1)": 130,
        "GROUP(3)": 0,
        "GROUP(4)": 90,
        "GROUP(5)": None,
    }
    assert [(each["devices"], each["wait"]["mean"]) for each in backfill["sizes"]][:3] == [
        (1, 0),
        (3, 0),
        (4, 90),
    ]
    assert [(each["queue"], each["wait"]["mean"]) for each in document["queues"]] == [
        ("red", 45),
        (None, 130),
    ]


def test_python_gives_the_same_document():
    document = cl.replay("trace.json", method="fifo").to_dict()
    assert untimed(document) == untimed(run_json(*FIFO))


def test_a_placement_is_as_allocate_gives_it():
    requests = [
        job("gang", 2, 0, 5, gang=2, resources={"cpu": 1.5}),
        {"name": "share", "need": "SHARE(0.25)", "lasts": 5},
    ]
    source = write("in.json", nodes=[{"name": "n", "devices": 5, "resources": {"cpu": 4}}], requests=requests)
    replayed, allocated = (
        run_json(command, source, "--method", "fifo") for command in ("replay", "allocate")
    )
    assert [each["placement"] for each in replayed["requests"]] == [
        each["placement"] for each in allocated["requests"]
    ]


def test_what_never_ends_is_null():
    running = [{"name": "old", "node": "gpu", "devices": [0]}]
    source = write("in.json", NODE, running=running, requests=[job("a", 1, 0, 5)])
    document = run_json("replay", source, "--reserve-after", "never")
    assert [(each["name"], each["state"], each["ends"]) for each in document["running"]] == [
        ("old", "running", None)
    ]
    assert document["settings"]["reserve_after"] is None and document["method"] == "milp"


def test_an_evicted_job_has_its_runs():
    source = write("in.json", NODE, requests=[job("low", 4, 0, 1000), job("high", 4, 10, 20, priority=1)])
    document = run_json("replay", source, "--preempt", "--restart-cost", "7s", "--out", "out")
    low, high = document["requests"]
    assert [run["stopped_by"] for run in low["runs"]] == ["eviction", None] and "runs" not in high
    assert sum(run["ends"] - run["starts"] for run in low["runs"]) == 1007
    assert (low["starts"], low["ends"]) == (low["runs"][0]["starts"], low["runs"][-1]["ends"])
    assert (document["evictions"], document["backfill"]["evictions"]) == (1, 0)
    assert [row["restarts"] for row in rows("replay-jobs.csv")] == ["1", "0", "0", "0"]
    assert "Only milp may evict jobs. A restart costs 1 min." in lines("replay", source, "--preempt")


def test_times_are_read_as_people_type_them():
    flags = "--every 1m --speedup 2 --restart-cost 1m30s --reserve-after 2h --time-limit 1h --durations TRUE"
    document = run_json(*FIFO, *flags.split())
    assert document["settings"] == {
        "durations": "true",
        "speedup": 2,
        "every": 60,
        "moves": 0,
        "preempt": False,
        "restart_cost": 90,
        "reserve_after": 7200,
        "arrives_from": None,
        "arrives_until": None,
    }
    assert [(each["arrives"], each["starts"]) for each in document["requests"][::4]] == [(10, 180), (5, 120)]


def test_the_defaults_are_those_of_python():
    assert run_json(*FIFO)["settings"] == cl.replay("trace.json", method="fifo").to_dict()["settings"]


def test_methods_are_repeated_or_listed():
    document = run_json("replay", "trace.json", "--method", "Ranked, fifo", "--method", "ranked", "--jobs", 1)
    assert [each["method"] for each in document["methods"]] == ["ranked", "fifo", "backfill"]


def test_nodes_are_released_drained_and_failed():
    nodes = [{"name": name, "devices": 2} for name in "abc"]
    running = [{"name": "old", "node": "c", "devices": [0]}]
    source = write("in.json", nodes=nodes, running=running, requests=[job("new", 2, 0, 5)])
    document = run_json(
        "replay", source, "--method", "fifo", "--drain", "a", "--fail", "b:0", "--release", "old"
    )
    assert document["requests"][0]["placement"][0]["node"] == "c"


def test_a_device_resource_brings_no_warning_that_is_false_of_a_replay():
    Path("jobs.csv").write_text("name,need,arrives,lasts,queue\na,GROUP(1),2024-03-05 14:00,5m,red\n")
    result = run(
        "replay", write("in.json", NODE), "jobs.csv", "--device-resource", "example.com/fpga", "--json"
    )
    document = strict_json(result.stdout)
    assert (document["start_date"], document["queues"][0]["queue"]) == ("2024-03-05T14:00:00", "red")
    assert "queue is not read" not in result.stderr


def test_the_report_sets_each_method_beside_backfill():
    text = lines(*FIFO, *ADD)
    for line in (
        "Replay of 5 jobs on 1 node with 4 devices",
        "Every method knew each job's true length.",
        "fifo 3 1.2 min +144.4% 2.1 min +55.6% 2.2 min +44.4%",
        "backfill 3 30 s 1.4 min 1.5 min",
        "recorded 3 5 min 9.5 min 10 min",
        "fifo 3 1 73.6% 75.0% 12.5% 3 min 0 0",
        "4 1 fifo 1.5 min 0% 1.5 min 0% 1.5 min 0%",
        "red 2 fifo 45 s 0% 1.4 min 0% 1.5 min 0%",
        "1 job never served by any method",
        "1 job left out, for an end before the start",
        "Nodes like gpu to add, for a longest wait of at most 0 s",
        "fifo: 1 node. Every smaller count was tried, and misses it. But 1 of 4 jobs is never served, and "
        "more such nodes do not change that.",
        "0 2.2 min missed 1.5 min missed",
        "1 0 s met 0 s met",
    ):
        assert line in text
    assert any(line.startswith("huge (never_fits): ") for line in text)


def test_a_target_that_no_count_meets_is_a_result_with_its_reason():
    text = "\n".join(lines(*FIFO, *ADD, "--every", "1h"))
    assert (
        "fifo: no answer; more such nodes cannot help" in text and "decisions fall only every 3,600 s" in text
    )
    assert "added, some already stay idle throughout" in text


def test_long_lists_are_cut_and_say_so():
    requests = [job(f"j{size}", size, 0, 1, count=40 - size) for size in range(1, 31)]
    source = write("in.json", nodes=[{"name": "n", "devices": 15}], requests=requests)
    text = lines("replay", source, "--method", "backfill")
    sizes = [int(line.split()[0]) for line in text if line[:1].isdigit() and " backfill " in line]
    assert sizes == [1, 2, 3, 4, 5, 6, 27, 28, 29, 30]
    assert any(line.startswith("These are 10 of 30 sizes") for line in text)
    assert any(line.startswith(f"And {10 + 11 + 12 + 13 + 14} more, for other reasons") for line in text)
    assert "Change" not in "".join(text)


def test_seeds_are_in_the_report_the_json_and_the_figures():
    text = lines(*FIFO, "--seeds", 2, "--jobs", 1, "--out", "out")
    fifo, backfill = strict_json(Path("out/replay.json").read_text())["seeds"]
    means = [[each["wait"]["mean"] for each in seeds["replays"]] for seeds in (fifo, backfill)]
    wins, losses = (
        sum(test(*pair) for pair in zip(*means, strict=True)) for test in (float.__lt__, float.__gt__)
    )
    assert (fifo["wins"]["mean"], fifo["losses"]["mean"]) == (wins, losses)
    assert fifo["ranges"]["mean"] == sorted(means[0])
    assert any(line.startswith("Mean fifo") and line.endswith(f" {wins} {losses}") for line in text)
    assert [float(row["mean"]) for row in rows("replay-figures.csv") if row["seed"]] == [*means[0], *means[1]]


def test_out_writes_the_json_and_the_tables():
    printed = run(*FIFO, *ADD, "--json", "--out", "out").stdout
    assert Path("out/replay.json").read_text() == printed
    jobs = {(row["method"], row["name"]): row for row in rows("replay-jobs.csv")}
    assert len(jobs) == 10
    keys = ("queue", "starts", "ends", "wait", "recorded_wait", "nodes", "devices")
    assert [jobs["backfill", "small"][key] for key in keys] == [
        "",
        "20.0",
        "50.0",
        "0.0",
        "600.0",
        "gpu",
        "3",
    ]
    assert [jobs["fifo", "wide"][key] for key in keys] == [
        "red",
        "0.0",
        "100.0",
        "0.0",
        "0.0",
        "gpu",
        "0 1 2",
    ]
    assert (jobs["fifo", "huge"]["starts"], jobs["fifo", "huge"]["cause"]) == ("", "never_fits")
    assert [
        (row["method"], float(row["max"]), float(row["makespan"])) for row in rows("replay-figures.csv")
    ] == [
        ("fifo", 130, 180),
        ("backfill", 90, 150),
    ]
    waits = {(row["method"], row["by"], row["group"]): row["mean"] for row in rows("replay-waits.csv")}
    assert (waits["recorded", "queue", "red"], waits["fifo", "class", "GROUP(4)"]) == ("150.0", "90.0")
    trials = [(row["added"], row["met"]) for row in rows("replay-capacity.csv") if row["method"] == "fifo"]
    assert trials[:2] == [("0", "false"), ("1", "true")]
    assert [each["nodes"] for each in strict_json(printed)["capacity"]["methods"]] == [1, 1]


def test_the_timeline_adds_up_to_the_waits_and_the_work():
    run(*FIFO, "--out", "out")
    steps = [row for row in rows("replay-timeline.csv") if row["method"] == "fifo"]
    totals = [
        sum(float(row[key]) * (float(row["to"]) - float(row["from"])) for row in steps)
        for key in ("waiting", "asked", "in_use")
    ]
    assert totals == pytest.approx([90 + 130, 4 * 90 + 130, 300 + 200 + 30])


def test_names_stay_text_in_the_tables():
    requests = [job("=1+1", 1, -5, 1, queue="@q")]
    source = write(
        "in.json", nodes=[{"name": "+n", "devices": 1}], queues=[{"name": "@q"}], requests=requests
    )
    run("replay", source, "--method", "backfill", "--out", "out")
    [row] = rows("replay-jobs.csv")
    assert [row[key] for key in ("name", "queue", "nodes", "arrives")] == ["'=1+1", "'@q", "'+n", "-5.0"]
    assert "'@q" in [row["group"] for row in rows("replay-waits.csv")]


def test_a_later_run_leaves_no_trials_of_an_earlier_one():
    run(*FIFO, *ADD, "--out", "out")
    saved = cl.replay("trace.json", method="fifo").save("out")
    assert sorted(saved) == sorted(Path("out").iterdir()) and len(saved) == 5


def test_a_folder_of_inputs_may_hold_the_results():
    first = run_json("replay", ".", "--method", "fifo", *ADD, "--out", "out")
    assert untimed(run_json("replay", ".", "--method", "fifo", *ADD, "--out", "out")) == untimed(first)
    for table in Path("out").glob("*.csv"):
        assert "a result of replay, not an input" in run(*FIFO, table, code=2).stderr


@pytest.mark.parametrize("name", ["replay.json", "replay-jobs.csv", "replay-capacity.csv"])
def test_a_file_that_is_no_result_is_not_replaced(name):
    before = Path(write(name, TRACE)).read_text()
    result = run(*FIFO, "--out", ".", code=2)
    assert f"{name}: is not replaced" in result.stderr and not result.stdout
    with pytest.raises(cl.InputError, match="is not replaced"):
        cl.replay("trace.json", method="fifo").save(".")
    assert Path(name).read_text() == before


def test_progress_goes_to_standard_error(monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    result = run(*FIFO, "--json")
    assert "progress: Replaying jobs 8/8" in result.stderr and strict_json(result.stdout)["complete"]


def test_ctrl_c_prints_and_saves_the_figures_so_far(monkeypatch):
    @contextmanager
    def interrupting(title):
        yield lambda done, total: done >= total / 2 and signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("cosa_lattice.cli.replay.showing_progress", interrupting)
    source = write("in.json", NODE, requests=[job(f"j{n}", 4, 6 * n, 10) for n in range(20)])
    result = run("replay", source, "--method", "fifo", "--out", "out", code=130)
    document = strict_json(Path("out/replay.json").read_text())
    # The tenth job starts at 90 s, when 16 have arrived.
    assert (document["interrupted"], document["complete"], document["until"]) == (True, False, 90)
    states = ["done"] * 9 + ["running"] + ["waiting"] * 6 + ["not_arrived"] * 4
    assert [each["state"] for each in document["requests"]] == states
    assert (document["requests"][10]["wait"], document["requests"][10]["waited"]) == (None, 30)
    assert "9 done, 1 running, 6 waiting and 4 yet to arrive" in result.stdout
    assert "All figures end 1.5 min after the first arrival." in result.stdout
    assert "lower bounds" in result.stdout and "interrupted: these are the figures so far" in result.stderr


def test_a_time_limit_gives_a_result():
    text = lines(*FIFO, *ADD, "--seeds", 2, "--time-limit", 0, "--out", "out")
    document = strict_json(Path("out/replay.json").read_text())
    assert (document["interrupted"], document["complete"]) == (False, False)
    assert text[0].endswith("stopped early")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--method fifo,easy", "'easy' is not one of"),
        ("--method fifo,", "'' is not one of"),
        ("--durations guess", "'guess' is not one of"),
        ("--durations limits", "no job has a time limit"),
        ("--every soon", "is no duration"),
        ("--every 0", "leave it out"),
        ("--restart-cost -1m", "0 or more"),
        ("--reserve-after 1:30", "write 1h30m or 1m30s"),
        ("--speedup 0", "above 0"),
        ("--speedup nan", "above 0"),
        ("--method fifo --moves 1", "use milp"),
        ("--seeds -1", "--seeds"),
        ("--add-node gpu", "needs a target"),
        ("--target p95=1m", "needs a kind of node"),
        ("--add-node gpu --target p101=1m", "p95=10m"),
        ("--add-node gpy --target p95=1m", "gpu"),
        ("--drain nowhere", "nowhere"),
        ("--out trace.json", "it is a file"),
        ("--report page.txt", "ends in .html"),
    ],
)
def test_a_bad_flag_is_an_error(flags, words):
    result = run("replay", "trace.json", *flags.split(), code=2)
    assert words in result.stderr and not result.stdout


def test_the_built_in_trace_queues():
    document = run_json("replay", "ring-trace")
    assert document["served"] == len(document["requests"]) and document["backfill"]["wait"]["mean"] > 0


def test_a_window_of_a_dated_trace_keeps_its_dates():
    days = [job(f"j{n}", 4, f"2024-03-0{day} 14:00", "1h") for n, day in enumerate((4, 5, 5, 6))]
    source = write("in.json", NODE, requests=days)
    flags = ("--method", "backfill", "--from", "2024-03-05", "--until", "2024-03-06", "--out", "out")
    document = run_json("replay", source, *flags)
    assert document["settings"]["arrives_until"] == "2024-03-06T00:00:00"
    keys = ("arrives_date", "starts_date", "ends_date")
    assert [[row[key] for key in keys] for row in rows("replay-jobs.csv")] == [
        [f"2024-03-05 {hour}:00:00" for hour in hours] for hours in ((14, 14, 15), (14, 15, 16))
    ]
    stopped = run("replay", source, "--time-limit", 0).stdout
    assert "All figures end 0 s after the first arrival, at 2024-03-04 14:00:00." in stopped


def test_the_jobs_file_says_where_a_restarted_job_went():
    nodes = [{"name": "a", "devices": 4}, {"name": "b", "devices": 4}]
    first = job("first", 4, 0, 50, priority=1, where={"node": "b"})
    requests = [first, job("low", 4, 1, 1000), job("high", 4, 10, 500, priority=1, where={"node": "a"})]
    run("replay", write("in.json", nodes=nodes, requests=requests), "--preempt", "--out", "out")
    found = [(row["nodes"], row["last_nodes"], row["last_devices"]) for row in rows("replay-jobs.csv")]
    assert found[:3] == [("b", "", ""), ("a", "b", "0 1 2 3"), ("a", "", "")]


def test_a_note_names_the_job_that_outran_its_limit():
    requests = [job("long", 1, 0, 50, time_limit=10), job("short", 1, 0, 5, time_limit=10)]
    result = run("replay", write("in.json", NODE, requests=requests))
    assert "longer than the time limit: long. For such a job alone" in result.stderr
