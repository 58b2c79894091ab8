"""Seeded clusters that mix every rule that kube-scheduler filters by, as objects for the API server."""

import copy
import random
from dataclasses import dataclass, field

GPU = "nvidia.com/gpu"
HOSTNAME, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/rack"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NAMESPACES = {"speech": "research", "vision": "research", "shop": "product"}
APPS = 14


@dataclass
class Objects:
    others: list = field(default_factory=list)
    nodes: list = field(default_factory=list)
    running: list = field(default_factory=list)
    terminating: list = field(default_factory=list)
    waiting: list = field(default_factory=list)


def item(kind, name, namespace=None, version="v1", labels=None, **fields):
    metadata = {"name": name, "labels": labels or {}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def node(name, gpus, cpu=32, labels=None, more=None, **spec):
    offered = {"cpu": str(cpu), "memory": f"{4 * cpu}Gi", "pods": "12", GPU: str(gpus)} | (more or {})
    status = {
        "allocatable": offered,
        "capacity": offered,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return item("Node", name, labels={HOSTNAME: name} | (labels or {}), spec=spec, status=status)


def container(name, **requests):
    limits = {key: each for key, each in requests.items() if "/" in key}
    return {"name": name, "image": "none", "resources": {"requests": requests, "limits": limits}}


def pod(name, namespace, gpus=0, cpu=1, labels=None, **spec):
    main = container("main", cpu=str(cpu), memory=f"{2 * cpu}Gi", **({GPU: str(gpus)} if gpus else {}))
    made = item("Pod", name, namespace, labels=labels, spec={"containers": [main], **spec})
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "set", "uid": "set", "controller": True}
    made["metadata"]["ownerReferences"] = [owner]
    return made


def cluster(seed, nodes=16):
    """Every third seed has three priorities. No class may preempt, so that both sides have the same room."""
    rng, made = random.Random(seed), Objects()
    made.others += [item("Namespace", name, labels={"team": team}) for name, team in NAMESPACES.items()]
    made.others += [
        item(
            "PriorityClass",
            f"p{value}",
            version="scheduling.k8s.io/v1",
            value=value,
            preemptionPolicy="Never",
        )
        for value in (10, 20)
    ]
    scheduling = {"nodeSelector": {"pool": "batch"}, "tolerations": [{"key": "team", "operator": "Exists"}]}
    sandbox = {"handler": "sandbox", "overhead": {"podFixed": {"cpu": "750m"}}, "scheduling": scheduling}
    made.others.append(item("RuntimeClass", "sandbox", version="node.k8s.io/v1", **sandbox))
    made.nodes = [_node(rng, number) for number in range(nodes)]
    free = {each["metadata"]["name"]: _room(each) for each in made.nodes}
    for app in range(APPS):
        template, size = _template(rng, app, nodes, priorities=seed % 3 == 2)
        for number in range(rng.randint(3, 11)):
            each = copy.deepcopy(template)
            each["metadata"]["name"] = f"app{app}-{number}"
            each["metadata"]["labels"]["release"] = rng.choice("112")
            if app % 7 == 3:
                made.others += _volume(rng, each, nodes)
            hosts = [
                name for name, room in free.items() if all(a >= b for a, b in zip(room, size, strict=True))
            ]
            if hosts and rng.random() < 0.22:
                host = each["spec"]["nodeName"] = rng.choice(hosts)
                free[host] = [a - b for a, b in zip(free[host], size, strict=True)]
                made.running.append(each)
                if rng.random() < 0.15:
                    made.terminating.append(each)
            else:
                if rng.random() < 0.02:
                    each["spec"]["schedulingGates"] = [{"name": "example.com/hold"}]
                made.waiting.append(each)
    rng.shuffle(made.waiting)
    return made


def _room(made):
    offered = made["status"]["allocatable"]
    return [
        int(offered[GPU]),
        int(offered["cpu"]),
        int(offered["pods"]),
        int(offered.get("example.com/nic", 0)),
    ]


def _node(rng, number):
    labels = {"pool": rng.choice(["batch", "batch", "serve"]), "generation": str(rng.randint(1, 4))}
    if rng.random() < 0.93:
        labels |= {ZONE: f"z{number % 3}", RACK: f"r{number % 6}"}
    if rng.random() < 0.5:
        labels["node"] = rng.choice(["big", "small"])
    if gpus := rng.choice([0, 4, 4, 8, 8, 8]):
        labels["nvidia.com/gpu.product"] = rng.choice(["A100", "H100"])
    taints = [
        taint
        for chance, taint in (
            (0.15, {"key": "team", "value": rng.choice(["red", "blue"]), "effect": "NoSchedule"}),
            (0.08, {"key": "repair", "effect": "NoExecute"}),
            (0.15, {"key": "spot", "effect": "PreferNoSchedule"}),
        )
        if rng.random() < chance
    ]
    more = {"example.com/nic": "2"} if rng.random() < 0.6 else {}
    made = node(f"n{number}", gpus, rng.choice([24, 32, 48]), labels, more, taints=taints)
    if (fate := rng.random()) < 0.06:
        made["spec"]["unschedulable"] = True
        taints.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
    elif fate < 0.1:
        made["status"]["conditions"][0]["status"] = "False"
        taints.append({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"})
    return made


def _template(rng, app, nodes, priorities):
    """A pod with a few rules, and no less than it takes of GPUs, processors, slots and network cards."""
    gpus, cpu, nics = rng.choice([0, 0, 1, 1, 1, 2, 2, 4]), rng.choice([1, 2, 4, 8]), 0
    labels = {"app": f"app{app}", "tier": rng.choice(["front", "back", "batch"])}
    made = pod("template", rng.choice(list(NAMESPACES)), gpus, cpu, labels)
    spec, affinity = made["spec"], {}
    if rng.random() < 0.2:
        spec["initContainers"] = [container("side", cpu="500m") | {"restartPolicy": "Always"}]
        spec["initContainers"].append(container("fetch", cpu=str(cpu + 1)))
    if rng.random() < 0.15:
        nics = 1
        spec["containers"].append(container("net", **{"example.com/nic": "1"}))
    if rng.random() < 0.25:
        choices = [{"pool": "batch"}, {"node": "big"}, {"nvidia.com/gpu.product": "H100"}]
        spec["nodeSelector"] = rng.choice(choices)
    if rng.random() < 0.3:
        terms = [_node_term(rng, nodes) for _ in range(rng.randint(1, 2))]
        affinity["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": terms}}
    if rng.random() < 0.5:
        spec["tolerations"] = rng.sample(_TOLERATIONS, rng.randint(1, 2))
    if rng.random() < 0.35:
        affinity["podAntiAffinity"] = {REQUIRED: [_pod_term(rng, app, [HOSTNAME] * 4 + [RACK, ZONE])]}
    if rng.random() < 0.2:
        terms = [_pod_term(rng, app, [HOSTNAME, RACK, ZONE, ZONE]) for _ in range(rng.choice([1, 1, 2]))]
        affinity["podAffinity"] = {REQUIRED: terms}
    if rng.random() < 0.35:
        keys = rng.sample([ZONE, RACK, HOSTNAME], rng.choice([1, 1, 2]))
        spec["topologySpreadConstraints"] = [_spread(rng, labels, key) for key in keys]
    if rng.random() < 0.25:
        port = {"containerPort": 80, "hostPort": 8080, "protocol": rng.choice(["TCP", "TCP", "UDP"])}
        spec["containers"][0]["ports"] = [port | {"hostIP": rng.choice(["", "127.0.0.1", "127.0.0.2"])}]
    if rng.random() < 0.08:
        spec["runtimeClassName"] = "sandbox"
    if priorities and (name := rng.choice([None, "p10", "p20"])):
        spec["priorityClassName"] = name
    spec["affinity"] = affinity
    return made, [gpus, cpu + 3, 1, nics]


_TOLERATIONS = [
    {"key": "team", "operator": "Exists"},
    {"key": "team", "value": "red"},
    {"key": "team", "value": "blue", "effect": "NoExecute"},
    {"key": "repair", "operator": "Equal", "effect": "NoExecute"},
    {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
    {"operator": "Exists", "effect": "NoSchedule"},
    {"operator": "Exists"},
]


def _test(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def _node_term(rng, nodes):
    tests = [
        _test(ZONE, "In", "z0", "z1"),
        _test(RACK, "NotIn", "r1", "r2"),
        _test("generation", "Gt", "1"),
        _test("generation", "Lt", "4"),
        _test("node", "Exists"),
        _test("node", "DoesNotExist"),
    ]
    term = {"matchExpressions": rng.sample(tests, rng.randint(1, 2))}
    if rng.random() < 0.3:
        term["matchFields"] = [
            _test("metadata.name", rng.choice(["In", "NotIn"]), f"n{rng.randrange(nodes)}")
        ]
    return term


def _pod_term(rng, app, keys):
    selectors = [
        {"matchLabels": {"app": f"app{app}"}},
        {"matchLabels": {"app": f"app{app}"}},
        {"matchExpressions": [_test("app", "In", f"app{rng.randrange(APPS)}", f"app{rng.randrange(APPS)}")]},
        {"matchLabels": {"tier": rng.choice(["front", "back"])}},
    ]
    scopes = [
        {},
        {},
        {"namespaces": rng.sample(list(NAMESPACES), 2)},
        {"namespaceSelector": {}},
        {"namespaceSelector": {"matchLabels": {"team": "research"}}},
    ]
    by_release = rng.choice([{}, {}, {}, {"matchLabelKeys": ["release"]}, {"mismatchLabelKeys": ["release"]}])
    return (
        {"labelSelector": rng.choice(selectors), "topologyKey": rng.choice(keys)}
        | rng.choice(scopes)
        | by_release
    )


def _spread(rng, labels, key):
    label = rng.choice(["app", "app", "app", "tier"])
    spread = {
        "labelSelector": {"matchLabels": {label: labels[label]}},
        "topologyKey": key,
        "maxSkew": rng.choice([1, 1, 2]),
        "whenUnsatisfiable": "DoNotSchedule",
        "nodeAffinityPolicy": rng.choice(["Honor", "Ignore"]),
        "nodeTaintsPolicy": rng.choice(["Honor", "Ignore"]),
    }
    extras = [
        {},
        {},
        {},
        {"minDomains": 4},
        {"matchLabelKeys": ["release"]},
        {"whenUnsatisfiable": "ScheduleAnyway"},
    ]
    return spread | rng.choice(extras)


def _volume(rng, user, nodes):
    """Gives a pod a claim, and returns it with the volume that it is bound to."""
    name, namespace = user["metadata"]["name"], user["metadata"]["namespace"]
    user["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    test = rng.choice(
        [_test(ZONE, "In", f"z{rng.randrange(3)}"), _test(HOSTNAME, "In", f"n{rng.randrange(nodes)}")]
    )
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    spec = {"capacity": {"storage": "1Gi"}, "claimRef": {"namespace": namespace, "name": name}, **shared}
    if rng.random() < 0.8:
        affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [test]}]}}
        volume = item(
            "PersistentVolume", name, spec=spec | {"local": {"path": "/data"}, "nodeAffinity": affinity}
        )
    else:
        volume = item(
            "PersistentVolume", name, labels={ZONE: "z1"}, spec=spec | {"hostPath": {"path": "/data"}}
        )
    asked = {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}, **shared}
    claim = item("PersistentVolumeClaim", name, namespace, spec=asked)
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return [volume, claim]
