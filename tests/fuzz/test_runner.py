"""The runner of `make fuzz`, and a quick sample of each half."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from fuzz import allocation, proofs, runner, scheduling


# With 1521, HiGHS answers one relaxation only without its scaling; with 206544, only without a cutoff.
# With 4546, the best mapping is just at its budget of cycles, and HiGHS can take its node for infeasible.
@pytest.mark.parametrize("seed", [*range(120), 1521, 4546, 206544])
def test_a_sample_of_the_scheduling_half(seed):
    scheduling.check(seed)


@pytest.mark.parametrize("seed", range(40))
def test_a_sample_of_the_proofs_half(seed):
    proofs.check(seed)


# With the last two, the last tie-break makes room for one more request.
@pytest.mark.parametrize("seed", [*range(100), 921061, 921191])
def test_a_sample_of_the_allocation_half(seed):
    allocation.check(seed)


def test_a_batch_with_too_many_states_to_list_is_cut_down(monkeypatch):
    monkeypatch.setattr(allocation, "MOST_STATES", 2000)
    whole = allocation.drawn(random.Random(201084))  # gangs of slices, whose states fill many gigabytes
    case, _ = allocation.enumerated(whole)
    assert 0 < len(case.requests) < len(whole.requests)
    allocation.check(201084)


@pytest.mark.parametrize(
    "falsify",
    [
        lambda plan: replace(plan, bound=plan.objective_value - 1),
        lambda plan: replace(
            plan, status="optimal", requests=tuple(replace(d, placements=()) for d in plan.requests)
        ),
        lambda plan: replace(
            plan, requests=tuple(replace(d, cause=d.cause and "never_fits") for d in plan.requests)
        ),
    ],
    ids=["bound", "optimal", "never_fits"],
)
def test_a_false_claim_about_a_batch_is_caught(falsify, monkeypatch):
    solve = allocation.solved
    monkeypatch.setattr(allocation, "solved", lambda *problem: falsify(solve(*problem)))
    with pytest.raises(AssertionError):
        for seed in range(10):
            allocation.check(seed)


def test_processes_share_the_cases(capsys):
    assert runner.main(["--half", "scheduling", "--cases", "5", "--seed", "20", "--jobs", "2"]) == 0
    assert capsys.readouterr().out.startswith("scheduling: 5 cases from seed 20, 0 failed, ")


@pytest.mark.parametrize(
    "falsify",
    [
        lambda result: replace(result, bound=abs(result.objective_value) * 20 + 1),
        lambda result: replace(result, status="infeasible", mapping=None, reason="None fits."),
        lambda result: replace(result, cost=replace(result.cost, mac_energy_pj=-1)),
    ],
    ids=["bound", "infeasible", "cost"],
)
def test_a_false_claim_fails_the_run_and_names_its_seed(falsify, monkeypatch, capsys):
    solve = scheduling.schedule_layer
    monkeypatch.setattr(runner, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    monkeypatch.setattr(scheduling, "schedule_layer", lambda *problem: falsify(solve(*problem)))
    assert runner.main(["--half", "scheduling", "--cases", "1", "--seed", "20"]) == 1
    printed = capsys.readouterr().out
    assert "AssertionError" in printed
    assert "make fuzz HALF=scheduling SEED=20 CASES=1" in printed
    assert "1 cases from seed 20, 1 failed" in printed
