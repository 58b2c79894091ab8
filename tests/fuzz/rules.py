"""The rules half: a seeded tiny batch with rules, queues and moves, beside exhaustive search."""

import random
import tempfile
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import highspy
import pytest
from fake_clock import fake_clock
from rules_cases import random_case
from rules_meanings import counts_towards
from rules_oracle import Oracle, needs_of, steps_of
from rules_plans import legal_choice, legal_placements

import cosa_lattice as cl
from cosa_lattice.allocation.search.large_batch import STEPS
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import DEFAULT_TUNING, Tuning
from fuzz.allocation import UNLISTED, drawn_tuning, forget_searches


@dataclass(frozen=True)
class Options:
    """The `model` method is a user's model, solved as it was built. `export` is `milp` with its file."""

    method: str = "milp"
    policy: str = "count"
    gap: float = 0
    tuning: Tuning = DEFAULT_TUNING
    tick: float = 0.01
    time_limit: float = 0


def drawn(chance, case):
    methods = ["milp"] * 6
    methods += [] if case.moves or case.preempt else ["fifo", "ranked"]
    methods += [] if case.changes else ["model", "model", "export"]
    return Options(
        chance.choice(methods),
        chance.choice(["count", "count", "height", "devices"]),
        chance.choice([0] * 8 + [0.1, 0.5]),
        _tuning(chance),
        10 ** chance.uniform(-4, -1.3),
        chance.choice([0, chance.uniform(0, 3), chance.uniform(0, 3)]),
    )


def _tuning(chance):
    """Often one that sends a tiny batch through the steps that are meant for large ones."""
    if chance.random() < 0.6:
        return drawn_tuning(chance)
    off = ["single nodes"] * (chance.random() < 0.8) + [s.name for s in STEPS if chance.random() < 0.25]
    sizes = {name: 0 for name in ("small", "largest_of_nodes", "few_priorities") if chance.random() < 0.6}
    sizes |= {"most_pool_holdings": 0} if chance.random() < 0.4 else {}
    return replace(
        UNLISTED,
        without=frozenset(off),
        tiny=0,
        brief_patience=20,
        long_patience=40,
        neighbourhood_sizes=(chance.choice([2, 8]),),
        nodes_first=0,
        **sizes,
    )


def solved(case, options, time_limit=None, export=None):
    if options.method == "model":
        model = cl.formulate_allocation(case.cluster, case.requests, policy=options.policy)
        return model.solve(time_limit=time_limit, gap=options.gap)
    method = "milp" if options.method == "export" else options.method
    given = {"method": method, "policy": options.policy, "time_limit": time_limit, "export": export}
    given |= {"gap": options.gap, **case.changes}
    if options.tuning == DEFAULT_TUNING:
        return cl.allocate(case.cluster, case.requests, **given)
    return allocate(case.cluster, case.requests, tuning=options.tuning, **given)


def check(seed):
    case = random_case(seed)
    check_case(case, drawn(random.Random(seed), case))


def check_case(case, options):
    """Solves one batch under a time limit that ends at a random point, and then with none."""
    oracle = Oracle(case)
    forget_searches()
    with (
        warnings.catch_warnings(action="ignore", category=cl.InputWarning),
        tempfile.TemporaryDirectory() as folder,
    ):
        with fake_clock(options.tick):
            hurried = solved(case, options, options.time_limit)
        export = Path(folder, "model.lp") if options.method == "export" else None
        plan = solved(case, options, export=export)
        exported = export and _optimum(export)
    heights = {decision.name: decision.height or 0 for decision in plan.requests}
    admits = _floor(plan)
    best = None if options.method in ("fifo", "ranked") else oracle.best(plan.policy, heights, admits)
    for each in (plan, hurried):
        choice = legal_choice(oracle, each)
        fifo_moved = {move.name: move.placements for move in each.fifo_moves}
        fifo = legal_placements(
            oracle, each.fifo_placements, fifo_moved, [w.name for w in each.fifo_evictions]
        )
        own = oracle.score(choice, plan.policy, heights)
        if options.method == "milp" and not each.heights_cut_short:
            assert own >= oracle.score(fifo, plan.policy, heights), "it is worse than FIFO's plan"
        _check_refusals(oracle, each, finished=each is plan)
        _check_claims(each, own, best, options.gap)
    if best is None or options.gap or options.tuning not in (DEFAULT_TUNING, UNLISTED):
        return
    assert plan.status == "optimal", f"with no time limit it is {plan.status}: {plan.notes}"
    assert oracle.score(legal_choice(oracle, plan), plan.policy, heights) == best, "a tie is broken badly"
    if export:
        assert exported == pytest.approx(float(best.total)), "the exported model has another optimum"


def _optimum(path):
    solver = highspy.Highs()
    solver.silent()
    solver.readModel(str(path))
    highspy.Highs.resetGlobalScheduler(True)
    solver.run()
    return solver.getInfo().objective_function_value


def _floor(plan):
    """Under `height`, the highest priority has no fewer requests served than under FIFO."""
    top = max(decision.request.priority for decision in plan.requests)
    given = zip(plan.requests, plan.fifo_placements, strict=True)
    tops = {decision.name: bool(fifo) for decision, fifo in given if decision.request.priority == top}
    least = sum(tops.values()) if plan.policy == "height" else 0
    return lambda choice: len(tops.keys() & choice.served.keys()) >= least


def _check_refusals(oracle, plan, finished):
    for decision in plan.requests:
        request, cause = decision.request, decision.cause
        assert decision.served == (cause is None) == (decision.reason is None)
        assert decision.unchecked == (request.unchecked if decision.served else ())
        false = f"the cause {cause} is false of {decision.name}: {decision.reason}"
        if cause == "time_limit":
            assert not finished, false
        elif cause == "blocked" or request.blocked:
            assert request.blocked and cause in ("blocked", "never_fits"), false
        elif cause == "displaced":
            assert oracle.can_serve(request.name), false
        elif cause == "never_fits":
            assert not oracle.fits_when_empty(request) and not oracle.can_serve(request.name), false
        elif cause == "over_limit":
            assert any(q.limit and counts_towards(oracle.queues, q, request) for q in oracle.queues), false
        elif cause is not None and not plan.moves and not plan.evictions:
            gave_up = not finished and _has_several_pieces(request) and "found" in decision.reason
            assert gave_up or not oracle.serves_alone(request.name), false


def _has_several_pieces(request):
    return request.member_of or any(len(steps_of(each)) > 1 for each in needs_of(request))


def _check_claims(plan, own, best, gap):
    assert (
        plan.served == sum(decision.served for decision in plan.requests) == len(plan.requests) - plan.refused
    )
    assert (plan.bound is None) == (plan.moves_bound is None), "it has one bound without the other"
    if not plan.heights_cut_short:
        assert plan.objective_value == pytest.approx(float(own.total)), "its objective_value is false"
    if best is None or plan.bound is None:
        assert plan.status != "optimal" and plan.bound is None
        return
    assert plan.bound >= float(best.total) - 1e-9, f"the bound {plan.bound} is false: the best is {best}"
    assert plan.moves_bound <= -best.minus_moves, (
        f"moves_bound {plan.moves_bound} is false: the best is {best}"
    )
    if plan.status == "optimal" and gap:
        assert own.total >= (1 - gap) * plan.bound - 1e-9, "optimal is false: the gap is wider"
    elif plan.status == "optimal":
        assert _proved(own) == _proved(best), f"optimal is false: it has {own}, and the best is {best}"
        assert plan.moves_bound == len(plan.moves), "it is optimal with a gap in the moves"


def _proved(score):
    """Under `devices`, the number served at the lowest priority only breaks ties."""
    *higher, lowest = score.by_priority
    return score._replace(by_priority=(*higher, lowest._replace(served=lowest.served[:1])))
