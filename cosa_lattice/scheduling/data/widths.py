"""How many bits an element of each tensor takes at each level, and how many an unfinished sum takes."""

from __future__ import annotations

import math
from collections.abc import Mapping as Table
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.scheduling.data.binding import bypasses, constraints_on, keeps_set_by
from cosa_lattice.scheduling.data.workload import Tensor, Workload

# A wider word, at a level that holds operands too, is taken to be a row of several elements.
_WIDEST_SHARED_SUM = 32
_FINEST_FRACTION = 2**20


@dataclass(frozen=True)
class Widths:
    """The widths of one layer's elements on one design, by level.

    Attributes:
        element: For each tensor's name, the bits of an element. The output's are those of a finished result.
        unfinished: The bits of a sum that is still to be added to.
        sum_bits: The bits that the MACs accumulate in. `unfinished` is less only under `narrow_sums`.
    """

    element: Table[str, tuple[float, ...]]
    unfinished: tuple[float, ...]
    sum_bits: int

    @classmethod
    def of(cls, accelerator: Accelerator, layer: Workload) -> Widths:
        """The widths that a design's words, `tensor_bits` and `sum_bits` and a layer's `bits` give."""
        element = {
            tensor.name: tuple(plain_bits(level, layer, tensor) for level in accelerator.levels)
            for tensor in layer.tensors
        }
        accumulators = _accumulators(accelerator, layer)
        results = tuple(
            accumulators.get(index, bits) for index, bits in enumerate(element[layer.output.name])
        )
        sum_bits = accelerator.mac.sum_bits or math.ceil(max(accumulators.values(), default=min(results)))
        unfinished = results if accelerator.narrow_sums else tuple(max(bits, sum_bits) for bits in results)
        return cls(element | {layer.output.name: results}, unfinished, sum_bits)

    def with_room_for_sums(self, layer: Workload) -> Widths:
        """The widths if every element of the output were an unfinished sum."""
        return replace(self, element={**self.element, layer.output.name: self.unfinished})


@lru_cache(maxsize=256)
def exact(bits: float) -> int | Fraction:
    """A width as the number that was meant, for counts that are rounded: 10 elements of 4.1 bits take 41."""
    return int(bits) if bits == int(bits) else Fraction(bits).limit_denominator(_FINEST_FRACTION)


def plain_bits(level: Level, layer: Workload, tensor: Tensor) -> float:
    """The width of an element at a level that is no accumulator."""
    return _stated(level, layer, tensor) or tensor.bits or level.word_bits


def _stated(level: Level, layer: Workload, tensor: Tensor) -> float | None:
    return next(
        (bits for name, bits in level.tensor_bits.items() if tensor in layer.tensors_called(name)), None
    )


def _accumulators(accelerator: Accelerator, layer: Workload) -> dict[int, float]:
    """The levels that are built to hold sums, each with its width, which a layer's `bits` cannot narrow.

    They are the innermost that may keep the output, those on chip that keep nothing else, and those that
    state its width and that the MACs might add into.
    """
    output, rules = layer.output, constraints_on(accelerator, layer)
    passed = bypasses(rules, layer)
    keepers = [
        (index, level)
        for index, level in enumerate(accelerator.levels)
        if (level.name, output.name) not in passed and level.usable_bits != 0
    ]
    must_keep = [rule.level for rule in rules if (output, True) in keeps_set_by(rule, layer)]
    innermost_required = max((index for index, level in keepers if level.name in must_keep), default=0)
    widths = {}
    for index, level in keepers:
        stated = _stated(level, layer, output)
        only_output = all((level.name, tensor.name) in passed for tensor in layer.inputs)
        may_feed_macs = index >= innermost_required
        if index == keepers[-1][0] or (index and (only_output or (stated and may_feed_macs))):
            widest = accelerator.mac.sum_bits or (math.inf if only_output else _WIDEST_SHARED_SUM)
            own = level.word_bits
            if output.bits:
                own = max(math.ceil(output.bits), int(min(own, widest)))
            widths[index] = stated or own
    return widths
