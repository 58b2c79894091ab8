"""How many nodes a job takes, and how much of each. Every node gets the same, rounded up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.terms import Group, Need, Share
from cosa_lattice.formats.cluster_dumps.slurm.nodes import Fleet, capacity_of, gpu_types, threads_of
from cosa_lattice.formats.cluster_dumps.slurm.records import CPU, GPU, MEMORY, SHARED, Amounts, JobRecord


@dataclass(frozen=True)
class Kind:
    """Some nodes of one size."""

    capacity: Amounts
    threads: int
    count: int


def kinds_of(nodes: Sequence[Node]) -> list[Kind]:
    """The nodes, grouped by their size."""
    counts = Counter((tuple(capacity_of(node).items()), threads_of(node)) for node in nodes)
    return [Kind(dict(capacity), threads, count) for (capacity, threads), count in counts.items()]


def ceiling(amount: int, parts: int) -> int:
    """`amount` over `parts`, rounded up."""
    return -(-amount // parts)


def tasks_of(job: JobRecord, nodes: int) -> int:
    """How many tasks a job has on that many nodes."""
    gpus = job.per_job.get(GPU, 0) or job.per_node.get(GPU, 0) * nodes
    by_node = 0 if job.tasks else job.tasks_per_node * nodes
    return max(job.tasks, by_node, gpus * job.tasks_per_gpu, nodes)


def wants_all_memory(job: JobRecord) -> bool:
    """Whether it has --mem=0, which is also what a job gets where the site sets no default."""
    per_gpu = job.memory_per_gpu or job.default_memory_per_gpu
    return not (job.memory_per_node or job.memory_per_cpu or (per_gpu and gres_each(job, 1).get(GPU)))


def memory_each(job: JobRecord, gpus: int, cpus: int) -> int:
    """The memory of a job on a node where it uses that many GPUs and CPUs. It is 0 if it takes all."""
    shown = job.memory_per_node or job.memory_per_cpu * cpus
    return gpus * job.memory_per_gpu or max(shown, gpus * job.default_memory_per_gpu)


def gres_each(job: JobRecord, nodes: int) -> Amounts:
    """The generic resources of each node. Where a job asks for one in several ways, the largest counts."""
    tasks = ceiling(tasks_of(job, nodes), nodes)
    amounts: Amounts = {}
    for given, times, parts in (
        (job.per_node, 1, 1),
        (job.per_job, 1, nodes),
        (job.per_task, tasks, 1),
        (job.per_socket, job.sockets_per_node or 1, 1),
    ):
        for name, count in given.items():
            amounts[name] = max(amounts.get(name, 0), ceiling(count * times, parts))
    if job.tasks_per_gpu and GPU not in amounts:
        amounts[GPU] = ceiling(tasks, job.tasks_per_gpu)
    return {name: count for name, count in amounts.items() if count}


def amounts_each(job: JobRecord, nodes: int, threads: int) -> Amounts:
    """What a job takes of each node, if a core has `threads` CPUs. Slurm gives out whole cores."""
    amounts = gres_each(job, nodes)
    gpus, tasks = amounts.get(GPU, 0), ceiling(tasks_of(job, nodes), nodes)
    cpus = max(tasks * (job.cpus_per_task or 1), job.min_cpus, gpus * job.cpus_per_gpu)
    used_threads = min(job.threads_per_core or threads, threads)
    cores = ceiling(cpus, used_threads)
    return amounts | {CPU: cores * threads, MEMORY: memory_each(job, gpus, cores * used_threads)}


def _holds(kind: Kind, amounts: Amounts, fleet: Fleet) -> bool:
    return all(
        kind.capacity.get(name, 0) >= count for name, count in amounts.items() if name not in fleet.unconsumed
    )


def node_count(job: JobRecord, least: int, most: int, kinds: Sequence[Kind], fleet: Fleet) -> int:
    """The fewest nodes, from `least` to `most`, that can hold the job when empty; or else 0."""
    for count in range(least, min(most, sum(kind.count for kind in kinds)) + 1):
        fitting = (kind for kind in kinds if _holds(kind, amounts_each(job, count, kind.threads), fleet))
        if sum(kind.count for kind in fitting) >= count:
            return count
    return 0


def planned_amounts(job: JobRecord, nodes: int, kinds: Sequence[Kind], fleet: Fleet) -> tuple[Amounts, bool]:
    """What is set aside on each node, which is enough on any that can hold it; and whether some need less."""
    options = [(kind, amounts_each(job, nodes, kind.threads)) for kind in kinds]
    fitting = [each for kind, each in options if _holds(kind, each, fleet)] or [amounts_each(job, nodes, 1)]
    amounts = {name: max(each[name] for each in fitting) for name in fitting[0]}
    return amounts, any(each != amounts for each in fitting)


def models_of(asked: Amounts, fleet: Fleet) -> tuple[str, ...]:
    """The model that a job's GPUs must have, unless their types are counted as resources."""
    types = gpu_types(asked)
    return tuple(types) if len(types) == 1 and f"{GPU}:{types[0]}" not in fleet.resources else ()


def need_and_resources(amounts: Amounts, kinds: Sequence[Kind], fleet: Fleet) -> tuple[Need, Amounts]:
    """Amounts as a request has them. Shards are a share of one GPU, on the nodes where they are largest."""
    models = models_of(amounts, fleet)
    dropped = {GPU, *(f"{GPU}:{model}" for model in models), *fleet.unconsumed}
    resources = {name: count for name, count in amounts.items() if name not in dropped}
    if amounts.get(GPU):
        return (Group(amounts[GPU], models=models),), resources
    shares = [
        Fraction(amounts[name] * kind.capacity[GPU], kind.capacity[name])
        for name in SHARED
        if name in amounts
        for kind in kinds
        if kind.capacity[GPU] and kind.capacity.get(name, 0) >= amounts[name]
    ]
    if not shares:
        return (), resources
    share = max(shares)
    return (Share(share) if share <= 1 else Group(ceiling(share.numerator, share.denominator)),), resources
