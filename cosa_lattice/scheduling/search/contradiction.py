"""Reports a bound that a mapping in hand beats, which is the symptom of a false bound."""

from __future__ import annotations

import warnings

from cosa_lattice.errors import SolverWarning

_ROUNDING = 1e-6


def contradicts(value: float, bound: float) -> bool:
    """Whether a mapping's value is below a bound by more than rounding."""
    return bound > value * (1 + _ROUNDING)


def report_contradiction(layer: str, value: float, bound: float) -> str:
    """Warns of the contradiction, and returns the note for the layer's result."""
    note = f"A mapping of {value:.6g} contradicts the bound {bound:.6g}, which is dropped."
    warnings.warn(f"layer {layer}: {note}", SolverWarning, stacklevel=3)
    return note
