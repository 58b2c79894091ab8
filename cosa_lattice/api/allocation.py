"""Allocate a batch, build its model, rank its requests, or run the study."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.node.arguments import tuple_of
from cosa_lattice.allocation.results import Method, Plan, Policy, Ranking, Study
from cosa_lattice.api.inputs import load, recorded_warnings
from cosa_lattice.errors import ExportError, InputError, InputWarning
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.results.folder import model_file
from cosa_lattice.result import PathLike
from cosa_lattice.stopping import interrupts_deferred, stop_requested

if TYPE_CHECKING:
    from cosa_lattice.allocation.model import AllocationModel


def allocate(
    *inputs: object,
    method: Method = "milp",
    policy: Policy = "count",
    time_limit: float | None = None,
    gap: float = 0.0,
    release: str | Iterable[str] = (),
    export: PathLike | None = None,
    moves: int = 0,
    preempt: bool = False,
    drain: str | Iterable[str] = (),
    fail: str | Iterable[str] = (),
    reserve: bool = False,
) -> Plan:
    """Gives devices to a batch of requests, and returns the checked plan beside FIFO's.

    Ctrl-C returns the best plan so far, with `interrupted` set.

    Args:
        *inputs: A cluster and its requests, as for `load`.
        method: `milp` optimises and proves a bound. `fifo` takes requests in input order, and `ranked` by
            height, each on the first node that fits.
        policy: What `milp` seeks at each priority: the most requests (`count`), the largest sum of heights
            (`height`), or the most device capacity in use (`devices`).
        time_limit: Seconds after which the best plan so far is taken. By default there is no limit. With 0
            nothing is searched, and `milp` gives FIFO's plan and the bound from counting.
        gap: The fraction of the bound within which a plan counts as optimal.
        release: The name of running work that has finished, or a pattern such as `"job-*"` or
            `"job-[8-11]"`, or several. The name of a carried request withdraws it.
        export: A file, ending in `.lp` or `.mps`, to write the MILP to. If it cannot be written, the
            `InputError` has the plan as its `result`.
        moves: How many pieces of running work `milp` may stop and start again elsewhere, besides those of
            drained nodes. It moves as few as it can.
        preempt: Whether `milp` may evict running work for work of a higher priority, and work that borrows
            for work within its queue's quota.
        drain: A node to empty and cordon, or a pattern such as `"gpu[01-04]"` or `"gpu*"`, or several. Its
            work moves, or else is evicted.
        fail: A node that is broken, or some of its devices as in `"gpu01:0,2-3"`, or several. Its work waits
            again.
        reserve: Whether to carry in the state each refused request that could fit once running work ends, and
            reserve room for the oldest. The reservations of a state are honoured either way.
    """
    from cosa_lattice.allocation import solve
    from cosa_lattice.formats.cluster_dumps import failed_devices, planning
    from cosa_lattice.formats.cluster_dumps.kubernetes.plan_warnings import plan_warnings

    loaded = load(*inputs)
    cluster, path = _cluster(loaded, release), None if export is None else model_file(export)
    given = cluster
    if moves or preempt:
        cluster = planning.without_ending_work(cluster)
    fail, failure = tuple_of(str, fail, "fail", "names"), None
    with interrupts_deferred(), recorded_warnings() as warned:
        cluster = failed_devices.ready_to_fail(cluster, fail)
        try:
            plan = solve.allocate(
                cluster,
                loaded.requests,
                method=method,
                policy=policy,
                time_limit=time_limit,
                gap=gap,
                export=path,
                moves=moves,
                preempt=preempt,
                drain=drain,
                fail=fail,
                reserve=reserve,
            )
        except ExportError as error:
            failure, plan = error, error.result
        plan = planning.with_harmless_ending_work(plan, given)
        for text in (*plan_warnings(plan), *planning.release_warnings(plan)):
            warnings.warn(text, InputWarning, stacklevel=2)
        interrupted = stop_requested()
    notes = (
        loaded.notes
        if loaded.requests or release or drain or fail or given.reservations
        else (*loaded.notes, "The inputs hold no request.")
    )
    texts = (*loaded.warnings, *warned)
    notes += (*_withdrawn(loaded, given), *plan.notes, *planning.release_notes(plan))
    plan = replace(plan, interrupted=interrupted, notes=notes, warnings=texts)
    if failure is not None:
        failure.result = plan
        raise failure
    return plan


def formulate_allocation(
    *inputs: object, policy: Policy = "count", release: str | Iterable[str] = ()
) -> AllocationModel:
    """The MILP of a batch, to read, change and solve.

    Args:
        *inputs: A cluster and its requests, as for `load`.
        policy: Whose goals are the objective: `count`, `height` or `devices`.
        release: The name of running work that has finished, or several names.
    """
    from cosa_lattice.allocation.batch.indexed import Batch
    from cosa_lattice.allocation.model import AllocationModel

    loaded = load(*inputs)
    cluster = _cluster(loaded, release)
    if cluster.reservations:
        names = first_few([each.name for each in cluster.reservations])
        raise InputError(
            f"the state carries {names}, and a model to change has no reservations; release them, or give "
            "`export` to allocate for the model of the room that is not reserved"
        )
    with recorded_warnings() as warned:
        batch = Batch(cluster, loaded.requests)
    return AllocationModel(batch, policy, loaded.notes, (*loaded.warnings, *warned))


def rank(*inputs: object) -> Ranking:
    """The order of requests on a cluster: their classes, covers and heights.

    It has GROUP(k) and ARRAY(k) for each k that a node can serve, and the batch's own requests.

    Args:
        *inputs: A cluster and any requests, as for `load`.
    """
    from cosa_lattice.allocation import ranking

    loaded = load(*inputs)
    with recorded_warnings() as warned:
        order = ranking.rank(_cluster(loaded), loaded.requests)
    return replace(order, notes=loaded.notes, warnings=(*loaded.warnings, *warned))


def study(
    *,
    batches: int = 800,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Study:
    """Repeats the experiment of Yu et al. (ASAP 2016): each method's failure rates on random batches.

    Args:
        batches: How many batches for each generator, on 24 and on 120 devices.
        seed: Picks the batches.
        jobs: How many processes solve them. By default there is one a core, and at most 4.
        progress: Called with the number of batches that are done, and their total.
    """
    from cosa_lattice.allocation import study as experiment

    with interrupts_deferred():
        result = experiment.study(batches=batches, seed=seed, jobs=jobs, progress=progress)
        return replace(result, interrupted=stop_requested())


def _withdrawn(loaded: Inputs, released: Cluster) -> Iterator[str]:
    """A note on the carried requests that `release` has withdrawn, since a pattern may hide them."""
    kept = {each.name for each in released.reservations}
    carried = loaded.cluster.reservations if loaded.cluster else ()
    if names := [each.name for each in carried if each.name not in kept]:
        yield f"These carried requests are withdrawn: {first_few(names)}."


def _cluster(loaded: Inputs, release: str | Iterable[str] = ()) -> Cluster:
    if loaded.cluster is None:
        raise InputError("the inputs hold no node; add a file of nodes, or a built-in name such as mpcx")
    return loaded.cluster.release(release) if release else loaded.cluster
