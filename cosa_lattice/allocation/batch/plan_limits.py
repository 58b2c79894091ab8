"""The limits on a whole plan that queues and `moves` set, as weights on options."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.batch.options import Option, Resident
from cosa_lattice.allocation.batch.queue_use import QueueUse, Use
from cosa_lattice.allocation.node.quantity import Quantity


@dataclass(frozen=True)
class Limit:
    """The options that a plan takes weigh at most `most`. `weights` is by class, and leaves out zeros."""

    name: str
    weights: Mapping[int, Quantity]
    most: Quantity
    of_queue: bool = False
    """Whether it is a queue's `limit`, which a refusal names."""
    resource: str = ""
    """What a queue's `limit` counts."""


class Counted(NamedTuple):
    """A class of options, by one of them."""

    option: Option
    resident: Resident | None
    members: int


def plan_limits(classes: Sequence[Counted], use: QueueUse, disruption: Disruption) -> Iterator[Limit]:
    """The limits that could bind."""
    moving = {c: 1 for c, (o, resident, _) in enumerate(classes) if resident and o.action == "move"}
    chosen = {c: 1 for c in moving if not (resident := classes[c].resident) or not resident.drained}
    for limit in (
        Limit("the moves", chosen, disruption.moves),
        *_queue_limits(classes, use, disruption.waits),
    ):
        if sum(weight * classes[c].members for c, weight in limit.weights.items()) > limit.most:
            yield limit


def _queue_limits(classes: Sequence[Counted], use: QueueUse, waits: bool) -> Iterator[Limit]:
    by_queue: dict[str, dict[int, Use]] = {name: {} for name in use.queues}
    held: dict[int, Use] = {}
    for c, (option, resident, _) in enumerate(classes):
        queues = use.towards(option.request.name)
        if resident and queues:
            held[c] = use.held_by(resident.work)
        for name in queues:
            by_queue[name][c] = held[c] if option.action == "stay" else use.asked_by(option.request)
    for name, queue in use.queues.items():
        for key in {**queue.limit, **queue.quota}:
            weights = {c: amounts[key] for c, amounts in by_queue[name].items() if amounts.get(key)}
            if key in queue.limit:
                words = f"the limit on {key} of queue {name}"
                limits = _limit(
                    classes, words, weights, queue.limit[key], use.running[name].get(key, 0), waits
                )
                yield from (replace(each, resource=key) for each in limits)
            if key in queue.quota:
                # Whether work borrows depends on what it holds now, so no move is made only to change that.
                own = {
                    c: weight
                    for c, amounts in by_queue[name].items()
                    if classes[c].option.request.queue == name and (weight := held.get(c, amounts).get(key))
                }
                words = f"the quota of {key} of queue {name}"
                yield from _quota(classes, words, own, queue.quota[key], use.own[name].get(key, 0))


def _limit(
    classes: Sequence[Counted],
    name: str,
    weights: dict[int, Quantity],
    limit: Quantity,
    running: Quantity,
    waits: bool,
) -> Iterator[Limit]:
    """Running work that is past a limit runs on, and no request adds to it, unless the request `waits`."""
    of_requests = {c: weight for c, weight in weights.items() if not classes[c].resident}
    fixed = running - _held_by_residents(classes, weights)
    if running > limit and not (waits and of_requests and fixed <= limit):
        yield Limit(name, of_requests, 0, of_queue=True)
        limit = running
    yield Limit(name, weights, limit - fixed, of_queue=True)


def _quota(
    classes: Sequence[Counted], name: str, weights: dict[int, Quantity], quota: Quantity, running: Quantity
) -> Iterator[Limit]:
    """Requests get what all running work leaves of a quota, so that none evicts its own queue's work."""
    within = {c: weight for c, weight in weights.items() if classes[c].option.in_quota}
    yield Limit(name, {c: w for c, w in within.items() if not classes[c].resident}, max(quota - running, 0))
    borrowing = {classes[c].option.request.name for c in weights.keys() - within.keys()}
    kept = {
        c: w for c, w in within.items() if classes[c].resident and classes[c].option.request.name in borrowing
    }
    yield Limit(name, kept, max(quota - running + _held_by_residents(classes, weights), 0))


def _held_by_residents(classes: Sequence[Counted], weights: dict[int, Quantity]) -> Quantity:
    """What the residents hold as they stand."""
    stays = (c for c in weights if classes[c].option.action == "stay" and classes[c].option.in_quota)
    return sum(weights[c] * classes[c].members for c in stays)
