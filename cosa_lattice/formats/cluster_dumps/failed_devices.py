"""Failed devices on the nodes of a dump, which seldom says which device is which."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import failures
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.formats.cluster_dumps.kubernetes import cards, marks
from cosa_lattice.formats.cluster_dumps.kubernetes.selectors import HOSTNAME
from cosa_lattice.formats.cluster_dumps.slurm.nodes import gpu_types
from cosa_lattice.formats.cluster_dumps.slurm.records import GPU
from cosa_lattice.formats.common.spelling import first_few


def only_counts_devices(node: Node) -> bool:
    """Whether it is a node of Kubernetes whose dump says how many devices are broken, and not which."""
    return HOSTNAME in node.labels and not _names_its_cards(node)


def _names_its_cards(node: Node) -> bool:
    return node.labels.get(marks.SHARING) in (cards.HAMI, cards.VOLCANO)


def unexplained(assumed: Collection[int], known: Collection[int]) -> list[int]:
    """The devices that stay `assumed` to be broken, once each that is `known` to be stands for one."""
    return sorted(set(assumed) - set(known))[len(set(known) - set(assumed)) :]


def ready_to_fail(cluster: Cluster, fail: Iterable[str]) -> Cluster:
    """The cluster without the assumed faults that `fail` names. Refuses or warns where numbers mislead."""
    nodes = {node.name: node for node in cluster.nodes}
    down, broken = failures(fail, nodes)
    in_part = {
        name: each for name, each in broken.items() if name not in down and len(each) < nodes[name].devices
    }
    if not in_part:
        return cluster
    for name, devices in in_part.items():
        node = nodes[name]
        _refuse_mixed_types(node)
        if only_counts_devices(node):
            assumed = {each for each in node.busy if (name, each) in cluster._busy_by_dump}
            known = set(node.busy) - assumed
            nodes[name] = replace(node, busy=(*known, *unexplained(assumed, devices - known)))
    guessed = [
        w.name
        for w in cluster.running
        if (on := w.placements[0].node) in in_part and _is_guessed(w, nodes[on])
    ]
    if guessed:
        text = (
            "Kubernetes does not say which pod has which device, so the plan may stop the wrong one "
            f"of these, or none: {first_few(guessed)}; check that on the node before you apply it"
        )
        warnings.warn(text, InputWarning, stacklevel=2)
    return replace(cluster, nodes=tuple(nodes.values()))


def _refuse_mixed_types(node: Node) -> None:
    if any(node.resources[f"{GPU}:{kind}"] < node.devices for kind in gpu_types(node.resources)):
        raise InputError(
            f"cannot fail some devices of {node.name}: its GPUs are of several types, and Slurm's dump "
            "does not say which is which; fail the whole node, or take the GPU out of its Gres and dump again"
        )


def _is_guessed(work: Work, node: Node) -> bool:
    held = work.placements[0]
    is_named = held.share is not None and _names_its_cards(node)
    return work.asks.managed_by == "kubernetes" and bool(held.devices) and not is_named
