"""The variables of the pool model."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pulp

from cosa_lattice.allocation.batch.pieces import NodeState, Piece
from cosa_lattice.allocation.batch.roles import PairRule
from cosa_lattice.allocation.formulations.arc_flow import Arc, share_arcs, slice_arcs
from cosa_lattice.allocation.formulations.base import AllocationFormulation
from cosa_lattice.allocation.formulations.pools import Pool
from cosa_lattice.allocation.formulations.solution import Layout, Solution
from cosa_lattice.allocation.node.device_state import DeviceChoice, DeviceNeed, Hardware
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.milp.formulation import Values
from cosa_lattice.stopping import SearchLimit

ByNeed = dict[DeviceNeed, list[pulp.LpVariable]]
ARCS_FOR_ONE_NEED = 25
"""About how many arcs one share or slice adds to a network."""
FEWEST_ARCS = 200
LARGEST_AMOUNT = 10**5
"""The largest weight of a `resources` row that a user can edit, within the solver's precision."""
PER_MILLE = 1000
"""Shares are stated in thousandths of a device, well above the solver's tolerance."""


class Presence(NamedTuple):
    """How many of a piece a pool holds, and the most that it could. `node` is one of the pool's."""

    piece: Piece
    node: int
    copies: pulp.LpVariable | int
    most: int


@dataclass(frozen=True)
class SharedDevice:
    """One device whose shares are counted directly, because they would take too many arcs or one may stay."""

    room: int
    shares: dict[DeviceNeed, pulp.LpVariable]
    shared: pulp.LpVariable | None
    """For a wholly free device: whether it holds any share."""
    slices: dict[tuple[DeviceNeed, int], pulp.LpVariable] = field(default_factory=dict)
    """For a held device: whether it has each slice at each offset."""
    sliced: pulp.LpVariable | None = None

    @property
    def uses(self) -> list[pulp.LpVariable]:
        """The variables that say that a wholly free device is opened."""
        return [each for each in (self.shared, self.sliced) if each is not None]


@dataclass
class FlowNetwork:
    """The shares and slices of some pools. Each device is a path through the states of its room."""

    pools: list[Pool]
    held: ByNeed
    """The `holds` variables of each share and slice."""
    whole: int
    """The room of a wholly free device, on the grid of the arcs."""
    starts: Counter[int]
    """How many partly used devices have each room."""
    flows: dict[Arc, pulp.LpVariable] = field(default_factory=dict)
    devices: list[SharedDevice] = field(default_factory=list)
    held_devices: dict[int, SharedDevice] = field(default_factory=dict)
    """By number, the devices on which a share or a slice of running work may stay. They take no arcs."""


class PoolVariables(AllocationFormulation):
    """The variables of the pool model. They are integers if every pool is one real node.

    The nodes of `elsewhere` are in no pool, and keep the pieces that it gives them.
    """

    def __init__(
        self, pools: Sequence[Pool], tuning: Tuning, no_spare: bool, elsewhere: Mapping[int, Layout]
    ) -> None:
        super().__init__(pools[0].candidates, no_spare)
        self.pools, self._tuning, self.elsewhere = pools, tuning, elsewhere
        self.exact = self.single_nodes = pools[0].node is not None
        self.present: dict[PairRule, dict[int, list[Presence]]] = {}
        """For each rule between pieces and each domain, the pieces there that hold the rule or match it."""
        pieces = set(self.candidates.pieces)
        self._rules = {rule for piece in pieces for rule in (*piece.role.holds, *piece.role.matches)}
        roles = {
            p.role
            for p in (self.batch.pieces if elsewhere else ())
            if not self._rules.isdisjoint((*p.role.holds, *p.role.matches))
        }
        for node, layout in elsewhere.items():
            for piece, count in Counter(p for p, _ in layout if p in pieces or p.role in roles).items():
                self.held_elsewhere[piece, piece.domain(self.batch.states[node].node_type)] += count
                self._note(Presence(piece, node, count, count))
        stand_ins = self.candidates.stand_ins
        self.relaxed_rules = {
            rule for piece in stand_ins for rule in piece.role.matches if rule.kind != "away"
        }
        """The rules that a piece might help to meet which the model has only a stand-in for."""
        self.holds: dict[Pool, dict[Piece, pulp.LpVariable]] = {}
        self.opened: dict[Pool, pulp.LpVariable] = {}
        self.placed: dict[Pool, dict[DeviceNeed, dict[DeviceChoice, pulp.LpVariable]]] = {}
        self._placements_left, self._numbers = tuning.most_placements, itertools.count()
        for number, pool in enumerate(pools):
            self._add_holds(number, pool)
            if any(piece.need.is_part for piece in self.holds[pool]):
                self.opened[pool] = self.numbered("opened", pool.free_devices)
            if len(pool.counts) == 1:
                self._add_placed(pool)
        self.networks = [self._network(each) for each in self._pools_of_each_network()]
        self.network_of = {pool: network for network in self.networks for pool in network.pools}

    @cached_property
    def resource_row_units(self) -> dict[str, int]:
        """What counts as 1 of each resource in a user's rows: 1, or a power of 1,024 if amounts are vast."""
        units = {}
        for r, (name, step) in enumerate(self.batch.resource_units.items()):
            largest = step * max((piece.resources[r] for piece in self.candidates.pieces), default=0)
            units[name] = next(1024**n for n in itertools.count() if largest <= LARGEST_AMOUNT * 1024**n)
        return units

    @cached_property
    def requested(self) -> set[Piece]:
        """The pieces of the batch's requests."""
        return {piece for demand in self.batch.demands for piece in demand.counts}

    def holding(self, pools: Sequence[Pool], wanted: Callable[[DeviceNeed], object]) -> ByNeed:
        """The `holds` variables of some pools, by the device needs that are `wanted`."""
        found: ByNeed = {}
        for pool in pools:
            for piece, variable in self.holds[pool].items():
                if wanted(piece.need):
                    found.setdefault(piece.need, []).append(variable)
        return found

    def numbered(self, name: str, most: float, whole: bool | None = None) -> pulp.LpVariable:
        """A new variable from 0 to `most`, with the next number. By default it is whole on single nodes."""
        return self.counter(
            f"{name}_{next(self._numbers)}", most, self.single_nodes if whole is None else whole
        )

    def _note(self, presence: Presence) -> None:
        role = presence.piece.role
        for rule in filter(self._rules.__contains__, dict.fromkeys((*role.holds, *role.matches))):
            domain = int(rule.domains.of_node[presence.node])
            self.present.setdefault(rule, {}).setdefault(domain, []).append(presence)

    def _add_holds(self, number: int, pool: Pool) -> None:
        most = np.array(list(pool.counts.values())) @ self.candidates.copies[list(pool.counts)]
        holds, node_type = self.holds.setdefault(pool, {}), pool.node_type
        for index in most.nonzero()[0]:
            piece = self.candidates.pieces[index]
            holds[piece] = self.counter(f"holds_{number}_{piece.index}", most[index], self.single_nodes)
            self.held[piece, piece.domain(node_type)].append((holds[piece], 1))
            self._note(Presence(piece, pool.first_node, holds[piece], int(most[index])))

    def _add_placed(self, pool: Pool) -> None:
        [(state, nodes)] = pool.states()
        placed = self.placed[pool] = {}
        for need in self.holding([pool], pool.hardware.is_shaped):
            if (choices := self._listed_choices(state, need)) is None:
                self.exact = False
            else:
                placed[need] = {choice: self.numbered("placed", nodes) for choice in dict.fromkeys(choices)}

    def _listed_choices(self, state: NodeState, need: DeviceNeed) -> list[DeviceChoice] | None:
        """Every placement of a shape on one node, or None if they are too many."""
        most = min(self._tuning.most_placements // 4, self._placements_left)
        if not most:
            return None
        try:
            moves = state.node_type.hardware.moves(state.devices, need)
            choices = [choice for choice, _ in itertools.islice(moves, most + 1)]
        except SearchLimit:
            self._placements_left -= most
            return None
        self._placements_left -= min(most, len(choices))
        return choices if len(choices) <= most else None

    def _pools_of_each_network(self) -> list[list[Pool]]:
        """Each pool on its own, unless that takes too many arcs; then like pools count devices together."""
        needs = {piece.need for piece in self.candidates.pieces if piece.need.is_part}
        if self.single_nodes or len(self.opened) * len(needs) * ARCS_FOR_ONE_NEED <= self._tuning.most_arcs:
            return [[pool] for pool in self.opened]
        alike: dict[object, list[Pool]] = {}
        for pool in self.opened:
            alike.setdefault((pool.hardware, pool.node_type.node_sets), []).append(pool)
        return list(alike.values())

    def _network(self, pools: list[Pool]) -> FlowNetwork:
        hardware, tuning = pools[0].hardware, self._tuning
        parts = self.holding(pools, lambda need: need.is_part)
        held = {need.at.devices[0] for need in parts if need.at and self.single_nodes}
        rooms: Counter[int] = Counter()
        for state, count in (entry for pool in pools for entry in pool.states()):
            for device, room in enumerate(state.devices):
                if room and device not in held:
                    rooms[room] += count
        loose = [need for need in parts if not (held and need.at)] if rooms else []
        shares, slices = ([need for need in loose if bool(need.units) == kind] for kind in (True, False))
        pooled_arcs = max(FEWEST_ARCS, tuning.most_arcs * len(pools) // len(self.opened))
        most = tuning.most_node_arcs if self.single_nodes else pooled_arcs
        arcs, grid = share_arcs(hardware.unit, rooms, shares, most)
        network = FlowNetwork(
            pools, dict(sorted(parts.items(), key=lambda item: not item[0].units)), grid, Counter()
        )
        for device in sorted(held):
            room = next(pools[0].states())[0].devices[device]
            needs = [need for need in parts if not need.at or need.at.devices[0] == device]
            network.held_devices[device] = self._held_device(hardware, room, needs)
        if self.single_nodes and shares and (grid != hardware.unit or not arcs):
            network.devices = [self._shared_device(room, shares) for room in rooms.elements() if room > 0]
            arcs = []
        # A device that is partly used starts from its room, rounded down to the grid of the arcs.
        for room, count in rooms.items():
            if room != hardware.unit:
                network.starts[room if room < 0 else room * grid // hardware.unit] += count
        arcs += slice_arcs(hardware, rooms, slices, grid)
        network.flows = {arc: self.numbered("flow", rooms.total()) for arc in arcs}
        return network

    def _shared_device(self, room: int, needs: list[DeviceNeed]) -> SharedDevice:
        shares = {need: self.numbered("share", room // need.units) for need in needs if need.units <= room}
        return SharedDevice(room, shares, self.numbered("shared", 1) if room == self.batch.unit else None)

    def _held_device(self, hardware: Hardware, room: int, needs: list[DeviceNeed]) -> SharedDevice:
        slices = {
            (need, offset or 0): self.numbered("slice", 1)
            for need in needs
            for offset, _ in (hardware.positions(room, need) if need.profile else ())
        }
        sliced = self.numbered("sliced", 1) if slices and room == hardware.unit else None
        return replace(
            self._shared_device(room, [each for each in needs if each.units]), slices=slices, sliced=sliced
        )

    def pieces_in(self, pool: Pool, values: Values) -> list[Piece]:
        """The pieces that a pool holds in a solution."""
        return [piece for piece, h in self.holds[pool].items() for _ in range(round(values.get(h.name, 0)))]

    def values_of(self, solution: Solution) -> dict[str, float]:
        """The values of `served` and `holds`. As a start, HiGHS completes them."""
        values = self._served_values(solution)
        for pool, holds in self.holds.items():
            counts = Counter(piece for piece, _ in solution.layouts.get(pool.node or 0, ()))
            values.update((h.name, counts[piece]) for piece, h in holds.items())
        return values
