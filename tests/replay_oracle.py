"""Reads the log of a tiny replay as batches, each built afresh, and judges them by `rules_oracle`."""

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from rules_meanings import counts_towards
from rules_oracle import Case, Choice, Oracle, needs_of
from rules_plans import legal_placements

import cosa_lattice as cl
from cosa_lattice.allocation.replay.log import Run


class Entry(NamedTuple):
    """A run, with its job's place in the log, and the run before it."""

    place: int
    run: Run
    before: Run | None


class History:
    def __init__(self, trace, settings, log):
        self.trace, self.settings, self.log = trace, settings, log
        self.jobs = [*trace.jobs, *trace.running]
        self.entries = [
            Entry(place, run, own[index - 1] if index else None)
            for place, own in enumerate(log.runs)
            for index, run in enumerate(own)
        ]

    def request(self, place, done=()):
        """A job's request in a batch, where the members of its gang that are `done` are no longer needed."""
        request = self.jobs[place].request
        if not (gang := request.member_of):
            return request
        gangs = {p: job.request.member_of for p, job in enumerate(self.jobs) if job.request.member_of}
        members = {p: each for p, each in gangs.items() if each.name == gang.name}
        least = max(each.least or len(members) for each in members.values()) - len(members.keys() & set(done))
        return replace(request, member_of=replace(gang, least=max(1, least)))

    def cluster(self, entries, done=(), moving=(), pinned=()):
        """The cluster with some runs on it. One that is `moving` may get another need of its `any_of`."""
        works = []
        for place, run, _ in entries:
            request = self.request(place, done)
            if run.decision and place not in moving:
                request = needs_of(request)[run.alternative]
            old = place >= len(self.trace.jobs) and self.trace.cluster.running[place - len(self.trace.jobs)]
            stays = place in pinned or (old and old.pinned)
            works.append(cl.Work(request.name, run.placements, request=request, pinned=stays))
        return replace(self.trace.cluster, running=works)

    def check_decisions(self):
        """Raises `AssertionError` unless each decision is a legal plan."""
        for number, time in sorted({(e.run.decision, e.run.starts) for e in self.entries if e.run.decision}):
            earlier = [e for e in self.entries if e.run.decision < number]
            done = [e.place for e in earlier if not e.run.stopped_by and e.run.ends <= time]
            running = [
                e for e in earlier if (e.run.stopped_in >= number if e.run.stopped_by else e.run.ends > time)
            ]
            own = [e for e in self.entries if e.run.decision == number]
            moved = {e.place: e.run.placements for e in own if e.before and e.before.stopped_by == "move"}
            started = [e for e in own if e.place not in moved]
            evicted = [
                e.place for e in running if (e.run.stopped_by, e.run.stopped_in) == ("eviction", number)
            ]
            requests = tuple(needs_of(self.request(e.place, done))[e.run.alternative] for e in started)
            case = Case(
                self.cluster(running, done, moved), requests, self.settings.moves, self.settings.preempt
            )
            legal_placements(
                Oracle(case),
                [e.run.placements for e in started],
                {self.jobs[place].request.name: given for place, given in moved.items()},
                [self.jobs[place].request.name for place in evicted],
            )

    def standstills(self):
        """Each time at which only endless work is left running, with the cluster and the requests that wait.

        The last is the end of the replay, when these are the refused requests.
        """
        events = [job.arrives for job in self.trace.jobs] + [e.run.ends for e in self.entries]
        times = sorted({*map(self._next_decision, events), math.inf})
        for time, later in zip(times, [*times[1:], None], strict=True):
            if later is not None and later - time <= 8 * math.ulp(time):  # one event, but for rounding
                continue
            begun = [e for e in self.entries if e.run.starts <= time]
            running = [e for e in begun if e.run.ends == math.inf or self._frees_at(e.run) > time]
            done = [e.place for e in begun if not e.run.stopped_by and e not in running]
            gone = {*done, *(e.place for e in running)}
            waiting = [p for p, job in enumerate(self.jobs) if job.arrives <= time and p not in gone]
            if waiting and all(self.jobs[e.place].lasts == math.inf for e in running):
                cluster = self.cluster(running, done, moving=gone, pinned=self._overdue(begun))
                yield time, cluster, [self.request(place, done) for place in waiting]

    def _overdue(self, entries):
        """The jobs that may be spared from eviction: those whose waits and restarts reach `reserve_after`."""
        waits = Counter()
        for place, run, before in entries if self.settings.preempt else ():
            if run.decision:
                waits[place] += run.starts - (before.ends if before else self.jobs[place].arrives)
                waits[place] += self.settings.restart_cost if before else 0
        return {place for place, wait in waits.items() if wait >= self.settings.reserve_after}

    def promise(self, place):
        """Under true durations, the time at which a job fits, as seen when it came to be first in the line.

        It is None if the job never was first, and infinite if it does not fit. The line must go by priority
        and arrival alone.
        """
        job, own, queues = self.jobs[place], self.log.runs[place], self.trace.cluster.queues
        if job.request.member_of or any(q.limit and counts_towards(queues, q, job.request) for q in queues):
            return None
        if job.request.near and any(each.lasts == 0 for each in self.jobs):
            return None  # the work that it must be near may have ended before it can start
        starts = own[0].starts if own else math.inf

        def turn(place):
            return -self.jobs[place].request.priority, self.jobs[place].arrives, place

        ahead = [
            e
            for e in self.entries
            if not e.run.decision or (turn(e.place) < turn(place) and self.jobs[e.place].arrives <= starts)
        ]
        last = max((e.run.decision for e in ahead), default=0)
        first_at = max([self._next_decision(job.arrives), *(e.run.starts for e in ahead)])
        if own and own[0].decision < last:
            return None
        # A job that is ahead may start only because of one that is behind, in the same decision.
        tied = any(j.request.near or j.request.spread or j.request.member_of for j in self.jobs)
        fixed = [
            e
            for e in self.entries
            if e.place != place and (e in ahead or e.run.starts < first_at or e.run.decision < last + tied)
        ]
        frees = {e.place: self._frees_at(e.run) for e in fixed}
        for time in sorted({first_at, *(each for each in frees.values() if first_at < each < math.inf)}):
            if _fits(self.cluster([e for e in fixed if frees[e.place] > time]), job.request):
                return time
        return math.inf

    def _frees_at(self, run):
        """The time of the first decision that can use what a run held."""
        further = (e.run.starts == run.starts and e.run.decision > run.decision for e in self.entries)
        if self.settings.every and run.decision and run.ends == run.starts and not any(further):
            return self._next_decision(run.ends + self.settings.every / 2)
        return self._next_decision(run.ends)

    def _next_decision(self, time):
        if not (every := self.settings.every) or time == math.inf:
            return time
        near = round(time / every)
        return min(each * every for each in (near - 1, near, near + 1) if each * every >= time)


def _fits(cluster, request):
    oracle = Oracle(Case(cluster, (request,)))
    choices = (Choice({request.name: each}, {}, frozenset()) for each in needs_of(request))
    return any(not any(oracle.choice_faults(each)) and oracle.can_place(each) for each in choices)
