"""What a namespace limits by labels: ResourceQuotas and PodDisruptionBudgets."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction

from cosa_lattice.allocation.batch.queues import DisruptionBudget, Queue
from cosa_lattice.allocation.batch.selector import Selector
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.kubernetes import marks, selectors
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Object, Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod
from cosa_lattice.formats.cluster_dumps.kubernetes.queues import limited
from cosa_lattice.formats.cluster_dumps.kubernetes.shares import Devices
from cosa_lattice.formats.cluster_dumps.kubernetes.values import (
    Amounts,
    Tree,
    amounts,
    entries,
    text,
    texts,
    under,
    whole,
)
from cosa_lattice.formats.common.spelling import excerpt

_SCOPES = {
    "Terminating": (marks.DEADLINE, True),
    "NotTerminating": (marks.DEADLINE, False),
    "BestEffort": (marks.BEST_EFFORT, True),
    "NotBestEffort": (marks.BEST_EFFORT, False),
    "CrossNamespacePodAffinity": (marks.CROSS_NAMESPACE, True),
}
_UNPREFIXED = ("cpu", "memory", "ephemeral-storage", "pods")


def resource_quotas(objects: Objects, devices: Devices) -> Iterator[Queue]:
    """A queue for each quota that limits what pods request."""
    for item in objects.of_kind("ResourceQuota"):
        with objects.reading(item):
            hard: Amounts = {}
            for key, each in amounts(under(item.spec, "hard")).items():
                if name := _resource(key):
                    hard[name] = min(each, hard.get(name, each))
                elif key.startswith("limits."):
                    words = (
                        "A quota on `limits` is left to the API server, which applies it when a pod is made"
                    )
                    objects.findings.note(words, item.name)
            if limit := limited(hard, item, devices, objects):
                labels = selectors.all_of([selectors.in_namespace(item.namespace), *_scopes(item.spec)])
                yield Queue(f"quota/{item.name}", limit=limit, labels=labels, origin=item.origin)


def _resource(key: str) -> str | None:
    """The resource of pods that a quota's key limits. Other keys count objects, or storage."""
    if key == "count/pods":
        return "pods"
    if key.startswith("requests.") and key != "requests.storage":
        return key.removeprefix("requests.")
    return key if key in _UNPREFIXED or key.startswith("hugepages-") else None


def _scopes(spec: Tree) -> Iterator[Selector]:
    listed: list[Tree] = [{"scopeName": each, "operator": "Exists"} for each in texts(spec, "scopes")]
    for scope in (*listed, *entries(under(spec, "scopeSelector"), "matchExpressions")):
        name = text(scope, "scopeName")
        if name == "PriorityClass":
            yield selectors.requirement(marks.PRIORITY_CLASS, scope)
        elif name in _SCOPES:
            label, exists = _SCOPES[name]
            yield Selector({label: {"exists": exists}})
        else:
            raise InputError(f"the scope {excerpt(name)} is unknown")


def disruption_budgets(objects: Objects) -> list[DisruptionBudget]:
    """The budgets of a dump. One whose selector cannot be read lets none of its namespace's pods stop."""
    found = []
    for item in objects.of_kind("PodDisruptionBudget"):
        labels, allowed = selectors.in_namespace(item.namespace), 0
        with objects.reading(item, "allows no disruption"):
            own = selectors.label_selector(item.spec, "selector")
            labels = selectors.all_of([labels, own])
            allowed = _allowed(item, own, objects)
        found.append(DisruptionBudget(item.name, labels, allowed, item.origin))
    return found


def _allowed(item: Object, selector: Selector, objects: Objects) -> int:
    """What the API server would allow. For a manifest, what the controller would work out."""
    status = under(item.tree, "status")
    if (stated := whole(status, "disruptionsAllowed")) is not None:
        generation = whole(under(item.tree, "metadata"), "generation") or 0
        is_stale = (whole(status, "observedGeneration") or 0) < generation
        return 0 if is_stale else min(max(stated, 0), len(objects.pods))
    pods = [pod for pod in objects.pods.values() if _is_covered(pod, item.namespace, selector)]
    healthy = sum(bool(pod.ready and pod.node and not pod.terminating) for pod in pods)
    if item.spec.get("maxUnavailable") is not None:
        wanted = len(pods) - _of_total(item.spec, "maxUnavailable", len(pods))
    else:
        wanted = _of_total(item.spec, "minAvailable", len(pods))
    return max(healthy - max(wanted, 0), 0)


def _is_covered(pod: Pod, namespace: str, selector: Selector) -> bool:
    return (
        pod.namespace == namespace
        and not pod.finished
        and selector.matches({key: str(each) for key, each in pod.labels.items()})
    )


def _of_total(spec: Tree, key: str, total: int) -> int:
    """A number, or a percentage of `total` that is rounded up."""
    value = text(spec, key)
    number = whole({key: value.removesuffix("%") or 0}, key) or 0
    return math.ceil(Fraction(number * total, 100)) if value.endswith("%") else number
