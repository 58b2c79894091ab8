"""A plan beside FIFO's, the order of requests, and the study."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from cosa_lattice.allocation.results import Decision, Plan, Ranking, Study, Summary
from cosa_lattice.reports import plan_steps, plan_totals, reservations
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import NOTHING, counted, number, percent, some_of

_MOST_ROWS = 40
_MOST_CLASSES = 20
_GOALS = {"count": "requests served", "height": "sum of heights", "devices": "devices in use"}


def plan_report(plan: Plan) -> Iterator[Block]:
    """The report of a plan: its status, its requests, its figures beside FIFO's, and what it changes."""
    nodes, devices = counted(len(plan.cluster.nodes), "node"), counted(round(plan.summary.capacity), "device")
    yield Heading(f"{counted(len(plan.requests), 'request')} on {nodes} with {devices}: {plan.status}")
    proof = "" if plan.bound is None else f", bound {number(plan.bound)}, gap {percent(plan.gap, 2)}"
    yield f"Policy {plan.policy}, {_GOALS[plan.policy]}: {number(plan.objective_value)}{proof}"
    yield from plan_steps.disruption(plan)
    if plan.found_by:
        yield f"Plan from: {plan.found_by}" + (f"; bound from: {plan.bounded_by}" if plan.bounded_by else "")
    if len(plan.requests) > _MOST_ROWS:
        yield from _by_class(plan)
    elif plan.requests:
        yield _by_request(plan)
        yield from _reasons(plan.requests)
    yield _beside_fifo(plan)
    yield from reservations.of_plan(plan)
    yield from plan_totals.queue_use(plan)
    if plan_steps.stops_work(plan):
        yield from plan_steps.steps(plan)
        yield from plan_totals.node_changes(plan)
    yield from plan_steps.unchecked(plan)


def _beside_fifo(plan: Plan) -> Table:
    def row(method: str, summary: Summary) -> list[str]:
        amounts = (summary.capacity_used, summary.capacity_free, summary.capacity_stranded)
        used, free, stranded = (number(round(amount, 2)) for amount in amounts)
        share = f" ({percent(summary.capacity_used / summary.capacity)})" if summary.capacity else ""
        return [method, f"{summary.served:,}", f"{summary.refused:,}", used + share, free, stranded]

    summaries = {plan.method: plan.summary, "fifo": plan.fifo}
    columns = [
        TableColumn("Method"),
        *numeric_columns("Served", "Refused", "Devices used", "Left free", "Stranded"),
    ]
    return Table(columns, [row(method, summary) for method, summary in summaries.items()])


def _by_request(plan: Plan) -> Table:
    rows = [
        [each.name, each.request.label, number(each.height), "served" if fifo else "refused", _outcome(each)]
        for each, fifo in zip(plan.requests, plan.fifo_placements, strict=True)
    ]
    return Table(
        [
            TableColumn("Request"),
            TableColumn("Need"),
            *numeric_columns("Height"),
            TableColumn("FIFO"),
            TableColumn("Plan"),
        ],
        rows,
    )


def _reasons(decisions: Sequence[Decision]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for each in decisions:
        if each.reason:
            names.setdefault(each.reason, []).append(each.name)
    return (f"{some_of(refused)}: {reason}" for reason, refused in names.items())


def _outcome(decision: Decision) -> str:
    if not decision.served:
        return "refused"
    return plan_steps.marked_places(decision.placements, decision.request)


def _by_class(plan: Plan) -> Iterator[Block]:
    """Where there are too many classes, those with the most refusals and then the largest."""
    ordered = sorted(plan.classes, key=lambda total: (total.served - total.requested, -total.requested))
    shown, rest = (
        (ordered, []) if len(ordered) <= _MOST_ROWS else (ordered[:_MOST_CLASSES], ordered[_MOST_CLASSES:])
    )
    by_priority = len({total.priority for total in plan.classes}) > 1
    labels = [f"{each.label}, priority {each.priority}" if by_priority else each.label for each in shown]
    counts = [(each.requested, each.served, each.fifo_served) for each in ordered]
    rows = [
        [label, number(each.height), *_sums([count])]
        for label, each, count in zip(labels, shown, counts, strict=False)
    ]
    if rest:
        rows.append([f"{len(rest):,} other classes", "", *_sums(counts[len(shown) :])])
    columns = [
        TableColumn("Class, most refusals first"),
        *numeric_columns("Height", "Requested", "Served", "FIFO served"),
    ]
    yield Table(columns, rows, ["Total", "", *_sums(counts)])
    yield from _refusals(plan)


def _sums(counts: Sequence[tuple[int, ...]]) -> list[str]:
    return [f"{sum(column):,}" for column in zip(*counts, strict=True)]


def _refusals(plan: Plan) -> Iterator[str]:
    causes = Counter(each.cause for each in plan.requests if each.cause)
    examples = {each.cause: each for each in reversed(plan.requests) if each.cause}
    for cause, count in causes.most_common():
        example = f"{examples[cause].name}: {examples[cause].reason}"
        yield f"{count:,} refused ({cause}), such as {example}"


def ranking_report(ranking: Ranking) -> Iterator[Block]:
    """The report of a ranking: each class, highest first, with those that it covers."""
    classes = ranking.classes
    lattice = "" if ranking.down_sets is None else f", {counted(ranking.down_sets, 'down-set')}"
    yield Heading(f"{counted(len(classes), 'class', 'classes')} of requests{lattice}")
    columns = [
        *numeric_columns("Height"),
        TableColumn("Class"),
        TableColumn("Covers"),
        TableColumn("Requests"),
    ]
    rows = [
        [
            str(each.height),
            " = ".join(each.labels),
            "; ".join(classes[below].labels[0] for below in each.covers) or NOTHING,
            some_of(each.requests, 4),
        ]
        for each in sorted(classes, key=lambda each: -each.height)
    ]
    shown = len(columns) - (not any(each.requests for each in classes))
    yield Table(columns[:shown], [row[:shown] for row in rows])
    yield "Any state that can serve a class can serve the classes that it covers."
    if not ranking.exact:
        yield "Some pairs were too costly to decide. Every pair shown holds, but others may be missing."
    if ranking.never_fit:
        yield Heading(f"{counted(len(ranking.never_fit), 'request')} can never fit")
        yield from islice(_reasons(ranking.never_fit), _MOST_ROWS)


def study_report(study: Study) -> Iterator[Block]:
    """The report of a study: a row for each generator, size and method."""
    yield Heading(
        f"{counted(study.batches, 'batch', 'batches')} for each generator and size, seed {study.seed}"
    )
    titles = ("Batches failed", "Requests failed", "Batch FRD", "Request FRD", "Paper FRD", "ms a batch")
    rows = [
        [
            row.generator,
            str(row.devices),
            row.method,
            *map(percent, (row.batch_failure_rate, row.request_failure_rate)),
            *(percent(frd, 0) for frd in (row.batch_frd, row.request_frd, row.paper_frd)),
            f"{row.milliseconds:.2f}",
        ]
        for row in study.rows
    ]
    yield Table(
        [
            TableColumn("Generator"),
            *numeric_columns("DFEs"),
            TableColumn("Method"),
            *numeric_columns(*titles),
        ],
        rows,
    )
    yield from study.warnings
    yield "FRD, the failure-rate decrease, is FIFO's failures minus the method's, over FIFO's."
    yield "The paper (Yu et al., ASAP 2016) does not give its generator; none here is tuned to match it."
