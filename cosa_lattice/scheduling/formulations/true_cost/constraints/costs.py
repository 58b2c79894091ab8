"""The families that add counts up: to energy, to cycles, and to the bits that a buffer holds."""

from __future__ import annotations

import math
from math import log

import pulp

from cosa_lattice.milp.formulation import Rows
from cosa_lattice.scheduling.formulations.true_cost.variables.model import TrueCostVariables
from cosa_lattice.scheduling.formulations.true_cost.variables.sums import PERCENT, Sum


def accesses_cover_words(model: TrueCostVariables) -> Rows:
    """A count of words takes at least as many accesses as it fills blocks.

        accesses[q]  >=  words[q] - log block[q]    for each count q that is rounded up

    Source: the cost model's rule for energy.
    """
    for count, accesses in model.energy.rounded.items():
        yield (
            accesses.index,
            accesses.log_value >= count.log_words - log(model.energy.words_per_access(count)),
        )


def clusters_cap_the_instances_charged(model: TrueCostVariables) -> Rows:
    """The instances in use are charged for, but no more of them than there are clusters.

        spared[i]  <=  min(M * capped[i], (sum over d, j < i of s[d, j]) - capped[i] * log clusters[i])
            for each level i with clusters

    Source: the cost model's rule for energy.
    """
    for cap in model.energy.cluster_caps:
        level, in_use = model.tiling.levels[cap.level], model.tiling.log_instances(cap.level)
        most = log(model.space.most_instances[cap.level] / cap.clusters.low)
        # Where the design is chosen, `reached` multiplies the most clusters, less what this one lacks.
        lacking = log(cap.clusters.high) - cap.clusters.log((level,))
        yield (level, "reached"), cap.log_spared <= most * cap.reached
        yield (level, "excess"), cap.log_spared <= in_use - log(cap.clusters.high) * cap.reached + lacking


def counts_have_shares_of_energy(model: TrueCostVariables) -> Rows:
    """A count's share of the energy is its accesses, times their price and the instances charged, over all.

        log share[q]  >=  accesses[q] + log price[q] + charged[q] - E - M * (1 - on[q])
            for each count q, for the MACs, and for leakage

    Leakage has `C` in the place of the accesses. Where a part is gated, its instances in use are charged.
    Source: the cost model's rule for energy.
    """
    return share_rows(model.energy.sum)


def energy_shares_add_up(model: TrueCostVariables) -> Rows:
    """The shares of the energy add up to no more than the whole.

        sum over q of 100 * share[q]  <=  100

    Source: a sum of exponentials as a convex constraint, as in geometric programming.
    """
    return total_rows(model.energy.sum)


def cycles_cover_compute(model: TrueCostVariables) -> Rows:
    """A layer takes at least as many cycles as its MACs' steps do.

        C  >=  (sum over d, i of t[d, i]) + log mac_cycles

    Source: the cost model's rule for cycles.
    """
    space = model.space
    yield (), model.log_cycles >= model.tiling.log_steps(space.depth) + log(space.accelerator.mac.cycles)


def counts_have_shares_of_bandwidth(model: TrueCostVariables) -> Rows:
    """A count's share of a bandwidth is the cycles that its words take, over the layer's cycles.

        log share[q, b]  >=  words[q] - log rate[q, b] - C - M * (1 - on[q])
            for each bandwidth b, and count q that it carries

    Source: the cost model's rule for cycles.
    """
    for bandwidth in model.time.bandwidths:
        yield from share_rows(bandwidth)


def bandwidth_shares_add_up(model: TrueCostVariables) -> Rows:
    """The shares of a bandwidth add up to no more than the stalls leave.

        sum over q of 100 * share[q, b]  <=  100 - sum over j <= i of stall[j]
            for each bandwidth b, of level i

    Source: the cost model's rule for cycles.
    """
    for bandwidth in model.time.bandwidths:
        yield from total_rows(bandwidth)


def counts_are_awaited(model: TrueCostVariables) -> Rows:
    """What a level serves to one that does not overlap is part of the transfers of that one.

        awaited[q, i]  >=  on[q] + keep[v, i] - 1 - sum over j < m < i of keep[v, m]
            for each level i that does not overlap, and count q of v at a level j above it

    Source: the cost model's rule for stalls.
    """
    for each in model.time.awaited:
        yield each.index, each.on >= each.counted + each.kept - 1 - pulp.lpSum(each.between)


def transfers_have_shares_of_cycles(model: TrueCostVariables) -> Rows:
    """An awaited count's share is the cycles that its words take of a bandwidth, over the layer's cycles.

        log share[q, b, i]  >=  words[q] - log rate[q, b] - C - M * (1 - awaited[q, i])
            for each level i that does not overlap, bandwidth b, and count q that it carries

    Source: the cost model's rule for stalls.
    """
    for total in model.time.stalls:
        yield from share_rows(total)


def stalls_cover_transfers(model: TrueCostVariables) -> Rows:
    """A level that does not overlap stalls for as long as its transfers take on any of their bandwidths.

        sum over q of 100 * share[q, b, i]  <=  stall[i]    for each such level i, and bandwidth b

    Source: the cost model's rule for stalls.
    """
    for total in model.time.stalls:
        yield from total_rows(total)


def compute_waits_for_stalls(model: TrueCostVariables) -> Rows:
    """The MACs work only in the cycles that the stalls leave.

        log share  >=  (sum over d, i of t[d, i]) + log mac_cycles - C;
            100 * share  <=  100 - sum over i of stall[i]

    Source: the cost model's rule for stalls.
    """
    for total in model.time.compute:
        yield from (*share_rows(total), *total_rows(total))


def tiles_have_shares_of_capacity(model: TrueCostVariables) -> Rows:
    """A kept tile's share of its level is its bits over the level's.

        log share[v, i]  >=  tile[v, i] + log bits[v, i] - log capacity[i] - M * (1 - keep[v, i])
            for each level i that several tensors may share, and v

    While `unfinished[i]` is 1, the output's bits are those of a sum.
    Source: CoSA's buffer capacity constraint, with the shares left free.
    """
    for capacity in model.capacities:
        yield from share_rows(capacity)


def capacity_shares_add_up(model: TrueCostVariables) -> Rows:
    """The tiles that a level keeps fit it together.

        sum over v of 100 * share[v, i]  <=  100    for each level i that several tensors may share

    Source: CoSA's buffer capacity constraint, with the shares left free.
    """
    for capacity in model.capacities:
        yield from total_rows(capacity)


def energy_is_within_budget(model: TrueCostVariables) -> Rows:
    """The energy is within its budget.

        E  <=  log max_energy

    Source: the option `max_energy`.
    """
    if model.budgets.energy_pj < math.inf:
        yield (), model.log_energy <= log(max(model.budgets.energy_pj, model.energy.least_pj))


def cycles_are_within_budget(model: TrueCostVariables) -> Rows:
    """The cycles are within their budget.

        C  <=  log max_cycles

    Source: the option `max_cycles`.
    """
    if model.budgets.cycles < math.inf:
        yield (), model.log_cycles <= log(model.budgets.cycles)


def share_rows(total: Sum) -> Rows:
    """The rows that hold the logarithm of each share of a sum from below."""
    for portion in total.portions + total.extra_portions:
        summand = portion.summand
        unless_off = log(summand.high / total.floor) * (1 - summand.on)
        yield summand.index, portion.log_share >= summand.log_value - total.log_total - unless_off


def total_rows(total: Sum) -> Rows:
    """Shares are in per cent, which suits the solver's tolerances. A lone summand is the total itself."""
    if total.portions:
        room = PERCENT if total.room is None else total.room
        yield (*total.index, "total"), pulp.lpSum([each.percent for each in total.portions]) <= room
    elif total.summands:
        (summand,) = total.summands
        unless_off = max(0.0, log(summand.high / total.floor)) * (1 - summand.on)
        yield summand.index, summand.log_value - unless_off <= total.log_total
