"""What stands for several designs, against every mapping of each."""

import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import tiny_problems as tiny
from design_problems import random_grid
from fuzz import design as fuzz

import cosa_lattice as cl
from cosa_lattice.api.grids import load_grid
from cosa_lattice.designs.knowledge.known_mappings import KnownMappings
from cosa_lattice.designs.table import DesignTable
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.data.constraints import UtilisationRange
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Candidate

pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.errors.InputWarning")


@cache
def table_of(seed):
    """A seeded grid's table, and its layers."""
    grid = random_grid(seed, most_mappings=300, most_designs=12)
    inputs, keywords = grid.arguments
    layers = [layer for _, network in grid.networks for layer in network]
    del keywords["jobs"]
    return DesignTable(load_grid(*inputs, **keywords).grid, layers, buffered=True), layers


def regimes_of(table):
    return [np.flatnonzero(table.regimes == regime).tolist() for regime in np.unique(table.regimes)]


@pytest.mark.parametrize("seed", range(12))
def test_an_optimistic_accelerator_has_the_traits_of_its_designs(seed):
    table, _ = table_of(seed)
    for box in regimes_of(table):
        optimistic, design = table.optimistic(np.array(box)).accelerator(), table.design(box[0])
        for index in range(len(design.levels)):
            assert table.traits.of(optimistic, index) == table.traits.of(design, index)


@pytest.mark.parametrize("seed", range(12))
def test_known_mappings_fit_and_cost_on_other_designs_as_the_cost_model_says(seed):
    table, (layer, *_) = table_of(seed)
    for box in regimes_of(table):
        known = KnownMappings()
        for design in map(table.design, box[:3]):
            for mapping in list(tiny.every_mapping(design, layer))[::5]:
                known.add(0, Mapspace(design, layer), mapping)
        for index in box:
            hardware, space = table.optimistic(np.array([index])), Mapspace(table.design(index), layer)
            solutions, _, *figures = known.on(hardware)
            for solution, fits, cycles, energy_pj in zip(solutions, *figures, strict=True):
                assert fits == allowed(space, solution.mapping)
                if fits:
                    cost = Candidate.of(space, solution.mapping).cost
                    assert cycles == cost.cycles
                    assert energy_pj + hardware.leak_pj * cycles == pytest.approx(cost.energy_pj)


@pytest.mark.parametrize("seed", range(12))
def test_each_mapping_of_a_box_is_legal_on_its_optimistic_accelerator_and_no_dearer(seed):
    table, layers = table_of(seed)
    for alike in regimes_of(table):
        box = random.Random(seed).sample(alike, min(3, len(alike)))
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
