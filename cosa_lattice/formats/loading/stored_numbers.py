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

_Holdings = dict[str, Work]
"""By name, only the devices that each work holds on one node. Other resources do not depend on numbers."""


def with_stored_numbers(
    parts: Dump, stored: Mapping[str, Work], guessed: Collection[str], remarks: Remarks
) -> list[Work]:
    """The running work of `parts`, with the device numbers of its namesakes in `stored` where they fit.

    Only work with no numbers, or with `guessed` ones, is changed.
    """
    running = {work.name: work for work in parts.running}
    if len(running) < len(parts.running):  # the cluster will refuse the duplicate
        return parts.running
    on_node: dict[str, _Holdings] = {}
    for work in parts.running:
        for name in {each.node for each in work.placements}:
            if holding := _holding(work, name):
                on_node.setdefault(name, {})[work.name] = holding
    lost: list[str] = []
    for node in parts.nodes:
        given = on_node.get(node.name, {})
        loose = {name: _loosened(each) if name in guessed else each for name, each in given.items()}
        wanted = {
            name: earlier
            for name, each in loose.items()
            if name in stored and (earlier := _holding(stored[name], node.name)) and _suits(earlier, each)
        }
        if not wanted and (loose == given or _numbered(node, given)):
            continue
        kept = wanted if _numbered(node, loose | wanted) else _those_that_fit(node, loose, wanted)
        lost += (name for name in wanted if name not in kept)
        for name, holding in _numbered(node, loose | kept).items():
            if name in kept or name in guessed:
                running[name] = _on_devices(running[name], holding)
    if lost:
        problem = "the stored device numbers of this work fit no more, and are chosen anew"
        remarks.warn(f"{problem}: {first_few(list(dict.fromkeys(lost)))}")
    return list(running.values())


def _holding(work: Work, node: str) -> Work | None:
    here = tuple(
        replace(each, resources={}) for each in work.placements if each.node == node and each.devices
    )
    unnumbered = work.unnumbered if work.placements[0].node == node else ()
    return Work(work.name, here or (Placement(node),), unnumbered) if here or unnumbered else None


def _loosened(holding: Work) -> Work:
    need = need_held(holding.placements) + holding.unnumbered
    return Work(holding.name, (Placement(holding.placements[0].node),), need)


def _suits(earlier: Work, fresh: Work) -> bool:
    """Whether the fresh holding has no numbers, and as many devices, shares and slices as the earlier."""
    if fresh.placements[0].devices or earlier.unnumbered:
        return False
    try:
        Work(fresh.name, earlier.placements, request=Request(fresh.name, fresh.unnumbered))
    except InputError:
        return False
    return True


def _numbered(node: Node, holdings: _Holdings) -> _Holdings:
    """The holdings, all with device numbers; none if they do not fit on the node."""
    try:
        return {work.name: work for work in Cluster((node,), tuple(holdings.values())).running}
    except InputError:
        return {}


def _those_that_fit(node: Node, loose: _Holdings, wanted: _Holdings) -> _Holdings:
    kept: _Holdings = {}
    for name, holding in wanted.items():
        if _numbered(node, loose | kept | {name: holding}):
            kept[name] = holding
    return kept


def _on_devices(work: Work, holding: Work) -> Work:
    """The work with the devices of `holding` on that one's node. A dump gives it one placement there."""
    node = holding.placements[0].node
    at = next(index for index, each in enumerate(work.placements) if each.node == node)
    own = work.placements[at]
    first, *rest = (replace(each, part=own.part) for each in holding.placements)
    later = (each for each in work.placements[at:] if each.node != node)
    placements = (*work.placements[:at], replace(first, resources=own.resources), *rest, *later)
    return replace(work, placements=placements, unnumbered=work.unnumbered if at else ())
