"""Finds configurations that are worth much at given prices, by many randomised greedy fills at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.solution import Configuration
from cosa_lattice.allocation.node.device_state import CACHED, DeviceNeed, DeviceState, Hardware
from cosa_lattice.allocation.node.packing import try_pack

MOST_CANDIDATES = 64
"""Each fill chooses among this many pieces."""
ROUNDING = 1e-12
Numbers = NDArray[Any]


class Pricer:
    """It works in floating point and proves nothing: what it finds is laid out and checked later."""

    def __init__(self, scope: Candidates) -> None:
        self.scope, self._random = scope, np.random.default_rng(0)
        pieces, sites, unit = scope.pieces, scope.survey.sites, scope.batch.unit
        self.whole = np.array([piece.ask.size for piece in pieces], dtype=float)
        self.share = np.array([piece.ask.units / unit for piece in pieces])
        self.needs = np.array([piece.resources for piece in pieces], dtype=float).T
        self.size = np.array([float(scope.batch.size(piece)) for piece in pieces])
        awkward = {
            h: [bool(p.ask.profile) or h.is_shaped(p.ask) for p in pieces] for h in scope.batch.hardware
        }
        self.awkward = np.array([awkward[site.kind.hardware] for site in sites])
        """By site and piece: whether counting is not enough to tell that it fits."""
        self.free = np.array([site.state.count(unit) for site in sites], dtype=float)
        self.room = np.array(scope.survey.rooms, dtype=float)
        self.rooms = np.zeros((len(sites), max(1, *(len(site.state) for site in sites))))
        for row, site in zip(self.rooms, sites, strict=True):
            shared = [room / unit for room in site.state if 0 < room < unit]
            row[: len(shared)] = shared
        self.work = 0

    def price(
        self, sites: Numbers, prices: Floats, most: Floats, tries: int
    ) -> tuple[Numbers, Floats, Numbers]:
        """Fills each of `sites` `tries` times. `prices` and `most` are by site and piece.

        Returns, for each fill, its site, its worth, and its pieces' numbers with -1 for none.
        """
        lanes = np.repeat(np.arange(len(sites)), tries)
        worth = np.where(most > 0, prices, 0)
        useful = np.flatnonzero((worth > 1e-9).any(axis=0))
        if not len(useful):
            return sites[lanes], np.zeros(len(lanes)), np.full((len(lanes), 0), -1)
        merit = self._merit(sites[lanes], worth[:, useful][lanes], useful)
        best = np.argsort(-merit, axis=1, kind="stable")[:, :MOST_CANDIDATES]
        candidates = useful[best]
        copies = np.where(np.take_along_axis(merit, best, 1) > 0, most[lanes[:, None], candidates], 0)
        fills = _Fills(self, sites[lanes], candidates, copies)
        taken = fills.run(self._random)
        self.work += merit.size + fills.work
        total = np.where(taken >= 0, prices[lanes[:, None], taken], 0).sum(axis=1)
        return sites[lanes], total, taken

    def _merit(self, sites: Numbers, worth: Floats, useful: Numbers) -> Floats:
        """Worth for size, where each fill weighs devices and resources in its own way, with its own noise."""
        have = np.column_stack([self.room[sites], self.scope.survey.resources[sites]])
        weights = self._random.exponential(size=have.shape) ** 2 / np.maximum(have, 1e-3)
        weights[:, 0] *= 3
        sizes = weights @ np.vstack([self.size, self.needs])[:, useful] + 1e-12
        spread = self._random.choice([0.02, 0.1, 0.4, 1.5], size=(len(sites), 1))
        noise = 1 + spread * self._random.random(worth.shape, dtype=np.float32)
        return np.asarray(np.where(worth > 1e-9, worth, 0) / sizes * noise)

    def configuration(self, taken: Numbers) -> Configuration:
        return tuple(self.scope.pieces[number] for number in sorted(taken.tolist()) if number >= 0)


class _Fills:
    """One node being filled in each row, from candidates in order of merit."""

    def __init__(self, pricer: Pricer, sites: Numbers, candidates: Numbers, copies: Floats) -> None:
        self.pricer, self.sites, self.candidates, self.copies = pricer, sites, candidates, copies
        self.resources = pricer.scope.survey.resources[sites] * (1 + ROUNDING)
        self.free, self.rooms = pricer.free[sites], pricer.rooms[sites]
        self.needs = pricer.needs[:, candidates]
        self.whole, self.share = pricer.whole[candidates], pricer.share[candidates]
        self.held: dict[int, tuple[tuple[DeviceNeed, ...], int]] = {}
        self.work = 0

    def run(self, random: np.random.Generator) -> Numbers:
        steps: list[Numbers] = []
        live = np.arange(len(self.sites))
        restless = random.choice([0.0, 0.15, 0.5], size=len(live))
        while True:
            fits = self._fitting(live)
            self.work += fits.size + 4000
            going = fits.any(axis=1)
            live, fits = live[going], fits[going]
            if not len(live):
                return np.array(steps, dtype=np.intp).reshape(len(steps), len(self.sites)).T
            choice = fits.argmax(axis=1)
            taken = np.full(len(self.sites), -1)
            accepted = self._awkward_ones_fit(live, choice)
            self.copies[live[~accepted], choice[~accepted]] = 0
            rows, choice = live[accepted], choice[accepted]
            taken[rows] = self.candidates[rows, choice]
            self._take(rows, choice)
            # Some fills move on early, and so find mixtures that pure greed would not.
            moving = random.random(len(rows)) < restless[rows]
            moving &= fits[accepted].sum(axis=1) > 1
            self.copies[rows[moving], choice[moving]] = 0
            steps.append(taken)

    def _fitting(self, live: Numbers) -> Numbers:
        free = self.free[live, None]
        widest = np.where(free > 0, 1, self.rooms[live].max(axis=1, keepdims=True))
        fits = (self.copies[live] > 0) & (self.whole[live] <= free) & (self.share[live] <= widest + ROUNDING)
        for column, needs in enumerate(self.needs):
            fits &= needs[live] <= self.resources[live, column, None]
        return np.asarray(fits)

    def _awkward_ones_fit(self, live: Numbers, choice: Numbers) -> Numbers:
        pricer, pieces = self.pricer, self.candidates[live, choice]
        accepted = np.ones(len(live), dtype=bool)
        for place in pricer.awkward[self.sites[live], pieces].nonzero()[0].tolist():
            row, ask = int(live[place]), pricer.scope.pieces[pieces[place]].ask
            site = pricer.scope.survey.sites[self.sites[row]]
            asks, opened = self.held.get(row, ((), 0))
            more = tuple(sorted((*asks, ask), key=attrgetter("rank")))
            now = _opened_by_slices(site.kind.hardware, site.state, more)
            self.work += 300 + 200 * len(more)
            accepted[place] = now is not None and now - opened + ask.size <= self.free[row]
            if now is not None and accepted[place]:
                self.held[row] = more, now
                self.free[row] -= now - opened
        return accepted

    def _take(self, rows: Numbers, choice: Numbers) -> None:
        self.copies[rows, choice] -= 1
        self.resources[rows] -= self.needs[:, rows, choice].T
        self.free[rows] -= self.whole[rows, choice]
        share = self.share[rows, choice]
        rows, share = rows[share > 0], share[share > 0]
        rooms = self.rooms[rows]
        fitting = np.where(rooms + ROUNDING >= share[:, None], rooms, 2)
        opens = fitting.min(axis=1, initial=2) > 1.5
        device = np.where(opens, rooms.argmin(axis=1), fitting.argmin(axis=1))
        self.rooms[rows, device] = np.where(opens, 1, self.rooms[rows, device]) - share
        self.free[rows] -= opens


@lru_cache(CACHED)
def _opened_by_slices(hardware: Hardware, state: DeviceState, asks: Sequence[DeviceNeed]) -> int | None:
    """How many free devices the slices among `asks` take, or None if `asks` do not fit."""
    spots = try_pack(hardware, state, asks, quick=True)
    if spots is None:
        return None
    sliced = {spot.devices[0] for ask, spot in zip(asks, spots, strict=True) if ask.profile}
    return sum(state[device] == hardware.unit for device in sliced)
