"""The public constructors, given the plain values that files take, work or say what is wrong."""

import contextlib
import itertools
from dataclasses import fields, replace

import pytest

import cosa_lattice as cl
from cosa_lattice.formats.native.writer import state_text

PLAIN = [
    *(None, True, 0, 2, -1, 0.5, "", "ring", "2", "0-1", "1/3", "64Gi", "mesh 1x2", "A100-40GB", "GROUP(1)"),
    *(
        [],
        [0],
        [0, 1],
        ["0-1"],
        [[0, 1]],
        [[1], [0]],
        ["GROUP(1)"],
        [None],
        [{"name": "n", "node": "n"}],
        [[[0]]],
    ),
    *(
        {},
        {"mesh": [1, 2]},
        {"cpu": "500m"},
        {"cpu": 1},
        {1: 1},
        {"rack": 1},
        {"a": {"size": 1, "offsets": [0]}},
    ),
]
NODE = cl.Node("n", 2, "A100", resources={"cpu": 4}, labels={"rack": "r"})
REQUEST = cl.Request("r", "GROUP(1)")
PROFILE = cl.Profile("p", 1, [0])


def term(made):
    return NODE, cl.Request("r", made)


def on_node(**keys):
    return cl.Node("n", 2, **keys), REQUEST


CONSTRUCTORS = [
    (
        cl.Node,
        {"name": "n", "devices": 2},
        "model topology busy resources labels mig",
        lambda n: (n, REQUEST),
    ),
    (cl.Request, {"name": "r"}, "need resources priority gang within", lambda r: (NODE, r)),
    (cl.Cluster, {"nodes": [NODE]}, "running", lambda c: (c, REQUEST)),
    (cl.Work, {"name": "w", "placements": [cl.Placement("n")]}, "unnumbered request", lambda w: (NODE, w)),
    (
        cl.Placement,
        {"node": "n", "devices": [0]},
        "share profile offset resources term part",
        lambda p: (NODE, cl.Work("w", [p]), REQUEST),
    ),
    (
        cl.Profile,
        {"name": "p", "size": 1, "offsets": [0]},
        "excludes",
        lambda p: on_node(mig=cl.Geometry([p])),
    ),
    (cl.Geometry, {"profiles": [PROFILE]}, "slots", lambda g: on_node(mig=g)),
    (cl.Topology, {"neighbours": [[1], [0]]}, "kind shape", lambda t: on_node(topology=t)),
    (cl.from_links, {"devices": 2, "links": [[0, 1]]}, "", lambda t: on_node(topology=t)),
    *((make, {"devices": 2}, "", lambda t: on_node(topology=t)) for make in (cl.ring, cl.chain, cl.full)),
    *((make, {"size": 1}, "models", term) for make in (cl.Group, cl.Singleton, cl.Array, cl.Clique)),
    (cl.Share, {"fraction": 0.5}, "models", term),
    (cl.Slice, {"profile": "1g.5gb"}, "models", term),
]


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
@pytest.mark.parametrize(
    ("make", "given", "others", "inputs"), CONSTRUCTORS, ids=[c[0].__name__ for c in CONSTRUCTORS]
)
def test_any_plain_value_gives_a_plan_or_an_input_error(make, given, others, inputs):
    plans = 0
    for argument in [*given, *others.split()]:
        for value in PLAIN:
            with contextlib.suppress(cl.InputError):
                plan = cl.allocate(*inputs(make(**given | {argument: value})), method="fifo")
                plans += bool(str(plan) and plan.to_dict() and state_text(plan.state))
    assert plans


def test_the_constructors_of_designs_and_layers_name_a_wrong_type():
    inputs = cl.load("simba", "alexnet")
    design, layer = inputs.accelerator, inputs.layers[0]
    rules = [cl.Factor("L", "temporal", "P", 2), cl.LoopOrder("L", ("P",)), cl.MinUtilisation(0.5)]
    rules += [cl.Keep("L", "weights"), cl.KeepOnly("L", ("weights",))]
    level = cl.LevelMapping("L", ("weights",), (cl.Loop("P", 2),))
    for made in (
        design,
        design.levels[1],
        design.mac,
        layer,
        layer.output,
        *rules,
        level,
        cl.Mapping((level,)),
    ):
        for field, value in itertools.product((each for each in fields(made) if each.init), PLAIN):
            with contextlib.suppress(cl.InputError):
                replace(made, **{field.name: value})
    with pytest.raises(cl.InputError, match=r"capacity_bits of a Level must be int .*not '64 KiB'"):
        cl.Level("Buffer", "64 KiB")
    with pytest.raises(cl.InputError, match=r"Loop\('K', 4\)"):
        cl.LevelMapping("L", (), [("P", 2)])
    with pytest.raises(cl.InputError, match="tensors of a KeepOnly"):
        cl.KeepOnly("L", 3)
    assert cl.Level("Buffer", 1e6, fanout=[2, 2]).usable_bits == 10**6


def test_plain_values_mean_what_they_do_in_files():
    entry = {
        "name": "n",
        "devices": 8,
        "topology": "Ring",
        "busy": 2,
        "labels": {"rack": 1},
        "mig": "a30-24gb",
    }
    assert cl.Node(**entry) == cl.load({"nodes": [entry]}).cluster.nodes[0]
    assert cl.Node(**entry).topology == cl.ring(8)
    assert cl.Request("r", ["GROUP(1)", "ARRAY(2)"]).need == (cl.Group(1), cl.Array(2))


@pytest.mark.parametrize("option", ["time_limit", "gap", "release", "method", "policy"])
def test_an_option_of_the_wrong_type_is_an_input_error(option):
    with pytest.raises(cl.InputError):
        cl.allocate(NODE, REQUEST, **{option: [1]})
