"""Why a request was refused, in words that an operator can act on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.pieces import Demand, RequestClass
from cosa_lattice.allocation.batch.roles import NO_ROLE
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.plan.checked import CheckedAssignment
from cosa_lattice.allocation.plan.rule_refusals import barred_room, nodes_with_room, room_elsewhere, ruled_out
from cosa_lattice.allocation.plan.spare_capacity import SpareCapacity, needed_text, spare_text
from cosa_lattice.allocation.results import Cause
from cosa_lattice.allocation.search.backtracking_fit import BacktrackingFit
from cosa_lattice.allocation.search.fits import TightFit
from cosa_lattice.allocation.time_limit import OutOfTime, check_time, what_stopped

Refusal = tuple[Cause, str]
NEVER_FITS = "it can never fit, even on the empty cluster"
STILL_FITS = "it would still fit: the search was stopped, or a constraint of yours refused it"
_NEAREST_FIRST = (
    "time_limit",
    "displaced",
    "over_limit",
    "ruled_out",
    "scattered",
    "too_little_free",
    "never_fits",
)
"""The causes, from that of an alternative which came nearest to being served."""


def empty_cluster(order: RequestOrder) -> SpareCapacity:
    """The capacity of the cluster with nothing busy or running."""
    totals = [node.resources for node in order.batch.cluster.nodes]
    return SpareCapacity(order.batch, order.empty, totals, "in all")


def never_fits(demand: Demand, empty: SpareCapacity) -> str:
    """The reason why no state of the cluster can serve a demand."""
    if unknown := empty.batch.unknown_names[demand]:
        return f"{NEVER_FITS}: {unknown}"
    why = empty.shortage(demand) or empty.scatter(demand)
    return f"{NEVER_FITS}: {why}{room_elsewhere(empty.batch, empty.free, demand)}"


def unexplained() -> Refusal:
    """The refusal of a request for which there was no time."""
    return "time_limit", f"{what_stopped()} came before it was placed or its refusal was explained"


class Refusals:
    """The reasons for one plan's refusals. Running work counts where the plan leaves it."""

    def __init__(self, order: RequestOrder, plan: CheckedAssignment, is_greedy: bool) -> None:
        # A place that a greedy method cannot find was not taken by another request.
        self._fit = TightFit if is_greedy else BacktrackingFit
        self._order, self._batch, self._plan, self.cut_short = order, order.batch, plan, False
        self._empty = empty_cluster(order)
        self._before = SpareCapacity(order.batch, plan.barred_before, plan.resources_before, "free")
        self._after = SpareCapacity(
            order.batch, plan.barred_after, [usage.resources for usage in plan.usages], "left"
        )
        self._by_demand: dict[Demand, Refusal] = {}

    def of(self, request_class: RequestClass) -> Refusal:
        """The cause and the reason for the refused requests of a class, over all their alternatives."""
        if blocked := request_class.demand.example.blocked:
            return "blocked", f"it may not start: {blocked}"
        classes = [c for c in request_class.siblings if not c.in_quota]
        refusals = list(map(self._in_time, classes))
        if len(refusals) == 1:
            return refusals[0]
        reasons = (
            f"as {c.demand.example.label}, {why}" for c, (_, why) in zip(classes, refusals, strict=True)
        )
        return min((cause for cause, _ in refusals), key=_NEAREST_FIRST.index), "; ".join(reasons)

    def _in_time(self, c: RequestClass) -> Refusal:
        try:
            if c.demand not in self._by_demand:
                self._by_demand[c.demand] = self._by_capacity(c.demand)
            refusal = self._by_demand[c.demand]
            return (
                next(self._by_limits(c), None) or self._by_rules(c) or refusal
                if refusal[0] == "displaced"
                else refusal
            )
        except OutOfTime:
            self.cut_short = True
            return ("never_fits", NEVER_FITS) if c.demand in self._order.never_fit else unexplained()

    def _by_limits(self, c: RequestClass) -> Iterator[Refusal]:
        for spare, word in zip(self._limits_left, ("free", "left"), strict=True):
            for row in c.side_weights:
                limit = self._batch.limits[row]
                if (weight := limit.weights[c.index]) > spare[row]:
                    shortage = f"it needs {needed_text(limit.resource, weight)} of {limit.name}"
                    shortage += f", with {spare_text(limit.resource, spare[row])} {word}"
                    if limit.of_queue:
                        yield "over_limit", shortage
                    elif word == "free":
                        yield "too_little_free", f"too little is free: {shortage}"
                    else:
                        yield "displaced", f"other requests took its place: {shortage}"

    @cached_property
    def _limits_left(self) -> tuple[Sequence[Quantity], Sequence[Quantity]]:
        """What is left of each limit with the running work alone, and with the served requests too."""
        classes, served = self._batch.classes, self._plan.served
        before, after = (
            [
                limit.most
                - sum(w * served[c] for c, w in limit.weights.items() if classes[c].resident or everything)
                for limit in self._batch.limits
            ]
            for everything in (False, True)
        )
        return before, after

    def _by_rules(self, c: RequestClass) -> Refusal | None:
        """The refusal of a request that the cluster had room for, if a rule is in the way."""
        if c.demand.first_piece.role is NO_ROLE and c.gang is None:
            return None
        check_time()
        if words := self._rule_in_the_way(c, self._fit_before, self._plan.before):
            return "ruled_out", f"there is room, but {words}"
        if self._by_demand[c.demand][1] == STILL_FITS and (
            words := self._rule_in_the_way(c, self._fit_after, self._plan.after)
        ):
            return "displaced", f"other requests took its place: there is room left, but {words}"
        return None

    def _rule_in_the_way(self, c: RequestClass, fit: TightFit, free: FreeCapacity) -> str:
        batch, demand, role = self._batch, c.demand, c.demand.first_piece.role
        option = next(each for each in c.members if not self._fit_after.is_taken[batch.owner_of[each]])
        if fit.would_take(option):
            if c.gang is None or fit.would_take_with_its_gang(option):
                return ""
            gang = batch.gangs[c.gang]
            if gang.residents and not any(self._plan.served[each.index] for each in gang.running):
                return f"the running members of its gang {c.gang} are evicted"
            if (least := gang.least - gang.residents) > (
                members := sum(len(c.members) for c in gang.waiting if c is c.siblings[0])
            ):
                waiting = f"only {members:,} {'is' if members == 1 else 'are'} waiting"
                return f"its gang {c.gang} needs {least:,} more members to run, and {waiting}"
            return f"its gang {c.gang} starts only with {least:,} members at once, and they do not fit"
        bars = (*role.bars, *fit.nodes.counts.barred(role))
        words = [ruled_out(batch, nodes_with_room(free, demand.counts), bars)]
        if demand.piece_count > 1 and role.holds:
            rules = " and ".join(rule.words for rule in role.holds)
            words.insert(0, f"no place was found for all its {demand.piece_count:,} pieces under {rules}")
        return "; ".join(filter(None, words))

    @cached_property
    def _fit_before(self) -> TightFit:
        return self._fit(self._batch, self._plan.running)

    @cached_property
    def _fit_after(self) -> TightFit:
        return self._fit(self._batch, self._plan.assignment)

    def _by_capacity(self, demand: Demand) -> Refusal:
        """Whether there is room is asked of barred nodes too, so that `_by_rules` can name the bar."""
        check_time()
        plan, before, after = self._plan, self._before, self._after
        if demand in self._order.never_fit:
            return "never_fits", never_fits(demand, self._empty)
        if alone := plan.before.serves(demand):
            if (still := plan.after.serves(demand)) is None and not after.shortage(demand):
                return "displaced", "other requests took its place: the search for another reached its limit"
            if still:
                return "displaced", STILL_FITS
            why = after.shortage(demand) or after.scatter(demand)
            return "displaced", f"other requests took its place: {why}{self._elsewhere(plan.after, demand)}"
        if not self._order.has_poset and self._empty.free.serves(demand) is False:
            return "never_fits", never_fits(demand, self._empty)
        elsewhere = self._elsewhere(plan.before, demand)
        if shortage := before.shortage(demand):
            return "too_little_free", f"too little is free: {shortage}{elsewhere}"
        if alone is None:
            return "scattered", "enough is free and it may fit, but the search for a place reached its limit"
        return "scattered", f"enough is free but scattered: {before.scatter(demand)}{elsewhere}"

    def _elsewhere(self, free: FreeCapacity, demand: Demand) -> str:
        return barred_room(self._batch, free, demand) + room_elsewhere(self._batch, free, demand)
