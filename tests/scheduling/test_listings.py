"""The listings that have shortcuts give what the full listings do, and stop at their limits."""

import math
import random
from itertools import combinations, count, product

import pytest
from hard_problems import NAMES, PRIMES, design, einsum, gemm, window

import cosa_lattice as cl
from cosa_lattice.scheduling.cost.offsets import distinct_offsets
from cosa_lattice.scheduling.data.constraints import Factor, Split
from cosa_lattice.scheduling.data.mapping import LevelMapping, Loop, Mapping
from cosa_lattice.scheduling.mapspace import unrolling
from cosa_lattice.scheduling.mapspace.divisors import largest_divisor
from cosa_lattice.scheduling.mapspace.mesh import lay_out, obeys_split
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import Mapspace


def test_distinct_offsets_are_those_that_the_loops_reach():
    rng = random.Random(0)
    for _ in range(1500):
        steps = rng.choice([range(1, 5), range(1, 30), range(2, 40, 2), range(10**9, 10**9 + 9)])
        loops = tuple((rng.choice(steps), rng.randint(1, 5)) for _ in range(rng.randint(0, 4)))
        positions = product(*(range(0, step * size, step) for step, size in loops))
        assert distinct_offsets(loops) == len({sum(each) for each in positions}), loops


def test_the_offsets_of_vast_loops_are_counted_without_a_list():
    size = 2**30
    assert distinct_offsets(((1, size),) * 3) == 3 * size - 2
    assert distinct_offsets(((2, size), (3, size), (2**40, size))) == (5 * (size - 1) + 1 - 2) * size


def test_a_mapping_whose_offsets_cannot_be_counted_is_refused():
    layer = window([4096] * 3, [1_000_003, 1_000_033, 1_000_211])
    loops, kept = tuple(Loop(name, 4096) for name in layer.sizes), ("In", "W", "Out")
    mapping = Mapping((LevelMapping("L0", kept), LevelMapping("L1", kept, spatial_x=loops)))
    with pytest.raises(cl.InputError, match="too many to count"):
        cl.evaluate(design(2, (2**36, 1), words=2**57), layer, mapping)


def test_the_largest_divisor_is_found_from_halves():
    rng = random.Random(0)
    for _ in range(200):
        primes, limit = rng.choices([2, 2, 3, 5, 7, 11], k=rng.randint(0, 8)), rng.randint(1, 2000)
        whole = math.prod(primes)
        assert largest_divisor(primes, limit) == max(
            each for each in range(1, limit + 1) if whole % each == 0
        )


def test_a_layout_is_the_first_of_all_that_fit():
    rng, laid_out = random.Random(0), 0
    for _ in range(500):
        names = NAMES[: rng.randint(2, 6)]
        rules = [
            Split("L1", tuple(rng.sample(names, rng.randint(0, 2))), rng.choice([None, 1, 2, 3]))
            for _ in range(rng.choice([0, 0, 1, 2]))
        ]
        mesh, sizes = (rng.randint(1, 60), rng.randint(1, 60)), {name: rng.randint(2, 4) for name in names}
        space = Mapspace(design(2, mesh, rules, span_mesh=False), einsum([12] * len(names)))
        listed = dict.fromkeys([*(name for rule in rules for name in rule.order), *names])
        loops = [Loop(name, sizes[name]) for name in listed]
        layouts = (
            (along_x, tuple(loop for loop in loops if loop not in along_x))
            for number in range(len(loops), -1, -1)
            for along_x in combinations(loops, number)
        )
        fitting = [
            layout
            for layout in layouts
            if all(
                math.prod(size for _, size in axis) <= side for axis, side in zip(layout, mesh, strict=True)
            )
            and all(obeys_split(rule, names, layout) for rule in rules)
        ]
        assert lay_out(space, 1, sizes) == next(iter(fitting), None)
        laid_out += bool(fitting)
    assert 100 < laid_out < 400


def test_32_loops_are_laid_out_on_a_mesh_that_they_fill():
    space = Mapspace(design(2, (2**16, 2**16), span_mesh=False), einsum([2] * 32))
    assert [len(axis) for axis in lay_out(space, 1, dict.fromkeys(NAMES, 2))] == [16, 16]


@pytest.mark.parametrize("most_products", [0, 5, 30, 100])
def test_unrollings_that_are_not_listed_are_bounded_by_the_meshes(most_products, monkeypatch):
    # Of the primes of 6^3, at most 8 by 9 fit a mesh of 11 by 11, and a second mesh takes the rest.
    problem = design(3, (11, 11)), gemm(6)
    assert Mapspace(*problem).most_instances == [1, 1, 72, 216]
    monkeypatch.setattr(unrolling, "_MOST_PRODUCTS", most_products)
    space = Mapspace(*problem)
    assert 72 <= space.most_unrolled(1) == space.most_instances[2] <= 121
    assert space.most_instances[3] == 216


def test_padding_offers_the_next_size_with_no_prime_above_7():
    for size in [*range(2, 200), 1009, 4099]:
        smooth = next(each for each in count(size) if 210**13 % each == 0)
        assert padded_space(Mapspace(design(1), gemm(size))).sizes["M"] == tuple(sorted({size, smooth}))


def test_padding_takes_the_sides_of_the_meshes_if_the_macs_have_too_many_divisors():
    sides = math.prod(PRIMES[:11]), math.prod(PRIMES[11:18])
    sizes = padded_space(Mapspace(design(3, sides), gemm(2**40 - 1))).sizes["M"]
    assert all(any(size % side == 0 for size in sizes) for side in sides)


def test_padding_counts_a_repeated_factor_once_and_offers_no_vast_size():
    repeated = design(2, (1, 1), [Factor("L1", "temporal", "M", 11)] * 100)
    assert padded_space(Mapspace(repeated, gemm(12))).sizes["M"] == (12, 22)
    vast = design(12, (1, 1), [Factor(f"L{index}", "temporal", "M", 999_983) for index in range(12)])
    assert padded_space(Mapspace(vast, gemm(10**6))).sizes["M"] == (10**6,)
