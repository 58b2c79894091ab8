"""The rules between pieces, as a local search keeps them.

Anti-affinity on a node may be broken for a while, at a penalty. No move may break any other rule.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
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


class _Component:
    """Rules that some piece joins, and how many pieces of each role are where."""

    def __init__(self) -> None:
        self.rules: list[PairRule] = []
        self.placed: Counter[tuple[Role, int]] = Counter()
        self._known: dict[frozenset[tuple[tuple[Role, int], int]], bool] = {}

    def holds(self) -> bool:
        """Whether no piece breaks a rule."""
        placed = +self.placed
        if (key := frozenset(placed.items())) not in self._known:
            counts = RuleCounts(self.rules)
            for (role, node), count in placed.items():
                counts.add(role, node, count)
            self._known[key] = not counts.breaking(placed)
        return self._known[key]


class HardRules:
    """Affinity, spread, and anti-affinity in wider domains."""

    def __init__(self, movable: Movable) -> None:
        batch = movable.batch
        roles = _roles_under(batch, {rule for rule in batch.rules if not _is_node_anti_affinity(rule)})
        component_of = _components(roles.values())
        self._roles = [roles[piece.role] for piece in movable.pieces]
        numbers = {role: number for number, role in enumerate(component_of, 1)}
        self.kind: Numbers = np.array([*(numbers.get(role, 0) for role in self._roles), 0])
        """Equal in pieces with the same part in these rules, and 0 in those with none, as in `NO_PIECE`."""
        self._components = [component_of.get(role) for role in self._roles]
        self._first_alike = {each: _first_alike(each.rules) for each in in_time(set(component_of.values()))}
        for piece, node in movable.fixed_pieces():
            if component := component_of.get(roles[piece.role]):
                component.placed[roles[piece.role], int(self._first_alike[component][node])] += 1

    def alike(self, piece: int, node: int, nodes: Numbers) -> Mask:
        """Which of `nodes` the rules of a piece cannot tell from `node`."""
        component = self._components[piece]
        assert component
        firsts = self._first_alike[component]
        return np.asarray(firsts[nodes] == firsts[node])

    def add(self, piece: int, node: int, count: int) -> None:
        """Counts a piece on a node, or with -1 takes it off."""
        if node != WAITING and (component := self._components[piece]):
            component.placed[self._roles[piece], int(self._first_alike[component][node])] += count

    def breaker(self, moves: Sequence[Move], nodes: Numbers) -> Move | None:
        """One of some moves whose rules would be broken once all are made. `nodes` is where pieces are."""
        ruled = [move for move in moves if self._components[move[0]]]
        self._shift(ruled, nodes, 1)
        found = next((m for m in ruled if (each := self._components[m[0]]) and not each.holds()), None)
        self._shift(ruled, nodes, -1)
        return found

    def _shift(self, moves: Sequence[Move], nodes: Numbers, count: int) -> None:
        for piece, node in moves:
            self.add(piece, nodes[piece], -count)
            self.add(piece, node, count)


def _components(roles: Iterable[Role]) -> dict[Role, _Component]:
    """The component of each role that has a rule."""
    users: dict[PairRule, list[Role]] = {}
    for role in dict.fromkeys(roles):
        for rule in (*role.holds, *role.matches):
            users.setdefault(rule, []).append(role)
    found: dict[Role, _Component] = {}
    while users:
        component, rules = _Component(), [next(iter(users))]
        for rule in rules:
            component.rules += [rule] if rule in users else []
            for role in users.pop(rule, ()):
                rules += () if role in found else (*role.holds, *role.matches)
                found[role] = component
    return found


def _first_alike(rules: Sequence[PairRule]) -> Numbers:
    """For each node, the first one that is in the same domains. The last entry is for `WAITING`."""
    domains = np.array([each.of_node for each in dict.fromkeys(rule.domains for rule in rules)])
    _, firsts, inverse = np.unique(domains, axis=1, return_index=True, return_inverse=True)
    return np.append(firsts[inverse.ravel()], WAITING)
