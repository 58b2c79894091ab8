"""NVIDIA's cards that offer MIG, and which of them a model's name means.

Source: NVIDIA's MIG User Guide, "Supported MIG Profiles", and the default configuration of its GPU Operator.
"""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import lru_cache

from cosa_lattice.allocation.node.mig import Geometry, Profile

_EIGHTHS = [(1, tuple(range(7))), (2, (0, 2, 4, 6)), (2, (0, 2, 4)), (4, (0, 4)), (4, (0,)), (8, (0,))]
"""The size and the offsets of each plain profile of a card with seven compute slices."""


def _eighths(names: str) -> Geometry:
    plain = [Profile(name, *shape) for name, shape in zip(names.split(), _EIGHTHS, strict=True)]
    return _with_media_rules([*plain, replace(plain[0], name=f"{plain[0].name}+me")], 8)


def _aligned(slots: int, names: str) -> Geometry:
    """A card with a slot for each compute slice, whose profiles start at multiples of their size."""
    sizes = {name: int(name[0]) for name in names.split()}
    profiles = [Profile(name, size, tuple(range(0, slots, size))) for name, size in sizes.items()]
    return _with_media_rules(profiles, slots)


def _with_media_rules(profiles: list[Profile], slots: int) -> Geometry:
    """`+me` takes the one optical flow accelerator. `+me.all` takes every media engine, and `-me` none."""

    def excluded_by(name: str) -> tuple[str, ...]:
        if name.endswith("+me.all"):
            return tuple(each.name for each in profiles if not each.name.endswith("-me"))
        return tuple(each.name for each in profiles if name.endswith("+me") and each.name.endswith("+me"))

    return Geometry(tuple(replace(each, excludes=excluded_by(each.name)) for each in profiles), slots)


GEOMETRIES = {
    "A30-24GB": _aligned(4, "1g.6gb 2g.12gb 4g.24gb 1g.6gb+me 2g.12gb+me"),
    "A100-40GB": _eighths("1g.5gb 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb"),
    "A100-80GB": _eighths("1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"),
    "H100-80GB": _eighths("1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"),
    "H100-94GB": _eighths("1g.12gb 1g.24gb 2g.24gb 3g.47gb 4g.47gb 7g.94gb"),
    "H100-96GB": _eighths("1g.12gb 1g.24gb 2g.24gb 3g.48gb 4g.48gb 7g.96gb"),
    "H200-141GB": _eighths("1g.18gb 1g.35gb 2g.35gb 3g.71gb 4g.71gb 7g.141gb"),
    "GH200-144GB": _eighths("1g.18gb 1g.36gb 2g.36gb 3g.72gb 4g.72gb 7g.144gb"),
    "B200-180GB": _eighths("1g.23gb 1g.45gb 2g.45gb 3g.90gb 4g.90gb 7g.180gb"),
    "GB200-186GB": _eighths("1g.23gb 1g.47gb 2g.47gb 3g.93gb 4g.93gb 7g.186gb"),
    "B300-269GB": _eighths("1g.34gb 1g.67gb 2g.67gb 3g.135gb 4g.135gb 7g.269gb"),
    "GB300-278GB": _eighths("1g.35gb 1g.70gb 2g.70gb 3g.139gb 4g.139gb 7g.278gb"),
    "RTX-PRO-4500-32GB": _aligned(2, "1g.16gb 1g.16gb+gfx 1g.16gb+me.all 1g.16gb-me 2g.32gb 2g.32gb+gfx"),
    "RTX-PRO-5000-48GB": _aligned(
        2, "1g.24gb 1g.24gb+me 1g.24gb+gfx 1g.24gb+me.all 1g.24gb-me 2g.48gb 2g.48gb+gfx"
    ),
    "RTX-PRO-6000-96GB": _aligned(
        4,
        "1g.24gb 1g.24gb+me 1g.24gb+gfx 1g.24gb+me.all 1g.24gb-me "
        "2g.48gb 2g.48gb+gfx 2g.48gb+me.all 2g.48gb-me 4g.96gb 4g.96gb+gfx",
    ),
}

_CARDS: dict[str, dict[int, str]] = {
    "A30": {24: "A30-24GB"},
    "A100": {40: "A100-40GB", 80: "A100-80GB"},
    "A800": {80: "A100-80GB", 40: "A100-40GB"},
    "H100": {80: "H100-80GB", 94: "H100-94GB", 96: "H100-96GB"},
    "H800": {80: "H100-80GB", 94: "H100-94GB"},
    "H20": {96: "H100-96GB"},
    "H200": {141: "H200-141GB"},
    # "GH200 120GB" and "GH200 480GB" are named after the memory of their processors.
    "GH200": {96: "H100-96GB", 120: "H100-96GB", 480: "H100-96GB", 144: "GH200-144GB"},
    "B200": dict.fromkeys((180, 192), "B200-180GB"),
    "GB200": dict.fromkeys((186, 192), "GB200-186GB"),
    "B300": dict.fromkeys((269, 288), "B300-269GB"),
    "GB300": dict.fromkeys((278, 288), "GB300-278GB"),
    "RTXPRO4500": {32: "RTX-PRO-4500-32GB"},
    "RTXPRO5000": {48: "RTX-PRO-5000-48GB"},
    "RTXPRO6000": {96: "RTX-PRO-6000-96GB"},
}
"""For each card, the geometry of each size of memory in GB. The first is for a name that gives no size."""

_BEFORE_A_CARD = r"\b|NVIDIA|NV|TESLA|AMPERE|HOPPER|[DHM]GX|STATION|GPU|MIG|SXM|PCIE|\bN[CD]M?|[0-9]X?"
_AFTER_A_CARD = r"\b|SXM|PCI|NVL|HBM|MIG|GPU|[XV][0-9]|[0-9]{2,4}G|(?:40|80|94|96)(?![0-9])|(?<=[AH]100)[A-Z]"
_CARD = re.compile(rf"(?:{_BEFORE_A_CARD})({'|'.join(_CARDS)})(?={_AFTER_A_CARD})")
_CHIP = re.compile(r"\bG[AH]100\b")
_PART_OF_A_CARD = re.compile(r"\bMIG ?[0-9]G|\b[0-9]{1,3}[CQ]\b")
# The 4 of SXM480GB belongs to the socket, and that of SXM40GB to the memory.
_SOCKET_OR_MEMORY_TYPE = re.compile(r"(?:SXM|PCIE|HBM)(?:[2-6](?![0-9])|[345](?=[0-9]{2}))?")
_MEMORY = re.compile(r"(?<![0-9])([0-9]{2,6}) ?([GM])(?:I?B|I|(?![A-Z]))(?! ?(?:RAM|DDR|SSD|NVME|IB)\b)")
_BARE_MEMORY = re.compile(r"(?:\b|(?<=[A-Z]))(40|80|94|96)\b")
_HOW_MANY = re.compile(r"\b([0-9]{1,2}) ?X|\bX ?([0-9]{1,2})\b")
_VARIANTS = {r"NVL\b|H100L\b": 94, "HBM3E": 144, r"A100X\b": 80}
"""Words that tell a card's memory in GB."""


def card_of(model: str) -> str | None:
    """The name in `GEOMETRIES` that a model's name implies, as for A100 or NVIDIA-H100-80GB-HBM3."""
    return _read(model)[0]


def why_no_card(model: str) -> str | None:
    """Why a model's name implies no geometry, though it names a card with MIG; None for other names."""
    return _read(model)[1]


@lru_cache(1024)
def _read(model: str) -> tuple[str | None, str | None]:
    """The geometry's name, or else why there is none. A GH200 is no H200, and an RTX A1000 no A100."""
    words = re.sub(r"RTX ?PRO ?", "RTXPRO", re.sub(r"[^A-Z0-9]+", " ", model.upper()))
    cards = {found[1] for found in _CARD.finditer(words)}
    if not cards:
        return None, "it names a chip that several cards have" if _CHIP.search(words) else None
    if len(cards) > 1:
        return None, "it names several cards"
    if _PART_OF_A_CARD.search(words):
        return None, "it names a slice or a virtual GPU"
    card = cards.pop()
    sizes, rest = _CARDS[card], _SOCKET_OR_MEMORY_TYPE.sub(" ", words.replace(card, " "))
    if stated := _stated_memory(rest):
        # A server is named after the memory of all its cards, and a GH200 after its processor's too.
        counts = (1,) if card == "GH200" else (1, *_card_counts(rest))
        fitting = (size for n in counts for total in stated for size in sizes if abs(total - n * size) <= 1)
        if size := next(fitting, None):
            return sizes[size], None
        return None, f"no profiles are known for that card with {stated[0]} GB"
    if card == "H20" and "3E" in rest:  # it has more memory than the H20
        return None, "NVIDIA lists no profiles for the H20-3e"
    implied = [int(size) for size in _BARE_MEMORY.findall(rest)]
    implied += [size for word, size in _VARIANTS.items() if re.search(word, words)]
    return sizes[next(size for size in (*implied, *sizes) if size in sizes)], None


def _stated_memory(words: str) -> list[int]:
    """The sizes in GB that a name gives with a unit. nvidia-smi gives MiB."""
    found = [(int(number), unit) for number, unit in _MEMORY.findall(words)]
    return [n if unit == "G" else math.ceil(n / 1024) for n, unit in found if unit == "G" or n > 1024]


def _card_counts(words: str) -> tuple[int, ...]:
    """How many cards a server of this name may have, the likeliest first."""
    if stated := _HOW_MANY.search(words):
        return (int(stated[1] or stated[2]),)
    return (4,) if "STATION" in words else (8, 4, 2)
