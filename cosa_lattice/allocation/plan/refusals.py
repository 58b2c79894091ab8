"""Why a request was refused, in words that an operator can act on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.pieces import Demand, RequestClass
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.allocation.plan.spare_capacity import SpareCapacity, amount_text
from cosa_lattice.allocation.results import Cause
from cosa_lattice.allocation.time_limit import OutOfTime, check_time, what_stopped

Refusal = tuple[Cause, str]
NEVER_FITS = "it can never fit, even on the empty cluster"


def empty_cluster(order: RequestOrder) -> SpareCapacity:
    """The capacity of the cluster with nothing busy or running."""
    totals = [node.resources for node in order.batch.cluster.nodes]
    return SpareCapacity(order.batch, order.empty, totals, "in all")


def never_fits(demand: Demand, empty: SpareCapacity) -> str:
    """The reason why no state of the cluster can serve a demand."""
    why = empty.batch.unknown_names[demand] or empty.shortage(demand) or empty.scatter(demand)
    return f"{NEVER_FITS}: {why}"


def unexplained() -> Refusal:
    """The refusal of a request for which there was no time."""
    return "time_limit", f"{what_stopped()} came before it was placed or its refusal was explained"


class Refusals:
    """The reasons for one plan's refusals. `after` and `usages` are the cluster once `served` are running."""

    def __init__(
        self, order: RequestOrder, served: Sequence[Request], after: FreeCapacity, usages: Sequence[NodeUsage]
    ) -> None:
        self._order, batch, self.cut_short = order, order.batch, False
        self._empty = empty_cluster(order)
        self._before = SpareCapacity(batch, order.now, [usage.resources for usage in batch.usages], "free")
        self._after = SpareCapacity(batch, after, [usage.resources for usage in usages], "left")
        self._side_left = [constraint.left_after(served) for constraint in batch.side_constraints]
        self._by_demand: dict[Demand, Refusal] = {}

    def of(self, request_class: RequestClass) -> Refusal:
        """The cause and the reason for the refused requests of a class."""
        demand, batch = request_class.demand, self._order.batch
        if demand not in self._by_demand:
            try:
                self._by_demand[demand] = self._by_capacity(demand)
            except OutOfTime:
                self.cut_short, never = True, demand in self._order.never_fit
                self._by_demand[demand] = ("never_fits", NEVER_FITS) if never else unexplained()
        refusal = self._by_demand[demand]
        if refusal[0] == "displaced":
            request, limits = (
                batch.requests[request_class.members[0]],
                [c.limit for c in batch.side_constraints],
            )
            for shortage in self._side_shortages(request, limits, "free"):
                return "too_little_free", f"too little is free: {shortage}"
            for shortage in self._side_shortages(request, self._side_left, "left"):
                return "displaced", f"other requests took its place: {shortage}"
        return refusal

    def _side_shortages(self, request: Request, spare: Sequence[Quantity], word: str) -> Iterator[str]:
        for constraint, left in zip(self._order.batch.side_constraints, spare, strict=True):
            if (weight := constraint.weight_of(request)) > left:
                yield f"it needs {amount_text(weight)} of {constraint.name}, with {amount_text(left)} {word}"

    def _by_capacity(self, demand: Demand) -> Refusal:
        check_time()
        before, after = self._before, self._after
        if demand in self._order.never_fit:
            return "never_fits", never_fits(demand, self._empty)
        if alone := before.free.serves(demand):
            if (still := after.free.serves(demand)) is None and not after.shortage(demand):
                return "displaced", "other requests took its place: the search for another reached its limit"
            if still:
                return (
                    "displaced",
                    "it would still fit: the search was stopped, or a constraint of yours refused it",
                )
            return (
                "displaced",
                f"other requests took its place: {after.shortage(demand) or after.scatter(demand)}",
            )
        if not self._order.has_poset and self._empty.free.serves(demand) is False:
            return "never_fits", never_fits(demand, self._empty)
        if shortage := before.shortage(demand):
            return "too_little_free", f"too little is free: {shortage}"
        if alone is None:
            return "scattered", "enough is free and it may fit, but the search for a place reached its limit"
        return "scattered", f"enough is free but scattered: {before.scatter(demand)}"
