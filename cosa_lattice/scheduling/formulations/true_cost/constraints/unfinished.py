"""The families that charge an unfinished sum its own width, where that is more than a result's."""

from __future__ import annotations

from collections.abc import Iterator
from math import log

from cosa_lattice.milp.formulation import Rows
from cosa_lattice.scheduling.formulations.true_cost.variables.model import TrueCostVariables
from cosa_lattice.scheduling.formulations.true_cost.variables.revisits import log_fraction
from cosa_lattice.scheduling.formulations.true_cost.variables.unfinished import SplitSums, Unfinished


def unrolled_reductions_split_sums(model: TrueCostVariables) -> Rows:
    """Sums are split over a level's instances if a summed dimension is unrolled above it.

        sum over d in summed, j < i of s[d, j]  <=  M * split_sums[i]    for each level i with narrow results

    Source: the cost model's rule for unfinished sums.
    """
    for unfinished, split in _splittable(model):
        yield unfinished.index, split.log_parts <= split.log_most * split.on


def revisited_or_split_sums_are_unfinished(model: TrueCostVariables) -> Rows:
    """A level that keeps the output holds unfinished sums if it revisits them, or holds only parts of them.

        max(revisited[i], split_sums[i] + keep[output, i] - 1)  <=  unfinished[i]  <=  keep[output, i]
            for each level i with narrow results

    Where no sum can be split, `revisited` stands for `unfinished`.
    Source: the cost model's rule for unfinished sums.
    """
    for unfinished, split in _splittable(model):
        yield (*unfinished.index, "split"), unfinished.on >= split.on + unfinished.kept - 1
        yield (*unfinished.index, "kept"), unfinished.on <= unfinished.kept
        if unfinished.revisits:
            yield (*unfinished.index, "revisited"), unfinished.on >= unfinished.revisits.on


def updates_are_unfinished_until_the_last(model: TrueCostVariables) -> Rows:
    """As many updates are unfinished as there are revisits, or all of them where sums are split.

        early[i]  >=  max(revisits[i], -M * (1 - split_sums[i]))    for each level i with narrow results

    Source: the cost model's rule for unfinished sums.
    """
    for unfinished, split in _splittable(model):
        if revisits := unfinished.revisits:
            least = log_fraction(revisits.least)
            yield (*unfinished.index, "revisits"), revisits.log_fraction <= unfinished.log_fraction
            yield (*unfinished.index, "split"), least * (1 - split.on) <= unfinished.log_fraction


def unfinished_tiles_fit_buffers(model: TrueCostVariables) -> Rows:
    """A tile that holds unfinished sums fits its level, or its share of it, at their width.

        tile[output, i]  <=  log sum_capacity[i] + M * (1 - unfinished[i])
            for each level i with narrow results

    Source: the cost model's rule for unfinished sums.
    """
    space, output = model.space, model.traffic[-1]
    for level, unfinished in output.unfinished.items():
        capacity = model.hardware.tile_limit(output.tensor, level, unfinished=True)
        if capacity.low < (whole := space.most_words(output.tensor)):
            room = capacity.log((*unfinished.index, "unfinished"))
            unless_off = (log(whole) - log(capacity.low)) * (1 - unfinished.on)
            yield unfinished.index, output.tiles[level].log_words <= room + unless_off


def _splittable(model: TrueCostVariables) -> Iterator[tuple[Unfinished, SplitSums]]:
    return ((each, each.split) for each in model.traffic[-1].unfinished.values() if each.split)
