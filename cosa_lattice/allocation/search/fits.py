"""Greedy fits: they take one option at a time, and never go back on one."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.filling import Filling, Found
from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.gangs import CountedGang
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import (
    Assignment,
    Demand,
    Piece,
    PiecePlacement,
    charge,
    times_covered,
)
from cosa_lattice.allocation.batch.roles import NO_ROLE
from cosa_lattice.allocation.node.device_state import lowest
from cosa_lattice.allocation.node.packing import tightest
from cosa_lattice.allocation.time_limit import SECONDS_TO_CHECK_A_PIECE, OutOfTime, check_time, seconds_left
from cosa_lattice.stopping import Deadline, SearchLimit

NODES_TRIED_SINGLY = 24
MANY_PIECES = 64
"""Past this many, and the number of nodes, it is quicker to count room for pieces than to try them."""
SECONDS_OVER = 0.2
"""By how much the check of the pieces that are placed may outlast the running phase."""
Cursors = dict[Piece, int]


class FirstFit:
    """Gives each piece the lowest devices of the first node that fits.

    Nodes only fill up, so a node that failed a piece, or a domain a request, is not tried again, unless the
    request waits for others. It is `cut_short` if time ran out before every option was tried. `take` heeds
    `only`, the nodes that it may use.
    """

    choose_devices = staticmethod(lowest)
    in_node_order = True

    def __init__(self, batch: Batch, assignment: Assignment, only: Mask | None = None) -> None:
        self.batch, self.cut_short, self._pieces_placed = batch, False, 0
        self.assignment, self.nodes = list(assignment), Filling(batch, assignment)
        self.is_taken = [False] * len(batch.options_of)
        for owner in itertools.compress(batch.owner_of, assignment):
            self.is_taken[owner] = True
        self._side_left = batch.side_left(assignment)
        self._cursors: dict[tuple[str | None, int], Cursors] = {}
        self._first_domain: dict[Demand, int] = {}
        self._failed_at: dict[Demand, int] = {}
        self._domains: dict[str | None, list[list[int]]] = {None: [list(range(len(batch.states)))]}
        self._only = only

    def fill(
        self, options: Iterable[int], deadline: Deadline | None = None, by_priority: bool = True
    ) -> Assignment:
        """Takes each of `options` that still fits, in turn, and returns the assignment.

        Those that wait for others are tried again after their priority, or without `by_priority` after all.
        """
        class_of, options = self.batch.class_of, list(options)
        gangs: dict[str | None, list[int]] = {}
        for option in options if self.batch.gangs else ():
            gangs.setdefault(class_of[option].gang, []).append(option)
        try:
            for _, level in itertools.groupby(
                options, key=lambda option: by_priority and class_of[option].priority
            ):
                waiting = list(level)
                while again := self._one_round(waiting, gangs, deadline):
                    waiting = again
        except OutOfTime:
            self.cut_short = True
        return self.assignment

    def take(self, options: Sequence[int]) -> bool:
        """Takes each of `options` that fits, with no regard to gangs, and says whether any did."""
        placed = self._pieces_placed
        while sum(map(self._take, options)):
            options = list(filter(self._may_fit_later, options))
        return self._pieces_placed > placed

    def would_take(self, option: int) -> bool:
        """Whether an option fits as things stand, with no regard to its gang. Nothing is changed."""
        mark, self._cursors, self._first_domain, self._failed_at = self.nodes.mark(), {}, {}, {}
        taken = self._take(option)
        self._give_back(mark, [option])
        return taken

    def would_take_with_its_gang(self, option: int) -> bool:
        """Whether an option fits as things stand, with enough of its gang. Nothing is changed."""
        gang, mark = self.batch.gangs[str(self.batch.class_of[option].gang)], self.nodes.mark()
        options = [option, *(each for c in gang.waiting for each in c.members if not self.assignment[each])]
        self._take_gang(gang, options)
        taken = bool(self.assignment[option])
        self._give_back(mark, options)
        return taken

    def _one_round(
        self, options: list[int], gangs: dict[str | None, list[int]], deadline: Deadline | None
    ) -> list[int]:
        """Tries each option once. Returns those that are worth another try, now that others are placed."""
        placed, tried = self._pieces_placed, set()
        for turn, option in enumerate(options):
            if deadline and turn % 16 == 0 and deadline.passed:
                raise OutOfTime
            if (gang := self.batch.class_of[option].gang) is None:
                self._take(option)
            elif gang not in tried and not self.is_taken[self.batch.owner_of[option]]:
                tried.add(gang)
                self._take_gang(self.batch.gangs[gang], gangs[gang])
        return (
            list(filter(self._may_fit_later, options))
            if self._pieces_placed > placed and self.batch.rules
            else []
        )

    def _may_fit_later(self, option: int) -> bool:
        role = self.batch.class_of[option].demand.first_piece.role
        return role.waits_for_others and not self.is_taken[self.batch.owner_of[option]]

    def _take(self, option: int) -> bool:
        c, owner = self.batch.class_of[option], self.batch.owner_of[option]
        if (
            self.is_taken[owner]
            or (c.action == "start" and self.batch.unknown_names[c.demand])
            or (c.side_weights and times_covered(self._side_left, c.side_weights, 1) < 1)
        ):
            return False
        serve = self._serve_one_piece if c.demand.is_one_free_piece else self._serve
        if placed := self._stay(option) if c.action == "stay" else serve(c.demand):
            self.assignment[option], self.is_taken[owner] = placed, True
            if c.side_weights:
                charge(self._side_left, c.side_weights)
            self._pieces_placed += len(placed)
        return bool(placed)

    def _take_gang(self, gang: CountedGang, options: list[int]) -> None:
        """Takes as many members as fit, if that is enough. A gang with a domain tries each in turn."""
        known = self._cursors, self._first_domain, self._failed_at
        mark, options = self.nodes.mark(), [option for option in options if not self.assignment[option]]
        try:
            for only in self._first_domains([c.demand.first_piece for c in gang.waiting]):
                self._cursors, self._first_domain, self._failed_at, self._only = {}, {}, {}, only
                if self.take(options) and gang.is_whole(self._served(gang)):
                    return
                self._give_back(mark, options)
        except OutOfTime:
            self._give_back(mark, options)
            raise
        finally:
            (self._cursors, self._first_domain, self._failed_at), self._only = known, None

    def _served(self, gang: CountedGang) -> dict[int, int]:
        return {
            c.index: sum(self.assignment[option] is not None for option in c.members)
            for c in (*gang.waiting, *gang.running)
        }

    def _give_back(self, mark: int, options: list[int]) -> None:
        self.nodes.undo(mark)
        for option in filter(self.assignment.__getitem__, options):
            self._pieces_placed -= len(self.assignment[option] or ())
            self.assignment[option], self.is_taken[self.batch.owner_of[option]] = None, False
            charge(self._side_left, self.batch.class_of[option].side_weights, -1)

    def _first_domains(self, pieces: Sequence[Piece]) -> Iterator[Mask | None]:
        """No restriction; and then each domain with room, for pieces that must be near each other."""
        yield None
        rules = [r for p in pieces for r in p.role.holds if r.kind == "near" and r in p.role.matches]
        if rules:
            of_node = rules[0].domains.of_node
            rooms = [set(of_node[self.nodes.worth_trying(piece)].tolist()) for piece in dict.fromkeys(pieces)]
            yield from (of_node == domain for domain in sorted(set.union(*rooms)))

    def _stay(self, option: int) -> list[PiecePlacement] | None:
        mark, placed = self.nodes.mark(), []
        for piece, (node, held) in zip(
            self.batch.class_of[option].demand.pieces, self.batch.home(option), strict=True
        ):
            found = self.nodes.at(piece, node, held) or self._try(piece, node)
            if not found or not self.nodes.obeys(piece, node):
                self.nodes.undo(mark)
                return None
            placed.append(self.nodes.put(piece, found))
        return placed

    def _serve_one_piece(self, demand: Demand) -> list[PiecePlacement] | None:
        """`_serve` for the usual request, which has no domains to try and nothing to take back."""
        if demand in self._first_domain or self._is_too_late(1):
            return None
        piece, cursors = demand.first_piece, self._cursors.setdefault((None, 0), {})
        nodes = self._domains[None][0]
        if self.in_node_order and piece.role is NO_ROLE and self._only is None:
            placed = self.nodes.put_on_first(
                piece, cursors.get(piece, 0), NODES_TRIED_SINGLY, self.choose_devices
            )
            if isinstance(placed, PiecePlacement):
                cursors[piece] = placed.node
                return [placed]
            found = self._find_from(placed, piece, nodes, cursors)
        else:
            found = self._find(piece, nodes, cursors)
        if found:
            return [self.nodes.put(piece, found)]
        self._first_domain[demand] = 1
        return None

    def _serve(self, demand: Demand) -> list[PiecePlacement] | None:
        domains, waits = self._nodes_by_domain(demand.within), demand.first_piece.role.waits_for_others
        first = self._first_domain.get(demand, 0)
        if (
            first == len(domains)
            or self._failed_at.get(demand) == self._pieces_placed
            or self._is_too_large(demand)
        ):
            return None
        for index in range(first, len(domains)):
            cursors = self._cursors.setdefault((demand.within, index), {})
            nodes = domains[index]
            for only in (
                self._first_domains(list(demand.counts)) if waits and demand.piece_count > 1 else [None]
            ):
                some = nodes if only is None else [node for node in nodes if only[node]]
                if some and (placed := self._in_turn(demand, some, cursors) or self._jointly(demand, some)):
                    return placed
            if not waits:
                self._first_domain[demand] = index + 1
        self._failed_at[demand] = self._pieces_placed
        return None

    def _is_too_large(self, demand: Demand) -> bool:
        """Whether counting rules out all its pieces, or there is no time to check so many more."""
        pieces, states = demand.piece_count, self.nodes.states
        if pieces > max(MANY_PIECES, len(states)) and not FreeCapacity(states).most(demand):
            self._first_domain[demand] = len(self._nodes_by_domain(demand.within))
            return True
        return self._is_too_late(pieces)

    def _is_too_late(self, pieces: int) -> bool:
        """Whether there is no time to check so many more pieces. With none at all, raises OutOfTime."""
        left = seconds_left()
        late = (self._pieces_placed + pieces) * SECONDS_TO_CHECK_A_PIECE > left + SECONDS_OVER
        if left < 0 and not late:
            raise OutOfTime
        self.cut_short |= late
        return late

    def _nodes_by_domain(self, within: str | None) -> list[list[int]]:
        if within not in self._domains:
            found: dict[str, list[int]] = {}
            for node, state in enumerate(self.nodes.states):
                if within in state.node_type.labels:
                    found.setdefault(state.node_type.labels[str(within)], []).append(node)
            self._domains[within] = list(found.values())
        return self._domains[within]

    def _in_turn(self, demand: Demand, nodes: list[int], cursors: Cursors) -> list[PiecePlacement] | None:
        mark, placed = self.nodes.mark(), []
        moved = {piece: cursors.get(piece, 0) for piece in demand.counts}
        for piece in demand.pieces:
            check_time()
            if (found := self._find(piece, nodes, moved)) is None:
                self.nodes.undo(mark)
                return None
            placed.append(self.nodes.put(piece, found))
        cursors.update(moved)
        return placed

    def _jointly(self, demand: Demand, nodes: list[int]) -> list[PiecePlacement] | None:
        """Searches for all pieces at once: a request's earlier pieces may have blocked its later ones."""
        if demand.piece_count == 1:
            return None
        if (allowed := self._allowed(demand.first_piece)) is not None:
            nodes = [node for node in nodes if allowed[node]]
        found, mark, placed = None, self.nodes.mark(), []
        if nodes and self._has_devices_for(demand, nodes):
            with suppress(SearchLimit):
                found = FreeCapacity([self.nodes.states[node] for node in nodes]).serve(demand)
        for piece, (place, choice) in zip(demand.pieces, found or (), strict=False):
            check_time()
            if not self.nodes.obeys(piece, nodes[place]) or not (
                at := self.nodes.at(piece, nodes[place], choice)
            ):
                self.nodes.undo(mark)
                return None
            placed.append(self.nodes.put(piece, at))
        return placed

    def _has_devices_for(self, demand: Demand, nodes: list[int]) -> bool:
        """A quick test that spares most searches: whole devices, counted in blocks of each size."""
        free = [self.nodes.states[node].devices.count(self.batch.unit) for node in nodes]
        return all(
            sum(piece.need.size // size * count for piece, count in demand.counts.items())
            <= sum(devices // size for devices in free)
            for size in {1, *(piece.need.size or 1 for piece in demand.counts)}
        )

    def _find(self, piece: Piece, nodes: list[int], cursors: Cursors) -> Found | None:
        may_come_back = self._only is not None or piece.role.holds or piece.role.matches
        start = 0 if may_come_back else cursors.get(piece, 0)
        end = 0 if may_come_back else min(len(nodes), start + NODES_TRIED_SINGLY)
        if (first := self.nodes.first(piece, nodes, range(start, end), self.choose_devices)) is None:
            return self._find_from(end, piece, nodes, cursors)
        cursors[piece], found = first
        return found

    def _find_from(self, start: int, piece: Piece, nodes: list[int], cursors: Cursors) -> Found | None:
        """`_find` from some place on, where arrays rule out most nodes at once."""
        if start >= len(nodes):
            return None
        places = self._candidates(piece, nodes)[start:].nonzero()[0] + start
        if (first := self.nodes.first(piece, nodes, places.data, self.choose_devices)) is None:
            return None
        cursors[piece], found = first
        return found

    def _try(self, piece: Piece, node: int) -> Found | None:
        return self.nodes.chosen(piece, node, self.choose_devices)

    def _allowed(self, piece: Piece) -> Mask | None:
        allowed = self.nodes.counts.allowed(piece.role)
        return allowed if self._only is None else self._only if allowed is None else allowed & self._only

    def _candidates(self, piece: Piece, nodes: list[int]) -> Mask:
        """Which of `nodes` are worth trying, and break no rule."""
        worth, allowed = self.nodes.worth_trying(piece), self._allowed(piece)
        worth = worth if allowed is None else worth & allowed
        return worth if len(nodes) == len(worth) else worth[nodes]


class TightFit(FirstFit):
    """Gives each piece the first node that fits, and the devices there that break up the least."""

    choose_devices = staticmethod(tightest)


class BestFit(TightFit):
    """Gives each piece the node that has the least free, and the devices there that break up the least."""

    in_node_order = False

    def _find(self, piece: Piece, nodes: list[int], cursors: Cursors) -> Found | None:
        places = self._candidates(piece, nodes).nonzero()[0]
        chosen = places if len(nodes) == len(self.batch.states) else np.array(nodes)[places]
        return self.nodes.fullest(piece, chosen)
