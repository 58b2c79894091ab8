"""The search over boxes: its relaxation against enumeration, and grids that can be worked out by hand."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
import tiny_problems as tiny
from chosen_designs import PRICED, choose
from command_line import copy, product
from design_problems import random_grid
from fuzz import design as fuzz

import cosa_lattice as cl
from cosa_lattice.api.grids import load_grid
from cosa_lattice.designs.table import DesignTable
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.data.constraints import UtilisationRange
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search import least_cost
from cosa_lattice.scheduling.search.goal import Candidate

pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.errors.InputWarning")

SIDES = (1, 2, 4, 8, 16)
LONG = {"layers": [copy("long", 4096)]}
THOUSAND = {
    "Buffer.fanout": [f"{x}x{y}" for x in SIDES for y in SIDES],
    "Buffer.capacity": [f"{2**n}B" for n in range(3, 11)],
    "DRAM.shared_bandwidth": [3, 6, 12, 48, 768],
}


@pytest.mark.parametrize("seed", range(2, 18))
def test_no_claim_is_false(seed):
    fuzz.check(seed, most_mappings=400)


@pytest.mark.parametrize("seed", range(12))
def test_each_mapping_of_a_box_is_legal_on_its_optimistic_accelerator_and_no_dearer(seed):
    grid, rng = random_grid(seed, most_mappings=300, most_designs=12), random.Random(seed)
    inputs, keywords = grid.arguments
    layers = [layer for _, network in grid.networks for layer in network]
    del keywords["jobs"]
    table = DesignTable(load_grid(*inputs, **keywords).grid, layers)
    for regime in np.unique(table.regimes):
        alike = np.flatnonzero(table.regimes == regime).tolist()
        box = rng.sample(alike, min(3, len(alike)))
        optimistic = Mapspace(table.optimistic(np.array(box)).accelerator(), layers[0])
        for design in map(table.design, box):
            for mapping in tiny.every_mapping(design, layers[0]):
                own, relaxed = (
                    Candidate.of(each, mapping).cost for each in (Mapspace(design, layers[0]), optimistic)
                )
                assert allowed(optimistic, mapping)
                assert relaxed.cycles <= own.cycles and relaxed.energy_pj <= own.energy_pj * fuzz.NOISE


@pytest.mark.parametrize("seed", range(20))
def test_a_limit_on_the_macs_in_use_gives_the_best_mapping_within_it(seed):
    design, layer = tiny.random_problem(seed, 600)
    space, most = Mapspace(design, layer), max(1, design.mac_count // 2)
    within = (each for each in tiny.every_mapping(design, layer) if each.instances(space.depth) <= most)
    best = min((Candidate.of(space, each).cost.edp for each in within), default=None)
    limited = replace(design, constraints=(*design.constraints, UtilisationRange(0, most_macs=most)))
    (found,) = cl.schedule(limited, layer, gap=0, jobs=1).layers
    assert found.objective_value == (best and pytest.approx(best))


@pytest.mark.parametrize(
    ("limits", "macs"),
    [
        ({"max_area": 0.05}, 32),
        # Each MAC at work draws 301 pJ a cycle, which is 0.301 W.
        ({"max_area": None, "max_watts": 5}, 16),
        ({"max_area": None, "objective": "area", "max_cycles": 100}, 64),
    ],
)
def test_a_thousand_designs_take_few_solves(limits, macs):
    result = choose(PRICED, LONG, vary=THOUSAND, span_mesh=True, **limits)
    assert (result.status, result.designs) == ("optimal", 1000)
    assert result.design.cycles == 4096 / macs and result.design.energy_pj == 4096 * 301
    assert result.solved <= 0.05 * result.sweep_solves


def test_a_design_is_not_slowed_to_meet_a_limit_on_power():
    # Four MACs draw 1.204 W at their best, though they could run as slowly as two.
    result = choose(
        PRICED, LONG, vary={"Buffer.fanout": [1, 4], "DRAM.shared_bandwidth": [24]}, max_watts=0.7
    )
    assert result.design.values["Buffer.fanout"] == "1" and result.design.power_watts == pytest.approx(0.301)


def test_power_does_not_depend_on_the_scale_of_the_weights():
    result = choose(PRICED, networks=[({"layers": [copy("short", 16)]}, 0.001)])
    assert result.design.cycles == 1 and result.design.power_watts == pytest.approx(4 * 0.301)


def test_the_whole_front_has_each_size_of_array():
    result = choose(PRICED, LONG, vary=THOUSAND, span_mesh=True, max_area=None, front=True)
    assert result.front_proved
    assert [point.cycles for point in result.front] == [4096 // 2**n for n in range(9)]


def test_progress_ends_with_every_design_closed():
    calls = []
    choose(progress=lambda *counts: calls.append(counts))
    assert calls[-1] == (8, 8)


def test_the_time_that_is_left_goes_to_solves_that_ran_out_of_branches(monkeypatch):
    monkeypatch.setattr(least_cost, "NODES_WITHOUT_LIMIT", 1)
    inputs, vary = (PRICED, {"layers": [product("hard", 30, 42, 70)]}), {"Buffer.capacity": ["32B", "64B"]}
    short = choose(*inputs, vary=vary)
    assert short.status == "feasible" and "short of the gap" in short.notes[-1]
    closed = choose(*inputs, vary=vary, time_limit=1e6)
    assert closed.status == "optimal" and short.bound <= closed.objective_value < math.inf
