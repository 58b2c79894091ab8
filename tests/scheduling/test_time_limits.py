"""Every phase of a solve heeds the time limit, and a search that ends early says why. No test is timed."""

import json
import signal

import pytest
from click.testing import CliRunner
from fake_clock import call_clock, fake_clock
from fuzz.scheduling import check_solve
from hard_problems import FILES, HARD_PROBLEMS, design, gemm, many_constraints, window
from tiny_problems import random_problem

import cosa_lattice as cl
from cosa_lattice.cli import main
from cosa_lattice.milp import branch_and_cut, relaxation, solver
from cosa_lattice.milp.transfer import SolverError
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.data.constraints import Factor, MinUtilisation
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.formulations.common import model as common_model
from cosa_lattice.scheduling.mapspace import mesh, unrolling
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search import cosa, hill_climb, layer
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.search.infeasibility import explain
from cosa_lattice.scheduling.solve import schedule_layer
from cosa_lattice.stopping import Deadline

PROBLEM = design(3, words=64), gemm(60)


def solve(*problem, **options):
    return schedule_layer(*(problem or PROBLEM), Options(**options))


def assert_left_with_a_gap(result, cause):
    assert result.status == "feasible"
    assert allowed(Mapspace(result.accelerator, result.workload), result.mapping)
    assert result.notes[-1].startswith("The search ended with a gap: ")
    assert cause in result.notes[-1]


@pytest.mark.parametrize(
    "options", [{"pad": True, "pareto": True}, {"objective": "cosa"}], ids=["edp", "cosa"]
)
@pytest.mark.parametrize("name", HARD_PROBLEMS)
def test_little_work_is_done_after_the_limit(name, options):
    problem = HARD_PROBLEMS[name]()
    with call_clock(most_seconds=1.05):
        result = solve(*problem, time_limit=0.05, **options)
    assert result.status in ("optimal", "infeasible") or "time limit" in (result.reason or result.notes[-1])


@pytest.mark.parametrize("name", ["huge-meshes", "opposed-orders"])
def test_huge_meshes_and_opposed_orders_are_solved_with_little_work(name):
    loaded = cl.load(FILES / f"{name}.json")
    with call_clock(most_seconds=2):
        result = solve(loaded.accelerator, loaded.layers[0])
    assert result.status == "optimal"
    assert allowed(Mapspace(loaded.accelerator, loaded.layers[0]), result.mapping)


@pytest.mark.parametrize("objective", ["edp", "cosa"])
def test_a_limit_of_0_gives_a_mapping_without_a_search(objective, monkeypatch):
    monkeypatch.setattr(hill_climb._Climb, "sweep", lambda _: pytest.fail("it climbed"))
    result = cl.schedule(*PROBLEM, objective=objective, time_limit=0, jobs=1).layers[0]
    assert_left_with_a_gap(result, "time limit")
    assert result.cost.compute_cycles == 60**3


def test_a_limit_of_0_gives_the_roofline_or_a_reason():
    # The layer has six factors of 2, which fill one mesh and three quarters of the other.
    assert solve(objective="latency", time_limit=0).bound == 60**3 / (16 * 12)
    result = solve(design(3, rules=[MinUtilisation(0.5)]), gemm(60), time_limit=0)
    assert (result.status, result.reason) == (
        "time_limit",
        "No mapping was found: the time limit was reached.",
    )


def test_the_text_and_the_json_say_why():
    command = ["schedule", str(FILES / "huge-meshes.json"), "--time-limit", "0", "--jobs", "1"]
    note = "The search ended with a gap: the time limit was reached."
    text, document = (CliRunner().invoke(main, command + more) for more in ([], ["--json"]))
    assert (text.exit_code, document.exit_code) == (0, 0)
    assert note in text.stderr
    assert note in json.loads(document.stdout)["layers"][0]["notes"]


@pytest.mark.usefixtures("by_tree_alone")
def test_ctrl_c_is_named(monkeypatch):
    monkeypatch.setattr(relaxation.Relaxation, "complete", pressing_ctrl_c(relaxation.Relaxation.complete))
    assert_left_with_a_gap(solve(), "it was interrupted")


def pressing_ctrl_c(function):
    def press(*arguments, **options):
        signal.raise_signal(signal.SIGINT)
        return function(*arguments, **options)

    return press


@pytest.mark.usefixtures("by_tree_alone")
def test_ctrl_c_ends_a_long_linear_program(monkeypatch):
    solved = []
    monkeypatch.setattr(relaxation, "_MANY_WEIGHTS", 0)
    monkeypatch.setattr(relaxation.Relaxation, "_point", lambda *_: solved.append(True))
    monkeypatch.setattr(relaxation.Relaxation, "solve", pressing_ctrl_c(relaxation.Relaxation.solve))
    assert_left_with_a_gap(solve(), "it was interrupted")
    assert not solved


@pytest.mark.usefixtures("by_tree_alone")
def test_the_limits_on_branches_are_named(monkeypatch):
    monkeypatch.setattr(layer, "NODES_WITHOUT_LIMIT", 2)
    monkeypatch.setattr(cosa, "_NODES_WITHOUT_LIMIT", 0)
    for objective in ("edp", "cosa"):
        assert_left_with_a_gap(solve(objective=objective), "limit on branches")


@pytest.mark.parametrize("objective", ["edp", "cosa"])
@pytest.mark.usefixtures("by_tree_alone")
def test_the_limit_on_a_models_size_is_named(objective, monkeypatch):
    monkeypatch.setattr(common_model, "MOST_ENTRIES", 100)
    assert_left_with_a_gap(solve(objective=objective), "over 100 variables, rows and weights")


@pytest.mark.parametrize(
    ("objective", "owner", "name"),
    [("edp", relaxation.Relaxation, "solve"), ("edp", relaxation, "load"), ("cosa", solver, "_run")],
)
@pytest.mark.usefixtures("by_tree_alone")
def test_a_failure_of_highs_is_named_and_leaves_a_mapping(objective, owner, name, monkeypatch):
    def fail(*_, **__):
        raise SolverError("HiGHS failed: Solve error")

    monkeypatch.setattr(owner, name, fail)
    with pytest.warns(cl.SolverWarning, match="Solve error"):
        assert_left_with_a_gap(solve(objective=objective), "HiGHS failed")


@pytest.mark.usefixtures("by_tree_alone")
def test_ties_and_fronts_that_are_cut_short_say_so():
    problem = design(2, words=16), gemm(6)
    with fake_clock() as clock:
        assert not solve(*problem, objective="latency", gap=0)._ended_early
        results = [solve(*problem, objective="latency", gap=0, time_limit=clock.now - 20)]
    with fake_clock() as clock:
        assert not solve(*problem, objective="latency", gap=0, pareto=True)._ended_early
        for limit in [clock.now * part / 3 for part in range(3)]:
            results.append(solve(*problem, objective="latency", gap=0, pareto=True, time_limit=limit))
    assert all(result._ended_early for result in results)
    notes = {note for result in results for note in result.notes}
    starts = {note.partition(":")[0] for note in notes}
    assert "The search among the mappings that tie ended early" in starts
    assert "The Pareto front may lack its fast end" in starts
    assert all("time limit" in note for note in notes)


def test_a_diagnosis_that_is_cut_short_claims_only_what_is_proved():
    reason, ended_early = explain(Mapspace(*many_constraints()), Deadline(0))
    assert ended_early and "; and 952 more" in reason
    assert reason.endswith("The search for conflicts ended early: the time limit was reached.")


def test_a_size_that_cannot_be_factorised_or_listed_is_a_reason():
    for size, cause in (
        ((2**89 - 1) * (2**107 - 1), "too large to factorise"),
        (30030**9, "too many to list"),
    ):
        result = solve(design(2), window([size, 2]))
        assert result.status == "time_limit"
        assert cause in result.reason


def test_the_first_climb_uses_the_buffers_that_it_may_bypass():
    """All three matrices fit the buffer, so each input need be read only once."""
    levels = [{"name": "DRAM"}, {"name": "Buffer", "capacity": "1 MiB", "fanout": [16, 16]}]
    inputs = cl.load({"accelerator": {"levels": levels}})
    first = hill_climb.first_mapping(Mapspace(inputs.accelerator, gemm(512)), Goal("edp"), Deadline(), 1)
    assert sum(tensor.reads for tensor in first.cost.levels[0].tensors.values()) == 2 * 512**2


def test_a_climb_tries_a_limited_number_of_changes(monkeypatch):
    space = Mapspace(*PROBLEM)
    monkeypatch.setattr(hill_climb, "_MOST_WORK", 0)
    assert hill_climb.first_mapping(space, Goal("latency"), Deadline(), sweeps=9).cost.cycles == 60**3


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.usefixtures("by_tree_alone")
def test_the_optimum_is_reached_depth_first_and_without_listed_unrollings(seed, monkeypatch):
    monkeypatch.setattr(branch_and_cut, "_MOST_WAITING_BYTES", 0)
    monkeypatch.setattr(branch_and_cut.heapq, "heappush", lambda *_: pytest.fail("a node was put aside"))
    monkeypatch.setattr(unrolling, "_MOST_PRODUCTS", 0)
    check_solve(*random_problem(seed, 300), Options(gap=0))


@pytest.mark.usefixtures("by_tree_alone")
def test_a_mesh_that_cannot_be_laid_out_leaves_its_branch_open(monkeypatch):
    problem = design(2, rules=[Factor("L1", "spatial", "M", 2)], span_mesh=False), gemm(4)
    optimum = solve(*problem, gap=0).objective_value
    mesh._one_axis_each.cache_clear()
    monkeypatch.setattr(mesh, "_MOST_LAYOUTS", 1)
    result = solve(*problem)
    assert (result.status, result.bound <= optimum) == ("time_limit", True)
    assert "layouts, too many to try" in result.reason
    assert solve(*problem, objective="cosa").status == "optimal"


@pytest.mark.parametrize("objective", ["edp", "cosa"])
def test_a_users_model_has_the_limit_for_each_solve(objective):
    model = cl.formulate_schedule(*PROBLEM, objective=objective, time_limit=0)
    assert_left_with_a_gap(model.solve(), "time limit")
    model.problem += model.log_factor("L0", "M") >= 1
    assert model.solve().reason == "No mapping was found: the time limit was reached."


def test_a_users_model_says_when_its_variables_are_left_without_values():
    model = cl.formulate_schedule(*PROBLEM, time_limit=0)
    with fake_clock():
        assert "Only the variables that the mapping decides" in model.solve().notes[-1]
    assert model.variables["log_cycles"].varValue > 0


def test_an_export_stops_at_the_limit_and_leaves_no_file(tmp_path):
    problem = HARD_PROBLEMS["long filter"]()
    with (
        call_clock(most_seconds=1.5),
        pytest.raises(cl.InputError, match=r"not written.*time limit") as caught,
    ):
        cl.schedule(*problem, time_limit=0, export=tmp_path / "model.lp", jobs=1)
    assert caught.value.result.complete
    assert not [*tmp_path.iterdir()]


def test_ctrl_c_during_an_export_keeps_the_schedule(tmp_path, monkeypatch):
    from cosa_lattice.scheduling.editing import models

    monkeypatch.setattr(models, "formulate", pressing_ctrl_c(models.formulate))
    result = cl.schedule(*PROBLEM, gap=0.9, export=tmp_path / "model.lp", jobs=1)
    assert (result.interrupted, result.complete, [*tmp_path.iterdir()]) == (True, True, [])


@pytest.mark.parametrize(
    ("fraction", "macs", "least"),
    [(5 / 6, 6, 5), (0.1, 10**30, 10**29), (0.5, 2**1100, 2**1099), (0.3, 4, 2)],
)
def test_a_least_utilisation_is_exact_on_a_mesh_of_any_size(fraction, macs, least):
    assert cl.MinUtilisation(fraction).least_of(macs) == least
