"""Gives device numbers to running work that came without them."""

from __future__ import annotations

from collections.abc import Sequence

from cosa_lattice.allocation.ledger import Ledger
from cosa_lattice.allocation.node import Placement
from cosa_lattice.allocation.terms import Need


def settle(ledger: Ledger, needs: Sequence[Need]) -> list[list[Placement]] | None:
    raise NotImplementedError
