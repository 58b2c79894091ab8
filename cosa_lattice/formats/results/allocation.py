"""A plan as JSON and CSV; a ranking and a study as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from operator import attrgetter

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.node.quantity import Quantity, quantity_text
from cosa_lattice.allocation.results import Decision, Move, Plan, Ranking, Study
from cosa_lattice.formats.common.output import csv_text
from cosa_lattice.formats.results.document import FORMAT, Document, finite

_PLACEMENT_COLUMNS = ("part", "term", "node", "devices", "share", "profile", "offset")


def plan_document(plan: Plan) -> Document:
    """What `allocate --json` prints."""
    is_reserving = plan.reserve or plan.cluster.reservations
    return {
        "format": FORMAT,
        "method": plan.method,
        "policy": plan.policy,
        "status": plan.status,
        **asdict(plan.summary),
        "bound": finite(plan.bound),
        "gap": finite(plan.gap),
        "found_by": plan.found_by,
        "bounded_by": plan.bounded_by,
        "seconds": round(plan.seconds, 4),
        "fifo": asdict(plan.fifo),
        "classes": [asdict(total) for total in plan.classes],
        "requests": [_decision(decision) for decision in plan.requests],
        "moves": [_move(move) for move in plan.moves],
        "moves_bound": plan.moves_bound,
        "evictions": [{"name": work.name} for work in plan.evictions],
        "failed": [{"name": work.name} for work in plan.failed],
        **({"reservations": list(map(_reservation, plan.reservations))} if is_reserving else {}),
        "interrupted": plan.interrupted,
        "notes": list(plan.notes),
        "warnings": list(plan.warnings),
    }


def _decision(decision: Decision) -> Document:
    request, placements = decision.request, decision.placements
    document: Document = {"name": request.name, "height": decision.height, "served": decision.served}
    if not placements:
        return {**document, "cause": decision.cause, "reason": decision.reason}
    document["placement"] = placement_documents(placements, request)
    return document | _unchecked(request) if request.unchecked else document


def _move(move: Move) -> Document:
    asks = move.work.asks
    before, after = (placement_documents(each, asks) for each in (move.work.placements, move.placements))
    return {"name": move.name, "from": before, "to": after, **_unchecked(asks)}


def _reservation(reservation: Reservation) -> Document:
    return {
        "name": reservation.name,
        "waited": reservation.waited,
        "placement": placement_documents(reservation.placements, reservation.request),
        "waits_for": list(reservation.waits_for),
    }


def _unchecked(request: Request) -> Document:
    return {"unchecked": list(request.unchecked)} if request.unchecked else {}


def placement_documents(placements: Sequence[Placement], request: Request) -> list[Document]:
    """The placements of one request, as every document gives them."""
    in_gang = request.gang > 1 or any(map(attrgetter("part"), placements))
    return [_placement(each, in_gang) for each in placements]


def _placement(placement: Placement, in_gang: bool) -> Document:
    document: Document = {"term": placement.term, "node": placement.node, "devices": list(placement.devices)}
    if in_gang:
        document["part"] = placement.part
    if placement.share is not None:
        document["share"] = _number(placement.share)
    if placement.profile is not None:
        document |= {"profile": placement.profile, "offset": placement.offset}
    if placement.resources:
        document["resources"] = {name: _number(amount) for name, amount in placement.resources.items()}
    return document


def _number(amount: Quantity) -> float:
    return amount.numerator if amount.denominator == 1 else amount.numerator / amount.denominator


def plan_csv(plan: Plan) -> str:
    """The text of plan.csv: a row for each placement that ends, starts or is reserved, and each refusal."""
    header = (
        *("name", "request", "height", "served", *_PLACEMENT_COLUMNS),
        *("cause", "reason", "action", "unchecked"),
    )
    return csv_text(header, _rows(plan))


def _rows(plan: Plan) -> Iterator[Sequence[object]]:
    """All stops come before all starts."""
    stops = {"fail": plan.failed, "evict": plan.evictions, "move_from": [move.work for move in plan.moves]}
    for action, stopped in stops.items():
        for work in stopped:
            yield from _work_rows(work, work.placements, action, ())
    for move in plan.moves:
        yield from _work_rows(move.work, move.placements, "move_to", move.work.asks.unchecked)
    for decision in plan.requests:
        request = (decision.name, decision.request.label, decision.height, str(decision.served).lower())
        if not decision.served:
            nowhere = [None] * len(_PLACEMENT_COLUMNS)
            yield (*request, *nowhere, decision.cause, decision.reason, "refuse", None)
        for each in decision.placements:
            yield (*request, *_cells(each), None, None, "start", "; ".join(decision.unchecked))
    for carried in plan.reservations:
        for each in carried.placements:
            yield (
                carried.name,
                carried.request.label,
                None,
                None,
                *_cells(each),
                None,
                None,
                "reserve",
                None,
            )


def _work_rows(
    work: Work, placements: Sequence[Placement], action: str, unchecked: Sequence[str]
) -> Iterator[Sequence[object]]:
    for each in placements:
        yield (
            work.name,
            work.asks.label,
            None,
            None,
            *_cells(each),
            None,
            None,
            action,
            "; ".join(unchecked),
        )


def _cells(each: Placement) -> Sequence[object]:
    devices = " ".join(map(str, each.devices))
    share = None if each.share is None else quantity_text(each.share)
    return each.part, each.term, each.node, devices, share, each.profile, each.offset


def ranking_document(ranking: Ranking) -> Document:
    """What `rank --json` prints."""
    return {
        "format": FORMAT,
        "exact": ranking.exact,
        "down_sets": ranking.down_sets,
        "classes": [
            {
                "labels": list(each.labels),
                "height": each.height,
                "covers": list(each.covers),
                "requests": list(each.requests),
            }
            for each in ranking.classes
        ],
        "never_fit": [{"name": decision.name, "reason": decision.reason} for decision in ranking.never_fit],
        "notes": list(ranking.notes),
        "warnings": list(ranking.warnings),
    }


def study_document(study: Study) -> Document:
    """What `study --json` prints."""
    return {
        "format": FORMAT,
        "batches": study.batches,
        "seed": study.seed,
        "seconds": round(study.seconds, 4),
        "rows": [asdict(row) for row in study.rows],
        "loads": [asdict(point) for point in study.loads],
        "interrupted": study.interrupted,
        "notes": list(study.notes),
        "warnings": list(study.warnings),
        "complete": study.complete,
    }
