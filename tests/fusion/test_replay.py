"""The word-by-word replay has the figures that a derivation gives, and it and the checker refuse the same."""

from dataclasses import replace

import pytest
from fusion_costs import check_against_replay
from fusion_graphs import Builder
from fusion_members import Members
from fusion_network import Network
from fusion_plans import front_of, with_mappings
from fusion_replay import Replay

from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.scheduling.fusion.check import IllegalPlan, placements
from cosa_lattice.scheduling.fusion.evaluate import evaluate_plan
from cosa_lattice.scheduling.fusion.plan import FusedGroup, HeldTensor, SharedLoop
from cosa_lattice.scheduling.fusion.space.tensors import FusionGraph

DESIGN = Accelerator("tiny", (Level("DRAM"), Level("Buffer", 8 * 100)))
WEIGHTS = tuple(HeldTensor(f"{name}.Weights", loaded=True) for name in "abc")
SLIDING = HeldTensor("x0", loaded=True, sliding=True)


def residual_block():
    """x0, of 8 rows, goes through a 1x1, a 3x3 and a 1x1 filter, and is added to the result."""
    net = Builder()
    x = net.input(1, 8)
    net.conv(net.conv(net.conv(x, 2), r=3), 1)
    net.add_to_last(x)
    return Network(DESIGN, net.graph())


def over_rows(holds=(*WEIGHTS, SLIDING), inner=("a", "ab", "b")):
    """The block in 4 steps of 2 rows. `inner` has what each layer holds."""
    members = (
        FusedGroup((name,), holds=tuple(map(HeldTensor, own))) for name, own in zip("abc", inner, strict=True)
    )
    return (FusedGroup(tuple("abc"), (SharedLoop(tuple("PPP"), 4),), holds, tuple(members)),)


def evaluated(network, groups):
    mapped = with_mappings(groups, front_of(Members(network), groups)[-1].mappings)
    return evaluate_plan(FusionGraph(DESIGN, network.graph), mapped, "energy")


def test_a_residual_block_keeps_two_rows_for_its_filter_and_one_for_its_add():
    network = residual_block()
    result = evaluated(network, over_rows())
    check_against_replay(network, result)
    weights = {"a.Weights": 8 * 2, "b.Weights": 8 * 6, "c.Weights": 8 * 2}
    needed = weights | {"x0": 8 * (2 + 1), "a": 8 * 2 * (2 + 2), "b": 8 * 2 * 2}
    skewed = Replay(network, result.groups, symmetric=True)
    second_step_of_b = 4
    assert result.contents["b"] == skewed.live_bits(second_step_of_b) == needed
    # The input, the weights and the output, once each.
    assert result.dram_words == 8 + 10 + 8


@pytest.mark.parametrize("tensor", ["x0", "a", "b"])
def test_the_replay_misses_one_word_of_room(tensor):
    network = residual_block()
    result = evaluated(network, over_rows())
    less = result.contents | {"b": result.contents["b"] | {tensor: result.contents["b"][tensor] - 8}}
    with pytest.raises(AssertionError, match=f"{tensor} needs"):
        check_against_replay(network, replace(result, contents=less))


@pytest.mark.parametrize(
    "groups",
    [
        over_rows(inner=("", "ab", "b")),
        over_rows(holds=(replace(SLIDING, loaded=False),)),
        over_rows(holds=(HeldTensor("a", loaded=True),), inner=("", "b", "b")),
        (FusedGroup(("b",)), FusedGroup(("a",)), FusedGroup(("c",))),
        (FusedGroup(("a",)), FusedGroup(("b",))),
    ],
    ids=["not written", "not loaded", "loaded too early", "out of order", "a layer short"],
)
def test_both_refuse_a_plan_that_does_not_compute_the_network(groups):
    network = residual_block()
    with pytest.raises(IllegalPlan):
        placements(FusionGraph(DESIGN, network.graph), groups)
    with pytest.raises(AssertionError, match=r"not loaded|before it is finished|lacks some of its terms"):
        Replay(network, groups)


def test_the_checker_refuses_a_tensor_that_slides_twice():
    with pytest.raises(IllegalPlan, match="slides twice"):
        placements(FusionGraph(DESIGN, residual_block().graph), over_rows(holds=(SLIDING, SLIDING)))
