"""The cost model against timeloop-model's figures in tests/reference."""

import pytest
from timeloop_figures import counts, reference_cases

from cosa_lattice.formats.loading.load import load
from cosa_lattice.scheduling.evaluate import evaluate_layer


def checked_cost(case, *inputs):
    read = load(*inputs)
    result = evaluate_layer(read.accelerator, read.layers[0], read.mapping)
    assert result.cost, result.reason
    # timeloop-mapper ignores the innermost level's permutation, on which no figure depends.
    innermost_order = f"{read.accelerator.levels[-1].name} loop order"
    assert [note for note in result.notes if innermost_order not in note] == []
    assert result.cost.energy_pj == pytest.approx(case["energy_pj"], rel=1e-5), case.get("name")
    assert result.cost.cycles == pytest.approx(case["cycles"], abs=1), case.get("name")
    return result.cost


def test_every_closed_form_case_matches():
    cases = [case for case in reference_cases("timeloop-costs.jsonl") if case["closed_form"]]
    assert len(cases) == 289
    for case in cases:
        expected = {level: tensors for level, tensors in case["levels"].items() if tensors}
        assert counts(checked_cost(case, case["input"])) == expected, case["name"]


def test_the_exhaustive_optima_cost_what_timeloop_says():
    for case in reference_cases("exhaustive-optima.jsonl"):
        checked_cost(case, case["input"], {"mapping": case["mapping"]})


@pytest.mark.parametrize(
    "case", reference_cases("constrained-baselines.jsonl"), ids=lambda case: case["file"]
)
def test_timeloop_mappers_mappings_obey_the_constraints_as_we_read_them(shared, case):
    checked_cost(case, shared / "public/timeloop" / case["file"], {"mapping": case["mapping"]})
