"""What holds each device of a cluster, as the cells of a map."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.node.node import Node, Placement


@dataclass(slots=True)
class Cell:
    """One device on the map: the fraction in use `before`, and the fraction `given` to this batch."""

    before: float = 0.0
    given: float = 0.0
    holders: list[str] = field(default_factory=list)


def cells_by_node(
    cluster: Cluster, batch: Iterable[tuple[str, Sequence[Placement]]]
) -> dict[str, list[Cell]]:
    """The cells of each node, by its name. A node with no device has one, which any work on it fills."""
    nodes = {node.name: node for node in cluster.nodes}
    cells = {node.name: [Cell() for _ in range(node.devices or 1)] for node in cluster.nodes}
    for node in cluster.nodes:
        for device in node.busy:
            cells[node.name][device].before = 1.0
    for work in cluster.running:
        for placement in work.placements:
            for cell, fraction in _held(placement, nodes[placement.node], cells[placement.node]):
                cell.before = min(1.0, cell.before + fraction)
    for name, placements in batch:
        for placement in placements:
            for cell, fraction in _held(placement, nodes[placement.node], cells[placement.node]):
                cell.given = min(1.0, cell.given + fraction)
                cell.before = min(cell.before, 1 - cell.given)
                cell.holders.append(name)
    return cells


def _held(placement: Placement, node: Node, cells: list[Cell]) -> list[tuple[Cell, float]]:
    if not node.devices:
        return [(cells[0], 1.0)]
    held = float(placement.capacity(node))
    return [(cells[device], held / len(placement.devices)) for device in placement.devices]


def merged(cells: Sequence[Cell], run: int) -> list[Cell]:
    """One cell, with their mean fractions, for each `run` of cells."""
    runs = (cells[start : start + run] for start in range(0, len(cells), run))
    return [
        Cell(sum(cell.before for cell in each) / len(each), sum(cell.given for cell in each) / len(each))
        for each in runs
    ]
