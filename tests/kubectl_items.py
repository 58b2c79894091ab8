"""Small items of kubectl's output, for the tests of the Kubernetes reader and writer."""

import warnings

import cosa_lattice

GPU = "nvidia.com/gpu"
MODEL = "nvidia.com/gpu.product"
HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def item(kind, name, version="v1", metadata=None, **fields):
    """An object in the namespace `lab`, unless its name is `NAMESPACE/NAME` or its kind has none."""
    namespace, _, name = name.rpartition("/")
    metadata = {"name": name, "namespace": namespace or "lab"} | (metadata or {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def node(name, gpus=4, labels=None, offers=None, annotations=None, **spec):
    metadata = {"labels": {HOSTNAME: name} | (labels or {}), "annotations": annotations or {}}
    allocatable = {"cpu": "16", "pods": "110", GPU: str(gpus)} | (offers or {})
    return item("Node", name, metadata=metadata, spec=spec, status={"allocatable": allocatable})


def pod(name, gpus=1, on=None, labels=None, asks=None, annotations=None, metadata=None, status=None, **spec):
    own = {
        "uid": f"uid-{name}",
        "labels": labels or {},
        "annotations": annotations or {},
        "ownerReferences": [{"kind": "ReplicaSet", "name": "set", "controller": True}],
    }
    main = {"name": "main", "resources": {"requests": {GPU: str(gpus)} | (asks or {})}}
    spec = {"containers": [main], "nodeName": on} | spec
    status = {"phase": "Running" if on else "Pending"} | (status or {})
    return item("Pod", name, metadata=own | (metadata or {}), spec=spec, status=status)


def pods(count, name="p", *arguments, **fields):
    return [pod(f"{name}{number}", *arguments, **fields) for number in range(count)]


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def listed(*items):
    flat = [each for given in items for each in (given if isinstance(given, list) else [given])]
    return {"apiVersion": "v1", "kind": "List", "items": flat}


def loaded(*items, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cosa_lattice.InputWarning)
        return cosa_lattice.load(listed(*items), **options)


def planned(*items, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cosa_lattice.InputWarning)
        return cosa_lattice.allocate(listed(*items), **options)


def hosts(*items, **options):
    """The node of each served pod, by its name without the namespace."""
    served = (each for each in planned(*items, **options).requests if each.served)
    return {each.name.partition("/")[2]: each.placements[0].node for each in served}


def allowed(nodes, waiting, *others):
    """The names of the nodes that take a pod, where each in turn is the only one that is not cordoned."""

    def takes(chosen):
        closed = [n if n is chosen else n | {"spec": n["spec"] | {"unschedulable": True}} for n in nodes]
        return chosen["metadata"]["name"] in hosts(closed, waiting, *others, method="fifo").values()

    return [each["metadata"]["name"] for each in nodes if takes(each)]
