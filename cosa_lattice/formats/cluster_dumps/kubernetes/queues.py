"""The queues of Kueue, Volcano and KAI."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction

from cosa_lattice.allocation.batch.queues import DEVICES, Queue
from cosa_lattice.formats.cluster_dumps.kubernetes.gangs import KAI, VOLCANO, Membership
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Object, Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.pod_resources import added
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod
from cosa_lattice.formats.cluster_dumps.kubernetes.shares import OF_A_SHARE, Devices
from cosa_lattice.formats.cluster_dumps.kubernetes.values import (
    Amounts,
    Tree,
    amount,
    amounts,
    entries,
    text,
    under,
)

_KUEUE = "kueue.x-k8s.io"
_PREFIXES = {_KUEUE: "kueue", VOLCANO: "volcano", KAI: "kai"}
KINDS = {_KUEUE: "ClusterQueue", VOLCANO: f"Queue.{VOLCANO}", KAI: f"Queue.{KAI}"}
_KAI_UNITS: dict[str, tuple[str, int | Fraction]] = {
    "gpu": (DEVICES, 1),
    "cpu": ("cpu", Fraction(1, 1000)),
    "memory": ("memory", 10**6),
}


def limited(given: Amounts, item: Object, devices: Devices, objects: Objects) -> Amounts:
    """The amounts of a quota, under the names that work holds them by."""
    found: Amounts = {}
    for name, each in given.items():
        if name in OF_A_SHARE and name not in devices.resources(given):
            objects.findings.warn(f"a quota on {name} is not applied", item)
        elif not devices.stands_for(name):
            found[name] = each
        else:
            found[DEVICES] = found.get(DEVICES, 0) + each
    return found


@dataclass
class _Share:
    """What a ClusterQueue or a Cohort has of its own, over all flavors; and what it may borrow and lend."""

    item: Object | None = None
    parent: str = ""
    nominal: Amounts = field(default_factory=dict)
    borrows: Amounts = field(default_factory=dict)
    lends: Amounts = field(default_factory=dict)


class Queues:
    """The queues of a dump, and which of them each pod is in."""

    def __init__(self, objects: Objects, devices: Devices) -> None:
        self._objects, self._devices = objects, devices
        self._names: dict[tuple[str, str], str] = {}
        self._volcano_states: dict[str, str] = {}
        found = {_KUEUE: list(self._of_kueue()), VOLCANO: list(self._of_volcano()), KAI: list(self._of_kai())}
        self.queues: list[Queue] = []
        for system, queues in found.items():
            taken = set(self._names.values())
            for queue in queues:
                name = queue.name
                self._names[system, name] = f"{_PREFIXES[system]}/{name}" if name in taken else name
            parents = {queue.name: queue.parent for queue in queues}
            for queue in queues:
                parent = (
                    self._names[system, queue.parent] if queue.parent and _is_rooted(queue, parents) else None
                )
                if queue.parent and not parent and queue.parent != "root":  # Volcano's root limits nothing
                    objects.findings.warn("a queue's parent is not in the dump, or leads back to it", queue)
                self.queues.append(replace(queue, name=self._names[system, queue.name], parent=parent))
        self._closed = {
            self._names[VOLCANO, name]: state
            for name, state in self._volcano_states.items()
            if state not in ("", "Open")
        }

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of object that gave each queue, by the queue's name."""
        return {name: KINDS[system] for (system, _), name in self._names.items()}

    def of(self, pod: Pod, group: Membership) -> tuple[str | None, tuple[str, ...]]:
        """A pod's queue; and if the dump lacks it, the words that say so."""
        if local := _local_queue(pod):
            key, kinds = (_KUEUE, self._cluster_queue(pod, local)), "localqueues,clusterqueues"
        elif group.queue:
            key, kinds = group.queue, f"queues.{group.queue[0]}"
        elif name := text(pod.annotations, f"{VOLCANO}/queue-name"):  # its group is not made yet
            key, kinds = (VOLCANO, name), f"queues.{VOLCANO}"
        elif name := text(pod.labels, "kai.scheduler/queue"):
            key, kinds = (KAI, name), f"queues.{KAI}"
        else:
            return None, ()
        if key in self._names:
            return self._names[key], ()
        return None, (f"the limit of its queue is not known; add `{kinds}` to the dump",)

    def why_closed(self, queue: str | None) -> str | None:
        """Why a queue starts no pod, if it is one of Volcano's that is not open."""
        return f"its queue {queue} is {self._closed[queue].lower()}" if queue in self._closed else None

    def kueue_admits(self, pod: Pod) -> bool:
        """Whether a pod's ClusterQueue is in the dump, and neither of its queues is stopped."""
        local = _local_queue(pod)
        name = self._cluster_queue(pod, local)
        both = self._objects.get("LocalQueue", local, pod.namespace), self._objects.get("ClusterQueue", name)
        is_stopped = any(text(each.spec, "stopPolicy") not in ("", "None") for each in both if each)
        return bool(local) and (_KUEUE, name) in self._names and not is_stopped

    def _cluster_queue(self, pod: Pod, local: str) -> str:
        found = self._objects.get("LocalQueue", local, pod.namespace)
        return text(found.spec, "clusterQueue") if found else text(pod.labels, f"{_KUEUE}/cluster-queue-name")

    def _limited(self, given: Amounts, item: Object) -> Amounts:
        return limited(given, item, self._devices, self._objects)

    def _of_kueue(self) -> Iterator[Queue]:
        shares: dict[str, _Share] = {}
        for item in (*self._objects.of_kind("ClusterQueue"), *self._objects.of_kind("Cohort")):
            with self._objects.reading(item):
                shares[f"cohort/{item.name}" if item.kind == "Cohort" else item.name] = self._share(item)
        children = defaultdict(list)
        for name, share in list(shares.items()):
            children[share.parent].append(name)
            if share.parent:
                shares.setdefault(share.parent, _Share())  # a cohort needs no object of its own

        def total(name: str, above: frozenset[str] = frozenset()) -> Amounts:
            found = shares[name].nominal
            for child in children[name] if name not in above else ():
                found = added(found, total(child, above | {name}))
            return found

        totals = {name: total(name) for name in shares}
        for name, share in shares.items():
            own = totals[name]
            limit = {key: own[key] + each for key, each in share.borrows.items()} if share.parent else own
            if share.parent and not shares[share.parent].parent:
                for key in own:  # what the others do not lend is out of its reach
                    others = (shares[each] for each in children[share.parent] if each != name)
                    if kept := sum(
                        each.nominal[key] - each.lends[key] for each in others if key in each.lends
                    ):
                        reach = totals[share.parent][key] - kept
                        limit[key] = min(limit.get(key, reach), reach)
            quota = {} if name.startswith("cohort/") else own
            origin = share.item.origin if share.item else None
            yield Queue(name, quota, limit, share.parent or None, origin=origin)

    def _share(self, item: Object) -> _Share:
        spec = item.spec
        cohort = (
            text(spec, "cohortName")
            or text(spec, "cohort")
            or text(spec, "parentName")
            or text(spec, "parent")
        )
        quotas: defaultdict[str, list[Tree]] = defaultdict(list)
        for group in entries(spec, "resourceGroups"):
            for flavor in entries(group, "flavors"):
                for each in entries(flavor, "resources"):
                    quotas[text(each, "name")].append(each)
        if any(len(each) > 1 for each in quotas.values()):
            self._objects.findings.note("The quotas of Kueue's flavors are added up", item.name)

        def summed(key: str) -> Amounts:
            stated = {name: all_ for name, all_ in quotas.items() if all(key in each for each in all_)}
            return {name: sum(amount(each, key) for each in all_) for name, all_ in stated.items()}

        nominal = dict.fromkeys(quotas, 0) | summed("nominalQuota")
        lends = {name: min(each, nominal[name]) for name, each in summed("lendingLimit").items()}
        parts = (self._limited(each, item) for each in (nominal, summed("borrowingLimit"), lends))
        return _Share(item, cohort and f"cohort/{cohort}", *parts)

    def _of_volcano(self) -> Iterator[Queue]:
        for item in self._objects.of_kind(f"Queue.{VOLCANO}"):
            with self._objects.reading(item):
                spec = item.spec
                quota = amounts(under(spec, "guarantee", "resource")) | amounts(under(spec, "deserved"))
                quota, limit = (
                    self._limited(quota, item),
                    self._limited(amounts(under(spec, "capability")), item),
                )
                state = text(under(item.tree, "status"), "state")
                yield Queue(item.name, quota, limit, text(spec, "parent") or None, origin=item.origin)
                self._volcano_states[item.name] = state

    def _of_kai(self) -> Iterator[Queue]:
        for item in self._objects.of_kind(f"Queue.{KAI}"):
            with self._objects.reading(item):
                quota: Amounts = {}
                limit: Amounts = {}
                for key, (name, unit) in _KAI_UNITS.items():
                    if given := under(item.spec, "resources", key):
                        # In KAI, -1 is no bound. With no limit, a queue gets nothing beyond its quota.
                        stated = {"quota": given.get("quota") or 0}
                        stated["limit"] = given.get("limit") or stated["quota"]
                        for found, what in (quota, "quota"), (limit, "limit"):
                            if stated[what] != -1:
                                found[name] = amount(stated, what) * unit
                yield Queue(
                    item.name, quota, limit, text(item.spec, "parentQueue") or None, origin=item.origin
                )


def _local_queue(pod: Pod) -> str:
    return text(pod.labels, f"{_KUEUE}/queue-name") or text(pod.labels, f"{_KUEUE}/local-queue-name")


def _is_rooted(queue: Queue, parents: dict[str, str | None]) -> bool:
    """Whether its parent is known, and it is not its own ancestor."""
    name = queue.parent
    for _ in parents:
        if name is None or name == queue.name:
            break
        name = parents.get(name)
    return queue.parent in parents and name != queue.name
