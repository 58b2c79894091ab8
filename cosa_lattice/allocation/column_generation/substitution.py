"""Which pieces can take the place of larger ones. With these, a few columns stand for very many."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from cosa_lattice.allocation.batch.pieces import Piece
from cosa_lattice.allocation.batch.roles import NO_ROLE
from cosa_lattice.allocation.column_generation.columns import Numbers
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.solution import Configuration, configuration

Substitution = tuple[Piece, Piece]
"""A piece, and one that fits in its place on any node."""
MOST_PIECES = 1500
"""Past this many, pieces are not compared: the work grows with the cube of their number."""


def substitutions(candidates: Candidates) -> list[Substitution]:
    """The pairs that no chain of others implies, with those into a piece before those out of it."""
    pieces = candidates.pieces
    if not 0 < len(pieces) <= MOST_PIECES:
        return []
    holds = _holds(candidates)
    # Of two pieces that hold each other, only the first gives way to the second.
    holds &= ~(holds.T & np.tri(len(pieces), dtype=bool))
    steps = holds.astype(np.float32)
    larger, smaller = (holds & (steps @ steps == 0)).nonzero()
    in_turn = np.argsort(-holds.sum(axis=1)[larger], kind="stable")
    return [(pieces[larger[pair]], pieces[smaller[pair]]) for pair in in_turn.tolist()]


def _holds(candidates: Candidates) -> Numbers:
    """For pieces i and j: whether j fits in the place of i, wherever i is."""
    pieces, hardware = candidates.pieces, candidates.batch.hardware
    needs = list(dict.fromkeys(piece.need for piece in pieces))
    whole, units = np.array([need.size for need in needs]), _ranks([need.units for need in needs])
    any_devices = np.array([not (n.profile or n.at or any(h.is_shaped(n) for h in hardware)) for n in needs])
    smaller = (whole[:, None] >= whole) & ((units[:, None] >= units) | (whole[:, None] > 0))
    numbers = {need: number for number, need in enumerate(needs)}
    of_piece = [numbers[piece.need] for piece in pieces]
    holds = ((smaller & any_devices) | np.eye(len(needs), dtype=bool))[np.ix_(of_piece, of_piece)]
    for amounts in map(_ranks, zip(*(piece.resources for piece in pieces), strict=True)):
        holds &= amounts[:, None] >= amounts
    fits = (candidates.copies > 0).astype(np.float32)
    holds &= fits.T @ (1 - fits) == 0
    is_plain = np.array([piece.role is NO_ROLE and not piece.within for piece in pieces])
    return np.asarray(holds & is_plain & is_plain[:, None])


def _ranks(amounts: Sequence[int]) -> Numbers:
    """Small numbers in the same order as amounts, which may be too large for an array."""
    rank = {amount: place for place, amount in enumerate(sorted(set(amounts)))}
    return np.array([rank[amount] for amount in amounts])


def substituted(
    nodes: Iterable[Configuration], times: Mapping[Substitution, int], needed: Mapping[Piece, int]
) -> list[Configuration]:
    """What each node holds once each substitution is made so many times, in places that are not `needed`."""
    held = [list(pieces) for pieces in nodes]
    places: dict[Piece, list[tuple[list[Piece], int]]] = {}
    for pieces in held:
        for place, piece in enumerate(pieces):
            places.setdefault(piece, []).append((pieces, place))
    for (larger, smaller), count in times.items():
        for _ in range(min(count, len(places.get(larger, ())) - needed.get(larger, 0))):
            pieces, place = places[larger].pop()
            pieces[place] = smaller
            places.setdefault(smaller, []).append((pieces, place))
    return list(map(configuration, held))
