"""Seeded clusters under placement rules, each with more work than it can hold.

Each generator is a function of a seed, and gives a cluster and its requests. The running work is placed
here, at random, so a batch does not change when the solver does.
"""

import random
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import cosa_lattice as cl

GIB = 2**30
ZONE, RACK, PORT = "topology.kubernetes.io/zone", "rack", "host-port"
ZONES = ("east-a", "east-b", "east-c")
GPU_TAINT, SPOT_TAINT, TEAM_TAINT = "nvidia.com/gpu=present", "spot=true", "team=search"


class Pool(NamedTuple):
    weight: int
    devices: int
    model: str | None
    cpu: int
    memory: int
    taints: tuple = ()


POOLS = {
    "general": Pool(4, 0, None, 64, 256),
    "small": Pool(2, 0, None, 32, 128),
    "highmem": Pool(1, 0, None, 64, 512, (TEAM_TAINT,)),
    "spot": Pool(1, 0, None, 48, 192, (SPOT_TAINT,)),
    "a100": Pool(4, 8, "A100", 96, 768, (GPU_TAINT,)),
    "h100": Pool(2, 8, "H100", 128, 1024, (GPU_TAINT,)),
    "t4": Pool(2, 4, "T4", 48, 192, (GPU_TAINT,)),
}
GPUS_OF_A_POD = (1, 1, 1, 1, 2, 2, 4, 8)
CPU_FACTORS = (0.25, 0.25, 0.5, 0.5, 0.5, 1, 1, 2, 3)
REPLICAS = (1, 1, 2, 2, 3, 3, 4, 6, 8, 12)


def pooled_nodes(chance, count):
    """Nodes of each pool in three zones and in racks. The system keeps some of each, and 2% are cordoned."""
    names = [name for name, pool in POOLS.items() for _ in range(pool.weight)]
    nodes, seen = [], Counter()
    for index in range(count):
        name, zone = names[index % len(names)], chance.choice(ZONES)
        pool, rack = POOLS[name], f"{zone}-{seen[zone] // 8}"
        seen[zone] += 1
        labels = {"pool": name, ZONE: zone, RACK: rack, "disk": chance.choice(["ssd", "ssd", "hdd"])}
        resources = {"cpu": pool.cpu - Fraction(1, 2), "memory": (pool.memory - 6) * GIB, "pods": 110}
        rules = {"taints": pool.taints, "cordoned": chance.random() < 0.02}
        nodes.append(
            cl.Node(f"{name}-{index}", pool.devices, pool.model, None, (), resources, labels, **rules)
        )
    return nodes


def _amounts(cpu, memory):
    """Rounded as people write them: to 50 millicores and 64 MiB."""
    return {
        "cpu": Fraction(max(1, round(20 * cpu)), 20),
        "memory": max(1, round(16 * memory)) * GIB // 16,
        "pods": 1,
    }


def _gpu_pod(chance):
    size = chance.choice(GPUS_OF_A_POD)
    pools = chance.choice([None, None, ["a100"], ["h100"], ["a100", "h100"], ["t4"] if size < 4 else None])
    return {
        "need": f"GROUP({size})",
        "resources": _amounts(
            size * chance.choice([4, 8, 10, 12, 16]), size * chance.choice([16, 32, 64, 96])
        ),
        "tolerates": ["nvidia.com/gpu"],
        "where": {"pool": pools} if pools else {},
    }


def _cpu_pod(chance, mean_cpu):
    cpu = min(30, mean_cpu * chance.choice(CPU_FACTORS))
    where, tolerates = chance.choices(
        [
            ({}, []),
            ({}, ["spot"]),
            ({"pool": ["highmem"]}, [TEAM_TAINT]),
            ({"disk": ["ssd"]}, []),
            ({"pool": {"not": ["small"]}}, ["spot"]),
        ],
        [8, 4, 2, 3, 1],
    )[0]
    memory = cpu * chance.choice([6, 8, 10] if TEAM_TAINT in tolerates else [1, 2, 4, 4, 8])
    return {"resources": _amounts(cpu, memory), "where": where, "tolerates": tolerates}


def _rules(chance, app, replicas, has_gpus, earlier):
    """The rules that tie a deployment to its own pods or to others. About half have none."""
    own, draw = {"app": app}, chance.random()
    if draw < 0.2:
        return {"away_from": [cl.Affinity(own)]}
    if draw < 0.25 and replicas <= 4:
        return {"away_from": [cl.Affinity(own, ZONE)]}
    if 0.25 <= draw < 0.36:
        return {"spread": [cl.Spread(own, ZONE, chance.choice([1, 1, 2]))]}
    if 0.36 <= draw < 0.41 and earlier:
        within = "node" if chance.random() < 0.25 and not has_gpus else ZONE
        return {"near": [cl.Affinity({"app": chance.choice(earlier)}, within)]}
    if 0.41 <= draw < 0.44 and earlier:
        return {"away_from": [cl.Affinity({"app": chance.choice(earlier)})]}
    if 0.44 <= draw < 0.49:
        port = {PORT: chance.choice(["80", "443", "8080", "9000", "9100"])}
        return {"labels": own | port, "away_from": [cl.Affinity(port)]}
    if draw > 0.65 and has_gpus and 1 < replicas <= 8:
        return {"member_of": cl.Gang(app, replicas)}
    return {}


def deployments(chance, nodes, count, load, varied):
    """`count` pods, by deployment, that ask for about `load` times the GPUs and the other nodes' CPUs."""
    gpus_left, drawn, services = load * sum(node.devices for node in nodes), [], []
    cpu_pods = count - gpus_left * len(GPUS_OF_A_POD) / sum(GPUS_OF_A_POD)
    mean_cpu = load * sum(float(node.resources["cpu"]) for node in nodes if not node.devices) / cpu_pods
    while count > 0:
        app, has_gpus = f"app{len(drawn)}", gpus_left > 0
        replicas = chance.choice(REPLICAS[:7] if varied else REPLICAS)
        if count > 1000 and not has_gpus:
            replicas *= chance.choice([1, 1, 2, 5])
        replicas = min(replicas, count)
        pod = _gpu_pod(chance) if has_gpus else _cpu_pod(chance, mean_cpu)
        if chance.random() < 0.12:
            pod["where"] = pod["where"] | {ZONE: chance.sample(ZONES, chance.choice([1, 2]))}
        pod |= {"labels": {"app": app}, "priority": chance.choice([0, 0, 0, 0, 100, 100, 1000])}
        first = cl.Request(app, **pod | _rules(chance, app, replicas, has_gpus, services))
        pods = [replace(first, name=f"{app}-{index}") for index in range(replicas)]
        drawn.append([_resized(chance, each) for each in pods] if varied else pods)
        count, gpus_left = count - replicas, gpus_left - replicas * _size(first)
        if not has_gpus:
            services.append(app)
    return drawn


def _resized(chance, pod):
    """As an autoscaler leaves it, with amounts of its own."""
    cpu, memory = float(pod.resources["cpu"]), pod.resources["memory"] / GIB
    return replace(pod, resources=_amounts(cpu * chance.uniform(0.7, 1.3), memory * chance.uniform(0.7, 1.3)))


def _size(request):
    return sum(term.size for term in request.need)


class Filler:
    """Starts one-node work on random nodes, under the rules that this module draws."""

    def __init__(self, chance, nodes):
        self.chance, self.nodes, self.running = chance, nodes, []
        self.devices = {node.name: list(range(node.devices)) for node in nodes}
        self.free = {node.name: dict(node.resources) for node in nodes}
        self.held, self.shunned, self.allowed = Counter(), set(), {}

    def start(self, request, tries=60):
        """Whether one of some random nodes took it."""
        nodes = self._allowed(request)
        node = next(
            (n for n in self.chance.sample(nodes, min(tries, len(nodes))) if self._fits(request, n)), None
        )
        if node:
            self.start_on(request, node)
        return node is not None

    def start_on(self, request, node):
        devices = [self.devices[node.name].pop(0) for _ in range(_size(request))]
        for name, amount in request.resources.items():
            self.free[node.name][name] -= amount
        self.held.update((pair, place) for pair in request.labels.items() for place in _places(node))
        self.shunned.update((_pair(rule), node.domain(rule.within)) for rule in request.away_from)
        placement = cl.Placement(node.name, devices, resources=request.resources)
        self.running.append(cl.Work(request.name, [placement], request=request))

    def _allowed(self, request):
        key = request.where, request.tolerates
        if key not in self.allowed:
            tolerated = {each.partition("=")[0] for each in request.tolerates}
            self.allowed[key] = [
                node
                for node in self.nodes
                if request.where.matches(node.labels)
                and all(taint.partition("=")[0] in tolerated for taint in node.taints)
            ]
        return self.allowed[key]

    def _fits(self, request, node):
        return (
            _size(request) <= len(self.devices[node.name])
            and all(amount <= self.free[node.name][name] for name, amount in request.resources.items())
            and all(self.held[_pair(rule), node.domain(rule.within)] for rule in request.near)
            and not any(self.held[_pair(rule), node.domain(rule.within)] for rule in request.away_from)
            and not any((pair, at) in self.shunned for pair in request.labels.items() for at in _places(node))
            and all(self._is_even(request, rule, node) for rule in request.spread)
        )

    def _is_even(self, request, rule, node):
        zones = request.where.plain().get(ZONE, ZONES)
        least = min(self.held[_pair(rule), zone] for zone in zones)
        return self.held[_pair(rule), node.labels[ZONE]] + 1 - least <= rule.skew


def _places(node):
    return node.name, node.labels.get(ZONE)


def _pair(rule):
    ((label, (value,)),) = rule.labels.plain().items()
    return label, value


def pods(seed, count, running, pending, load, varied=False):
    """A Kubernetes cluster. Older deployments run, newer ones wait, and some are part way."""
    chance = random.Random(f"pods {seed}")
    nodes = pooled_nodes(chance, count)
    drawn = deployments(chance, nodes, running + pending, load, varied)
    ages = {}
    for deployment in drawn:
        age = chance.random()
        ages |= {pod.name: age + (0 if pod.member_of else chance.uniform(0, 0.15)) for pod in deployment}
    filler, waiting = Filler(chance, nodes), []
    for pod in sorted((pod for deployment in drawn for pod in deployment), key=lambda pod: ages[pod.name]):
        if len(filler.running) >= running or not filler.start(pod):
            waiting.append(pod)
    works = [replace(work, pinned=True) if chance.random() < 0.03 else work for work in filler.running]
    budgets = [
        cl.DisruptionBudget(first.labels["app"], {"app": first.labels["app"]}, 1 + len(others) // 4)
        for first, *others in drawn
        if len(others) > 1 and chance.random() < 0.2
    ]
    return cl.Cluster(nodes, works, budgets=budgets), waiting


def small_cluster(seed, varied=False):
    """64 nodes, half full, and 200 pending pods. If `varied`, nearly every pod has amounts of its own."""
    return pods(seed, 64, 200, 200, 1.15, varied)


def large_cluster(seed, running=8000, varied=False):
    """500 nodes and 10,000 pods."""
    return pods(seed, 500, running, 10_000 - running, 1.08, varied)


def independent_pods(seed, count, pods):
    """Empty GPU nodes, and pending pods that each draw their own size and rules. About 3 a node need GPUs."""
    chance, nodes, requests = random.Random(f"independent {seed}"), [], []
    for index in range(count):
        resources = {
            "cpu": chance.choice([32, 64, 96]),
            "memory": chance.choice([256, 512]) * GIB,
            "pods": 110,
        }
        labels = {"pool": chance.choice("abc"), ZONE: ZONES[index % 3]}
        taints = [chance.choice([SPOT_TAINT, TEAM_TAINT])] if chance.random() < 0.3 else []
        nodes.append(
            cl.Node(f"n{index}", chance.choice([4, 8, 8]), "A100", None, (), resources, labels, taints=taints)
        )
    for index in range(pods):
        own = {"app": f"app{chance.randrange(pods // 20)}"}
        size = chance.choice(GPUS_OF_A_POD) if chance.random() < 3.2 * count / pods else 0
        cpu, memory = (size * chance.choice([2, 4, 8, 12]), size * chance.choice([16, 32, 64]))
        where = {"pool": [chance.choice("abc")]} if chance.random() < 0.3 else {}
        requests.append(
            cl.Request(
                f"pod-{index}",
                f"GROUP({size})" if size else (),
                _amounts(cpu or chance.choice([0.5, 1, 2, 4]), memory or chance.choice([2, 4, 8, 16, 32])),
                labels=own,
                where=where | ({ZONE: chance.sample(ZONES, 2)} if chance.random() < 0.3 else {}),
                tolerates=[chance.choice([SPOT_TAINT, TEAM_TAINT])] if chance.random() < 0.4 else [],
                away_from=[cl.Affinity(own)] if chance.random() < 0.25 else [],
            )
        )
    return cl.Cluster(nodes), requests


def pending_gang(seed, members):
    """The large cluster, where only one gang waits. Each member needs all the GPUs of a node."""
    first = cl.Request(
        "train",
        "GROUP(8)",
        _amounts(64, 512),
        10_000,
        tolerates=["nvidia.com/gpu"],
        labels={"app": "train"},
        member_of=cl.Gang("train", members),
    )
    return large_cluster(seed)[0], [replace(first, name=f"train-{index}") for index in range(members)]


def nodes_to_drain(seed, cluster, count=10):
    return [node.name for node in random.Random(f"drain {seed}").sample(cluster.nodes, count)]


def _plain_nodes(chance, count, resources=True):
    def amounts():
        return {"cpu": chance.choice([96, 96, 128]), "memory": chance.choice([512, 768]) * GIB}

    return [
        cl.Node(f"n{index}", 8, resources=amounts() if resources else {}, labels={RACK: f"r{index // 8}"})
        for index in range(count)
    ]


def _job(chance, name, size, resources=True, **rest):
    cpu, memory = chance.choice([4, 6, 8, 12, 16]), chance.choice([16, 32, 48, 64, 96])
    amounts = {"cpu": size * cpu, "memory": size * memory * GIB} if resources else {}
    return cl.Request(name, f"GROUP({size})", amounts, **rest)


def _partly_used(chance, nodes, held, resources=True):
    """Each node holds jobs of 1, 2 and 4 devices, to a total that is drawn from `held`."""
    filler = Filler(chance, nodes)
    for node in nodes:
        left = chance.choice(held)
        while left:
            size = chance.choice([size for size in (1, 1, 2, 2, 4) if size <= left])
            job = _job(chance, f"old-{len(filler.running)}", size, resources)
            if all(amount <= filler.free[node.name][name] for name, amount in job.resources.items()):
                filler.start_on(job, node)
            left -= size
    return cl.Cluster(nodes, filler.running)


def fragmented(seed, resources=False):
    """400 nodes, about 70% used and none free, and 90 requests for a whole node."""
    chance = random.Random(f"fragmented {seed}")
    cluster = _partly_used(chance, _plain_nodes(chance, 400, resources), (3, 4, 5, 6, 6, 7, 7, 8), resources)
    amounts = {"cpu": 64, "memory": 384 * GIB} if resources else {}
    return cluster, [cl.Request(f"whole-{index}", "GROUP(8)", amounts) for index in range(90)]


def slurm_queue(seed, multi_node=False):
    """64 partly used nodes, and 200 jobs that each have a priority of their own."""
    chance = random.Random(f"slurm {seed}")
    cluster, jobs = _partly_used(chance, _plain_nodes(chance, 64), (0, 0, 0, 1, 2, 4, 6)), []
    for index, priority in enumerate(chance.sample(range(1000, 100_000), 200)):
        wide = multi_node and chance.random() < 0.12
        rest = {"gang": chance.choice([2, 2, 3, 4, 8]), "apart": "node"} if wide else {}
        jobs.append(_job(chance, f"job-{index}", chance.choice(GPUS_OF_A_POD), priority=priority, **rest))
    return cluster, jobs


def three_priorities(seed):
    """500 partly used nodes and 3,000 jobs, of which the top third alone about fill what is free."""
    chance = random.Random(f"priorities {seed}")
    cluster = _partly_used(chance, _plain_nodes(chance, 500), (0, 0, 1, 2, 3, 4, 6, 7))
    return cluster, [
        _job(chance, f"job-{index}", chance.choice(GPUS_OF_A_POD), priority=chance.randrange(3))
        for index in range(3000)
    ]
