"""A schedule's JSON, read back as the mappings of its layers."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import list_under
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList
from cosa_lattice.formats.results.document import FORMAT
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.scheduling.evaluate import evaluate_shape
from cosa_lattice.scheduling.results import LayerSchedule, Schedule


@dataclass(frozen=True)
class StoredSchedule:
    """The `layers` of a stored schedule, whose mappings can be costed again.

    `renamed` has today's name for each of its layers that is now called otherwise.
    """

    layers: LocatedList
    renamed: Mapping[str, str] = field(default_factory=dict)

    def by_name(self) -> dict[str, list[LocatedDict]]:
        """The entries that have each name among their `names`."""
        by_name: dict[str, list[LocatedDict]] = {}
        for entry, origin in self.layers.located():
            if not isinstance(entry, LocatedDict) or not isinstance(entry.get("names"), LocatedList):
                raise InputError("this is not a layer as `schedule --json` writes it", origin)
            for name in entry["names"]:
                by_name.setdefault(self.renamed.get(str(name), str(name)), []).append(entry)
        return by_name

    def evaluated(self, accelerator: Accelerator, shapes: Sequence[Shape]) -> list[LayerSchedule]:
        """Each shape under the mapping stored for a layer of its name and sizes."""
        by_name = self.by_name()
        return [self._evaluated(accelerator, shape, by_name.get(shape.names[0], [])) for shape in shapes]

    def _evaluated(
        self, accelerator: Accelerator, shape: Shape, namesakes: list[LocatedDict]
    ) -> LayerSchedule:
        layer = shape.workload
        entry = next((entry for entry in namesakes if entry.get("sizes") == layer.sizes), None)
        if entry is None:
            advice = "give the layers that it was made from, or pick some with --layer"
            raise InputError(f"it has no layer {layer.name} of these sizes; {advice}", self.layers.origin)
        # Layers may share a name and sizes and still differ, as by stride. They were stored in this order.
        namesakes.remove(entry)
        result = costed_again(entry, accelerator, shape)
        if result is None:
            reason = "the stored schedule has no mapping for this layer"
            return LayerSchedule(
                layer,
                "infeasible" if entry.get("status") == "infeasible" else "time_limit",
                reason=reason,
                names=shape.names,
                accelerator=accelerator,
                objective="edp",
            )
        notes = changed_figures(entry, result.cost)
        return replace(result, notes=(*result.notes, *notes))


def changed_figures(stored: object, now: Cost | Schedule | None) -> Iterator[str]:
    """A note, if a stored layer or total has figures, and they are not those of `now`."""
    if not isinstance(stored, dict):
        return
    its_cycles, its_energy = stored.get("cycles"), stored.get("energy_pj")
    if not isinstance(its_cycles, int) or not isinstance(its_energy, int | float):
        return
    if max(abs(its_cycles), abs(its_energy)) > sys.float_info.max:
        return
    if now is None or its_cycles != now.cycles or not math.isclose(its_energy, now.energy_pj):
        yield (
            f"The figures have changed: the stored schedule has {its_cycles:,} cycles and "
            f"{its_energy:,.10g} pJ. It was made for another design, layer or --bits, or with an earlier "
            "version's cost model."
        )


def costed_again(entry: LocatedDict, accelerator: Accelerator, shape: Shape) -> LayerSchedule | None:
    """What the mapping of a stored layer or solve costs now, or None if it has no mapping."""
    from cosa_lattice.formats.timeloop.reader import read_mapping

    mapping = read_mapping([entry.only(["mapping"])], accelerator, shape.workload, Remarks())
    if mapping is None:
        return None
    return evaluate_shape(accelerator, shape, mapping, pad=bool(entry.get("padded_sizes")))


def has_figures(entry: LocatedDict, result: LayerSchedule) -> bool:
    """Whether a stored layer or solve has the cycles and the energy of `result`."""
    cost, energy = result.cost, entry.get("energy_pj")
    same_energy = cost and isinstance(energy, int | float) and math.isclose(energy, cost.energy_pj)
    return bool(cost and same_energy and entry.get("cycles") == cost.cycles)


def is_schedule(result: LocatedDict) -> bool:
    """Whether a stored result is a schedule."""
    return result.keys() >= {"objective", "layers"}


def read_stored_schedule(result: LocatedDict) -> StoredSchedule:
    """The schedule in a parsed `schedule.json`."""
    if result["format"] != FORMAT:
        raise InputError(f"this version reads format {FORMAT}; upgrade it", result.at("format"))
    return StoredSchedule(list_under(result["layers"], "layers", result.at("layers")))
