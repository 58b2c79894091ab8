"""The assignment that every greedy plan starts from: the running work, with the drained nodes emptied."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, RequestClass
from cosa_lattice.allocation.search.fits import TightFit


def after_drains(batch: Batch) -> Assignment:
    """No request served, and the running work where it is; but what may leave a drained node has left it."""
    first, nothing = len(batch.requests), [None] * len(batch.class_of)
    owners = sorted(
        range(first, len(batch.options_of)), key=lambda owner: -_first_class(batch, owner).priority
    )
    held: set[int] = set()
    evicted: set[int] = set()
    while owners:
        leaving = _within_budgets(batch, [owner for owner in owners if owner not in held], evicted)
        fit = TightFit(batch, list(nothing))
        fit.take(_options(batch, [owner for owner in owners if owner not in leaving], "stay"))
        fit.take(_options(batch, [owner for owner in leaving if owner not in evicted], "move"))
        stranded = [owner for owner in leaving if not fit.is_taken[owner] and owner not in evicted]
        if not stranded:
            return fit.assignment
        for owner in stranded:
            gone = evicted | _with_its_gang(batch, owner)
            evictable = all(batch.residents[each - first].evictable for each in gone)
            if evictable and gone <= _within_budgets(batch, [*gone], gone).keys():
                evicted = gone
            else:
                held.add(owner)
    return list(nothing)


def _first_class(batch: Batch, owner: int) -> RequestClass:
    return batch.class_of[batch.options_of[owner][0]]


def _options(batch: Batch, owners: Sequence[int], action: str) -> list[int]:
    return [
        each for owner in owners for each in batch.options_of[owner] if batch.class_of[each].action == action
    ]


def _with_its_gang(batch: Batch, owner: int) -> set[int]:
    gang = _first_class(batch, owner).gang
    classes = () if gang is None else batch.gangs[gang].running
    return {owner, *(batch.owner_of[option] for c in classes for option in c.members)}


def _within_budgets(batch: Batch, owners: Sequence[int], evicted: set[int]) -> dict[int, None]:
    """The evicted residents, and as many of the drained ones among `owners` as the budgets then allow."""
    used, leaving = Counter[int](), dict[int, None]()
    for owner in dict.fromkeys([*sorted(evicted), *owners]):
        resident = batch.residents[owner - len(batch.requests)]
        allowed = all(used[each] < batch.cluster.budgets[each].allowed for each in resident.budgets)
        if allowed and (resident.drained or owner in evicted):
            leaving[owner] = None
            used.update(resident.budgets)
    return leaving
