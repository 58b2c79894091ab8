"""Which plots belong to each kind of result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from cosa_lattice.allocation.replay.results import Replay
from cosa_lattice.allocation.results import Plan, Ranking, Study
from cosa_lattice.designs.results import Design
from cosa_lattice.reports.html.svg import CaptionedPlot
from cosa_lattice.reports.plan_steps import stops_work
from cosa_lattice.reports.plots import (
    buffer_contents,
    buffers,
    changes,
    design,
    dram_traffic,
    energy,
    failures,
    groups,
    hasse,
    nodes,
    pareto,
    replay_capacity,
    replay_timeline,
    replay_waits,
    roofline,
    sweep,
)
from cosa_lattice.reports.plots.common.canvas import can_plot
from cosa_lattice.reports.plots.common.shown_layers import as_schedule
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.scheduling.results import LayerSchedule, Schedule
from cosa_lattice.sweeps.results import Sweep

_MOST_FRONTS = 48


def plots_of(result: Any) -> Iterator[CaptionedPlot]:
    """The plots of a result, in the order of its page."""
    if isinstance(result, FusedSchedule) and result.groups:
        yield from _of_plan(result)
    if isinstance(result, Schedule):
        yield from _of_schedule(result)
    elif isinstance(result, LayerSchedule):
        yield from _of_schedule(as_schedule(result))
    elif isinstance(result, Study):
        caption = "The share of all requests that each method refuses, on batches from the default generator."
        yield CaptionedPlot(partial(failures.plot_failures, result), caption)
    elif isinstance(result, Sweep):
        caption = "Totals over the network. A design is on the front if no other beats it in both figures."
        yield CaptionedPlot(partial(sweep.plot_sweep, result), caption)
    elif isinstance(result, Design):
        yield from _of_design(result)
    elif isinstance(result, Replay):
        yield from _of_replay(result)
    if isinstance(result, Plan) and stops_work(result):
        caption = "All stops come before all starts, so a device may be left and taken in one plan."
        yield CaptionedPlot(partial(changes.plot_changes, result), caption)
    if isinstance(result, Plan):
        caption = "A node's devices stand side by side. A share or a slice fills its part of a cell."
        yield CaptionedPlot(partial(nodes.plot_nodes, result), caption)
    if isinstance(result, Plan | Ranking):
        caption = "A state that can serve a class can serve every class that a line leads down to."
        yield CaptionedPlot(partial(hasse.plot_hasse, result), caption)


def _of_design(result: Design) -> Iterator[CaptionedPlot]:
    if (chosen := result.design or result.nearest) and chosen.area_mm2 is not None:
        caption = "Within the limits, no design of the grid lies beneath a proved bound."
        yield CaptionedPlot(
            partial(design.plot_design, result), caption if result.design else result.reason or ""
        )


def _of_replay(replay: Replay) -> Iterator[CaptionedPlot]:
    caption = "Each step is the mean over its stretch of time, so a short peak looks lower than it was."
    yield CaptionedPlot(partial(replay_timeline.plot_queue, replay), caption)
    caption = "A share or a slice counts as its fraction of a device."
    yield CaptionedPlot(partial(replay_timeline.plot_utilisation, replay), caption)
    caption = "A job's size is the devices that it asks for. A job that is never served has no wait."
    yield CaptionedPlot(partial(replay_waits.plot_waits, replay), caption)
    if replay.capacity:
        caption = "Each marker is one replay, and a filled one meets the target. Other counts were not tried."
        yield CaptionedPlot(partial(replay_capacity.plot_capacity, replay), caption)


def _of_plan(schedule: FusedSchedule) -> Iterator[CaptionedPlot]:
    caption = "Layers run from the top down. Those in a box take turns, in each step of its shared loops."
    yield CaptionedPlot(partial(groups.plot_groups, schedule), caption)
    if schedule.buffer:
        caption = "The layers under a shared loop take turns, but each is drawn once, for all its steps."
        yield CaptionedPlot(partial(buffer_contents.plot_buffer_contents, schedule), caption)
    caption = "Each bar is for all the occurrences of its group."
    yield CaptionedPlot(partial(dram_traffic.plot_dram_traffic, schedule), caption)


def _of_schedule(schedule: Schedule) -> Iterator[CaptionedPlot]:
    if not any(layer.cost for layer in schedule.layers):
        return
    runs = "all the occurrences of its shape" if len(schedule.layers) > 1 else "one run of the layer"
    yield CaptionedPlot(partial(energy.plot_energy, schedule), f"Each bar is for {runs}.")
    caption = "Below the roof, MACs are idle or another bandwidth binds. The slowest layers are named first."
    if any(layer.mapping for layer in schedule.layers):
        yield CaptionedPlot(partial(roofline.plot_roofline, schedule), caption)
    caption = "The share of a level's usable capacity that its tiles take, and of the MACs that work."
    yield CaptionedPlot(partial(buffers.plot_buffers, schedule), caption)
    yield from _fronts(schedule.layers)


def _fronts(layers: Sequence[LayerSchedule]) -> Iterator[CaptionedPlot]:
    """Of a network, a front that is one point gets no plot."""
    for layer in [layer for layer in layers if len(layer.front) > (len(layers) > 1)][:_MOST_FRONTS]:
        caption = "No mapping that is as fast as a point takes less energy than its bound."
        yield CaptionedPlot(partial(pareto.plot_pareto, layer), caption)


def notebook_images(result: Any) -> str:
    """A result's plots as HTML. Without matplotlib there are none, and the tables still show."""
    return "".join(plot.image() for plot in plots_of(result)) if can_plot() else ""
