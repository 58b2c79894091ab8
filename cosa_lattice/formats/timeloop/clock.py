"""The clock of an architecture, from `global_cycle_seconds`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedDict
from cosa_lattice.formats.timeloop.attributes import Attributes, Component
from cosa_lattice.formats.timeloop.fields import merged, with_standard_keys

_KEY = "global_cycle_seconds"
_SHORTEST_CYCLE = 1e-30


def clock_of(components: Sequence[Component], remarks: Remarks) -> float | None:
    """The clock in Hz, if the components agree on one. No cost depends on it, so a fault only warns."""
    try:
        cycles = {seconds for each in components if (seconds := _cycle_seconds(each)) is not None}
    except InputError as error:
        remarks.warn(f"the design has no clock: {error.message}", error.origin)
        return None
    if len(cycles) > 1 or not all(_SHORTEST_CYCLE <= seconds <= 1 for seconds in cycles):
        found = ", ".join(f"{seconds:g}" for seconds in sorted(cycles))
        problem = f"the design has no clock: {_KEY} is {found}; give one value, above 0 and at most 1"
        remarks.warn(problem, components[0].origin)
        return None
    return float(1 / Fraction(repr(cycles.pop()))) if cycles else None


def _cycle_seconds(component: Component) -> float | None:
    """Its own value, or else that of what is around it, or else the variable."""
    variable = LocatedDict({_KEY: component.variables.get(_KEY)}, component.origin)
    for scope in (component.own, component.outer, variable):
        given = with_standard_keys(scope, {}).only([_KEY])
        if given.get(_KEY) is not None:
            own = merged(with_standard_keys(component.own, {}), given)
            return Attributes(replace(component, own=own)).amount(_KEY)
    return None
