"""Gives a dump's running work the device numbers that a state has for it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few


def with_stored_numbers(
    nodes: Sequence[Node], running: Sequence[Work], stored: Mapping[str, Work], remarks: Remarks
) -> list[Work]:
    """`running`, in which work with no device numbers has those of its namesake in `stored`, if they suit."""
    numbered = {
        work.name: found
        for work in running
        if work.name in stored and (found := _numbered(work, stored[work.name]))
    }
    on_node: dict[str, list[Work]] = {}
    for work in running:
        for name in dict.fromkeys(each.node for each in work.placements):
            on_node.setdefault(name, []).append(work)
    lost: list[str] = []
    for node in nodes:
        residents = on_node.get(node.name, [])
        names = [work.name for work in residents if work.name in numbered]
        if names and not _fits(node, residents, {name: numbered[name] for name in names}):
            kept: dict[str, Work] = {}
            for name in names:
                if _fits(node, residents, kept | {name: numbered[name]}):
                    kept[name] = numbered[name]
                else:
                    lost.append(numbered.pop(name).name)
    if lost:
        remarks.warn(
            f"the stored device numbers of this work fit no more, and are chosen anew: {first_few(lost)}"
        )
    return [numbered.get(work.name, work) for work in running]


def _numbered(fresh: Work, stored: Work) -> Work | None:
    """The fresh work on the stored devices; None if it has numbers of its own, or now holds other amounts."""
    if not fresh.unnumbered or len(fresh.placements) > 1 or fresh.placements[0].devices:
        return None
    first, *rest = stored.placements
    held = (
        replace(first, resources=fresh.placements[0].resources),
        *(replace(each, resources={}) for each in rest),
    )
    if not any(each.devices for each in held):
        return None
    try:
        Work(fresh.name, held, request=Request(fresh.name, fresh.unnumbered))  # refuses other amounts
        return replace(fresh, placements=held, unnumbered=())
    except InputError:
        return None


def _fits(node: Node, residents: Sequence[Work], numbered: Mapping[str, Work]) -> bool:
    """Whether the node's devices can hold its work, some of which is to be as `numbered`."""
    shares = []
    for work in (numbered.get(each.name, each) for each in residents):
        here = tuple(
            replace(each, resources={}) for each in work.placements if each.node == node.name and each.devices
        )
        unnumbered = work.unnumbered if work.placements[0].node == node.name else ()
        if here or unnumbered:
            shares.append(Work(work.name, here or (Placement(node.name),), unnumbered))
    try:
        Cluster((node,), tuple(shares))
    except InputError:
        return False
    return True
