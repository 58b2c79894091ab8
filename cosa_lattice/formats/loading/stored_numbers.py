"""Gives a dump's running work the device numbers that a state has for it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster, Work, need_held
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.dump import Dump
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few


def with_stored_numbers(
    parts: Dump, stored: Mapping[str, Work], guessed: Collection[str], remarks: Remarks
) -> list[Work]:
    """The running work of `parts`, with the device numbers of its namesakes in `stored` where they fit.

    Only work with no numbers, or with `guessed` ones, is changed.
    """
    on_node: dict[str, list[Work]] = {}
    for work in parts.running:
        for name in dict.fromkeys(each.node for each in work.placements):
            on_node.setdefault(name, []).append(work)
    changed: dict[str, Work] = {}
    lost: list[str] = []
    for node in parts.nodes:
        residents = on_node.get(node.name, [])
        loose = {work.name: _loosened(work) if work.name in guessed else work for work in residents}
        wanted = {
            name: found
            for name, work in loose.items()
            if name in stored and (found := _numbered(work, stored[name]))
        }
        if wanted and _fits(node, loose | wanted):
            changed |= loose | wanted
        elif (wanted or not _fits(node, {work.name: work for work in residents})) and _fits(node, loose):
            for name, work in wanted.items():
                if _fits(node, loose | {name: work}):
                    loose[name] = work
                else:
                    lost.append(name)
            changed |= loose
        else:
            lost += wanted
    if lost:
        problem = "the stored device numbers of this work fit no more, and are chosen anew"
        remarks.warn(f"{problem}: {first_few(lost)}")
    return [changed.get(work.name, work) for work in parts.running]


def _loosened(work: Work) -> Work:
    """Work on one node, without its device numbers."""
    first, *rest = work.placements
    if rest or not first.devices:
        return work
    unnumbered = need_held([first]) + work.unnumbered
    return replace(
        work, placements=(Placement(first.node, resources=first.resources),), unnumbered=unnumbered
    )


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


def _fits(node: Node, residents: Mapping[str, Work]) -> bool:
    """Whether a node's devices can hold its work. Other resources do not depend on device numbers."""
    shares = []
    for work in residents.values():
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
