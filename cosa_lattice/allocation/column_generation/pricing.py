"""Finds configurations that are worth much at given prices, by many randomised greedy fills at once."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.solution import Configuration
from cosa_lattice.allocation.node.caching import cached_by_devices
from cosa_lattice.allocation.node.device_state import DeviceNeed, DeviceState, Hardware
from cosa_lattice.allocation.node.packing import try_pack
from cosa_lattice.allocation.time_limit import check_time, in_time
from cosa_lattice.allocation.tuning import Tuning

ROUNDING = 1e-12
Numbers = NDArray[Any]


class Pricer:
    """Greedy pricing. It works in floating point and proves nothing: what it finds is checked later."""

    def __init__(self, candidates: Candidates, tuning: Tuning) -> None:
        self.candidates, self.tuning, self._random = candidates, tuning, np.random.default_rng(0)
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

    def price(
        self, states: Numbers, prices: Floats, most: Floats, tries: int
    ) -> tuple[Numbers, Floats, Numbers]:
        """Fills each of `states` `tries` times. `prices` and `most` are by node state and piece.

        Returns, for each fill, its node state, its worth, and its pieces' numbers with -1 for none.
        """
        of_fill = np.repeat(np.arange(len(states)), tries)
        worth = np.where(most > 0, prices, 0)
        useful = np.flatnonzero((worth > 1e-9).any(axis=0))
        if not len(useful):
            return states[of_fill], np.zeros(len(of_fill)), np.full((len(of_fill), 0), -1)
        merit = self._merit(states[of_fill], worth[:, useful][of_fill], useful)
        best = np.argsort(-merit, axis=1, kind="stable")[:, : self.tuning.fill_pieces]
        choices = useful[best]
        copies = np.where(np.take_along_axis(merit, best, 1) > 0, most[of_fill[:, None], choices], 0)
        fills = _Fills(self, states[of_fill], choices, copies)
        taken = fills.run(self._random)
        self.work += merit.size + fills.work
        total = np.where(taken >= 0, prices[of_fill[:, None], taken], 0).sum(axis=1)
        return states[of_fill], total, taken

    def _merit(self, states: Numbers, worth: Floats, useful: Numbers) -> Floats:
        """Worth for size, where each fill weighs devices and resources in its own way, with its own noise."""
        have = np.column_stack([self.room[states], self.candidates.free.resources[states]])
        weights = self._random.exponential(size=have.shape) ** 2 / np.maximum(have, 1e-3)
        weights[:, 0] *= 3
        sizes = weights @ np.vstack([self.size, self.amounts])[:, useful] + 1e-12
        spread = self._random.choice(self.tuning.fill_noise, size=(len(states), 1))
        noise = 1 + spread * self._random.random(worth.shape, dtype=np.float32)
        return np.asarray(np.where(worth > 1e-9, worth, 0) / sizes * noise)

    def configuration(self, taken: Numbers) -> Configuration:
        """The configuration of the pieces that one fill took."""
        return tuple(self.candidates.pieces[number] for number in sorted(taken.tolist()) if number >= 0)


class _Fills:
    """One node being filled in each row, from its `choices` of pieces in order of merit."""

    def __init__(self, pricer: Pricer, states: Numbers, choices: Numbers, copies: Floats) -> None:
        self.pricer, self.states, self.choices, self.copies = pricer, states, choices, copies
        self.resources = pricer.candidates.free.resources[states] * (1 + ROUNDING)
        self.free, self.rooms = pricer.free[states], pricer.rooms[states]
        self.amounts = pricer.amounts[:, choices]
        self.whole, self.share = pricer.whole[choices], pricer.share[choices]
        self.held: dict[int, tuple[tuple[DeviceNeed, ...], int]] = {}
        self.work = 0

    def run(self, random: np.random.Generator) -> Numbers:
        steps: list[Numbers] = []
        live = np.arange(len(self.states))
        skip_chance = random.choice(self.pricer.tuning.fill_skips, size=len(live))
        while True:
            check_time()
            fits = self._fitting(live)
            self.work += fits.size + 4000
            going = fits.any(axis=1)
            live, fits = live[going], fits[going]
            if not len(live):
                return np.array(steps, dtype=np.intp).reshape(len(steps), len(self.states)).T
            choice = fits.argmax(axis=1)
            taken = np.full(len(self.states), -1)
            accepted = self._pack_on_their_nodes(live, choice)
            self.copies[live[~accepted], choice[~accepted]] = 0
            rows, choice = live[accepted], choice[accepted]
            taken[rows] = self.choices[rows, choice]
            self._take(rows, choice)
            # Some fills move on early, and so find mixtures that pure greed would not.
            moving = random.random(len(rows)) < skip_chance[rows]
            moving &= fits[accepted].sum(axis=1) > 1
            self.copies[rows[moving], choice[moving]] = 0
            steps.append(taken)

    def _fitting(self, live: Numbers) -> Numbers:
        free = self.free[live, None]
        widest = np.where(free > 0, 1, self.rooms[live].max(axis=1, keepdims=True))
        fits = (self.copies[live] > 0) & (self.whole[live] <= free) & (self.share[live] <= widest + ROUNDING)
        for column, amounts in enumerate(self.amounts):
            fits &= amounts[live] <= self.resources[live, column, None]
        return np.asarray(fits)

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
        self.resources[rows] -= self.amounts[:, rows, choice].T
        self.free[rows] -= self.whole[rows, choice]
        share = self.share[rows, choice]
        rows, share = rows[share > 0], share[share > 0]
        rooms = self.rooms[rows]
        fitting = np.where(rooms + ROUNDING >= share[:, None], rooms, 2)
        opens = fitting.min(axis=1, initial=2) > 1.5
        device = np.where(opens, rooms.argmin(axis=1), fitting.argmin(axis=1))
        self.rooms[rows, device] = np.where(opens, 1, self.rooms[rows, device]) - share
        self.free[rows] -= opens


@cached_by_devices()
def _opened_by_slices(hardware: Hardware, devices: DeviceState, needs: Sequence[DeviceNeed]) -> int | None:
    """How many free devices the slices among `needs` take, or None if `needs` do not fit."""
    choices = try_pack(hardware, devices, needs, quick=True)
    if choices is None:
        return None
    sliced = {choice.devices[0] for need, choice in zip(needs, choices, strict=True) if need.profile}
    return sum(devices[device] == hardware.unit for device in sliced)
