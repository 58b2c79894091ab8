"""Pod groups of Kubernetes, the coscheduling plugin, Volcano, Kueue and KAI, as gangs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from cosa_lattice.allocation.batch.affinity import Gang
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Object, Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod
from cosa_lattice.formats.cluster_dumps.kubernetes.values import Once, Tree, entries, text, under, whole

VOLCANO, KAI = "scheduling.volcano.sh", "scheduling.run.ai"
_KUEUE = "kueue.x-k8s.io/"
_COSCHEDULING = "scheduling.x-k8s.io", "scheduling.sigs.k8s.io"
_OLD = "pod-group.scheduling.sigs.k8s.io/"
_SUBGROUPS = "the topology of the subgroups of its pod group is not applied"


class Membership(NamedTuple):
    """What a pod's group asks for.

    Attributes:
        name: The group's name within its namespace, or "" for a pod in none.
        least: How many of its pods must run. None if the dump does not say.
        key: The node label whose value they must share, or "".
        queue: The group's queue in Volcano or KAI, after the group of that API.
        counts_done: Whether pods that have succeeded count towards `least`.
    """

    name: str = ""
    least: int | None = None
    key: str = ""
    queue: tuple[str, str] | None = None
    unchecked: tuple[str, ...] = ()
    counts_done: bool = False


_ALONE = Membership()


class Gangs:
    """The pod groups of a dump. `domain` gives a rule's word for a label, and `tiers` Volcano's labels."""

    def __init__(self, objects: Objects, domain: Callable[[str], str], tiers: dict[str | int, str]) -> None:
        self._objects, self._domain, self._tiers = objects, domain, tiers
        self._once = Once()
        self._done: Counter[tuple[str, str]] = Counter()
        for pod in objects.pods.values():
            if pod.phase == "Succeeded":
                try:
                    self._done[pod.namespace, self.membership(pod).name] += 1
                except InputError:
                    continue  # it holds nothing, and its group only waits for one more

    def gang(self, pod: Pod, group: Membership) -> Gang | None:
        """The gang that a pod starts with, if its group binds it to others."""
        if not group.name or pod.terminating or (group.least == 1 and not group.key):
            return None
        name, least = f"{pod.namespace}/{group.name}", group.least
        if least is None:
            words = (
                "Where the dump does not give the size of a pod group, all its pods start together or none"
            )
            self._objects.findings.note(words, name)
        elif group.counts_done:
            least = max(least - self._done[pod.namespace, group.name], 1)
        return self._once(Gang, name, least, self._domain(group.key) if group.key else None)

    def membership(self, pod: Pod) -> Membership:
        """The group that a pod names."""
        labels, annotations, namespace = pod.labels, pod.annotations, pod.namespace
        if name := text(under(pod.spec, "schedulingGroup"), "podGroupName"):
            return _by_policy(name, self._spec("scheduling.k8s.io", name, namespace))
        if reference := under(pod.spec, "workloadRef"):
            return self._of_workload(reference, namespace)
        if annotations:
            if name := text(annotations, "scheduling.k8s.io/group-name") or text(
                annotations, f"{VOLCANO}/group-name"
            ):
                return self._once(
                    self._of_volcano, name, namespace, text(annotations, f"{VOLCANO}/queue-name")
                )
            if name := text(annotations, "pod-group-name"):
                key = text(annotations, "kai.scheduler/topology-required-placement")
                return self._once(self._of_kai, name, namespace, key)
        for label in ("scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io", _OLD + "name"):
            if label in labels and (name := text(labels, label)):
                specs = [self._spec(group, name, namespace) for group in _COSCHEDULING]
                stated = [whole(spec, "minMember") or 1 for spec in specs if spec is not None]
                return Membership(name, stated[0] if stated else whole(labels, _OLD + "min-available"))
        return _of_kueue(pod) if annotations or f"{_KUEUE}pod-group-name" in labels else _ALONE

    def _spec(self, group: str, name: str, namespace: str) -> Tree | None:
        found = self._objects.get(f"PodGroup.{group}", name, namespace)
        return found.spec if found else None

    def _of_workload(self, reference: Tree, namespace: str) -> Membership:
        parts = [text(reference, key) for key in ("name", "podGroup", "podGroupReplicaKey")]
        workload: Object | None = self._objects.get("Workload.scheduling.k8s.io", parts[0], namespace)
        groups = entries(workload.spec, "podGroups") if workload else ()
        spec = next((each for each in groups if text(each, "name") == parts[1]), None)
        return _by_policy("/".join(filter(None, parts)), spec)

    def _of_volcano(self, name: str, namespace: str, queue: str) -> Membership:
        if (spec := self._spec(VOLCANO, name, namespace)) is None:
            return Membership(name, queue=(VOLCANO, queue) if queue else None, unchecked=_absent(VOLCANO))
        key, unchecked, topology = "", [], under(spec, "networkTopology")
        if topology and text(topology, "mode") != "soft":
            highest = whole(topology, "highestTierAllowed") or 1
            allowed = [tier for tier in self._tiers if isinstance(tier, int) and tier <= highest]
            tier = text(topology, "highestTierName") or max(allowed, default=None)
            if not (key := self._tiers.get(tier, "") if tier is not None else ""):
                unchecked.append("its pod group needs one part of the network; add `hypernodes` to the dump")
        policies = entries(spec, "subGroupPolicy")
        if any(each.get("networkTopology") for each in policies):
            unchecked.append(_SUBGROUPS)
        least = whole(spec, "minMember") or 1
        by_task = under(spec, "minTaskMember")
        if policies or len(by_task) > 1:  # with all its pods, each task has its own least too
            least = max(least, self._size(namespace, name))
        queue = text(spec, "queue") or queue
        return Membership(name, least, key, (VOLCANO, queue) if queue else None, tuple(unchecked), True)

    def _of_kai(self, name: str, namespace: str, key: str) -> Membership:
        if (spec := self._spec(KAI, name, namespace)) is None:
            return Membership(name, key=key, unchecked=_absent(KAI))
        subgroups = entries(spec, "subGroups")
        bound = any(under(each, "topologyConstraint").get("requiredTopologyLevel") for each in subgroups)
        least = max(whole(spec, "minMember") or 1, self._size(namespace, name) if subgroups else 1)
        key = text(under(spec, "topologyConstraint"), "requiredTopologyLevel") or key
        queue = text(spec, "queue")
        return Membership(name, least, key, (KAI, queue) if queue else None, (_SUBGROUPS,) if bound else ())

    def _size(self, namespace: str, name: str) -> int:
        return self._once(self._sizes)[namespace, name]

    def _sizes(self) -> Counter[tuple[str, str]]:
        keys = "scheduling.k8s.io/group-name", f"{VOLCANO}/group-name", "pod-group-name"
        pods = (pod for pod in self._objects.pods.values() if pod.phase != "Failed" and not pod.terminating)
        names = ((pod, {str(pod.annotations[key]) for key in keys if key in pod.annotations}) for pod in pods)
        return Counter((pod.namespace, name) for pod, own in names for name in own)


def _absent(group: str) -> tuple[str, ...]:
    return (f"its pod group may have a queue or a topology; add `podgroups.{group}` to the dump",)


def _by_policy(name: str, spec: Tree | None) -> Membership:
    """A group of Kubernetes' own. Under its policy `basic`, pods start singly."""
    if spec is None:
        return Membership(name)
    policy = under(spec, "schedulingPolicy") or under(spec, "policy")
    keys = [text(each, "key") for each in entries(under(spec, "schedulingConstraints"), "topology")]
    least = 1 if "basic" in policy else whole(under(policy, "gang"), "minCount")
    unchecked = ("only the first topology of its pod group is applied",) if keys[1:] else ()
    return Membership(name, least, keys[0] if keys else "", unchecked=unchecked)


def _of_kueue(pod: Pod) -> Membership:
    """A group of plain pods; or the pods of one set of a job, if they must share a domain."""
    annotations = pod.annotations
    key = text(annotations, f"{_KUEUE}podset-required-topology")
    sliced = any(each.startswith(f"{_KUEUE}podset-slice-required-topology") for each in annotations)
    unchecked = (_SUBGROUPS,) if sliced else ()
    if name := text(pod.labels, f"{_KUEUE}pod-group-name") or text(annotations, f"{_KUEUE}pod-group-name"):
        least = whole(annotations, f"{_KUEUE}pod-group-total-count")
        return Membership(name, least, key, unchecked=unchecked, counts_done=True)
    job = text(annotations, f"{_KUEUE}workload") or (pod.owner[1] if pod.owner else "")
    if key and job:
        part = text(annotations, f"{_KUEUE}podset-group-name") or text(pod.labels, f"{_KUEUE}podset")
        return Membership(f"{job}/{part}".rstrip("/"), None, key, unchecked=unchecked)
    return Membership(unchecked=unchecked)
