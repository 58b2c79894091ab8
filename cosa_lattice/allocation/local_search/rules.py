"""The rules between pieces, as a local search keeps them.

Anti-affinity on a node may be broken for a while, at a penalty. No move may break any other rule.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.roles import PairRule, Role
from cosa_lattice.allocation.batch.rule_counts import RuleCounts
from cosa_lattice.allocation.local_search.movable import WAITING, Movable, Numbers
from cosa_lattice.allocation.time_limit import in_time

Move = tuple[int, int]
"""A piece, and the node that it goes to."""
NO_PIECE = -1


def _is_node_anti_affinity(rule: PairRule) -> bool:
    return rule.kind == "away" and rule.domains.count == len(rule.domains.of_node)


def _roles_under(batch: Batch, chosen: set[PairRule]) -> dict[Role, Role]:
    """Each role of the batch with only some rules. Those that are then alike are one object."""
    distinct: dict[object, Role] = {}
    roles = {}
    for role in dict.fromkeys(piece.role for piece in batch.pieces):
        holds, matches = (
            tuple(rule for rule in each if rule in chosen) for each in (role.holds, role.matches)
        )
        key = holds, matches, role.stays, role.spreads
        roles[role] = distinct.setdefault(key, replace(role, holds=holds, matches=matches))
    return roles


class Conflicts:
    """Anti-affinity on a node. Pieces with the same part in it are of one kind."""

    def __init__(self, movable: Movable) -> None:
        batch = movable.batch
        rules = [rule for rule in batch.rules if _is_node_anti_affinity(rule)]
        roles, columns = _roles_under(batch, set(rules)), {rule: place for place, rule in enumerate(rules)}
        kinds = {role: kind for kind, role in enumerate(dict.fromkeys(roles.values()))}
        holds, matches = np.zeros((2, len(kinds), len(rules)), dtype=np.float32)
        for role, kind in kinds.items():
            holds[kind, [columns[rule] for rule in role.holds]] = 1
            matches[kind, [columns[rule] for rule in role.matches]] = 1
        shuns = holds @ matches.T > 0
        stays = np.array([role.stays for role in kinds])
        self.kind: Numbers = np.array([kinds[roles[piece.role]] for piece in movable.pieces])
        self.between = ((shuns | shuns.T) & ~(stays & stays[:, None])).astype(np.int8)
        """1 for two kinds that may not share a node. Running work that stays may always share one."""
        self.on_node = np.zeros((len(batch.states), len(kinds)), dtype=np.int32)
        """For each node and kind, the pieces there that it conflicts with."""
        for piece, node in movable.fixed_pieces():
            self.on_node[node] += self.between[kinds[roles[piece.role]]]

    def add(self, piece: int, node: int, count: int) -> None:
        """Counts a piece on a node, or with -1 takes it off."""
        self.on_node[node] += count * self.between[self.kind[piece]]

    def of(self, pieces: Numbers, nodes: Numbers | int) -> Numbers:
        """The conflicts of pieces that are on these nodes."""
        kinds = self.kind[pieces]
        return np.asarray(self.on_node[nodes, kinds] - self.between[kinds, kinds])


class _RuleState:
    """One rule, and how many pieces with each part in it are in each of its domains."""

    def __init__(self, rule: PairRule) -> None:
        self._rule, self._placed = rule, Counter[tuple[Role, int]]()
        self._roles: dict[tuple[bool, ...], Role] = {}
        self._counts = RuleCounts([rule])
        _, firsts, inverse = np.unique(rule.domains.of_node, return_index=True, return_inverse=True)
        self.first_in_domain: Numbers = np.append(firsts[inverse], WAITING)
        """For each node, the first of its domain. The last entry is for `WAITING`."""

    def add(self, role: Role, node: int, count: int) -> None:
        """Counts a piece on a node, or with -1 takes it off."""
        own = self._own(role)
        self._counts.add(own, node, count)
        self._placed[own, int(self.first_in_domain[node])] += count

    def allowed(self, role: Role) -> Mask | None:
        """The nodes that may take one more piece of a role; None if all may."""
        return self._counts.allowed(self._own(role))

    def _own(self, role: Role) -> Role:
        rule = self._rule
        holds, matches = rule in role.holds, rule in role.matches
        if (key := (holds, matches, role.stays, role.spreads)) not in self._roles:
            self._roles[key] = replace(role, holds=(rule,) * holds, matches=(rule,) * matches)
        return self._roles[key]

    def holds(self) -> bool:
        """Whether no piece breaks the rule."""
        return not self._counts.breaking(+self._placed)


class HardRules:
    """Affinity, spread, and anti-affinity in wider domains.

    Each is checked alone, so affinities that wait for each other in a circle are left to `legal_part`.
    """

    def __init__(self, movable: Movable) -> None:
        batch = movable.batch
        self._states = {
            rule: _RuleState(rule) for rule in in_time(batch.rules) if not _is_node_anti_affinity(rule)
        }
        roles = _roles_under(batch, set(self._states))
        self._roles = [roles[piece.role] for piece in movable.pieces]
        numbers = {
            role: number for number, role in enumerate(roles.values(), 1) if role.holds or role.matches
        }
        self.kind: Numbers = np.array([*(numbers.get(role, 0) for role in self._roles), 0])
        """Equal in pieces with the same part in these rules, and 0 in those with none, as in `NO_PIECE`."""
        for piece, node in movable.fixed_pieces():
            for state in self._states_of(roles[piece.role]):
                state.add(piece.role, node, 1)

    def _states_of(self, role: Role) -> list[_RuleState]:
        return [self._states[rule] for rule in dict.fromkeys((*role.holds, *role.matches))]

    def allowed(self, piece: int) -> list[Mask]:
        """For some of its rules, the nodes on which a piece may enter the plan."""
        masks = (state.allowed(self._roles[piece]) for state in self._states_of(self._roles[piece]))
        return [mask for mask in masks if mask is not None]

    def alike(self, piece: int, node: int, nodes: Numbers) -> Mask:
        """Which of `nodes` the rules of a piece cannot tell from `node`."""
        firsts = [state.first_in_domain for state in self._states_of(self._roles[piece])]
        return np.asarray(np.logical_and.reduce([each[nodes] == each[node] for each in firsts]))

    def add(self, piece: int, node: int, count: int) -> None:
        """Counts a piece on a node, or with -1 takes it off."""
        if node != WAITING and self.kind[piece]:
            for state in self._states_of(self._roles[piece]):
                state.add(self._roles[piece], node, count)

    def breaker(self, moves: Sequence[Move], nodes: Numbers) -> Move | None:
        """One of some moves whose rules would be broken once all are made. `nodes` is where pieces are."""
        ruled = [move for move in moves if self.kind[move[0]]]
        self._shift(ruled, nodes, 1)
        broken = (m for m in ruled if not all(each.holds() for each in self._states_of(self._roles[m[0]])))
        found = next(broken, None)
        self._shift(ruled, nodes, -1)
        return found

    def _shift(self, moves: Sequence[Move], nodes: Numbers, count: int) -> None:
        for piece, node in moves:
            self.add(piece, nodes[piece], -count)
            self.add(piece, node, count)
