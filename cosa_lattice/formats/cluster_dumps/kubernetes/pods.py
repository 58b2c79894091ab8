"""Pods, cut down to what decides their place. Equal parts of different pods become one object."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.kubernetes.values import Tree, entries, text, under

T = TypeVar("T")

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PLAIN_FIELDS = (
    "nodeSelector",
    "tolerations",
    "topologySpreadConstraints",
    "schedulingGates",
    "schedulingGroup",
    "workloadRef",
    "priority",
    "priorityClassName",
    "preemptionPolicy",
    "runtimeClassName",
    "schedulerName",
    "activeDeadlineSeconds",
)
_ANNOTATIONS = (
    "gpu-fraction",
    "gpu-memory",
    "pod-group-name",
    "kai.scheduler/topology-required-placement",
    "kubernetes.io/config.mirror",
    "kueue.x-k8s.io/",
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/",
    "hami.io/vgpu-devices-allocated",
    "volcano.sh/vgpu-ids-new",
    "nvidia.com/use-gputype",
    "nvidia.com/nouse-gputype",
)


@dataclass(slots=True)
class Pod:
    """What a pod says of where it may run, and of what it holds.

    Attributes:
        name: `NAMESPACE/NAME`.
        owner: The kind and the name of its controller, if it has one.
        spec: Its rules. Each affinity is its required part, and `ports` are its host ports.
        sizes: Its containers and overhead, with nothing but their resources.
        volumes: The names of its PersistentVolumeClaims.
        claims: For each claim to devices, the name of its ResourceClaim and of its template, or "".
        fault: Why some of it could not be read.
    """

    name: str
    origin: Origin
    namespace: str = "default"
    uid: str = ""
    created: str = ""
    node: str = ""
    nominated: str = ""
    phase: str = ""
    terminating: bool = False
    ready: bool = False
    owner: tuple[str, str] | None = None
    labels: Tree = field(default_factory=dict)
    annotations: Tree = field(default_factory=dict)
    spec: Tree = field(default_factory=dict)
    sizes: Tree = field(default_factory=dict)
    volumes: tuple[str, ...] = ()
    claims: tuple[tuple[str, str], ...] = ()
    fault: str = ""

    @property
    def finished(self) -> bool:
        """Whether all its containers have ended for good."""
        return self.phase in ("Succeeded", "Failed")

    @property
    def belongs_to_node(self) -> bool:
        """Whether it is a DaemonSet's pod or a mirror pod, which would start again on no other node."""
        kind = self.owner[0] if self.owner else None
        return kind in ("DaemonSet", "Node") or "kubernetes.io/config.mirror" in self.annotations


class PodTrimmer:
    """Makes pods from kubectl's items, and remembers their parts to share them."""

    def __init__(self) -> None:
        self._parts: dict[str, Any] = {}

    def pod(self, item: Tree, origin: Origin) -> Pod:
        """The pod of one item. Raises InputError only if it has no name."""
        metadata = under(item, "metadata")
        name, namespace = text(metadata, "name"), text(metadata, "namespace")
        if not name:
            raise InputError("it has no name")
        pod = Pod(f"{namespace}/{name}" if namespace else name, origin, sys.intern(namespace or "default"))
        # Each step stands alone, so that a fault in one leaves it known where the pod runs.
        for step in (self._place, self._status, self._metadata, self._rules, self._sizes, self._claims):
            try:
                step(pod, item)
            except InputError as error:
                pod.fault = pod.fault or error.message
        return pod

    def _shared(self, part: T) -> T:
        return self._parts.setdefault(repr(part), part) if isinstance(part, dict | list | str) else part

    def _place(self, pod: Pod, item: Tree) -> None:
        pod.node = sys.intern(text(under(item, "spec"), "nodeName"))

    def _status(self, pod: Pod, item: Tree) -> None:
        status = under(item, "status")
        pod.phase, pod.nominated = sys.intern(text(status, "phase")), text(status, "nominatedNodeName")
        ready = [each.get("status") for each in entries(status, "conditions") if each.get("type") == "Ready"]
        pod.ready = ready[0] in ("True", True) if ready else pod.phase in ("Running", "")

    def _metadata(self, pod: Pod, item: Tree) -> None:
        metadata = item["metadata"]
        pod.uid, pod.created = text(metadata, "uid"), str(metadata.get("creationTimestamp") or "")
        pod.terminating = bool(metadata.get("deletionTimestamp"))
        pod.labels = self._shared(under(metadata, "labels"))
        annotations = under(metadata, "annotations").items()
        pod.annotations = self._shared(
            {key: each for key, each in annotations if key.startswith(_ANNOTATIONS)}
        )
        for owner in entries(metadata, "ownerReferences"):
            if owner.get("controller", True):
                pod.owner = sys.intern(text(owner, "kind")), sys.intern(text(owner, "name"))
                if owner.get("controller"):
                    break

    def _rules(self, pod: Pod, item: Tree) -> None:
        spec = under(item, "spec")
        rules = pod.spec = {
            key: self._shared(spec[key]) for key in _PLAIN_FIELDS if spec.get(key) is not None
        }
        for kind in ("podAntiAffinity", "podAffinity", "nodeAffinity") if "affinity" in spec else ():
            if (required := under(spec, "affinity", kind).get(REQUIRED)) is not None:
                rules[kind] = self._shared(required)
        if ports := list(_host_ports(spec)):
            rules["ports"] = self._shared(ports)

    def _sizes(self, pod: Pod, item: Tree) -> None:
        spec, status = under(item, "spec"), under(item, "status")
        sizes = {key: spec[key] for key in ("resources", "overhead") if key in spec}
        for key, of_status in (
            ("containers", "containerStatuses"),
            ("initContainers", "initContainerStatuses"),
        ):
            if containers := entries(spec, key):
                statuses = {str(each.get("name")): each for each in entries(status, of_status)}
                sizes[key] = [_container(each, statuses.get(str(each.get("name")))) for each in containers]
        if held := _held(status):
            sizes["held"] = held
        reasons = (each.get("reason") for each in entries(status, "conditions"))
        if status.get("resize") == "Infeasible" or "Infeasible" in reasons:
            sizes["infeasible"] = True
        pod.sizes = self._shared(sizes)

    def _claims(self, pod: Pod, item: Tree) -> None:
        spec = under(item, "spec")
        pod.volumes = tuple(
            f"{pod.name.rpartition('/')[2]}-{text(volume, 'name')}"
            if "ephemeral" in volume
            else text(under(volume, "persistentVolumeClaim"), "claimName")
            for volume in entries(spec, "volumes")
            if "ephemeral" in volume or "persistentVolumeClaim" in volume
        )
        if "resourceClaims" in spec:
            statuses = entries(under(item, "status"), "resourceClaimStatuses")
            made = {text(each, "name"): text(each, "resourceClaimName") for each in statuses}
            claims = []
            for claim in entries(spec, "resourceClaims"):
                source = under(claim, "source") or claim  # where it stood before Kubernetes 1.31
                name = text(source, "resourceClaimName") or made.get(text(claim, "name"), "")
                claims.append((name, text(source, "resourceClaimTemplateName")))
            pod.claims = tuple(claims)


def _container(container: Tree, status: Tree | None) -> dict[str, Any]:
    size: dict[str, Any] = {"resources": under(container, "resources")}
    if container.get("restartPolicy") == "Always":
        size["sidecar"] = True
    if status and (held := _held(status)) and any(each != size["resources"].get("requests") for each in held):
        size["held"] = held
    return size


def _held(status: Tree) -> list[Tree]:
    """What the kubelet has set aside and what it has applied, which a resize makes differ from the spec."""
    both = under(status, "allocatedResources"), under(status, "resources", "requests")
    return [each for each in both if each]


def _host_ports(spec: Tree) -> Iterator[dict[str, Any]]:
    sidecars = [each for each in entries(spec, "initContainers") if each.get("restartPolicy") == "Always"]
    for container in (*entries(spec, "containers"), *sidecars):
        for port in entries(container, "ports"):
            if number := port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort")):
                yield {"port": number, "protocol": port.get("protocol"), "address": port.get("hostIP")}
