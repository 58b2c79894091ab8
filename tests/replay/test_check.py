"""The checker of a replay. Each test has a legal log, and the fault that a small change gives it."""

import math
from dataclasses import replace
from fractions import Fraction

import pytest
from allocation_oracle import MEDIA
from replay_traces import in_racks, job, names_in, nodes_of, running, trace_of

import cosa_lattice as cl
from cosa_lattice.allocation.plan.check import IllegalPlan
from cosa_lattice.allocation.replay.checker.check import check
from cosa_lattice.allocation.replay.log import Log, Refusal, Run
from cosa_lattice.allocation.replay.trace import Job, Settings, Trace

INF = math.inf
REFUSED = "refused"
A = {"app": "a"}


def on(node, *devices, **fields):
    return cl.Placement(node, devices, **fields)


def run(starts, ends, *placements, by=None, decision=None, **fields):
    return Run(starts, ends, placements, by, decision=decision, **fields)


def log_of(trace, until=INF, **histories):
    """Each history is a run, `REFUSED`, or a list of them. By default each time has one decision."""
    own = [histories[name] for name in names_in(trace)]
    own = [each if isinstance(each, list) else [each] for each in own]
    runs = [[each for each in history if each != REFUSED] for history in own]
    times = sorted({time for each in runs for one in each for time in (one.starts, one.ends)})
    numbers = {time: number for number, time in enumerate(times, 1)}

    def numbered(place, index, one):
        from_the_start = place >= len(trace.jobs) and not index
        default = 0 if from_the_start else numbers[one.starts]
        stop = one.stopped_by and (one.stopped_in or numbers[one.ends])
        return replace(one, decision=default if one.decision is None else one.decision, stopped_in=stop or 0)

    runs = [tuple(numbered(place, *pair) for pair in enumerate(each)) for place, each in enumerate(runs)]
    refusals = {place: Refusal("ruled_out", "no") for place, history in enumerate(own) if REFUSED in history}
    return Log(tuple(runs), refusals, until, len(times), 0, 0.0)


class Legal:
    """A log that the checker passes."""

    def __init__(self, trace, settings=None, **histories):
        self.trace, self.settings, self.histories = trace, settings or Settings(), histories
        self.passes()

    def passes(self, trace=None, settings=None, **changed):
        trace = trace or self.trace
        check(trace, settings or self.settings, log_of(trace, **self.histories | changed))

    def fails(self, fault, trace=None, settings=None, **changed):
        with pytest.raises(IllegalPlan, match=fault):
            self.passes(trace, settings, **changed)


def with_request(trace, name, **fields):
    jobs = [
        j._replace(request=replace(j.request, **fields)) if j.request.name == name else j for j in trace.jobs
    ]
    return replace(trace, jobs=tuple(jobs))


def test_a_device_is_free_again_at_the_end_of_a_run_and_no_sooner():
    trace = trace_of(nodes_of(2), [job("a", 1, 0, 10), job("b", 2, 0, 5)])
    log = Legal(trace, a=run(0, 10, on("n0", 1)), b=run(10, 15, on("n0", 0, 1)))
    log.fails("at 9.5 s, request b: device 1 is over-committed", b=run(9.5, 14.5, on("n0", 0, 1)))
    log.fails("device 1 is over-committed", b=run(0, 5, on("n0", 0, 1)))
    log.fails("device 0 is over-committed", b=run(10, 15, on("n0", 0, 0)))
    log.fails("there is no device 2", b=run(10, 15, on("n0", 1, 2)))
    log.fails("unknown node", b=run(10, 15, on("n9", 0, 1)))


def test_shares_add_up_exactly_and_leave_a_whole_device():
    sizes = {"a": Fraction(7, 10), "b": Fraction(3, 10), "c": Fraction(301, 1000)}
    a, b, c = (on("n0", 0, share=size) for size in sizes.values())
    jobs = [job(name, f"SHARE({float(size)})", 0, 10) for name, size in sizes.items()]
    trace = trace_of(nodes_of(1), [*jobs, job("d", 1, 0, 1)])
    log = Legal(trace, a=run(0, 10, a), b=run(5, 15, b), c=run(10, 20, c), d=run(20, 21, on("n0", 0)))
    log.fails("shares add up to 1.001", b=REFUSED, c=run(9, 19, c))
    log.fails("over-committed", d=run(19, 20, on("n0", 0)))
    log.fails("wrong part of a device", c=run(10, 20, b))


def test_slices_neither_overlap_nor_exclude_each_other():
    def at(profile, offset):
        return on("n0", 0, profile=profile, offset=offset)

    # Both m and x exclude m, so that b must wait for x though a has ended.
    jobs = [job(name, f"SLICE({profile})", 0, 10) for name, profile in zip("abxyq", "mmxxq", strict=True)]
    log = Legal(
        trace_of(nodes_of(1, mig=MEDIA), [*jobs, job("whole", 1, 0, 1)]),
        a=run(0, 10, at("m", 0)),
        x=run(10, 20, at("x", 1)),
        y=run(15, 25, at("x", 3)),
        b=run(25, 35, at("m", 0)),
        q=run(20, 30, at("q", 1)),
        whole=run(35, 36, on("n0", 0)),
    )
    log.fails("excludes m", b=run(22, 32, at("m", 0)))
    log.fails("overlaps another slice", q=run(19, 29, at("q", 1)))
    log.fails("starts at one of", q=run(25, 35, at("q", 3)))
    log.fails("over-committed", whole=run(34, 35, on("n0", 0)))


def test_resources_are_held_once_and_given_back():
    cpus = {"cpu": 3}
    trace = trace_of(
        nodes_of(2, resources={"cpu": 5}), [job(name, 1, 0, 10, resources=cpus) for name in "ab"]
    )
    log = Legal(trace, a=run(0, 10, on("n0", 0, resources=cpus)), b=run(10, 20, on("n0", 1, resources=cpus)))
    log.fails("cpu is over-committed", b=run(9, 19, on("n0", 1, resources=cpus)))
    log.fails("wrong resources", b=run(9, 19, on("n0", 1, resources={"cpu": 2})))


def test_a_busy_device_is_not_given_even_once_the_work_on_it_has_ended():
    trace = trace_of(nodes_of(2, busy=[0]), [job("a", 1, 0, 5)], [running("old", "n0", [0], 10)])
    log = Legal(trace, old=run(0, 10, on("n0", 0)), a=run(10, 15, on("n0", 1)))
    log.fails("busy device", a=run(10, 15, on("n0", 0)))


def test_running_work_holds_its_own_devices_from_the_start():
    trace = trace_of(nodes_of(2), [job("a", 1, 0, 5)], [running("old", "n0", [0])])
    log = Legal(trace, old=run(0, INF, on("n0", 0)), a=run(0, 5, on("n0", 1)))
    log.fails("over-committed", a=run(1e9, 1e9 + 5, on("n0", 0)))
    log.fails("old does not run from the start", old=run(0, INF, on("n0", 1)), a=REFUSED)
    log.fails("old does not run from the start", old=run(1, INF, on("n0", 0)))
    log.fails("old does not run from the start", old=REFUSED)
    log.fails("old must run until it is stopped", old=run(0, 1e12, on("n0", 0)))


def test_a_job_starts_once_it_has_arrived_and_runs_its_length():
    held = on("n0", 0)
    log = Legal(trace_of(nodes_of(1), [job("a", 1, 5, 10, estimate=20)]), a=run(5, 15, held))
    log.fails("a starts before it arrives", a=run(4, 14, held))
    log.fails("a ends 0.001 s too soon", a=run(5, 14.999, held))
    log.fails("a runs 10 s too long", a=run(5, 25, held))
    log.fails("too long", a=run(5, INF, held))
    log.fails("ends before it starts", a=run(15, 5, held))
    log.fails("ends before it starts", a=run(5, math.nan, held))
    log.fails("starts in no decision", a=run(5, 15, held, decision=0))
    log.fails("starts again after it is done", a=[run(5, 10, held), run(10, 75, held)])


def test_rounding_is_forgiven_at_large_times_and_no_more():
    late, held = 1e12 - 0.3, on("n0", 0)
    assert (late + 0.1) - late != 0.1
    log = Legal(trace_of(nodes_of(1), [job("a", 1, late, 0.1)]), a=run(late, late + 0.1, held))
    log.fails("too long", a=run(late, late + 0.11, held))
    log.fails("too soon", a=run(late, late + 0.09, held))


@pytest.mark.parametrize(("every", "multiple"), [(30, 2), (0.1, 3), (0.1, 10**12 + 7), (1 / 3, 10**9 + 1)])
def test_decisions_fall_on_multiples_of_every(every, multiple):
    time, held = every * multiple, on("n0", 0)
    log = Legal(
        trace_of(nodes_of(1), [job("a", 1, 0, 8)]), Settings(every=every), a=run(time, time + 8, held)
    )
    log.fails("off a multiple", a=run(time + every / 10, time + every / 10 + 8, held))


def test_a_job_of_no_length_needs_room_until_the_next_decision():
    held = on("n0", 0)
    trace = trace_of(nodes_of(2), [job("a", 1, 0, 0), job("b", 1, 0, 5), job("c", 1, 0, 5)])
    log = Legal(trace, a=run(0, 0, held), b=run(0, 5, held, decision=2), c=REFUSED)
    log.fails("over-committed", b=run(0, 5, held))
    log.fails("over-committed", a=run(2, 2, held, decision=3))
    log.fails("at several times", c=run(1, 6, on("n0", 1), decision=2))
    log.fails("out of order", a=run(9, 9, held, decision=1))


def test_each_job_is_done_or_refused_unless_the_replay_was_stopped():
    trace, done = trace_of(nodes_of(1), [job("a", 1, 0, 5), job("b", 1, 0, 5)]), run(5, 10, on("n0", 0))
    log = Legal(trace, a=run(0, 5, on("n0", 0)), b=done)
    log.passes(b=REFUSED)
    log.passes(b=[], until=0)
    log.fails("b is never done, and has no refusal", b=[])
    log.fails("b is done, but has a refusal", b=[done, REFUSED])
    log.fails("at 5 s, decision 2 is after the replay was stopped", until=4)
    whole = log_of(trace, **log.histories)
    for wrong in (
        replace(whole, runs=whole.runs[:1]),
        replace(whole, refusals={2: Refusal("blocked", "no")}),
    ):
        with pytest.raises(IllegalPlan, match="not of the trace's jobs"):
            check(trace, Settings(), wrong)


def test_a_run_serves_the_need_whole():
    trace = trace_of(nodes_of(4, 4, topology="ring", model="x"), [job("a", "ARRAY(2)", 0, 5, gang=2)])
    first = on("n0", 3, 0)
    log = Legal(trace, a=run(0, 5, first, on("n1", 1, 2, part=1)))
    log.fails("not served whole", a=run(0, 5, first))
    log.fails("not served whole", a=run(0, 5))
    log.fails("wrong number of devices", a=run(0, 5, first, on("n1", 1, part=1)))
    log.fails("not linked", a=run(0, 5, first, on("n1", 0, 2, part=1)))
    log.fails("split over nodes", a=run(0, 5, first, on("n0", 1, part=1), on("n1", 1, part=1)))
    log.fails("not a node of its models", with_request(trace, "a", need="ARRAY(y,2)"))


def test_a_run_serves_the_alternative_that_it_names():
    trace = trace_of(nodes_of(2), [job("a", (), 0, 5, any_of=["GROUP(2)", "GROUP(1)"])])
    log = Legal(trace, a=run(0, 5, on("n0", 0), alternative=1))
    log.fails("wrong number of devices", a=run(0, 5, on("n0", 0)))
    for alternative in (-1, 2):
        log.fails("a need that it does not have", a=run(0, 5, on("n0", 0), alternative=alternative))


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"where": {"rack": "y"}}, "n0 is not a node with rack=y"),
        ({"tolerates": ["node.kubernetes.io/unschedulable"]}, "whose taints it tolerates"),
        ({"tolerates": ["spot"]}, "n0 is cordoned"),
        ({"blocked": "gated"}, "it is blocked"),
        ({"within": "zone"}, "with the label zone"),
        ({"queue": "nowhere"}, "unknown queue"),
    ],
)
def test_a_job_keeps_its_rules_on_nodes(fields, fault):
    nodes = nodes_of(1, labels={"rack": "x"}, taints=["spot"], cordoned=True)
    trace = trace_of(nodes, [job("a", 1, 0, 5, tolerates=["*"], where={"rack": "x"})])
    Legal(trace, a=run(0, 5, on("n0", 0))).fails(fault, with_request(trace, "a", **fields))


def test_the_parts_of_a_job_are_within_a_rack_and_apart():
    trace = trace_of(in_racks("xxy", 2), [job("a", 1, 0, 5, gang=2, within="rack", apart="node")])
    log = Legal(trace, a=run(0, 5, on("n0", 0), on("n1", 0, part=1)))
    log.fails("not within one rack", a=run(0, 5, on("n0", 0), on("n2", 0, part=1)))
    log.fails("a is not apart by node", a=run(0, 5, on("n0", 0), on("n0", 1, part=1)))
    log.fails("a is not apart by rack", with_request(trace, "a", apart="rack"))


def test_each_device_of_a_singleton_is_a_piece():
    trace = trace_of(nodes_of(2, 2), [job("a", "SINGLETON(2)", 0, 5, apart="node")])
    Legal(trace, a=run(0, 5, on("n0", 0), on("n1", 0))).fails("not apart", a=run(0, 5, on("n0", 0, 1)))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"copy_of": "c", "apart": "rack"}, {"copy_of": "c", "apart": "rack"}),
        ({"copy_of": "c", "apart": "rack"}, {"copy_of": "c"}),
        ({"copy_of": "c"}, {"copy_of": "c", "apart": "rack"}),
        ({"labels": A}, {"away_from": cl.Affinity(A, "rack")}),
        ({"away_from": cl.Affinity(A, "rack")}, {"labels": A}),
        (
            {"labels": A, "away_from": cl.Affinity(A, "rack")},
            {"labels": A, "away_from": cl.Affinity(A, "rack")},
        ),
    ],
)
def test_jobs_keep_away_from_each_other_while_both_run(first, second):
    trace = trace_of(in_racks("xxy", 1), [job("a", 1, 0, 10, **first), job("b", 1, 0, 10, **second)])
    log = Legal(trace, a=run(0, 10, on("n0", 0)), b=run(5, 15, on("n2", 0)))
    log.passes(b=run(10, 20, on("n1", 0)))
    log.fails("b shares the rack x against a rule", b=run(5, 15, on("n1", 0)))
    log.fails("shares the rack x against a rule", b=run(0, 10, on("n1", 0)))


def test_running_work_may_break_a_rule_but_keeps_new_work_away():
    old = [running("shy", "n0", [0], away_from=cl.Affinity(A)), running("there", "n0", [1], labels=A)]
    trace = trace_of(nodes_of(3, 1), [job("a", 1, 0, 5, labels=A)], old)
    log = Legal(trace, shy=run(0, INF, on("n0", 0)), there=run(0, INF, on("n0", 1)), a=run(0, 5, on("n1", 0)))
    log.fails("a shares the node n0", a=run(0, 5, on("n0", 2)))


def test_a_job_starts_near_work_that_runs_then():
    trace = trace_of(nodes_of(2, 2), [job("a", 1, 0, 10, labels=A), job("b", 1, 0, 20, near=cl.Affinity(A))])
    log = Legal(trace, a=run(1, 11, on("n0", 0)), b=run(5, 25, on("n0", 1)))
    log.passes(b=run(1, 21, on("n0", 1)))
    for wrong in (run(5, 25, on("n1", 0)), run(0, 20, on("n0", 1)), run(11, 31, on("n0", 1))):
        log.fails("b cannot start near", b=wrong)


def test_the_first_of_its_kind_opens_one_domain():
    trace = trace_of(nodes_of(2, 2), [job(name, 1, 0, 10, labels=A, near=cl.Affinity(A)) for name in "ab"])
    log = Legal(trace, a=run(0, 10, on("n0", 0)), b=run(0, 10, on("n0", 1)))
    log.passes(b=run(10, 20, on("n1", 0)))
    log.fails("cannot start near", b=run(0, 10, on("n1", 0)))
    log.fails("b cannot start near", b=run(9, 19, on("n1", 0)))


def test_a_spread_counts_what_runs_when_a_job_starts():
    def spread_trace(**fields):
        spread = cl.Spread(A, **fields)
        return trace_of(nodes_of(3, 3), [job(name, 1, 0, 10, labels=A, spread=spread) for name in "abc"])

    log = Legal(
        spread_trace(), a=run(1, 11, on("n0", 0)), b=run(0, 10, on("n1", 0)), c=run(5, 15, on("n0", 1))
    )
    log.fails("c is not spread across node", c=run(10, 20, on("n0", 1)))
    log.fails("c is not spread across node", spread_trace(min_domains=3))
    log.passes(spread_trace(skew=2), c=run(10, 20, on("n0", 1)))


def test_a_spread_leaves_out_nodes_that_where_rules_out_and_work_that_may_start_after_it():
    spreading = job("a", 1, 0, 10, labels=A, spread=cl.Spread(A), where={"node": ["n0", "n1"]})
    trace = trace_of(
        nodes_of(3, 3, 3), [spreading, job("b", 1, 0, 10, labels=A), job("c", 1, 0, 10, labels=A)]
    )
    log = Legal(trace, a=run(1, 11, on("n0", 0)), b=run(0, 10, on("n0", 1)), c=run(0, 10, on("n1", 0)))
    log.fails("a is not spread", with_request(trace, "a", spread=cl.Spread(A, ignores_where=True)))
    log.fails("a is not spread", c=run(0, 10, on("n2", 0)))
    log.passes(b=run(1, 11, on("n0", 1)), c=REFUSED)


def test_a_gang_starts_once_enough_members_run_or_are_done():
    def gang_trace(least):
        gang = cl.Gang("g", least, "rack")
        return trace_of(in_racks("xxy", 1), [job(name, 1, 0, 10, member_of=gang) for name in "abc"])

    log = Legal(
        gang_trace(2), a=run(0, 10, on("n0", 0)), b=run(0, 10, on("n1", 0)), c=run(10, 20, on("n2", 0))
    )
    log.fails("at 0 s, gang g starts with too few members", b=run(1, 11, on("n1", 0)))
    log.fails("at 0 s, gang g starts with too few members", gang_trace(None))
    log.fails("c cannot start near", c=run(9, 19, on("n2", 0)))


@pytest.mark.parametrize(
    ("queues", "fields"),
    [
        ([cl.Queue("q", limit={"devices": 3})], {"queue": "q"}),
        ([cl.Queue("q", parent="top"), cl.Queue("top", limit={"devices": 3})], {"queue": "q"}),
        ([cl.Queue("q", limit={"devices": 3}, labels=A)], {"labels": A}),
        ([cl.Queue("q", limit={"cpu": 1})], {"queue": "q"}),
    ],
)
def test_a_queue_keeps_its_limit(queues, fields):
    cpu = {"cpu": 1}
    jobs = [job(name, 2, 0, 10, resources=cpu, **fields) for name in "ab"]
    trace = trace_of(nodes_of(2, 2, resources=cpu), jobs, queues=queues)
    first, second = (on(node, 0, 1, resources=cpu) for node in ("n0", "n1"))
    log = Legal(trace, a=run(0, 10, first), b=run(10, 20, second))
    log.fails("at 9 s, the limit on .* is passed", b=run(9, 19, second))
    log.fails("at 0 s, the limit on .* is passed", b=run(0, 10, second))


def test_work_that_is_past_a_limit_may_move_but_none_may_take_its_place():
    old = [running("x", "n0", [0, 1], queue="q"), running("y", "n0", [2], queue="q")]
    queues = [cl.Queue("q", limit={"devices": 2})]
    trace = trace_of(nodes_of(4), [job("a", 1, 0, 5, queue="q", priority=1)], old, queues=queues)
    moved = [run(0, 1, on("n0", 2), by="move"), run(1, INF, on("n0", 3))]
    log = Legal(trace, Settings(moves=1, preempt=True), x=run(0, INF, on("n0", 0, 1)), y=moved, a=REFUSED)
    log.fails(
        "limit on devices", y=[run(0, 1, on("n0", 2), by="eviction"), REFUSED], a=run(1, 6, on("n0", 2))
    )


def two_moves(budgets=(), **fields):
    """At 10, x and y trade n0 for n1. Each has 90 s left, and pays 5 s."""
    old = [running("x", "n0", [0], 100, **fields), running("y", "n0", [1], 100, labels=A)]
    return trace_of(nodes_of(2, 2), [job("a", 2, 10, 5)], old, budgets=budgets)


def test_moves_are_counted_and_cost_a_restart():
    stopped, there = run(0, 10, on("n0", 0), by="move"), on("n1", 0)
    log = Legal(
        two_moves(),
        Settings(moves=2, restart_cost=5),
        x=[stopped, run(10, 105, there)],
        y=[run(0, 10, on("n0", 1), by="move"), run(10, 105, on("n1", 1))],
        a=run(10, 15, on("n0", 0, 1)),
    )
    log.fails("too many moves", settings=Settings(moves=1, restart_cost=5))
    log.fails("x ends 5 s too soon", x=[stopped, run(10, 100, there)])
    log.fails("x runs 10 s too long", x=[stopped, run(10, 115, there)])
    log.fails("x runs 1 s too long", x=[run(0, 101, on("n0", 0), by="move"), run(101, 105, there)])
    log.fails("x is moved, and does not start again at once", x=[stopped, run(11, 106, there)])
    log.fails("x is moved, and does not start again at once", x=[stopped, REFUSED])
    log.fails("x starts again before it has stopped", x=[stopped, run(9, 104, there)])
    log.fails("over-committed", x=[stopped, run(10, 105, on("n1", 1))])
    log.fails("x is pinned", two_moves(pinned=True))
    log.fails("n1 is not a node with node=n0", two_moves(where={"node": "n0"}))
    log.fails("x shares the node n1", two_moves(away_from=cl.Affinity(A)))
    log.passes(two_moves([cl.DisruptionBudget("b", A, 1)]))
    log.fails("the disruption budget b", two_moves([cl.DisruptionBudget("b", A, 1)], labels=A))


def test_moves_and_budgets_count_over_all_the_decisions_of_one_time():
    def moved(device, number):
        stopped = run(0, 10, on("n0", device), by="move", stopped_in=number)
        return [stopped, run(10, 100, on("n1", device), decision=number)]

    settings = Settings(moves=2, restart_cost=0)
    log = Legal(two_moves(), settings, x=moved(0, 1), y=moved(1, 2), a=REFUSED)
    log.fails("too many moves", settings=replace(settings, moves=1))
    log.fails("the disruption budget b", two_moves([cl.DisruptionBudget("b", {}, 1)]))
    later = [run(0, 11, on("n0", 1), by="move"), run(11, 100, on("n1", 1))]
    log.passes(two_moves([cl.DisruptionBudget("b", {}, 1)]), replace(settings, moves=1), y=later)


def one_eviction(new, old, other=None, pinned=False, **limits):
    work = [running("x", "n0", [0], 100, pinned=pinned, **old), running("y", "n0", [1], 100, **other or {})]
    return trace_of(nodes_of(2), [job("a", 1, 10, 20, **new)], work, **limits)


def evicting(trace):
    """At 10, a evicts x, which has 90 s left. It starts again at 30, and pays 5 s."""
    held = on("n0", 0)
    x = [run(0, 10, held, by="eviction"), run(30, 125, held)]
    return Legal(
        trace, Settings(preempt=True, restart_cost=5), x=x, y=run(0, 100, on("n0", 1)), a=run(10, 30, held)
    )


def test_only_a_higher_priority_evicts():
    high, held = {"priority": 1}, on("n0", 0)
    log, stopped = evicting(one_eviction(high, {})), run(0, 10, held, by="eviction")
    log.passes(x=[stopped, REFUSED])
    log.passes(x=[stopped], until=10)
    log.fails("x is never done", x=[stopped])
    log.fails("x starts again in the decision that evicts it", x=[stopped, run(10, 105, held)])
    log.fails("x ends 5 s too soon", x=[stopped, run(30, 120, held)])
    log.fails("x may not be evicted", settings=Settings(moves=5, restart_cost=5))
    log.fails("x is evicted for no work of a higher priority", one_eviction(high, high))
    log.fails("x is evicted for no", x=[run(0, 9, held, by="eviction"), run(30, 126, held)])
    log.fails("x is pinned", one_eviction(high, {}, pinned=True))
    log.fails("budget b", one_eviction(high, {"labels": A}, budgets=[cl.DisruptionBudget("b", A)]))
    log.fails("gang g is evicted in part", one_eviction(high, {"member_of": "g"}, {"member_of": "g"}))


def test_work_within_quota_evicts_only_work_that_borrows_at_its_own_priority():
    def with_quotas(own, theirs, **old):
        queues = [cl.Queue("p", {"devices": own}), cl.Queue("q", {"devices": theirs})]
        return one_eviction({"queue": "p"}, {"queue": "q", **old}, {"queue": "q"}, queues=queues)

    log = evicting(with_quotas(1, 1))
    for wrong in (with_quotas(0.5, 1), with_quotas(1, 2), with_quotas(1, 1, priority=1)):
        log.fails("x is evicted for no work", wrong)


def test_an_eviction_counts_in_its_own_decision_of_those_at_one_time():
    # In decision 1, b starts near x, and ends at once. Only decision 2 evicts x.
    jobs = [job("b", 1, 10, 0, priority=1, near=cl.Affinity(A)), job("a", 2, 10, 5, priority=1)]
    trace = trace_of(nodes_of(2), jobs, [running("x", "n0", [0], labels=A)])

    def evicted_in(number):
        return [run(0, 10, on("n0", 0), by="eviction", stopped_in=number), REFUSED]

    b, a = run(10, 10, on("n0", 1), decision=1), run(10, 15, on("n0", 0, 1), decision=2)
    log = Legal(trace, Settings(preempt=True), b=b, a=a, x=evicted_in(2))
    log.fails("b cannot start near", x=evicted_in(1))
    log.fails("over-committed", x=evicted_in(3))
    log.fails("x is stopped before it has started", x=evicted_in(-1))


def test_running_work_with_no_request_moves_as_what_it_holds():
    work = cl.Work("x", [on("n0", 0, 1)])
    trace = Trace(cl.Cluster(nodes_of(2, 2), [work]), (), (Job(work.asks, 0, INF, INF),))
    stopped = run(0, 1, on("n0", 0, 1), by="move")
    log = Legal(trace, Settings(moves=1), x=[stopped, run(1, INF, on("n1", 0, 1))])
    log.fails("wrong number of devices", x=[stopped, run(1, INF, on("n1", 0))])
