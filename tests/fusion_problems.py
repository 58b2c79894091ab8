"""Seeded tiny graphs with designs on which it matters how they are fused."""

import math
from dataclasses import replace

from fusion_graphs import random_graph, with_tensors
from tiny_problems import random_constraint, with_leakage, with_macros, with_stalls, with_wide_sums

from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac, VectorUnit
from cosa_lattice.scheduling.data.constraints import CapacityShare, Keep


def random_design(rng, graph):
    def sometimes(chance, *values):
        return rng.choice(values) if rng.random() < chance else None

    def level(name, energy, words, fans_out):
        energy *= rng.uniform(0.5, 2) * (rng.random() > 0.04)
        buffering = words and sometimes(0.1, 2)
        return Level(
            name,
            capacity_bits=words and 8 * words * (buffering or 1),
            fanout=sometimes(fans_out, (2, 1), (2, 1), (4, 1), (1, 3), (2, 2)) or (1, 1),
            read_pj=energy,
            write_pj=energy * rng.choice([1, 1.5, 0.25]),
            update_pj=sometimes(0.2, energy * 2),
            block=sometimes(0.2, 2, 4) or 1,
            cluster=sometimes(0.15, 2) or 1,
            read_bandwidth=sometimes(0.3, 0.25, 1, 1.5),
            write_bandwidth=sometimes(0.25, 0.2, 0.7, 2),
            shared_bandwidth=sometimes(0.3, 0.3, 1, 2.5),
            buffering=buffering or 1,
        )

    layers = [node.layer for node in graph.nodes]
    most = max(sum(each.words(layer.sizes) for each in layer.tensors) for layer in layers)
    words = round(4 * (max(most, 6) * 0.35) ** rng.random())
    levels = [
        level("DRAM", rng.choice([60] * 9 + [1]), None, 0.03),
        level("Buffer", 4, None if rng.random() < 0.02 else words, 0.4),
    ]
    roles, keeps = ("Inputs", "Weights", "Outputs"), []
    for role, bypass in zip(roles, (0.02, 0.25, 0.04), strict=True):
        keeps += [Keep("Buffer", role, rng.random() > bypass)] if rng.random() < 0.6 else []
    if rng.random() < 0.45:
        levels.append(level("Registers", 0.5, rng.choice([1, 2, 3, 4, 8]), 0.2))
        kept = rng.sample(roles, min(rng.randint(1, 3), levels[-1].usable_bits // 16))
        keeps += [Keep("Registers", role, role in kept) for role in roles if rng.random() < 0.6]
    if rng.random() < 0.2:
        levels.insert(1, level("Between", 12, rng.choice([2, 6, 20]), 0.03))
        keeps += [
            Keep("Between", role, False)
            for role in rng.choice([roles[::2], roles[::2], roles[2:], roles[:1]])
        ]
        keeps += [Keep("Between", "Weights")] if rng.random() < 0.4 else []
    products = [layer for layer in layers if layer.macs] or layers
    rules = [
        random_constraint(rng, levels, rng.choice(products)) for _ in range(rng.choice([0, 0, 0, 1, 1, 2]))
    ]
    rules += [CapacityShare("Buffer", "Weights", 0.5)] if rng.random() < 0.05 else []
    mac = Mac(energy_pj=rng.choice([0, 0.1, 0.1, 1.0, 1.0]), cycles=rng.choice([1, 1, 1, 3]))
    design = Accelerator("tiny", tuple(levels), mac, (*keeps, *rules), span_mesh=rng.random() < 0.5)
    return with_wide_sums(rng, design) if rng.random() < 0.35 else design


def with_hardware_keys(rng, design):
    """The design with some of leakage, stalls, macros, a technology and a vector unit."""

    def with_a_vector_unit(rng, design):
        energy, leak = rng.choice([None, 0, 0.3, 20]), rng.choice([None, None, 0.1, 5])
        return replace(design, vector=VectorUnit(rng.choice([1, 1, 2, 5]), energy, leak_pj=leak))

    def with_one_stall(rng, design):
        index, levels = rng.randrange(min(3, len(design.levels))), list(design.levels)
        levels[0] = replace(levels[0], shared_bandwidth=rng.choice([None, 0.3, 1, 4]))
        levels[index] = replace(levels[index], overlap=False)
        return replace(design, levels=tuple(levels))

    def with_gated_macs(rng, design):
        """Nothing else leaks, so only they give cycles a price under least energy."""
        levels = *design.levels[:-1], replace(design.levels[-1], fanout=(2, 1))
        return replace(
            design, levels=levels, mac=replace(design.mac, leak_pj=rng.choice([1, 100]), gated=True)
        )

    if rng.random() < 0.1:
        left = dict.fromkeys(("read_pj", "write_pj"))
        levels = (replace(level, **left) if rng.random() < 0.6 else level for level in design.levels)
        mac = replace(design.mac, energy_pj=None)
        design = replace(
            design, levels=tuple(levels), mac=mac, technology="22nm", clock_hz=rng.choice([1e5, 1e9])
        )
        return with_a_vector_unit(rng, design) if rng.random() < 0.5 else design
    leaking = rng.choice([with_leakage, with_leakage, with_gated_macs])
    stalling = rng.choice([with_stalls, with_one_stall])
    for change, chance in (
        (stalling, 0.6),
        (leaking, 0.7),
        (with_macros, 0.2),
        (with_a_vector_unit, 0.5),
    ):
        design = change(rng, design) if rng.random() < chance else design
    return design


def with_a_home_on_chip(rng, design, graph):
    """One layer's weights start in the buffer."""
    chosen = rng.choice(graph.nodes)
    rules = tuple(rule for rule in design.constraints if getattr(rule, "tensor", None) != "Weights")
    at_home = lambda node, each: node is chosen and each.name == "Weights"  # noqa: E731
    graph = with_tensors(
        graph, lambda node, each: replace(each, home="Buffer") if at_home(node, each) else each
    )
    return replace(design, constraints=rules), graph


def tilings(design, layer):
    """About how many sets of loops a layer has."""
    slots = sum(1 + 0.5 * sum(size > 1 for size in level.fanout) for level in design.levels)
    sizes = [size for size in layer.sizes.values() if size > 1]
    orders = (math.factorial(len(sizes)) ** 0.45) ** (len(design.levels) - 1)
    return orders * math.prod(slots ** (0.85 * math.log2(size)) for size in sizes) if layer.macs else 0


def random_problem(rng, most_tilings):
    """A design, a graph, and whether its softmax may be online."""
    while True:
        graph = random_graph(rng)
        for _ in range(4):
            design = random_design(rng, graph)
            if 0 < sum(tilings(design, node.layer) for node in graph.nodes) <= most_tilings:
                if rng.random() < 0.05:
                    design, graph = with_a_home_on_chip(rng, design, graph)
                return design, graph, rng.random() < 0.6
