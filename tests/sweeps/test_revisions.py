"""A change of costs or proofs needs a new revision, and no stored solve outlives one that touches it."""

import json
from dataclasses import replace
from pathlib import Path

import fingerprints
import pytest
import sweeping
from command_line import CHIP, copy
from sweeping import SOLVES, entries, sweep

import cosa_lattice as cl
from cosa_lattice.sweeps import keys, revisions

RECORD = "run `python tests/fingerprints.py`"


@pytest.fixture(scope="module")
def problems():
    return fingerprints.problems()


@pytest.fixture(scope="module")
def now(problems):
    return {name: fingerprints.fingerprint(*problem) for name, problem in problems.items()}


def test_costs_and_optima_are_those_of_this_revision(now):
    recorded = fingerprints.recorded().get(keys.REVISION, {})
    changed = fingerprints.changed_under_one_key(recorded, now)
    assert not changed, f"raise REVISION in sweeps/keys.py, and {RECORD}"
    assert {name: row[0] for name, row in recorded.items()} == {name: row[0] for name, row in now.items()}, (
        RECORD
    )


def test_what_a_revision_is_said_to_spare_has_not_changed(problems, now):
    earlier = {row[0]: row[1:] for rows in fingerprints.recorded().values() for row in rows.values()}
    wrongly_spared = [
        name
        for name, (design, layer, objective) in problems.items()
        for key, holds in revisions.earlier_keys(design, layer, fingerprints.options_of(objective))
        if holds and key[:16] in earlier and not fingerprints.same(earlier[key[:16]], now[name][1:])
    ]
    assert not wrongly_spared, "narrow CHANGES in sweeps/revisions.py"


def test_the_fingerprints_notice_a_change_of_one_default(problems, now, monkeypatch):
    monkeypatch.setattr(cl.Mac, "operation_pj", 0.3)
    name = "gemmini conv"
    assert fingerprints.changed_under_one_key(now, {name: fingerprints.fingerprint(*problems[name])}) == [
        name
    ]


def test_a_new_revision_solves_all_again_and_says_so_once(monkeypatch):
    sweep()
    monkeypatch.setattr(keys, "REVISION", keys.REVISION + 2)
    result = sweep()
    assert (result.solved, result.reused) == (SOLVES, 0)
    assert f"not reused: {SOLVES}." in result.notes[-1]
    again = sweep()
    assert again.reused == SOLVES and not any("again" in note for note in again.notes)


def test_a_solve_is_reused_only_if_every_later_revision_spares_it(monkeypatch):
    sweep()
    small = revisions.Change(lambda design, layer, options: layer.macs == 8)
    one_mac = revisions.Change(lambda design, layer, options: design.mac_count == 1)
    monkeypatch.setattr(revisions, "CHANGES", {keys.REVISION + 1: small, keys.REVISION + 2: one_mac})
    monkeypatch.setattr(keys, "REVISION", keys.REVISION + 2)
    assert sweep().reused == SOLVES // 4
    sweeping.assert_right()


def test_a_design_that_changed_with_the_version_is_solved_again_with_a_note(monkeypatch):
    sweep()
    monkeypatch.setattr(keys, "REVISION", keys.REVISION + 1)
    result = sweep(replace(cl.load(CHIP).accelerator, span_mesh=False))
    assert result.reused == 0 and "earlier version" in result.notes[-1]


@pytest.mark.parametrize("stale", [{"cycles": 1}, {"energy_pj": 2408.1}, {"mapping": [{"target": "Gone"}]}])
def test_a_stored_mapping_is_costed_again_whatever_the_revision(stale):
    sweep()
    entry = json.loads(entries()[0].read_text())
    entry["solve"] |= stale
    entries()[0].write_text(json.dumps(entry | {"checksum": keys.digest(entry["solve"])}))
    result = sweep()
    assert (result.solved, result.reused) == (1, SOLVES - 1) and "not reused: 1." in result.notes[-1]
    sweeping.assert_right()


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
@pytest.mark.parametrize("pad", [False, True])
def test_a_sound_solve_passes_for_the_same(problems, pad):
    for design, layer, _ in list(problems.values())[pad::7]:
        vary = {f"{design.levels[0].name}.read_bandwidth": [2]}
        assert [sweep(design, layer, vary=vary, pad=pad, gap=0.2).reused for _ in range(2)] == [0, 1]


def test_evaluate_says_where_a_stored_schedule_s_figures_have_changed():
    layers = {"layers": [copy("a", 4), copy("b", 8)]}
    cl.schedule(CHIP, layers, jobs=1).save("out")
    path = Path("out/schedule.json")
    assert not any("changed" in note for note in cl.evaluate(CHIP, layers, path).notes)
    stored = json.loads(path.read_text())
    stored["layers"][1] |= {"cycles": 1234, "energy_pj": 56.5}
    path.write_text(json.dumps(stored))
    result = cl.evaluate(CHIP, layers, path)
    assert result.energy_pj == 12 * 301
    assert "b: The figures have changed: the stored schedule has 1,234 cycles and 56.5 pJ" in result.notes[-1]
