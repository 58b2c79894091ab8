"""The `queues` and `budgets` keys."""

from __future__ import annotations

from typing import Any

from cosa_lattice.allocation.batch.queues import DEVICES, DisruptionBudget, Queue
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, described
from cosa_lattice.formats.common.quantities import resource_amount
from cosa_lattice.formats.native import selectors
from cosa_lattice.formats.native.node import written_amounts


def read_queue(entry: Any, origin: Origin) -> Queue:
    """One entry of `queues`."""
    fields = Fields(entry, described("queue", entry), origin, ("name", "quota", "limit", "parent", "labels"))
    return Queue(
        name=fields.text("name"),
        quota=_amounts(fields, "quota"),
        limit=_amounts(fields, "limit"),
        parent=fields.text("parent", None),
        labels=fields.read("labels", selectors.selector, None),
        origin=origin,
    )


def _amounts(fields: Fields, key: str) -> dict[str, Quantity]:
    if key in fields and not isinstance(fields.entries[key], dict):
        problem = f"{key} of {fields.what}: say what is counted, as in {{{DEVICES}: 16, cpu: 200}}"
        raise InputError(problem, fields.at(key))
    given = fields.each_by_name(key, resource_amount)
    amounts: dict[str, Quantity] = {
        DEVICES if name.lower() == DEVICES else name: amount for name, amount in given.items()
    }
    if len(amounts) < len(given):
        raise InputError(f"{key} of {fields.what} gives {DEVICES} twice; keep one", fields.at(key))
    return amounts


def read_budget(entry: Any, origin: Origin) -> DisruptionBudget:
    """One entry of `budgets`."""
    fields = Fields(entry, described("budget", entry), origin, ("name", "labels", "allowed"))
    name, labels = fields.text("name"), fields.read("labels", selectors.selector)
    return DisruptionBudget(name, labels, fields.integer("allowed", 0), origin)


def written_queue(queue: Queue) -> dict[str, Any]:
    """The entry that `read_queue` reads back as `queue`."""
    data = {
        "name": queue.name,
        "quota": written_amounts(queue.quota) or None,
        "limit": written_amounts(queue.limit) or None,
        "parent": queue.parent,
        "labels": None if queue.labels is None else selectors.to_native(queue.labels),
    }
    return {key: value for key, value in data.items() if value is not None}


def written_budget(budget: DisruptionBudget) -> dict[str, Any]:
    """The entry that `read_budget` reads back as `budget`."""
    return {"name": budget.name, "labels": selectors.to_native(budget.labels), "allowed": budget.allowed}
