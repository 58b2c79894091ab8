"""The objects of some outputs of kubectl, by kind and name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod, PodTrimmer
from cosa_lattice.formats.cluster_dumps.kubernetes.values import Tree, items, text, under
from cosa_lattice.formats.common.tree import LocatedDict, errors_at

# Several projects use these kinds, so the group of the API is part of the name.
_GROUPS = {
    "PodGroup": (
        "scheduling.k8s.io",
        "scheduling.x-k8s.io",
        "scheduling.sigs.k8s.io",
        "scheduling.volcano.sh",
        "scheduling.run.ai",
    ),
    "Queue": ("scheduling.volcano.sh", "scheduling.run.ai"),
    "Workload": ("scheduling.k8s.io",),
}
_NAMESPACED = {
    "PodGroup",
    "Workload",
    "LocalQueue",
    "ResourceQuota",
    "PodDisruptionBudget",
    "PersistentVolumeClaim",
    "ResourceClaim",
    "ResourceClaimTemplate",
}
_KINDS = _NAMESPACED | {
    "Node",
    "Namespace",
    "PriorityClass",
    "RuntimeClass",
    "PersistentVolume",
    "StorageClass",
    "ResourceSlice",
    "ClusterQueue",
    "Cohort",
    "Queue",
    "HyperNode",
}


@dataclass(frozen=True)
class Object:
    """Any object but a pod. `name` is `NAMESPACE/NAME` if its kind has namespaces."""

    kind: str
    name: str
    tree: Tree
    origin: Origin

    @property
    def namespace(self) -> str:
        """Its namespace, or ""."""
        return self.name.rpartition("/")[0]

    @property
    def spec(self) -> Tree:
        """Its `spec`."""
        return under(self.tree, "spec")


class Objects:
    """All objects of a dump. Of two with one kind and name, the later counts."""

    def __init__(self, documents: Sequence[LocatedDict], findings: Findings) -> None:
        self.findings = findings
        self.pods: dict[str, Pod] = {}
        self._others: defaultdict[str, dict[str, Object]] = defaultdict(dict)
        self._trimmer = PodTrimmer()
        self.has_empty_list = False
        for document in documents:
            self._add_document(document)

    def of_kind(self, kind: str) -> list[Object]:
        """The objects of a kind, such as `Node` or `Queue.scheduling.run.ai`."""
        return list(self._others[kind].values())

    def get(self, kind: str, name: str, namespace: str = "") -> Object | None:
        """One object, if the dump has it."""
        return self._others[kind].get(f"{namespace}/{name}" if namespace else name)

    @contextmanager
    def reading(self, item: Object, consequence: str = "is left out") -> Iterator[None]:
        """Turns a fault of an object into a warning that says what follows from it."""
        try:
            yield
        except InputError as error:
            self.findings.warn(f"a {item.kind} that cannot be read {consequence} ({error.message})", item)

    def _add_document(self, document: LocatedDict) -> None:
        with errors_at(document.origin):
            kind = text(document, "kind").removesuffix("List")
            version = text(document, "apiVersion")
            listed = items(document, "items") if "items" in document else [document]
        self.has_empty_list |= not listed and kind in ("", "Pod")
        for item in listed:
            origin = getattr(item, "origin", document.origin)
            try:
                self._add(item, kind, version, origin)
            except InputError as error:
                self.findings.remarks.warn(f"an item is left out: {error.message}", origin)

    def _add(self, item: object, kind: str, version: str, origin: Origin) -> None:
        if isinstance(item, dict):
            kind = text(item, "kind") or kind
            if kind != "Pod":
                self._add_other(item, kind, text(item, "apiVersion") or version, origin)
                return
            item = self._trimmer.pod(item, origin)
        if not isinstance(item, Pod):
            raise InputError("it is no object")
        if item.name in self.pods:
            self.findings.warn("of two objects with one name, the later is read", item)
        self.pods[item.name] = item

    def _add_other(self, item: Tree, kind: str, version: str, origin: Origin) -> None:
        metadata, group = under(item, "metadata"), version.rpartition("/")[0]
        if not (name := text(metadata, "name")):
            raise InputError("it has no name")
        if kind in _NAMESPACED:
            name = f"{text(metadata, 'namespace') or 'default'}/{name}"
        found, key = Object(kind, name, item, origin), f"{kind}.{group}" if kind in _GROUPS else kind
        if kind not in _KINDS or group not in _GROUPS.get(kind, (group,)):
            self.findings.warn(f"objects of kind {key.rstrip('.') or 'unknown'} are not read", found)
            return
        if name in self._others[key]:
            self.findings.warn("of two objects with one name, the later is read", found)
        self._others[key][name] = found
