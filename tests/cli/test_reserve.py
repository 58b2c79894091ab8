"""`allocate --reserve` from batch to batch, through state files."""

import json
from pathlib import Path

import kubectl_items as kube
import pytest
from command_line import run, run_json, write

import cosa_lattice as cl

LARGE = {"name": "large", "need": "GROUP(4)"}
FULL = {
    "nodes": [{"name": "gpu", "devices": 4}],
    "running": [{"name": f"old-{n}", "node": "gpu", "devices": [n]} for n in range(4)],
}


def stored(folder="live"):
    return json.loads(Path(folder, "state.json").read_text())


def batch_that_serves_large(first_flags, flags):
    """Each batch ends the oldest job, and brings two small ones and the large one again."""
    run("allocate", write("start.json", FULL, requests=[LARGE]), *first_flags, *flags, "--out", "live")
    for batch in range(1, 8):
        small = {"name": f"small{batch}", "need": "GROUP(1)", "count": 2}
        more, oldest = write("more.json", requests=[LARGE, small]), stored()["running"][0]["name"]
        plan = run_json("allocate", "live", more, "--release", oldest, *flags, "--out", "live")
        if any(each["name"] == "large" and each["served"] for each in plan["requests"]):
            return batch
    return None


@pytest.mark.parametrize("policy", ["count", "height", "devices"])
@pytest.mark.parametrize("method", ["milp", "ranked", "fifo"])
@pytest.mark.parametrize(("reserve", "batch"), [([], None), (["--reserve"], 4)])
def test_small_jobs_starve_a_large_one_unless_it_has_a_reservation(method, policy, reserve, batch):
    assert batch_that_serves_large([], ["--method", method, "--policy", policy, *reserve]) == batch


def test_later_batches_honour_a_reservation_without_the_flag():
    assert batch_that_serves_large(["--reserve"], []) == 4
    assert "reservations" not in stored()


def test_without_reservations_no_file_speaks_of_them():
    run("allocate", write("start.json", FULL, requests=[LARGE]), "--out", "plain")
    assert not any("reserv" in path.read_text() for path in Path("plain").iterdir())
    assert run_json("allocate", write("idle.json", FULL), "--reserve")["reservations"] == []


def test_the_outputs_show_a_reservation():
    start = write("start.json", FULL, requests=[LARGE])
    text = run("allocate", start, "--reserve", "--out", "live", "--report", "plan.html").stdout
    names = [f"old-{n}" for n in range(4)]
    placement = [{"term": 0, "node": "gpu", "devices": [0, 1, 2, 3]}]
    plan = json.loads(Path("live/plan.json").read_text())
    assert plan["reservations"] == [
        {"name": "large", "waited": 1, "placement": placement, "waits_for": names}
    ]
    assert "large,GROUP(4),,,0,0,gpu,0 1 2 3,,,,,,reserve," in Path("live/plan.csv").read_text()
    for shown in (text, run("show", "live").stdout, Path("plan.html").read_text()):
        assert "1 request carried" in shown and "gpu [0 1 2 3]" in shown
    assert run_json("show", "live")["reservations"] == stored()["reservations"]
    text = run("allocate", "live", "--release", "old-*", "--export", "rest.lp").stdout
    assert "Served after waiting: large (1 batch)" in text and Path("rest.lp").exists()


def test_a_state_does_not_lose_its_reservations_silently():
    start, bare = write("start.json", FULL, requests=[LARGE]), write("bare.json", FULL)
    run("allocate", start, "--reserve", "--out", "live")
    with pytest.warns(match="its reservations for large"):
        cl.allocate(bare).save("live")
    assert "large" in Path("live/state.json.bak").read_text()
    run("allocate", start, "--reserve", "--out", "live")
    run("allocate", "live", "--out", "live")
    before = stored()
    for command in (["allocate", bare, "--out", "live"], ["show", bare, "--out", "live/state.json"]):
        assert "reservations that the inputs lack: large" in run(*command, code=2).stderr
    assert stored() == before
    run("allocate", "live", "--release", "large", "--out", "live")
    assert "reservations" not in stored()


@pytest.mark.parametrize(
    ("fresh", "nodes"),
    [
        ([kube.node("a"), kube.pod("w", on="a"), kube.pod("large", 4)], ["a"]),
        ([kube.node("a", unschedulable=True), kube.pod("w", on="a"), kube.pod("large", 4)], ["b"]),
        ([kube.pod("large", 4)], ["b"]),
        ([kube.node("a"), kube.pod("w", on="a")], []),
        ([kube.node("a"), kube.pod("large", 4, on="a")], []),
    ],
    ids=["the same", "cordoned", "node gone", "deleted", "started"],
)
def test_a_fresh_dump_brings_a_reservation_up_to_date(fresh, nodes):
    others = [kube.node("b"), *kube.pods(2, on="b")]
    first = kube.listed(kube.node("a"), kube.pod("w", on="a"), kube.pod("large", 4), others)
    run("allocate", write("first.json", first), "--reserve", "--out", "live")
    plan = run_json("allocate", "live", write("fresh.json", kube.listed(fresh, others)), "--out", "live")
    carried = plan.get("reservations", [])
    assert [(each["waited"], each["placement"][0]["node"]) for each in carried] == [(2, n) for n in nodes]
