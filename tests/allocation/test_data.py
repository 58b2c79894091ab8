"""The parser of needs, the objects that check themselves, and the checker."""

import random
from dataclasses import replace
from fractions import Fraction

import pytest
from allocation_oracle import random_case

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.need_syntax import need_text, parse_need
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node import topology
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.terms import Array, Group, Share, Singleton, Slice
from cosa_lattice.allocation.plan.check import Checker, IllegalPlan
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.errors import InputError, InputWarning, Origin


@pytest.mark.parametrize(
    ("text", "need"),
    [
        ("", ()),
        (" group ( V100 | A100 , 2 ) ,Array(3), ", (Group(2, models=("A100", "V100")), Array(3))),
        ("MAIA * 3", (Singleton(3, models=("MAIA",)),)),
        ("SHARE(.1), SHARE(T4,1/3)", (Share(Fraction(1, 10)), Share(Fraction(1, 3), models=("T4",)))),
        ("SLICE(3G.20GB)", (Slice("3g.20gb"),)),
    ],
)
def test_needs_are_read(text, need):
    assert parse_need(text) == need


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("GROUP(MAIA", "quote"),
        ("GRUOP(2)", "did you mean GROUP"),
        ("GROUP(0)", "from 1"),
        ("GROUP(0.5)", "use SHARE"),
        ("SHARE(1.5)", "at most 1"),
        ("SHARE(0,5)", "SHARE\\(0.25\\)"),
        ("SHARE(1/0)", "needs a fraction"),
        ("GROUP(A,B,2)", "V100\\|A100"),
    ],
)
def test_bad_needs_say_what_would_be_right(text, words):
    with pytest.raises(InputError, match=f"batch.yaml:3: .*{words}"):
        parse_need(text, Origin("batch.yaml", 3))


def test_any_text_is_a_need_that_prints_back_or_an_input_error():
    chance = random.Random(0)
    words = [
        "GROUP(",
        "SHARE(",
        "SLICE(",
        "ARRAY(",
        ")",
        ")",
        ",",
        "|",
        "*",
        "/",
        ".",
        "0",
        "1",
        "25",
        "e-",
        "x",
        " ",
        "\0",
        "²",
    ]
    read = 0
    for _ in range(20_000):
        try:
            need = parse_need("".join(chance.choices(words, k=chance.randint(1, 6))))
        except InputError:
            continue
        read += bool(need)
        assert parse_need(need_text(need)) == need
    assert read > 50


def test_needs_of_every_kind_print_back():
    for seed in range(50):
        assert all(parse_need(need_text(request.need)) == request.need for request in random_case(seed)[1])


def test_grids():
    assert topology.mesh(2, 3).links == ((0, 1), (0, 3), (1, 2), (1, 4), (2, 5), (3, 4), (4, 5))
    assert {len(near) for near in topology.torus(3, 4, 5).neighbours} == {6}
    assert topology.torus(8) == topology.ring(8)


GPU = Node("gpu", 2, "A100", resources={"cpu": 4})


def running(*placements):
    return Cluster([GPU], [Work(f"w{index}", (placement,)) for index, placement in enumerate(placements)])


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: topology.from_links(2, [(0, 2)]), "devices are 0 to 1"),
        (lambda: Node("n", 2, busy=(2,)), "devices are 0 to 1"),
        (lambda: Node("n", resources={"cpu": float("nan")}), "must be a number"),
        (lambda: Cluster([GPU, GPU]), "duplicate node name"),
        (lambda: running(Placement("gpv")), "did you mean gpu"),
        (lambda: running(Placement("gpu", (0,)), Placement("gpu", (0,), share=0.1)), "over-committed"),
        (lambda: running(*[Placement("gpu", (0,), share=0.4)] * 3), "add up to 1.2"),
        (lambda: running(*[Placement("gpu", (0,), profile="1g.5gb", offset=1)] * 2), "overlaps"),
        (lambda: running(Placement("gpu", (0,), profile="3g.20gb", offset=2)), "starts at one of"),
        (lambda: running(Placement("gpu", resources={"cpu": 5})), "cpu is over-committed"),
        (lambda: Cluster([GPU], [Work("w", (Placement("gpu"),), "GROUP(3)")]), "over-committed"),
        (lambda: allocate(running(), [Request("r")] * 2), "duplicate request name"),
        (lambda: allocate(running(Placement("gpu")), [Request("w0")]), "name of running work"),
        (lambda: allocate(running(), [], policy="most"), "choose from count"),
    ],
)
def test_bad_input(build, words):
    with pytest.raises(InputError, match=words):
        build()


def test_an_absent_model_among_several_is_a_warning():
    with pytest.warns(InputWarning, match="V100"):
        assert allocate(running(), [Request("r", "GROUP(a100|V100,1)")]).served == 1


def test_unnumbered_work_is_packed_as_a_whole():
    needs = ["SLICE(3g.20gb)", "GROUP(1)", "SLICE(4g.20gb)"]
    cluster = Cluster([GPU], [Work(need, (Placement("gpu", resources={"cpu": 1}),), need) for need in needs])
    assert [work.placements[0].offset for work in cluster.running] == [4, None, 0]
    assert cluster.ledgers()["gpu"].resources == {"cpu": 1}


LEGAL = [Placement("a", (0, 1), resources={"cpu": 1}), Placement("b", (0,), share=Fraction(1, 2), term=1)]


@pytest.mark.parametrize(
    ("index", "change", "words"),
    [
        (0, {"devices": (0, 2)}, "not linked"),
        (0, {"devices": (0,)}, "number of devices"),
        (0, {"devices": (0, 3)}, "over-committed"),
        (0, {"resources": {}}, "wrong resources"),
        (0, {"node": "b", "devices": (1, 2)}, "not a node of its models"),
        (1, {"share": Fraction(1, 4)}, "wrong part"),
        (1, {"node": "c"}, "within one rack"),
        (1, {"part": 1}, "served whole"),
    ],
)
def test_the_checker_refuses(index, change, words):
    nodes = [
        Node(name, 4, model, topology.ring(4), (3,), {"cpu": 1}, {"rack": rack})
        for name, model, rack in ["axe", "bye", "cyw"]
    ]
    requests = [Request("r", "ARRAY(x,2), SHARE(0.5)", {"cpu": 1}, within="rack")]
    checker = Checker(Cluster(nodes), requests)
    checker.check([LEGAL])
    broken = [
        replace(placement, **change) if place == index else placement for place, placement in enumerate(LEGAL)
    ]
    with pytest.raises(IllegalPlan, match=words):
        checker.check([broken])
    checker.check([LEGAL])


def test_one_thing_may_stand_for_a_list_of_one_and_a_wrong_type_is_named():
    assert Group(2, models="A100").models == ("A100",)
    assert Cluster(Node("n", 2)) == Cluster([Node("n", 2)])
    assert allocate(Cluster(Node("n", 2)), [Request("r", "GROUP(1)", within="")]).served == 1
    assert topology.mesh([2, 2]) == topology.mesh(2, 2)
    with pytest.raises(InputError, match="a side of a mesh"):
        topology.mesh("2x2")
    with pytest.raises(InputError, match="mig of node n"):
        Node("n", 1, mig="A100-41GB")
