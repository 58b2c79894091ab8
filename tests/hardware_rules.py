"""Cycles, energy and area by the rules of docs/cost-model.md, from a mapping's counts of words.

It uses nothing of the engine's prices, stalls or leakage.
"""

import math
from collections import defaultdict
from fractions import Fraction
from itertools import accumulate

from cosa_lattice.scheduling.data.widths import Widths


def figure(level, key):
    """A level's own figure, or else that of the smallest macro that holds it."""
    holding = [macro for macro in level.macros if macro.capacity_bits >= level.capacity_bits]
    sources = [level, *sorted(holding, key=lambda macro: macro.capacity_bits)[:1]]
    return next((value for each in sources if (value := getattr(each, key)) is not None), None)


def copies(accelerator):
    """The instances of each level, and then the MACs."""
    return list(accumulate(accelerator.levels, lambda n, level: n * math.prod(level.fanout), initial=1))


def area_mm2(accelerator):
    areas = [*(figure(level, "area_um2") for level in accelerator.levels), accelerator.mac.area_um2]
    parts = list(zip(copies(accelerator), areas, strict=True))
    parts += [(vector.lanes, vector.area_um2)] if (vector := accelerator.vector) else []
    return sum(count * (area or 0) for count, area in parts) / 1e6


def accesses(accelerator, layer, cost):
    """Each kind of access to each tensor: its level, the level that it serves, its kind, and its bits."""
    widths = Widths.of(accelerator, layer)
    for tensor in layer.tensors:
        keepers = [index for index, level in enumerate(cost.levels) if tensor.name in level.tensors]
        for index, served in zip(keepers, [*keepers[1:], None], strict=True):
            words, narrow = cost.levels[index].tensors[tensor.name], widths.element[tensor.name][index]
            wide = widths.unfinished[index] if tensor is layer.output else narrow
            yield index, served, "read", words.reads * wide
            yield index, index, "write", words.fills * wide
            yield index, served, "update", words.updates * narrow
            yield index, served, "update", words.unfinished * (wide - narrow)


def _slowest(level, moved):
    """The cycles that some accesses to a level take, on the slowest of its bandwidths."""
    read, written = (sum(bits for kind, bits in moved if (kind == "read") == way) for way in (True, False))
    loads = zip(
        (read, written, read + written),
        (level.read_bandwidth, level.write_bandwidth, level.shared_bandwidth),
        strict=True,
    )
    times = [Fraction(bits) / level.word_bits / Fraction(str(rate)) for bits, rate in loads if rate]
    return math.ceil(max(times, default=0))


def cycles(accelerator, layer, mapping, cost):
    levels, transfers, traffic = accelerator.levels, defaultdict(list), defaultdict(list)
    for index, served, kind, bits in accesses(accelerator, layer, cost):
        owner = 0 if index == 0 and not levels[0].overlap else served
        waited = owner is not None and not levels[owner].overlap
        if waited:
            transfers[owner, index].append((kind, bits))
        if not (waited and owner == index):
            traffic[index].append((kind, bits))
    stalls = [
        max(_slowest(level, transfers[owner, index]) for index, level in enumerate(levels))
        for owner in range(len(levels))
    ]
    compute = accelerator.mac.cycles * math.prod(n for level in mapping.levels for _, n in level.temporal)
    busy = [_slowest(level, traffic[index]) + sum(stalls[: index + 1]) for index, level in enumerate(levels)]
    return max(compute + sum(stalls), *busy)


def energy_pj(accelerator, layer, mapping, cost):
    """For a design whose levels all have a price for a read and for a write."""
    unrolled = [math.prod(n for _, n in level.spatial_x + level.spatial_y) for level in mapping.levels]
    in_use, built = [math.prod(unrolled[:index]) for index in range(len(unrolled) + 1)], copies(accelerator)
    energy = layer.macs * accelerator.mac.energy_pj
    for index, _, kind, bits in accesses(accelerator, layer, cost):
        level = accelerator.levels[index]
        price = figure(level, f"{kind}_pj")
        charged = min(in_use[index], math.ceil(built[index] / level.cluster))
        blocks = math.ceil(bits / level.word_bits / level.block)
        energy += charged * blocks * (figure(level, "write_pj") if price is None else price)
    leaks = [*(figure(level, "leak_pj") for level in accelerator.levels), accelerator.mac.leak_pj]
    parts = zip((*accelerator.levels, accelerator.mac), leaks, in_use, built, strict=True)
    leak = sum((pj or 0) * (used if part.gated else count) for part, pj, used, count in parts)
    return energy + leak * cycles(accelerator, layer, mapping, cost)
