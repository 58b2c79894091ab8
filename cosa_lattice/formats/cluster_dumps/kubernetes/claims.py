"""Dynamic resource allocation (DRA): the GPUs that nodes publish in slices, and that pods claim."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from cosa_lattice.allocation.batch.selector import EVERYTHING
from cosa_lattice.formats.cluster_dumps.kubernetes import selectors
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Object, Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod
from cosa_lattice.formats.cluster_dumps.kubernetes.values import Amounts, Tree, entries, text, under, whole
from cosa_lattice.formats.cluster_dumps.kubernetes.volumes import Verdict

_OF_GPUS = "gpu."  # gpu.nvidia.com, gpu.amd.com and gpu.intel.com name both a driver and its class
_NOT_RESERVED = "only kube-scheduler can match its resource claim to devices and reserve them"
_ABSENT = "its resource claim is not known; add `resourceclaims,resourceclaimtemplates` to the dump"


def published(objects: Objects) -> dict[str, Amounts]:
    """For each node, how many whole GPUs each driver has published for it."""
    pools: defaultdict[tuple[str, str, str], dict[int, int]] = defaultdict(Counter)
    for item in objects.of_kind("ResourceSlice"):
        with objects.reading(item):
            node, driver, pool = (
                text(item.spec, "nodeName"),
                text(item.spec, "driver"),
                under(item.spec, "pool"),
            )
            if node and driver.startswith(_OF_GPUS):
                count = sum(map(_is_whole, entries(item.spec, "devices")))
                pools[node, driver, text(pool, "name")][whole(pool, "generation") or 0] += count
    counts: dict[str, Amounts] = {}
    for (node, driver, _), generations in pools.items():
        own = counts.setdefault(node, {})
        own[driver] = own.get(driver, 0) + generations[max(generations)]
    return counts


def _is_whole(device: Tree) -> bool:
    """NVIDIA's driver also lists MIG slices and passthrough forms of the same cards."""
    return text(under(under(device, "basic") or device, "attributes", "type"), "string") in ("", "gpu")


@dataclass
class Claimed:
    """What the claims of one pod come to.

    Attributes:
        counts: The GPUs that it asks for or holds, by driver.
        unknown: Whether it may hold more than that.
        shared: Whether another pod has one of its claims too.
    """

    counts: Counter[str] = field(default_factory=Counter)
    verdicts: list[Verdict] = field(default_factory=list)
    unknown: bool = False
    shared: bool = False


class Claims:
    """The resource claims of a dump. The devices of one that several pods share count for the first."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._users: defaultdict[tuple[str, str], list[Pod]] = defaultdict(list)
        live = (pod for pod in objects.pods.values() if pod.claims and not pod.finished)
        for pod in sorted(live, key=lambda pod: (not pod.node, pod.terminating, pod.created)):
            for name in dict.fromkeys(name for name, _ in pod.claims if name):
                self._users[pod.namespace, name].append(pod)

    def of(self, pod: Pod) -> Claimed:
        """What a pod's claims come to."""
        claimed = Claimed()
        for name, template_name in dict.fromkeys(pod.claims) if all(n for n, _ in pod.claims) else pod.claims:
            users = self._users[pod.namespace, name] if name else [pod]
            claimed.shared |= len(users) > 1
            if claim := self._objects.get("ResourceClaim", name, pod.namespace):
                _add_claim(claimed, claim, counts=users[0] is pod)
            elif template := self._objects.get("ResourceClaimTemplate", template_name, pod.namespace):
                _add_requests(claimed, under(template.spec, "spec"), counts=True)
            else:
                claimed.unknown = True
                claimed.verdicts.append(Verdict(unchecked=_ABSENT))
        return claimed


def _add_claim(claimed: Claimed, claim: Object, counts: bool) -> None:
    if not (allocation := under(claim.tree, "status", "allocation")):
        _add_requests(claimed, claim.spec, counts)
        return
    for result in entries(under(allocation, "devices"), "results") if counts else ():
        if text(result, "driver").startswith(_OF_GPUS) and not result.get("adminAccess"):
            claimed.counts[text(result, "driver")] += 1
    nodes = under(allocation, "nodeSelector")
    # A claim that a template made goes with its pod, so it does not tie the pod's replacement to a node.
    goes = any(
        text(each, "kind") == "Pod" for each in entries(under(claim.tree, "metadata"), "ownerReferences")
    )
    running = bool(under(claim.tree, "status").get("reservedFor"))
    where = selectors.node_terms(nodes) if nodes and not (goes and running) else EVERYTHING
    claimed.verdicts.append(Verdict(where, unchecked=_NOT_RESERVED))


def _add_requests(claimed: Claimed, spec: Tree, counts: bool) -> None:
    claimed.verdicts.append(Verdict(unchecked=_NOT_RESERVED))
    for request in entries(under(spec, "devices"), "requests") if counts else ():
        choices = entries(request, "firstAvailable") or [under(request, "exactly") or request]
        first, kind = choices[0], text(choices[0], "deviceClassName")
        if first.get("adminAccess"):
            continue
        if kind.startswith(_OF_GPUS) and text(first, "allocationMode") != "All":
            claimed.counts[kind] += max(whole(first, "count") or 1, 1)
            claimed.unknown |= len(choices) > 1
        else:  # a class of the site's own may well select GPUs
            claimed.unknown = True
