"""The cycles that traffic takes: on each bandwidth, and while a level that does not overlap is waited for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from collections.abc import Mapping as Table
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.scheduling.data.member import Member

Bits = int | Fraction


class Flow(NamedTuple):
    """Bits that one instance of a level reads and writes.

    `receiver` is the level that they serve: one beneath, one past the innermost for the MACs, or for fills
    the level itself.
    """

    level: int
    receiver: int
    read: Bits
    written: Bits


class LevelCycles(NamedTuple):
    """The cycles of a level's traffic on each of its `bandwidths`, without what is part of its `stall`."""

    bandwidths: Table[str, int]
    stall: int


def bandwidth_cycles(level: Level, read_bits: Bits, written_bits: Bits) -> dict[str, int]:
    """The cycles that one instance's traffic takes, for each kind of bandwidth that a level has."""
    moved = {"read": read_bits, "write": written_bits, "shared": read_bits + written_bits}
    return {kind: _cycles(moved[kind], level.word_bits, limit) for kind, limit in level.bandwidths.items()}


def stalling_level(accelerator: Accelerator, level: int, receiver: int) -> int | None:
    """The level that does not overlap, and whose transfers include a flow, if there is one."""
    levels = accelerator.levels
    if level == 0 and not levels[0].overlap:
        return 0
    return receiver if receiver < len(levels) and not levels[receiver].overlap else None


def level_cycles(accelerator: Accelerator, flows: Iterable[Flow]) -> list[LevelCycles]:
    """Each level's cycles. Its stall is what its transfers take on the slowest of their bandwidths."""
    levels = accelerator.levels
    own: list[list[Bits]] = [[0, 0] for _ in levels]
    waited: dict[tuple[int, int], list[Bits]] = {}
    for level, receiver, read, written in flows:
        stalling = stalling_level(accelerator, level, receiver)
        totals = [own[level]] if stalling != level else []
        totals += [] if stalling is None else [waited.setdefault((stalling, level), [0, 0])]
        for total in totals:
            total[:] = total[0] + read, total[1] + written
    stalls = [0] * len(levels)
    for (stalling, level), bits in waited.items():
        stalls[stalling] = max([stalls[stalling], *bandwidth_cycles(levels[level], *bits).values()])
    return [
        LevelCycles(bandwidth_cycles(level, *bits), stall)
        for level, bits, stall in zip(levels, own, stalls, strict=True)
    ]


def total_cycles(compute_cycles: int, levels: Iterable[LevelCycles]) -> int:
    """The cycles of the MACs or of the busiest bandwidth, each with the stalls that hold it up."""
    most = stalled = 0
    for bandwidths, stall in levels:
        stalled += stall
        most = max(most, stalled + max(bandwidths.values(), default=0))
    return max(most, stalled + compute_cycles)


def transfer_flows(accelerator: Accelerator, member: Member) -> Iterator[Flow]:
    """A fused group's transfers. Those at the outermost level serve the buffer, and its writes are fills."""
    macs = len(accelerator.levels)
    for level, (read, written) in enumerate(member.transfers):
        if level == 0:
            yield Flow(0, member.buffer or macs, read, written)
        else:
            yield from (Flow(level, macs, read, 0), Flow(level, level, 0, written))


def _cycles(bits: Bits, word_bits: int, bandwidth: float) -> int:
    numerator, denominator = _as_written(bandwidth)
    return -(-bits * denominator // (word_bits * numerator))


@lru_cache(maxsize=256)
def _as_written(bandwidth: float) -> tuple[int, int]:
    # 179 words at 17.9 a cycle take 10 cycles, which the nearest float would round up to 11.
    return Fraction(str(bandwidth)).as_integer_ratio()
