"""The ways to cut a span into parts, as arcs between states of the buffer, and the shortest path."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from cosa_lattice.scheduling.fusion.search.setting import Setting
from cosa_lattice.scheduling.fusion.search.spans import Part, bits_of
from cosa_lattice.scheduling.fusion.space.steps import MOST_LAYERS, MOST_RESIDENT
from cosa_lattice.stopping import IterationLimit


class Cut(NamedTuple):
    """The place before a member, the tensors that are `held` across it, and those that are nowhere else."""

    place: int
    held: int = 0
    only_here: int = 0


@dataclass(frozen=True, eq=False)
class Stage:
    """A part in its setting, and what it does with the buffer, in the part's own masks.

    Attributes:
        setting: What is left for the part to choose from.
        energy_pj: The energy of its loads and stores.
        written: The tensors that it writes into the buffer, for later parts.
        loaded: Those that it loads, for itself and later parts.
        staying: Those that are still held after it.
        only_here: Those of them that cannot be fetched again.
    """

    setting: Setting
    energy_pj: float
    written: int
    loaded: int
    staying: int
    only_here: int


class Arc(NamedTuple):
    """A stage between two cuts."""

    source: Cut
    target: Cut
    stage: Stage


def arcs_of(setting: Setting, work: IterationLimit | None = None) -> list[Arc]:
    """Every arc from the span's start, in the order of their sources.

    Under a shared loop, a tensor that one part writes for another must be held, and something is
    held across every cut. Under none, a tensor may be held.
    """
    step, span = setting.step, setting.step.span
    size, nodes = len(step.tiles), span.graph.nodes[span.places.start : span.places.stop]
    reached: list[dict[Cut, None]] = [{Cut(0): None}, *({} for _ in range(size))]
    made: dict[Hashable, list[Stage]] = {}
    arcs = []
    for start in range(size):
        for stop in range(start + 1, min(size, start + MOST_LAYERS) + 1) if reached[start] else ():
            if stop > start + 1 and not step.part(start, stop).ranks:
                continue
            part = span.part(start, stop)
            carries = stop == size or nodes[stop - 1].layer.count == nodes[stop].layer.count
            may_part = not step.loops or stop == size or setting.pinned & span.across(stop)
            for source in reached[start]:
                aside = source.held & ~part.touched
                for stage in _stages(setting, start, stop, source, made):
                    held = aside | part.outward(stage.staying)
                    only_here = source.only_here & aside | part.outward(stage.only_here)
                    by_choice = held & ~only_here if step.loops else held
                    if (
                        by_choice.bit_count() <= MOST_RESIDENT
                        and (carries or not held)
                        and (held or may_part)
                    ):
                        reached[stop][target := Cut(stop, held, only_here)] = None
                        arcs.append(Arc(source, target, stage))
                if work:
                    work.take()
    return arcs if reached[size] else []


def _stages(
    outer: Setting, start: int, stop: int, source: Cut, made: dict[Hashable, list[Stage]]
) -> list[Stage]:
    """The stages of a part from a cut. `made` keeps them, so that repeated blocks have the same ones."""
    part, span = outer.step.span.part(start, stop), outer.step.span
    setting = Setting(
        outer.step.part(start, stop),
        part.inward(outer.pinned | source.held),
        part.inward(outer.blocked),
        outer.under_reuse and stop - start == len(span.places),
        outer.loads[start:stop],
        outer.room - outer.step.bits(source.held),
    )
    held, only_here, escaping = map(part.inward, (source.held, source.only_here, span.escaping))
    key = setting, held, only_here, escaping, part.later, part.often
    if key not in made:
        made[key] = list(_new_stages(setting, part, held, only_here, escaping))
    return made[key]


def _new_stages(setting: Setting, part: Part, held: int, only_here: int, escaping: int) -> Iterator[Stage]:
    # Each tensor's options are what it adds to the masks: entering, transferred, staying and only here.
    options = []
    for bit in (1 << place for place in bits_of(part.later & (held | ~setting.pinned))):
        absent, stored = (0, 0, 0, 0), bit & escaping
        if bit & only_here:
            options.append([(0, 0, bit, bit)])
        elif bit & held:
            options.append([absent, (0, 0, bit, 0)])
        elif not bit & part.span.written:
            options.append([absent] if bit & setting.blocked else [absent, (bit, bit, bit, 0)])
        elif setting.step.loops:
            options.append([(bit, stored, bit, bit)])
        else:
            unstored = [] if stored else [(bit, 0, bit, bit)]
            options.append([absent, *unstored, *([(bit, bit, bit, 0)] if stored or bit & part.often else [])])
    for chosen in product(*options):
        entering, transferred, staying, alone = map(sum, zip((0, 0, 0, 0), *chosen, strict=True))
        if (room := setting.room - setting.step.bits(entering)) >= 0:
            energy_pj, loads = setting.with_transfers(transferred)
            inner = setting._replace(pinned=setting.pinned | entering, loads=loads, room=room)
            written = entering & part.span.written
            yield Stage(inner, energy_pj, written, entering & ~written, staying, alone)


def shortest_path(arcs: Sequence[Arc], cost: Callable[[Stage], float]) -> tuple[float, list[Arc]]:
    """The length and the arcs of the shortest path from the first cut to the last; infinite if none."""
    best: dict[Cut, tuple[float, Arc | None]] = {Cut(0): (0.0, None)}
    end, unreached = Cut(0), (math.inf, None)
    for arc in arcs:
        source, target, stage = arc
        if (length := best.get(source, unreached)[0] + cost(stage)) < best.get(target, unreached)[0]:
            best[target] = length, arc
        if target > end:
            end = target
    total, last = best.get(end, unreached) if arcs else unreached
    path = []
    while last:
        path.append(last)
        last = best[last.source][1]
    return total, path[::-1]
