"""Finds configurations that are worth much at given prices, by many randomised greedy fills at once."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.column_generation.columns import NO_PIECE, Columns, Numbers
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.node.caching import cached_by_devices
from cosa_lattice.allocation.node.device_state import DeviceNeed, DeviceState, Hardware
from cosa_lattice.allocation.node.packing import try_pack
from cosa_lattice.allocation.time_limit import check_time, in_time
from cosa_lattice.allocation.tuning import Tuning

ROUNDING = 1e-12


class Pricer:
    """Greedy pricing. It works in floating point and proves nothing: what it finds is checked later."""

    def __init__(self, candidates: Candidates, tuning: Tuning) -> None:
        self.candidates, self.tuning, self._random = candidates, tuning, np.random.default_rng(tuning.seed)
        pieces, states, unit = candidates.pieces, candidates.free.states, candidates.batch.unit
        self.whole = np.array([piece.need.size for piece in pieces], dtype=float)
        self.share = np.array([piece.need.units / unit for piece in pieces])
        self.amounts = np.array([piece.resources for piece in pieces], dtype=float).T
        self.size = np.array([float(candidates.batch.size(piece)) for piece in pieces])
        needs_packing = {
            h: [bool(p.need.profile) or h.is_shaped(p.need) for p in pieces]
            for h in in_time(candidates.batch.hardware)
        }
        self.needs_packing = np.array([needs_packing[state.node_type.hardware] for state in states])
        """By node state and piece: whether counting is not enough to tell that it fits."""
        self.free = np.array([state.devices.count(unit) for state in states], dtype=float)
        self.room = np.array(candidates.free.rooms, dtype=float)
        self.rooms = np.zeros((len(states), max(1, *(len(state.devices) for state in states))))
        for row, state in zip(self.rooms, states, strict=True):
            shared = [room / unit for room in state.devices if 0 < room < unit]
            row[: len(shared)] = shared
        self.work = 0

    def price(self, states: Numbers, prices: Floats, most: Floats, tries: int) -> Columns:
        """Fills each of `states` `tries` times. `prices` and `most` are by node state and piece."""
        of_fill = np.repeat(np.arange(len(states)), tries)
        worth = np.where((most > 0) & (prices > 1e-9), prices, 0).astype(np.float32)
        useful = np.flatnonzero(worth.any(axis=0))
        if not len(useful):
            return Columns(states[of_fill], np.full((len(of_fill), 0), NO_PIECE))
        merit = self._merit(states[of_fill], worth[:, useful][of_fill], useful)
        best = _highest_first(merit, self.tuning.fill_pieces)
        choices = useful[best]
        copies = np.where(worth > 0, most, 0)[of_fill[:, None], choices]
        fills = _Fills(self, states[of_fill], choices, copies)
        taken = fills.run(self._random)
        self.work += merit.size + fills.work
        return Columns.of_rows(states[of_fill], taken)

    def _merit(self, states: Numbers, worth: Numbers, useful: Numbers) -> Numbers:
        """Worth for size, where each fill weighs devices and resources in its own way, with its own noise."""
        have = np.column_stack([self.room[states], self.candidates.free.resources[states]])
        weights = self._random.exponential(size=have.shape) ** 2 / np.maximum(have, 1e-3)
        weights[:, 0] *= 3
        sizes = (weights @ np.vstack([self.size, self.amounts])[:, useful] + 1e-12).astype(np.float32)
        spread = self._random.choice(
            np.array(self.tuning.fill_noise, dtype=np.float32), size=(len(states), 1)
        )
        noise = 1 + spread * self._random.random(worth.shape, dtype=np.float32)
        return np.asarray(worth / sizes * noise)


def _highest_first(merit: Numbers, count: int) -> Numbers:
    """For each row, the places of its `count` highest values, none of which is below 0."""
    # Such floats sort as their bits do. With the place in the lowest bits, sort does what argsort would.
    low = (1 << merit.shape[1].bit_length()) - 1
    keys = merit.view(np.int32) & ~low | np.arange(merit.shape[1], dtype=np.int32)
    return np.asarray(np.sort(keys, axis=1)[:, : -count - 1 : -1] & low)


class _Fills:
    """One node being filled in each row, from its `choices` of pieces in order of merit."""

    def __init__(self, pricer: Pricer, states: Numbers, choices: Numbers, copies: Floats) -> None:
        self.pricer, self.states, self.choices, self.copies = pricer, states, choices, copies
        self.resources = pricer.candidates.free.resources[states] * (1 + ROUNDING)
        self.free, self.rooms = pricer.free[states], pricer.rooms[states].T.copy()
        self.amounts = pricer.amounts.take(choices, axis=1)
        self.devices = (pricer.whole + pricer.share).take(choices)
        self.held: dict[int, tuple[tuple[DeviceNeed, ...], int]] = {}
        self.work = 0

    def run(self, random: np.random.Generator) -> Numbers:
        steps: list[Numbers] = []
        live, fits = np.arange(len(self.states)), self.copies > 0
        skip_chance = random.choice(self.pricer.tuning.fill_skips, size=len(live))
        while True:
            check_time()
            self._rule_out(live, fits)
            self.work += fits.size + 4000
            choice = fits.argmax(axis=1)
            going = np.flatnonzero(fits[np.arange(len(live)), choice])
            if not len(going):
                return np.array(steps, dtype=np.intp).reshape(len(steps), len(self.states)).T
            if len(going) < len(live) // 2:
                live, fits, choice = live[going], fits[going], choice[going]
                self.amounts, self.devices = self.amounts.take(going, axis=1), self.devices[going]
                going = np.arange(len(live))
            fits[going, choice[going]] = False
            going = going[self._pack_on_their_nodes(live[going], choice[going])]
            rows, choice = live[going], choice[going]
            steps.append(np.full(len(self.states), NO_PIECE))
            steps[-1][rows] = self.choices[rows, choice]
            self._take(rows, choice)
            # Some fills move on early, and so find mixtures that pure greed would not.
            moving = random.random(len(rows)) < skip_chance[rows]
            moving[moving] = fits[going[moving]].any(axis=1)
            fits[going, choice] = (self.copies[rows, choice] > 0) & ~moving

    def _rule_out(self, live: Numbers, fits: Numbers) -> None:
        """Clears in `fits` the choices of the `live` fills for which there is no room any more."""
        widest = np.maximum(self.free[live], self.rooms.max(axis=0)[live])
        fits &= self.devices <= widest[:, None] + ROUNDING
        for amounts, left in zip(self.amounts, self.resources[live].T, strict=True):
            fits &= amounts <= left[:, None]

    def _pack_on_their_nodes(self, live: Numbers, choice: Numbers) -> Numbers:
        pricer, pieces = self.pricer, self.choices[live, choice]
        accepted = np.ones(len(live), dtype=bool)
        for place in pricer.needs_packing[self.states[live], pieces].nonzero()[0].tolist():
            row, need = int(live[place]), pricer.candidates.pieces[pieces[place]].need
            state = pricer.candidates.free.states[self.states[row]]
            needs, opened = self.held.get(row, ((), 0))
            more = tuple(sorted((*needs, need), key=attrgetter("rank")))
            now = _opened_by_slices(state.node_type.hardware, state.devices, more)
            self.work += 300 + 200 * len(more)
            accepted[place] = now is not None and now - opened + need.size <= self.free[row]
            if now is not None and accepted[place]:
                self.held[row] = more, now
                self.free[row] -= now - opened
        return accepted

    def _take(self, rows: Numbers, choice: Numbers) -> None:
        self.copies[rows, choice] -= 1
        pricer, pieces = self.pricer, self.choices[rows, choice]
        self.resources[rows] -= pricer.amounts.take(pieces, axis=1).T
        self.free[rows] -= pricer.whole[pieces]
        share = pricer.share[pieces]
        rows, share = rows[share > 0], share[share > 0]
        rooms = self.rooms.take(rows, axis=1)
        # The tightest room that holds the share; or else the smallest, which a new device replaces.
        device = np.where(rooms + ROUNDING >= share, rooms, rooms + 2).argmin(axis=0)
        room = self.rooms[device, rows]
        opens = room + ROUNDING < share
        self.rooms[device, rows] = np.where(opens, 1, room) - share
        self.free[rows] -= opens


@cached_by_devices()
def _opened_by_slices(hardware: Hardware, devices: DeviceState, needs: Sequence[DeviceNeed]) -> int | None:
    """How many free devices the slices among `needs` take, or None if `needs` do not fit."""
    choices = try_pack(hardware, devices, needs, quick=True)
    if choices is None:
        return None
    sliced = {choice.devices[0] for need, choice in zip(needs, choices, strict=True) if need.profile}
    return sum(devices[device] == hardware.unit for device in sliced)
