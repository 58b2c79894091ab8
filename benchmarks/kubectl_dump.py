"""A batch of `ruled_batches` as `kubectl get -o json` prints it, with the bulk that real objects have."""

import json
import uuid
from datetime import UTC, datetime, timedelta

from ruled_batches import PORT

HOSTNAME, NAMESPACE = "kubernetes.io/hostname", "default"
START = datetime(2025, 1, 1, tzinfo=UTC)
CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


def write_dump(path, cluster, requests):
    """Writes the nodes, the pods, their groups and the disruption budgets as one List."""
    pods = [(work.request, work.placements[0].node, work.pinned) for work in cluster.running]
    pods += [(request, None, False) for request in requests]
    gangs = dict.fromkeys(request.member_of for request, _, _ in pods if request.member_of)
    items = [
        *map(_node, cluster.nodes),
        *(_pod(*pod, (START + timedelta(seconds=age)).strftime("%FT%TZ")) for age, pod in enumerate(pods)),
        *map(_pod_group, gangs),
        *map(_budget, cluster.budgets),
    ]
    with path.open("w") as file:
        json.dump({"apiVersion": "v1", "items": items, "kind": "List"}, file, indent=4)
    return path


def _object(version, kind, name, metadata, **rest):
    known_by = {"name": name, "resourceVersion": "1", "uid": str(uuid.uuid5(uuid.NAMESPACE_OID, kind + name))}
    return {"apiVersion": version, "kind": kind, "metadata": known_by | metadata, **rest}


def _amounts(resources, devices):
    amounts = {"cpu": f"{int(1000 * resources['cpu'])}m", "memory": f"{resources['memory'] // 2**20}Mi"}
    return amounts | ({"nvidia.com/gpu": str(devices)} if devices else {})


def _node(node):
    labels = {**node.labels, HOSTNAME: node.name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    if node.model:
        labels["nvidia.com/gpu.product"] = node.model
    pairs = (taint.split("=") for taint in node.taints)
    spec = {"taints": [{"key": key, "value": value, "effect": "NoSchedule"} for key, value in pairs]}
    amounts = _amounts(node.resources, node.devices) | {"pods": str(node.resources["pods"])}
    status = {
        "allocatable": amounts,
        "capacity": amounts,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    spec |= {"unschedulable": True} if node.cordoned else {}
    return _object("v1", "Node", node.name, {"labels": labels}, spec=spec, status=status)


def _pod(request, node, pinned, created):
    app = request.labels["app"]
    metadata = {"namespace": NAMESPACE, "creationTimestamp": created, "labels": {"app": app}}
    if request.member_of:
        metadata["labels"]["scheduling.x-k8s.io/pod-group"] = request.member_of.name
    if not pinned:  # nothing would start a pod with no owner again
        owner = _object("apps/v1", "ReplicaSet", app, {})["metadata"]["uid"]
        metadata["ownerReferences"] = [
            {"apiVersion": "apps/v1", "controller": True, "kind": "ReplicaSet", "name": app, "uid": owner}
        ]
    spec = {
        "containers": [_container(request)],
        "dnsPolicy": "ClusterFirst",
        "preemptionPolicy": "PreemptLowerPriority",
        "priority": request.priority,
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "serviceAccountName": "default",
        "terminationGracePeriodSeconds": 30,
        "tolerations": list(map(_toleration, request.tolerates)),
        "volumes": [{"name": "settings", "configMap": {"defaultMode": 420, "name": app}}],
        **_rules(request),
        **({"nodeName": node} if node else {}),
    }
    status = _running(app, created) if node else {"phase": "Pending", "qosClass": "Burstable"}
    return _object("v1", "Pod", request.name, metadata, spec=spec, status=status)


def _container(request):
    amounts = _amounts(request.resources, sum(term.size for term in request.need))
    port = {"containerPort": 8080, "protocol": "TCP"}
    return {
        "name": "main",
        "image": f"registry.example/{request.labels['app']}:1.0",
        "imagePullPolicy": "IfNotPresent",
        "env": [{"name": name, "value": request.name} for name in ("INSTANCE", "LOG_NAME", "TRACE_NAME")],
        "ports": [port | ({"hostPort": int(request.labels[PORT])} if PORT in request.labels else {})],
        "resources": {"requests": amounts, "limits": {k: v for k, v in amounts.items() if k != "cpu"}},
        "terminationMessagePath": "/dev/termination-log",
        "volumeMounts": [{"mountPath": "/etc/settings", "name": "settings", "readOnly": True}],
    }


def _running(app, since):
    container = {"name": "main", "image": f"registry.example/{app}:1.0", "ready": True, "restartCount": 0}
    return {
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": since,
        "conditions": [
            {"lastProbeTime": None, "lastTransitionTime": since, "status": "True", "type": each}
            for each in CONDITIONS
        ],
        "containerStatuses": [container | {"state": {"running": {"startedAt": since}}}],
    }


def _toleration(text):
    key, _, value = text.partition("=")
    return {"key": key, "operator": "Equal", "value": value} if value else {"key": key, "operator": "Exists"}


def _rules(request):
    selector, expressions = {}, []
    for key, test in request.where.plain().items():
        if isinstance(test, dict):
            expressions.append({"key": key, "operator": "NotIn", "values": test["not"]})
        elif len(test) > 1:
            expressions.append({"key": key, "operator": "In", "values": test})
        else:
            selector[key] = test[0]
    shunned = [rule for rule in request.away_from if PORT not in rule.labels.plain()]
    required = {
        "nodeAffinity": expressions and {"nodeSelectorTerms": [{"matchExpressions": expressions}]},
        "podAffinity": [_term(rule.labels, rule.within) for rule in request.near],
        "podAntiAffinity": [_term(rule.labels, rule.within) for rule in shunned],
    }
    rules = {
        "nodeSelector": selector,
        "affinity": {
            kind: {"requiredDuringSchedulingIgnoredDuringExecution": terms}
            for kind, terms in required.items()
            if terms
        },
        "topologySpreadConstraints": [
            _term(rule.labels, rule.across) | {"maxSkew": rule.skew, "whenUnsatisfiable": "DoNotSchedule"}
            for rule in request.spread
        ],
    }
    return {key: value for key, value in rules.items() if value}


def _selector(labels):
    return {"matchLabels": {key: value for key, (value,) in labels.plain().items()}}


def _term(labels, within):
    return {"labelSelector": _selector(labels), "topologyKey": HOSTNAME if within == "node" else within}


def _pod_group(gang):
    version, spec = "scheduling.x-k8s.io/v1alpha1", {"minMember": gang.least}
    return _object(version, "PodGroup", gang.name, {"namespace": NAMESPACE}, spec=spec)


def _budget(budget):
    spec = {"maxUnavailable": budget.allowed, "selector": _selector(budget.labels)}
    rest = {"spec": spec, "status": {"disruptionsAllowed": budget.allowed}}
    return _object("policy/v1", "PodDisruptionBudget", budget.name, {"namespace": NAMESPACE}, **rest)
