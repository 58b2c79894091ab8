"""How the report and the plot of a chosen design name its values and its objective."""

from __future__ import annotations

from cosa_lattice.designs.results import Design, DesignPoint

_MEASURES = {
    "edp": ("EDP", "pJ x cycles"),
    "energy": ("Energy", "pJ"),
    "latency": ("Latency", "cycles"),
    "area": ("Area", "mm2"),
    "custom": ("Custom objective", ""),
}


def described(point: DesignPoint) -> str:
    """A design's values, as in `Buffer.capacity=8KiB, Buffer.fanout=4x4`."""
    return ", ".join(map("=".join, point.values.items()))


def objective_words(result: Design) -> tuple[str, str]:
    """The name and the unit of `objective_value`."""
    return _MEASURES[result.objective] if result.objective in ("area", "custom") else value_words(result)


def value_words(result: Design) -> tuple[str, str]:
    """The name and the unit of each design's `value`."""
    name, unit = _MEASURES["edp" if result.objective in ("area", "custom") else result.objective]
    return f"{name} per {result.per}" if result.per else name, unit
