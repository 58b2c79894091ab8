"""The families that count the words that each level is delivered, serves and reads back."""

from __future__ import annotations

import itertools
from math import log

import pulp

from cosa_lattice.milp.formulation import Linear, Rows
from cosa_lattice.scheduling.formulations.true_cost.variables.model import TrueCostVariables
from cosa_lattice.scheduling.formulations.true_cost.variables.revisits import chord


def deliveries_follow_loops(model: TrueCostVariables) -> Rows:
    """A level receives its tile once for each step of the loops above, less reuse and overlap.

        D[v, i]  =  tile[v, i] - overlap[v, i] + (sum over d, j < i of t[d, j]) - reuse[v, i - 1]
            for each v and level i that may keep it

    Source: the cost model's rule for deliveries.
    """
    for traffic in model.traffic:
        reuse = model.reuse.log_reuse[traffic.tensor.name]
        for level, delivered in traffic.log_delivered.items():
            new_words = traffic.tiles[level].log_words - traffic.overlaps[level].log_saving
            yield (
                traffic.index(level),
                delivered == new_words + model.tiling.log_steps(level) - reuse[level - 1],
            )


def levels_serve_their_children(model: TrueCostVariables) -> Rows:
    """A level serves what the next one that may keep the tensor asks for, once for each different tile.

        S[v, i]  =  A[v, j] + sum over i <= m < j of distinct[v, m]
            for each v and level i that may keep it, where j is the next such level or the MACs

    Source: the cost model's rule for reads and updates. The MACs ask for a word at every step.
    """
    space = model.space
    for traffic in model.traffic:
        asked: dict[int, Linear] = {**traffic.log_delivered, **traffic.log_asked}
        asked[space.depth] = model.tiling.log_steps(space.depth)
        for level, child in itertools.pairwise([*traffic.levels, space.depth]):
            distinct_tiles = traffic.log_distinct_tiles(range(level, child))
            yield traffic.index(level), traffic.log_served[level] == distinct_tiles + asked[child]


def keepers_ask_for_deliveries(model: TrueCostVariables) -> Rows:
    """A level that keeps a tensor asks the level above for its deliveries.

        A[v, i]  >=  D[v, i] - unlisted[v, i] - M * (1 - keep[v, i])
            for each v and level i that may bypass it

    What passes a bypassed level falls short of its deliveries only by gaps and overlap, so M is small.
    Source: the cost model's rule for bypass.
    """
    for traffic in model.traffic:
        for level, asked in traffic.log_asked.items():
            shortfall = traffic.overlaps[level].log_unlisted + log(traffic.gaps) * (1 - traffic.kept[level])
            yield traffic.index(level), asked >= traffic.log_delivered[level] - shortfall


def bypassed_levels_pass_requests_on(model: TrueCostVariables) -> Rows:
    """A level that a tensor bypasses asks the level above for all that it would have served.

        A[v, i]  >=  S[v, i] - M * keep[v, i]    for each v and level i that may bypass it

    Source: the cost model's rule for bypass.
    """
    for traffic in model.traffic:
        for level, asked in traffic.log_asked.items():
            most_reuse = log(traffic.high / traffic.low)
            yield traffic.index(level), asked >= traffic.log_served[level] - most_reuse * traffic.kept[level]


def every_pass_is_a_visit(model: TrueCostVariables) -> Rows:
    """The words of a strided output are visited in every pass, however much of the share the strides skip.

        visits[i]  >=  max(words[q] - share[i], passes[j] - M * sum over i < m < j of keep[output, m])
            for each level i; for its fills j is i, and for its reads any keeper beneath, or the MACs

    `passes[j]` sums the temporal loops above j that do not index the output, less its reuse.
    Source: the cost model's rule for first visits.
    """
    space, output = model.space, model.traffic[-1]
    free = [name for name in space.dimensions if name not in output.tensor.dimensions]
    reuse, most = model.reuse.log_reuse[output.tensor.name], model.reuse.log_most(output.tensor)
    for (level, access), (log_visits, log_over_share) in output.strided_visits.items():
        index = (*output.index(level), access)
        yield index, log_visits >= log_over_share
        beneath = [each for each in output.levels if each > level]
        for child in [level] if access == "fills" else [*beneath, space.depth]:
            loops = model.tiling.log_loops(free, range(child), ["temporal"]) + log(space.member.summing_steps)
            passes = loops - reuse[child - 1] if child < space.depth else loops
            between = pulp.lpSum([output.kept[each] for each in beneath if each < child])
            yield (*index, child), log_visits >= passes - most * between


def second_visits_are_revisits(model: TrueCostVariables) -> Rows:
    """A level that keeps the output and visits its words more than once reads partial sums back.

        visits[i]  <=  M * (revisited[i] + 1 - keep[output, i]);  revisited[i]  <=  keep[output, i]
            for each level i, for its reads and for its fills

    Source: the cost model's rule that the first visit to an output word reads nothing.
    """
    for revisits in (count.revisits for count in model.counts if count.revisits):
        once = 0 if revisits.least >= 2 else log(revisits.least)
        yield (
            revisits.index,
            revisits.log_visits <= once + log(revisits.most) * (revisits.on + 1 - revisits.kept),
        )
        yield (*revisits.index, "kept"), revisits.on <= revisits.kept


def revisits_lie_above_their_chord(model: TrueCostVariables) -> Rows:
    """The fraction of visits that read, `1 - 1/m`, is at least its chord between the fewest and most visits.

        revisits[i]  >=  chord(least, most, visits[i])    for each level i, for its reads and for its fills

    Source: a concave function lies above its chords.
    """
    for revisits in (count.revisits for count in model.counts if count.revisits):
        yield (
            revisits.index,
            revisits.log_fraction >= chord(revisits.least, revisits.most, revisits.log_visits),
        )
