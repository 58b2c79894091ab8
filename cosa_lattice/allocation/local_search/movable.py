"""The pieces that a local search may move, as arrays."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.filling import Filling, placed_pieces
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, Piece, PiecePlacement, RequestClass
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.objectives import GoalMinimum
from cosa_lattice.allocation.node.packing import tightest
from cosa_lattice.allocation.time_limit import in_time

Numbers = NDArray[np.intp]
WAITING = -1
"""The node of a piece that is not in the plan."""


def _is_movable(batch: Batch, c: RequestClass) -> bool:
    """Whether any free devices suit a class, so that to its pieces a node is only some amounts."""
    needs = (piece.need for piece in c.demand.counts)
    return not c.stays_on_drained_node and not any(
        need.is_part or any(hardware.is_shaped(need) for hardware in batch.hardware) for need in needs
    )


def _is_optional(c: RequestClass) -> bool:
    return c.demand.piece_count == 1 and c.gang is None


def can_enter(candidates: Candidates, plan: Assignment, c: RequestClass) -> bool:
    """Whether a local search could add an option of a class to a plan."""
    batch = candidates.batch
    owners = (batch.options_of[batch.owner_of[option]] for option in c.members)
    waits = any(not any(map(plan.__getitem__, options)) for options in owners)
    return waits and candidates.most[c.index] > 0 and _is_optional(c) and _is_movable(batch, c)


def table_size(batch: Batch, minimums: int) -> int:
    """About the cells of the largest table that a local search builds."""
    masks = (len(batch.pieces) + len(batch.residents)) * len(batch.states)
    roles = len({(piece.role.holds, piece.role.matches) for piece in batch.pieces})
    return max(masks, len(batch.class_of) * (minimums + len(batch.side_limits)), 4 * roles**2)


class Movable:
    """The movable pieces of a plan, and the options of one piece that wait. Arrays are by piece.

    Only an `optional` piece may enter or leave the plan. The rest of the plan, `fixed`, stays as it is.
    Some class must pass `can_enter`.
    """

    def __init__(self, candidates: Candidates, plan: Assignment, minimums: Sequence[GoalMinimum]) -> None:
        self.batch = batch = candidates.batch
        movable = {c for c in in_time(batch.classes) if candidates.most[c.index] and _is_movable(batch, c)}
        self.fixed = [
            None if c in movable and (c.action != "stay" or _is_optional(c)) else placed
            for c, placed in zip(batch.class_of, plan, strict=True)
        ]
        # A request that is served may change to another of its options, but a resident that is kept may not.
        settled = set(itertools.compress(batch.owner_of, self.fixed))
        settled.update(o for o in itertools.compress(batch.owner_of, plan) if o >= len(batch.requests))
        rows = [(o, piece, node) for o, piece, (node, _) in placed_pieces(batch, plan) if not self.fixed[o]]
        rows += [
            (option, c.demand.first_piece, WAITING)
            for option, c in enumerate(batch.class_of)
            if not plan[option] and c in movable and _is_optional(c) and batch.owner_of[option] not in settled
        ]
        self.options, self.pieces = [row[0] for row in rows], [row[1] for row in rows]
        self.start: Numbers = np.array([row[2] for row in rows], dtype=np.intp)
        self.optional: Mask = np.array([_is_optional(batch.class_of[option]) for option in self.options])
        self.owners: Numbers = np.array(batch.owner_of)[self.options]
        """The request or the resident that each is for. A plan takes one of its options at most."""
        self.amounts, self.room = self._amounts_and_room()
        self.masks, self.mask_of = self._usable_nodes()
        self.worth, self.slack = self._worth_and_slack(plan, minimums)

    def _amounts_and_room(self) -> tuple[Floats, Floats]:
        """What each piece takes and each node has, in about typical pieces. Powers of two keep sums exact."""
        states, unit = Filling(self.batch, self.fixed).states, self.batch.unit
        amounts = np.array([[*piece.resources, piece.need.size] for piece in self.pieces], dtype=float)
        room = np.array([[*state.resources, state.devices.count(unit)] for state in states], dtype=float)
        typical = np.maximum(amounts.sum(axis=0) / np.maximum((amounts > 0).sum(axis=0), 1), 1)
        scale = 2.0 ** -np.round(np.log2(typical))
        return amounts * scale, room * scale

    def _usable_nodes(self) -> tuple[Mask, Numbers]:
        """The distinct sets of nodes that could hold a piece, and the number of each piece's set."""
        batch, masks, numbers, rows = self.batch, list[Mask](), dict[Hashable, int](), []
        for place, piece in in_time(enumerate(self.pieces)):
            node = int(self.start[place])
            home = batch.home(self.options[place])[0].node if piece.role.stays else None
            # The pieces of one request share a domain, so each keeps its own.
            domain = None if self.optional[place] else piece.domain(batch.states[node].node_type)
            if (key := (piece, home, domain)) not in numbers:
                numbers[key] = len(masks)
                accepting = batch.accepting(piece) if home is None else np.arange(len(self.room)) == home
                masks.append(accepting & (self.room >= self.amounts[place]).all(axis=1))
                if domain is not None:
                    masks[-1] &= [s.node_type.labels.get(str(piece.within)) == domain for s in batch.states]
            rows.append(numbers[key])
        return np.array(masks), np.array(rows)

    def _worth_and_slack(self, plan: Assignment, minimums: Sequence[GoalMinimum]) -> tuple[Floats, Floats]:
        """What each piece adds to the slack of each minimum and then each limit, and the slack of `plan`."""
        batch, served = self.batch, self.batch.served_by_class(plan)
        worth = np.zeros((len(batch.classes), len(minimums) + len(batch.side_limits)))
        for column, minimum in enumerate(minimums):
            worth[list(minimum.goal.weights), column] = list(minimum.goal.weights.values())
        for c in batch.classes:
            for row, weight in c.side_weights.items():
                worth[c.index, len(minimums) + row] = -weight
        slack = [*(each.goal.value(served) - each.least for each in minimums), *batch.side_left(plan)]
        return worth[[batch.class_of[option].index for option in self.options]], np.array(slack, dtype=float)

    def assignment(self, nodes: Numbers) -> Assignment | None:
        """The plan with the pieces on these nodes; None if they do not fit in exact arithmetic."""
        filling, placed = Filling(self.batch, self.fixed), dict[int, list[PiecePlacement]]()
        for option, piece, node in zip(self.options, self.pieces, nodes.tolist(), strict=True):
            if node != WAITING:
                if not (found := filling.chosen(piece, node, tightest)):
                    return None
                placed.setdefault(option, []).append(filling.put(piece, found))
        plan = [placed.get(option, fixed) for option, fixed in enumerate(self.fixed)]
        return plan if min(self.batch.side_left(plan), default=0) >= 0 else None

    def fixed_pieces(self) -> list[tuple[Piece, int]]:
        """The pieces that do not move, each with its node."""
        return [(piece, node) for _, piece, (node, _) in placed_pieces(self.batch, self.fixed)]
