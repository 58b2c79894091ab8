"""Exhaustive search over tiny batches with rules, queues, moves, evictions, drains and failures.

A `Choice` says who starts and who is evicted, and that settles every goal. The search takes the choices
best first, and tries each on every arrangement of nodes and devices. It shares no search with ours.
"""

import itertools
from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple

import rules_meanings as meanings
from allocation_oracle import capacity, devices_after, state_of
from rules_meanings import Piece

from cosa_lattice import Cluster
from cosa_lattice.allocation.node.terms import Group, Singleton


@dataclass(frozen=True)
class Case:
    """A batch, and what its plan may or must change. Nodes are given by their whole names."""

    cluster: Cluster
    requests: tuple
    moves: int = 0
    preempt: bool = False
    drain: tuple = ()
    fail: tuple = ()

    @property
    def changes(self):
        """The arguments of `allocate` that differ from their defaults."""
        return {
            key: getattr(self, key) for key in ("moves", "preempt", "drain", "fail") if getattr(self, key)
        }


class Choice(NamedTuple):
    """By name: each served request and each moved work, with the one need that it gets; and the evicted."""

    served: dict
    moved: dict
    evicted: frozenset


class Level(NamedTuple):
    """The goals at one priority. A measure is the policy's; under `devices`, the number served follows it.

    What is kept is a pair: the work of other nodes, and then that of drained ones.
    """

    own_kept: tuple
    within_quota: tuple
    kept: tuple
    served: tuple


class Score(NamedTuple):
    """The goals that `optimal` proves. More is better, and tuples compare in the goals' order."""

    minus_left_on_drained: int
    minus_evicted_elsewhere: int
    """Without `preempt`, the evicted work that is not on a drained node."""
    by_priority: tuple
    minus_moves: int

    @property
    def total(self):
        return sum(level.served[0] for level in self.by_priority)


def needs_of(request):
    """The request with each need that it may get."""
    return [replace(request, need=need, any_of=()) for need in request.any_of] or [request]


def steps_of(request):
    """For each of its pieces: its part, its term's place, its term or None, and its resources."""
    terms = []
    for place, term in enumerate(request.need or [None]):
        split = [Group(1, models=term.models)] * term.size if isinstance(term, Singleton) else [term]
        terms += [(place, each) for each in split]
    return [
        (part, place, term, {} if index else request.resources)
        for part in range(request.gang)
        for index, (place, term) in enumerate(terms)
    ]


def by_piece(request, placements):
    """One placement for each piece, in order. A plan lists a SINGLETON's devices on one node together."""
    pieces = []
    for held in placements:
        if held.term < len(request.need) and isinstance(request.need[held.term], Singleton):
            pieces.append(replace(held, devices=held.devices[:1]))
            pieces += [replace(held, devices=(device,), resources={}) for device in held.devices[1:]]
        else:
            pieces.append(held)
    return sorted(pieces, key=lambda held: (held.part, held.term, not held.resources))


def devices_of(node, works):
    """The state of a node's devices under some work."""
    return state_of(SimpleNamespace(nodes=[node], running=works))[0][0]


def resources_left(node, works):
    left = Counter(node.resources)
    for held in (each for work in works for each in work.placements if each.node == node.name):
        left.subtract(held.resources)
    return left


def amounts_asked(request):
    amounts = Counter({name: amount * request.gang for name, amount in request.resources.items()})
    return amounts + Counter(devices=capacity(request))


def _subsets(items):
    return (each for size in range(len(items) + 1) for each in itertools.combinations(items, size))


class Oracle:
    """One case, after its failures."""

    def __init__(self, case):
        self.case, self.queues = case, case.cluster.queues
        broken = {node.name: set() for node in case.cluster.nodes}
        dead = {each for each in case.fail if ":" not in each}
        for name, device in (each.split(":") for each in case.fail if ":" in each):
            broken[name].add(int(device))
        self.closed = dead | set(case.drain)
        self.nodes = {
            node.name: replace(
                node,
                busy=tuple(range(node.devices) if node.name in dead else {*node.busy, *broken[node.name]}),
                cordoned=node.cordoned or node.name in self.closed,
            )
            for node in case.cluster.nodes
        }
        self.failed = [
            work
            for work in case.cluster.running
            if any(each.node in dead or broken[each.node] & set(each.devices) for each in work.placements)
        ]
        self.running = [work for work in case.cluster.running if work not in self.failed]
        self.requests = [*(work.asks for work in self.failed), *case.requests]
        self.asks = {work.name: work.asks for work in self.running}
        self.holds = {work.name: self._amounts_held(work) for work in self.running}
        self.drained = {w.name for w in self.running if any(each.node in case.drain for each in w.placements)}
        self._afters, self._placeable = {}, {}

    def _amounts_held(self, work):
        amounts = Counter()
        for each in work.placements:
            mig = self.nodes[each.node].mig
            part = Fraction(mig.profile(each.profile).size, mig.slots) if each.profile else each.share
            amounts.update({**each.resources, "devices": part or len(each.devices)})
        return amounts

    def choice_faults(self, choice):
        """What is wrong with a choice, wherever its pieces go."""
        served, moved, evicted = choice
        stopped = moved.keys() | evicted
        if len(moved.keys() - self.drained) > self.case.moves:
            yield "too many moves"
        leaving = {self.asks[name].member_of.name for name in self.drained if self.asks[name].member_of}
        for work in self.running:
            gang = self.asks[work.name].member_of
            if work.pinned and work.name in stopped:
                yield f"{work.name} is pinned"
            may_go = self.case.preempt or work.name in self.drained or (gang and gang.name in leaving)
            if work.name in evicted and not may_go:
                yield f"{work.name} is evicted without preempt"
        for request in served.values():
            if request.blocked or request.queue not in (None, *(queue.name for queue in self.queues)):
                yield f"{request.name} is blocked, or its queue is unknown"
        yield from meanings.budget_faults(self.case.cluster.budgets, [self.asks[name] for name in stopped])
        yield from meanings.gang_faults(list(self.asks.values()), self.requests, set(served), evicted)
        if any(queue.limit for queue in self.queues):
            before = [(self.asks[name], amounts) for name, amounts in self.holds.items()]
            kept = [pair for pair in before if pair[0].name not in stopped]
            kept += [(each, amounts_asked(each)) for each in moved.values()]
            new = [(each, amounts_asked(each)) for each in served.values()]
            yield from meanings.limit_faults(self.queues, before, kept, new)

    def staying(self, choice):
        return [work for work in self.running if work.name not in choice.moved.keys() | choice.evicted]

    def pieces(self, works):
        return [
            Piece(self.asks[w.name], self.nodes[each.node])
            for w in works
            for each in by_piece(self.asks[w.name], w.placements)
        ]

    def piece_faults(self, piece, others):
        """What is wrong with starting a piece beside others, whatever starts later."""
        if piece.node.name in self.closed:
            yield f"{piece.request.name} starts on {piece.node.name}, which is drained or has failed"
        yield from meanings.node_faults(piece.request, piece.node)
        for other in others:
            yield from meanings.pair_faults(piece, other)

    def whole_faults(self, staying, started):
        """What is wrong only once every piece is placed."""
        yield from meanings.near_faults(staying, started)
        yield from meanings.spread_faults(self.nodes.values(), staying, started)

    @cached_property
    def choices(self):
        """Every choice with no fault of its own."""
        fates = [[None] if w.pinned else [None, "evicted", *needs_of(w.asks)] for w in self.running]
        offers = [[None, *needs_of(request)] for request in self.requests]
        found = []
        for fate in itertools.product(*fates):
            moved = {each.name: each for each in fate if each not in (None, "evicted")}
            evicted = frozenset(
                w.name for w, each in zip(self.running, fate, strict=True) if each == "evicted"
            )
            if len(moved.keys() - self.drained) <= self.case.moves:
                for offer in itertools.product(*offers):
                    choice = Choice({each.name: each for each in offer if each}, moved, evicted)
                    if not any(self.choice_faults(choice)):
                        found.append(choice)
        return found

    def can_place(self, choice):
        """Whether any arrangement of a choice's pieces is legal."""
        works, starts = self.staying(choice), [*choice.moved.values(), *choice.served.values()]
        key = tuple(work.name for work in works), tuple((each.name, each.need) for each in starts)
        if key not in self._placeable:
            rooms = {
                name: (frozenset([devices_of(node, works)]), resources_left(node, works))
                for name, node in self.nodes.items()
            }
            steps = [(each, term, amounts) for each in starts for _, _, term, amounts in steps_of(each)]
            self._placeable[key] = self._extends(self.pieces(works), [], rooms, steps)
        return self._placeable[key]

    def _extends(self, staying, started, rooms, steps):
        if not steps:
            return not any(self.whole_faults(staying, started))
        request, term, amounts = steps[0]
        for name, node in self.nodes.items():
            (states, left), piece = rooms[name], Piece(request, node)
            if any(amount > left[resource] for resource, amount in amounts.items()):
                continue
            if (after := self._after(node, states, term)) and not any(
                self.piece_faults(piece, staying + started)
            ):
                left = left.copy()
                left.subtract(amounts)
                if self._extends(staying, [*started, piece], rooms | {name: (after, left)}, steps[1:]):
                    return True
        return False

    def _after(self, node, states, term):
        key = node.name, states, term
        if key not in self._afters:
            self._afters[key] = frozenset(each for now in states for each in devices_after(node, now, term))
        return self._afters[key]

    def score(self, choice, policy="count", heights=None):
        """The goals, with the best choice of what is within quota. `heights` are by the requests' names."""
        kept = [work for work in self.running if work.name not in choice.evicted]
        served = list(choice.served.values())
        levels = sorted({each.priority for each in (*self.requests, *self.asks.values())}, reverse=True)

        def measure(requests):
            if policy == "devices":
                return sum(map(capacity, requests)), len(requests)
            return (len(requests) if policy == "count" else sum(heights[each.name] for each in requests),)

        def kept_count(requests):
            drained = sum(each.name in self.drained for each in requests)
            return len(requests) - drained, drained

        def totals(requests, value):
            return [value([each for each in requests if each.priority == level]) for level in levels]

        def best_part(queue, candidates, amounts, taken, value):
            """Queues share nothing here, and nor do the two kinds of goal, so each part is best alone."""
            room = {
                name: max(0, quota - sum(each[name] for each in taken)) for name, quota in queue.quota.items()
            }
            parts = _subsets([each for each in candidates if each.queue == queue.name])
            fitting = (p for p in parts if all(sum(amounts(each)[n] for each in p) <= room[n] for n in room))
            return max(fitting, key=lambda part: totals(part, value))

        promised = [queue for queue in self.queues if queue.quota]
        borrowers = {queue.name for queue in promised if self.case.preempt}
        own = [self.asks[w.name] for w in kept if w.pinned or self.asks[w.name].queue not in borrowers]
        within = []
        for queue in promised:
            works = [work for work in self.running if self.asks[work.name].queue == queue.name]
            within += best_part(queue, served, amounts_asked, [self.holds[w.name] for w in works], measure)
            if self.case.preempt:
                loose = [self.asks[work.name] for work in kept if not work.pinned]
                pinned = [self.holds[work.name] for work in works if work.pinned]
                own += best_part(queue, loose, lambda each: self.holds[each.name], pinned, kept_count)
        goals = zip(
            totals(own, kept_count),
            totals(within, measure),
            totals([self.asks[work.name] for work in kept], kept_count),
            totals(served, measure),
            strict=True,
        )
        left = sum(work.name in self.drained and not work.pinned for work in self.staying(choice))
        elsewhere = 0 if self.case.preempt else len(choice.evicted - self.drained)
        return Score(-left, -elsewhere, tuple(Level(*each) for each in goals), -len(choice.moved))

    def best(self, policy="count", heights=None, admits=lambda choice: True):
        """The best score of a legal plan, among the choices that `admits` passes; None if there is none."""
        scored = [(self.score(each, policy, heights), each) for each in self.choices if admits(each)]
        scored.sort(key=lambda pair: pair[0], reverse=True)
        return next((score for score, choice in scored if self.can_place(choice)), None)

    def can_serve(self, name):
        """Whether any legal plan serves a request."""
        return any(name in choice.served and self.can_place(choice) for choice in self.choices)

    def serves_alone(self, name):
        """Whether a plan may serve this request and no other, and change nothing that runs."""
        alone = (each for each in self.choices if list(each.served) == [name])
        return any(not each.moved and not each.evicted and self.can_place(each) for each in alone)

    def fits_when_empty(self, request):
        """Whether the empty, uncordoned cluster serves it, without the others of its gang."""
        nodes = [replace(node, busy=(), cordoned=False) for node in self.nodes.values()]
        alone = replace(request, member_of=request.member_of and replace(request.member_of, least=1))
        return Oracle(Case(Cluster(nodes, queues=self.queues), (alone,))).can_serve(request.name)
