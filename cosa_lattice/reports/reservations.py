"""The requests that a state carries, and the room that is reserved for them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.results import Plan
from cosa_lattice.reports.allocation_words import places
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import NOTHING, counted, some_of

_MOST_ROWS = 40


def of_plan(plan: Plan) -> Iterator[Block]:
    """The carried requests that a plan serves, and those that it carries on."""
    served = {each.name for each in plan.requests if each.served} if plan.cluster.reservations else set()
    waits = [
        f"{each.name} ({counted(each.waited, 'batch', 'batches')})"
        for each in plan.cluster.reservations
        if each.name in served
    ]
    if waits:
        yield f"Served after waiting: {some_of(waits)}"
    yield from carried_requests(plan.reservations)


def carried_requests(reservations: Sequence[Reservation]) -> Iterator[Block]:
    """A row for each of the oldest carried requests: its age in batches, its room and the work in its way."""
    if not reservations:
        return
    rows = [
        [
            each.name,
            each.request.label,
            f"{each.waited:,}",
            places(each.placements) or "no room yet",
            some_of(each.waits_for, 4) or NOTHING,
        ]
        for each in reservations[:_MOST_ROWS]
    ]
    yield Heading(f"Reservations: {counted(len(reservations), 'request')} carried, oldest first")
    columns = [TableColumn("Request"), TableColumn("Need"), *numeric_columns("Waited")]
    yield Table([*columns, TableColumn("Reserved"), TableColumn("Waits for")], rows)
    if len(reservations) > len(rows):
        yield f"These are the oldest {len(rows)}; --json gives them all."
