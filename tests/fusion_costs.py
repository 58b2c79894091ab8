"""Prices what a replay counted, and holds a fused result against it."""

import math
from collections import Counter, defaultdict
from fractions import Fraction

import pytest
from fusion_hardware import (
    cycles_of,
    leak_pj,
    mac_pj,
    operations,
    price,
    route,
    route_of_transfer,
    vector_figures,
)
from fusion_replay import Replay
from fusion_rules import padded_shape, settings_of

from cosa_lattice.scheduling.data.widths import exact


def moves_of(replay, place):
    """By level, each (kind, words, bits, instances, route) that counts against one layer."""
    network, moves = replay.network, defaultdict(list)

    def transfer(use, level, kind, words):
        bits = math.ceil(words * network.bits(use, level))
        moves[level].append((kind, words, bits, 1, route_of_transfer(network, level, kind)))

    def fetch(use, words):
        transfer(use, 0, "read", words)
        if network.passes_buffer(use):
            transfer(use, network.buffer, "fill", words)

    loads, output = replay.loads(), network.uses[place][-1]
    for use in network.uses[place]:
        if use in loads:
            fetch(use, loads[use])
        if counted := replay.words.get(use):
            if network.passes_buffer(use):
                transfer(use, network.buffer, "update" if use is output else "read", counted.total())
            if use is output:
                transfer(use, 0, "update", counted["streamed"])
            else:
                fetch(use, counted["streamed"])
        elif use.kind != "add":
            for level in replay.tiles[place].keepers(use.tensor):
                moves[level] += _mapped_moves(replay, use, level)
    if output.name in replay.stored and any(
        c.name == output.name and c.loaded_at is None for c in replay.copies
    ):
        transfer(output, 0, "update", math.prod(network.shapes[output.name]))
    return moves


def _widths(network, use, level):
    """The bits of an element, and of one that is still to be added to."""
    bits = network.bits(use, level)
    return bits, exact(network.spaces[use.place].widths.unfinished[level]) if use.kind == "write" else bits


def _mapped_moves(replay, use, level):
    instances, reads, fills, updates, unfinished = replay.tiles[use.place].totals(use.tensor, level)
    bits, wide = _widths(replay.network, use, level)
    served = next((below for below in replay.tiles[use.place].keepers(use.tensor) if below > level), None)
    moves = [
        ("read", reads, reads * wide, served),
        ("fill", fills, fills * wide, level),
        ("update", updates, updates * bits, served),
        ("update", 0, unfinished * (wide - bits), served),
    ]
    design = replay.network.accelerator
    return [
        (kind, words, moved, instances, route(design, level, to, kind)) for kind, words, moved, to in moves
    ]


def figures_of(replay, place):
    """For each level, one instance's words of each kind and the level's energy; the cycles; other energy."""
    design, tiles, moves = replay.network.accelerator, replay.tiles.get(place), moves_of(replay, place)
    levels, by_route = [], Counter()
    for index, level in enumerate(design.levels):
        prices = {kind: price(design, index, kind) for kind in ("read", "fill", "update")}
        words, energy = dict.fromkeys(prices, 0), 0
        for kind, count, moved, instances, own_route in moves[index]:
            words[kind] += count
            by_route[own_route] += moved
            charged = min(instances, math.ceil(design.instances(index) / level.cluster))
            energy += charged * prices[kind] * math.ceil(Fraction(moved, level.block * level.word_bits))
        levels.append((*words.values(), pytest.approx(energy, rel=1e-9)))
    vector_pj, vector_cycles = vector_figures(design, operations(replay.network, place))
    cycles = cycles_of(design, max(vector_cycles, tiles.cycles * design.mac.cycles if tiles else 0), by_route)
    leakage = cycles * leak_pj(replay.network, tiles and tiles.mapping)
    return levels, cycles, (tiles.macs * mac_pj(design) if tiles else 0) + vector_pj + leakage


def tile_bits(replay, place, level):
    """What a layer takes of a level: the tiles that it streams, and the wider sums that it pins."""
    tiles, total = replay.tiles.get(place), 0
    for use in (use for use in replay.network.uses[place] if tiles and use.kind != "add"):
        if level in tiles.keepers(use.tensor)[1:]:
            bits, wide = _widths(replay.network, use, level)
            total += tiles.tile_words[use.tensor.name, level] * (
                wide if tiles.totals(use.tensor, level)[4] else bits
            )
        elif use.kind == "write" and level == replay.network.buffer == tiles.keepers(use.tensor)[0]:
            bits, wide = _widths(replay.network, use, level)
            in_one_step = all(tiles.sizes[name] == tiles.layer.sizes[name] for name in tiles.layer.summed)
            if in_one_step and tiles.totals(use.tensor, level)[4]:
                total += use.tensor.words(tiles.sizes) * (wide - bits)
    return total


def check_against_replay(network, result):
    """Raises `AssertionError` unless a result's plan computes the network, fits, and costs what it says."""
    equal, skewed = Replay(network, result.groups), Replay(network, result.groups, symmetric=True)
    costs = {name: layer.cost for layer in result.layers for name in layer.names}
    energy = cycles = 0
    for place, name in enumerate(network.names):
        cost, (levels, own_cycles, other_pj) = costs[name], figures_of(equal, place)
        for counted, level in zip(levels, cost.levels, strict=True):
            said = [
                sum(getattr(each, kind) for each in level.tensors.values())
                for kind in ("reads", "fills", "updates")
            ]
            assert (*said, level.energy_pj) == counted, f"{name} at {level.name} has {counted}, not {level}"
        assert cost.cycles == own_cycles, f"{name} takes {own_cycles} cycles, not {cost.cycles}"
        own_energy = other_pj + sum(each[3].expected for each in levels)
        energy += own_energy * network.layers[place].count
        cycles += own_cycles * network.layers[place].count
    assert (result.energy_pj, result.cycles) == (pytest.approx(energy, rel=1e-9), cycles), (
        "the totals are wrong"
    )
    # Beside a window with no padding, moving another's padding to the top would change which rows they share.
    uneven = any(loop.is_uneven for setting in settings_of(network, result.groups) for loop in setting.loops)
    for replay in [skewed] if uneven else [equal, skewed]:
        _check_room(replay, equal, result.contents, costs)
    assert skewed.stored == equal.stored
    _check_skewed_loads(equal, skewed)


def _check_room(replay, equal, contents, costs):
    """No word that is still needed lacks its room, so none is evicted before its last use."""
    network = replay.network
    streamed = [
        [tile_bits(equal, p, at) for at in range(len(network.accelerator.levels))] for p in range(len(costs))
    ]
    for now, place in enumerate(replay.runs):
        name, live = network.names[place], replay.live_bits(now)
        for tensor, bits in live.items():
            has = contents[name].get(tensor, 0)
            assert bits <= has, f"while {name} runs, {tensor} needs {bits} bits and has {has}"
        for index, level in enumerate(network.accelerator.levels[1:], 1):
            needed = streamed[place][index] + sum(contents[name].values()) * (index == network.buffer)
            said = costs[name].levels[index].used_bits
            assert needed <= said, f"{name} needs {needed} bits of {level.name}, not {said}"
            assert level.usable_bits is None or said <= level.usable_bits, f"{name} overfills {level.name}"


def _check_skewed_loads(equal, skewed):
    """A lag loads no word more often, but for what each of the further steps loads again."""

    def by_tensor(replay):
        words = defaultdict(int)
        for copy in (copy for copy in replay.copies if copy.loaded_at is not None):
            words[copy.name] += len(copy.lives)
        return words

    counted = defaultdict(int)
    for use, words in equal.loads().items():
        counted[use.name] += words
    for name, words in by_tensor(skewed).items():
        if counted[name] <= math.prod(padded_shape(equal.network, name)) or len(skewed.runs) == len(
            equal.runs
        ):
            assert words <= counted[name], f"{words} words of {name} are loaded, not {counted[name]}"
