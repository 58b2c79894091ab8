"""Each command tries a crashed solve once more, and says that it crashed."""

import pytest
from command_line import CHIP, copy, run, strict_json, write

from cosa_lattice.allocation import study
from cosa_lattice.scheduling import solve

pytestmark = pytest.mark.filterwarnings("always::cosa_lattice.SolverWarning")

COMMANDS = {
    "schedule in.json": (solve, "schedule_layer"),
    "sweep in.json --vary Buffer.fanout=1 --out out": (solve, "schedule_layer"),
    "study --batches 1": (study, "_one_batch"),
}


@pytest.fixture(params=COMMANDS)
def crashing(request, tmp_path, monkeypatch):
    """Runs a command whose first few solves crash, and returns its JSON."""
    monkeypatch.chdir(tmp_path)
    write("in.json", CHIP, layers=[copy("a", 4), copy("b", 2)])
    module, name = COMMANDS[request.param]
    solver, calls = getattr(module, name), []

    def document(crashes, code):
        def crashes_at_first(*problem):
            calls.append(problem)
            return 1 / 0 if len(calls) <= crashes else solver(*problem)

        monkeypatch.setattr(module, name, crashes_at_first)
        return strict_json(run(*request.param.split(), "--jobs", 1, "--json", code=code).stdout)

    return document


def test_one_crash_costs_nothing(crashing):
    document = crashing(crashes=1, code=0)
    assert any("crashed with ZeroDivisionError" in note for note in document["notes"])
    assert not any("crashed" in warning for warning in document["warnings"])


def test_a_second_crash_costs_only_its_own_part(crashing):
    document = crashing(crashes=2, code=1)
    assert any("crashed with ZeroDivisionError" in warning for warning in document["warnings"])
    if "rows" in document:
        assert (len(document["rows"]), document["complete"]) == (3 * 5, False)
        assert document["warnings"][0].startswith("default on 24 devices is left out")
    else:
        first, *others = document.get("layers") or document["points"]
        assert "crashed" in first["reason"] and all(each["status"] == "optimal" for each in others)
