"""Turns device choices into placements, and numbers the devices of running work that came without them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from cosa_lattice.allocation.node.device_state import DeviceChoice, device_need_of, hardware_of, without
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.node.packing import try_pack
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.node.terms import BaseTerm, Need, Share, part_of
from cosa_lattice.allocation.node.usage import NodeUsage


def placement_of(
    node: str,
    term: BaseTerm | None,
    choice: DeviceChoice,
    resources: Mapping[str, Quantity],
    index: int,
    part: int = 0,
) -> Placement:
    """The placement that `choice` gives to term number `index` of gang part `part`."""
    share, profile = part_of(term)
    return Placement(node, choice.devices, share, profile, choice.offset, resources, index, part)


def number_devices(usage: NodeUsage, needs: Sequence[Need]) -> list[list[Placement]] | None:
    """Placements for all of `needs` beside what a node already holds, or None if they do not fit.

    `usage` is without the busy devices. Those are avoided, unless the work can only be on them.
    """
    node, terms = usage.node, [term for need in needs for term in need]
    shares = [*usage.shared.values(), *(term.fraction for term in terms if isinstance(term, Share))]
    hardware = hardware_of(node.graph, node.mig, math.lcm(*(share.denominator for share in shares)))
    device_needs = [device_need_of(term, hardware.unit, [node.graph]) for term in terms]
    state = hardware.state_of(usage)
    found = try_pack(hardware, without(state, node.busy), device_needs)
    if found is None and (found := try_pack(hardware, state, device_needs)) is None:
        return None
    choices = iter(found)
    return [
        [placement_of(node.name, term, next(choices), {}, index) for index, term in enumerate(need)]
        for need in needs
    ]
