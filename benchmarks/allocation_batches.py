"""Seeded batches of many kinds and sizes, most with too many configurations to list."""

import random
from fractions import Fraction

import cosa_lattice as cl

SIZES = (3, 10, 40, 160)
POLICIES = ("count", "height", "devices")
PROFILES = {"1g.5gb": 1, "1g.10gb": 2, "2g.10gb": 2, "3g.20gb": 4, "4g.20gb": 4, "7g.40gb": 8}


def pod(chance):
    """A need and its worth in devices, with about as many shares as whole devices."""
    if chance.random() < 0.45:
        share = Fraction(chance.randint(2, 17), 20)
        return f"SHARE({share})", share
    size = chance.choice([1, 1, 1, 2, 2, 3, 4, 8])
    return f"GROUP({chance.choice(['', '', '', 'A100,', 'V100,'])}{size})", size


def share(chance):
    fraction = Fraction(chance.randint(12, 70), 100)
    return f"SHARE({fraction})", fraction


def mig_slice(chance):
    if chance.random() < 0.2:
        return pod(chance)
    profile = chance.choice(list(PROFILES))
    return f"SLICE({profile})", Fraction(PROFILES[profile], 8)


def shape(chance):
    size = chance.randint(2, 11)
    return f"{chance.choice(['ARRAY', 'ARRAY', 'GROUP'])}({size})", size


def path(chance):
    size = chance.choice([2, 3, 5, 7])
    return f"ARRAY({size})", size


def small_job(chance):
    size = chance.choice([1, 1, 1, 2, 4])
    return f"GROUP({size})", size


KINDS = {
    "pods": {},
    "shares": {"draw": share, "devices": 4, "resources": False},
    "slices": {"draw": mig_slice, "devices": 4},
    "shapes": {"draw": shape, "devices": 16, "topology": cl.torus(4, 4), "busy": 0.15},
    "paths": {"draw": path, "devices": 16, "topology": cl.mesh(4, 4), "busy": 0.12, "resources": False},
    "gangs": {"gangs": 0.25},
    "priorities": {"priorities": 4},
    "long queue": {"draw": small_job, "load": 3},
    "partly used": {"used": True},
}


def batch(seed, count, draw=pod, devices=8, topology=None, busy=0.03, used=False, load=1, **options):
    """A cluster of `count` nodes, and requests for 105 to 140% of its free devices, times `load`."""
    chance = random.Random(seed)
    nodes = [
        cl.Node(
            f"n{index}",
            devices,
            ("A100", "V100")[index % 3 == 1],
            topology,
            [device for device in range(devices) if chance.random() < busy],
            {"cpu": devices * chance.choice([10, 12]), "memory": devices * chance.choice([48, 64])},
            {"rack": f"r{index // 8}"},
        )
        for index in range(count)
    ]
    cluster, classes = cl.Cluster(nodes), request_classes(chance, 30 + count // 4, draw, **options)
    if used:
        full = cl.allocate(cluster, drawn(chance, classes, count * devices, "old"), method="fifo").state
        cluster = full.release(work.name for work in full.running if chance.random() < 0.6)
    free = cl.allocate(cluster, method="fifo").summary.capacity_free
    return cluster, drawn(chance, classes, chance.uniform(1.05, 1.4) * load * free, "new")


def request_classes(chance, count, draw, resources=True, gangs=0, priorities=1):
    """For each class: its worth in devices, and the arguments of its requests."""
    classes = []
    for _ in range(count):
        need, size = draw(chance)
        amounts = {"cpu": chance.uniform(4, 18), "memory": chance.uniform(16, 90)} if resources else {}
        gang = chance.randint(2, 5) if size >= 1 and chance.random() < gangs else 1
        within = "rack" if gang > 1 and chance.random() < 0.6 else None
        rounded = {name: 1 + int(size * amount) for name, amount in amounts.items()}
        classes.append((size * gang, (need, rounded, chance.randrange(priorities), gang, within)))
    return classes


def drawn(chance, classes, devices, prefix):
    requests = []
    while devices > 0:
        size, arguments = chance.choice(classes)
        requests.append(cl.Request(f"{prefix}-{len(requests)}", *arguments))
        devices -= size
    return requests


def varied_batches(seed=0):
    """Each kind at each size under each policy: a name, the cluster, the requests and the policy."""
    for kind, options in KINDS.items():
        for count in SIZES:
            for policy in POLICIES:
                name = f"{kind}, {count} nodes, {policy}"
                yield name, *batch(f"{name} {seed}", count, **options), policy
