"""The plot of what a fused plan has in its buffer, over time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cosa_lattice.reports.formatting import size, size_unit
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.axes import count_unit, number_axis
from cosa_lattice.reports.plots.common.names import literal, short_name, shortened
from cosa_lattice.reports.plots.common.shown_plan import NO_PLAN, TIMES, ShownPlan
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.scheduling.results import Schedule

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_MOST_LAYERS = 400
_WRITTEN, _LOADED, _HALO, _TILES = "Written on chip", "Loaded", "Halo alone", "The layer's tiles"
_COLOURS = {_WRITTEN: canvas.SKY, _LOADED: canvas.ORANGE, _HALO: canvas.GREEN, _TILES: "#cfcfcf"}
_LABEL_POINTS = canvas.FONT_SIZE - 2


@dataclass
class _Patch:
    """Some bits of the buffer, from the `low`th up, that one thing takes from one cycle to another."""

    name: str
    kind: str
    low: int
    bits: int
    start: float
    end: float


def plot_buffer_contents(result: Schedule, ax: Axes | None = None) -> Axes:
    """Plots the held tensors and each layer's own tiles against cycles, beneath the buffer's capacity.

    The layers under a shared loop take turns, but each is drawn once, for all its steps. So is a repeated
    block.

    Args:
        result: What `schedule` returned with `fuse`, or what `evaluate` returned for that.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    if not (isinstance(result, FusedSchedule) and result.groups and result.buffer):
        return canvas.empty_plot(ax, "Buffer contents", NO_PLAN)
    plan = ShownPlan(result, _MOST_LAYERS)
    index = [level.name for level in result.accelerator.levels].index(result.buffer)
    spans, cycles = {}, 0.0
    for name in plan.layers:
        spans[name] = cycles, (cycles := cycles + plan.nodes[name].cost.cycles)
    patches, room = _patches(result, plan, index, spans), result.accelerator.levels[index].usable_bits
    ax = canvas.styled_axes(ax, f"Contents of {short_name(result.buffer)} over time{plan.part_shown}", 3.8)
    entries = _draw(ax, patches)
    if room:
        entries.append((ax.axhline(room, color=canvas.INK, lw=1, ls="--"), f"Capacity: {size(room)}"))
    top = room or max((each.low + each.bits for each in patches), default=8)
    (unit, bits), (word, scale) = size_unit(top), count_unit(cycles / 10)
    number_axis(ax, "x", logarithmic=False, scale=scale)
    ax.set_yticks(
        [top * quarter / 4 for quarter in range(5)], [f"{top * n / 4 / bits:.4g}" for n in range(5)]
    )
    once = ", with repeated blocks once" if plan.repeats else ""
    ax.set(xlabel=f"Time ({f'{word} of ' if word else ''}cycles{once})", ylabel=f"In use ({unit})")
    ax.set(xlim=(0, cycles or 1), ylim=(0, top * (1.04 + 0.09 * _repeats(ax, plan, spans, top))))
    if entries:
        canvas.legend(ax, entries)
    _label(ax, patches)
    return ax


def _patches(
    schedule: FusedSchedule, plan: ShownPlan, index: int, spans: dict[str, tuple[float, float]]
) -> list[_Patch]:
    """A stack for each layer. What stays as it is from one layer to the next is one patch."""
    patches: list[_Patch] = []
    running: dict[tuple[str, str, int, int], _Patch] = {}
    for name, (start, end) in spans.items():
        held, written = schedule.contents[name], plan.written[name]
        kinds = {tensor: _WRITTEN if is_written else _LOADED for tensor, is_written in written.items()}
        stack = [(tensor, kinds.get(tensor, _HALO), bits) for tensor, bits in held.items()]
        stack.append((name, _TILES, plan.nodes[name].cost.levels[index].used_bits - sum(held.values())))
        low, before, running = 0, running, {}
        for tensor, kind, bits in (each for each in stack if each[2]):
            if (key := (tensor, kind, low, bits)) not in before:
                before[key] = _Patch(_name(plan, tensor), kind, low, bits, start, end)
                patches.append(before[key])
            running[key], low = before[key], low + bits
            running[key].end = end
    return patches


def _name(plan: ShownPlan, tensor: str) -> str:
    layer, _, own = tensor.rpartition(".")
    if tensor not in plan.names and layer in plan.names:
        return f"{plan.names[layer]}.{shortened(own)}"
    return plan.names.get(tensor, shortened(tensor))


def _draw(ax: Axes, patches: list[_Patch]) -> list[tuple[Artist, str]]:
    from matplotlib.collections import PatchCollection
    from matplotlib.patches import Rectangle

    entries = []
    for kind, colour in _COLOURS.items():
        own = (each for each in patches if each.kind == kind)
        if boxes := [Rectangle((each.start, each.low), each.end - each.start, each.bits) for each in own]:
            ax.add_collection(PatchCollection(boxes, facecolor=colour, edgecolor="white", linewidth=0.3))
            entries.append((canvas.swatch(colour), kind))
    return entries


def _repeats(ax: Axes, plan: ShownPlan, spans: dict[str, tuple[float, float]], top: float) -> int:
    """Marks each repeated block above the capacity, and returns how many lines of marks that takes."""
    marks = [(spans[first][0], spans[last][1], times) for first, last, times in plan.repeats]
    lines = 0
    for place, (start, end, times) in enumerate(marks):
        line = any(start <= other < end for other, _, _ in marks[place + 1 :])
        y, lines = top * (1.04 + 0.09 * line), max(lines, line + 1)
        ax.plot([start, end], [y, y], "|-", color=canvas.INK, linewidth=0.8, markersize=4, clip_on=False)
        ax.text(
            (start + end) / 2, y, f"{TIMES}{times:,}", ha="center", va="bottom", size=canvas.FONT_SIZE - 1
        )
    return lines


def _label(ax: Axes, patches: list[_Patch]) -> None:
    """Names each patch that has the room, across or else upright."""
    canvas.fix_layout(ax)
    width, height = canvas.size_in_points(ax)
    for each in patches:
        across, up = width * (each.end - each.start) / ax.get_xlim()[1], height * each.bits / ax.get_ylim()[1]
        length, thickness = 0.62 * _LABEL_POINTS * len(each.name) + 2, _LABEL_POINTS + 1
        lies = across >= length and up >= thickness
        if lies or (up >= length and across >= thickness):
            middle = (each.start + each.end) / 2, each.low + each.bits / 2
            text = ax.text(*middle, literal(each.name), ha="center", va="center", size=_LABEL_POINTS)
            text.set(rotation=0 if lies else 90, color=canvas.INK)
