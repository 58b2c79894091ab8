"""The error for a listing that is past its limit."""

from __future__ import annotations

from cosa_lattice.errors import InputError
from cosa_lattice.stopping import SearchLimit


class TooMany(InputError, SearchLimit):
    """There are too many of something to list. A search goes on without them; elsewhere it is a refusal."""
