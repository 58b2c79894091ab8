"""The steps of a plan that stops running work, and the placements that could not be checked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.results import Plan
from cosa_lattice.reports.allocation_words import places
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import counted, some_of

_MOST_OF_A_KIND = 12
_MOST_UNCHECKED = 12

_Step = tuple[str, Sequence[Placement], Request | None]
"""The name of some work, the placements that it leaves or takes, and its request if it starts."""


def stops_work(plan: Plan) -> bool:
    """Whether any running work moves, is evicted or has failed."""
    return bool(plan.moves or plan.evictions or plan.failed)


def disruption(plan: Plan) -> Iterator[str]:
    """The line that counts the moves, with their bound, the evictions and the failed work."""
    if stops_work(plan):
        bound = "" if plan.moves_bound is None else f", bound {plan.moves_bound:,}"
        failed = f"; failed: {len(plan.failed):,}" if plan.failed else ""
        yield f"Moves: {len(plan.moves):,}{bound}; evictions: {len(plan.evictions):,}{failed}"


def steps(plan: Plan) -> Iterator[Block]:
    """All stops, and then all starts. Of a long run of one kind, only the first are listed."""
    kinds: dict[str, list[_Step]] = {
        "stop, has failed": [(work.name, work.placements, None) for work in plan.failed],
        "evict": [(work.name, work.placements, None) for work in plan.evictions],
        "stop, to move": [(move.name, move.work.placements, None) for move in plan.moves],
        "start again": [(move.name, move.placements, move.work.request) for move in plan.moves],
        "start": [(each.name, each.placements, each.request) for each in plan.requests if each.served],
    }
    rows: list[list[str]] = []
    done = 0
    for action, alike in kinds.items():
        shown = alike if len(alike) <= _MOST_OF_A_KIND + 1 else alike[:_MOST_OF_A_KIND]
        for number, (name, placements, request) in enumerate(shown, done + 1):
            rows.append([f"{number:,}", action, name, marked_places(placements, request)])
        if rest := len(alike) - len(shown):
            rows.append([f"{done + len(shown) + 1:,}-{done + len(alike):,}", action, f"{rest:,} more", ""])
        done += len(alike)
    yield Heading("Steps: all stops, then all starts")
    yield Table([*numeric_columns("Step"), *map(TableColumn, ("Action", "Work", "Where"))], rows)
    if len(rows) < done:
        yield "--json and --out give every step."


def marked_places(placements: Sequence[Placement], request: Request | None) -> str:
    """Where a request starts, and whether that is unchecked."""
    return places(placements) + (" (unchecked)" if request and request.unchecked else "")


def unchecked(plan: Plan) -> Iterator[Block]:
    """Each rule that some starts were not checked against, with what to add to the inputs."""
    starts = [(move.name, move.work.asks.unchecked) for move in plan.moves]
    starts += ((each.name, each.unchecked) for each in plan.requests)
    names: dict[str, list[str]] = {}
    for name, texts in starts:
        for text in texts:
            names.setdefault(text, []).append(name)
    if names:
        yield Heading(f"Unchecked: {counted(sum(bool(texts) for _, texts in starts), 'placement')}")
        commonest = sorted(names.items(), key=lambda each: -len(each[1]))
        yield from (f"{some_of(some, 3)}: {text}" for text, some in islice(commonest, _MOST_UNCHECKED))
        if len(names) > _MOST_UNCHECKED:
            yield f"These are {_MOST_UNCHECKED} of {len(names):,} reasons; --json and --out give them all."
