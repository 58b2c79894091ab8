"""A schedule as JSON, and as Timeloop files."""

from __future__ import annotations

from collections.abc import Iterator

from cosa_lattice.formats.common.output import unique_names, yaml_text
from cosa_lattice.formats.results.document import FORMAT, Document, finite
from cosa_lattice.formats.timeloop import writer
from cosa_lattice.formats.timeloop.keys import EXTRA_KEY
from cosa_lattice.scheduling.cost.model import Cost, LevelCost
from cosa_lattice.scheduling.results import LayerSchedule, Schedule


def schedule_document(schedule: Schedule) -> Document:
    return {
        "format": FORMAT,
        "objective": schedule.objective,
        "accelerator": schedule.accelerator.name,
        "layers": [layer_document(layer) for layer in schedule.layers],
        "total": {
            "macs": schedule.macs,
            "padding_macs": sum(layer.workload.count * _padding(layer) for layer in schedule.layers),
            "cycles": schedule.cycles,
            "energy_pj": float(schedule.energy_pj),
            "complete": schedule.complete,
        },
        "interrupted": schedule.interrupted,
        "notes": list(schedule.notes),
        "warnings": list(schedule.warnings),
    }


def layer_document(layer: LayerSchedule) -> Document:
    document = {
        "name": layer.workload.name,
        "names": list(layer.names),
        "count": layer.workload.count,
        "sizes": dict(layer.workload.sizes),
        "macs": layer.workload.macs,
        "seconds": round(layer.seconds, 4),
        "reason": layer.reason,
        "notes": list(layer.notes),
        **_solution(layer),
    }
    if layer.front:
        document["pareto"] = [_solution(point) for point in layer.front]
    return document


def _padding(layer: LayerSchedule) -> int:
    return layer.mapped_workload.macs - layer.workload.macs


def _solution(layer: LayerSchedule) -> Document:
    mapping = layer.mapping and writer.directives(layer.accelerator, layer.mapped_workload, layer.mapping)
    return {
        "status": layer.status,
        "objective_value": finite(layer.objective_value),
        "bound": finite(layer.bound),
        "gap": finite(layer.gap),
        "padding_macs": _padding(layer),
        "padded_sizes": dict(layer.mapped_workload.sizes) if _padding(layer) else None,
        **_cost(layer.cost),
        "mapping": mapping,
    }


def _cost(cost: Cost | None) -> Document:
    """Every key is there, as null, where the layer has no mapping."""
    return {
        "cycles": cost and cost.cycles,
        "energy_pj": cost and float(cost.energy_pj),
        "edp": cost and float(cost.edp),
        "limited_by": cost and cost.limited_by,
        "compute_cycles": cost and cost.compute_cycles,
        "utilisation": cost and cost.utilisation,
        "mac_energy_pj": cost and float(cost.mac_energy_pj),
        "levels": cost and {level.name: _counts(level) for level in cost.levels},
        "buffers": cost and {level.name: _use(level) for level in cost.levels},
    }


def _counts(level: LevelCost) -> Document:
    return {
        name: {"tile": tensor.tile, "reads": tensor.reads, "fills": tensor.fills, "updates": tensor.updates}
        for name, tensor in level.tensors.items()
    }


def _use(level: LevelCost) -> Document:
    return {
        "instances": level.instances,
        "used_bits": level.used_bits,
        "fullness": level.fullness,
        "bandwidth_cycles": dict(level.cycles),
        "energy_pj": {name: float(tensor.energy_pj) for name, tensor in level.tensors.items()},
    }


def timeloop_files(schedule: Schedule) -> Iterator[tuple[str, str | None]]:
    """Each file's name and text. A layer with no mapping has no text."""
    stems = unique_names(layer.workload.name for layer in schedule.layers)
    for stem, layer in zip(stems, schedule.layers, strict=True):
        if layer.mapping is None or layer.cost is None:
            yield from ((f"{stem}.mapping.yaml", None), (f"{stem}.timeloop.yaml", None))
            continue
        problem = schedule.accelerator, layer.mapped_workload, layer.mapping
        yield f"{stem}.mapping.yaml", yaml_text({"mapping": writer.directives(*problem)})
        yield f"{stem}.timeloop.yaml", yaml_text(writer.whole_file(*problem))


def timeloop_notes(schedule: Schedule) -> list[str]:
    """Where the whole files depart from the inputs, or timeloop-model's figures from ours."""
    files = (
        writer.whole_file(schedule.accelerator, layer.mapped_workload, layer.mapping)
        for layer in schedule.layers
        if layer.mapping and layer.cost
    )
    return list(dict.fromkeys(note for file in files for note in file[EXTRA_KEY].get("notes", ())))
