"""The choices that set `milp` apart from `backfill`, in cases small enough to work by hand."""

import itertools
import random

import pytest
from replay_runs import held_by, runs_of, starts_of
from replay_traces import in_racks, job, nodes_of, running, trace_of

import cosa_lattice as cl
from cosa_lattice.allocation.replay.methods.selection import Selection
from cosa_lattice.allocation.replay.simulation import simulate
from cosa_lattice.allocation.replay.trace import Settings


def test_a_long_job_keeps_off_the_node_that_is_about_to_be_empty():
    # n0 is the fuller now, but empty from 10 on. A job there would keep `large` out until 1,001.
    old = [running("soon", "n0", [0, 1, 2], 10), running("late", "n1", [0], 2000)]
    trace = trace_of(nodes_of(4, 4), [job("long", 1, 1, 1000), job("large", 4, 20, 5)], old)
    assert starts_of(trace, "backfill") == {"long": 1, "large": 1001}
    assert starts_of(trace, "milp") == {"long": 1, "large": 20}


def test_single_jobs_leave_a_rack_whole_for_a_gang():
    # Rack y has work already. First fit puts `one` in x, so that neither rack is whole until 101.
    old = [running("old", "n2", [0, 1], 500)]
    jobs = [job("one", 2, 1, 100), job("gang", 2, 2, 10, gang=2, within="rack")]
    trace = trace_of(in_racks("xxyy", 2), jobs, old)
    assert starts_of(trace, "backfill") == {"one": 1, "gang": 101}
    assert starts_of(trace, "milp") == {"one": 1, "gang": 2}


def test_heights_keep_the_longest_path_over_a_jobs_life():
    # On a chain of 6, devices 0 and 5 are free now, and 1 to 3 from 10 on; 4 is held for good. Only taking 5
    # leaves the path 0 to 3. As things stand now, 0 and 5 are alike.
    old = [running("soon", "n0", [1, 2, 3], 10), running("stays", "n0", [4])]
    jobs = [job("one", 1, 1, 100), job("path", "ARRAY(4)", 20, 5)]
    trace = trace_of(nodes_of(6, topology="chain"), jobs, old)
    assert held_by(runs_of(trace, "milp")["one"][0]) == [("n0", [5])]
    assert starts_of(trace, "milp") == {"one": 1, "path": 20}
    assert starts_of(trace, "milp", heights=False) == {"one": 1, "path": 101}


def test_a_reservation_that_is_far_off_does_not_leave_the_next_job_unshielded():
    # `first` waits for n0 until 10,000. Small jobs overlap on n1 until 202, and EASY lets all pass.
    old = [running("old", "n0", range(8), 10_000)]
    stream = [job(f"s{time}", 1, time, 3) for time in range(200)]
    trace = trace_of(nodes_of(8, 4), [*stream, job("first", 8, 1.5, 3), job("second", 4, 50.5, 3)], old)
    assert starts_of(trace, "backfill")["second"] == 202
    # The last small job to start before it arrives ends at 53.
    assert starts_of(trace, "milp")["second"] == 53


def test_the_solver_fills_room_that_greedy_fits_leave():
    # At 10, seven devices come free, and `whole` must wait for the eighth. The others are worth their sizes,
    # but for a little ageing. Oldest first takes 5, and so does largest first; 4 and 3 are worth more.
    old = [running("a", "n0", range(7), 10), running("b", "n0", [7], 100)]
    jobs = [job("whole", 8, 1, 20), job("five", 5, 2, 20), job("four", 4, 3, 20), job("three", 3, 4, 20)]
    trace = trace_of(nodes_of(8), jobs, old)
    assert starts_of(trace, "backfill") == {"whole": 100, "five": 10, "four": 30, "three": 30}
    assert starts_of(trace, "milp") == {"whole": 100, "five": 30, "four": 10, "three": 10}


def _most_worth(decision, candidates):
    """By trying every node, or none, for each candidate. No candidate may outlast a reservation."""
    cluster, best = decision.cluster, 0
    states = [cluster.present.states[node] for node in range(len(cluster.types.nodes))]
    free = [(state.devices.count(1), *state.resources) for state in states]
    needs = [(piece.need.size, *piece.resources) for each in candidates for piece in each.holdings[0].pieces]
    for nodes in itertools.product([None, *range(len(free))], repeat=len(candidates)):
        if all(
            sum(need[column] for need, on in zip(needs, nodes, strict=True) if on == node) <= amount
            for node, amounts in enumerate(free)
            for column, amount in enumerate(amounts)
        ):
            best = max(best, sum(c.worth for c, on in zip(candidates, nodes, strict=True) if on is not None))
    return best


def test_the_selection_is_the_best_by_enumeration(monkeypatch):
    solve, found, best = Selection.solve, [], []

    def checked(model):
        chosen = solve(model)
        if not any(outlasting for _, outlasting in model.spares):
            found.append(sum(each.worth for each, _ in chosen))
            best.append(_most_worth(model.decision, model.candidates))
        return chosen

    monkeypatch.setattr(Selection, "solve", checked)
    for rng in map(random.Random, range(12)):
        sizes = [(rng.randint(2, 5), rng.randint(5, 50), rng.randint(1, 6)) for _ in range(7)]
        jobs = [
            job(f"j{n}", size, 1, lasts, resources={"cpu": cpu}) for n, (size, lasts, cpu) in enumerate(sizes)
        ]
        # The gang holds a reservation at 150, which no job outlasts at first.
        jobs.append(job("gang", 8, 0, 1, gang=2))
        trace = trace_of(nodes_of(8, 8, resources={"cpu": 9}), jobs, [running("old", "n0", [0], 150)])
        simulate(trace, "milp", Settings())
    assert len(found) >= 10
    assert found == pytest.approx(best, rel=1e-3)


def test_ranked_takes_the_greatest_height_first():
    # On a ring of 8, ARRAY(3) has the height 6 and GROUP(4) has 5. Only one of them fits at 10.
    old = [running("a", "n0", range(5), 10), running("b", "n0", [5, 6, 7])]
    trace = trace_of(
        nodes_of(8, topology="ring"), [job("group", 4, 1, 5), job("path", "ARRAY(3)", 2, 5)], old
    )
    assert starts_of(trace, "backfill") == {"group": 10, "path": 15}
    assert starts_of(trace, "ranked") == {"group": 15, "path": 10}


def test_members_that_may_start_singly_still_keep_to_one_domain():
    # Each fits a node alone, and `whole` holds the reservation. The second must wait for the first's node.
    gang = cl.Gang("g", 1, "node")
    jobs = [job("whole", 4, 1, 5), job("a", 1, 1, 10, member_of=gang), job("b", 1, 1, 10, member_of=gang)]
    trace = trace_of(nodes_of(1, 1, 4), jobs, [running("old", "n2", range(4), 50)])
    assert starts_of(trace, "milp") == {"whole": 50, "a": 1, "b": 11}


def test_each_partition_has_a_reservation_of_its_own():
    # `first` waits for n0 until 20. Small jobs overlap on n1, and EASY lets them pass `second` until then.
    stream = [job(f"s{time}", 1, time, 3, where={"node": "n1"}) for time in range(30)]
    large = [job("first", 4, 1.5, 3, where={"node": "n0"}), job("second", 4, 5.5, 3, where={"node": "n1"})]
    trace = trace_of(nodes_of(4, 4), [*stream, *large], [running("old", "n0", range(4), 20)])
    assert starts_of(trace, "backfill")["second"] == 22
    assert starts_of(trace, "milp")["second"] == 8
