from pathlib import Path

import highspy
import pulp
import pytest
import yaml

import cosa_lattice as cl

INSTANCES = Path(__file__).resolve().parents[2] / "instances"
OPTIMA = yaml.safe_load((INSTANCES / "optima.yaml").read_text())["allocation"]
each_optimum = pytest.mark.parametrize(
    "entry", OPTIMA, ids=lambda e: f"{e['instance']}-{e['options']['policy']}"
)


def test_every_instance_has_a_known_optimum():
    assert {entry["instance"] for entry in OPTIMA} == {
        path.stem for path in (INSTANCES / "allocation").iterdir()
    }


@each_optimum
def test_the_plan_and_the_exported_model_reach_it(entry, tmp_path):
    plan = cl.allocate(entry["instance"], export=tmp_path / "model.mps", **entry["options"])
    assert (plan.status, plan.objective_value, plan.bound) == ("optimal", entry["value"], entry["value"])
    assert len(plan.moves) == plan.moves_bound == entry.get("moves", 0)
    solver = highspy.Highs()
    solver.silent()
    solver.readModel(str(tmp_path / "model.mps"))
    highspy.Highs.resetGlobalScheduler(True)
    solver.run()
    assert solver.getInfo().objective_function_value == pytest.approx(entry["value"])


@pytest.mark.parametrize(
    "entry", [e for e in OPTIMA if e["instance"] in ("mpcx-batch", "overloaded-ring", "device-shares")]
)
def test_stock_pulp_highs_agrees(entry):
    problem = cl.formulate_allocation(entry["instance"], **entry["options"]).problem
    highspy.Highs.resetGlobalScheduler(True)
    problem.solve(pulp.HiGHS(msg=False))
    assert pulp.value(problem.objective) == pytest.approx(entry["value"])
