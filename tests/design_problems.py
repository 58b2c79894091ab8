"""Seeded tiny grids of designs with their networks, full of what is not monotone."""

import math
import random
from dataclasses import dataclass, replace
from itertools import product

import fusion_problems
import tiny_problems as tiny

from cosa_lattice.scheduling.data.accelerator import Accelerator, Mac, VectorUnit
from cosa_lattice.scheduling.data.constraints import CapacityShare, Factor, Keep, MinUtilisation

CLOCK_HZ = 1e9
MESHES = [
    [(1, 1), (2, 1), (3, 1), (4, 1), (6, 1)],
    [(1, 4), (2, 2), (4, 1)],
    [(1, 6), (2, 3), (3, 2), (6, 1)],
    [(1, 1), (1, 2), (2, 1), (2, 2), (3, 1), (2, 3), (1, 4), (5, 1), (3, 3), (4, 2)],
]


@dataclass(frozen=True)
class TinyGrid:
    """`varied` has the values of each level's name and field, and `networks` each weight with its layers."""

    base: Accelerator
    varied: dict
    tie: tuple
    networks: tuple

    @property
    def arguments(self):
        """The inputs of `design` or `sweep`, and their keywords."""
        plain = self.networks[0][0] == 1
        keywords = {
            "vary": {
                _name(key): [_text(key, each) for each in values] for key, values in self.varied.items()
            },
            "tie": [[_name(key) for key in self.tie]] if self.tie else (),
            "networks": [([*layers], weight) for weight, layers in self.networks[plain:]] or None,
            "jobs": 1,
        }
        return (self.base, *(self.networks[0][1] if plain else ())), keywords

    def designs(self):
        """Each design, by the texts of its values."""
        found = {}
        for places in product(*(range(len(values)) for values in self.varied.values())):
            at = dict(zip(self.varied, places, strict=True))
            if len({at[key] for key in self.tie}) <= 1:
                values = {key: self.varied[key][place] for key, place in at.items()}
                found[tuple(_text(*each) for each in values.items())] = _with_values(self.base, values)
        return found


def _name(key):
    return ".".join(key).removesuffix("_bits")


def _text(key, value):
    if key[1] == "capacity_bits":
        return f"{value / 8:g}B"
    return "unlimited" if value is None else "x".join(map(str, value)) if key[1] == "fanout" else str(value)


def _with_values(base, values):
    levels = (
        replace(level, **{field: value for (name, field), value in values.items() if name == level.name})
        for level in base.levels
    )
    lanes = values.get(("vector", "lanes"))
    return replace(
        base, levels=tuple(levels), vector=replace(base.vector, lanes=lanes) if lanes else base.vector
    )


def random_keys(rng, base, designs):
    """Some keys with their values, in any order, and those that are tied. `designs` is a range of sizes."""
    keys = [(level.name, "capacity_bits") for level in base.levels[1:]] * 3
    keys += [(level.name, "fanout") for level in base.levels] * 2
    keys += [(level.name, f"{rng.choice(['read', 'write', 'shared'])}_bandwidth") for level in base.levels]
    while True:
        varied = {}
        for key in rng.sample(keys, rng.choice([1, 2, 2, 3, 3])):
            sizes = [*rng.choice([[], [0, 4, 8, 12]]), 16, 24, 32, 48, 64, 96, 160, 320]
            values = {"capacity_bits": sizes, "fanout": rng.choice(MESHES)}.get(
                key[1], [0.5, 1, 2, 3.5, None]
            )
            varied[key] = rng.sample(values, min(len(values), rng.choice([2, 3, 3, 4, 5])))
        tie = tuple(rng.sample(list(varied), 2)) if len(varied) > 1 and rng.random() < 0.25 else ()
        varied |= {key: varied[key][: min(len(varied[each]) for each in tie)] for key in tie}
        if math.prod(len(values) for key, values in varied.items() if key not in tie[1:]) in designs:
            return varied, tie


def with_prices(rng, base, varied):
    """The design with areas and a clock. Its prices follow its sizes in any direction, or not at all."""

    def priced(level):
        level = replace(level, area_um2=rng.choice([None, 10, 35, 200]))
        sizes = {*varied.get((level.name, "capacity_bits"), ()), level.capacity_bits}
        if level.capacity_bits and rng.random() < 0.65:
            sheet = [bits for bits in sorted(sizes) if bits == max(sizes) or rng.random() < 0.8]
            return tiny.with_a_data_sheet(rng, level, sheet)
        return replace(level, read_pj=None, write_pj=None) if rng.random() < 0.2 else level

    for change in (tiny.with_leakage, tiny.with_stalls):
        base = change(rng, base) if rng.random() < 0.45 else base
    mac = replace(base.mac, area_um2=rng.choice([5, 20, 100]))
    return replace(base, levels=tuple(map(priced, base.levels)), mac=mac, clock_hz=CLOCK_HZ)


def random_rules(rng, levels, layers):
    rules = [tiny.random_constraint(rng, levels, rng.choice(layers)) for _ in range(rng.choice([0, 0, 1, 2]))]
    rules += [MinUtilisation(rng.choice([0.3, 0.5, 0.75, 1]))] * (rng.random() < 0.25)
    rules += [CapacityShare(levels[-1].name, rng.choice("ABC"), rng.choice([0.3, 0.5]))] * (
        rng.random() < 0.2
    )
    if rng.random() < 0.2:
        name, size = rng.choice(list(rng.choice(layers).sizes.items()))
        relation = rng.choice(["=", "=", ">="])
        rules.append(Factor(rng.choice(levels).name, "spatial", name, rng.choice([2, 4, size]), relation))
    return rules


def random_networks(rng, layers):
    """The layers as one network, or as several with weights, which may share a layer."""
    if rng.random() < 0.6:
        return ((1, tuple(layers)),)
    cut, weights = rng.randrange(len(layers)), [1, 1, 3, 0.5, 0.1, 1.1, 40]
    parts = layers[: cut + rng.choice([0, 1])], layers[cut:]
    return tuple((rng.choice(weights), tuple(part)) for part in parts if part)


def small_layer(rng, name):
    layer = tiny.random_layer(rng)
    sizes = {each: min(size, rng.choice([1, 2, 3, 4, 6, 12])) for each, size in layer.sizes.items()}
    return replace(layer, name=name, sizes=sizes, count=rng.choice([1, 1, 2, 7]))


def is_listable(grid, layers, most_mappings):
    left = most_mappings
    for design, layer in product(grid.designs().values(), layers):
        if (left := left - tiny.tilings(design, layer)) < 0:
            return False
    return left < 0.7 * most_mappings


def some_design_runs(grid, layers):
    designs = grid.designs().values()
    return any(all(any(tiny.every_mapping(design, layer)) for layer in layers) for design in designs)


def random_grid(seed, most_mappings=3000, most_designs=36):
    """The first grid drawn from this seed whose mappings, on all its designs, are few enough to list."""
    rng = random.Random(f"grid {seed}")
    count, least_designs = rng.choice([1, 2, 2, 3]), min(rng.choice([2, 6, 9, 12]), most_designs // 2)
    designs, hopeless = range(least_designs, most_designs + 1), rng.random() < 0.1
    depth = rng.choice([2, 2, 3])
    while True:
        layers = [small_layer(rng, f"layer{index}") for index in range(count)]
        levels = tuple(tiny.random_level(rng, index) for index in range(depth))
        free = rng.choice([0, 0.3, 1])
        keeps = [
            Keep(level.name, name, rng.random() < 0.5)
            for level in levels[1:]
            for name in "ABC"
            if rng.random() >= free
        ]
        if rng.random() < 0.12 and len(layers[0].tensors) == 3:
            layers[0], levels, keeps = tiny.with_a_home_on_chip(rng, layers[0], levels, keeps)
        mac = Mac(energy_pj=rng.choice([0.1, 1.0]), cycles=rng.choice([1, 1, 1, 3]))
        rules = (*keeps, *random_rules(rng, levels, layers))
        base = Accelerator("tiny", levels, mac, rules, span_mesh=rng.random() < 0.5)
        base = tiny.with_wide_sums(rng, base) if rng.random() < 0.3 else base
        varied, tie = random_keys(rng, base, designs)
        grid = TinyGrid(with_prices(rng, base, varied), varied, tie, random_networks(rng, layers))
        if is_listable(grid, layers, most_mappings) and (hopeless or some_design_runs(grid, layers)):
            return grid


def random_graph_grid(seed):
    """A grid whose one network is a graph that can be fused, perhaps with a vector unit."""
    rng = random.Random(f"graph {seed}")
    base, graph, _ = fusion_problems.random_problem(rng, 150)
    varied, tie = random_keys(rng, base, range(3, 7))
    base = with_prices(rng, base, varied)
    if rng.random() < 0.5:
        base = replace(base, vector=VectorUnit(rng.choice([1, 4]), 0.3, 15, rng.choice([None, 0.5])))
        varied |= {("vector", "lanes"): [1, 8]} if rng.random() < 0.4 else {}
    if rng.random() < 0.3:
        meshes = {(rng.choice(base.levels[1:]).name, "fanout"): rng.choice(MESHES[1:3])}
        base, varied, tie = replace(base, span_mesh=False), meshes, ()
    return TinyGrid(base, varied, tie, ((rng.choice([1, 1, 3]), (graph,)),))
