"""Gives pods with several devices linked ones where they can, once the nodes' topologies are known."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.device_numbers import number_devices
from cosa_lattice.allocation.node.terms import Clique, Group, Need
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.dump import Dump


def prefer_linked(parts: Dump) -> None:
    """Makes each pod's `GROUP` a `CLIQUE` by preference, if some node's devices are only partly linked."""
    partly = {node.name: node for node in parts.nodes if node.graph.links and not node.graph.is_full}
    if not partly:
        return
    parts.requests = [_preferring(each) for each in parts.requests]
    usages = {name: NodeUsage(node) for name, node in partly.items()}
    unnumbered = defaultdict(list)
    for index, work in enumerate(parts.running):
        if work.request and (request := _preferring(work.request)) is not work.request:
            parts.running[index] = replace(work, request=request)
        if work.unnumbered:
            unnumbered[work.placements[0].node].append(index)
        for placement in work.placements:
            if placement.node in usages and placement.devices:
                try:
                    usages[placement.node].take(placement)
                except InputError:  # the cluster names this fault when it is built
                    del usages[placement.node]
    # The device plugin prefers linked devices, so running pods are taken to hold such ones if they all can.
    for name, usage in usages.items():
        works = [parts.running[index] for index in unnumbered[name]]
        needs = [_linked(w.unnumbered) if w.request and _is_pod(w.request) else w.unnumbered for w in works]
        found = number_devices(usage, needs) if works else None
        if found and not any(set(each.devices) & set(usage.node.busy) for own in found for each in own):
            for index, work, need in zip(unnumbered[name], works, needs, strict=True):
                parts.running[index] = replace(work, unnumbered=need)


def _is_pod(request: Request) -> bool:
    return request.managed_by == "kubernetes"


def _linked(need: Need) -> Need:
    return tuple(
        Clique(term.size, models=term.models) if type(term) is Group and term.size > 1 else term
        for term in need
    )


def _preferring(request: Request) -> Request:
    needs = request.any_of or (request.need,)
    if not _is_pod(request) or all(_linked(need) in needs for need in needs):
        return request
    return replace(request, need=(), any_of=(*map(_linked, needs), *needs))
