"""Numbers, units and lists of names, as reports print them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

NOTHING = "-"
OBJECTIVES = {
    "edp": "EDP",
    "energy": "energy",
    "latency": "latency",
    "cosa": "CoSA objective",
    "custom": "a custom objective",
}

_ENERGY_UNITS = (("J", 1e12), ("mJ", 1e9), ("uJ", 1e6), ("nJ", 1e3))
_SIZE_UNITS = (("GiB", 2**33), ("MiB", 2**23), ("KiB", 2**13))
_PREFIXES = (("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1), ("m", 1e-3), ("u", 1e-6), ("n", 1e-9))


@dataclass(frozen=True)
class EnergyUnit:
    """A unit of energy: its name, and its size in pJ."""

    name: str
    pj: float

    @staticmethod
    def suiting(pj: float) -> EnergyUnit:
        """The largest unit of which `pj` is at least one."""
        return next((EnergyUnit(*unit) for unit in _ENERGY_UNITS if pj >= unit[1]), EnergyUnit("pJ", 1))

    def text(self, pj: float) -> str:
        """An energy as a number in this unit, without the unit's name."""
        amount = pj / self.pj
        return f"{amount:.1e}" if 0 < amount < 0.005 else f"{amount:,.2f}"


def energy(pj: float) -> str:
    """An energy in the unit that suits it, such as `1.50 nJ`."""
    unit = EnergyUnit.suiting(pj)
    return f"{unit.text(pj)} {unit.name}"


def prefixed(amount: float, unit: str, largest: float = 1e9) -> str:
    """An amount to four digits, with the prefix that suits it up to `largest`, such as `2.857 ms`."""
    amount = float(f"{amount:.4g}")
    suiting = (each for each in _PREFIXES if each[1] <= min(amount or 1, largest))
    prefix, scale = next(suiting, _PREFIXES[-1])
    return f"{number(amount / scale)} {prefix}{unit}"


def percent(fraction: float | None, places: int = 1) -> str:
    """A fraction in per cent. Only a true zero prints as zero, because a gap of zero is a proof."""
    if fraction is None:
        return NOTHING
    least = 10**-places
    return f"<{least:.{places}f}%" if 1e-9 < fraction < least / 100 else f"{fraction:.{places}%}"


def relative_change(after: float | None, before: float | None) -> str:
    """The change from one figure to another in per cent, such as `-12.5%`; a dash if it has no size."""
    if after is None or before is None or (after and not before):
        return NOTHING
    return "0%" if after == before else f"{after / before - 1:+.1%}"


def number(value: float | None) -> str:
    """A number with its thousands grouped, and fewer places the larger it is."""
    if value is None:
        return NOTHING
    if abs(value) >= 1e9:
        return f"{value:.4e}"
    if abs(value) >= 1e5:
        return f"{value:,.0f}"
    return f"{value:.4g}" if abs(value) < 1 else f"{value:,.3f}".rstrip("0").rstrip(".")


def size(bits: int) -> str:
    """A number of bits in bytes, KiB, MiB or GiB."""
    unit, scale = size_unit(bits)
    return f"{number(bits / scale if unit == 'B' else round(bits / scale, 2))} {unit}"


def size_unit(bits: int) -> tuple[str, int]:
    """The name and the bits of the unit that suits a size."""
    return next((unit for unit in _SIZE_UNITS if bits >= unit[1]), ("B", 8))


def counted(count: int, noun: str, plural: str = "") -> str:
    """A count with its noun, such as `1 layer` or `2 layers`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some_of(names: Sequence[str], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
