"""Says which root key of a native file each library object stands for."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache


def root_key_of(value: object) -> str | None:
    """The native root key that a library object stands for; None for anything else."""
    kind: type = type(value)
    return _root_key_of_class(kind)


@lru_cache(maxsize=64)
def _root_key_of_class(kind: type) -> str | None:
    return next((key for base, key in _library_classes() if issubclass(kind, base)), None)


def _library_classes() -> Iterator[tuple[type, str]]:
    """Each class with its root key. A search that ends among scheduling's does not import allocation."""
    from cosa_lattice.scheduling.data.accelerator import Accelerator
    from cosa_lattice.scheduling.data.constraints import BaseConstraint
    from cosa_lattice.scheduling.data.graph import Graph
    from cosa_lattice.scheduling.data.mapping import Mapping
    from cosa_lattice.scheduling.data.workload import Workload

    yield Accelerator, "accelerator"
    yield Workload, "layers"
    yield Graph, "layers"
    yield BaseConstraint, "constraints"
    yield Mapping, "mapping"

    from cosa_lattice.allocation.batch.cluster import Cluster, Work
    from cosa_lattice.allocation.batch.queues import DisruptionBudget, Queue
    from cosa_lattice.allocation.batch.request import Request
    from cosa_lattice.allocation.batch.reservation import Reservation
    from cosa_lattice.allocation.node.node import Node

    yield Cluster, "nodes"
    yield Node, "nodes"
    yield Work, "running"
    yield Request, "requests"
    yield Reservation, "reservations"
    yield Queue, "queues"
    yield DisruptionBudget, "budgets"
