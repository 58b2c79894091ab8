"""What a past job asks of the nodes that the inputs give, which need not be those that it ran on."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import EVERYTHING, Selector
from cosa_lattice.allocation.node.node import NODE
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.slurm import labels, sizes, values
from cosa_lattice.formats.cluster_dumps.slurm.features import parse_constraint
from cosa_lattice.formats.cluster_dumps.slurm.nodes import Fleet, gpu_types
from cosa_lattice.formats.cluster_dumps.slurm.records import GPU, SHARED, Amounts
from cosa_lattice.formats.cluster_dumps.slurm.sacct.record import AccountedJob

_PARTITION = "partition"
"""The label in which nodes that are not from Slurm may list their partitions."""


class Demand(NamedTuple):
    """A request with no times, and the notes on each job that makes it."""

    request: Request
    notes: list[str]


class DemandReader:
    """Reads what jobs ask for. Jobs that differ only in their names and times are read once.

    `uncounted` are the resources that Slurm lists for every job, and that the nodes do not hand out.
    """

    def __init__(self, fleet: Fleet, uncounted: Collection[str]) -> None:
        self._fleet, self._uncounted = fleet, uncounted
        nodes = fleet.nodes.values()
        marks = {name for node in nodes for name in node.labels}
        self._has_partitions = any(name.startswith(labels.PARTITION) for name in marks)
        self._has_features = any(name.startswith(labels.FEATURE) for name in marks)
        self._has_models = not nodes or any(node.model for node in nodes)
        self._partition_lists = {node.labels[_PARTITION] for node in nodes if _PARTITION in node.labels}
        self._kinds = cache(lambda where: sizes.kinds_of(fleet.passing(where)))
        self._demand = cache(self._read)

    def read(self, job: AccountedJob) -> Demand:
        """The demand of a job."""
        return self._demand(job.asked, job.allocated, job.partitions, job.constraints)

    def _read(self, asked: str, allocated: str, partitions: str, constraints: str) -> Demand:
        notes: list[str] = []
        totals = self._totals(values.tres(asked), values.tres(allocated), notes)
        nodes = totals.pop("node", 1) or 1
        amounts = {name: sizes.ceiling(total, nodes) for name, total in totals.items() if total}
        if any(totals[name] % nodes for name in amounts if name.startswith("gres/") or name == "cpu"):
            notes.append("What does not divide by a job's nodes is rounded up on each")
        where = self._partitions(values.names(partitions), notes) & self._features(constraints, nodes, notes)
        is_shared = any(name in amounts for name in SHARED)
        need, resources = sizes.need_and_resources(
            amounts, self._kinds(where) if is_shared else (), self._fleet
        )
        apart = NODE if nodes > 1 else None
        return Demand(Request("job", need, resources, gang=nodes, where=where, apart=apart), notes)

    def _totals(self, asked: Amounts, allocated: Amounts, notes: list[str]) -> Amounts:
        """What a job held, which is more than it asked for if it had whole cores or nodes to itself.

        The type of its GPUs binds it only if it asked for that type. Otherwise Slurm chose it.
        """
        held = allocated or asked
        if not held:
            raise InputError("the job's size is not shown; add ReqTRES and AllocTRES to sacct's --format")
        totals = {name: count for name, count in held.items() if name.count(":") == 0}
        totals[GPU] = held.get(GPU) or sum(held[f"{GPU}:{kind}"] for kind in gpu_types(held))
        wanted = asked or held
        typed = {f"{GPU}:{kind}": wanted[f"{GPU}:{kind}"] for kind in gpu_types(wanted)}
        if typed.keys() <= self._fleet.resources or (len(typed) == 1 and self._has_models):
            totals |= typed
            if typed and not asked:
                notes.append("Without ReqTRES, a job is taken to have asked for the type of GPU that it got")
        else:
            notes.append("The nodes do not show the types of GPU that a job asked for, so it takes any")
        return {name: count for name, count in totals.items() if name not in self._uncounted}

    def _partitions(self, names: list[str], notes: list[str]) -> Selector:
        if not names:
            return EVERYTHING
        lists = sorted(
            each for each in self._partition_lists if set(names) & set(each.replace(",", " ").split())
        )
        tests: list[object] = [
            {labels.PARTITION + name: labels.YES} for name in names if self._has_partitions
        ]
        tests += [{_PARTITION: lists or names}] if self._partition_lists else []
        if not tests:
            notes.append("The nodes show no partitions, so a job may use any node")
        elif not self._kinds(Selector(tests)):
            notes.append(f"No node is in the partition {','.join(names)}, so its jobs cannot start")
        return Selector(tests or None)

    def _features(self, text: str, nodes: int, notes: list[str]) -> Selector:
        if not values.names(text):
            return EVERYTHING
        if not self._has_features:
            notes.append("The nodes show no features, so a job's constraint is not applied")
            return EVERYTHING
        constraint = parse_constraint(text)
        where = constraint.each
        for test, count in constraint.counts:
            where &= test if count >= nodes else EVERYTHING
        if any(count < nodes for _, count in constraint.counts) or (constraint.one_of and nodes > 1):
            notes.append("What a constraint asks of only some nodes, or of all alike, is not applied")
        return where
