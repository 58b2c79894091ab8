import csv
import json
from pathlib import Path

import pytest
from command_line import RING, run, run_json, untimed, write

from cosa_lattice import InputError, milp


def batch(file="batch.json", **needs):
    return write(file, requests=[{"name": name, "need": need} for name, need in needs.items()])


@pytest.fixture
def crowded():
    """FIFO gives 6 of 8 devices to the first request; the other two fit together."""
    return write("ring.json", RING), batch(big="GROUP(6)", a="ARRAY(4)", b="ARRAY(4)", huge="GROUP(9)")


def test_json_contract(crowded):
    plan = run_json("allocate", *crowded)
    expected = {"format": 1, "method": "milp", "policy": "count", "status": "optimal"}
    expected |= {"served": 2, "refused": 2, "objective_value": 2, "bound": 2, "capacity_used": 8}
    assert {key: plan[key] for key in expected} == expected
    assert (plan["fifo"]["served"], plan["fifo"]["capacity_used"], plan["fifo"]["capacity_stranded"]) == (
        1,
        6,
        2,
    )
    big, a, b, huge = plan["requests"]
    assert [each["name"] for each in plan["requests"]] == ["big", "a", "b", "huge"]
    assert (big["served"], big["height"], big["cause"], huge["cause"]) == (
        False,
        9,
        "displaced",
        "never_fits",
    )
    assert big["reason"] and huge["reason"]
    assert (a["height"], a["placement"][0].keys()) == (8, {"term", "node", "devices"})
    assert sorted(a["placement"][0]["devices"] + b["placement"][0]["devices"]) == list(range(8))


@pytest.mark.parametrize(
    ("flags", "served"),
    [
        (["--method", "fifo"], 1),
        (["--method", "ranked"], 1),
        (["--policy", "devices", "--time-limit", 60], 2),
    ],
)
def test_methods_and_policies(crowded, flags, served):
    plan = run_json("allocate", *crowded, *flags)
    assert (plan[flags[0].lstrip("-")], plan["served"]) == (flags[1], served)


def test_the_summary_sets_the_plan_beside_fifo(crowded):
    rows = [line.split() for line in run("allocate", *crowded).stdout.splitlines()]
    assert ["milp", "2", "2", "8", "(100.0%)", "0", "0"] in rows
    assert ["fifo", "1", "3", "6", "(75.0%)", "2", "2"] in rows


def test_a_large_batch_is_shown_by_class():
    requests = [{"name": f"r{size}", "need": f"GROUP({size})", "count": 500} for size in (1, 2)]
    lines = run("allocate", write("in.json", RING, requests=requests)).stdout.splitlines()
    assert len(lines) < 30
    assert ["GROUP(1)", "2", "500", "8", "8"] in [line.split() for line in lines]


def test_the_state_carries_over_and_work_is_released(crowded):
    run("allocate", *crowded, "--out", "monday", "--export", "model.lp")
    assert Path("model.lp").stat().st_size
    later = ("allocate", "monday/state.json", batch("later.json", c="ARRAY(4)"))
    assert run_json(*later)["served"] == 0
    assert run_json(*later, "--release", "a", "--out", "tuesday")["served"] == 1
    run("allocate", "tuesday/state.json", "--release", "b", "--out", "tuesday")
    assert [work["name"] for work in json.loads(Path("tuesday/state.json").read_text())["running"]] == ["c"]
    assert "cannot release big" in run(*later, "--release", "big", code=2).stderr


def test_an_export_that_fails_does_not_cost_the_plan(crowded, monkeypatch):
    def full_disk(problem, path):
        raise InputError("no space left")

    monkeypatch.setattr(milp, "export", full_disk)
    result = run("allocate", *crowded, "--json", "--out", "kept", "--export", "model.lp", code=2)
    assert "no space left" in result.stderr
    assert json.loads(result.stdout) == json.loads(Path("kept/plan.json").read_text())


def test_s15_twice_into_one_folder(crowded):
    def contents():
        run("allocate", *crowded, "--out", "out")
        files = {path.name: path.read_text() for path in Path("out").iterdir()}
        return files | {"plan.json": untimed(json.loads(files["plan.json"]))}

    first = contents()
    assert first.keys() == {"plan.json", "plan.csv", "state.json"}
    assert contents() == first


def test_shares_slices_gangs_and_plain_resources_in_json_and_csv():
    nodes = [{"name": "gpu", "devices": 4, "model": "A100-40GB", "resources": {"cpu": 8}}]
    requests = [
        {"name": "=1+1", "need": "SHARE(0.25)"},
        {"name": "[red]slice", "need": "SLICE(4g.20gb)"},
        {"name": "gang", "need": "GROUP(1)", "gang": 2},
        {"name": "cpu", "resources": {"cpu": 0.5}},
    ]
    text = run("allocate", write("in.json", nodes=nodes, requests=requests), "--out", "out").stdout
    assert "[red]slice" in text
    share, mig, gang, cpu = (
        each["placement"] for each in json.loads(Path("out/plan.json").read_text())["requests"]
    )
    assert (share[0]["share"], mig[0]["profile"], mig[0]["offset"]) == (0.25, "4g.20gb", 0)
    assert [each["part"] for each in gang] == [0, 1]
    assert cpu == [{"term": 0, "node": "gpu", "devices": [], "resources": {"cpu": 0.5}}]
    rows = list(csv.DictReader(Path("out/plan.csv").read_text().splitlines()))
    assert [row["name"] for row in rows] == ["'=1+1", "[red]slice", "gang", "gang", "cpu"]
    assert (rows[0]["share"], rows[0]["node"], rows[0]["served"]) == ("0.25", "gpu", "true")


def test_warnings_go_to_standard_error_and_into_the_json():
    result = run("allocate", write("ring.json", RING), batch(a="GROUP(MAIA|V100,1)"), "--json")
    (warning,) = json.loads(result.stdout)["warnings"]
    assert "V100" in warning
    assert result.stderr.count(f"warning: {warning}") == 1


def test_rank_gives_the_heights_of_a_ring(crowded):
    ranking = run_json("rank", *crowded)
    classes = ranking["classes"]
    heights = {label: each["height"] for each in classes for label in each["labels"]}
    assert [heights[f"GROUP({size})"] for size in range(1, 9)] == [2, 3, 4, 5, 7, 9, 13, 14]
    assert all(classes[below]["height"] < each["height"] for each in classes for below in each["covers"])
    assert [each["name"] for each in ranking["never_fit"]] == ["huge"]
    assert "13 classes of requests, 21 down-sets" in run("rank", "mpcx").stdout


def test_study_is_seeded_and_shows_the_papers_figures():
    arguments = ("study", "--batches", 2, "--seed", 7)
    text = run(*arguments, "--jobs", 1, "--out", "out").stdout
    assert "33%" in text and "47%" in text
    saved = json.loads(Path("out/study.json").read_text())
    assert (saved["batches"], saved["seed"], len(saved["rows"])) == (2, 7, 3 * 2 * 3)
    assert untimed(run_json(*arguments, "--jobs", 2)) == untimed(saved)
