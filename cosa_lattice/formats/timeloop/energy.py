"""Accelergy's energy tables (ERT)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedList
from cosa_lattice.formats.timeloop.component_names import check_names, component_name, part_names
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level

Actions = dict[str, float]
EnergyTable = dict[str, Actions]

LEAK = "leak"
# timeloop-model v3.0.3 takes the first of these names that a component has.
_READ = ("random_read", "read")
_FILL = ("random_fill", "write")
_UPDATE = ("random_update", "random_fill", "write")
# Later versions take these instead.
_LATER_FILL = ("random_fill", "random_write", "fill", "write")
_LATER_UPDATE = ("random_update", "random_write", "update", "write")
_COMPUTE = ("mac_random", "mult_random", "mac", "mult", "compute")


def energy_table(section: Any, origin: Origin) -> EnergyTable:
    """Each component's actions, by the last part of its name. A repeated action costs its largest value."""
    by_path: EnergyTable = {}
    for path, action, entry in _entries(Fields(section, "the ERT", origin)):
        energy = entry.number("energy")
        if energy < 0:
            raise InputError(f"{action} of {path} costs {energy} pJ; give 0 or more", entry.at("energy"))
        actions = by_path.setdefault(path, {})
        actions[action] = max(energy, actions.get(action, 0))
    return {component_name(path): actions for path, actions in by_path.items()}


def check_table(section: Any, origin: Origin, accelerator: Accelerator, remarks: Remarks) -> None:
    """Warns where an ERT's names, or the cycle that its leaks are for, show that it is another design's."""
    entries = list(_entries(Fields(section, "the ERT", origin)))
    check_names("ERT", dict.fromkeys(path for path, _, _ in entries), origin, accelerator, remarks)
    hz = accelerator.clock_hz
    leaks = [entry for _, action, entry in entries if action == LEAK]
    if hz and any(entry.number("energy") for entry in leaks):
        for seconds in filter(None, map(_cycle_seconds, leaks)):
            if not math.isclose(seconds * hz, 1, rel_tol=1e-3):
                problem = (
                    f"the ERT's leaks are for a cycle of {seconds:g} s, and the design's is {1 / hz:g} s"
                )
                remarks.warn(f"{problem}; they are taken as they are, so make it again", origin)


def _cycle_seconds(action: Fields) -> float | None:
    """Accelergy records the cycle among the arguments of some leaks."""
    with suppress(InputError):
        return Fields(action.mapping("arguments"), action.what, action.origin).number("global_cycle_seconds")
    return None


def _entries(ert: Fields) -> Iterator[tuple[str, str, Fields]]:
    if isinstance(ert.entries.get("tables"), dict):  # version 0.2 has names as keys
        tables = ert.mapping("tables")
        for path, value in tables.items():
            actions = Fields(value, path, tables.at(path))
            for action, listed in actions.entries.items():
                for each in listed if isinstance(listed, LocatedList) else [listed]:
                    yield path, action, Fields(each, f"{action} of {path}", actions.at(action))
        return
    for value, origin in ert.sequence("tables").located():
        component = Fields(value, "an energy table", origin)
        path = component.text("name")
        for each, at in component.sequence("actions").located():
            entry = Fields(each, f"an action of {path}", at)
            yield path, entry.text("name"), entry


def with_energies(
    accelerator: Accelerator, table: EnergyTable, origin: Origin, remarks: Remarks
) -> Accelerator:
    """The accelerator with an ERT's energies, on the MAC and on each level that gives none itself."""
    mac, names = accelerator.mac, part_names(accelerator)
    if table and not table.keys() & names:
        raise InputError(
            f"the ERT has tables for {', '.join(list(table)[:20])}, and none for {', '.join(names)}; "
            "give the ERT of this architecture",
            origin,
        )
    if unused := [name for name, actions in table.items() if name not in names and any(actions.values())]:
        remarks.warn(
            f"the ERT's energy for {', '.join(unused)} is not counted: no level or MAC has that name", origin
        )
    levels = tuple(
        _with_actions(level, table.get(level.name, {}), origin, remarks) for level in accelerator.levels
    )
    if (actions := table.get(mac.name, {})).keys() - {LEAK}:
        if (energy := _first(actions, _COMPUTE)) is None:
            remarks.warn(f"the ERT gives {mac.name} none of the actions {', '.join(_COMPUTE)}", origin)
        else:
            mac = replace(mac, energy_pj=energy)
    return replace(accelerator, levels=levels, mac=mac)


def _with_actions(level: Level, actions: Actions, origin: Origin, remarks: Remarks) -> Level:
    if not actions.keys() - {LEAK} or level.capacity_bits == 0:
        return level
    if level.read_pj is not None or level.write_pj is not None:
        remarks.warn(f"{level.name} gives its own energy, which is used in place of the ERT's", origin)
        return level
    read, fill = _first(actions, _READ), _first(actions, _FILL)
    if read is None or fill is None:
        remarks.warn(
            f"the ERT lacks a read or a write for {level.name}; the default energy stands in", origin
        )
    update = _first(actions, _UPDATE)
    for what, energy, names in (("a fill", fill, _LATER_FILL), ("an update", update, _LATER_UPDATE)):
        if (name := next((name for name in names if name in actions), None)) and actions[name] != energy:
            used = level.default_pj if energy is None else energy
            problem = f"{what} of {level.name} costs {used:g} pJ, as in timeloop-model v3.0.3"
            remarks.warn(f"{problem}; later versions take the ERT's `{name}`, {actions[name]:g} pJ", origin)
    return replace(level, read_pj=read, write_pj=fill, update_pj=None if update == fill else update)


def _first(actions: Actions, names: tuple[str, ...]) -> float | None:
    return next((actions[name] for name in names if name in actions), None)
