"""Prices, stalls, leakage and the vector unit for a fused layer, by docs/fusion-formulation.md."""

import math
from collections import Counter
from fractions import Fraction

from hardware_rules import copies, figure


def _with_tables(design):
    """Only a technology's tables are taken from the engine."""
    return design.priced if design.technology else design


def price(design, index, kind):
    """The energy of one access to a level: a `read`, a `fill` or an `update`."""
    level = _with_tables(design).levels[index]
    keys = {"read": ["read_pj"], "fill": ["write_pj"], "update": ["update_pj", "write_pj"]}[kind]
    return next((pj for key in keys if (pj := figure(level, key)) is not None), level.default_pj)


def mac_pj(design):
    return _with_tables(design).mac.operation_pj


def operations(network, place):
    """The vector operations of a layer, with one for each word that is added to its output."""
    layer, uses = network.layers[place], network.uses[place]
    added = sum(use.kind == "add" for use in uses) * math.prod(network.shapes[network.names[place]])
    if network.spaces[place] or layer.operation in ("concat", "dispatch"):
        return added
    indexed = [{name for axis in tensor.axes for name, _ in axis} for tensor in layer.tensors]
    elements = max(math.prod(layer.sizes[name] for name in names) for names in indexed)
    if layer.operation == "softmax" or layer.across:
        return added + 5 * elements
    reduces = any(size > 1 and name not in indexed[-1] for name, size in layer.sizes.items())
    return added + elements * max(1, len(layer.inputs) - (not reduces))


def vector_figures(design, count):
    """The energy and the cycles of some operations."""
    unit = _with_tables(design).vector
    if unit is None:
        return 0, 0
    return count * (unit.energy_pj or 0), math.ceil(Fraction(count, unit.lanes))


def leak_pj(network, mapping):
    """What leaks in each cycle of a layer. One with no mapping uses the levels down to the buffer."""
    design = _with_tables(network.accelerator)
    total = (design.vector.leak_pj or 0) * design.vector.lanes if design.vector else 0
    leaks = [*(figure(level, "leak_pj") for level in design.levels), design.mac.leak_pj]
    for index, (part, built) in enumerate(zip((*design.levels, design.mac), copies(design), strict=True)):
        above = mapping.levels[:index] if mapping else ()
        unrolled = math.prod(size for level in above for _, size in level.spatial_x + level.spatial_y)
        in_use = unrolled if mapping else index <= (network.buffer or 0)
        total += (leaks[index] or 0) * (in_use if part.gated else built)
    return total


def route(design, index, served, kind):
    """An access's level, the level whose stall it is part of or else `None`, and whether it reads."""
    owner = 0 if index == 0 and not design.levels[0].overlap else served
    return index, None if owner is None or design.levels[owner].overlap else owner, kind == "read"


def route_of_transfer(network, index, kind):
    """DRAM's transfers serve the buffer, and what is written to the buffer is a fill."""
    served = network.buffer if index == 0 or kind != "read" else None
    return route(network.accelerator, index, served, kind)


def cycles_of(design, working, bits_by_route):
    """The cycles of a layer whose MACs or vector unit are `working` for so many."""
    totals = Counter()
    for (index, owner, reads), bits in bits_by_route.items():
        for kind in ("read" if reads else "write", "shared"):
            totals[index, owner, kind] += bits * (owner is not None)
            totals[index, None, kind] += bits * (owner != index)
    stalls, busy = [0] * len(design.levels), [0] * len(design.levels)
    for (index, owner, kind), bits in totals.items():
        level = design.levels[index]
        if bits and (rate := getattr(level, f"{kind}_bandwidth")):
            own, at = (busy, index) if owner is None else (stalls, owner)
            own[at] = max(own[at], math.ceil(bits / (Fraction(str(rate)) * level.word_bits)))
    return max(working + sum(stalls), *(own + sum(stalls[: at + 1]) for at, own in enumerate(busy)))
