"""Seeded streams of tiny batches with `reserve`, judged by exhaustive search and by their releases."""

import itertools
import json
import random
import warnings
from collections import Counter
from dataclasses import replace

from rules_cases import _Draw
from rules_oracle import Case, Oracle
from rules_plans import legal_placements

import cosa_lattice as cl
from cosa_lattice.formats.native.writer import state_text

BATCHES = 8


def check(seed):
    """Runs one stream. Returns how often each property had something to say."""
    with warnings.catch_warnings(action="ignore", category=cl.InputWarning):
        return _Stream(seed).run()


def gang_of(request, requests):
    """The request with the others of its gang."""
    if not request.member_of:
        return [request]
    return [each for each in requests if each.member_of and each.member_of.name == request.member_of.name]


def fits(cluster, requests, gone=(), name=None):
    """Whether exhaustive search serves any of some requests, or the named one, once some work is gone."""
    running = [work for work in cluster.running if work.name not in gone]
    oracle = Oracle(Case(cl.Cluster(cluster.nodes, running, queues=cluster.queues), tuple(requests)))
    return any(oracle.can_serve(each.name) for each in requests if name in (None, each.name))


class _Stream:
    def __init__(self, seed):
        self.chance = random.Random(f"reservations {seed}")
        self.draw, self.seen = _Draw(self.chance), Counter()
        self.draw.rules.discard("blocked")
        self.options = {
            "method": self.chance.choice(["milp", "milp", "ranked", "fifo"]),
            "policy": self.chance.choice(["count", "height", "devices"]),
        }
        self.promised = {}
        """By name: the work whose release must get a request served."""

    def run(self):
        cluster = self.draw.case().cluster
        for batch in range(BATCHES):
            self.draw.spare_pieces = 2
            count = self.chance.choice([1, 2, 2, 3]) if len(cluster.reservations) < 4 else 0
            requests = [self.draw.request(f"b{batch}-{number}") for number in range(count)]
            finished = [work.name for work in cluster.running if self.chance.random() < 0.3]
            cluster = self.batch(cluster.release(finished), requests, self.changes(cluster))
        return self.seen

    def changes(self, cluster):
        changes = self.draw.changes(cluster.nodes) if self.chance.random() < 0.6 else {}
        allowed = ("moves", "preempt") if self.options["method"] == "milp" else ()
        allowed += ("drain", "fail") if self.chance.random() < 0.25 else ()
        return {key: value for key, value in changes.items() if key in allowed}

    def batch(self, cluster, requests, changes):
        plan = cl.allocate(cluster, requests, reserve=True, **self.options, **changes)
        state, carried = plan.state, [each.request for each in cluster.reservations]
        oracle = Oracle(Case(replace(cluster, reservations=()), (*carried, *requests), **changes))
        given = {each.name: each.placements for each in plan.requests}
        assert sorted(given) == sorted(each.name for each in oracle.requests)
        moved, evicted = {move.name: move.placements for move in plan.moves}, [w.name for w in plan.evictions]
        legal_placements(oracle, [given[each.name] for each in oracle.requests], moved, evicted)
        assert plan.bound is None or plan.objective_value <= plan.bound
        assert plan.status != "optimal" or plan.objective_value == plan.bound
        assert cl.load(json.loads(state_text(state))).cluster.reservations == state.reservations
        ages = {each.name: each.waited + 1 for each in cluster.reservations if not given[each.name]}
        assert all(each.waited == ages.pop(each.name, 1) for each in state.reservations) and not ages
        if "drain" in changes or "fail" in changes:
            self.promised.clear()
        else:
            self.check_the_bound(cluster, given, requests)
            self.check_first_served(cluster, given, requests)
            self.check_the_line(plan, {each.name for each in cluster.reservations})
        self.note_promises(state, given)
        return state

    def check_the_bound(self, cluster, given, requests):
        running = {work.name for work in cluster.running}
        for each in cluster.reservations:
            if each.name in self.promised and running.isdisjoint(self.promised[each.name]):
                assert given[each.name], f"{each.name} still waits, and the work in its way is released"
                self.seen["bound"] += 1

    def note_promises(self, state, given):
        """A promise is noted once, when it is made, and is held to from then on.

        `near` and `member_of` rest on other work, so of these only the present promise is held to.
        """
        running = {work.name for work in state.running}
        for each in state.reservations:
            assert running.issuperset(each.waits_for)
            if each.placements:
                rivals = running if each.request.spread else set(each.waits_for)
                self.promised.setdefault(each.name, rivals)
        if any(each.request.near or each.request.member_of for each in state.reservations):
            self.promised.clear()
            for each in state.reservations:
                if each.placements:
                    members = gang_of(each.request, [other.request for other in state.reservations])
                    assert fits(state, members, each.waits_for, each.name)
                    self.seen["promise"] += 1

    def check_first_served(self, cluster, given, requests):
        """With no other room reserved, the oldest is served if there is any place for it."""
        carried = [each.request for each in cluster.reservations]
        if carried:
            oldest = gang_of(carried[0], [*carried, *requests])
            others = [each for each in cluster.reservations if each.request not in oldest]
            if not any(each.placements for each in others) and fits(cluster, oldest):
                assert any(given[each.name] for each in oldest)
                self.seen["first"] += 1

    def check_the_line(self, plan, old):
        state, everything = plan.state, [work.name for work in plan.state.running]
        carried = {each.name: each for each in state.reservations}
        for each in plan.requests:
            if each.served or each.request.member_of:
                continue
            if not each.request.near and each.name not in old:
                assert (each.name in carried) == fits(state, [each.request], everything)
            others = [other for other in state.reservations if other.name != each.name]
            # Within one plan, a spread is stricter than from one plan to the next.
            if not each.request.spread and self.options["method"] == "milp" and fits(state, [each.request]):
                assert each.cause == "reserved" or not any(r.placements for r in others), each
                self.seen["reserved"] += each.cause == "reserved"
            elif each.cause == "reserved" and not self.draw.kinds:
                assert fits(state, [each.request])
        for oldest in state.reservations[:1]:
            if not (oldest.request.near or oldest.request.member_of):
                assert bool(oldest.placements) == fits(state, [oldest.request], everything)
            if oldest.name not in old and not oldest.request.has_rules_on_work:
                self.check_least_in_the_way(state, oldest)

    def check_least_in_the_way(self, state, reservation):
        pinned = {work.name for work in state.running if work.pinned}

        def cost(names):
            return len(pinned.intersection(names)), len(names)

        names = [work.name for work in state.running]
        subsets = (each for size in range(len(names) + 1) for each in itertools.combinations(names, size))
        least = next(each for each in sorted(subsets, key=cost) if fits(state, [reservation.request], each))
        assert cost(reservation.waits_for) == cost(least), (reservation, least)
        self.seen["least"] += 1
