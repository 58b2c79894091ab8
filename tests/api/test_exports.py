"""A program needs no name but those of `cosa_lattice` itself."""

import ast
import inspect
import sys
from dataclasses import fields, is_dataclass
from fractions import Fraction
from pathlib import Path
from typing import get_args, get_origin

import pulp
import pytest

import cosa_lattice as cl

EXPORTS = {name: getattr(cl, name) for name in cl.__all__}
# Only the `formulate_` functions build these.
NOT_BUILT_BY_USERS = (
    cl.AllocationModel,
    cl.ScheduleModel,
    cl.CosaModel,
    cl.TrueCostModel,
    cl.FusionModel,
    cl.DesignModel,
)


def annotations_of(thing):
    """(owner, annotation) for a function's parameters and result, or for what a class is built from."""
    if is_dataclass(thing) or hasattr(thing, "_fields"):
        names = [field.name for field in fields(thing)] if is_dataclass(thing) else thing._fields
        own = ((base, inspect.get_annotations(base)) for base in thing.__mro__)
        return [(base, each[name]) for base, each in own for name in names if name in each]
    function = thing.__init__ if inspect.isclass(thing) else thing
    return [(thing, each) for each in getattr(function, "__annotations__", {}).values()]


def classes_in(annotation, owner):
    annotation = getattr(annotation, "__forward_arg__", annotation)
    if isinstance(annotation, str):
        # A module that imports a name for type checkers alone does not have it.
        annotation = eval(
            annotation, {**EXPORTS, "pulp": pulp, "Axes": object, **vars(sys.modules[owner.__module__])}
        )
    pending = [annotation]
    while pending:
        each = pending.pop()
        pending += each if isinstance(each, list) else [*get_args(each), *filter(None, [get_origin(each)])]
        if inspect.isclass(each) and each.__module__.startswith("cosa_lattice"):
            yield each


def unexported(things):
    found = (
        kind for thing in things for owner, each in annotations_of(thing) for kind in classes_in(each, owner)
    )
    return {kind.__name__ for kind in found if kind not in EXPORTS.values()}


def test_every_type_that_a_public_class_or_function_takes_is_exported():
    missing = unexported(each for each in EXPORTS.values() if each not in NOT_BUILT_BY_USERS)
    assert missing <= {"EditableModel"}  # the base of those


@pytest.mark.parametrize(
    ("name", "taker"), [("Loop", cl.LevelMapping), ("Split", cl.Accelerator), ("Plan", cl.allocate)]
)
def test_a_missing_export_is_noticed(name, taker, monkeypatch):
    monkeypatch.delitem(EXPORTS, name)
    assert unexported([taker]) == {name}


def test_type_checkers_see_the_same_names():
    imports = (
        node
        for node in ast.walk(ast.parse(Path(cl.__file__).read_text()))
        if isinstance(node, ast.ImportFrom)
    )
    seen = {each.asname: node.module for node in imports for each in node.names if each.asname}
    assert seen == {name: f"cosa_lattice.{module}" for name, module in cl._MODULE_OF.items()}


@pytest.mark.parametrize(
    ("topology", "links"),
    [
        (cl.ring(4), {(0, 1), (1, 2), (2, 3), (0, 3)}),
        (cl.chain(3), {(0, 1), (1, 2)}),
        (cl.full(3), {(0, 1), (0, 2), (1, 2)}),
        (cl.mesh(2, 2), {(0, 1), (2, 3), (0, 2), (1, 3)}),
        (cl.torus(1, 3), {(0, 1), (1, 2), (0, 2)}),
        (cl.from_links(4, [(2, 0)]), {(0, 2)}),
    ],
)
def test_topologies(topology, links):
    assert isinstance(topology, cl.Topology) and set(topology.links) == links


def test_a_cluster_and_its_requests():
    halves = cl.Geometry((cl.Profile("half", 1, (0, 1)),), slots=2)
    cluster = cl.Cluster(
        nodes=(
            cl.Node("ring", 4, "MAIA", cl.ring(4)),
            cl.Node("pairs", 4, "V100", cl.from_links(4, [(0, 2), (1, 3)])),
            cl.Node("sliced", 1, "Halved", mig=halves),
            cl.Node("spare", 3, "T4"),
        ),
        running=(
            cl.Work("old", (cl.Placement("ring", (1,)), cl.Placement("pairs", (0,)))),
            cl.Work("small", (cl.Placement("sliced", (0,), profile="half", offset=0),)),
        ),
    )
    needs = {
        "path": (cl.Array(3, models=("MAIA",)),),
        "pair": (cl.Clique(2, models=("V100",)),),
        "share": (cl.Share(Fraction(1, 2), models=("V100",)),),
        "slice": (cl.Slice("half"),),
        "rest": (cl.Group(2, models=("T4",)), cl.Singleton(1, models=("T4",))),
    }
    plan = cl.allocate(cluster, [cl.Request(name, need) for name, need in needs.items()])
    path, pair, share, piece, _ = (decision.placements[0] for decision in plan.requests)
    assert plan.served == 5
    assert path.devices in ((2, 3, 0), (0, 3, 2))
    assert (set(pair.devices), share.devices, piece.offset) == ({1, 3}, (2,), 1)


def test_an_accelerator_with_constraints_and_a_mapping():
    m, n, k = ((((name, 1),),) for name in "mnk")
    layer = cl.Workload(
        "product",
        {"m": 4, "n": 4, "k": 2},
        (cl.Tensor("A", m + k), cl.Tensor("B", k + n)),
        cl.Tensor("C", m + n),
    )
    levels = (cl.Level("DRAM"), cl.Level("Buffer", 8 * 64, fanout=(4, 2)), cl.Level("Registers", 8 * 4))
    constraints = (
        cl.Factor("Buffer", "spatial", "m", 4),
        cl.Factor("Buffer", "spatial", "n", 2),
        cl.Split("Buffer", ("m", "n"), 1),
        cl.MinUtilisation(1),
        cl.Factor("Registers", "temporal", "k", None),
        cl.LoopOrder("Registers", ("k",)),
        cl.KeepOnly("Registers", ("C",)),
        cl.Keep("Buffer", "A"),
        cl.Keep("Buffer", "C", kept=False),
        cl.CapacityShare("Buffer", "A", 0.125),
    )
    chip = cl.Accelerator("chip", levels, cl.Mac(energy_pj=1), constraints)
    best = cl.schedule(chip, layer).layers[0]
    _, buffer, registers = best.mapping.levels
    assert (buffer.spatial, registers.keeps, best.cost.cycles) == ({"m": 4, "n": 2}, ("C",), 4)

    def keeping(*kept):
        return cl.Mapping(
            (
                cl.LevelMapping("DRAM", ("A", "B", "C"), (cl.Loop("n", 2),)),
                cl.LevelMapping("Buffer", kept, spatial_x=(cl.Loop("m", 4),), spatial_y=(cl.Loop("n", 2),)),
                cl.LevelMapping("Registers", ("C",), (cl.Loop("k", 2),)),
            )
        )

    obedient, other = (cl.evaluate(chip, layer, keeping(kept)).layers[0] for kept in "AB")
    assert (obedient.cost.cycles, obedient.notes) == (4, ())
    assert "Buffer keeps A" in other.notes[0]
