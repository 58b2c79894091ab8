"""Seeded tiny scheduling problems, and every one of their mappings."""

import math
import random
from dataclasses import replace
from itertools import combinations, permutations, product

from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac, Macro
from cosa_lattice.scheduling.data.constraints import (
    CapacityShare,
    Factor,
    Keep,
    LoopOrder,
    MinUtilisation,
    Split,
)
from cosa_lattice.scheduling.data.mapping import LevelMapping, Loop, Mapping
from cosa_lattice.scheduling.data.roles import DIMENSION_ROLES
from cosa_lattice.scheduling.data.widths import Widths
from cosa_lattice.scheduling.data.workload import Tensor, Workload
from cosa_lattice.scheduling.mapspace.space import Mapspace


def tensor(name, *axes):
    """An axis is a dimension, or a dict of coefficients."""
    return Tensor(name, tuple(tuple(({axis: 1} if isinstance(axis, str) else axis).items()) for axis in axes))


def random_layer(rng):
    def window(output="P", kernel="R"):
        return {kernel: rng.choice([1, 1, 1, 2]), output: rng.choice([1, 1, 2, 3])}

    square = window()
    shapes = [
        ("MNK", ["M", "K"], ["K", "N"], ["M", "N"]),
        ("BMNK", ["B", "M", "K"], ["B", "K", "N"], ["B", "M", "N"]),
        ("PQK", ["P", "Q"], ["K"], ["P", "Q", "K"]),
        ("IJKL", ["I", "K", "L"], ["K", "J"], ["L", "J"], ["I", "J"]),
        ("HMNK", ["H", "M", "K"], ["K", "N"], ["H", "M", "N"]),
        ("PR", [window()], ["R"], ["P"]),
        ("PRK", [window()], ["K", "R"], ["K", "P"]),
        ("PRC", ["C", window()], ["C", "R"], ["P"]),
        ("PRG", ["G", window()], ["G", "R"], ["G", "P"]),
        ("PRN", ["N", window()], ["R"], ["N", "P"]),
        ("PRQS", [square, {"S": square["R"], "Q": square["P"]}], ["R", "S"], ["P", "Q"]),
        ("PRK", ["P"], ["K", "R"], ["K", window()]),
        ("PRS", [{**window(), "S": 1}], ["R", "S"], ["P"]),
    ]
    dimensions, *operands = rng.choice(shapes)
    choices = {2: [2, 3, 4, 6, 8, 9, 12], 3: [2, 3, 4, 4, 6], 4: [1, 2, 2, 3, 4]}[len(dimensions)]
    sizes = {name: rng.choice(choices) for name in dimensions}
    if "S" in sizes and "Q" in sizes and rng.random() < 0.7:
        sizes |= {"Q": sizes["P"], "S": sizes["R"]}
    tensors = [tensor(name, *axes) for name, axes in zip("ABCD", operands, strict=False)]
    if rng.random() < 0.2:
        tensors = [replace(each, bits=rng.choice([4, 8, 12, 16])) for each in tensors]
    return Workload("tiny", sizes, tuple(tensors[:-1]), tensors[-1])


def random_level(rng, index):
    def sometimes(chance, *values):
        return rng.choice(values) if rng.random() < chance else None

    energy = rng.uniform(0.5, 2) * [60, 8, 2, 0.5][index]
    return Level(
        f"L{index}",
        capacity_bits=8 * rng.choice([1, 2, 3, 4, 6, 8, 12, 20, 40]) if index else None,
        fanout=sometimes(0.55, (2, 1), (3, 1), (4, 1), (1, 6), (2, 2), (2, 3)) or (1, 1),
        read_pj=energy,
        write_pj=energy * rng.choice([1, 1.5, 0.25]),
        block=sometimes(0.3, 2, 4) or 1,
        cluster=sometimes(0.3, 2, 4) or 1,
        read_bandwidth=sometimes(0.3, 1, 1.5, 2),
        write_bandwidth=sometimes(0.3, 0.7, 1, 2),
        shared_bandwidth=sometimes(0.25, 1, 2.5),
        buffering=sometimes(0.1, 2) or 1,
    )


def random_constraint(rng, levels, layer):
    level, inner = rng.choice(levels).name, rng.choice(levels[1:] or levels).name
    names = list(layer.sizes) if rng.random() < 0.75 else list(DIMENSION_ROLES)
    dimension = rng.choice(names)
    some = tuple(rng.sample(names, rng.randint(1, len(names))))
    kind = rng.choice(["temporal", "temporal", "spatial"])
    return rng.choice(
        [
            Factor(level, kind, dimension, rng.choice([1, 1, 2, 4, None])),
            Factor(level, kind, dimension, 2, rng.choice(["<=", ">="])),
            LoopOrder(level, some),
            LoopOrder(level, some),
            Split(level, some, rng.choice([None, 0, 1, 2, 3])),
            CapacityShare(inner, rng.choice(layer.tensors).name, 0.5),
            MinUtilisation(rng.choice([0.3, 0.6, 1.0])),
        ]
    )


def with_a_home_on_chip(rng, layer, levels, keeps):
    """One tensor starts or ends at an inner level, which has about enough room for it."""
    moved, index = rng.choice(layer.tensors), rng.randrange(1, len(levels))
    room = 8 * math.ceil(moved.words(layer.sizes) * rng.choice([0.5, 1, 1, 1.5, 3]) + rng.choice([0, 2, 6]))
    levels = tuple(replace(each, capacity_bits=room) if i == index else each for i, each in enumerate(levels))
    settled = [level.name for level in levels[: index + 1]]
    keeps = [rule for rule in keeps if rule.tensor != moved.name or rule.level not in settled]
    if rng.random() < 0.5:
        return layer, levels, keeps + [Keep(name, moved.name, False) for name in settled[:-1]]
    *inputs, output = (replace(each, home=settled[-1]) if each is moved else each for each in layer.tensors)
    return replace(layer, inputs=tuple(inputs), output=output), levels, keeps


def with_wide_sums(rng, accelerator):
    """Sums are wider than results, by the MAC's own width or by that of the innermost level."""
    bits = rng.choice([12, 16, 24, 32])
    if rng.random() < 0.6:
        return replace(accelerator, mac=replace(accelerator.mac, sum_bits=bits))
    *outer, inner = accelerator.levels
    wider = replace(
        inner, word_bits=bits, capacity_bits=inner.capacity_bits and inner.capacity_bits * bits // 8
    )
    return replace(accelerator, levels=(*outer, wider), narrow_sums=rng.random() < 0.2)


def with_leakage(rng, accelerator):
    """Some parts leak, gated or not: from next to nothing, to far more than all the accesses take."""
    unit = rng.choice([1e-6, 0.01, 0.3, 3, 3, 30, 30, 1000])

    def leaking(part):
        leak = unit * rng.choice([0, 0.01, 1, 1, rng.uniform(0, 5)])
        return replace(part, leak_pj=leak, gated=rng.random() < 0.5) if rng.random() < 0.7 else part

    return replace(accelerator, levels=tuple(map(leaking, accelerator.levels)), mac=leaking(accelerator.mac))


def with_stalls(rng, accelerator):
    """Some levels do not overlap, and more have bandwidths."""
    chance = rng.choice([0.3, 0.6, 1])

    def stalling(level):
        kinds = [kind for kind in ("read", "write", "shared") if rng.random() < 0.3]
        rates = {f"{kind}_bandwidth": rng.choice([0.3, 1, 1.5, 2, 4, 7, 16, 100]) for kind in kinds}
        return replace(level, overlap=rng.random() >= chance, **rates)

    return replace(accelerator, levels=tuple(map(stalling, accelerator.levels)))


def with_a_data_sheet(rng, level, capacities):
    """The level has macros of these sizes, whose figures follow no order, and leaves most figures to them."""

    def macro(bits):
        read, write, update = (level.read_pj * rng.choice([0.2, 0.5, 1, 1.3, 4]) for _ in range(3))
        area, leak = bits * rng.uniform(0.5, 2), rng.choice([None, 0.1, 2])
        return Macro(bits, read, write, rng.choice([None, update]), area, leak)

    left = {key: None for key in ("read_pj", "write_pj", "area_um2", "leak_pj") if rng.random() < 0.8}
    return replace(level, macros=tuple(map(macro, rng.sample(capacities, len(capacities)))), **left)


def with_macros(rng, accelerator):
    """Some levels take their figures from a data sheet, in which a macro is just their size, or larger."""

    def priced(level):
        if not (level.capacity_bits and rng.random() < 0.6):
            return level
        sizes = [level.capacity_bits + more for more in (-1, rng.choice([0, 8]), 64)]
        return with_a_data_sheet(rng, level, sizes)

    return replace(accelerator, levels=tuple(map(priced, accelerator.levels)))


def with_hardware_keys(rng, accelerator):
    """The design with stalls, leakage or macros, or with several of them."""
    changes = [change for change in (with_stalls, with_leakage) if rng.random() < 0.7]
    for change in [*changes, with_macros] if not changes or rng.random() < 0.25 else changes:
        accelerator = change(rng, accelerator)
    return accelerator


def random_problem(seed, most_mappings=3000):
    """The first problem drawn from this seed whose mappings are few enough to list."""
    rng = random.Random(seed)
    while True:
        layer = random_layer(rng)
        levels = tuple(
            random_level(rng, index) for index in range(rng.choice([1, 2, 2, 2, 3, 3, 3, 3, 4, 4]))
        )
        free = rng.choice([0, 0.3, 1])
        keeps = [
            Keep(level.name, each.name, rng.random() < 0.55 and level.usable_bits >= 16 * place + 8)
            for level in levels[1:]
            for place, each in enumerate(layer.tensors)
            if rng.random() >= free
        ]
        if len(levels) > 1 and rng.random() < 0.2:
            layer, levels, keeps = with_a_home_on_chip(rng, layer, levels, keeps)
        rules = [random_constraint(rng, levels, layer) for _ in range(rng.choice([0, 0, 1, 2, 3]))]
        mac = Mac(energy_pj=rng.choice([0.1, 1.0]), cycles=rng.choice([1, 1, 1, 3]))
        accelerator = Accelerator("tiny", levels, mac, (*keeps, *rules), span_mesh=rng.random() < 0.5)
        if rng.random() < 0.4:
            accelerator = with_wide_sums(rng, accelerator)
        if most_mappings / 30 < tilings(accelerator, layer) <= most_mappings:
            return accelerator, layer


def tilings(accelerator, layer):
    """How many factorisations and bypasses there are to try."""
    choices = math.prod(map(len, _keep_sets(accelerator, layer)))
    return choices * math.prod(len(_splits(size, _limits(accelerator))) for size in layer.sizes.values())


def _limits(accelerator):
    return [limit for level in accelerator.levels for limit in (math.inf, *level.fanout)]


def _splits(size, limits):
    if not limits:
        return [()] if size == 1 else []
    firsts = [first for first in range(1, size + 1) if size % first == 0 and first <= limits[0]]
    return [(first, *rest) for first in firsts for rest in _splits(size // first, limits[1:])]


def _keep_sets(accelerator, layer):
    names = [each.name for each in layer.tensors]
    subsets = [subset for count in range(len(names) + 1) for subset in combinations(names, count)]
    rules = [rule for rule in accelerator.constraints if isinstance(rule, Keep)]
    outermost = accelerator.levels[0].name
    away = {rule.tensor for rule in rules if rule.level == outermost}
    rules += [Keep(outermost, each.name, not each.home) for each in layer.tensors if each.name not in away]
    return [
        [
            kept
            for kept in subsets
            if all((r.tensor in kept) == r.kept for r in rules if r.level == level.name)
        ]
        for level in accelerator.levels
    ]


def every_mapping(accelerator, layer, space=None):
    """Every factorisation, loop order, mesh layout and bypass that is legal and obeys the constraints.

    `space` may have other constraints than the accelerator's, but must allow no more bypasses.
    """
    space, keep_sets = space or Mapspace(accelerator, layer), _keep_sets(accelerator, layer)
    for factors in product(*(_splits(size, _limits(accelerator)) for size in layer.sizes.values())):
        slots = [
            tuple(Loop(name, size) for name, size in zip(layer.sizes, sizes, strict=True) if size > 1)
            for sizes in zip(*factors, strict=True)
        ]
        options = []
        for index, level in enumerate(accelerator.levels):
            temporal, along_x, along_y = slots[3 * index : 3 * index + 3]
            used = [math.prod(loop.size for loop in loops) for loops in (along_x, along_y)]
            spans = {loop.dimension for loop in along_x} & {loop.dimension for loop in along_y}
            fits = (
                used[0] <= level.fanout[0]
                and used[1] <= level.fanout[1]
                and (not spans or space.may_span(index))
            )
            choices = product(keep_sets[index], permutations(temporal)) if fits else ()
            options.append(
                [LevelMapping(level.name, kept, order, along_x, along_y) for kept, order in choices]
            )
        yield from (mapping for mapping in map(Mapping, product(*options)) if allowed(space, mapping))


def every_cost(accelerator, layer, space=None):
    """The distinct (energy, cycles) of all mappings."""
    widths = Widths.of(accelerator, layer)
    costs = (cost_of(accelerator, layer, each, widths) for each in every_mapping(accelerator, layer, space))
    return {(float(f"{cost.energy_pj:.12g}"), cost.cycles) for cost in costs}
