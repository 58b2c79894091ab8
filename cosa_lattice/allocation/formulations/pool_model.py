"""The pool model: how many of each piece each pool of nodes holds.

With a pool for each node it is exact. With larger pools it is a relaxation, which gives a bound at any size.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pulp

from cosa_lattice.allocation.batch.indexed import NodeState, Piece, covers, minus
from cosa_lattice.allocation.formulations.arc_flow import Arc, share_arcs, slice_arcs
from cosa_lattice.allocation.formulations.base import AllocationFormulation, Terms, Values
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.solution import Layout, Solution, lay_out
from cosa_lattice.allocation.node.device_state import DeviceChoice, DeviceNeed, Hardware, without
from cosa_lattice.allocation.node.shape_search import components
from cosa_lattice.allocation.node.terms import Array, Clique
from cosa_lattice.stopping import SearchLimit

MOST_PLACEMENTS_IN_ALL = 4000
MOST_HOLDINGS = 60_000
MOST_ARCS = 20_000
MOST_ARCS_FOR_ONE_NODE = 40


@dataclass(frozen=True, eq=False)
class Pool:
    """Nodes of one kind: how many of each site. `node` is set if the pool is one real node."""

    states: dict[int, int]
    node: int | None = None


def single_nodes(candidates: Candidates) -> list[Pool]:
    free = candidates.free
    return [Pool({state: 1}, node) for state, nodes in enumerate(free.nodes) for node in nodes]


def pooled(candidates: Candidates) -> list[Pool]:
    """The finest pools that keep the model small."""

    def free(state: NodeState) -> int:
        return state.devices.count(state.node_type.hardware.unit)

    keys: list[Callable[[NodeState], Hashable]] = [
        lambda state: state,
        lambda state: (free(state), *((amount**3).bit_length() for amount in state.resources)),
        lambda state: (free(state), *(amount.bit_length() for amount in state.resources)),
        free,
        lambda state: None,
    ]
    for key in keys:
        groups: dict[Hashable, dict[int, int]] = {}
        for index, state in enumerate(candidates.free.states):
            groups.setdefault((state.node_type, key(state)), {})[index] = len(candidates.free.nodes[index])
        pools = [Pool(states) for states in groups.values()]
        if holdings(candidates, pools) <= MOST_HOLDINGS:
            break
    return pools


def holdings(candidates: Candidates, pools: Sequence[Pool]) -> int:
    """About how many variables the model of these pools has."""
    return sum(int(candidates.copies[list(pool.states)].any(axis=0).sum()) for pool in pools)


class PoolModel(AllocationFormulation):
    def __init__(
        self, candidates: Candidates, pools: Sequence[Pool], placements: int = MOST_PLACEMENTS_IN_ALL
    ) -> None:
        self.pools, self._whole = pools, all(pool.node is not None for pool in pools)
        self.exact = self._whole
        """Whether every solution is a plan. If not, the model is still a relaxation."""
        self.holds: dict[Pool, dict[Piece, pulp.LpVariable]] = {}
        self._opened: dict[Pool, pulp.LpVariable] = {}
        self._placed: dict[Pool, list[tuple[DeviceNeed, DeviceChoice, pulp.LpVariable]]] = {}
        self._placements_left, self._most_placements = placements, placements // 4
        self._numbers = itertools.count()
        super().__init__(candidates)

    def _nodes_hold_pieces(self) -> None:
        for number, pool in enumerate(self.pools):
            self._add_holdings(number, pool)
            for group in (self._resources_suffice, self._devices_suffice, self._shapes_do_not_overlap):
                group(pool)
        for bank in self._banks():
            self._parts_fill_devices(bank)

    def _sites(self, pool: Pool) -> list[tuple[NodeState, int]]:
        return [(self.candidates.free.states[state], count) for state, count in pool.states.items()]

    def _hardware(self, pool: Pool) -> Hardware:
        return self.candidates.free.states[next(iter(pool.states))].node_type.hardware

    def _helper(self, name: str, most: float) -> pulp.LpVariable:
        return self._variable(f"{name}_{next(self._numbers)}", most, self._whole)

    def _holding(
        self, pools: Sequence[Pool], wanted: Callable[[DeviceNeed], object]
    ) -> dict[DeviceNeed, Terms]:
        by_need: dict[DeviceNeed, Terms] = {}
        for pool in pools:
            for piece, variable in self.holds[pool].items():
                if wanted(piece.need):
                    by_need.setdefault(piece.need, []).append((variable, 1))
        return by_need

    def _add_holdings(self, number: int, pool: Pool) -> None:
        candidates, node_type = self.candidates, self._sites(pool)[0][0].node_type
        most = np.array(list(pool.states.values())) @ candidates.copies[list(pool.states)]
        holds = self.holds[pool] = {}
        for index in most.nonzero()[0]:
            piece = candidates.pieces[index]
            holds[piece] = self._variable(f"holds_{number}_{piece.index}", most[index], self._whole)
            self._supply[piece, piece.domain(node_type)].append((holds[piece], 1))

    def _resources_suffice(self, pool: Pool) -> None:
        for column in range(len(self.candidates.batch.resource_units)):
            terms = [
                (x, piece.resources[column])
                for piece, x in self.holds[pool].items()
                if piece.resources[column]
            ]
            total = sum(state.resources[column] * count for state, count in self._sites(pool))
            self._within("resources", terms, total)

    def _within(self, group: str, terms: Sequence[tuple[pulp.LpVariable, int]], total: int) -> None:
        """A knapsack row, scaled to the solver's precision. Dropping a tiny term only relaxes it."""
        if sum((x.upBound or 0) * amount for x, amount in terms) > total:
            scale = max(1, max(amount for _, amount in terms) / 1000)
            self._at_most(
                group, [(x, amount / scale) for x, amount in terms if amount / scale > 1e-6], total / scale
            )

    def _devices_suffice(self, pool: Pool) -> None:
        """Whole devices, and those opened for shares and slices, come from the free ones."""
        hardware, holds = self._hardware(pool), self.holds[pool]
        free = sum(state.devices.count(hardware.unit) * count for state, count in self._sites(pool))
        terms: Terms = [(variable, piece.need.size) for piece, variable in holds.items() if piece.need.size]
        parts: Terms = [
            (x, float(hardware.capacity(piece.need))) for piece, x in holds.items() if piece.need.is_part
        ]
        if parts:
            opened = self._opened[pool] = self._helper("opened", free)
            room = sum(hardware.room(state.devices) * count for state, count in self._sites(pool)) - free
            terms.append((opened, 1))
            self._at_most(
                "room", [*((x, size) for x, size in parts if size > 1e-6), (opened, -1)], float(room)
            )
        self._at_most("devices", terms, free)

    def _shapes_do_not_overlap(self, pool: Pool) -> None:
        hardware = self._hardware(pool)
        shaped = self._holding([pool], hardware.is_shaped)
        if not shaped or len(pool.states) > 1:
            return
        [(state, nodes)] = self._sites(pool)
        by_device: dict[int, Terms] = {}
        placed = self._placed[pool] = []
        for need, terms in shaped.items():
            choices = self._spots(state, need)
            if choices is None:
                self.exact = False
                continue
            at = [(need, choice, self._helper("placed", nodes)) for choice in choices]
            placed += at
            self._at_most("shapes", [*terms, *((variable, -1) for _, _, variable in at)], 0)
            for _, choice, variable in at:
                for device in choice.devices:
                    by_device.setdefault(device, []).append((variable, 1))
        for terms in by_device.values():
            self._at_most("overlap", terms, nodes)
        self._linked_shapes_stay_on_islands(state, nodes, shaped)

    def _linked_shapes_stay_on_islands(
        self, state: NodeState, nodes: int, shaped: dict[DeviceNeed, Terms]
    ) -> None:
        """Implied where placements are listed, but it rounds down what they do not."""
        hardware = state.node_type.hardware
        islands = [len(island) for island in components(hardware.topology, hardware.free(state.devices))]
        linked = [need for need in shaped if type(need.term) in (Array, Clique)]
        for size in sorted({need.size for need in linked}):
            terms: Terms = [
                (x, need.size // size) for need in linked if need.size >= size for x, _ in shaped[need]
            ]
            self._at_most("islands", terms, nodes * sum(island // size for island in islands))

    def _spots(self, state: NodeState, need: DeviceNeed) -> list[DeviceChoice] | None:
        most = min(self._most_placements, self._placements_left)
        if not most:
            return None
        try:
            choices = [
                choice
                for choice, _ in itertools.islice(
                    state.node_type.hardware.moves(state.devices, need), most + 1
                )
            ]
        except SearchLimit:
            self._placements_left -= most
            return None
        self._placements_left -= min(most, len(choices))
        return choices if len(choices) <= most else None

    def _banks(self) -> list[list[Pool]]:
        """Pools whose devices are counted together: each on its own, unless that takes too many arcs."""
        pools = list(self._opened)
        needs = {piece.need for piece in self.candidates.pieces if piece.need.is_part}
        if self.pools[0].node is not None or len(pools) * len(needs) <= MOST_ARCS // 25:
            return [[pool] for pool in pools]
        banks: dict[object, list[Pool]] = {}
        for pool in pools:
            node_type = self._sites(pool)[0][0].node_type
            banks.setdefault((node_type.hardware, node_type.model), []).append(pool)
        return list(banks.values())

    def _parts_fill_devices(self, bank: list[Pool]) -> None:
        """Each device is a path through the states of its room, with an arc for each share or slice."""
        hardware = self._hardware(bank[0])
        rooms: Counter[int] = Counter()
        for state, count in (entry for pool in bank for entry in self._sites(pool)):
            for room in state.devices:
                rooms[room] += count if room else 0
        rooms = +rooms
        shares = self._holding(bank, lambda need: need.units)
        slices = self._holding(bank, lambda need: need.profile)
        opened: Terms = [(self._opened[pool], 1) for pool in bank]
        one_node = bank[0].node is not None
        most = MOST_ARCS_FOR_ONE_NODE if one_node else max(200, MOST_ARCS * len(bank) // len(self._opened))
        arcs, grid = share_arcs(hardware.unit, rooms, list(shares), most)
        if one_node and grid != hardware.unit:
            opened += self._shares_fit_each_device(hardware.unit, rooms, shares)
            arcs, shares = [], {}
        # A device that is partly used starts from its room, rounded down to the grid of the arcs.
        starts: Counter[int] = Counter()
        for room, count in rooms.items():
            if room != hardware.unit:
                starts[room if room < 0 else room * grid // hardware.unit] += count
        arcs += slice_arcs(hardware, rooms, list(slices), grid)
        self._flow(arcs, starts, grid, opened, shares | slices, rooms.total())

    def _flow(
        self,
        arcs: list[Arc],
        starts: Counter[int],
        whole: int,
        opened: Terms,
        held: dict[DeviceNeed, Terms],
        most: int,
    ) -> None:
        balance: dict[int, Terms] = {whole: [(variable, -sign) for variable, sign in opened]}
        carried: dict[DeviceNeed, Terms] = {}
        for tail, head, need in arcs:
            flow = self._helper("flow", most)
            balance.setdefault(tail, []).append((flow, 1))
            balance.setdefault(head, []).append((flow, -1))
            carried.setdefault(need, []).append((flow, -1))
        for room, terms in balance.items():
            if any(sign > 0 for _, sign in terms):
                self._at_most("balance", terms, starts[room])
        for need, terms in carried.items():
            self._at_most("parts", [*held[need], *terms], 0)

    def _shares_fit_each_device(
        self, unit: int, rooms: Counter[int], shares: dict[DeviceNeed, Terms]
    ) -> Terms:
        """Returns the devices that this opens, as terms that are taken from those opened in all."""
        opens: Terms = []
        on_devices: dict[DeviceNeed, Terms] = {need: [] for need in shares}
        for room in (room for room in rooms.elements() if room > 0):
            loads = {need: self._helper("share", room // need.units) for need in shares if need.units <= room}
            terms: Terms = [(variable, need.units / unit * 1000) for need, variable in loads.items()]
            if room == unit:
                used = self._helper("shared", 1)
                self._at_most("device", [*terms, (used, -1000)], 0)
                self._at_most("in_order", [(used, 1), *opens[-1:]] if opens else [], 0)
                opens.append((used, -1))
            else:
                self._at_most("device", terms, room / unit * 1000)
            for need, variable in loads.items():
                on_devices[need].append((variable, -1))
        for need, terms in shares.items():
            self._at_most("parts", [*terms, *on_devices[need]], 0)
        return opens

    def pieces_in(self, pool: Pool, values: Values) -> list[Piece]:
        return [piece for piece, x in self.holds[pool].items() for _ in range(round(values[x.name]))]

    def solution(self, values: Values) -> Solution:
        layouts = {pool.node: self._layout(pool, values) for pool in self.pools if pool.node is not None}
        return Solution(layouts, self._served_in(values))

    def _layout(self, pool: Pool, values: Values) -> Layout:
        [(state, _)] = self._sites(pool)
        pieces = self.pieces_in(pool, values)
        layout = lay_out(state, pieces)
        if len(layout) == len(pieces):
            return layout
        # The packing search gave up, so take the shapes from where the solver put them.
        fixed = []
        for need, choice, variable in self._placed.get(pool, ()):
            if values[variable.name] > 0.5 and (piece := next((p for p in pieces if p.need is need), None)):
                if covers(state.resources, piece.resources):
                    fixed.append((piece, choice))
                    state = NodeState(
                        state.node_type,
                        without(state.devices, choice.devices),
                        minus(state.resources, piece.resources),
                    )
                pieces.remove(piece)
        return [*fixed, *lay_out(state, pieces)]

    def start(self, solution: Solution) -> Values:
        """A plan as a partial start, which HiGHS completes."""
        values = self._served_start(solution)
        for pool, holds in self.holds.items():
            counts = Counter(piece for piece, _ in solution.layouts.get(pool.node or 0, ()))
            values.update((variable.name, counts[piece]) for piece, variable in holds.items())
        return values
