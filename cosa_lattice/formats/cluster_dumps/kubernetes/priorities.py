"""The priority of each pod."""

from __future__ import annotations

from cosa_lattice.allocation.batch.request import HIGHEST_PRIORITY
from cosa_lattice.allocation.node.quantity import check_whole
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod
from cosa_lattice.formats.cluster_dumps.kubernetes.values import text, whole

_BUILT_IN = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class Priorities:
    """The PriorityClasses of a dump. Only a manifest needs them: the API server fills in the value."""

    def __init__(self, objects: Objects) -> None:
        self._findings = objects.findings
        self._classes = {name: (value, "") for name, value in _BUILT_IN.items()}
        for item in objects.of_kind("PriorityClass"):
            with objects.reading(item):
                found = whole(item.tree, "value") or 0, text(item.tree, "preemptionPolicy")
                self._classes[item.name] = found
                if item.tree.get("globalDefault") is True:
                    self._classes[""] = min(found, self._classes.get("", found))

    def of(self, pod: Pod) -> int:
        """A pod's priority."""
        name, priority = text(pod.spec, "priorityClassName"), whole(pod.spec, "priority")
        value, _ = self._classes.get(name, (0, ""))
        if priority is None:
            priority = value
            if name and name not in self._classes:
                words = "with no `priorityclasses` in the dump, the priority of these pods is taken as 0"
                self._findings.warn(words, pod)
        check_whole(priority, -HIGHEST_PRIORITY, HIGHEST_PRIORITY, "its priority")
        return priority

    def never_preempts(self, pod: Pod) -> bool:
        """Whether its `preemptionPolicy`, or else that of its class, is Never."""
        _, policy = self._classes.get(text(pod.spec, "priorityClassName"), (0, ""))
        return (text(pod.spec, "preemptionPolicy") or policy) == "Never"
