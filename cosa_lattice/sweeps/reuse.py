"""Takes from the store the solves that still hold, and says why others are solved again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.tree import as_located
from cosa_lattice.formats.results.stored import costed_again, has_figures
from cosa_lattice.scheduling.cost.narrowing import narrowed_sums
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.sweeps.revisions import earlier_keys
from cosa_lattice.sweeps.store import Store


class Reuse:
    """One run's look-ups in a store."""

    def __init__(self, store: Store, options: Options) -> None:
        self._store, self._options = store, options
        self._outdated = self._absent = 0

    def find(self, key: str, accelerator: Accelerator, layer: Workload | Graph) -> SolveRecord | None:
        """The stored solve of a layer or a fused network whose key is `key`, if it still holds."""
        record, holds = self._store.get(key), True
        if isinstance(layer, Graph):
            return record
        if record is None and self._store.exists:
            earlier = earlier_keys(accelerator, layer, self._options)
            stored = ((found, holds) for old, holds in earlier if (found := self._store.get(old)))
            record, holds = next(stored, (None, False))
        if record is None:
            self._absent += 1
        elif holds and (checked := _checked(record, accelerator, layer)):
            return checked
        else:
            self._outdated += 1
        return None

    def find_stricter(self, accelerator: Accelerator, layer: Workload) -> SolveRecord | None:
        """A complete solve of a layer that was stored with no time limit, or for a gap of 0 or the default.

        Its proof holds for any time limit, and for any gap that is no smaller.
        """
        options, design = self._options, keys.accelerator_digest(accelerator)
        gaps = (options.target_gap, replace(options, gap=None).target_gap, 0.0)
        for gap, time_limit in dict.fromkeys(product(gaps, (options.time_limit, None))):
            if gap <= options.target_gap and (gap, time_limit) != (options.target_gap, options.time_limit):
                stricter = keys.layer_digest(layer, replace(options, gap=gap, time_limit=time_limit))
                record = self._store.get(keys.solve_key(design, stricter, keys.REVISION))
                if record and record.is_complete and (checked := _checked(record, accelerator, layer)):
                    return checked
        return None

    def reject(self) -> None:
        """Counts a stored solve that failed a check of the caller's, and so is solved again."""
        self._outdated += 1

    def notes(self) -> Iterator[str]:
        """What was in the store and was not reused."""
        if self._outdated:
            yield (
                "Stored solves whose cost or proof may have changed with this version, and so are not "
                f"reused: {self._outdated:,}."
            )
        elif self._absent and self._store.has_earlier_revisions:
            yield (
                "The folder has solves of an earlier version. Where a built-in design or the reading of an "
                "input has changed since, they are solved again."
            )
        if self._store.damaged:
            yield f"Stored solves that were damaged, and so not reused: {self._store.damaged:,}."


def _checked(record: SolveRecord, accelerator: Accelerator, layer: Workload) -> SolveRecord | None:
    """The record with this version's warnings and limits, if its mapping still costs the same."""
    if record.mapping is None:
        return record
    entry = as_located(vars(record), Origin("a stored solve"))
    try:
        now = costed_again(entry, accelerator, Shape(layer, (layer.name,)))
    except InputError:
        return None
    if now is None or now.cost is None or not has_figures(entry, now):
        return None
    warnings = list(narrowed_sums(accelerator, now.mapped_workload, now.cost))
    return replace(record, warnings=warnings, limits={now.cost.limited_by: now.cost.cycles})
