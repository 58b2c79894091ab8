"""One seeded cluster: our plan, what the real scheduler accepts of it, and what that scheduler does alone."""

import copy
import time
from collections import Counter
from dataclasses import dataclass

from clusters import kube_clusters
from clusters.kube_order import starting_order
from clusters.kube_servers import address_of, wait_for

import cosa_lattice

QUIET_SECONDS = 2.5
"""The scheduler has finished once it has bound nothing for this long. It retries a pod within two seconds."""


@dataclass
class Trial:
    """`ours` and `alone` count the placed pods at each priority, highest first."""

    pods: int
    plan: cosa_lattice.Plan
    ours: list
    alone: list
    rejected: dict


def install(plane, objects):
    plane.clear()
    for item in (*objects.others, *objects.nodes, *objects.running, *objects.waiting):
        plane.create(item)
    for pod in objects.terminating:
        plane.delete(pod, grace=3600)  # with no kubelet, it never ends


def trial(plane, seed):
    objects = kube_clusters.cluster(seed)
    install(plane, objects)
    plan = cosa_lattice.allocate(plane.dump(plane.folder / f"dump-{seed}.json"), time_limit=60)
    waiting = {_name(pod): pod for pod in objects.waiting}
    bound = _scheduled_alone(plane, waiting)
    for pod in objects.waiting:
        plane.delete(pod)
    rejected = rejections(plane, objects, starting_order(plan))
    priorities = {each.name: each.request.priority for each in plan.requests}

    def by_priority(names):
        counts = Counter(priorities[name] for name in names)
        return [counts[each] for each in sorted(set(priorities.values()), reverse=True)]

    served = [each.name for each in plan.requests if each.served]
    return Trial(len(waiting), plan, by_priority(served), by_priority(bound), rejected)


def _name(pod):
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _verdict(pod):
    """`bound`, or the scheduler's reason for not binding it, or None while it has not said."""
    if pod["spec"].get("nodeName"):
        return "bound"
    conditions = pod["status"].get("conditions", ())
    return next((each["message"] for each in conditions if each["type"] == "PodScheduled"), None)


def _scheduled_alone(plane, waiting):
    def verdicts():
        time.sleep(0.2)
        return {name: _verdict(pod) for name, pod in plane.pods().items() if name in waiting}

    with plane.scheduler():
        wait_for(lambda: all(verdicts().values()), "a verdict on every pod")
        earlier = None
        while (bound := [name for name, each in verdicts().items() if each == "bound"]) != earlier:
            earlier = bound
            time.sleep(QUIET_SECONDS)
    return bound


def rejections(plane, objects, placements):
    """Makes each pod in turn, tied to its node, and returns the reason for each that is turned down."""
    waiting, rejected = {_name(pod): pod for pod in objects.waiting}, {}
    for node in objects.nodes:
        own = {_own_resource(node["metadata"]["name"]): "1000"}
        plane.set_status(node, {"allocatable": own, "capacity": own})
    with plane.scheduler():
        for name, node in placements:
            pod = _tied(waiting[name], node)
            plane.create(pod)
            verdict = wait_for(
                lambda pod=pod: _verdict(plane.call("GET", address_of(pod))), f"a verdict on {name}"
            )
            if verdict != "bound":
                rejected[name] = f"on {node}: {verdict}"
                plane.delete(pod)
    return rejected


def _own_resource(node):
    return f"only.example.com/{node}"


def _tied(pod, node):
    """The pod with all its rules, and one more that only its node passes.

    That is a selector of the hostname, unless the pod has a spread. A selector would then leave the spread
    one node to count, so such a pod asks for a resource that only its node has, which no spread looks at.
    """
    tied = copy.deepcopy(pod)
    spec = tied["spec"]
    if "topologySpreadConstraints" in spec:
        spec["containers"].append(kube_clusters.container("tie", **{_own_resource(node): "1"}))
    else:
        spec["nodeSelector"] = spec.get("nodeSelector", {}) | {kube_clusters.HOSTNAME: node}
    return tied
