"""Where a mapping's cost rests on Timeloop's rule that a sum is as wide as the level that holds it."""

from __future__ import annotations

from collections.abc import Iterator

from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.widths import Widths
from cosa_lattice.scheduling.data.workload import Workload


def narrowed_sums(accelerator: Accelerator, layer: Workload, cost: Cost | None) -> Iterator[str]:
    """A warning for each level that holds unfinished sums in fewer bits than they were added up in."""
    if cost is None or not accelerator.narrow_sums:
        return
    widths, output = Widths.of(accelerator, layer), layer.output.name
    keepers = [
        (bits, level)
        for bits, level in zip(widths.unfinished, cost.levels, strict=True)
        if output in level.tensors
    ]
    sum_bits = max(widths.sum_bits, keepers[-1][0])
    for bits, level in keepers:
        if bits < sum_bits and level.tensors[output].unfinished:
            yield (
                f"unfinished {sum_bits}-bit sums are counted as {bits} bits at {level.name}, as Timeloop "
                "counts them, so the cost is too low for hardware that keeps them whole. To charge their "
                "full width, write the design out with `show --out` and set `narrow_sums: false`"
            )
