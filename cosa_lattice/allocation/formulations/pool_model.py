"""The pool model: how many of each piece each pool of nodes holds.

With a pool for each node it is exact. With larger pools it is a relaxation, which gives a bound at any size.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

import pulp

from cosa_lattice.allocation.formulations import rule_rows
from cosa_lattice.allocation.formulations.base import REQUEST_CONSTRAINTS, REQUEST_SYMBOLS, knapsack
from cosa_lattice.allocation.formulations.held_devices import parts_fit_held_devices
from cosa_lattice.allocation.formulations.pool_layout import layout_as_solved
from cosa_lattice.allocation.formulations.pool_variables import PER_MILLE, ByNeed, PoolVariables
from cosa_lattice.allocation.formulations.pools import Pool
from cosa_lattice.allocation.formulations.solution import Layout, Solution, lay_out
from cosa_lattice.allocation.node.shape_search import components
from cosa_lattice.allocation.node.terms import Array, Clique
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.milp.formulation import Family, Index, Rows, Values, weighted_sum

_HeldAndPlaced = Iterator[tuple[Index, pulp.LpAffineExpression, pulp.LpAffineExpression]]


def _sum(variables: Iterable[pulp.LpVariable]) -> pulp.LpAffineExpression:
    return weighted_sum((variable, 1) for variable in variables)


def served_requests_get_every_piece(model: PoolVariables) -> Rows:
    """The pools of a domain hold every piece of the requests that are served there.

        sum over c of a[c, i] * y[c, d]  <=  sum over p in d of h[p, i]    for each piece i and domain d

    Source: docs/allocation-formulation.md, "The pool model".
    """
    return (((number,), needed <= held) for number, needed, held in model.needed_and_held())


def pools_hold_no_spare_piece(model: PoolVariables) -> Rows:
    """The pools of a domain hold only pieces of the requests that are served there.

        sum over p in d of h[p, i]  <=  sum over c of a[c, i] * y[c, d]    for each piece i and domain d

    Source: docs/allocation-formulation.md, "Changing the model".
    """
    if model.no_spare:
        yield from (((number,), held <= needed) for number, needed, held in model.needed_and_held())


def resources_suffice(model: PoolVariables) -> Rows:
    """A pool's pieces take no more of a resource than is free there.

        sum over i of amount[i, r] * h[p, i]  <=  R[p, r]    for each pool p and resource r

    Source: docs/allocation-formulation.md, "The pool model".
    """
    for p, pool in enumerate(model.pools):
        for r, (name, step) in enumerate(model.batch.resource_units.items()):
            terms = [(h, piece.resources[r]) for piece, h in model.holds[pool].items() if piece.resources[r]]
            free = sum(state.resources[r] * count for state, count in pool.states())
            if not model.no_spare:
                yield (p, r), knapsack(terms, free)
            elif terms:
                # A user may edit this row, so it is there even if it cannot bind, and in the input's amounts.
                scale = float(step / model.resource_row_units[name])
                yield (p, r), weighted_sum((h, amount * scale) for h, amount in terms) <= free * scale


def devices_suffice(model: PoolVariables) -> Rows:
    """Devices that are taken whole, and those that are opened for shares and slices, are free ones.

        sum over i of whole[i] * h[p, i] + o[p]  <=  D[p]    for each pool p

    Source: docs/allocation-formulation.md, "The pool model".
    """
    for p, pool in enumerate(model.pools):
        taken = weighted_sum(
            (h, piece.need.size) for piece, h in model.holds[pool].items() if piece.need.size
        )
        if pool in model.opened:
            taken += model.opened[pool]
        if len(taken):
            yield (p,), taken <= pool.free_devices


def shapes_have_placements(model: PoolVariables) -> Rows:
    """Each piece with a shape, such as an ARRAY, takes one of that shape's placements.

        sum over i in t of h[p, i]  <=  sum over l in t of q[p, l]    for each pool p and shape t

    Source: docs/allocation-formulation.md, "The pool model".
    """
    for index, held, placed in _shapes_held_and_placed(model):
        yield index, held <= placed


def _shapes_held_and_placed(model: PoolVariables) -> _HeldAndPlaced:
    for p, pool in enumerate(model.pools):
        if placed := model.placed.get(pool):
            for t, (need, holds) in enumerate(model.holding([pool], placed.__contains__).items()):
                yield (p, t), _sum(holds), _sum(placed[need].values())


def placements_do_not_overlap(model: PoolVariables) -> Rows:
    """On each node, a device is in at most one placement.

        sum over l of uses[l, e] * q[p, l]  <=  N[p]    for each pool p and device e

    Source: docs/allocation-formulation.md, "The pool model".
    """
    for p, pool in enumerate(model.pools):
        using = defaultdict(list)
        for choices in model.placed.get(pool, {}).values():
            for choice, q in choices.items():
                for device in choice.devices:
                    using[device].append(q)
        for e, placements in using.items():
            yield (p, e), _sum(placements) <= pool.size


def flow_is_conserved(model: PoolVariables) -> Rows:
    """No more devices leave a state of their room than start there or arrive.

        sum over j in out[m] of f[p, j]  <=  sum over j in into[m] of f[p, j] + S[p, m]
            for each pool p and room m

    The devices that start wholly free are the opened ones, but for those whose shares are counted directly.

    Source: docs/allocation-formulation.md, "The pool model".
    """
    for p, network in enumerate(model.networks):
        leaving: dict[int, list[pulp.LpVariable]] = defaultdict(list)
        arriving: dict[int, list[pulp.LpVariable]] = defaultdict(list)
        arriving[network.whole] += [model.opened[pool] for pool in network.pools]
        for device in (*network.devices, *network.held_devices.values()):
            if device.uses:
                leaving[network.whole] += device.uses
        for (tail, head, _), flow in network.flows.items():
            leaving[tail].append(flow)
            arriving[head].append(flow)
        for m, (room, flows) in enumerate(leaving.items()):
            yield (p, m), _sum(flows) <= _sum(arriving[room]) + network.starts[room]


def parts_are_on_devices(model: PoolVariables) -> Rows:
    """Each share or slice is an arc of some device's path, or is counted directly on a device.

        sum over i in t of h[p, i]  <=  sum over j in t of f[p, j] + sum over e of b[p, e, t]
            for each pool p and share or slice t

    A share that the grid of the arcs rounds down to nothing has no row.

    Source: docs/allocation-formulation.md, "The pool model".
    """
    for index, held, placed in _parts_held_and_placed(model):
        yield index, held <= placed


def _parts_held_and_placed(model: PoolVariables) -> _HeldAndPlaced:
    for p, network in enumerate(model.networks):
        carried: ByNeed = defaultdict(list)
        for (_, _, need), flow in network.flows.items():
            carried[need].append(flow)
        for device in (*network.devices, *network.held_devices.values()):
            for need, share in device.shares.items():
                carried[need].append(share)
            for (need, _), taken in device.slices.items():
                carried[need].append(taken)
        for t, (need, variables) in enumerate(carried.items()):
            yield (p, t), _sum(network.held[need]), _sum(variables)


def placements_are_in_use(model: PoolVariables) -> Rows:
    """Every placement, arc and directly counted share that is taken holds a piece.

        sum over l in t of q[p, l] + sum over j in t of f[p, j] + sum over e of b[p, e, t]
            <=  sum over i in t of h[p, i]    for each pool p and shape, share or slice t

    Source: docs/allocation-formulation.md, "Changing the model".
    """
    if model.no_spare:
        pairs = itertools.chain(_shapes_held_and_placed(model), _parts_held_and_placed(model))
        for number, (_, held, placed) in enumerate(pairs):
            yield (number,), placed <= held


def shares_fit_each_device(model: PoolVariables) -> Rows:
    """The shares that are counted directly on a device fit its room. A free device must be marked as shared.

        sum over t of part[t] * b[p, e, t]  <=  room[p, e] * shared[p, e]    for each pool p and device e

    Source: docs/allocation-formulation.md, "The pool model".
    """
    unit = model.batch.unit
    for p, network in enumerate(model.networks):
        for e, device in enumerate(network.devices):
            if device.shares:
                load = weighted_sum((b, need.units / unit * PER_MILLE) for need, b in device.shares.items())
                room = device.room / unit * PER_MILLE
                yield (p, e), load <= (room if device.shared is None else room * device.shared)


def parts_fit_the_room(model: PoolVariables) -> Rows:
    """In all, a pool's shares and slices fit its partly used devices and those that are opened.

        sum over i of part[i] * h[p, i]  <=  P[p] + o[p]    for each pool p

    The flows imply it, unless they are rounded or shared between pools.

    Source: docs/allocation-formulation.md, "The pool model".
    """
    for p, pool in enumerate(model.pools):
        if pool in model.opened:
            hardware, holds = pool.hardware, model.holds[pool]
            parts = [
                (h, float(hardware.capacity(piece.need))) for piece, h in holds.items() if piece.need.is_part
            ]
            room = sum(hardware.room(state.devices) * n for state, n in pool.states()) - pool.free_devices
            held = weighted_sum((h, size) for h, size in parts if size > 1e-6)
            yield (p,), held <= model.opened[pool] + float(room)


def linked_shapes_stay_on_islands(model: PoolVariables) -> Rows:
    """An ARRAY or CLIQUE lies within one island of linked free devices, counted in blocks of each size.

        sum over i of floor(whole[i] / s) * h[p, i]  <=  N[p] * sum over I of floor(size[I] / s)
            for each pool p and size s

    Listed placements imply it, but their relaxation does not round down.

    Source: docs/allocation-formulation.md, "The pool model".
    """
    for p, pool in enumerate(model.pools):
        shaped = model.holding([pool], pool.hardware.is_shaped) if pool in model.placed else {}
        if linked := [need for need in shaped if type(need.term) in (Array, Clique)]:
            [(state, nodes)] = pool.states()
            islands = components(pool.hardware.topology, pool.hardware.free(state.devices))
            for s in sorted({need.size for need in linked}):
                blocks = weighted_sum((h, n.size // s) for n in linked if n.size >= s for h in shaped[n])
                yield (p, s), blocks <= nodes * sum(len(island) // s for island in islands)


def devices_are_shared_in_order(model: PoolVariables) -> Rows:
    """Free devices are alike to shares, so a node shares the lower ones first.

        shared[p, e + 1]  <=  shared[p, e]    for each pool p and free device e

    Source: docs/allocation-formulation.md, "The pool model".
    """
    for p, network in enumerate(model.networks):
        shared = [device.shared for device in network.devices if device.shared is not None]
        for e, (lower, higher) in enumerate(itertools.pairwise(shared)):
            yield (p, e), higher <= lower


def large_pieces_displace_residents(model: PoolVariables) -> Rows:
    """A node takes a piece only once enough of its running work has left to make room.

        sum over j in staying[p] of min(amount[j, r], lack[i, r]) * (running[j] - h[p, j])
            >=  lack[i, r] * h[p, i]
            for each pool p, each piece i of which it can hold one, and each resource r

    The `resources` and `devices` rows imply it, but a fraction of a piece passes them where no work leaves.

    Source: docs/allocation-formulation.md, "Moves and evictions".
    """
    for p, pool in enumerate(model.pools if model.single_nodes and model.batch.residents else ()):
        [(state, _)], holds = pool.states(), model.holds[pool]
        stays = {piece: count for piece, count in pool.node_type.residents.items() if piece in holds}
        for r, free in enumerate((pool.free_devices, *state.resources)):
            sizes = {piece: (piece.need.size, *piece.resources)[r] for piece in holds}
            free -= sum(sizes[piece] * count for piece, count in stays.items())
            for piece in holds:
                if (
                    piece in model.requested
                    and holds[piece].upBound == 1
                    and (lack := sizes[piece] - free) > 0
                ):
                    parts = {each: min(sizes[each] / lack, 1) + 1e-6 for each in stays if sizes[each]}
                    staying = weighted_sum((holds[each], part) for each, part in parts.items())
                    yield (
                        (p, r, piece.index),
                        staying + holds[piece] <= sum(stays[e] * part for e, part in parts.items()),
                    )


class PoolModel(PoolVariables):
    """The pool model of some pools."""

    CONSTRAINTS: ClassVar[Mapping[str, Family]] = {
        "resources": resources_suffice,
        "devices": devices_suffice,
        "shapes": shapes_have_placements,
        "overlap": placements_do_not_overlap,
        "balance": flow_is_conserved,
        "parts": parts_are_on_devices,
        "device": shares_fit_each_device,
        "held": parts_fit_held_devices,
        "pieces": served_requests_get_every_piece,
        "no_spare": pools_hold_no_spare_piece,
        "in_use": placements_are_in_use,
        "away": rule_rows.pieces_keep_away,
        "apart": rule_rows.pools_keep_pieces_apart,
        "near": rule_rows.pieces_start_near_others,
        "spread": rule_rows.work_is_spread,
        "counted": rule_rows.counted_pieces_are_in_use,
        **REQUEST_CONSTRAINTS,
    }
    CUTS: ClassVar[Mapping[str, Family]] = {
        "room": parts_fit_the_room,
        "islands": linked_shapes_stay_on_islands,
        "displace": large_pieces_displace_residents,
        "in_order": devices_are_shared_in_order,
    }
    SYMBOLS: ClassVar[Mapping[str, str]] = {
        "h[p, i]": "copies of piece i in pool p (holds_p_i)",
        "o[p]": "free devices of pool p that are opened for shares and slices (opened_)",
        "q[p, l]": "nodes of pool p that use placement l of a shape (placed_)",
        "f[p, j]": "devices of pool p that take arc j, from one room to a smaller (flow_)",
        "b[p, e, t]": "copies of share t on device e, where they are counted directly (share_)",
        "shared[p, e]": "1 if device e holds shares; always 1 if it is partly used (shared_)",
        "amount[i, r]": "what piece i takes of resource r",
        "whole[i]": "whole devices that piece i takes",
        "part[i]": "the fraction of a device that a share or slice takes",
        "R[p, r]": "what pool p has free of resource r",
        "D[p]": "wholly free devices of pool p",
        "P[p]": "room on the partly used devices of pool p",
        "N[p]": "nodes in pool p",
        "uses[l, e]": "1 if placement l uses device e",
        "out[m]": "the arcs that leave room m",
        "into[m]": "the arcs that reach room m",
        "S[p, m]": "devices of pool p that start with room m; for a whole device, the opened ones",
        "room[p, e]": "the free fraction of device e",
        "size[I]": "devices in the island I of linked free devices",
        "sliced[p, e]": "1 if device e holds slices (sliced_)",
        "covers[t, m]": "1 if slice t, at its offset, covers slot m",
        "n[i, d]": "copies of piece i in domain d of a rule: the sum of its h[p, i] there",
        "holders[r]": "the pieces that hold rule r",
        "matches[r]": "the pieces that rule r selects",
        "both[r]": "the pieces that hold rule r, and that it selects",
        "counted[r]": "the pieces that rule r selects, and that stay or hold any spread",
        "staying[r]": "the pieces of running work that rule r selects, and that may stay",
        "any[set, d]": "1 if a piece of the set is in domain d (any_)",
        "F[r, d]": "pieces in domain d that rule r selects, and that cannot move",
        "least[r]": "the pieces that rule r selects in its emptiest domain (least_)",
        "skew[r]": "the skew that rule r allows",
        "open[r, d]": "1 if a piece that rule r selects is in domain d (open_)",
        "first[r, d]": "1 if the first piece that rule r selects starts in domain d (first_)",
        "running[j]": "copies of piece j that are running on its node",
        "lack[i, r]": "what piece i needs of resource or devices r, beyond what is free if all work stays",
        "big": "a number large enough to lift its row",
        **REQUEST_SYMBOLS,
    }

    def __init__(
        self,
        pools: Sequence[Pool],
        tuning: Tuning,
        no_spare: bool = False,
        elsewhere: Mapping[int, Layout] | None = None,
    ) -> None:
        super().__init__(pools, tuning, no_spare, elsewhere or {})
        self.add_families()

    def solution(self, values: Values) -> Solution:
        """Gives devices to the pieces of each pool that is a real node."""
        layouts = {pool.node: self._layout(pool, values) for pool in self.pools if pool.node is not None}
        return Solution({**self.elsewhere, **layouts}, self._served_in(values))

    def _layout(self, pool: Pool, values: Values) -> Layout:
        """The tightest packing, unless its search gives up or a user can read where the solver put things."""
        if not (self.no_spare and self.exact):
            [(state, _)] = pool.states()
            pieces = self.pieces_in(pool, values)
            if len(layout := lay_out(state, pieces)) == len(pieces):
                return layout
        return layout_as_solved(self, pool, values)
