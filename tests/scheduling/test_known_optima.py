import math
from pathlib import Path

import highspy
import pulp
import pytest
import yaml
from baselines import baseline_rows, edp_of, layer_of
from timeloop_figures import reference_cases
from tiny_problems import every_cost

import cosa_lattice as cl

INSTANCES = Path(__file__).resolve().parents[2] / "instances"
OPTIMA = yaml.safe_load((INSTANCES / "optima.yaml").read_text())["scheduling"]
SIMBA = baseline_rows("simba-baselines.csv")


def test_every_instance_has_a_known_optimum():
    assert {entry["instance"] for entry in OPTIMA} == {
        path.stem for path in (INSTANCES / "scheduling").iterdir()
    }


@pytest.mark.parametrize("entry", OPTIMA, ids=lambda entry: entry["instance"])
@pytest.mark.usefixtures("each_engine")
def test_instances(entry):
    (result,) = cl.schedule(entry["instance"], gap=0, **entry["options"]).layers
    assert result.status == "optimal"
    assert (result.objective_value, result.bound) == pytest.approx((entry["value"],) * 2, rel=1e-8)
    if entry["known"].startswith("Enumeration"):
        inputs = cl.load(entry["instance"])
        assert min(map(math.prod, every_cost(inputs.accelerator, inputs.layers[0]))) == entry["value"]


@pytest.mark.parametrize("case", reference_cases("exhaustive-optima.jsonl"), ids=lambda case: case["name"])
@pytest.mark.usefixtures("each_engine")
def test_timeloops_exhaustive_optima(case):
    (result,) = cl.schedule(case["input"], objective=case["objective"], gap=0).layers
    value = case["energy_pj"] * (case["cycles"] if case["objective"] == "edp" else 1)
    assert (result.status, result.objective_value, result.bound) == ("optimal", value, pytest.approx(value))


@pytest.mark.parametrize("row", SIMBA, ids=lambda row: row["network"] + row["layer"])
def test_cosas_optima_on_simba(row):
    (result,) = cl.schedule("simba", layer_of(row), objective="cosa").layers
    assert result.status == "optimal"
    assert result.objective_value == pytest.approx(float(row["cosa_objective_optimum"]), abs=1e-6)


@pytest.mark.parametrize("row", SIMBA[2::5], ids=lambda row: row["network"] + row["layer"])
@pytest.mark.usefixtures("each_engine")
def test_the_best_known_edp_on_simba(row):
    (result,) = cl.schedule("simba", layer_of(row)).layers
    assert result.status == "optimal"
    assert result.bound <= edp_of(row, "best_known") * (1 + 1e-5)
    assert result.objective_value <= edp_of(row, "best_known") * 1.01


@pytest.mark.parametrize(
    "case", reference_cases("constrained-baselines.jsonl"), ids=lambda case: case["file"]
)
@pytest.mark.usefixtures("each_engine")
def test_as_good_as_timeloop_mapper_under_its_constraints(shared, case):
    (result,) = cl.schedule(shared / "public/timeloop" / case["file"]).layers
    assert result.status == "optimal"
    assert result.bound <= case["cycles"] * case["energy_pj"] * (1 + 1e-5)
    assert result.objective_value <= case["cycles"] * case["energy_pj"] * 1.01


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize(
    ("instance", "objective", "value"),
    [("simba-stem", "cosa", 218.425297), ("sliding-window", "energy", math.log(3945))],
)
def test_an_exported_model_has_the_same_optimum(tmp_path, suffix, instance, objective, value):
    cl.schedule(instance, objective=objective, gap=0, export=tmp_path / f"model{suffix}")
    solver = highspy.Highs()
    solver.silent()
    solver.setOptionValue("mip_rel_gap", 0)
    solver.readModel(str(tmp_path / f"model{suffix}"))
    highspy.Highs.resetGlobalScheduler(True)
    solver.run()
    assert solver.getInfo().objective_function_value == pytest.approx(value, abs=1e-5)


def test_stock_pulp_highs_agrees():
    problem = cl.formulate_schedule("simba-stem", objective="cosa").problem
    highspy.Highs.resetGlobalScheduler(True)
    problem.solve(pulp.HiGHS(msg=False, gapRel=0))
    assert pulp.value(problem.objective) == pytest.approx(218.425297, abs=1e-5)
