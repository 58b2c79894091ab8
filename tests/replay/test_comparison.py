"""`cl.replay`: its options, its result, seeds, workers and early stops."""

import math
import pickle
import random
import signal
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from fake_clock import fake_clock
from replay_traces import job, nodes_of, trace_of

import cosa_lattice as cl
from cosa_lattice.allocation.plan.check import IllegalPlan
from cosa_lattice.allocation.replay import side_by_side
from cosa_lattice.allocation.replay.seeds import jittered
from cosa_lattice.formats.cluster_dumps.slurm.labels import COMPLETING
from cosa_lattice.workers.executors import open_backend

# `short` can run beside `first` and be done before `wide` could start. Only backfilling lets it.
SMALL = [
    cl.Node("n0", 4),
    cl.Request("first", "GROUP(3)", arrives=0, lasts=100),
    cl.Request("wide", "GROUP(4)", arrives=10, lasts=50),
    cl.Request("short", "GROUP(1)", arrives=20, lasts=30),
]


def busy_trace(count=60):
    draw = random.Random(1)
    sizes = (draw.choice([1, 1, 2, 4]) for _ in range(count))
    requests = [
        cl.Request(f"j{n}", f"GROUP({size})", arrives=10 * n, lasts=draw.randint(10, 90))
        for n, size in enumerate(sizes)
    ]
    return [*nodes_of(4, 4), *requests]


def test_a_method_stands_beside_backfill():
    result = cl.replay(SMALL, method="fifo")
    assert [(each.name, each.starts, each.ends, each.wait) for each in result.requests] == [
        ("first", 0, 100, 0),
        ("wide", 100, 150, 90),
        ("short", 150, 180, 130),
    ]
    assert [each.starts for each in result.outcomes["backfill"]] == [0, 100, 20]
    assert (result.wait.max, result.backfill.wait.mean) == (130, 30)
    assert (result.utilisation, result.backfill.utilisation) == pytest.approx((530 / 720, 530 / 600))
    assert (result.complete, result.interrupted, result.until, result.notes) == (True, False, None, ())
    assert result.settings == cl.ReplaySettings("true", 1, None, 0, False, 60, 86_400)
    assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.parametrize(
    ("method", "order"),
    [
        ("backfill", ["backfill"]),
        (["backfill", "fifo"], ["backfill", "fifo"]),
        (("ranked", "fifo", "ranked"), ["ranked", "fifo", "backfill"]),
    ],
)
def test_the_first_method_is_the_results_own(method, order):
    result = cl.replay(SMALL, method=method, jobs=1)
    assert (result.method, list(result.summaries), list(result.outcomes)) == (order[0], order, order)


def test_seconds_may_be_text():
    result = cl.replay(SMALL, method="backfill", every="1m", restart_cost="2m", reserve_after="1h")
    assert result.settings == cl.ReplaySettings("true", 1, 60, 0, False, 120, 3600)
    assert [each.starts for each in result.requests] == [0, 120, 60]


def test_what_is_left_out_keeps_its_place_and_is_warned_of():
    wrong = cl.Request("wrong", "GROUP(1)", arrives=5, lasts=-4)
    with pytest.warns(cl.InputWarning, match="left out") as caught:
        result = cl.replay(SMALL[:2], wrong, SMALL[2:], method="fifo")
    assert [each.name for each in result.requests] == ["first", "wrong", "wide", "short"]
    assert (result.requests[1].cause, result.left_out, result.wait.count) == (
        "ends_before_start",
        ("wrong",),
        3,
    )
    assert result.warnings == tuple(str(each.message) for each in caught)


def test_only_milp_evicts():
    low = cl.Request("low", "GROUP(4)", arrives=0, lasts=100)
    high = cl.Request("high", "GROUP(4)", priority=1, arrives=10, lasts=20)
    result = cl.replay(SMALL[0], low, high, preempt=True, restart_cost=5)
    assert [(each.ends, each.wait) for each in result.requests] == [(125, 20), (30, 0)]
    assert (result.summary.evictions, result.summary.restart_seconds, result.backfill.evictions) == (1, 5, 0)
    assert result.notes == ("Only milp moves or evicts running jobs. These run without: backfill.",)


def test_released_work_has_ended_at_the_start():
    old = [cl.Work(name, [cl.Placement("n0", (device,))]) for device, name in enumerate("xy")]
    result = cl.replay(cl.Cluster(SMALL[:1], old), SMALL[1:], method="fifo", release="x")
    assert [(each.name, each.state) for each in result.running] == [("y", "running")]
    assert [each.state for each in result.requests] == ["done", "never_served", "done"]


def test_work_that_is_ending_does_not_run_for_ever():
    ending = cl.Request("x", "GROUP(1)", labels={COMPLETING: "true"})
    cluster = cl.Cluster(SMALL[:1], [cl.Work("x", [cl.Placement("n0", (0,))], request=ending)])
    result = cl.replay(cluster, SMALL[1:], method="fifo")
    assert (result.running, result.summary.served) == ((), 3)
    assert result.notes == ("This work is ending, and has ended at the start: x.",)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "easy"}, "unknown method easy"),
        ({"method": []}, "no method"),
        ({"method": 3}, "the method must be"),
        ({"durations": "known"}, "unknown durations known"),
        ({"every": 0}, "leave it out"),
        ({"every": "soon"}, "every: 'soon' is no duration"),
        ({"every": math.nan}, "every: "),
        ({"speedup": 0}, "above 0"),
        ({"speedup": "2"}, "above 0"),
        ({"speedup": math.inf}, "above 0"),
        ({"moves": -1}, "number of moves"),
        ({"preempt": "yes"}, "true or false"),
        ({"method": ["fifo", "ranked"], "moves": 1}, "use milp"),
        ({"restart_cost": -1}, "cost of a restart"),
        ({"reserve_after": "-1h"}, "before a reservation"),
        ({"time_limit": -1}, "the time limit"),
        ({"seeds": 1.5}, "number of seeds"),
        ({"jobs": 0}, "number of jobs"),
        ({"progress": True}, "progress must be"),
        ({"scheduler": 8786}, "scheduler must be text"),
        ({"drain": "n9"}, "cannot drain n9"),
        ({"add_node": "n0"}, "needs a target"),
        ({"target": "p95=1m"}, "needs a kind of node"),
        ({"add_node": "n0", "target": "p101=1m"}, "such as p95=10m"),
        ({"add_node": "n0", "target": 60}, "such as p95=10m"),
        ({"add_node": "n0", "target": "max=soon"}, "the target: 'soon'"),
        ({"add_node": "n0", "target": "max=1", "max_nodes": 0}, "most nodes to add"),
        ({"add_node": "n00", "target": "max=1"}, "did you mean n0"),
        ({"add_node": nodes_of(4, 8), "target": "max=1"}, "several kinds"),
        ({"add_node": SMALL[1], "target": "max=1"}, "holds no node"),
        ({"add_node": {"devices": -1}, "target": "max=1"}, "the node to add"),
    ],
)
def test_a_bad_option_is_refused(options, words):
    with pytest.raises(cl.InputError, match=words):
        cl.replay(SMALL, **options)


def test_a_trace_needs_nodes():
    with pytest.raises(cl.InputError, match="hold no node"):
        cl.replay(SMALL[1:])


@pytest.mark.parametrize("faulty", [0, 2], ids=["trace", "seed"])
def test_a_log_that_fails_the_check_is_never_shown(monkeypatch, faulty):
    log_of, calls = side_by_side.Simulation.log, []

    def log(simulation):
        found = log_of(simulation)
        calls.append(found)
        early = tuple(tuple(replace(run, starts=-1) for run in runs) for runs in found.runs)
        return replace(found, runs=early) if len(calls) > faulty else found

    monkeypatch.setattr(side_by_side.Simulation, "log", log)
    with pytest.raises(IllegalPlan):
        cl.replay(SMALL, method="fifo", seeds=1, jobs=1)


def test_workers_give_what_this_process_does():
    options = {"method": ["ranked", "fifo"], "seeds": 2, "add_node": "n0", "target": "mean=5"}
    here = cl.replay(busy_trace(30), jobs=1, **options)
    assert here.complete and here.capacity.methods["fifo"].nodes > 0
    assert cl.replay(busy_trace(30), jobs=2, **options) == here
    with ThreadPoolExecutor(2) as executor:
        assert cl.replay(busy_trace(30), executor=executor, **options) == here


def test_shaking_moves_arrivals_by_up_to_the_mean_gap():
    gangs = {3: "g", 4: "g"}
    jobs = [job(f"j{n}", 1, 10 * n, 5, member_of=gangs.get(n)) for n in range(200)]
    jobs = [each._replace(request=replace(each.request, arrives=each.arrives)) for each in jobs]
    trace = trace_of(nodes_of(4), [*jobs, job("waiting", 1, 0, 5)])
    copies = [jittered(trace, seed) for seed in range(1, 9)]
    for copy in copies:
        shifts = [new.arrives - old.arrives for new, old in zip(copy.jobs, trace.jobs, strict=True)]
        assert -10 <= min(shifts) < -9 and 9 < max(shifts) <= 10
        assert shifts[3] == pytest.approx(shifts[4]) and shifts[0] >= 0 and shifts[-1] == 0
    assert jittered(trace, 1) == copies[0] != copies[1]


def test_each_seed_is_the_replay_of_one_copy_for_every_method():
    inputs = busy_trace(30)
    result = cl.replay(inputs, method="fifo", seeds=3, jobs=1)
    trace = trace_of(inputs[:2], [job("j", 1, each.arrives, 1)._replace(request=each) for each in inputs[2:]])
    alone = {
        seed: cl.replay(
            inputs[:2],
            [replace(j.request, arrives=j.arrives) for j in jittered(trace, seed).jobs],
            method="fifo",
        )
        for seed in (1, 2, 3)
    }
    for method, figures in result.seeds.items():
        waits = {seed: each.summaries[method].wait for seed, each in alone.items()}
        assert {seed: each.wait for seed, each in figures.summaries.items()} == waits
        assert figures.ranges["p95"] == (
            min(w.p95 for w in waits.values()),
            max(w.p95 for w in waits.values()),
        )
    fifo, worse = result.seeds["fifo"], sum(r.wait.mean > r.backfill.wait.mean for r in alone.values())
    assert (fifo.wins["mean"], fifo.losses["mean"], worse) == (0, 3, 3)
    assert set(result.seeds["backfill"].wins.values()) == {0}


def test_progress_rises_to_its_total():
    calls = []
    cl.replay(busy_trace(), method="fifo", progress=lambda *both: calls.append(both))
    assert calls == sorted(calls) and calls[-1] == (120, 120) and len(set(calls)) > 30


def interrupt_at(count):
    def progress(done, total):
        if done >= count and not pressed:
            pressed.append(done)
            signal.raise_signal(signal.SIGINT)

    pressed = []
    return progress


def assert_is_cut_from(whole, cut):
    assert 0 < cut.until < 590 and not cut.complete and "lower bounds" in cut.notes[-1]
    for method, outcomes in cut.outcomes.items():
        pairs = list(zip(outcomes, whole.outcomes[method], strict=True))
        for each, final in pairs:
            assert each.starts == (final.starts if final.starts <= cut.until else None)
        waits = [min(f.starts, cut.until) - f.arrives for _, f in pairs if f.arrives <= cut.until]
        waiting = [each for each, final in pairs if final.arrives <= cut.until < final.starts]
        summary = cut.summaries[method]
        assert (summary.wait.count, summary.wait.mean) == (len(waits), pytest.approx(sum(waits) / len(waits)))
        assert summary.waiting == len(waiting) > 0 and {(e.state, e.wait) for e in waiting} == {
            ("waiting", None)
        }
        assert summary.makespan == cut.until


def test_ctrl_c_cuts_every_method_at_one_time():
    cut = cl.replay(busy_trace(), method="fifo", progress=interrupt_at(50))
    assert cut.interrupted
    assert_is_cut_from(cl.replay(busy_trace(), method="fifo"), cut)


def test_the_time_limit_cuts_every_method_at_one_time():
    with fake_clock():
        cut = cl.replay(busy_trace(), method="fifo", time_limit=60)
    assert not cut.interrupted
    assert_is_cut_from(cl.replay(busy_trace(), method="fifo"), cut)


class Uneven(Executor):
    """Runs the first call to its end, and lets the time run out during the others."""

    tick = 0.0

    def submit(self, function, *arguments):
        future = Future()
        with fake_clock(self.tick):
            future.set_result(function(*arguments))
        self.tick = 20.0
        return future


def test_a_method_that_finished_is_cut_where_a_slower_one_stopped():
    cut = cl.replay(busy_trace(), method="fifo", time_limit=1000, executor=Uneven())
    assert_is_cut_from(cl.replay(busy_trace(), method="fifo"), cut)


class Silent(Executor):
    """Never answers, so Ctrl-C is pressed."""

    def submit(self, function, *arguments):
        signal.raise_signal(signal.SIGINT)
        return Future()


def test_workers_that_ctrl_c_cannot_reach_leave_the_figures_at_the_start():
    result = cl.replay(SMALL, method="fifo", executor=Silent())
    assert (result.interrupted, result.until, result.summary.served) == (True, 0, 0)


def test_with_no_time_no_job_has_a_wait():
    result = cl.replay(SMALL, time_limit=0, seeds=2, add_node="n0", target="max=0", jobs=1)
    assert [(each.state, each.wait) for each in result.requests] == [
        ("waiting", None),
        *[("not_arrived", None)] * 2,
    ]
    needed = result.capacity.methods["milp"]
    assert (result.until, result.seeds, needed.nodes, needed.trials, needed.complete) == (
        0,
        {},
        None,
        (),
        False,
    )


def test_ctrl_c_keeps_the_seeds_that_every_method_finished():
    result = cl.replay(SMALL, method="fifo", seeds=5, jobs=1, progress=interrupt_at(3 * 7))
    assert (result.interrupted, result.complete, result.until) == (True, False, None)
    assert [list(each.summaries) for each in result.seeds.values()] == [[1, 2], [1, 2]]
    assert "finished 2 of the 5 seeds" in result.notes[-1]


def test_ctrl_c_keeps_the_trials_so_far():
    options = {"method": "backfill", "add_node": "n0", "target": "max=0", "jobs": 1}
    result = cl.replay(busy_trace(), progress=interrupt_at(120), **options)
    needed = result.capacity.methods["backfill"]
    assert ([each.added for each in needed.trials], needed.nodes, needed.complete) == ([0, 1], None, False)
    assert result.interrupted and not result.complete and "stopped early" in needed.reason


def test_python_takes_the_words_that_the_command_does():
    result = cl.replay(SMALL, method="ranked, FIFO", reserve_after="never", jobs=1)
    assert (list(result.summaries), result.settings.reserve_after) == (
        ["ranked", "fifo", "backfill"],
        math.inf,
    )


def test_utilisation_while_jobs_arrive_is_without_the_tail():
    assert cl.replay(SMALL, method="fifo").summary.utilisation_while_arriving == 3 / 4
    assert cl.replay(SMALL[:2], method="fifo").summary.utilisation_while_arriving is None
    late = cl.Request("late", "GROUP(9)", arrives=400, lasts=1)
    assert cl.replay(SMALL[:2], late, method="fifo").summary.utilisation_while_arriving == 300 / 1600


def test_a_job_that_endless_work_keeps_out_is_told_so():
    cluster = cl.Cluster(SMALL[:1], [cl.Work("service", [cl.Placement("n0", (0,))])])
    huge = cl.Request("huge", "GROUP(9)", arrives=0, lasts=1)
    kept_out, too_large = cl.replay(cluster, SMALL[2], huge, method="fifo").requests
    assert kept_out.reason.endswith("never ends (service)") and "never ends" not in too_large.reason


def test_a_date_follows_a_change_to_summer_time():
    night = datetime(2024, 3, 31, 1, tzinfo=ZoneInfo("Europe/Berlin"))
    result = cl.replay(SMALL[0], cl.Request("a", "GROUP(1)", arrives=night, lasts=7200), method="fifo")
    assert result.date_at(result.requests[0].ends).isoformat() == "2024-03-31T04:00:00+02:00"
    assert result.date_at(1e12) is None


def test_a_backend_says_how_many_calls_run_at_once():
    with ThreadPoolExecutor(1) as executor:
        for options, workers in ({"jobs": 1}, 0), ({"jobs": 2}, 2), ({"jobs": 5, "executor": executor}, 5):
            with open_backend(9, **options) as backend:
                assert backend.workers == workers
