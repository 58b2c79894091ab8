"""On seeded small grids, `design` is within the gap of a full sweep's best, and its bound is no higher."""

import math
import random
from dataclasses import replace
from functools import cache
from itertools import permutations

import hardware_rules
import pytest
from design_problems import random_grid
from fuzz.design import NOISE
from fuzz.scheduling import VALUES

import cosa_lattice as cl
from cosa_lattice.scheduling.data.constraints import CapacityShare, MinUtilisation

pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.errors.InputWarning")

SEEDS = range(30)
GAP = 0.02


@cache
def grid_of(seed):
    grid = random_grid(seed, most_mappings=500, most_designs=9)
    # Few grids have a cluster beneath a mesh that varies, unless they are given one.
    levels = (replace(level, cluster=2) if seed % 2 else level for level in grid.base.levels)
    return replace(grid, base=replace(grid.base, levels=tuple(levels)))


def not_monotone(grid):
    """Each reason why a larger design of a grid may be the worse, or a smaller the dearer."""
    rules, levels = {type(rule) for rule in grid.base.constraints}, grid.base.levels
    meshes = {level: values for (level, key), values in grid.varied.items() if key == "fanout"}
    sizes = {level for level, key in grid.varied if key == "capacity_bits"}
    clustered = (above for at, level in enumerate(levels) if level.cluster > 1 for above in levels[:at])
    shapes = (pair for values in meshes.values() for pair in permutations(values, 2))
    macros = (pair for level in levels if level.name in sizes for pair in permutations(level.macros, 2))
    found = {
        "min_utilisation": MinUtilisation in rules and meshes,
        "shares": CapacityShare in rules and sizes,
        "cluster": any(above.name in meshes for above in clustered),
        "mesh": any(a[0] < b[0] and a[1] > b[1] for a, b in shapes),
        "prices": any(a.capacity_bits < b.capacity_bits and a.read_pj > b.read_pj for a, b in macros),
    }
    return {reason for reason, applies in found.items() if applies}


@pytest.mark.parametrize("reason", ["min_utilisation", "shares", "cluster", "mesh", "prices"])
def test_the_grids_have_each_case_that_is_not_monotone(reason):
    assert sum(reason in not_monotone(grid_of(seed)) for seed in SEEDS) >= 3


@pytest.mark.parametrize("seed", SEEDS)
def test_the_answer_is_within_the_gap_of_a_full_sweep(seed):
    grid, objective = grid_of(seed), list(VALUES)[seed % 3]
    inputs, keywords = grid.arguments
    areas = {values: hardware_rules.area_mm2(design) for values, design in grid.designs().items()}
    max_area = random.Random(seed).choice(sorted(areas.values())[len(areas) // 2 :]) * NOISE
    points = cl.sweep(*inputs, **keywords, objective=objective).points
    assert len(points) == len(areas)
    within = [point for point in points if point.cycles and areas[point.values] <= max_area]
    swept = min((VALUES[objective](point.energy_pj, point.cycles) for point in within), default=math.inf)

    result = cl.design(*inputs, **keywords, objective=objective, max_area=max_area, gap=GAP)

    assert result.status == ("optimal" if within else "infeasible")
    if within:
        assert tuple(result.design.values.values()) in [point.values for point in within]
        assert result.objective_value <= swept * (1 + GAP) * NOISE
        assert result.bound <= swept * NOISE
