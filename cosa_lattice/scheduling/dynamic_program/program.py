"""The stages of the dynamic program, and the way back from a last state to its mapping."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from cosa_lattice.scheduling.cost.leakage import gated_leaks, ungated_leak_pj
from cosa_lattice.scheduling.dynamic_program.completion import Completion, Least
from cosa_lattice.scheduling.dynamic_program.levels import LevelFigures
from cosa_lattice.scheduling.dynamic_program.nest import Nest, Operand, width
from cosa_lattice.scheduling.dynamic_program.states import CHUNK, States, in_chunks
from cosa_lattice.scheduling.dynamic_program.temporal import TemporalLoops
from cosa_lattice.scheduling.dynamic_program.tensor_bound import Ahead
from cosa_lattice.scheduling.dynamic_program.unrollings import Unrollings
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace, Slot
from cosa_lattice.stopping import IterationLimit

_START_BREADTH = 8


class Stage(NamedTuple):
    """One choice: `expand` makes it in every way, and `least` bounds the results.

    A beam keeps `breadth` times as many of them as usual. After a stage that `is_recorded`, the states spell
    one more level of their mappings.
    """

    expand: Callable[[States], Iterator[States]]
    least: Callable[[States], Least]
    breadth: int = 1
    is_recorded: bool = False


class Record:
    """What some states say of one level: its keeps and order, and the loops that are to come."""

    def __init__(self, states: States, size_type: np.dtype) -> None:
        self.origin = states.origin.astype(np.int32)
        self.keeps, self.run, self.slide = states.keeps > 0, states.run > 1, states.slide.astype(np.int8)
        self.extent = states.extent.astype(size_type)
        self.temporal = states.run.astype(size_type) * states.left.astype(size_type)
        states.origin[:] = np.arange(len(states))


class DynamicProgram:
    """A mapspace as a sequence of choices, from the MACs outward.

    Every legal mapping, or one that costs no more, is a path through the stages, and its last state has at
    most its cost. The cost is exact but for stalls, and the mapping legal but for a few kinds of constraint.

    No mapping takes fewer than `least_cycles`.
    """

    def __init__(self, space: Mapspace, work: IterationLimit, least_cycles: float) -> None:
        self._nest = nest = Nest(space, work)
        self._space = space
        self._levels = [LevelFigures(nest, index) for index in range(space.depth)]
        self._loops = [TemporalLoops(nest, self._levels[: index + 1]) for index in range(space.depth)]
        self._unrollings = Unrollings(nest)
        self._completion = Completion(nest, self._levels)
        self._sizes = [np.array(space.sizes[name], dtype=float) for name in nest.names]
        self._least_cycles = least_cycles

    def limit(self, work: IterationLimit) -> None:
        """Counts the states that it makes from now on against another limit."""
        self._nest.work = work

    def stages(self, most_cycles: float, most_entries: float) -> Iterator[Stage]:
        """The stages, for mappings of up to so many cycles. The first takes one blank state.

        `most_entries` is the size of the largest table that the bounds are worth.
        """
        self._completion.sharpen(most_entries)
        depth, fan_outs = self._space.depth, self._unrollings.levels
        between, before_fills = self._completion.between_levels, self._completion.before_fills

        def ahead(levels: int, *, with_loops: bool = False, is_chosen: bool) -> Ahead:
            return Ahead(levels, levels + with_loops, self._unrollings.above(levels), is_chosen)

        least = partial(between, ahead=ahead(depth, is_chosen=False))
        yield Stage(lambda _: self._starts(most_cycles), least, _START_BREADTH)
        for dimension in (each for each, sizes in enumerate(self._sizes) if len(sizes) > 1):
            yield Stage(partial(self._pad, dimension=dimension), least, _START_BREADTH)
        is_chosen = False
        for level in reversed(range(depth)):
            if not is_chosen and (above := self._unrollings.above(level + 1)):
                least = partial(between, ahead=ahead(level + 1, is_chosen=True))
                yield Stage(partial(self._unrollings.choose_next, level=above[-1]), least)
            is_chosen = level not in fan_outs
            least = partial(before_fills, ahead=ahead(level, with_loops=True, is_chosen=is_chosen))
            yield Stage(partial(self._serve, level=level), least, is_recorded=True)
            after = ahead(level, is_chosen=is_chosen)
            if level:
                yield Stage(self._loops[level].choose, partial(before_fills, ahead=after))
                yield Stage(partial(self._fill, level=level), partial(between, ahead=after))
            else:
                yield Stage(self._loops[level].choose_outermost, partial(between, ahead=after))

    def record(self, states: States) -> Record:
        """What the states say of the level in hand. It makes each of them its own origin."""
        return Record(states, np.min_scalar_type(int(max(sizes[-1] for sizes in self._sizes))))

    def mapping(self, records: Sequence[Record], place: int) -> PartialMapping:
        """The mapping of the last state with this origin. `records` are each level's, innermost first."""
        names, tensors = self._nest.names, self._space.workload.tensors
        temporal, extents, orders, keeps = [[1] * len(names)], [], [], []
        for loops, record in zip(self._loops, reversed(records), strict=True):
            temporal.append(record.temporal[:, place].tolist())
            extents.append(record.extent[:, place].tolist())
            sliding = [int(record.slide[place]) - 1] if record.slide[place] else []
            first = dict.fromkeys([*loops.prescribed, *sliding, *record.run[:, place].nonzero()[0]])
            orders.append(tuple(names[each] for each in first))
            keeps.append(tuple(compress((each.name for each in tensors), record.keeps[:, place])))
            place = record.origin[place]
        factors: dict[Slot, dict[str, int]] = {slot: {} for slot in self._space.slots}
        for dimension, name in enumerate(names):
            beneath = 1
            for level in reversed(range(len(records))):
                steps = temporal[level + 1][dimension] // temporal[level][dimension]
                factors[level, "temporal"][name] = steps
                factors[level, "spatial"][name] = extents[level][dimension] // beneath
                beneath = extents[level][dimension] * steps
        return PartialMapping(factors, orders, keeps)

    def _starts(self, most_cycles: float) -> Iterator[States]:
        """A state for each product of all the spatial loops, with the least padding that it needs."""
        space = self._space
        work = space.member.steps * space.workload.macs * space.accelerator.mac.cycles
        for unrolled in self._unrollings.totals(work / most_cycles if most_cycles else math.inf):
            states = States.new(unrolled.shape[1], len(self._sizes), len(self._nest.operands))
            self._nest.work.take(len(states))
            states.unrolled[:] = unrolled
            for own, left, sizes in zip(unrolled, states.left, self._sizes, strict=True):
                for size in sizes[::-1]:
                    left[:] = np.where(size % own == 0, size / own, left)
            yield self._at_macs(states)

    def _pad(self, states: States, dimension: int) -> Iterator[States]:
        """Each state with each size of a dimension that its spatial loops divide."""
        for size in self._sizes[dimension]:
            padded = states.where(size % states.unrolled[dimension] == 0)
            self._nest.work.take(len(padded))
            padded.left[dimension] = size / padded.unrolled[dimension]
            yield self._at_macs(padded)

    def _at_macs(self, states: States) -> States:
        """Gives the states the MACs' own cost. A MAC asks for a word of each tensor at every step."""
        design = self._space.accelerator.priced
        steps, macs = self._space.member.steps * states.left.prod(axis=0), states.unrolled.prod(axis=0)
        states.asked[:] = steps
        states.energy_pj[:] = steps * macs * design.mac.operation_pj
        states.leak_pj[:] = ungated_leak_pj(design) + gated_leaks(design).get(len(self._levels), 0.0) * macs
        states.cycles[:] = np.maximum(self._least_cycles, steps * design.mac.cycles)
        return states

    def _serve(self, states: States, level: int) -> Iterator[States]:
        """Each state with a level's spatial loops, and with each choice of the tensors that it keeps."""
        figures, operands = self._levels[level], self._nest.operands
        choices = list(product(*(sorted(self._space.keep_choices(each.tensor, level)) for each in operands)))

        def with_keeps(piece: States) -> States:
            unrolled = self._unroll(piece) if level in self._unrollings.levels else piece
            part = unrolled.at(np.arange(len(unrolled)).repeat(len(choices)))
            self._nest.work.take(len(part))
            part.keeps[:] = np.tile(np.transpose(choices), len(unrolled))
            part.unfinished[:] = figures.holds_unfinished_sums(part)
            part = part.where(figures.fits(part))
            figures.charge_service(part)
            figures.charge_cycles(part)
            # What a level serves matters again only where its fills share a bandwidth with that.
            if not figures.fills_take_cycles:
                part.asked *= 1 - part.keeps
            return part

        return map(with_keeps, states.pieces(CHUNK // len(choices)) if choices else ())

    def _unroll(self, states: States) -> States:
        """Passes the next fan-out. A tile that several instances hold is asked for once."""
        loops = states.next_unrolled
        for operand in self._nest.operands:
            states.asked[operand.place] *= operand.distinct_tiles(states.extent, loops)
        states.slide_stride /= loops[np.maximum(states.slide.astype(int) - 1, 0), np.arange(len(states))]
        states.extent *= loops
        loops[:] = 1
        return states.where(states.slide_stride == states.slide_stride.round())

    def _fill(self, states: States, level: int) -> Iterator[States]:
        """Each state with each choice of the first loops above a level, which settle its deliveries."""
        chosen = in_chunks(self._loops[level].choose_first_above(states))
        return map(partial(self._charge_fills, figures=self._levels[level]), chosen)

    def _charge_fills(self, states: States, figures: LevelFigures) -> States:
        """Pays for a level's fills, and asks the levels above for them."""
        delivered = {
            each: self._delivered(each, states) * states.keeps[each.place] for each in figures.fetching
        }
        filled_bits = figures.charge_fills(states, delivered)
        if figures.fills_take_cycles:
            figures.charge_cycles(states, filled_bits)
        states.asked *= 1 - states.keeps
        for operand, words in delivered.items():
            states.asked[operand.place] += words
        states.keeps[:], states.unfinished[:] = 0, 0
        return states

    def _delivered(self, operand: Operand, states: States) -> np.ndarray:
        """The words that one instance receives: its tile at each step above, less reuse and overlap."""
        steps = self._space.member.steps * (states.run * states.left).prod(axis=0) / operand.reuse(states.run)
        words = steps * operand.tile(states.extent)
        for axis in operand.windows:
            for dimension, coefficient in axis:
                if len(sliding := (states.slide == dimension + 1).nonzero()[0]):
                    size, extent = states.slide_size[sliding], states.extent[:, sliding]
                    wide, step = (
                        width(axis, extent),
                        coefficient * extent[dimension] * states.slide_stride[sliding],
                    )
                    words[sliding] = (
                        words[sliding] / (size * wide) * (wide + (size - 1) * np.minimum(wide, step))
                    )
        return np.asarray(words)
