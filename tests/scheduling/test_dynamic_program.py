"""The dynamic program by itself: its bounds, dominance rules and limits, and what it leaves to the tree."""

import math
import random
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from fake_clock import call_clock, fake_clock
from fuzz import proofs
from fuzz.engines import NOISE, by_dynamic_program, by_tree, check_paths, check_proof
from tiny_problems import every_cost, tensor

import cosa_lattice as cl
from cosa_lattice.scheduling.cost.offsets import distinct_offsets
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac
from cosa_lattice.scheduling.data.constraints import Factor, Keep, KeepOnly, LoopOrder
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.dynamic_program import states as states_module
from cosa_lattice.scheduling.dynamic_program.nest import Nest, covers
from cosa_lattice.scheduling.dynamic_program.states import States
from cosa_lattice.scheduling.fusion.search.solves import MemberSolve
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search import beam_search, least_cost, tree_search
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.solve import schedule_layer
from cosa_lattice.stopping import Deadline, IterationLimit

EDP = Goal("edp")
EVERY_TENSOR = ("In", "W", "Out")


def chip(*buffers, rules=(), **outermost):
    """DRAM above buffers of (words, fan-out), each a fifth of the price of the one before."""
    levels = (
        Level(f"L{i}", 8 * words, fanout=mesh, read_pj=100 / 5**i, write_pj=100 / 5**i)
        for i, (words, mesh) in enumerate(buffers, 1)
    )
    dram = Level("L0", read_pj=100, write_pj=100, **outermost)
    return Accelerator("chip", (dram, *levels), constraints=tuple(rules))


def product(m, n, k):
    inputs = tensor("In", "M", "K"), tensor("W", "K", "N")
    return Workload("product", {"M": m, "N": n, "K": k}, inputs, tensor("Out", "M", "N"))


def filtered(outputs, taps, stride=1):
    inputs = tensor("In", {"P": stride, "R": 1}), tensor("W", "R")
    return Workload("filter", {"P": outputs, "R": taps}, inputs, tensor("Out", "P"))


@pytest.fixture
def without_tree(monkeypatch):
    monkeypatch.setattr(tree_search, "search_tree", lambda *_: pytest.fail("it needed the solver"))


@pytest.mark.parametrize(
    ("design", "layer"),
    [
        (chip((9, (2, 1)), (3, (1, 1)), rules=[KeepOnly("L1", EVERY_TENSOR)]), product(4, 2, 2)),
        (chip((7, (1, 1))), filtered(12, 3)),
        (chip((5, (2, 1)), rules=[KeepOnly("L1", ("In",))], fanout=(2, 1)), filtered(8, 4)),
        (chip((8, (4, 1))), filtered(6, 4, stride=2)),
        (
            chip((6, (1, 1)), rules=[LoopOrder("L0", ("R",)), Factor("L1", "temporal", "P", 2)]),
            filtered(8, 4),
        ),
    ],
    ids=["stationary", "slide", "slide past a fan-out", "tiles that coincide", "constraints"],
)
@pytest.mark.parametrize("goal", [EDP, Goal("energy"), Goal("latency")], ids=lambda goal: goal.objective)
def test_it_proves_the_enumerated_optimum(design, layer, goal):
    best = min(goal.value_of(*cost) for cost in every_cost(design, layer))
    proof = by_dynamic_program(Mapspace(design, layer), goal, gap=0)
    assert proof.closed
    assert (goal.value(proof.best.cost), proof.bound) == pytest.approx((best, best), rel=1e-9)


@pytest.mark.parametrize("seed", range(100))
def test_the_dominance_rules_lose_no_optimum(seed):
    space = proofs.cramped_space(random.Random(f"dominance {seed}"))
    with proofs.without_dominance():
        best = by_dynamic_program(space, EDP, 0).best
    for widths in ([1], [math.inf]):
        check_proof(
            space, EDP, 0, by_dynamic_program(space, EDP, 0, widths), best.cost.edp if best else math.inf
        )


@pytest.mark.parametrize("seed", range(150))
def test_no_bound_on_a_path_is_above_its_cost(seed):
    check_paths(seed, proofs.cramped_space(random.Random(f"paths {seed}")))


def test_a_loop_beneath_a_fan_out_can_make_the_tiles_of_a_strided_window_coincide():
    """With R in time beneath them, P and R unrolled on 2P + R have the same step, and reach 3 tiles of 4."""
    inputs = tensor("In", "N", {"P": 2, "R": 1}), tensor("W", "R")
    layer = Workload("strided", dict.fromkeys("PRN", 4), inputs, tensor("Out", "N", "P"))
    rules = [
        Keep(f"L{i}", name, name == kept)
        for i, kept in enumerate(("Out", "In", "W"), 1)
        for name in EVERY_TENSOR
    ]
    buffers = ((64, 1), (2, 1), (1, 0.1))
    levels = [Level(f"L{i}", 8 * words, read_pj=pj, write_pj=pj) for i, (words, pj) in enumerate(buffers, 1)]
    dram = Level("L0", fanout=(4, 1), read_pj=200, write_pj=200)
    design = Accelerator("chip", (dram, *levels), Mac(energy_pj=1), tuple(rules))
    least = min(energy for energy, _ in every_cost(design, layer))
    assert schedule_layer(design, layer, Options("energy")).objective_value == pytest.approx(least)


def test_a_first_pass_that_time_cuts_short_leaves_a_climb_its_share(monkeypatch):
    def endless(search, program, *_):
        while True:
            program._nest.work.take(0)

    monkeypatch.setattr(beam_search.BeamSearch, "_make_pass", endless)
    monkeypatch.setattr(
        tree_search, "search_tree", lambda merged, goal, known, *_: replace(known, cause="none")
    )
    with fake_clock(0.001):
        result = schedule_layer(chip((4096, (4, 4))), product(64, 64, 64), Options(time_limit=5))
    assert result.cost.utilisation == 1


@pytest.mark.parametrize(("design", "network"), [("simba", "alexnet"), ("eyeriss", "mobilenet-v2")])
def test_the_tree_finds_nothing_below_its_bound_on_real_layers(design, network):
    inputs = cl.load(design, network)
    for layer in inputs.layers[:3]:
        space = Mapspace(inputs.accelerator, layer)
        proof, other = by_dynamic_program(space, EDP, 0.01), by_tree(space, EDP, 0.01)
        assert proof.closed and other.closed
        assert proof.bound <= other.best.cost.edp * NOISE and other.bound <= proof.best.cost.edp * NOISE


@pytest.mark.usefixtures("without_tree")
@pytest.mark.parametrize(
    ("design", "layer"),
    [
        (chip((4096, (16, 1)), (512, (4, 1)), (64, (1, 1))), product(240, 96, 360)),
        (cl.load("simba").accelerator, cl.load({"layers": [{"conv": {"P": 48_000, "R": 400}}]}).layers[0]),
    ],
    ids=["every bypass free", "a long window"],
)
def test_it_closes_what_is_hardest_for_the_tree(design, layer):
    assert schedule_layer(design, layer, Options()).status == "optimal"


def test_a_network_that_it_proves_loads_no_solver():
    program = (
        "import sys, cosa_lattice as cl; cl.schedule('simba', 'alexnet', jobs=1);"
        "assert not {'highspy', 'pulp'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "layer",
    [
        Workload("transposed", {"P": 4, "R": 2}, (tensor("In", "P"),), tensor("Out", {"P": 2, "R": 1})),
        Workload(
            "wide", dict.fromkeys("PRS", 2), (tensor("In", dict.fromkeys("PRS", 1)),), tensor("Out", "P")
        ),
        Workload(
            "outer",
            dict.fromkeys("IJ", 4),
            (tensor("A", "I"), tensor("B", "J"), tensor("C", "J")),
            tensor("Out", "I", "J"),
        ),
    ],
    ids=lambda layer: layer.name,
)
def test_a_layer_that_it_does_not_cover_is_proved_by_the_tree(layer):
    design = chip((6, (2, 1)))
    result = schedule_layer(design, layer, Options(gap=0))
    assert not covers(Mapspace(design, layer))
    assert result.status == "optimal"
    assert result.objective_value == pytest.approx(min(map(math.prod, every_cost(design, layer))))


def test_a_layer_with_many_tiles_goes_to_the_tree_first_unless_its_window_is_long():
    design = chip((4096, (4, 4)))
    assert least_cost.suits_dynamic_program(Mapspace(design, product(4096, 4096, 4096)))
    assert not least_cost.suits_dynamic_program(Mapspace(design, product(5040, 5040, 5040)))
    assert least_cost.suits_dynamic_program(Mapspace(design, filtered(720_720, 55_440 * 4)))


@pytest.mark.parametrize(("design", "n", "c", "k"), [("simba", 64, 96, 192), ("eyeriss", 32, 256, 256)])
def test_a_layer_with_many_tiles_of_which_few_are_legal_needs_no_tree(design, n, c, k, monkeypatch):
    sizes = {"N": n, "C": c, "K": k, "P": 56, "Q": 56, "R": 3, "S": 3}
    inputs = cl.load(design, {"layers": [{"conv": sizes}]})
    space = Mapspace(inputs.accelerator, inputs.layers[0])
    assert not least_cost.suits_dynamic_program(space)
    least = by_tree(space, EDP, 0.01)
    monkeypatch.setattr(tree_search, "search_tree", None)
    result = schedule_layer(inputs.accelerator, inputs.layers[0], Options())
    assert result.status == "optimal"
    assert least.bound <= result.objective_value and result.bound <= least.best.cost.edp


def test_a_layer_with_no_mapping_is_not_searched_at_length():
    inputs = tensor("In", "C", {"P": 1, "R": 1}), tensor("W", "K", "C", "R")
    sizes = {"C": 96, "K": 192, "P": 120, "R": 3}
    layer = Workload("conv", sizes, (replace(inputs[0], home="L1"), inputs[1]), tensor("Out", "K", "P"))
    with call_clock(most_seconds=1):
        result = schedule_layer(chip((1024, (4, 4)), (32, (1, 1))), layer, Options())
    assert result.status == "infeasible" and "L1 needs 11712 words" in result.reason


def test_stalls_leave_it_with_a_true_bound_and_no_proof():
    design, layer = chip((9, (1, 1)), overlap=False, shared_bandwidth=1), product(4, 4, 4)
    best = min(map(math.prod, every_cost(design, layer)))
    proof = by_dynamic_program(Mapspace(design, layer), EDP, 0.01)
    assert not proof.closed and proof.bound < best <= proof.best.cost.edp
    assert schedule_layer(design, layer, Options(gap=0)).objective_value == pytest.approx(best)


def test_a_pass_that_was_put_off_runs_if_the_tree_does_not_close(monkeypatch):
    design = chip((1024, (4, 4)), (32, (1, 1)), rules=[KeepOnly(f"L{i}", EVERY_TENSOR) for i in (1, 2)])
    space, left_to_tree = Mapspace(design, product(120, 96, 360)), []

    def gives_up(merged, goal, known, *_):
        left_to_tree.append(known.closed)
        return replace(known, cause="the tree gave up")

    monkeypatch.setattr(least_cost, "_GROWTH", math.inf)
    monkeypatch.setattr(tree_search, "search_tree", gives_up)
    assert least_cost.minimise(space, EDP, None, 0, Deadline(), most_nodes=1000).closed
    assert left_to_tree == [False]


def bound_above_the_optimum(monkeypatch, space, goal):
    """Makes the dynamic program claim a false bound, and the tree find the mapping that refutes it."""
    found = by_dynamic_program(space, goal, 0).best

    def false_bound(search, *_, **__):
        search._bound = 1.001 * goal.value(found.cost)
        return False

    monkeypatch.setattr(beam_search.BeamSearch, "run", false_bound)
    monkeypatch.setattr(tree_search, "search_tree", lambda _, goal, known, *rest: replace(known, best=found))
    return found


def test_a_bound_above_a_mapping_that_the_tree_found_is_reported_and_proves_nothing(monkeypatch):
    design, layer = chip((64, (2, 2))), product(8, 8, 8)
    bound_above_the_optimum(monkeypatch, Mapspace(design, layer), EDP)
    with pytest.warns(cl.SolverWarning, match="bound"):
        assert schedule_layer(design, layer, Options(gap=0)).status == "feasible"


def test_such_a_bound_on_a_member_of_a_fused_group_gives_way_to_its_floor(monkeypatch):
    space = Mapspace(chip((64, (2, 2))), product(8, 8, 8))
    found = bound_above_the_optimum(monkeypatch, space, Goal("energy"))
    with pytest.warns(cl.SolverWarning, match="bound"):
        assert MemberSolve(space, price=0, gap=0, starts=[], floor=1)() == (found, 1)


def test_ctrl_c_in_a_later_pass_leaves_the_mapping_and_the_bound_of_the_first(monkeypatch):
    design = chip((1024, (4, 4)), (32, (1, 1)), rules=[KeepOnly(f"L{i}", EVERY_TENSOR) for i in (1, 2)])
    layer, run = product(120, 96, 360), beam_search.BeamSearch._make_pass
    best = schedule_layer(design, layer, Options(gap=0)).objective_value

    def interrupted_later(search, program, width, *others, **options):
        if width > beam_search.WIDTHS[0]:
            signal.raise_signal(signal.SIGINT)
        run(search, program, width, *others, **options)

    monkeypatch.setattr(beam_search.BeamSearch, "_make_pass", interrupted_later)
    result = schedule_layer(design, layer, Options(gap=0))
    assert (result.status, result.interrupted) == ("feasible", True)
    assert result.notes == ("The search ended with a gap: it was interrupted.",)
    assert result.bound <= best <= result.objective_value < 2 * best


def test_distinct_tiles_are_those_of_the_cost_model():
    rng = np.random.default_rng(0)
    nest = Nest(Mapspace(chip(), filtered(720, 720, stride=3)), IterationLimit(math.inf))
    extents, unrolled = rng.integers(1, 13, (2, 2, 500)).astype(float)
    expected = [
        distinct_offsets(((3 * int(p), int(along_p)), (int(r), int(along_r))))
        for p, r, along_p, along_r in zip(*extents, *unrolled, strict=True)
    ]
    assert nest.operands[0].distinct_tiles(extents, unrolled).tolist() == expected


@pytest.mark.parametrize("collide", [False, True])
def test_only_dominated_states_are_dropped(collide, monkeypatch):
    if collide:
        monkeypatch.setattr(states_module, "_weights", lambda count: np.zeros(count, dtype=np.uint64))
    rng, states = np.random.default_rng(0), States.new(3000, 2, 1)
    states.left[:], states.cycles[:], states.asked[:] = (rng.integers(1, 4, (n, 3000)) for n in (2, 1, 1))
    states.energy_pj[:] = rng.random(3000) / states.cycles / states.asked[0]

    def listed(some):
        return set(zip(*some.left.tolist(), some.cycles, some.asked[0], some.energy_pj, strict=True))

    def beats(one, other):
        return one != other and one[:2] == other[:2] and all(np.less_equal(one[2:], other[2:]))

    every, kept = listed(states), listed(states.packed().undominated())
    assert kept <= every
    if collide:
        assert all(any(beats(each, dropped) for each in kept) for dropped in [*every - kept][:20])
    else:
        assert all(any(beats(each, dropped) for each in kept) for dropped in every - kept)
        assert not any(beats(one, other) for one in kept for other in kept)
