"""What a result says of a search that ended early. Each `cause` is a clause."""

from __future__ import annotations

from cosa_lattice.stopping import OUT_OF_BRANCHES


def gap_note(cause: str | None, search: str = "The search") -> str:
    """The note for a mapping that is not proved within the gap asked for."""
    return _sentence(f"{search} ended with a gap", cause)


def no_mapping(cause: str | None) -> str:
    """The reason of a result that has neither a mapping nor a proof that there is none."""
    return _sentence("No mapping was found", cause)


def _sentence(outcome: str, cause: str | None) -> str:
    advice = " With a time limit, it uses that instead." if cause == OUT_OF_BRANCHES else ""
    return f"{outcome}: {cause}.{advice}"
