"""A schedule as Timeloop's files."""

from __future__ import annotations

from collections.abc import Iterator

from cosa_lattice.formats.common.file_names import unique_names
from cosa_lattice.formats.common.output import yaml_text
from cosa_lattice.formats.timeloop import mapping_writer, writer
from cosa_lattice.formats.timeloop.keys import EXTRA_KEY
from cosa_lattice.scheduling.fusion.results import FusedLayer
from cosa_lattice.scheduling.results import LayerSchedule, Schedule


def timeloop_files(schedule: Schedule) -> Iterator[tuple[str, str | None]]:
    """Each file's name and text. A layer that Timeloop cannot cost has no text."""
    stems = unique_names(layer.workload.name for layer in schedule.layers)
    for stem, layer in zip(stems, schedule.layers, strict=True):
        if layer.mapping is None or not _stands_alone(layer):
            yield from ((f"{stem}.mapping.yaml", None), (f"{stem}.timeloop.yaml", None))
            continue
        problem = schedule.accelerator, layer.mapped_workload, layer.mapping
        yield f"{stem}.mapping.yaml", yaml_text({"mapping": mapping_writer.directives(*problem)})
        yield f"{stem}.timeloop.yaml", yaml_text(writer.whole_file(*problem))


def timeloop_notes(schedule: Schedule) -> list[str]:
    """Where the whole files depart from the inputs, or timeloop-model's figures from ours."""
    files = (
        writer.whole_file(schedule.accelerator, layer.mapped_workload, layer.mapping)
        for layer in schedule.layers
        if layer.mapping and _stands_alone(layer)
    )
    return list(dict.fromkeys(note for file in files for note in file[EXTRA_KEY].get("notes", ())))


def _stands_alone(layer: LayerSchedule) -> bool:
    """Whether a layer has a cost that is its mapping's alone, with no steps or transfers of a fused plan."""
    return layer.cost is not None and not isinstance(layer, FusedLayer)
