"""Accelergy's energy tables (ERT)."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedList
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level

Actions = dict[str, float]
EnergyTable = dict[str, Actions]

# timeloop-model v3.0.3 takes the first of these names that a component has.
_READ = ("random_read", "read")
_FILL = ("random_fill", "write")
_UPDATE = ("random_update", "random_fill", "write")
# Later versions take these instead.
_LATER_FILL = ("random_fill", "random_write", "fill", "write")
_LATER_UPDATE = ("random_update", "random_write", "update", "write")
_COMPUTE = ("mac_random", "mult_random", "mac", "mult", "compute")
_RANGE = re.compile(r"\[[^\[\]]*\]")
_BOUNDS = re.compile(r"\[([0-9]{1,12})\.\.([0-9]{1,12})\]")


def energy_table(section: Any, origin: Origin) -> EnergyTable:
    """Each component's actions, by the last part of its name. A repeated action costs its largest value."""
    by_path: EnergyTable = {}
    for path, action, entry in _entries(Fields(section, "the ERT", origin)):
        energy = entry.number("energy")
        if energy < 0:
            raise InputError(f"{action} of {path} costs {energy} pJ; give 0 or more", entry.at("energy"))
        actions = by_path.setdefault(path, {})
        actions[action] = max(energy, actions.get(action, 0))
    return {_component(path): actions for path, actions in by_path.items()}


def check_names(section: Any, origin: Origin, accelerator: Accelerator, remarks: Remarks) -> None:
    """Warns where names end alike, or one such as `system.Buffer[1..16]` shows another design's ERT."""
    names = [*(level.name for level in accelerator.levels), accelerator.mac.name]
    earlier: dict[str, str] = {}
    for path in dict.fromkeys(path for path, _, _ in _entries(Fields(section, "the ERT", origin))):
        name, ranges = _component(path), _BOUNDS.findall(path)
        if name in names and name in earlier:
            remarks.warn(f"the ERT has two tables for {name}; {path} replaces {earlier[name]}", origin)
        earlier[name] = path
        if name in names and ranges:
            theirs = math.prod(int(last) - int(first) + 1 for first, last in ranges)
            if theirs != (ours := accelerator.instances(names.index(name))):
                problem = (
                    f"the ERT was made for {theirs} instances of {name}, and the architecture has {ours}"
                )
                remarks.warn(problem, origin)


def _component(path: str) -> str:
    return _RANGE.sub("", path).rpartition(".")[2]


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
    mac = accelerator.mac
    names = [*(level.name for level in accelerator.levels), mac.name]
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
    if any(table.get(name, {}).get("leak") for name in names):
        remarks.warn("the ERT's leak energy is not counted: leakage is not modelled", origin)
    levels = tuple(
        _with_actions(level, table.get(level.name, {}), origin, remarks) for level in accelerator.levels
    )
    if actions := table.get(mac.name):
        if (energy := _first(actions, _COMPUTE)) is None:
            remarks.warn(f"the ERT gives {mac.name} none of the actions {', '.join(_COMPUTE)}", origin)
        else:
            mac = replace(mac, energy_pj=energy)
    return replace(accelerator, levels=levels, mac=mac)


def _with_actions(level: Level, actions: Actions, origin: Origin, remarks: Remarks) -> Level:
    if not actions or level.capacity_bits == 0:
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
