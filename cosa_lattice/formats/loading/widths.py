"""Remarks on the widths that a design and its layers give together."""

from __future__ import annotations

from collections.abc import Sequence

from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.binding import bypasses, constraints_on
from cosa_lattice.scheduling.data.widths import Widths
from cosa_lattice.scheduling.data.workload import Workload


def remark_on_widths(design: Accelerator, layers: Sequence[Workload], remarks: Remarks) -> None:
    """Notes the width that is assumed for sums, and warns of operands that are too wide for the MACs."""
    too_wide: dict[float, Workload] = {}
    for layer in {layer.tensors: layer for layer in reversed(layers)}.values():
        widths = Widths.of(design, layer)
        if design.mac.sum_bits is None and widths.unfinished != widths.element[layer.output.name]:
            remarks.note(
                f"No sum_bits for the MAC: an unfinished sum takes the accumulator's {widths.sum_bits} bits "
                "wherever it is held."
            )
        if len(layer.inputs) > 2:
            remarks.note("A product of more than two inputs is counted as one operation of the MAC.")
        too_wide[_operand_bits(design, layer, widths)] = layer
    for bits, layer in too_wide.items():
        if bits > design.mac.word_bits:
            remarks.warn(
                f"layer {layer.name} has operands of {bits} bits, but the MAC takes {design.mac.word_bits}, "
                "and is counted at its usual rate and price. Give it the word_bits, energy_pj and cycles of "
                "the wider operation"
            )


def _operand_bits(design: Accelerator, layer: Workload, widths: Widths) -> float:
    """The widest input, each at the level where it is narrowest."""
    passed = bypasses(constraints_on(design, layer), layer)
    return max(
        min(
            (
                bits
                for level, bits in zip(design.levels, widths.element[tensor.name], strict=True)
                if (level.name, tensor.name) not in passed and level.usable_bits != 0
            ),
            default=0,
        )
        for tensor in layer.inputs
    )
