"""Many columns at once, as arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_set import Column
from cosa_lattice.allocation.time_limit import in_time

Numbers = NDArray[Any]
NO_PIECE = -1


@dataclass(frozen=True)
class Columns:
    """For each column, the number of its node state, and a row of the numbers of its pieces.

    A row falls from left to right, and is filled up with `NO_PIECE`.
    """

    states: Numbers
    pieces: Numbers

    @classmethod
    def of_rows(cls, states: Numbers, pieces: Numbers) -> Columns:
        """The columns with these pieces, which may be in any order."""
        falling = np.sort(pieces, axis=1)[:, ::-1]
        return cls(states, falling[:, : int((falling != NO_PIECE).any(axis=0).sum())])

    @classmethod
    def of(cls, candidates: Candidates, columns: Iterable[Column] = ()) -> Columns:
        """The arrays for some columns."""
        listed, number = list(columns), {piece: place for place, piece in enumerate(candidates.pieces)}
        lengths = np.array([len(pieces) for _, pieces in listed], dtype=np.intp)
        rows = np.full((len(listed), lengths.max(initial=0)), NO_PIECE)
        numbers = [number[piece] for _, pieces in in_time(listed) for piece in pieces]
        rows[np.arange(rows.shape[1]) < lengths[:, None]] = numbers
        return cls.of_rows(np.array([state for state, _ in listed], dtype=np.intp), rows)

    @classmethod
    def joined(cls, parts: Sequence[Columns]) -> Columns:
        """The columns of all the parts, in turn."""
        states = np.concatenate([part.states for part in parts])
        rows, start = np.full((len(states), max(part.pieces.shape[1] for part in parts)), NO_PIECE), 0
        for part in parts:
            rows[start : start + len(part), : part.pieces.shape[1]] = part.pieces
            start += len(part)
        return cls(states, rows)

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, chosen: Numbers) -> Columns:
        return Columns(self.states[chosen], self.pieces[chosen])

    def keys(self) -> list[tuple[int, ...]]:
        """For each column, what is equal in equal ones: its state and its pieces."""
        rows, lengths = np.column_stack([self.states, self.pieces]), (self.pieces != NO_PIECE).sum(axis=1)
        return [tuple(row[: 1 + n]) for row, n in zip(rows.tolist(), lengths.tolist(), strict=True)]

    def listed(self, candidates: Candidates) -> list[Column]:
        """Each column with its configuration."""
        piece = candidates.pieces.__getitem__
        return [(key[0], tuple(map(piece, key[:0:-1]))) for key in self.keys()]

    def total(self, by_piece: Numbers) -> Numbers:
        """For each column, the sum over its pieces of a figure that is given by piece."""
        return np.asarray(np.append(by_piece, 0)[self.pieces].sum(axis=1))

    def beyond(self, most: Numbers) -> Numbers:
        """Which entries of `pieces` are one copy too many, where `most` has the limit for each entry."""
        places = np.arange(self.pieces.shape[1])
        first_copy = np.diff(self.pieces, axis=1, prepend=NO_PIECE) != 0
        earlier_copies = places - np.maximum.accumulate(np.where(first_copy, places, 0), axis=1)
        return np.asarray((earlier_copies >= most) & (self.pieces != NO_PIECE))

    def without(self, entries: Numbers) -> Columns:
        """These columns without some entries of `pieces`."""
        return Columns.of_rows(self.states, np.where(entries, NO_PIECE, self.pieces))
