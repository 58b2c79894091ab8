"""Where a pod's persistent volumes let it run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from cosa_lattice.allocation.batch.selector import EVERYTHING, Selector
from cosa_lattice.allocation.node.node import NODE
from cosa_lattice.formats.cluster_dumps.kubernetes import selectors
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Object, Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod
from cosa_lattice.formats.cluster_dumps.kubernetes.values import Tree, entries, text, texts, under

_ZONE_LABELS = {
    f"{prefix}/{level}": f"topology.kubernetes.io/{level}"
    for prefix in ("topology.kubernetes.io", "failure-domain.beta.kubernetes.io")
    for level in ("zone", "region")
}


class Verdict(NamedTuple):
    """What one volume or claim says of a pod's place. `blocked` and `unchecked` are reasons, or ""."""

    where: Selector = EVERYTHING
    blocked: str = ""
    unchecked: str = ""


class Volumes:
    """The claims and volumes of a dump."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._verdicts: dict[tuple[str, str], Verdict] = {}
        self._users: dict[tuple[str, str], Pod] = {}
        live = (pod for pod in objects.pods.values() if pod.volumes and not pod.finished)
        for pod in sorted(live, key=lambda pod: (not pod.node, pod.terminating, pod.created)):
            for name in pod.volumes:
                self._users.setdefault((pod.namespace, name), pod)

    def verdicts(self, pod: Pod) -> Iterator[Verdict]:
        """The verdict of each of a pod's volumes."""
        for name in pod.volumes:
            key = pod.namespace, name
            if not (claim := self._objects.get("PersistentVolumeClaim", name, pod.namespace)):
                yield Verdict(unchecked="a volume may tie it to some nodes; add `pvc,pv` to the dump")
                continue
            if key not in self._verdicts:
                self._verdicts[key] = self._verdict(claim)
            yield self._verdicts[key]
            if "ReadWriteOncePod" in texts(claim.spec, "accessModes") and self._users[key] is not pod:
                yield Verdict(blocked=f"its claim {name} serves one pod, and {self._users[key].name} has it")

    def _verdict(self, claim: Object) -> Verdict:
        if under(claim.tree, "metadata").get("deletionTimestamp"):
            return Verdict(blocked=f"its claim {claim.name} is being deleted")
        if text(under(claim.tree, "status"), "phase") == "Lost":
            return Verdict(blocked=f"its claim {claim.name} has lost its volume")
        if not (name := text(claim.spec, "volumeName")):
            return self._unbound(claim)
        if not (volume := self._objects.get("PersistentVolume", name)):
            return Verdict(unchecked="a volume may tie it to some nodes; add `pv` to the dump")
        required = under(volume.spec, "nodeAffinity", "required")
        affinity = selectors.node_terms(required) if required else EVERYTHING
        return Verdict(selectors.all_of([affinity, _zones(under(volume.tree, "metadata", "labels"))]))

    def _unbound(self, claim: Object) -> Verdict:
        name = text(claim.spec, "storageClassName")
        storage = self._objects.get("StorageClass", name)
        if name and not storage:
            return Verdict(unchecked="one of its claims has no volume yet; add `storageclasses` to the dump")
        if not storage or text(storage.tree, "volumeBindingMode") != "WaitForFirstConsumer":
            return Verdict(blocked=f"its claim {claim.name} has no volume yet")
        allowed = [
            {
                selectors.node_label(text(each, "key")): texts(each, "values")
                for each in entries(term, "matchLabelExpressions")
            }
            for term in entries(storage.tree, "allowedTopologies")
        ]
        chosen = text(under(claim.tree, "metadata", "annotations"), "volume.kubernetes.io/selected-node")
        return Verdict(
            Selector({NODE: chosen} if chosen else allowed or None),
            unchecked="one of its volumes is made only when kube-scheduler picks its node",
        )


def _zones(labels: Tree) -> Selector:
    """Older volumes give their zones as labels, joined by `__`. A node with no such label passes."""
    parts = []
    for label, current in _ZONE_LABELS.items():
        if zones := text(labels, label):
            passing = [{label: zones.split("__")}, {each: {"exists": False} for each in _ZONE_LABELS}]
            if label != current:
                passing.append({label: {"exists": False}, current: zones.split("__")})
            parts.append(Selector(passing))
    return selectors.all_of(parts)
