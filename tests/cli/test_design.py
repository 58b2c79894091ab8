"""The command `design`: its JSON, its exit codes, its files, and where its solves run."""

import csv
import inspect
import json
import signal
import sys
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path

import pytest
from chosen_designs import BEST, ENERGY, FLAGS, LAYERS, PRICED, choose
from cli.test_signals import SEARCH, signalled
from command_line import copy, product, run, run_json, strict_json, untimed, write

import cosa_lattice as cl
from cosa_lattice.cli.design import design as command
from cosa_lattice.sweeps.store import Store

COMMAND = ("design", "chip.json", "net.json", *FLAGS)
WITHIN = (*COMMAND, "--max-area", 0.004)
LANGUAGE_MODEL = {
    "model_type": "llama",
    "hidden_size": 2,
    "intermediate_size": 2,
    "vocab_size": 2,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}


@pytest.fixture(autouse=True)
def _inputs(_in_empty_folder):
    write("chip.json", PRICED)
    write("net.json", LAYERS)


def files_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def answer(document):
    """What does not depend on which solves were stored, or on how long they took."""
    return {
        key: value for key, value in untimed(document).items() if key not in ("solved", "reused", "notes")
    }


def test_every_argument_is_a_flag():
    arguments = inspect.signature(cl.design).parameters.keys() - {"executor", "progress"}
    assert {each.name for each in command.params} == {*arguments, "as_json", "report"}


def test_the_json_has_the_best_design_and_its_proof():
    document = run_json(*WITHIN, "--gap", 0)
    assert (document["format"], document["objective"], document["status"]) == (1, "edp", "optimal")
    assert (document["designs"], document["within_area"], document["sweep_solves"]) == (8, 6, 12)
    assert document["objective_value"] == 6 * ENERGY == pytest.approx(document["bound"])
    assert document["gap"] == pytest.approx(0, abs=1e-7) and document["solved"] > 0
    assert document["limits"] == {"max_area": 0.004} and document["nearest"] is document["unmet"] is None
    assert document["design"] == {
        "values": BEST,
        "area_mm2": 0.004,
        "cycles": 6,
        "energy_pj": ENERGY,
        "edp": 6 * ENERGY,
        "value": 6 * ENERGY,
        "latency_seconds": pytest.approx(6e-9),
        "power_watts": pytest.approx(ENERGY / 6000),
        "limited_by": "compute",
        "limited_by_shares": {"compute": 1},
        "networks": [{"name": "inputs", "weight": 1, "cycles": 6, "energy_pj": ENERGY}],
    }
    wider, faster = document["steps"]
    assert (wider["keys"], wider["values"], wider["exceeds"]) == (["Buffer.fanout"], ["8"], ["max_area"])
    assert wider["change"] == {"value": -3 * ENERGY, "area_mm2": 0.004, "cycles": -3, "energy_pj": 0}
    assert faster == {
        "keys": ["DRAM.shared_bandwidth"],
        "values": [],
        "design": None,
        "change": None,
        "exceeds": [],
        "unsolved": False,
    }
    assert files_in(".") == ["chip.json", "net.json"]


def test_the_front_is_in_the_json_and_in_its_table():
    document = run_json(*WITHIN, "--front", "--gap", 0, "--out", "out")
    front = [(0.001, 24 * ENERGY), (0.002, 12 * ENERGY), (0.004, 6 * ENERGY)]
    assert [(each["area_mm2"], each["value"]) for each in document["front"]] == front
    assert document["front_proved"]
    for area, value in front:
        bound = min(each["bound"] for each in document["front_bounds"] if each["area_mm2"] <= area)
        assert bound == pytest.approx(value)
    rows = list(csv.DictReader(Path("out/front.csv").read_text().splitlines()))
    assert [(float(row["area_mm2"]), float(row["value"])) for row in rows] == front
    assert [row["Buffer.fanout"] for row in rows] == ["1", "2", "4"]
    assert strict_json(Path("out/design.json").read_text()) == document


@pytest.mark.parametrize(
    ("limit", "unmet", "cycles"),
    [
        (("--max-area", 0.0005), "max_area", 24),
        (("--max-area", 0.004, "--max-cycles", 5), "max_cycles", 6),
        (("--max-watts", 0.1), "max_watts", 24),
    ],
)
def test_with_no_design_the_result_has_the_limit_and_the_nearest(limit, unmet, cycles):
    document = run_json(*COMMAND, *limit, code=1)
    assert (document["status"], document["unmet"]) == ("infeasible", unmet) and document["reason"]
    assert [document[key] for key in ("design", "objective_value", "bound", "gap")] == [None] * 4
    assert (document["nearest"]["cycles"], document["nearest"]["value"]) == (cycles, cycles * ENERGY)


def test_with_no_time_there_is_still_strict_json():
    document = run_json(*COMMAND, "--max-cycles", 3, "--time-limit", 0, "--out", "out", code=1)
    assert document["status"] == "time_limit" and document["design"] is None and document["reason"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--max-area", "nan"), "above 0"),
        (("--max-watts", "inf"), "above 0"),
        (("--max-cycles", 0), "above 0"),
        (("--gap", -1), "gap"),
        (("--objective", "cosa"), "--objective"),
        (("--per", "token"), "language model"),
        (("--online-softmax",), "--fuse"),
        (("--out", "chip.json"), "it is a file"),
        (("--report", "page.txt"), ".html"),
    ],
)
def test_bad_input(flags, message):
    done = run(*COMMAND, *flags, code=2)
    assert message in done.stderr and not done.stdout


def test_the_best_design_reads_back_equal_with_its_technology_and_macros():
    macros = [{"capacity": "16 B", "read_pj": 1, "area_um2": 9}, {"capacity": "1 KiB", "area_um2": 90}]
    levels = [
        {"name": "DRAM", "shared_bandwidth": "25.6 GB/s"},
        {"name": "B: #1", "capacity": "8 B", "fanout": 2, "macros": macros, "keeps": ["A"], "overlap": False},
    ]
    chip = {"name": "1e3", "clock": "750 MHz", "levels": levels, "vector": {"lanes": 2}, "span_mesh": False}
    inputs = {"accelerator": chip}, {"layers": [product("a", 4, 2, 2)]}
    vary = {"B: #1.capacity": ["12B", "64B"], "B: #1.fanout": ["2x2", "1x4"]}
    best = cl.design(*inputs, vary=vary, technology=22, jobs=1, out="out").design
    loaded = cl.load("out/best-design.yaml", inputs[1]).accelerator
    assert loaded == best.accelerator and loaded.technology == "22nm" and len(loaded.levels[1].macros) == 2
    again = cl.evaluate("out/best-design.yaml", inputs[1], "out/best-design.schedule.json")
    assert (again.cycles, again.energy_pj) == (best.cycles, pytest.approx(best.energy_pj))


def test_each_network_s_schedule_evaluates_to_its_figures():
    Path("my nets").mkdir()
    names = [
        write("my nets/a b.json", layers=[copy("a", 8)]),
        write("my nets/a_b.json", layers=[copy("a", 4)]),
    ]
    document = run_json(*WITHIN, "--network", f"{names[0]}=2", "--network", names[1], "--out", "out")
    assert (document["design"]["cycles"], document["design"]["energy_pj"]) == (6 + 2 * 2 + 1, 44 * 301)
    stems = ("inputs", "my_nets_a_b.json", "my_nets_a_b.json-2")
    for name, stem, size in zip(("net.json", *names), stems, (24, 8, 4), strict=True):
        again = run_json("evaluate", "out/best-design.yaml", name, f"out/best-design.{stem}.schedule.json")
        assert (again["total"]["cycles"], again["total"]["energy_pj"]) == (size / 4, size * 301)
    run(*WITHIN, "--out", "out")
    assert [name for name in files_in("out") if "schedule" in name] == ["best-design.schedule.json"]


def test_padded_mappings_evaluate_to_the_totals():
    write("net.json", layers=[copy("a", 7)])
    assert run_json(*WITHIN, "--pad", "--out", "out")["design"]["cycles"] == 2
    again = run_json("evaluate", "out/best-design.yaml", "net.json", "out/best-design.schedule.json")
    assert again["total"]["cycles"] == 2


def test_varied_sizes_are_named_with_the_design():
    model = write("config.json", LANGUAGE_MODEL)
    arguments = ("design", "chip.json", model, "--dim", "tokens=1,2", "--per", "token", "--jobs", 1)
    text = run(*arguments, "--objective", "energy", "--out", "out").stdout
    best = json.loads(Path("out/design.json").read_text())["design"]
    # Two tokens share each weight.
    assert "--dim tokens=2" in text and "--dim tokens=2" in Path("out/best-design.yaml").read_text()
    again = run_json("evaluate", "out", model, "out/best-design.schedule.json", "--dim", "tokens=2")["total"]
    assert (again["cycles"], again["energy_pj"]) == (best["cycles"], pytest.approx(2 * best["value"]))


def test_a_later_run_leaves_nothing_stale():
    run(*WITHIN, "--out", "out")
    others = ["design.json", "front.csv", "solves"]
    assert files_in("out") == ["best-design.schedule.json", "best-design.yaml", *others]
    assert run_json(*WITHIN, "--fuse", "--out", "out")["fused"]
    assert files_in("out") == ["best-design.yaml", *others]
    run(*WITHIN, "--max-cycles", 5, "--out", "out", code=1)
    assert files_in("out") == others and Path("out/front.csv").read_text().count("\n") == 1


def test_a_second_run_solves_nothing():
    first, second = (run_json(*WITHIN, "--out", "out") for _ in range(2))
    assert first["solved"] and not second["solved"] and second["reused"] and answer(first) == answer(second)


def test_a_folder_is_shared_with_a_sweep():
    sweep = ("sweep", "chip.json", "net.json", *FLAGS, "--out", "out")
    run(*sweep)
    points = Path("out/points.csv").read_text()
    document = run_json(*WITHIN, "--out", "out")
    assert document["design"]["values"] == BEST and document["reused"]
    assert document["solved"] == 0
    assert Path("out/points.csv").read_text() == points
    before = files_in("out")
    assert run_json(*sweep)["solved"] == 0 and files_in("out") == before


@pytest.mark.parametrize("name", ["best-design.yaml", "design.json", "front.csv"])
def test_a_user_s_file_is_never_replaced(name):
    result, text = choose(), Path("chip.json").read_text()
    Path(name).write_text(text)
    assert f"{name}: is not replaced" in run(*WITHIN, "--out", ".", code=2).stderr
    with pytest.raises(cl.InputError, match="is not replaced"):
        result.save(".")
    assert Path(name).read_text() == text and files_in(".") == sorted(["chip.json", "net.json", name])


def test_an_earlier_answer_is_kept_if_it_is_an_input_or_was_edited():
    run(*WITHIN, "--out", "out")
    best = Path("out/best-design.yaml")
    assert "an input" in run("design", best, "net.json", *FLAGS, "--out", "out", code=2).stderr
    best.write_text(best.read_text().replace("chip", "mine"))
    assert "edited" in run(*WITHIN, "--out", "out", code=2).stderr and "mine" in best.read_text()


def test_the_folder_as_an_input_gives_its_design_unless_another_is_given():
    Path("chip.json").rename("accelerator.yaml")
    arguments = ("design", ".", *FLAGS, "--max-area", 0.004, "--out", ".")
    first, second = run_json(*arguments), run_json(*arguments)
    assert answer(first) == answer(second) and not second["warnings"]
    assert "best-design.yaml is left out, as another accelerator is given." in second["notes"]
    Path("accelerator.yaml").unlink()
    scheduled = run_json("schedule", ".", "--jobs", 1)
    assert (scheduled["total"]["cycles"], scheduled["warnings"]) == (6, [])
    for each in ("schedule", "evaluate"):
        assert "a result, not an input" in run(each, "design.json", "net.json", code=2).stderr
    assert "results, not an input" in run("schedule", "front.csv", "net.json", code=2).stderr


def test_ctrl_c_keeps_the_solves_so_far(monkeypatch):
    def put_and_interrupt(*arguments):
        monkeypatch.setattr(Store, "put", put)
        put(*arguments)
        signal.raise_signal(signal.SIGINT)

    put = Store.put
    monkeypatch.setattr(Store, "put", put_and_interrupt)
    cut = choose(out="out")
    assert cut.interrupted and strict_json(Path("out/design.json").read_text())["interrupted"]
    assert cut.bound <= 6 * ENERGY * (1 + 1e-9)
    resumed = choose(out="out")
    assert (resumed.status, resumed.design.values, resumed.interrupted) == ("optimal", BEST, False)
    assert resumed.reused


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_signal_prints_and_saves_the_best_so_far():
    done = signalled("SIGTERM", SEARCH, " ".join(map(str, (*WITHIN, "--json", "--out", "out"))))
    assert done.returncode == 143, done.stderr
    assert strict_json(done.stdout)["interrupted"] and Path("out/design.json").read_text() == done.stdout


def test_processes_and_an_executor_give_the_same_answer():
    alone = untimed(choose().to_dict())
    assert untimed(choose(jobs=2).to_dict()) == alone
    with ThreadPoolExecutor(1) as executor:
        assert untimed(choose(executor=executor, jobs=None).to_dict()) == alone


def test_dask_gives_the_same_answer():
    distributed = pytest.importorskip("distributed")
    on_loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, **on_loopback
    ) as cluster:
        document = run_json(*WITHIN, "--jobs", 4, "--scheduler", cluster.scheduler_address)
    assert untimed(document) == untimed(run_json(*WITHIN))


def test_limits_may_be_typed_with_units_commas_and_exponents():
    typed = ("--max-area", "4000 um^2", "--max-cycles", "5,000", "--max-watts", "2500mW")
    assert run_json(*COMMAND, *typed)["limits"] == {"max_area": 0.004, "max_cycles": 5000, "max_watts": 2.5}
    typed = ("--max-area", "4e-3MM2", "--max-cycles", "1e6", "--max-watts", ".5 W")
    assert run_json(*COMMAND, *typed)["limits"] == {"max_area": 0.004, "max_cycles": 10**6, "max_watts": 0.5}


@pytest.mark.parametrize("flags", [("--max-area", "1,500"), ("--max-area", "2W"), ("--max-cycles", "2.5")])
def test_a_limit_that_could_be_misread_is_refused(flags):
    assert flags[0] in run(*COMMAND, *flags, code=2).stderr


def test_a_design_just_over_the_area_gets_a_note():
    assert any("0.004 mm2 is just over" in note for note in choose(max_area=0.0039999).notes)


def test_the_winner_replaces_the_accelerator_of_a_file_that_has_the_layers():
    write("both.json", PRICED, LAYERS)
    run("design", "both.json", *FLAGS, "--max-area", 0.004, "--out", "out")
    for winner in ("out", "out/best-design.yaml"):
        document = run_json("schedule", winner, "both.json", "--jobs", 1)
        assert document["total"]["cycles"] == 6 and any(
            "takes the place" in each for each in document["notes"]
        )
    assert (
        "two accelerators" in run("schedule", "out/best-design.yaml", "chip.json", "net.json", code=2).stderr
    )


def test_the_time_limit_holds_where_no_worker_answers(monkeypatch):
    class Idle(Executor):
        def submit(self, *_):
            return Future()

    monkeypatch.setattr("cosa_lattice.api.designs._LATE_SECONDS", 0)
    result = choose(executor=Idle(), jobs=None, time_limit=0.1)
    assert result.status == "time_limit" and "no answer" in result.reason
