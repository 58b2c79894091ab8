"""Which solves are reused, and which are made again."""

import signal
import warnings
from pathlib import Path

import pytest
import sweeping
from command_line import CHIP, copy
from sweeping import SOLVES, entries, sweep

from cosa_lattice.errors import SolverWarning
from cosa_lattice.scheduling import solve as solver


def test_a_finished_sweep_solves_nothing_and_a_wider_one_only_what_is_new():
    assert (sweep().solved, len(entries())) == (SOLVES, SOLVES)
    table = Path("out/points.csv").read_bytes()
    again = sweep()
    assert (again.solved, again.reused, Path("out/points.csv").read_bytes()) == (0, SOLVES, table)
    wider = sweep(vary={"DRAM.shared_bandwidth": [12, 6, 1, 2], "Buffer.fanout": [1, "2x2"]})
    assert (wider.solved, wider.reused) == (4, SOLVES)


def test_names_and_counts_are_no_part_of_a_key():
    sweep()
    renamed = {"accelerator": CHIP["accelerator"] | {"name": "other"}}
    result = sweep(renamed, {"layers": [copy("x", 16) | {"count": 2}, copy("y", 8)]})
    assert (result.solved, result.points[0].energy_pj) == (0, 40 * 301)


def test_a_stored_reason_takes_the_name_that_its_layer_has_now():
    for name in ("before", "after"):
        result = sweep(layers={"layers": [copy(name, 8)]}, vary="Buffer.fanout=1", max_cycles=7)
        assert result.points[0].reason == f"{name}: No mapping meets the budget of 7 cycles."
    assert result.reused == 1


def test_a_damaged_entry_is_solved_again():
    sweep()
    paths = entries()
    texts = [path.read_text() for path in paths]
    damages = [
        b"",
        texts[1][:50].encode(),
        b"\xff\xfe\x00",
        b"[]",
        b"[" * 100_000,
        texts[5].replace('"cycles": ', '"cycles": 1').encode(),
        texts[6].replace('"format": 1', '"format": 0').encode(),
        texts[0].encode(),
    ]
    for path, damage in zip(paths, damages, strict=False):
        path.write_bytes(damage)
    result = sweep()
    assert (result.solved, result.reused) == (len(damages), SOLVES - len(damages))
    assert f"damaged, and so not reused: {len(damages)}." in result.notes[-1]
    sweeping.assert_right()
    assert sweep().solved == 0


def test_a_solve_cut_short_by_ctrl_c_is_shown_and_not_stored(monkeypatch):
    schedule_layer, calls = solver.schedule_layer, []

    def interrupted_in_the_fourth(*problem):
        calls.append(schedule_layer(*problem))
        if len(calls) == 4:
            signal.raise_signal(signal.SIGINT)
        return calls[-1]

    monkeypatch.setattr(solver, "schedule_layer", interrupted_in_the_fourth)
    result = sweep()
    assert (result.interrupted, len(calls), len(entries())) == (True, 4, 3)
    assert [row["status"] for row in sweeping.rows()] == ["optimal"] * 2 + ["time_limit"] * 4
    assert "interrupted" in result.points[-1].reason
    assert sweep().solved == SOLVES - 3
    sweeping.assert_right()


def test_a_solve_that_breaks_down_costs_only_its_design_and_is_not_stored(monkeypatch):
    schedule_layer = solver.schedule_layer

    def fails_on_one_mac(accelerator, *rest):
        return 1 / 0 if accelerator.mac_count == 1 else schedule_layer(accelerator, *rest)

    monkeypatch.setattr(solver, "schedule_layer", fails_on_one_mac)
    with pytest.warns(SolverWarning, match="ZeroDivisionError"):
        result = sweep()
    assert [point.status for point in result.points] == ["time_limit"] * 3 + ["optimal"] * 3
    assert "ZeroDivisionError" in result.points[0].reason
    assert len(entries()) == SOLVES // 2


def test_a_solve_that_met_a_solver_error_is_shown_and_not_stored(monkeypatch):
    schedule_layer = solver.schedule_layer

    def warns_on_one_mac(accelerator, *rest):
        if accelerator.mac_count == 1:
            warnings.warn("HiGHS failed", SolverWarning, stacklevel=1)
        return schedule_layer(accelerator, *rest)

    monkeypatch.setattr(solver, "schedule_layer", warns_on_one_mac)
    with pytest.warns(SolverWarning, match="HiGHS failed"):
        result = sweep()
    assert (result.warnings, result.solved, len(entries())) == (("HiGHS failed",), SOLVES, SOLVES // 2)
    sweeping.assert_right()
