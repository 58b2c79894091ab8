"""NVIDIA's cards that offer MIG, and which of them a model's name means.

Source: NVIDIA's MIG User Guide, "Supported MIG Profiles", and the default configuration of its GPU Operator.
"""

from __future__ import annotations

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

_CARD = re.compile(
    rf"\b(?:NVIDIA|TESLA|[DH]GX|[0-9]+X)?({'|'.join(_CARDS)})(?=\b|SXM|PCIE|NVL|[0-9]{{2,3}}GB?\b)"
)
_MEMORY = re.compile(r"(?<![0-9])([0-9]{2,3})(?: ?G(?:I?B)?\b|(?<=\b(?:40|80|94|96))\b)")
_PART_OF_A_CARD = re.compile(r"\bMIG [0-9]G\b|\b[0-9]{1,3}[CQ]\b")


@lru_cache(1024)
def card_of(model: str) -> str | None:
    """The name in `GEOMETRIES` that a model's name implies, as for A100 or NVIDIA-H100-80GB-HBM3.

    Only whole words count: a GH200 is no H200, and an RTX A1000 no A100. An unknown size of memory, a virtual
    GPU and a device that is itself a slice imply none.
    """
    words = re.sub(r"RTX ?PRO ?", "RTXPRO", re.sub(r"[^A-Z0-9]+", " ", model.upper()))
    cards = {found[1] for found in _CARD.finditer(words)}
    if len(cards) != 1 or _PART_OF_A_CARD.search(words):
        return None
    card = cards.pop()
    sizes, rest = _CARDS[card], words.replace(card, " ")
    if memory := _MEMORY.search(rest):
        return sizes.get(int(memory[1]))
    if card == "H20" and "3E" in rest:  # the H20-3e has more memory, and NVIDIA lists no profiles for it
        return None
    size = 94 if re.search(r"NVL\b", rest) else 144 if "HBM3E" in rest else None
    return sizes[size] if size in sizes else next(iter(sizes.values()))
