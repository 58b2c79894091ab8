"""The families that say which words need not move: reuse in time, and multicast in space."""

from __future__ import annotations

import itertools

import pulp

from cosa_lattice.milp.formulation import Rows
from cosa_lattice.scheduling.formulations.common.tiling import chosen_exponent
from cosa_lattice.scheduling.formulations.true_cost.variables.model import TrueCostVariables
from cosa_lattice.scheduling.mapspace.space import Slot


def staying_tensors_are_not_moved(model: TrueCostVariables) -> Rows:
    """A tensor stays in place through a level only if the level has no loop that indexes it.

        n[d, p, i, temporal]  <=  M * (1 - stays[v, i])    for each v, i, p, and d that indexes v

    Source: the cost model's rule for deliveries.
    """
    for stay in model.reuse.stays:
        for name in stay.moving:
            yield from model.tiling.loop_is_absent(name, stay.order.slot, stay.on)


def reuse_is_carried_through_levels(model: TrueCostVariables) -> Rows:
    """The reuse that the levels further out give a tensor counts only if it stays through this level.

        carried[v, i]  <=  min(reuse[v, i - 1], M * stays[v, i])    for each v and i

    Source: the cost model's rule for deliveries.
    """
    for carried in model.reuse.carried:
        yield (*carried.index, "size"), carried.log_reuse <= carried.log_outer
        yield (*carried.index, "stays"), carried.log_reuse <= carried.log_most * carried.stays


def tiles_coincide_in_one_way(model: TrueCostVariables) -> Rows:
    """The spatial loops on a window axis are in at most one of the cases in which they reach a tile twice.

        sum over c of coincide[w, i, c]  <=  1    for each window axis w and level i

    Source: the cost model's rule for distinct tiles.
    """
    for tiles in model.reuse.distinct_tiles.values():
        for cases in tiles.coincidences:
            index = (model.tiling.levels[tiles.level], tiles.tensor.name)
            yield index, pulp.lpSum([case.on for case in cases]) <= 1


def coincidences_match_loops(model: TrueCostVariables) -> Rows:
    """If a case is chosen, the level's spatial loops, and the extents beneath them, are that case's.

        0  <=  n[d, p, L] - sum over c of e[extent[c, d, L], p] * coincide[w, i, c]
            <=  M * (1 - sum over c of coincide[w, i, c])
            for each w, i, d and p, where L is the spatial loop at i or all the loops beneath it

    Source: the cost model's rule for distinct tiles.
    """
    for tiles in model.reuse.distinct_tiles.values():
        loops: list[list[Slot]] = [model.space.slots_from(tiles.level + 1), [(tiles.level, "spatial")]]
        for cases in tiles.coincidences:
            no_case = 1 - pulp.lpSum([case.on for case in cases])
            for name, (part, slots) in itertools.product(cases[0].loops, enumerate(loops)):
                options = [(case.loops[name][part], case.on) for case in cases]
                for prime, most in model.space.primes(name).items():
                    held, wanted = (
                        model.tiling.primes_in([name], slots, prime),
                        chosen_exponent(options, prime),
                    )
                    yield (name, prime), held >= wanted
                    yield (name, prime), held <= wanted + most * no_case
