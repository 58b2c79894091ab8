"""The `leak` actions of an ERT, and which instances Timeloop charges them to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt
from cosa_lattice.formats.timeloop.attributes import Attributes, Component
from cosa_lattice.formats.timeloop.energy import LEAK, EnergyTable
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac

GATE_KEY = "power_gated_at"
_Part = TypeVar("_Part", Level, Mac)


def with_gates(accelerator: Accelerator, storage: Sequence[Component], remarks: Remarks) -> Accelerator:
    """The accelerator with `gated` on each level whose idle instances leak nothing in Timeloop."""
    levels = tuple(
        replace(level, gated=_is_gated(accelerator, index, Attributes(component), remarks))
        for index, (level, component) in enumerate(zip(accelerator.levels, storage, strict=True))
    )
    return replace(accelerator, levels=levels)


def _is_gated(accelerator: Accelerator, index: int, attributes: Attributes, remarks: Remarks) -> bool:
    """Timeloop charges all the instances beneath each one in use of the gate, by default the level itself."""
    names, name = [level.name for level in accelerator.levels], attributes.what
    if GATE_KEY not in attributes:
        return True
    gate, origin = attributes.text(GATE_KEY).strip("\"'"), attributes.at(GATE_KEY)
    if gate == accelerator.mac.name:
        gate = name
    if gate not in names:
        advice = did_you_mean(gate, names) or f" The levels are {', '.join(names)}."
        raise InputError(f"{GATE_KEY} of {name} is {excerpt(gate)}, which is no level.{advice}", origin)
    gates, own = accelerator.instances(names.index(gate)), accelerator.instances(index)
    if 1 < gates < own:
        problem = f"{name} is switched off in groups of {own // gates}, which is not modelled"
        remarks.warn(f"{problem}; all its instances leak, so its leakage may be above Timeloop's", origin)
    return names.index(gate) >= index or 1 < gates == own


def without_idle_gates(accelerator: Accelerator) -> Accelerator:
    """The accelerator with `gated` only where there is a leak, so that a design with none is as it was."""
    levels = tuple(level if level.leak_pj else replace(level, gated=False) for level in accelerator.levels)
    return replace(accelerator, levels=levels)


def with_leaks(
    accelerator: Accelerator, table: EnergyTable, origin: Origin, native: bool, remarks: Remarks
) -> Accelerator:
    """The accelerator with an ERT's leaks. Unless it is `native`, only those that Timeloop counts."""
    leaks = {name: actions[LEAK] for name, actions in table.items() if LEAK in actions}
    if not native and leaks.pop(accelerator.mac.name, 0):
        remarks.note(f"the ERT's leak for {accelerator.mac.name} is not counted, as in Timeloop")

    def with_leak(part: _Part, has_macros: bool = False) -> _Part:
        leak = leaks.get(part.name)
        # A leak of 0 matters only where something else would give one.
        if leak is None or not (leak or has_macros or accelerator.technology):
            return part
        if part.leak_pj not in (None, leak):
            remarks.warn(f"{part.name} gives its own leak, which is used in place of the ERT's", origin)
            return part
        return replace(part, leak_pj=leak)

    def takes_leak(level: Level) -> bool:
        """Timeloop takes nothing from the table for a level that gives its own energy."""
        return native or level.read_pj is None

    levels = (with_leak(each, bool(each.macros)) if takes_leak(each) else each for each in accelerator.levels)
    return replace(accelerator, levels=tuple(levels), mac=with_leak(accelerator.mac))
