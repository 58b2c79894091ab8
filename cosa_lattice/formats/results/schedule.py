"""A schedule as JSON."""

from __future__ import annotations

from cosa_lattice.formats.results.breakdown import breakdown_of
from cosa_lattice.formats.results.document import FORMAT, Document, finite
from cosa_lattice.formats.results.groups import group_documents
from cosa_lattice.formats.timeloop import mapping_writer
from cosa_lattice.scheduling.cost.model import Cost, LevelCost
from cosa_lattice.scheduling.cost.network_bound import NetworkBound
from cosa_lattice.scheduling.data.graph import Elementwise
from cosa_lattice.scheduling.fusion.results import FusedLayer, FusedSchedule
from cosa_lattice.scheduling.results import LayerSchedule, Schedule, shares_of_total


def schedule_document(schedule: Schedule) -> Document:
    """A schedule as the data of `schedule.json`."""
    return {
        "format": FORMAT,
        "objective": schedule.objective,
        "accelerator": schedule.accelerator.name,
        "clock_hz": schedule.accelerator.clock_hz,
        "area_mm2": finite(schedule.accelerator.area_mm2),
        "layers": [
            {**layer_document(layer), "cycles_share": cycles, "energy_share": energy}
            for layer, (cycles, energy) in zip(schedule.layers, shares_of_total(schedule), strict=True)
        ],
        "total": _total(schedule),
        "network": _proof(schedule.network),
        **(_plan(schedule) if isinstance(schedule, FusedSchedule) else {}),
        "uncounted": list(schedule.uncounted),
        "interrupted": schedule.interrupted,
        "notes": list(schedule.notes),
        "warnings": list(schedule.warnings),
    }


def layer_document(layer: LayerSchedule) -> Document:
    """One layer's result as an entry of `layers`."""
    document = {
        "name": layer.workload.name,
        "names": list(layer.names),
        "count": layer.workload.count,
        "sizes": dict(layer.workload.sizes),
        "macs": layer.workload.macs,
        "operation": layer.workload.operation if isinstance(layer.workload, Elementwise) else None,
        **({"tile": dict(layer.tile), "pinned": list(layer.pinned)} if isinstance(layer, FusedLayer) else {}),
        "seconds": round(layer.seconds, 4),
        "reason": layer.reason,
        "notes": list(layer.notes),
        **_solution(layer),
    }
    if layer.front:
        document["pareto"] = [_solution(point) for point in layer.front]
    return document


def _total(schedule: Schedule) -> Document:
    return {
        "macs": schedule.macs,
        "padding_macs": sum(layer.workload.count * layer.padding_macs for layer in schedule.layers),
        "cycles": schedule.cycles,
        "energy_pj": float(schedule.energy_pj),
        "limited_by": schedule.limited_by,
        **_breakdown(schedule),
        **_against_limits(schedule),
        **_at_clock(schedule),
        "tokens": schedule.tokens,
        "inferences": schedule.inferences,
        "tokens_per_second": finite(schedule.tokens_per_second),
        "inferences_per_second": finite(schedule.inferences_per_second),
        "complete": schedule.complete,
    }


def _plan(schedule: FusedSchedule) -> Document:
    return {
        "unfused": schedule.unfused and _total(schedule.unfused),
        "buffer": schedule.buffer,
        "online_softmax": schedule.online_softmax,
        "groups": group_documents(schedule),
    }


def _solution(layer: LayerSchedule) -> Document:
    mapping = layer.mapping and mapping_writer.directives(
        layer.accelerator, layer.mapped_workload, layer.mapping
    )
    return {
        **_proof(layer),
        "padding_macs": layer.padding_macs,
        "padded_sizes": dict(layer.mapped_workload.sizes) if layer.padding_macs else None,
        **_cost(layer.cost),
        **(_breakdown(layer) if layer.cost else dict.fromkeys(_breakdown(layer))),
        **_against_limits(layer),
        **_at_clock(layer),
        "mapping": mapping,
    }


def _proof(result: NetworkBound | LayerSchedule) -> Document:
    return {
        "status": result.status,
        "objective_value": finite(result.objective_value),
        "bound": finite(result.bound),
        "gap": finite(result.gap),
    }


def _at_clock(result: Schedule | LayerSchedule) -> Document:
    return {"latency_seconds": finite(result.latency_seconds), "power_watts": finite(result.power_watts)}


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


def _breakdown(result: Schedule | LayerSchedule) -> Document:
    breakdown = breakdown_of(result)
    return {
        "leakage_pj": float(sum(breakdown.leakage_pj.values())),
        "leakage_by_part": breakdown.leakage_pj,
        "stall_cycles": sum(breakdown.stall_cycles.values()),
        "vector_energy_pj": breakdown.vector_energy_pj,
        "vector_cycles": breakdown.vector_cycles,
    }


def _against_limits(result: Schedule | LayerSchedule) -> Document:
    traffic = result.traffic
    return {
        "achieved_utilisation": result.achieved_utilisation,
        "dram_words": result.dram_words,
        "least_dram_words": result.least_dram_words,
        "dram_bits": result.dram_bits,
        "least_dram_bits": result.least_dram_bits,
        "traffic": traffic and {name: words._asdict() for name, words in traffic.items()},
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
        "stall_cycles": level.stall_cycles,
        "energy_pj": {name: float(tensor.energy_pj) for name, tensor in level.tensors.items()},
    }
