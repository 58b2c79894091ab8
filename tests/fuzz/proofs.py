"""The proofs half: problems too large to list, where each engine's bounds must hold for all that is found."""

import math
import random
from dataclasses import replace
from unittest import mock

import numpy as np
from tiny_problems import random_constraint, tensor, with_leakage, with_stalls, with_wide_sums

from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac
from cosa_lattice.scheduling.data.constraints import Factor, Keep, LoopOrder
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.dynamic_program.temporal import TemporalLoops
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Goal
from fuzz.engines import by_dynamic_program, by_tree, check_paths, check_proof
from fuzz.member import random_member

MOST_NODES, MOST_STATES = 150, 500_000


def random_layer(rng):
    def window(output, kernel):
        return {output: rng.choice([1, 1, 1, 2, 2, 3]), kernel: rng.choice([1, 1, 1, 1, 2])}

    rows, columns = window("P", "R"), window("Q", "S")
    dimensions, *operands = rng.choice(
        [
            ("MNK", ["M", "K"], ["K", "N"], ["M", "N"]),
            ("GMNK", ["G", "M", "K"], ["G", "K", "N"], ["G", "M", "N"]),
            ("PRCK", ["C", rows], ["K", "C", "R"], ["K", "P"]),
            ("PRCK", ["C", rows], ["K", "C", "R"], ["K", "P"]),
            ("PQRSG", ["G", rows, columns], ["G", "R", "S"], ["G", "P", "Q"]),
            ("PQRSCK", ["C", rows, columns], ["K", "C", "R", "S"], ["K", "P", "Q"]),
            ("PRK", [rows], ["K", {"P": 1, "R": 1}], ["K", "P"]),
            ("PRK", ["K", rows], ["K", "P"]),
        ]
    )
    large = [4, 6, 7, 8, 12, 14, 15, 16] + [24, 28, 32, 36, 48, 64, 96] * (len(dimensions) < 5)
    sizes = {name: rng.choice([1, 2, 3, 3, 4, 5, 6] if name in "RS" else large) for name in dimensions}
    tensors = [tensor(name, *axes) for name, axes in zip("ABC", operands, strict=False)]
    if rng.random() < 0.2:
        tensors = [replace(each, bits=rng.choice([4, 4.5, 8, 16])) for each in tensors]
    return Workload("medium", sizes, tuple(tensors[:-1]), tensors[-1])


def random_level(rng, index, depth):
    def sometimes(chance, *values):
        return rng.choice(values) if rng.random() < chance else None

    inward = index / (depth - 1)
    energy = rng.uniform(0.3, 3) * 100 * 0.003**inward
    meshes = (2, 1), (4, 1), (1, 6), (8, 1), (16, 1), (3, 3), (4, 4), (3, 7)
    return Level(
        f"L{index}",
        capacity_bits=8 * math.ceil(rng.uniform(0.3, 3) * 3000 * 0.003**inward + 3) if index else None,
        fanout=sometimes(0.5 if index else 0.15, *meshes) or (1, 1),
        read_pj=energy,
        write_pj=energy * rng.choice([1, 1.5, 0.25]),
        block=sometimes(0.3, 2, 8) or 1,
        cluster=sometimes(0.2, 2, 4) or 1,
        read_bandwidth=sometimes(0.2, 1, 2.5, 8),
        write_bandwidth=sometimes(0.2, 0.7, 2, 8),
        shared_bandwidth=sometimes(0.25, 1, 4, 16),
    )


def random_space(rng):
    layer, depth = random_layer(rng), rng.choice([3, 3, 4, 4, 5, 6])
    levels = tuple(random_level(rng, index, depth) for index in range(depth))
    free, kept = rng.choice([0, 0, 0.3, 1]), rng.choice([0.4, 0.7, 1])
    rules = [
        Keep(level.name, each.name, rng.random() < kept)
        for level in levels[1:]
        for each in layer.tensors
        if rng.random() >= free
    ]
    rules += [random_constraint(rng, levels, layer) for _ in range(rng.choice([0, 0, 0, 1, 2, 4]))]
    mac = Mac(energy_pj=rng.choice([0.1, 1.0]), cycles=rng.choice([1, 1, 1, 3]))
    design = Accelerator("medium", levels, mac, tuple(rules), span_mesh=rng.random() < 0.5)
    for change, chance in ((with_wide_sums, 0.3), (with_leakage, 0.15), (with_stalls, 0.15)):
        design = change(rng, design) if rng.random() < chance else design
    if rng.random() < 0.2:
        return random_member(rng, design, layer)
    space = Mapspace(design, layer)
    return padded_space(space) if rng.random() < 0.1 else space


def cramped_space(rng):
    """A small filter in tiny buffers, with many fan-outs and rules: where loops cannot simply be moved."""
    window = {"P": rng.choice([1, 1, 2, 2, 3]), "R": rng.choice([1, 1, 2, 3])}
    other = rng.choice("KGN")
    inputs = tensor("A", window, *other.strip("K")), tensor("B", "R", *other.strip("N"))
    sizes = {
        "P": rng.choice([4, 8, 12, 16, 24]),
        "R": rng.choice([2, 3, 4, 4, 6, 8, 12]),
        other: rng.choice([1, 2, 4]),
    }
    layer = Workload("cramped", sizes, inputs, tensor("C", "P", other))
    is_uneven = rng.random() < 0.5

    def price(index):
        # Where most prices are next to nothing, a bound on the others has no slack to hide a fault in.
        return rng.choice([0.001, 0.001, 1, 100]) if is_uneven else rng.uniform(0.3, 3) * 100 / 4**index

    levels = tuple(
        Level(
            f"L{index}",
            capacity_bits=8 * rng.choice([1, 2, 3, 4, 6, 9, 16, 64]) if index else None,
            fanout=(rng.choice([1, 1, 2, 4, 4, 8]), 1),
            read_pj=price(index),
            write_pj=price(index),
            read_bandwidth=rng.choice([None, None, None, 0.1, 1]),
        )
        for index in range(rng.choice([3, 4, 4, 5]))
    )
    rules = []
    for level in levels[1:]:
        kept = rng.sample("ABC", rng.choice([0, 1, 1, 1, 2]))
        rules += [Keep(level.name, name, name in kept) for name in "ABC"]
    for _ in range(rng.choice([0, 1, 2, 4])):
        level, name = rng.choice(levels).name, rng.choice(list(sizes))
        factor = Factor(level, rng.choice(["temporal", "temporal", "spatial"]), name, rng.choice([1, 1, 2]))
        rules.append(factor if rng.random() < 0.8 else LoopOrder(level, (name,)))
    return Mapspace(Accelerator("cramped", levels, Mac(energy_pj=0.001), tuple(rules)), layer)


def without_dominance():
    """Inside, the dynamic program moves no loop from one level to another."""
    return mock.patch.multiple(
        TemporalLoops,
        _movable=lambda _, states: np.zeros(len(states), dtype=bool),
        _belongs_outermost=lambda *_: False,
    )


def check(seed):
    """Raises `AssertionError` if any search of this seed's problem beats the bound of another."""
    rng = random.Random(f"proofs {seed}")
    space = random_space(rng) if seed % 2 else cramped_space(rng)
    goal = rng.choice(
        [Goal("edp"), Goal("edp"), Goal("energy"), Goal("latency"), Goal("energy", cycle_pj=30)]
    )
    try:
        check_paths(seed, space)
        first = by_dynamic_program(space, goal, 0, [8], most_states=MOST_STATES)
        if first and first.best and not goal.cycle_pj and rng.random() < 0.25:
            cost = first.best.cost
            limits = rng.choice(
                [
                    Figures(cycles=cost.cycles // 2),
                    Figures(cost.energy_pj * 0.98),
                    Figures(cost.energy_pj, cost.cycles),
                ]
            )
            goal = replace(goal, limits=limits)
        widths = [1], [rng.randint(2, 20)], [32, 512, math.inf]
        proofs = [by_dynamic_program(space, goal, 0, each, most_states=MOST_STATES) for each in widths]
        with without_dominance():
            proofs.append(by_dynamic_program(space, goal, 0, widths[-1], most_states=MOST_STATES))
        proofs = [*filter(None, proofs), by_tree(space, goal, 0, None, MOST_NODES)]
        best = goal.best_of(proof.best for proof in proofs)
        for proof in proofs:
            check_proof(space, goal, 0, proof, goal.value(best.cost) if best else math.inf)
    except Exception as error:
        error.add_note(f"{space.accelerator}\n{space.workload}\n{space.sizes}\n{space.member}\n{goal}")
        raise
