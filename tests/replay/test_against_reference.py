"""`fifo` and `backfill` beside plain programs of strict FIFO and of EASY, for groups of devices with CPUs."""

import random
from typing import NamedTuple

import pytest
from replay_runs import runs_of
from replay_traces import job, trace_of

import cosa_lattice as cl


class Task(NamedTuple):
    name: str
    devices: int
    cpus: int
    arrives: int
    lasts: int
    estimate: int
    priority: int


class Started(NamedTuple):
    task: Task
    node: int
    time: int


def nodes_with_room(sizes, running, task):
    return [
        node
        for node, (devices, cpus) in enumerate(sizes)
        if task.devices + sum(each.task.devices for each in running if each.node == node) <= devices
        and task.cpus + sum(each.task.cpus for each in running if each.node == node) <= cpus
    ]


def fits_at(time, sizes, running, task):
    """By the estimates."""
    return bool(
        nodes_with_room(sizes, [each for each in running if each.time + each.task.estimate > time], task)
    )


def decide(now, sizes, running, waiting, easy):
    """What runs after one decision."""
    first = promised = None
    for task in sorted(waiting, key=lambda task: (-task.priority, task.arrives)):
        options = [[*running, Started(task, node, now)] for node in nodes_with_room(sizes, running, task)]
        if first:
            options = [each for each in options if fits_at(promised, sizes, each, first)]
        if options:
            running = options[0]
        elif not easy:
            break
        elif not first:
            ends = [each.time + each.task.estimate for each in running]
            first, promised = task, min(end for end in ends if fits_at(end, sizes, running, task))
    return running


def reference(sizes, tasks, easy):
    """Each task's start and node, by name."""
    running, starts, now = [], {}, min(task.arrives for task in tasks)
    while len(starts) < len(tasks):
        running = [each for each in running if each.time + each.task.lasts > now]
        waiting = [task for task in tasks if task.arrives <= now and task.name not in starts]
        running = decide(now, sizes, running, waiting, easy)
        starts |= {each.task.name: (each.time, f"n{each.node}") for each in running}
        ends = [each.time + each.task.lasts for each in running]
        now = min(ends + [task.arrives for task in tasks if task.arrives > now])
    return starts


def drawn(seed):
    """Whole seconds from a short span, so that many events tie."""
    chance = random.Random(seed)
    sizes = [(chance.choice([2, 4, 8]), chance.choice([8, 12])) for _ in range(chance.randint(1, 4))]
    slack, priorities, shortest = (chance.choice(each) for each in ([0, 0, 5, 40], [0, 0, 2], [0, 1, 1]))
    span, tasks = chance.choice([40, 150, 300]), []
    for number in range(50):
        devices, cpus = chance.choice(sizes)
        lasts = chance.randint(shortest, chance.choice([4, 15, 60]))
        size = min(devices, chance.choice([1, 1, 2, 3, 4, 8])), chance.randint(0, chance.choice([2, cpus]))
        times = chance.randint(0, span), lasts, lasts + chance.randint(0, slack)
        tasks.append(Task(f"j{number}", *size, *times, chance.randint(0, priorities)))
    return sizes, tasks


@pytest.mark.parametrize("method", ["fifo", "backfill"])
@pytest.mark.parametrize("seed", range(40))
def test_each_job_starts_when_and_where_the_reference_says(seed, method):
    sizes, tasks = drawn(seed)
    nodes = [cl.Node(f"n{n}", devices, resources={"cpu": cpus}) for n, (devices, cpus) in enumerate(sizes)]
    jobs = [
        job(t.name, t.devices, t.arrives, t.lasts, t.estimate, resources={"cpu": t.cpus}, priority=t.priority)
        for t in tasks
    ]
    runs = runs_of(trace_of(nodes, jobs), method)
    found = {name: (run.starts, run.placements[0].node) for name, (run,) in runs.items()}
    assert found == reference(sizes, tasks, easy=method == "backfill")


def test_the_seeded_traces_tell_the_two_apart():
    assert sum(reference(*drawn(seed), True) != reference(*drawn(seed), False) for seed in range(10)) >= 9
