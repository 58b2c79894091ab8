"""`schedule --store`: a second run gives the first's result from its solves, and never a stale one."""

import inspect
import json
import random
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from pathlib import Path

import pytest
from command_line import CHIP, copy, product, run, run_json, untimed, write
from compatibility.samples import FORMAT_1
from fuzz.scheduling import random_options
from sweeping import entries
from tiny_problems import random_problem

import cosa_lattice as cl
from cosa_lattice.errors import InputError, SolverWarning
from cosa_lattice.scheduling import solve as solver
from cosa_lattice.scheduling.data.member import Member
from cosa_lattice.scheduling.fusion.search.solves import MemberSolve
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search import padding_advice
from cosa_lattice.sweeps import keys, store

LAYERS = {"layers": [product("a", 2, 3, 4, count=2), copy("b", 8), copy("c", 16)]}
PRIME = {"layers": [copy("prime", 11)]}
FAST_CHIP = {
    "accelerator": CHIP["accelerator"]
    | {"levels": [{"name": "DRAM", "read_pj": 100, "write_pj": 100}, CHIP["accelerator"]["levels"][1]]}
}
NETWORK = FORMAT_1 / "inputs" / "network.yaml"
WHOLE = [{"fuse": True}, {"whole_network": True}]


def schedule(*inputs, **options):
    return cl.schedule(*(inputs or (CHIP, LAYERS)), **{"store": "out", "jobs": 1, **options})


def counts(result):
    """The solves that were made, and those that were reused."""
    _, new, _, reused, _ = result.notes[-1].split()
    return int(new), int(reused)


def but_for_counts(result):
    return replace(result, notes=result.notes[:-1])


def exactly(result):
    """All of a result but its times. As text, so that 2 is not 2.0."""
    return json.dumps(untimed(result.to_dict())), [replace(layer, seconds=0) for layer in result.layers]


def rewrite(path, change):
    """Changes a stored solve, and mends its checksum."""
    entry = json.loads(path.read_text())
    change(entry["solve"])
    path.write_text(json.dumps(entry | {"checksum": keys.digest(entry["solve"])}))


def after_each_solve(monkeypatch, change):
    schedule_layer = solver.schedule_layer
    monkeypatch.setattr(solver, "schedule_layer", lambda *problem: change(schedule_layer(*problem)))


def test_nothing_is_written_or_said_without_a_folder():
    assert not any("Solves" in note for note in schedule(store=None).notes)
    assert list(Path().iterdir()) == []


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
@pytest.mark.parametrize("seed", range(40))
def test_a_stored_result_is_the_one_that_a_solve_gives(seed):
    problem, options = random_problem(seed), vars(random_options(random.Random(seed))).copy()
    if options["objective"] != "cosa":
        del options["weights"]
    plain, first, second = (schedule(*problem, **options, store=folder) for folder in (None, "out", "out"))
    assert (counts(first), counts(second)) == ((1, 0), (0, 1))
    assert exactly(plain) == exactly(but_for_counts(first)) == exactly(but_for_counts(second))


def test_the_command_prints_writes_and_exports_the_same_again():
    def outputs(folder):
        flags = "--pareto", "--jobs", 1, "--store", "kept", "--out", "out", "--export", "out/model.lp"
        result = run("schedule", write("problem.json", CHIP, LAYERS), *flags)
        files = {path.name: path.read_text() for path in Path("out").rename(folder).iterdir()}
        return json.dumps([result.stdout, result.stderr, sorted(files.items())])

    first, second = outputs("first"), outputs("second")
    assert first != second == first.replace("3 new, 0 reused", "0 new, 3 reused")
    assert len(list(Path("second").glob("model-*.lp"))) == 3


@pytest.mark.parametrize("options", [{}, {"objective": "cosa"}, {"pad": True, "pareto": True}, *WHOLE])
def test_a_second_run_loads_no_solver_and_starts_no_worker(options):
    schedule(**options)
    script = f"""
import subprocess, sys
import cosa_lattice as cl
subprocess.Popen.__init__ = None
print(cl.schedule({CHIP}, {LAYERS}, store="out", jobs=2, **{options}).notes[-1])
assert not {{"highspy", "pulp"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("Solves: 0 new")


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "energy"},
        {"gap": 0},
        {"max_cycles": 1000},
        {"max_energy": 1e6},
        {"pad": True},
        {"pareto": True},
        {"span_mesh": False},
        {"bits": {"weights": 4}},
    ],
    ids=str,
)
def test_another_option_is_another_solve(options):
    schedule()
    assert counts(schedule(**options)) == (3, 0)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"time_limit": 0}),
        ({}, {"gap": 0.2, "time_limit": 1000}),
        ({"gap": 0}, {}),
        ({"gap": 0, "time_limit": 1000}, {"gap": 0.005, "time_limit": 1000}),
        ({"gap": 0.05, "pareto": True}, {"gap": 0.05, "pareto": True, "time_limit": 1000}),
    ],
    ids=str,
)
def test_a_proof_is_reused_under_a_time_limit_or_a_looser_gap(first, second):
    proved, again = schedule(**first), schedule(**second)
    assert (counts(again), exactly(again)[1]) == ((0, 3), exactly(proved)[1])


@pytest.mark.parametrize(("first", "second"), [(0.2, None), (None, 0.005), (0.2, 0.1)])
def test_a_proof_is_not_reused_for_a_tighter_gap(first, second):
    schedule(gap=first)
    assert counts(schedule(gap=second, time_limit=1000)) == (3, 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda solve: solve.update(status="feasible"),
        lambda solve: solve.update(ended_early=True),
        lambda solve: solve.pop("ended_early"),
    ],
)
def test_a_solve_that_may_have_met_its_limit_on_branches_is_made_again_under_a_time_limit(change):
    schedule()
    rewrite(entries()[0], change)
    assert (counts(schedule()), counts(schedule(time_limit=1000))) == ((0, 3), (1, 2))


def test_an_empty_name_is_no_folder():
    result = run("schedule", write("problem.json", CHIP, LAYERS), "--store", "", code=2)
    assert "--store needs the name of a folder" in result.stderr
    assert [path.name for path in Path().iterdir()] == ["problem.json"]


def test_another_design_constraint_or_layer_is_another_solve():
    schedule()
    chip = cl.load(CHIP).accelerator
    assert counts(schedule(FAST_CHIP, LAYERS)) == (3, 0)
    assert counts(schedule(replace(chip, constraints=(cl.Keep("Buffer", "Outputs"),)), LAYERS)) == (3, 0)
    assert counts(schedule(CHIP, {"layers": [copy("b", 4), copy("c", 16)]})) == (1, 1)


def test_renamed_layers_of_another_network_are_reused():
    schedule()
    inputs = replace(cl.load(CHIP).accelerator, name="other"), {"layers": [copy("x", 16) | {"count": 5}]}
    progress = []
    result = schedule(*inputs, progress=lambda *state: progress.append(state))
    assert (counts(result), progress) == ((0, 1), [(0, 1), (1, 1)])
    assert exactly(but_for_counts(result)) == exactly(schedule(*inputs, store=None))


def test_a_stored_reason_cites_the_lines_that_its_constraints_have_now():
    def design(file):
        rules = [cl.Factor("Buffer", "spatial", "p", 4), cl.Factor("Buffer", "temporal", "p", 4)]
        rules = [replace(rule, origin=cl.errors.Origin(file, line)) for line, rule in enumerate(rules, 1)]
        return replace(cl.load(CHIP).accelerator, constraints=tuple(rules)), {"layers": [copy("b", 8)]}

    assert schedule(*design("before.yaml")).layers[0].reason.count("before.yaml") == 2
    assert "before.yaml" not in entries()[0].read_text()
    result = schedule(*design("after.yaml"))
    assert counts(result) == (0, 1)
    assert result.layers[0].reason == schedule(*design("after.yaml"), store=None).layers[0].reason


@pytest.mark.filterwarnings("ignore:no part of chip has an area")
def test_a_sweep_and_a_design_reuse_a_schedule_s_solves():
    assert any("--pad would pay" in note for note in schedule(FAST_CHIP, PRIME).notes)
    swept = cl.sweep(FAST_CHIP, PRIME, vary="Buffer.fanout=2,4", out="out", jobs=1)
    assert (swept.solved, swept.reused) == (1, 1)
    assert not any("--pad" in note for note in swept.notes)
    schedule(FAST_CHIP, PRIME, store="designed")
    assert cl.design(FAST_CHIP, PRIME, vary="Buffer.fanout=4", out="designed", jobs=1).reused == 1


def test_a_sweep_s_solve_is_reused_and_gains_its_advice_on_padding_once(monkeypatch):
    cl.sweep(FAST_CHIP, PRIME, vary="Buffer.fanout=4", out="out", jobs=1)
    plain = exactly(schedule(FAST_CHIP, PRIME, store=None))
    for module, name in ((solver, "schedule_layer"), (padding_advice, "with_padding_advice")):
        monkeypatch.setattr(module, name, None)
        result = schedule(FAST_CHIP, PRIME)
        assert (counts(result), exactly(but_for_counts(result))) == ((0, 1), plain)


def test_what_a_time_limit_cut_short_is_neither_stored_nor_taken_from_a_sweep():
    assert schedule(time_limit=0).layer("a").status == "feasible"
    assert entries() == []
    cl.sweep(CHIP, LAYERS, vary="Buffer.fanout=4", out="out", jobs=1, time_limit=0)
    assert (len(entries()), counts(schedule(time_limit=0))) == (3, (3, 0))


def test_under_a_time_limit_only_the_solves_that_ended_are_stored(monkeypatch):
    after_each_solve(monkeypatch, lambda each: replace(each, _ended_early=each.name == "b"))
    assert {layer.status for layer in schedule(time_limit=1000).layers} == {"optimal"}
    assert counts(schedule(time_limit=1000)) == (1, 2)


@pytest.mark.filterwarnings("ignore:no part of chip has an area")
@pytest.mark.parametrize(("ended_early", "expected"), [(False, (0, 1)), (True, (1, 0))])
def test_a_design_stores_no_solve_whose_ties_its_time_limit_cut_short(ended_early, expected, monkeypatch):
    with monkeypatch.context() as patch:
        after_each_solve(patch, lambda each: replace(each, _ended_early=ended_early))
        limits = {"clock": "1 GHz", "max_watts": 1000, "time_limit": 1000}
        cl.design(FAST_CHIP, PRIME, vary="Buffer.fanout=4", out="out", jobs=1, **limits)
    assert counts(schedule(FAST_CHIP, PRIME)) == expected


def test_ctrl_c_keeps_the_solves_that_had_ended(monkeypatch):
    finished = solver.finished

    def interrupted_in_the_second(result, *rest):
        if result.name == "b":
            signal.raise_signal(signal.SIGINT)
        return finished(result, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(solver, "finished", interrupted_in_the_second)
        result = schedule()
    assert (result.interrupted, counts(result), len(entries())) == (True, (1, 0), 1)
    assert counts(schedule()) == (2, 1)


def test_advice_that_ctrl_c_cut_short_is_sought_again(monkeypatch):
    with monkeypatch.context() as patch:
        after_each_solve(patch, lambda result: signal.raise_signal(signal.SIGINT) or result)
        assert schedule(FAST_CHIP, PRIME).layers[0].notes == ()
    result = schedule(FAST_CHIP, PRIME)
    assert (counts(result), len(result.layers[0].notes)) == ((0, 1), 1)


def test_a_solve_that_met_a_solver_error_is_not_stored(monkeypatch):
    after_each_solve(monkeypatch, lambda each: warnings.warn("failed", SolverWarning, stacklevel=1) or each)
    with pytest.warns(SolverWarning, match="failed"):
        schedule()
    assert entries() == []


def test_a_damaged_entry_is_solved_again_with_a_note():
    first = schedule()
    entries()[0].write_text("{")
    second = schedule()
    assert second.notes[-2:] == ("Stored solves that were damaged, and so not reused: 1.", second.notes[-1])
    assert (counts(second), exactly(second)[1], counts(schedule())) == ((1, 2), exactly(first)[1], (0, 3))


@pytest.mark.parametrize(
    "change",
    [
        lambda solve: solve.update(energy_pj=1.0),
        lambda solve: solve["loops"][0].update(temporal=[["p", 7]]),
        lambda solve: solve["loops"][1].update(keeps=["O", "I", "W"]),
        lambda solve: solve.update(loops=[{}]),
        lambda solve: solve.pop("loops"),
        lambda solve: solve["front"][0].update(cycles=1),
    ],
)
def test_a_mapping_that_fails_its_check_is_solved_again(change):
    inputs = CHIP, {"layers": [copy("b", 8)]}
    first = schedule(*inputs, pareto=True)
    rewrite(entries()[0], change)
    second = schedule(*inputs, pareto=True)
    assert (counts(second), exactly(second)[1]) == ((1, 0), exactly(first)[1])
    assert second.notes[-2].endswith("not reused: 1.")


def test_runs_at_once_share_a_folder():
    flags = "schedule", write("problem.json", CHIP, LAYERS), "--store", "out", "--json"
    command = [sys.executable, "-m", "cosa_lattice", *flags, "--jobs"]
    with ThreadPoolExecutor(2) as pool:
        outputs = pool.map(lambda jobs: subprocess.check_output([*command, jobs]), "12")
        first, second = (untimed(json.loads(each)["layers"]) for each in outputs)
    last = run_json(*flags)
    assert (first, second) == (untimed(last["layers"]),) * 2
    assert last["notes"][-1] == "Solves: 0 new, 3 reused."


@pytest.mark.parametrize(("file", "folder"), [("out", "out"), ("out", "out/below"), ("out/solves", "out")])
def test_a_folder_that_cannot_be_used_is_refused_before_any_solve(file, folder, monkeypatch):
    monkeypatch.setattr(solver, "schedule_layer", None)
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).touch()
    result = run("schedule", write("problem.json", CHIP, LAYERS), "--store", folder, "--jobs", 1, code=2)
    assert "cannot be used as a folder" in result.stderr


def test_a_full_disk_does_not_cost_the_schedule(monkeypatch):
    def refuse(*arguments, **options):
        raise InputError("cannot be written: No space left on device")

    monkeypatch.setattr(store, "write_whole", refuse)
    result = schedule()
    assert result.complete
    assert result.notes[-2].startswith("Solves that could not be stored: 3.")


@pytest.mark.parametrize("objective", ["edp", "latency"])
@pytest.mark.parametrize("options", WHOLE, ids=str)
def test_a_search_of_the_whole_network_reuses_its_layers_and_members(options, objective):
    plain, first, second = (
        schedule(NETWORK, **options, objective=objective, store=folder) for folder in (None, "out", "out")
    )
    assert counts(second) == (0, sum(counts(first)))
    assert exactly(plain) == exactly(but_for_counts(first)) == exactly(but_for_counts(second))
    assert counts(schedule(NETWORK, objective=objective)) == (0, 3)


def test_a_fused_search_under_a_time_limit_reuses_the_solves_that_ended():
    first, second = (schedule(NETWORK, fuse=True, time_limit=1000) for _ in range(2))
    assert counts(second) == (0, sum(counts(first)))


def test_a_member_that_ctrl_c_cut_short_is_not_stored(monkeypatch):
    solve = MemberSolve.__call__
    monkeypatch.setattr(MemberSolve, "__call__", lambda own: signal.raise_signal(signal.SIGINT) or solve(own))
    assert (schedule(NETWORK, fuse=True).interrupted, len(entries())) == (True, 3)


def test_a_member_s_mapping_is_checked():
    first = schedule(NETWORK, fuse=True)
    members = [path for path in entries() if json.loads(path.read_text())["solve"]["mapping"] is None]
    rewrite(members[0], lambda solve: solve.update(cycles=1))
    second = schedule(NETWORK, fuse=True)
    assert (counts(second)[0], second.groups) == (1, first.groups)


def test_all_that_steers_a_member_s_solve_is_in_its_key():
    loaded = cl.load(CHIP, LAYERS)
    chip, layer = loaded.accelerator, loaded.layers[1]
    solve = MemberSolve(space := Mapspace(chip, layer), 1.0, 0.01, [], 0.0)
    parts = {
        "workload": loaded.layers[2],
        "sizes": {"p": (8, 9)},
        "rules": [cl.Keep("Buffer", "O")],
        "widths": replace(space.widths, sum_bits=99),
        "member": Member(reserved=frozenset("O")),
    }
    start = schedule().layer("b").mapping
    search = {"price": 2.0, "gap": 0.0, "starts": [start], "floor": 1.0, "seconds": 1.0, "ties": True}
    assert {"accelerator", *parts} == set(inspect.signature(Mapspace).parameters)
    assert {"space", *search} == {field.name for field in fields(MemberSolve)}
    spaces = (Mapspace(chip, **{"workload": layer, name: value}) for name, value in parts.items())
    others = [
        *(replace(solve, space=each) for each in spaces),
        *(replace(solve, **{name: value}) for name, value in search.items()),
    ]
    assert len({keys.member_digest(each) for each in (solve, *others)}) == 1 + len(others)
