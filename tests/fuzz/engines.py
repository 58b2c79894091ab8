"""The dynamic program and branch and cut, each by itself. `minimise` would let one cover for the other."""

import math
from itertools import islice
from unittest import mock

import numpy as np

from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.roofline import roofline
from cosa_lattice.scheduling.data.constraints import JointFactor, LoopOrder
from cosa_lattice.scheduling.dynamic_program.nest import covers
from cosa_lattice.scheduling.dynamic_program.program import DynamicProgram
from cosa_lattice.scheduling.dynamic_program.states import States
from cosa_lattice.scheduling.mapspace.merged_dimensions import MergedDimensions
from cosa_lattice.scheduling.search import beam
from cosa_lattice.scheduling.search.beam_search import WIDTHS, BeamSearch
from cosa_lattice.scheduling.search.proof import Proof
from cosa_lattice.scheduling.search.tree_search import search_tree
from cosa_lattice.stopping import Deadline, IterationLimit

# A gap of 0 tells costs apart to nine digits.
NOISE = 1 + 1e-9


def by_dynamic_program(space, goal, gap, widths=WIDTHS, best=None, most_states=math.inf):
    """Its proof, or `None` for a mapspace that it does not cover."""
    merged = MergedDimensions(space)
    if not covers(merged.space):
        return None
    search = BeamSearch(merged, roofline(space), goal, best, gap, widths)
    search.run(IterationLimit(most_states))
    return search.proof()


def by_tree(space, goal, gap, best=None, most_nodes=math.inf):
    known = Proof(best, goal.value(roofline(space)), False)
    return search_tree(MergedDimensions(space), goal, known, gap, Deadline(), most_nodes)


def is_exact(space):
    """Whether the docs promise that a wide enough pass of the dynamic program ends with a proof."""
    orders = [rule.level for rule in space.constraints if isinstance(rule, LoopOrder)]
    homes = {space.home(tensor) for tensor in space.workload.tensors}
    return (
        all(level.overlap for level in space.accelerator.levels)
        and len(orders) == len({*orders})
        and not any(isinstance(rule, JointFactor) for rule in space.constraints)
        and all(space.most_instances[home] == 1 for home in homes)
    )


def check_proof(space, goal, gap, proof, best):
    """`best` is the least value of any mapping, or a value that some mapping has."""
    assert proof.bound <= best * NOISE, f"the bound {proof.bound} is above {best}"
    if proof.best:
        assert allowed(space, proof.best.mapping) and goal.admits(proof.best.cost), proof.best
    if proof.closed and best < math.inf:
        assert proof.best, f"no mapping, but one has {best}"
        assert goal.value(proof.best.cost) <= best * (1 + gap) * NOISE**2, f"{proof.best}, but one has {best}"


def check_paths(seed, space, width=100):
    """Follows random paths, good or bad. No bound on the way may pass the path's own cost at its end."""
    if not covers(space):
        return
    rng, figure = np.random.default_rng(seed), seed // 2 % 2
    program = DynamicProgram(space, IterationLimit(math.inf), roofline(space).cycles)
    states, records = States.new(1), []
    for stage in program.stages(math.inf, most_entries=20_000):
        made = (chunk for piece in states.pieces() for chunk in stage.expand(piece) if len(chunk))
        if not (samples := [chunk.at(rng.permutation(len(chunk))[:width]) for chunk in islice(made, 40)]):
            return
        states = States.joined(samples)
        states = states.at(rng.permutation(len(states))[:width])
        states.rank[:] = stage.least(states)[figure]
        states.bound[:] = np.maximum(states.bound, states.rank)
        records += [program.record(states)] if stage.is_recorded else []
    for place in np.flatnonzero(states.bound > states.rank * NOISE):
        mapping = program.mapping(records, int(states.origin[place])).mapping(space)
        assert not (mapping and allowed(space, mapping)), (
            f"{mapping} has the bound {states.bound[place]} and the cost {states.rank[place]}"
        )


def check_engines(rng, space, goal, gap, best):
    """Checks each engine against the enumerated optimum. Narrow beams test the bounds of single states."""
    if proof := by_dynamic_program(space, goal, gap):
        check_proof(space, goal, gap, proof, best)
        assert proof.closed or not is_exact(space), f"{proof} is no proof"
        for width in (1, rng.randint(2, 4), rng.randint(5, 30)):
            check_proof(space, goal, gap, by_dynamic_program(space, goal, gap, [width]), best)
        with mock.patch.object(beam, "_BATCH", rng.choice([0, 4, 40])):
            in_batches = by_dynamic_program(space, goal, gap, [math.inf])
        check_proof(space, goal, gap, in_batches, best)
        assert in_batches.closed or not is_exact(space), f"{in_batches} is no proof"
        cut_short = by_dynamic_program(space, goal, gap, [2, 8], most_states=rng.randint(0, 500))
        check_proof(space, goal, gap, cut_short, best)
    if goal.admits(roofline(space)):
        proof = by_tree(space, goal, gap)
        assert proof.closed, proof.cause
        check_proof(space, goal, gap, proof, best)
