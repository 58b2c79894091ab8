"""What queues and nodes hold before and after a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from cosa_lattice.allocation.batch.queue_use import QueueUse
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.results import Plan
from cosa_lattice.reports.allocation_words import amount_text, devices_held
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import NOTHING, counted, number, some_of

_MOST_ROWS = 24

_Held = tuple[str, Sequence[Placement]]


@dataclass(frozen=True)
class _Use:
    """How much of one resource counts towards a queue's quota, its limit, or both."""

    queue: str
    resource: str
    before: Quantity
    after: Quantity
    quota: Quantity | None
    limit: Quantity | None

    @property
    def remark(self) -> str:
        """How the use afterwards stands to the limit and the quota."""
        if self.limit is not None and self.after >= self.limit:
            return "past its limit" if self.after > self.limit else "at its limit"
        if self.quota is not None and self.after > self.quota:
            return f"borrows {_amount(self.resource, self.after - self.quota)}"
        return ""


def queue_use(plan: Plan) -> Iterator[Block]:
    """Each queue's use beside its quota and limit. Of many, those that change or are full come first."""
    if not any(queue.quota or queue.limit for queue in plan.cluster.queues):
        return
    uses = list(_uses(plan))
    shown = uses
    if len(uses) > _MOST_ROWS:
        shown = sorted(uses, key=lambda use: (use.before == use.after, not use.remark))[:_MOST_ROWS]
    rows = [
        [
            use.queue,
            use.resource,
            *(_amount(use.resource, each) for each in (use.before, use.after, use.quota, use.limit)),
            use.remark,
        ]
        for use in shown
    ]
    columns = [TableColumn("Queue"), TableColumn("Of"), *numeric_columns("Before", "After", "Quota", "Limit")]
    columns += [TableColumn("Standing")] * any(use.remark for use in shown)
    yield Heading("Queues")
    yield Table(columns, [row[: len(columns)] for row in rows])
    if len(uses) > len(shown):
        yield f"These are {len(shown)} of {len(uses):,} rows, with those that change first."


def _uses(plan: Plan) -> Iterator[_Use]:
    cluster = (
        replace(plan.cluster, running=(*plan.cluster.running, *plan.failed)) if plan.failed else plan.cluster
    )
    uses = QueueUse(cluster), QueueUse(plan.state)
    for queue in plan.cluster.queues:
        for resource in {**queue.quota, **queue.limit}:
            key, quota, limit = (queue.name, resource), queue.quota.get(resource), queue.limit.get(resource)
            own = uses[0].own[queue.name].get(resource, 0), uses[1].own[queue.name].get(resource, 0)
            counted_in = (
                uses[0].running[queue.name].get(resource, 0),
                uses[1].running[queue.name].get(resource, 0),
            )
            if own == counted_in or limit is None:
                yield _Use(*key, *own, quota, limit)
                continue
            # A limit also counts the work of other queues, which a quota does not.
            if quota is not None:
                yield _Use(*key, *own, quota, None)
            yield _Use(f"{queue.name} and others", resource, *counted_in, None, limit)


def _amount(resource: str, amount: Quantity | None) -> str:
    if amount is None:
        return NOTHING
    exact = amount_text(resource, amount)
    if amount >= 2**30 and "mem" in resource.lower() and exact.isdigit():
        return f"{number(round(float(amount) / 2**30, 2))}Gi"
    return exact


def node_changes(plan: Plan) -> Iterator[Block]:
    """The nodes that work leaves or arrives at, with the devices that work holds before and after."""
    stopped = (*plan.failed, *plan.evictions, *(move.work for move in plan.moves))
    leaving = _by_node((work.name, work.placements) for work in stopped)
    started: list[_Held] = [(move.name, move.placements) for move in plan.moves]
    arriving = _by_node([*started, *((each.name, each.placements) for each in plan.requests)])
    before = _by_node((work.name, work.placements) for work in (*plan.cluster.running, *plan.failed))
    changed = [node for node in plan.cluster.nodes if node.name in leaving or node.name in arriving]
    shown = changed
    if len(changed) > _MOST_ROWS:
        shown = sorted(changed, key=lambda node: node.name not in leaving)[:_MOST_ROWS]
    rows = [_node_row(node, before[node.name], leaving[node.name], arriving[node.name]) for node in shown]
    yield Heading(
        f"Before and after, on the {counted(len(changed), 'node that changes', 'nodes that change')}"
    )
    titles = numeric_columns("Devices", "Held before", "Held after")
    yield Table([TableColumn("Node"), *titles, TableColumn("Leaves"), TableColumn("Arrives")], rows)
    if len(changed) > len(shown):
        yield f"These are the first {len(shown)}, with those that work leaves first."


def _by_node(held: Iterable[_Held]) -> defaultdict[str, list[tuple[str, Placement]]]:
    found = defaultdict(list)
    for name, placements in held:
        for placement in placements:
            found[placement.node].append((name, placement))
    return found


def _node_row(node: Node, *lists: Sequence[tuple[str, Placement]]) -> list[str]:
    """`lists` are what is on the node before, what leaves, and what arrives."""
    before, leaving, arriving = (sum(each.capacity(node) for _, each in some) for some in lists)
    marks = ["cordoned"] * node.cordoned + [f"{len(node.busy):,} busy"] * bool(node.busy)
    return [
        node.name + (f" ({', '.join(marks)})" if marks else ""),
        f"{node.devices:,}",
        *(number(round(float(amount), 2)) for amount in (before, before - leaving + arriving)),
        *(some_of([name + devices_held(each) for name, each in some], 3) or NOTHING for some in lists[1:]),
    ]
