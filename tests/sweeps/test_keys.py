"""What enters the key of a solve, and what may change in the code without changing a key."""

from dataclasses import dataclass, field, fields, make_dataclass, replace

import pytest
from command_line import CHIP, product
from sweeping import LAYERS, sweep

import cosa_lattice as cl
from cosa_lattice.scheduling.data.accelerator import Macro, VectorUnit
from cosa_lattice.scheduling.data.constraints import Keep, KeepOnly
from cosa_lattice.scheduling.data.graph import Edge, Link
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.sweeps import canonical, keys


@dataclass(frozen=True)
class Banked(cl.Level):
    banks: int = 4
    ecc: bool = False


class Named(cl.Workload):
    pass


def test_all_that_decides_a_result_is_part_of_its_key():
    loaded = cl.load(CHIP, {"layers": [product("a", 2, 3, 4)]})
    chip, (layer,), options = loaded.accelerator, loaded.layers, Options()
    dram, buffer = chip.levels
    odd = {"name": "Other", "fanout": (2, 2), "dram": True, "tensor_bits": {"A": 4}}
    odd |= {"gated": True, "overlap": False, "macros": (Macro(2**20, leak_pj=3),)}
    deciding = [each.name for each in fields(buffer) if each.name != "area_um2"]
    levels = [replace(buffer, **{key: odd.get(key, 7)}) for key in deciding]
    macs = [
        replace(chip.mac, **{key: 7}) for key in ("word_bits", "energy_pj", "cycles", "sum_bits", "leak_pj")
    ]
    rules = [Keep("Buffer", "A"), Keep("Buffer", "A", kept=False), KeepOnly("Buffer", ())]
    chips = [
        chip,
        replace(chip, span_mesh=False),
        replace(chip, technology="22nm"),
        replace(chip, technology="45nm"),
        replace(chip, mac=replace(chip.mac, gated=True)),
        *(replace(chip, vector=unit) for unit in (VectorUnit(2), VectorUnit(4), VectorUnit(2, leak_pj=1))),
        *(replace(chip, levels=(dram, level)) for level in (*levels, replace(buffer, update_pj=0))),
        *(replace(chip, mac=mac) for mac in macs),
        *(replace(chip, constraints=(rule,)) for rule in rules),
    ]
    assert len(set(map(keys.accelerator_digest, chips))) == len(chips)
    layers = [
        layer,
        replace(layer, sizes={"m": 2, "n": 4, "k": 3}),
        replace(layer, inputs=layer.inputs[::-1]),
        replace(layer, output=replace(layer.output, bits=32)),
        replace(layer, output=replace(layer.output, axes=((("m", 2),), (("n", 1),)))),
    ]
    odd = {"objective": "energy", "gap": 0, "weights": (1, 1, 1), "pad": True, "pareto": True}
    all_options = [
        options,
        *(replace(options, **{each.name: odd.get(each.name, 7)}) for each in fields(options)),
    ]
    digests = {keys.layer_digest(each, own) for each in layers for own in all_options}
    assert len(digests) == len(layers) * len(all_options)
    assert keys.layer_digest(layer, Options(gap=0.01)) == keys.layer_digest(layer, options)


def test_areas_and_the_clock_are_no_part_of_a_key_except_through_leakage():
    chip = replace(cl.load(CHIP).accelerator, vector=VectorUnit(2))
    dram, buffer = chip.levels
    alike = [
        replace(chip, clock_hz=2e9),
        replace(chip, levels=(dram, replace(buffer, area_um2=7))),
        replace(chip, levels=(dram, replace(buffer, macros=(Macro(2**20, area_um2=7),)))),
        replace(chip, mac=replace(chip.mac, area_um2=7), vector=VectorUnit(2, area_um2=7)),
    ]
    assert set(map(keys.accelerator_digest, alike)) == {keys.accelerator_digest(chip)}
    # A table gives a leak as power, so the energy that leaks in a cycle follows the clock.
    slow, fast = (replace(chip, technology="22nm", clock_hz=hz) for hz in (1e9, 2e9))
    assert keys.accelerator_digest(slow) != keys.accelerator_digest(fast)


def test_all_that_decides_a_fused_plan_is_part_of_its_key():
    graph = cl.load({"layers": [product("a", 2, 2, 2), product("b", 2, 2, 2)]}).graph
    first, second = graph.nodes
    seconds = [
        second,
        replace(second, edges=(Edge("a", second.layer.inputs[0].name),)),
        replace(second, edges=(Edge("a", second.layer.inputs[0].name, (Link(0, 1, 0, 1, 2),)),)),
        replace(second, stored=True),
        replace(second, layer=replace(second.layer, sizes={"m": 2, "n": 2, "k": 4})),
    ]
    digests = {
        keys.graph_digest(replace(graph, nodes=(first, each)), options, online_softmax)
        for each in seconds
        for options in (Options(), Options(gap=0.01), Options("energy"), Options(time_limit=5))
        for online_softmax in (False, True)
    }
    assert len(digests) == len(seconds) * 3 * 2


def test_subclasses_and_fronts_have_the_keys_that_release_0_1_0_gave_them():
    chip = cl.Accelerator("a", (Banked("Buffer", 64),))
    parts = ("a", {"p": 4}, (cl.Tensor("I", ((("p", 1),),)),), cl.Tensor("O", ((("p", 1),),)))
    assert keys.accelerator_digest(chip).startswith("4fd97661784b7bd5")
    assert keys.layer_digest(Named(*parts), Options()).startswith("ea512c87950c3d69")
    assert keys.layer_digest(cl.Workload(*parts), Options(pareto=True)).startswith("5ff433cc689acf68")


def test_a_subclass_shares_no_solve_with_its_base():
    chip = cl.load(CHIP).accelerator
    banked = replace(chip, levels=(chip.levels[0], Banked(**vars(chip.levels[1]))))
    results = [sweep(each, LAYERS, vary="Buffer.fanout=2") for each in (chip, banked, banked)]
    assert [result.solved for result in results] == [2, 2, 0]


@pytest.fixture
def later_mac(monkeypatch):
    """`Mac` as a later version might have it: renamed, with one field renamed and three added."""
    kept = [("name", str, "MAC"), ("word_bits", int, 8), ("energy_pj", float, None), ("latency", int, 1)]
    added = [("area", float, 2.5), ("gated", bool, True), ("modes", dict, field(default_factory=dict))]
    later = make_dataclass("Multiplier", kept + added)
    tag, attributes = canonical._STORED_AS[cl.Mac]
    monkeypatch.setitem(canonical._STORED_AS, later, (tag, attributes | {"cycles": "latency"}))
    return later


def test_renames_and_new_fields_keep_old_keys(later_mac):
    assert canonical.canonical(later_mac(latency=2)) == canonical.canonical(cl.Mac(cycles=2))


def test_a_new_field_enters_the_key_wherever_it_is_set(later_mac):
    changes = [{}, {"area": 3}, {"area": None}, {"area": 0}, {"gated": False}, {"modes": {"int4": 2}}]
    assert len({keys.digest(canonical.canonical(later_mac(**each))) for each in changes}) == len(changes)
