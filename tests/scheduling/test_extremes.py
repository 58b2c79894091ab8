"""Layers and energies far from the usual ones."""

import math
import random
from pathlib import Path

import pytest
from tiny_problems import every_cost, tensor

import cosa_lattice as cl
from cosa_lattice import milp
from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac
from cosa_lattice.scheduling.data.constraints import Factor, Keep, KeepOnly
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.formulations.common import model as common_model
from cosa_lattice.scheduling.formulations.true_cost.lazy.refinement import Refinement
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.mapspace.loop_orders import patterns
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.search.least_cost import minimise
from cosa_lattice.scheduling.solve import schedule_layer
from cosa_lattice.stopping import Deadline, IterationLimit, SearchLimit

pytestmark = pytest.mark.usefixtures("each_engine")


def filter_layer(outputs, taps):
    inputs = (tensor("In", {"P": 1, "R": 1}), tensor("W", "R"))
    return Workload("filter", {"P": outputs, "R": taps}, inputs, tensor("Out", "P"))


def level(name, pj, words=None, **more):
    return Level(name, capacity_bits=words and 8 * words, read_pj=pj, write_pj=pj, **more)


FAULTS = Path(__file__).parents[1] / "faults" / "costs"
CHIP = Accelerator("chip", (level("DRAM", 100), level("Buffer", 2, 64, fanout=(4, 4)), level("Regs", 1, 16)))


def test_a_window_slides_through_a_bypassed_level_too_small_to_keep_it():
    levels = (level("DRAM", 100), level("Small", 1, 2), level("Large", 1, 8))
    rules = (
        Keep("Small", "W", kept=False),
        Keep("Small", "Out", kept=False),
        KeepOnly("Large", ("In",)),
        Factor("DRAM", "temporal", "P", None),
    )
    accelerator, layer = Accelerator("chip", levels, constraints=rules), filter_layer(8, 6)
    least = min(energy for energy, _ in every_cost(accelerator, layer))
    result = schedule_layer(accelerator, layer, Options("energy", gap=0))
    assert (result.status, result.objective_value) == ("optimal", pytest.approx(least))
    within = schedule_layer(accelerator, layer, Options("latency", max_energy=least))
    assert within.status == "optimal"
    refinement = Refinement(TrueCost(Mapspace(accelerator, layer), "energy"))
    refinement.refine(result.cost, 1e-9)
    assert milp.solve(refinement.problem).bound <= math.log(least) + 1e-6


@pytest.mark.usefixtures("by_tree_alone")
def test_a_term_too_small_to_matter_does_not_leave_ties_to_be_listed(monkeypatch):
    # The buffer's fills take a few parts in a billion of the energy, and no mapping avoids them.
    levels = (
        level("DRAM", 1e5, block=4),
        Level("Buffer", 8000, read_pj=0, write_pj=1e-3),
        level("Free", 0, 1000),
    )
    accelerator = Accelerator("chip", levels, Mac(energy_pj=0), (KeepOnly("Buffer", ("W",)),))
    space = Mapspace(accelerator, filter_layer(6, 4))
    monkeypatch.setattr(TrueCost, "decisions", lambda *_, **__: pytest.fail("a tie was cut off by itself"))
    assert minimise(space, Goal("energy"), None, 0, Deadline()).closed


@pytest.mark.usefixtures("by_tree_alone")
def test_a_model_too_large_to_build_leaves_a_mapping_and_a_true_bound(monkeypatch):
    layer = filter_layer(24, 12)
    optimum = schedule_layer(CHIP, layer, Options(gap=0)).objective_value
    monkeypatch.setattr(common_model, "MOST_CASES", 50)
    result = schedule_layer(CHIP, layer, Options())
    assert result.status == "feasible"
    assert allowed(Mapspace(CHIP, layer), result.mapping)
    assert result.bound <= optimum <= result.objective_value
    assert "too many to build" in result.notes[0]
    with pytest.raises(InputError, match="too many to build"):
        cl.formulate_schedule(CHIP, layer)


def test_building_stops_when_time_is_up():
    with pytest.raises(common_model.ModelTooLarge, match="within the time limit"):
        TrueCost(Mapspace(CHIP, filter_layer(55440, 5040)), deadline=Deadline(0))


def test_listing_the_orders_of_many_tensors_stops():
    rng, dimensions = random.Random(0), [f"d{place}" for place in range(32)]
    moves = {f"t{place}": frozenset(rng.sample(dimensions, 16)) for place in range(16)}
    with pytest.raises(SearchLimit):
        patterns(dimensions, moves, frozenset(), [], IterationLimit(100_000, Deadline(0.05)))


def test_a_layer_whose_cost_would_overflow_is_refused():
    sizes = {f"d{place}": 2**40 for place in range(32)}
    with pytest.raises(InputError, match="check its sizes"):
        Workload("vast", sizes, (tensor("A", "d0"),), tensor("B", "d1"))


@pytest.mark.parametrize("objective", ["edp", "energy", "latency"])
def test_no_point_of_the_front_beats_the_layers_own_mapping(objective):
    result = schedule_layer(CHIP, filter_layer(24, 6), Options(objective, gap=0.5, pareto=True))
    assert result.objective_value <= min(Goal(objective).value(point.cost) for point in result.front)


def test_an_lp_file_names_its_integer_sections_in_full(tmp_path):
    cl.formulate_schedule(CHIP, filter_layer(8, 2)).export(tmp_path / "model.lp")
    lines = {*(tmp_path / "model.lp").read_text().splitlines()}
    assert {"binary", "general"} <= lines
    assert not {"bin", "gen", "semi"} & lines


def test_energies_in_any_unit_have_a_true_bound():
    witness = cl.evaluate(FAULTS / "tiny-energy.yaml", FAULTS / "tiny-energy.witness.yaml").energy_pj
    result = cl.schedule(FAULTS / "tiny-energy.yaml", objective="energy", gap=0).layers[0]
    assert witness == pytest.approx(1.39e-13, rel=1e-3, abs=0)
    assert result.bound <= result.objective_value <= witness * (1 + 1e-9)


def test_cosas_equal_shares_are_named_where_only_they_rule_a_layer_out():
    assert cl.schedule(FAULTS / "cosa-infeasible.yaml").complete
    reason = cl.schedule(FAULTS / "cosa-infeasible.yaml", objective="cosa").layers[0].reason
    assert reason.startswith("A mapping exists")
    assert "equal shares of a level, and Weights needs 3 words of Buf where its share is 2" in reason
