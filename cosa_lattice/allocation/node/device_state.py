"""The devices of one node in integers: their state, and where a term can go in it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple

from cosa_lattice.allocation.node.caching import CACHED, cached_by_devices
from cosa_lattice.allocation.node.mig import Geometry
from cosa_lattice.allocation.node.shape_search import components
from cosa_lattice.allocation.node.terms import Array, BaseTerm, Clique, Group, Share, Slice, Term
from cosa_lattice.allocation.node.topology import Topology
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.allocation.time_limit import check_time, in_time
from cosa_lattice.errors import InputError
from cosa_lattice.stopping import SearchLimit

SMALL_NODE = 12
"""Up to this many devices, every placement of a term is listed."""

DeviceState = tuple[int, ...]
"""Each device's room in share units (`unit` if wholly free), or minus the mask of its free MIG slots.

Above the slots, that mask has a bit for each profile that the device's slices exclude.
"""


class DeviceChoice(NamedTuple):
    """The devices of one node that a term gets, and the offset if it is a slice."""

    devices: tuple[int, ...] = ()
    offset: int | None = None


@dataclass(frozen=True, eq=False)
class DeviceNeed:
    """What a term asks of a node's devices: whole ones, share units, a slice, or nothing.

    Running work that stays needs the devices that it is `at`. Get one from `device_need_of` or `held_need`:
    equal needs are one object, and are hashed by identity.
    """

    size: int = 0
    term: Term | None = None
    units: int = 0
    profile: str | None = None
    at: DeviceChoice | None = None

    @cached_property
    def is_part(self) -> bool:
        """Whether it is a share or a slice."""
        return bool(self.units or self.profile)

    @cached_property
    def rank(self) -> tuple[int, int, str]:
        """A fixed order, so that equal multisets of needs are equal tuples."""
        return self.size, self.units, (self.profile or str(self.term)) + (str(self.at) if self.at else "")


NOTHING = DeviceNeed()


def device_need_of(term: BaseTerm, unit: int, topologies: Iterable[Topology]) -> DeviceNeed:
    """The simplest need that means what `term` does on these topologies."""
    if isinstance(term, Term) and all(map(term.takes_any, topologies)):
        term = _group(term.size)
    elif type(term) is Clique and term.size == 2:
        term = Array(2)
    return _shared_need(replace(term, models=()) if term.models else term, unit)


_group = lru_cache(CACHED)(Group)


@lru_cache(CACHED)
def _shared_need(term: BaseTerm, unit: int) -> DeviceNeed:
    if isinstance(term, Share):
        return DeviceNeed(units=int(term.fraction * unit))
    if isinstance(term, Slice):
        return DeviceNeed(profile=term.profile)
    assert isinstance(term, Term)
    return DeviceNeed(term.size, term)


@lru_cache(CACHED)
def held_need(need: DeviceNeed, choice: DeviceChoice) -> DeviceNeed:
    """The need that only one choice of devices serves."""
    return replace(need, at=choice)


@dataclass(frozen=True, eq=False)
class Hardware:
    """A node's devices, links and MIG geometry, where one device is `unit` share units.

    Get one from `hardware_of`, so that equal hardware is one object and shares what is cached.
    """

    topology: Topology
    mig: Geometry | None
    unit: int

    @cached_property
    def empty(self) -> DeviceState:
        """The state in which every device is free."""
        return (self.unit,) * self.topology.devices

    @cached_property
    def slots(self) -> int:
        """The MIG slots of one device; 1 without MIG."""
        return self.mig.slots if self.mig else 1

    def state_of(self, usage: NodeUsage) -> DeviceState:
        """The state of the devices of a node with this usage."""
        state = list(self.empty)
        for device in usage.whole:
            state[device] = 0
        for device, load in usage.shared.items():
            state[device] = (load.denominator - load.numerator) * self.unit // load.denominator
        for device, used in usage.sliced.items():
            state[device] = self.sliced_room(~used, usage.excluded[device])
        return tuple(state)

    def sliced_room(self, free_slots: int, excluded: int) -> int:
        """The room of a sliced device, from the masks of its free slots and its excluded profiles."""
        free_slots &= (1 << self.slots) - 1
        return free_slots and -(free_slots | excluded << self.slots)

    def free_slots(self, room: int) -> int:
        """The mask of the free slots of a sliced device."""
        return -room & (1 << self.slots) - 1

    def free(self, state: DeviceState) -> list[int]:
        """The numbers of the wholly free devices."""
        return list(_wholly_free(state, self.unit))

    def room(self, state: Iterable[int]) -> Fraction:
        """The free capacity, in devices."""
        ticks = sum(
            room * self.slots if room >= 0 else self.free_slots(room).bit_count() * self.unit
            for room in state
        )
        return Fraction(ticks, self.unit * self.slots)

    def ticks(self, need: DeviceNeed) -> int:
        """What `need` takes, as an integer: a device is `unit` times `slots` ticks."""
        if need.profile and self.mig and (profile := self.mig.profile(need.profile)):
            return profile.size * self.unit
        return (need.size * self.unit + need.units) * self.slots

    def capacity(self, need: DeviceNeed) -> Fraction:
        """How many devices' worth `need` takes here."""
        return Fraction(self.ticks(need), self.unit * self.slots)

    def is_shaped(self, need: DeviceNeed) -> bool:
        """Whether it matters which free devices `need` gets."""
        return need.term is not None and (need.at is not None or not need.term.takes_any(self.topology))

    def positions(self, room: int, need: DeviceNeed) -> Sequence[tuple[int | None, int]]:
        """Each way to take a share or slice from one device: its offset, and the room afterwards."""
        if need.units:
            return ((None, room - need.units),) if room >= need.units else ()
        return _slice_positions(self, room, need)

    def moves(
        self, state: DeviceState, need: DeviceNeed, alike: bool = False
    ) -> Iterator[tuple[DeviceChoice, DeviceState]]:
        """Every choice for `need`, lowest first, with the state after it. May raise SearchLimit.

        With `alike`, devices in the same state are taken to be interchangeable unless `need` is shaped.
        """
        check_time()
        if need.at:
            if self.allows(state, need, need.at):
                yield need.at, self.after(state, need, need.at)
            return
        if need.is_part:
            devices = sorted(map(state.index, set(state))) if alike else range(len(state))
            for device in devices:
                for offset, room in self.positions(state[device], need):
                    yield DeviceChoice((device,), offset), (*state[:device], room, *state[device + 1 :])
            return
        for chosen in self._choices(self.free(state), need, alike):
            yield DeviceChoice(chosen), without(state, chosen)

    def _choices(self, free: list[int], need: DeviceNeed, alike: bool) -> Iterable[tuple[int, ...]]:
        if len(free) < need.size:
            return ()
        if not self.is_shaped(need):
            return itertools.islice(itertools.combinations(free, need.size), 1 if alike else None)
        if self.topology.devices > SMALL_NODE:
            return self._checked(free, need)
        return filter(set(free).issuperset, _all_placements(self, need))

    def _checked(self, free: list[int], need: DeviceNeed) -> Iterator[tuple[int, ...]]:
        assert need.term is not None
        allowed = set(free)
        for choice in map(tuple, in_time(need.term.placements(self.topology, free))):
            if not len(choice) == len(allowed.intersection(choice)) == need.size:
                raise InputError(
                    f"{need.term} offers {list(choice)}; a placement is {need.size} different free devices"
                )
            yield choice

    def allows(self, state: DeviceState, need: DeviceNeed, choice: DeviceChoice) -> bool:
        """Whether there is room for `need` on the devices of `choice`."""
        if need.is_part:
            return choice.offset in dict(self.positions(state[choice.devices[0]], need))
        return all(state[device] == self.unit for device in choice.devices)

    def after(self, state: DeviceState, need: DeviceNeed, choice: DeviceChoice) -> DeviceState:
        """The state once `need` has taken `choice`."""
        rooms = list(state)
        self.take(rooms, need, choice)
        return tuple(rooms)

    def take(self, rooms: list[int], need: DeviceNeed, choice: DeviceChoice) -> None:
        """Changes each device's room to what it is once `need` has taken `choice`."""
        for device in choice.devices:
            if need.profile:
                rooms[device] = dict(self.positions(rooms[device], need))[choice.offset]
            else:
                rooms[device] = rooms[device] - need.units if need.units else 0

    def held(self, state: DeviceState) -> DeviceState:
        """The state in which only what is taken in `state` is free."""
        return tuple(self.unit - room if room >= 0 else self._held_slots(room) for room in state)

    def _held_slots(self, room: int) -> int:
        """The rest of the device may hold any profile that is not excluded, and so exclude what that does."""
        assert self.mig
        excluded = 0
        for number, own in enumerate(self.mig.excluded.values()):
            excluded |= 0 if -room >> self.slots + number & 1 else own
        return self.sliced_room(~-room, excluded)


hardware_of = lru_cache(CACHED)(Hardware)


@lru_cache(512)
def _wholly_free(state: DeviceState, unit: int) -> tuple[int, ...]:
    return tuple(device for device, room in enumerate(state) if room == unit)


def without(state: DeviceState, devices: Iterable[int]) -> DeviceState:
    """The state in which `devices` are taken too."""
    rooms = list(state)
    for device in devices:
        rooms[device] = 0
    return tuple(rooms)


@lru_cache(CACHED)
def _slice_positions(hardware: Hardware, room: int, need: DeviceNeed) -> tuple[tuple[int, int], ...]:
    mig = hardware.mig
    if not mig or not (profile := mig.profile(str(need.profile))) or 0 <= room < hardware.unit:
        return ()
    excluded, slots = (0, (1 << mig.slots) - 1) if room > 0 else divmod(-room, 1 << mig.slots)
    if excluded >> mig.profiles.index(profile) & 1:
        return ()
    excluded |= mig.excluded[profile.name]
    masks = ((offset, profile.mask(offset)) for offset in sorted(set(profile.offsets)))
    masks = (each for each in masks if not need.at or each[0] == need.at.offset)
    return tuple(
        (offset, hardware.sliced_room(slots ^ mask, excluded))
        for offset, mask in masks
        if slots & mask == mask
    )


@lru_cache(CACHED)
def _all_placements(hardware: Hardware, need: DeviceNeed) -> list[tuple[int, ...]]:
    return sorted(hardware._checked(hardware.free(hardware.empty), need), key=sorted)


@cached_by_devices()
def lowest(
    hardware: Hardware, state: DeviceState, need: DeviceNeed
) -> tuple[DeviceChoice, DeviceState] | None:
    """The lowest choice for `need` with the state after it, or None if none is found."""
    try:
        return next(hardware.moves(state, need), None)
    except SearchLimit:
        return None


@cached_by_devices()
def most_copies(hardware: Hardware, state: DeviceState, need: DeviceNeed) -> int:
    """An upper bound on how many of `need` fit at once. It is exact unless `need` is shaped."""
    check_time()
    if need.at and need.is_part:
        state = (state[need.at.devices[0]],)
    if need.units:
        units = need.units
        return sum([room // units for room in state if room >= units])
    if need.profile:
        return sum(_slices_in(hardware, room, need) for room in state)
    free = hardware.free(state)
    if not hardware.is_shaped(need):
        return len(free) // need.size
    try:
        if next(hardware.moves(state, need), None) is None:
            return 0
    except SearchLimit:
        pass
    if type(need.term) in (Array, Clique):
        return sum(len(component) // need.size for component in components(hardware.topology, free))
    return len(free) // need.size


def _slices_in(hardware: Hardware, room: int, need: DeviceNeed) -> int:
    count = 0
    while positions := hardware.positions(room, need):
        count, room = count + 1, positions[0][1]
    return count
