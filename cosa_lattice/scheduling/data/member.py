"""How a layer runs as a member of a fused group."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Member:
    """What a group's shared loops and held tensors mean for one of its layers.

    The layer's workload is then one step's tile, and its cost is that of all the steps. Nothing beneath the
    buffer stays from one step to the next.

    Attributes:
        steps: How often the tile runs: the product of the shared loops.
        summing_steps: The product of those that add to the same elements of the output.
        buffer: The index of the level that holds what is fused, if any does.
        room_bits: What the group leaves of the buffer for the layer's own tiles. `None` is no limit.
        reserved: The names of the tensors that are in the buffer already, outside that room.
        transfers: By level, the bits that the group reads and writes there while the layer runs. They take
            their part of the bandwidth.
        vector_cycles: The cycles that the vector unit works for while the layer runs.
    """

    steps: int = 1
    summing_steps: int = 1
    buffer: int | None = None
    room_bits: int | None = None
    reserved: frozenset[str] = frozenset()
    transfers: tuple[tuple[int, int], ...] = ()
    vector_cycles: int = 0

    @property
    def first_steps(self) -> int:
        """The steps in which the output's elements start at zero."""
        return self.steps // self.summing_steps


ALONE = Member()
"""A layer that runs by itself."""
