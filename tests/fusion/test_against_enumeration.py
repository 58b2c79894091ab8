"""No plan of a tiny graph is below the bound, and a gap of 0 reaches the best. See tests/fuzz/fusion.py."""

from dataclasses import replace

import pytest
from fusion_graphs import Builder, with_tensors
from fuzz import fusion, member
from fuzz.fusion import Case
from fuzz.scheduling import VALUES

from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.scheduling.data.constraints import Keep
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.fusion.check import IllegalPlan, placements
from cosa_lattice.scheduling.fusion.solve import Fusion

KEEPS = tuple(Keep("Buffer", role) for role in ("Inputs", "Weights", "Outputs"))


def design(words, *between, dram_pj=100, constraints=KEEPS, **buffer):
    dram = Level("DRAM", read_pj=dram_pj, write_pj=dram_pj, shared_bandwidth=0.5)
    levels = dram, *between, Level("Buffer", 8 * words, read_pj=2, write_pj=2, **buffer)
    return Accelerator("tiny", levels, constraints=constraints)


def with_counts(graph, *counts):
    nodes = zip(graph.nodes, counts, strict=True)
    return replace(graph, nodes=tuple(replace(n, layer=replace(n.layer, count=count)) for n, count in nodes))


def two_products():
    net = Builder()
    net.matmul(net.matmul(net.input(4, 2), 2), 2)
    return net.graph()


@pytest.mark.parametrize("seed", range(14))
def test_a_sample_of_the_fusion_half(seed):
    fusion.check_network(seed, most_tilings=150, most_plans=300)


@pytest.mark.parametrize("seed", range(30))
def test_a_sample_of_members(seed):
    member.check(seed)


def test_every_plan_of_a_residual_block_with_a_halo_is_accepted_and_none_is_below_the_bound():
    net = Builder()
    x = net.input(1, 6)
    net.conv(net.conv(net.conv(x, 2), r=3), 1)
    net.add_to_last(x)
    case = Case(design(22), net.graph())
    for index, (plan, front) in enumerate(case.fronts.items()):
        case.check_plan(plan, front[0], replay=index % 20 == 0)
    assert case.too_large and not any(map(case.check_mutant, case.too_large))
    for objective in VALUES:
        result = case.check_solve(Options(objective, gap=0))
        assert {"loops", "halos"} <= {*fusion.features(case.network, result.groups)}


@pytest.mark.parametrize("objective", ["energy", "latency"])
def test_what_passes_between_layers_may_be_cheaper_past_the_buffer(objective):
    slow = design(40, dram_pj=1, constraints=(), shared_bandwidth=0.1)
    Case(slow, two_products()).check_solve(Options(objective, gap=0))


def test_a_pinned_tensor_has_no_fills_though_a_level_above_the_buffer_may_keep_it():
    between = Level("Between", 16, read_pj=10, write_pj=10)
    rules = (*KEEPS, Keep("Between", "Outputs", False))
    Case(design(30, between, constraints=rules), two_products()).check_solve(Options("energy", gap=0))


@pytest.mark.parametrize("counts", [(1, 3, 3), (3, 3, 9), (3, 1, 1)])
@pytest.mark.parametrize("words", [7, 16])
def test_layers_of_different_counts_share_no_loop_and_their_equals_still_do(counts, words):
    net = Builder()
    x = net.input(4, 2)
    for _ in counts:
        net.matmul(x, 1)
    Case(design(words), with_counts(net.graph(), *counts)).check_solve(Options("energy", gap=0))


def test_the_checker_refuses_a_tile_that_the_search_cannot_reach_on_a_mesh_of_two_axes():
    net = Builder()
    net.matmul(x := net.input(2, 2), 1)
    net.matmul(x, 1)
    case = Case(replace(design(20, fanout=(2, 2)), span_mesh=False), net.graph())
    single_words = [plan for plan in case.too_large if len(plan[0].loops) == 2]
    assert single_words
    for plan in single_words:
        with pytest.raises(IllegalPlan, match="too small"):
            placements(case.engine, plan)


def test_a_small_source_does_not_stand_in_for_a_larger_tensor():
    # As a router's output picks an expert's weights: 2 words are written, and 8 x 2 are read.
    net = Builder()
    net.product(1, 8, 2, net.edge(net.product(1, 1, 2), "Weights", [None, None]))
    result = Case(design(40), net.graph()).check_solve(Options("energy", gap=0))
    first, second = 1 + 2 + 2, 8 + 16 + 2
    assert (result.dram_words, result.least_dram_words) == (first + second, first - 2 + second)


def test_a_tensor_is_as_wide_as_its_reader_has_it_though_another_layer_adds_it_first():
    net = Builder()
    x = net.input(2, 1)
    net.product(2, 1, 1)
    net.add_to_last(x)
    net.matmul(x, 1)
    graph = with_tensors(net.graph(), lambda _, each: replace(each, bits=16 if each.name == "Outputs" else 4))
    case = Case(design(20), graph)
    for plan, front in case.fronts.items():
        case.check_plan(plan, front[0])


@pytest.mark.parametrize(
    "falsify",
    [
        lambda result: replace(result, bound=result.bound * 1.001),
        lambda result: replace(result, bound=result.bound / 2),
        lambda result: replace(result, contents={name: {} for name in result.contents}),
    ],
    ids=["bound", "gap", "contents"],
)
def test_a_false_claim_is_caught(falsify, monkeypatch):
    solve = Fusion.solve
    monkeypatch.setattr(Fusion, "solve", lambda *given, **more: falsify(solve(*given, **more)))
    with pytest.raises(AssertionError):
        Case(design(12), two_products()).check_solve(Options("energy", gap=0))
