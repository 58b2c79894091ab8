"""What holds each device of a cluster, as the cells of a map."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.results import Decision, Move, Plan

Use = Literal["staying", "stopped", "moved", "given", "closed", "free"]
Holder = tuple[str, Sequence[Placement]]
"""The name of some work, and what it holds."""


@dataclass(slots=True)
class Cell:
    """One device on the map: the fraction of it in each use, and the names of the work in each."""

    fractions: dict[Use, float] = field(default_factory=dict)
    names: dict[Use, list[str]] = field(default_factory=dict)


def holders(items: Iterable[Work | Move | Decision]) -> list[Holder]:
    """The name and the placements of each item."""
    return [(each.name, each.placements) for each in items]


def held_afterwards(plan: Plan, under_fifo: bool = False) -> dict[Use, list[Holder]]:
    """The work that stays, that has moved and that has started, each where it is once the plan is done."""
    moves, evictions, given = plan.moves, plan.evictions, holders(plan.requests)
    if under_fifo:
        moves, evictions = plan.fifo_moves, plan.fifo_evictions
        given = list(zip((each.name for each in plan.requests), plan.fifo_placements, strict=True))
    stopped = {work.name for work in evictions} | {move.name for move in moves}
    staying = holders(work for work in plan.cluster.running if work.name not in stopped)
    return {"staying": staying, "moved": holders(moves), "given": given}


def cells_by_node(nodes: Sequence[Node], held: Mapping[Use, Iterable[Holder]]) -> dict[str, list[Cell]]:
    """The cells of each node, by its name. What no work holds is free, or closed if it is busy or cordoned.

    A node with no device has one cell, which the last use of `held` that is on the node fills.
    """
    by_name = {node.name: node for node in nodes}
    cells = {node.name: [Cell() for _ in range(node.devices or 1)] for node in nodes}
    for use, some in held.items():
        for name, placements in some:
            for placement in placements:
                if node := by_name.get(placement.node):
                    _hold(cells[node.name], node, use, name, placement)
    for node in nodes:
        for device, cell in enumerate(cells[node.name]):
            rest: Use = "closed" if node.cordoned or device in node.busy else "free"
            cell.fractions[rest] = max(0.0, 1 - sum(cell.fractions.values()))
    return cells


def _hold(cells: list[Cell], node: Node, use: Use, name: str, placement: Placement) -> None:
    if not node.devices:
        cells[0].fractions = {use: 1.0}
        cells[0].names = {use: cells[0].names.get(use, [])}
        cells[0].names[use].append(name)
    for cell in (cells[device] for device in placement.devices):
        fraction = float(placement.capacity(node)) / len(placement.devices)
        cell.fractions[use] = cell.fractions.get(use, 0.0) + fraction
        cell.names.setdefault(use, []).append(name)


def merged(cells: Sequence[Cell], run: int) -> list[Cell]:
    """One cell, with their mean fractions, for each `run` of cells."""
    means = []
    for some in (cells[start : start + run] for start in range(0, len(cells), run)):
        mean = Cell()
        for use, fraction in (each for cell in some for each in cell.fractions.items()):
            mean.fractions[use] = mean.fractions.get(use, 0.0) + fraction / len(some)
        means.append(mean)
    return means
