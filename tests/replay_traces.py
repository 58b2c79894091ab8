"""Short ways to write a trace by hand."""

import math

import cosa_lattice as cl
from cosa_lattice.allocation.replay.trace import Job, Trace


def job(name, need, arrives, lasts, estimate=None, **fields):
    """A number as the `need` is a GROUP of that size."""
    request = cl.Request(name, f"GROUP({need})" if isinstance(need, int) else need, **fields)
    return Job(request, arrives, lasts, lasts if estimate is None else estimate)


def running(name, node, devices, lasts=math.inf, estimate=None, *, pinned=False, **fields):
    """Work that runs from the time 0, with its job."""
    request = cl.Request(name, f"GROUP({len(devices)})", **fields)
    held = cl.Placement(node, tuple(devices), resources=request.resources)
    work = cl.Work(name, [held], request=request, pinned=pinned)
    return work, Job(work.asks, 0, lasts, lasts if estimate is None else estimate)


def nodes_of(*sizes, **fields):
    return [cl.Node(f"n{number}", size, **fields) for number, size in enumerate(sizes)]


def in_racks(racks, size):
    """A node for each letter of `racks`, in the rack of that name."""
    return [cl.Node(f"n{number}", size, labels={"rack": rack}) for number, rack in enumerate(racks)]


def trace_of(nodes, jobs, old=(), **limits):
    """`old` is the running work, each from `running`."""
    cluster = cl.Cluster(nodes, [work for work, _ in old], **limits)
    return Trace(cluster, tuple(jobs), tuple(each for _, each in old))


def names_in(trace):
    """The name of each job, in the order of a log."""
    return [each.request.name for each in (*trace.jobs, *trace.running)]
