"""The families that let a window's tiles overlap only under the loop that slides them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from math import log

import pulp

from cosa_lattice.milp.formulation import Index, Rows
from cosa_lattice.scheduling.formulations.true_cost.variables.model import TrueCostVariables
from cosa_lattice.scheduling.formulations.true_cost.variables.overlap import SlidingLoop


def orders_have_one_first_loop(model: TrueCostVariables) -> Rows:
    """An order that could start with one of several sliding loops starts with one.

        sum over d of first[o, d, i]  =  order[o, i]    for each such order o of level i

    Source: the cost model's rule for overlap, which only the first loop above a level gives.
    """
    for order in model.orders:
        for option in order.options:
            if len(option.first_loops) > 1:
                yield (order.level,), pulp.lpSum([on for _, on in option.first_loops]) == option.on


def slides_have_one_source(model: TrueCostVariables) -> Rows:
    """A tile that slides does so under the loop of one level above it.

        sum over j < i of slide_from[w, d, j]  =  sum over c in slides[d] of window[w, c]
            for each window w at level i, and its dimensions d

    Source: the cost model's rule for overlap.
    """
    for index, loop in _sliding_loops(model):
        yield index, pulp.lpSum(list(loop.sources.values())) == pulp.lpSum([on for _, on in loop.slides])


def sliding_loops_come_first(model: TrueCostVariables) -> Rows:
    """The sliding loop is the first of its level.

        slide_from[w, d, j]  <=  sum over o of first[o, d, j]    for each w, d and level j

    Source: the cost model's rule for overlap.
    """
    for index, loop in _sliding_loops(model):
        for level, source in loop.sources.items():
            order = model.orders[level]
            yield (*index, order.level), source <= pulp.lpSum(order.starts_with(loop.dimension))


def no_loop_comes_before_a_slide(model: TrueCostVariables) -> Rows:
    """The levels between the sliding loop and the tile have no temporal loop.

        n[f, p, m, temporal]  <=  M * (1 - sum over j < m of slide_from[w, d, j])
            for each w and d, each level m above the tile, and its dimensions f

    Source: the cost model's rule for overlap.
    """
    for _, loop in _sliding_loops(model):
        for order in model.orders[: loop.level]:
            if further_out := [source for level, source in loop.sources.items() if level < order.index]:
                for name in order.dimensions:
                    yield from model.tiling.loop_is_absent(name, order.slot, pulp.lpSum(further_out))


def slide_lengths_are_loops(model: TrueCostVariables) -> Rows:
    """A slide is no longer than the loop that it comes from.

        length[w, d, j]  <=  min(t[d, j], M * slide_from[w, d, j])    for each w, d and level j

    Source: the cost model's rule for overlap.
    """
    for index, loop in _sliding_loops(model):
        longest = log(max(slide.size for slide, _ in loop.slides))
        for level, log_length in loop.log_lengths.items():
            where = (*index, model.tiling.levels[level])
            yield (*where, "size"), log_length <= model.tiling.log_loop(loop.dimension, level, "temporal")
            yield (*where, "source"), log_length <= longest * loop.sources[level]


def slides_are_long_enough(model: TrueCostVariables) -> Rows:
    """The sliding loop has at least as many steps as the chosen case saves on.

        sum over c in slides[d] of window[w, c] * log steps[c]  <=  sum over j of length[w, d, j]
            for each w and d

    Source: the cost model's rule for overlap.
    """
    for index, loop in _sliding_loops(model):
        log_steps = pulp.lpSum([log(slide.size) * on for slide, on in loop.slides])
        yield index, log_steps <= pulp.lpSum(list(loop.log_lengths.values()))


def slide_strides_cover_unrolling(model: TrueCostVariables) -> Rows:
    """Each step of a slide passes over the tiles that are unrolled between its loop and the tile.

        sum over j <= m < i of s[d, m]  <=  sum over c in slides[d] of window[w, c] * log stride[c]
            + M * (1 - slide_from[w, d, j])    for each window w at level i, d, and level j

    Source: the cost model's rule for overlap.
    """
    tiling = model.tiling
    for index, loop in _sliding_loops(model):
        name = loop.dimension
        log_stride = pulp.lpSum([log(slide.stride) * on for slide, on in loop.slides])
        for level, source in loop.sources.items():
            between = range(level, loop.level)
            widest = math.prod(tiling.largest[name, (each, "spatial")] for each in between)
            if widest > 1:
                unrolled, most = tiling.log_loops([name], between, ["spatial"]), max(model.space.sizes[name])
                slack = log(min(widest, most)) * (1 - source)
                yield (*index, tiling.levels[level]), unrolled <= log_stride + slack


def _sliding_loops(model: TrueCostVariables) -> Iterator[tuple[Index, SlidingLoop]]:
    for traffic in model.traffic:
        for overlap in traffic.overlaps.values():
            yield from (((model.tiling.levels[each.level], each.dimension), each) for each in overlap.loops)
