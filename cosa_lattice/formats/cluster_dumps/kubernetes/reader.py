"""The output of `kubectl get nodes -o json` and `kubectl get pods -A -o json`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.terms import Group, Need
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.dump import Dump
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.quantities import quantity
from cosa_lattice.formats.common.remarks import FULL_BY_DEFAULT, Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList, errors_at

_DEVICE_RESOURCES = (
    "nvidia.com/gpu",
    "amd.com/gpu",
    "habana.ai/gaudi",
    "google.com/tpu",
    "gpu.intel.com/i915",
)
_MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
)
_POD_RULES = (
    "affinity",
    "topologySpreadConstraints",
    "schedulingGates",
    "resourceClaims",
    "runtimeClassName",
)

_Amounts = dict[str, Fraction]


def _under(fields: Fields, *keys: str) -> Fields:
    """The keys nested under `keys`, or none."""
    for key in keys:
        fields = Fields(fields.mapping(key, LocatedDict((), fields.origin)), fields.what, fields.origin)
    return fields


def _entries(fields: Fields, key: str) -> Iterator[Fields]:
    for entry, origin in fields.sequence(key, LocatedList((), fields.origin)).located():
        yield Fields(entry, fields.what, origin)


def _own_requests(container: Fields) -> _Amounts:
    resources = _under(container, "resources")
    return resources.each("limits", quantity) | resources.each("requests", quantity)


def _added(first: _Amounts, second: _Amounts) -> _Amounts:
    return first | {name: first.get(name, 0) + amount for name, amount in second.items()}


def _effective_requests(spec: Fields) -> _Amounts:
    """What the scheduler reserves: the larger of the start-up and running phases, plus the overhead."""
    lasting: _Amounts = {}
    phases = []
    for container in _entries(spec, "initContainers"):
        phases.append(_added(lasting, _own_requests(container)))
        if container.text("restartPolicy", None) == "Always":  # a sidecar
            lasting = phases[-1]
    for container in _entries(spec, "containers"):
        lasting = _added(lasting, _own_requests(container))
    peak = {
        name: max(phase.get(name, 0) for phase in [lasting, *phases])
        for p in [lasting, *phases]
        for name in p
    }
    pod_level = _under(spec, "resources")
    whole = pod_level.each("limits", quantity) | peak | pod_level.each("requests", quantity)
    return _added({name: Fraction(amount) for name, amount in whole.items()}, spec.each("overhead", quantity))


def _device_count(amounts: _Amounts, what: str, origin: Origin) -> int:
    total = sum(amounts.get(name, 0) for name in _DEVICE_RESOURCES)
    if total != int(total):
        raise InputError(f"{what} has {float(total):g} GPUs; Kubernetes counts them whole", origin)
    return int(total)


class KubectlDump:
    """The nodes and pods of some kubectl outputs."""

    def __init__(self, documents: Sequence[LocatedDict], remarks: Remarks) -> None:
        self._remarks = remarks
        self._left_out: defaultdict[str, list[tuple[str, Origin]]] = defaultdict(list)
        self._objects: dict[str, list[Fields]] = {"Node": [], "Pod": []}
        for document in documents:
            self._sort(Fields(document, "the output of kubectl", document.origin))
        self._amounts = [
            _under(node, "status").each("allocatable", quantity) for node in self._objects["Node"]
        ]
        self._vendors = {name for amounts in self._amounts for name in _DEVICE_RESOURCES if amounts.get(name)}

    def _sort(self, document: Fields) -> None:
        kind_of_list = document.text("kind", "").removesuffix("List")
        for item in _entries(document, "items") if "items" in document.entries else [document]:
            kind, metadata = item.text("kind", kind_of_list), _under(item, "metadata")
            name = metadata.text("name")
            if kind == "Pod" and "namespace" in metadata:
                name = f"{metadata.text('namespace')}/{name}"
            if kind in self._objects:
                self._objects[kind].append(Fields(item.entries, name, item.origin))
            else:
                self._left_out[f"objects of kind {kind or 'unknown'} are not read"].append(
                    (name, item.origin)
                )

    def _leave_out(self, why: str, item: Fields) -> None:
        self._left_out[why].append((item.what, item.origin))

    def _resources(self, amounts: _Amounts) -> _Amounts:
        """Devices also count as a resource where that keeps one vendor's pods off another's nodes."""
        dropped = [name for name in _DEVICE_RESOURCES if self._vendors <= {name}]
        return {name: amount for name, amount in amounts.items() if amount and name not in dropped}

    def nodes(self) -> Iterator[Node]:
        """The nodes that are ready and not cordoned."""
        for node, amounts in zip(self._objects["Node"], self._amounts, strict=True):
            spec, conditions = _under(node, "spec"), _entries(_under(node, "status"), "conditions")
            ready = all(each.text("status") == "True" for each in conditions if each.text("type") == "Ready")
            if not ready or spec.flag("unschedulable", False):
                self._leave_out("nodes that are cordoned or not ready are left out", node)
                continue
            if any(taint.text("effect", "") != "PreferNoSchedule" for taint in _entries(spec, "taints")):
                self._leave_out("taints and tolerations are not applied", node)
            labels = _under(node, "metadata").each("labels", str)
            devices = _device_count(amounts, node.what, node.origin)
            if devices > 1:
                self._remarks.note(FULL_BY_DEFAULT)
            model = next((labels[label] for label in _MODEL_LABELS if labels.get(label)), None)
            resources = self._resources(amounts)
            with errors_at(node.origin):
                yield Node(node.what, devices, model, resources=resources, labels=labels, origin=node.origin)

    def pods(self, nodes: Sequence[Node]) -> tuple[list[Work], list[Request]]:
        """The pods bound to `nodes` as running work, and the unbound ones as requests."""
        names = {node.name for node in nodes}
        slot = {"pods": Fraction(1)} if nodes and all("pods" in node.resources for node in nodes) else {}
        running, requests = [], []
        for pod in self._objects["Pod"]:
            if _under(pod, "status").text("phase", None) in ("Succeeded", "Failed"):
                self._remarks.note("Pods that have finished hold nothing, and are left out.")
                continue
            spec = _under(pod, "spec")
            amounts = _effective_requests(spec) | slot
            node = spec.text("nodeName", None) if spec.entries.get("nodeName") else None
            with errors_at(pod.origin):
                if node is None:
                    requests.append(self._request(pod, spec, amounts))
                elif node in names:
                    if "podAntiAffinity" in _under(spec, "affinity"):
                        self._leave_out("the podAntiAffinity of running pods is not applied", pod)
                    placement = Placement(node, resources=self._resources(amounts))
                    running.append(Work(pod.what, (placement,), _need(pod, amounts), pod.origin))
                else:
                    self._leave_out("pods on nodes that are not in the cluster are left out", pod)
        self._warn()
        return running, requests

    def _request(self, pod: Fields, spec: Fields, amounts: _Amounts) -> Request:
        selector, resources = spec.each("nodeSelector", str), self._resources(amounts)
        label = next((label for label in _MODEL_LABELS if label in selector), None)
        need = _need(pod, amounts)
        if label and need:
            need = _need(pod, amounts, (selector.pop(label),))
        for rule in _unapplied_rules(pod, spec, bool(selector)):
            self._leave_out(f"the placement rule {rule} is not applied", pod)
        return Request(pod.what, need, resources, spec.integer("priority", 0), origin=pod.origin)

    def _warn(self) -> None:
        for why, items in self._left_out.items():
            self._remarks.warn(f"{why}: {first_few([name for name, _ in items])}", items[0][1])


def _need(pod: Fields, amounts: _Amounts, models: tuple[str, ...] = ()) -> Need:
    devices = _device_count(amounts, pod.what, pod.origin)
    return (Group(devices, models=models),) if devices else ()


def _unapplied_rules(pod: Fields, spec: Fields, has_selector: bool) -> Iterator[str]:
    if has_selector:
        yield "nodeSelector"
    for rule in _POD_RULES:
        if spec.entries.get(rule):
            yield f"{rule} ({', '.join(spec.mapping(rule))})" if rule == "affinity" else rule
    tolerated = (each.entries.get("key") for each in _entries(spec, "tolerations"))
    if any(not str(key).startswith("node.kubernetes.io/") for key in tolerated):  # every pod has those
        yield "tolerations"
    if any("hostPort" in port for each in _entries(spec, "containers") for port in _entries(each, "ports")):
        yield "hostPort"
    if any("persistentVolumeClaim" in volume for volume in _entries(spec, "volumes")):
        yield "persistentVolumeClaim"
    if (scheduler := spec.text("schedulerName", "default-scheduler")) != "default-scheduler":
        yield f"schedulerName {scheduler}"
    marks = [*_under(pod, "metadata", "labels").entries, *_under(pod, "metadata", "annotations").entries]
    yield from (mark for mark in marks if mark.endswith(("pod-group", "pod-group-name", "/group-name")))


def read(documents: Sequence[LocatedDict], known_nodes: Sequence[Node], remarks: Remarks) -> Dump:
    """The cluster and the waiting pods of some outputs of kubectl."""
    dump = KubectlDump(documents, remarks)
    nodes = list(dump.nodes())
    return Dump(nodes, *dump.pods([*known_nodes, *nodes]))
