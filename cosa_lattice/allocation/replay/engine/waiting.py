"""The jobs that wait, in lines of equal ones, with a table that tests all the lines at once.

An event then costs about the same however many jobs wait.
"""

from __future__ import annotations

import bisect
import math
from array import array
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import reduce
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.replay.engine.job_types import (
    LARGEST_SHARE,
    ROUNDED_DOWN,
    Alternative,
    Holding,
    JobType,
)
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster

LISTED = 12
"""How many of a line's entries the table lists: half are the oldest, and half the shortest."""
_POSITION, _LENGTH = attrgetter("position"), attrgetter("estimate", "position")
_EPSILON = 1e-9


class Entry(NamedTuple):
    """What waits as one: a job, or the members of a gang that start together."""

    position: int
    """Its place in the order of arrival."""
    jobs: tuple[int, ...]
    arrives: float
    """Its arrival; after an eviction, later by as long as it has run."""
    estimate: float
    line: Line


@dataclass(eq=False)
class Line:
    """The waiting entries of one type of job, oldest first. `beside` has its gang's running members."""

    types: tuple[JobType, ...]
    beside: dict[int, Holding] | None
    entries: list[Entry] = field(default_factory=list)
    row: int | None = None
    """Its row of the table, if it has entries and is not set aside."""
    is_set_aside: bool = False
    """Whether it can never start."""
    known_place: list[Holding] | None = None
    """A place that an exact search found, where a greedy fit finds none."""
    will_fit: bool = False
    """Whether it is known to fit once enough jobs have ended."""
    longest_wait: float = 0.0
    """Among its entries that have started."""
    _estimates: array[float] = field(default_factory=lambda: array("d"))
    _shortest_first: list[Entry] = field(default_factory=list)

    def first_within(self, seconds: float) -> Entry | None:
        """The oldest entry whose estimate is at most `seconds`."""
        if self._estimates[0] <= seconds:
            return self.entries[0]
        entry = self.entries[(np.frombuffer(self._estimates) <= seconds).argmax()]
        return entry if entry.estimate <= seconds else None

    def add(self, entry: Entry) -> None:
        """Puts an entry in its place."""
        place = bisect.bisect(self.entries, entry.position, key=_POSITION)
        self.entries.insert(place, entry)
        self._estimates.insert(place, entry.estimate)
        bisect.insort(self._shortest_first, entry, key=_LENGTH)

    def remove(self, entry: Entry) -> None:
        """Takes an entry out."""
        place = bisect.bisect_left(self.entries, entry.position, key=_POSITION)
        del self.entries[place], self._estimates[place]
        del self._shortest_first[bisect.bisect_left(self._shortest_first, _LENGTH(entry), key=_LENGTH)]

    def listed(self) -> list[Entry]:
        """The entries that the table lists. The oldest is first, and fills any places that are left."""
        entries = self.entries
        if len(entries) > LISTED:
            return entries[: LISTED // 2] + self._shortest_first[: LISTED // 2]
        return entries + entries[:1] * (LISTED - len(entries))


class Waiting:
    """The lines, and a `table` with a row for each of `lines`.

    Columns:
        need, pieces, most_on_a_node, accepting: A piece that it needs in any case, how often, and where.
        charges, devices: The least that it takes of the queues' amounts, and of devices.
        priority, has_quota: Its priority's place, from the highest; and whether its queue has a quota.
        position: That of its oldest entry.
        arrives, estimates: Those of its listed entries.
        most: As of the last `may_fit_now`, an upper bound on its entries that fit together.
        longest: For the decision under way, the longest estimate that is still worth trying.
    """

    def __init__(self, cluster: LiveCluster) -> None:
        self._cluster, types = cluster, cluster.types
        self.lines: list[Line] = []
        self.all_lines: dict[Hashable, Line] = {}
        priorities = sorted({each.example.priority for each in types.all}, reverse=True)
        self._priorities = {priority: place for place, priority in enumerate(priorities)}
        amounts, nodes = cluster.present.free.shape
        columns = [
            ("need", float, (amounts,)),
            ("pieces", float),
            ("most_on_a_node", float),
            ("accepting", bool, (nodes,)),
            ("charges", float, (len(types.amounts),)),
            ("devices", float),
            ("priority", float),
            ("has_quota", bool),
            ("position", float),
            ("arrives", float, (LISTED,)),
            ("estimates", float, (LISTED,)),
            ("most", float),
            ("longest", float),
        ]
        self._rows: NDArray[Any] = np.zeros(1, dtype=np.dtype(columns, align=True))
        self.table = self._rows[:0]
        # The nodes that may have room for a waiting piece. In a full cluster they are few.
        self._open = np.zeros(nodes, dtype=np.bool_)

    def line_of(self, jobs: tuple[int, ...], beside: dict[int, Holding] | None = None) -> Line:
        """The line in which some jobs wait as one."""
        types = tuple(self._cluster.types.of[job] for job in jobs)
        if (key := (types, id(beside))) not in self.all_lines:
            can_start = all(each.may_start for each in types)
            self.all_lines[key] = Line(types, beside, is_set_aside=not can_start)
        return self.all_lines[key]

    def add(self, entry: Entry) -> None:
        """Puts an entry in its place in its line."""
        line = entry.line
        line.add(entry)
        if line.row is None and not line.is_set_aside:
            self._add_row(line)
        self._update_row(line)

    def remove(self, entry: Entry) -> None:
        """Takes an entry out of its line."""
        line = entry.line
        line.remove(entry)
        if not line.entries:
            self._remove_row(line)
        self._update_row(line)

    def set_aside(self, line: Line) -> None:
        """Tries a line no more. Its entries stay in it."""
        line.is_set_aside = True
        self._remove_row(line)

    def note_room(self, holding: Holding) -> None:
        """Notes that a job has left its nodes."""
        for node, _ in holding.places:
            self._open[node] = True

    def _add_row(self, line: Line) -> None:
        line.row, types = len(self.lines), self._cluster.types
        if line.row == len(self._rows):
            self._rows = np.concatenate([self._rows, self._rows])
        self.lines.append(line)
        self.table = self._rows[: len(self.lines)]
        row, first = self.table[line.row], line.types[0].alternatives
        firsts = [each.demand.first_piece for each in first]
        row["need"] = need = (
            np.min([types.vector(piece) for piece in firsts], axis=0)
            if firsts[1:]
            else types.vector(firsts[0])
        )
        row["accepting"] = reduce(np.logical_or, map(types.accepting, firsts))
        settled = (each.alternatives[0] for each in line.types if len(first) == len(each.alternatives) == 1)
        row["pieces"] = max(sum(each.demand.counts[firsts[0]] for each in settled), 1)
        row["most_on_a_node"] = 1 if len(line.types) == len(first) == 1 and first[0].apart else math.inf
        if types.amounts:
            row["charges"] = sum(
                np.min(list(map(self._charges, each.alternatives)), axis=0) for each in line.types
            )
        row["devices"] = sum(min(one.devices for one in each.alternatives) for each in line.types)
        row["priority"] = min(self._priorities[each.example.priority] for each in line.types)
        row["has_quota"] = all(each.has_quota for each in line.types)
        row["most"], row["longest"] = 1, math.inf
        self._open |= (self._cluster.present.free >= need[:, None]).all(axis=0)

    def _charges(self, alternative: Alternative) -> Floats:
        amounts = [alternative.charges.get(row, 0) for row in range(len(self._cluster.types.amounts))]
        return np.asarray(np.array(amounts, dtype=float) * ROUNDED_DOWN)

    def _remove_row(self, line: Line) -> None:
        if line.row is not None:
            last = self.lines.pop()
            if last is not line:
                self.lines[line.row], self._rows[line.row], last.row = last, self.table[-1], line.row
            line.row, self.table = None, self._rows[: len(self.lines)]

    def _update_row(self, line: Line) -> None:
        if line.row is not None:
            row, listed = self.table[line.row], line.listed()
            row["position"] = listed[0].position
            row["arrives"] = [entry.arrives for entry in listed]
            row["estimates"] = [entry.estimate for entry in listed]

    def may_fit_now(self) -> Mask:
        """The lines that counting does not rule out on the cluster as it stands."""
        nodes = self._open.nonzero()[0]
        copies = self._copies(self._cluster.present.free[:, nodes], nodes)
        self._open[nodes] = copies.any(axis=0)
        self.table["most"] = most = copies.sum(axis=1) // self.table["pieces"]
        return np.asarray(most > 0)

    def may_fit_in(self, free: Floats) -> Mask:
        """The same, if the nodes had only what is `free` there."""
        nodes = self._open.nonzero()[0]
        return np.asarray(self._copies(free[:, nodes], nodes).sum(axis=1) >= self.table["pieces"])

    @property
    def pairs_to_count(self) -> int:
        """How many pairs of a line and a node `may_fit_now` would look at."""
        return len(self.lines) * int(np.count_nonzero(self._open))

    def _copies(self, free: Floats, nodes: NDArray[np.intp]) -> Floats:
        """For each line and each of some nodes, an upper bound on the line's pieces that fit."""
        table = self.table
        need = table["need"]
        fits = table["accepting"][:, nodes] & (free[LARGEST_SHARE] >= need[:, LARGEST_SHARE, None])
        # Nothing over nothing must come to plenty.
        ratios = (free[:LARGEST_SHARE] + _EPSILON) / (need[:, :LARGEST_SHARE, None] + _EPSILON**3)
        return np.asarray(np.minimum(np.floor(ratios.min(axis=1)), table["most_on_a_node"][:, None]) * fits)
