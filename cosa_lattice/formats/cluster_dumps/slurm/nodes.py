"""Slurm's nodes as `Node`s, and the look-ups that jobs need among them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.selector import Selector
from cosa_lattice.allocation.node.node import NODE, Node
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.slurm import labels
from cosa_lattice.formats.cluster_dumps.slurm.records import GPU, Amounts, NodeRecord

# Any other state, also one of a later release, keeps jobs off a node. Slurm powers a node up for a job.
_USABLE = {
    *("IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED", "CLOUD", "DYNAMIC", "DYNAMIC_NORM"),
    *("DYNAMIC_FUTURE", "POWER", "POWERED_DOWN", "POWERED_OFF", "POWER_UP", "POWERING_UP"),
}
_RESERVED = {"RESERVED", "MAINT", "MAINTENANCE"}
_TYPED = f"{GPU}:"


def gpu_types(amounts: Mapping[str, object]) -> list[str]:
    """The types of the GPUs among some amounts."""
    return sorted(name.removeprefix(_TYPED) for name in amounts if name.startswith(_TYPED) and amounts[name])


def nodes_of(records: Iterable[NodeRecord], findings: Findings) -> list[Node]:
    """The nodes. A GPU type that shares some node with another is counted as a resource, on every node."""
    records = sorted(records, key=_natural_order)  # the commands differ in their order
    mixed = {
        _TYPED + kind
        for each in records
        for kind in gpu_types(each.total)
        if each.total[_TYPED + kind] < each.total[GPU]
    }
    nodes = []
    for record in records:
        with findings.leaving_out("node", record.name, record.origin):
            nodes.append(_node(record, mixed))
    return nodes


def _natural_order(record: NodeRecord) -> list[int | str]:
    return [
        int(piece) if index % 2 else piece
        for index, piece in enumerate(re.split("([0-9]{1,18})", record.name))
    ]


def _node(record: NodeRecord, mixed: set[str]) -> Node:
    unusable = record.states - _USABLE
    marks = {labels.THREADS: str(record.threads)}
    marks |= {labels.PARTITION + name: labels.YES for name in record.partitions}
    marks |= {labels.FEATURE + name: labels.YES for name in record.features}
    marks |= {labels.UNCONSUMED + name: str(count) for name, count in record.unconsumed.items()}
    if record.is_grouped:
        marks[labels.GROUPED] = labels.YES
    if record.tmp_disk:
        marks[labels.TMP_DISK] = str(record.tmp_disk)
    if unusable and unusable <= _RESERVED:
        marks[labels.RESERVED] = labels.YES
    resources = {
        name: amount
        for name, amount in record.total.items()
        if amount and name != GPU and (name in mixed or not name.startswith(_TYPED))
    }
    return Node(
        record.name,
        record.total.get(GPU, 0),
        "+".join(gpu_types(record.total)) or None,
        resources=resources,
        labels=marks,
        origin=record.origin,
        cordoned=bool(unusable),
    )


def threads_of(node: Node) -> int:
    """How many CPUs make one of a node's cores."""
    given = node.labels.get(labels.THREADS, "")
    return max(1, int(given)) if given.isdecimal() else 1


def capacity_of(node: Node) -> Amounts:
    """All that a node has, as Slurm counts it."""
    amounts = {name: int(amount) for name, amount in node.resources.items()} | {GPU: node.devices}
    return {_TYPED + node.model: node.devices} | amounts if node.model else amounts


class Fleet:
    """The nodes that jobs may use: those of the dump, and any from other inputs.

    Attributes:
        nodes: Each by its name.
        is_labelled: Whether they come from Slurm, now or by way of a state, and so show their partitions.
        has_groups: Whether sinfo has grouped some of them.
        resources: The names of all their resources.
        unconsumed: The generic resources that are never used up.
    """

    def __init__(self, own: Sequence[Node], known: Sequence[Node]) -> None:
        self._own = [node.name for node in own]
        self.nodes = {node.name: node for node in (*known, *own)}
        marks = {name for node in self.nodes.values() for name in node.labels}
        self.is_labelled = not self.nodes or any(name.startswith(labels.PREFIX) for name in marks)
        self.has_groups = labels.GROUPED in marks
        self.resources = {name for node in self.nodes.values() for name in node.resources}
        self.unconsumed = {
            name.removeprefix(labels.UNCONSUMED) for name in marks if name.startswith(labels.UNCONSUMED)
        }
        self._passing: dict[Selector, list[Node]] = {}
        self._added: dict[str, dict[str, str]] = {name: {} for name in self._own}

    def passing(self, selector: Selector) -> list[Node]:
        """The nodes that pass a selector."""
        if selector not in self._passing:
            nodes = self.nodes.values()
            self._passing[selector] = [
                each for each in nodes if selector.matches({**each.labels, NODE: each.name})
            ]
        return self._passing[selector]

    def add_label(self, label: str, value_of: Mapping[str, str]) -> bool:
        """Gives some nodes a label, and says whether they all have it. Only the dump's own can get one."""
        foreign = (name for name in value_of if name not in self._added)
        if any(self.nodes[name].labels.get(label) != value_of[name] for name in foreign):
            return False
        for name in value_of.keys() & self._added.keys():
            self._added[name][label] = value_of[name]
        return True

    def own_nodes(self) -> list[Node]:
        """The nodes of the dump, with the labels that were added."""
        nodes = (self.nodes[name] for name in self._own)
        return [
            replace(node, labels={**node.labels, **added}) if (added := self._added[node.name]) else node
            for node in nodes
        ]
