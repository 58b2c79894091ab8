"""Allocate a batch, build its model, rank its requests, or run the study."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.results import Method, Plan, Policy, Ranking, Study
from cosa_lattice.api.inputs import load, recorded_warnings
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.results.folder import model_file
from cosa_lattice.result import PathLike
from cosa_lattice.stopping import interrupts_deferred, stop_requested

if TYPE_CHECKING:
    import pulp


def allocate(
    *inputs: object,
    method: Method = "milp",
    policy: Policy = "count",
    time_limit: float | None = None,
    gap: float = 0.0,
    release: str | Iterable[str] = (),
    export: PathLike | None = None,
) -> Plan:
    """Gives devices to a batch of requests, once the running work named in `release` has finished.

    Inputs are as for `load`, and options as the flags of `cosa-lattice allocate`. Ctrl-C returns the best
    plan so far, with `interrupted` set.
    """
    from cosa_lattice.allocation import solve

    loaded = load(*inputs)
    cluster, path = _cluster(loaded, release), None if export is None else model_file(export)
    with interrupts_deferred(), recorded_warnings() as warned:
        plan = solve.allocate(
            cluster,
            loaded.requests,
            method=method,
            policy=policy,
            time_limit=time_limit,
            gap=gap,
            export=path,
        )
        interrupted = stop_requested()
    notes = loaded.notes if loaded.requests or release else (*loaded.notes, "The inputs hold no request.")
    return replace(plan, interrupted=interrupted, notes=notes, warnings=(*loaded.warnings, *warned))


class AllocationModel:
    """One batch's MILP. Add constraints to `problem`, or set another objective, and `solve`."""

    def __init__(self, loaded: Inputs, cluster: Cluster, policy: Policy) -> None:
        from cosa_lattice.allocation.model import formulate

        self._formulation = formulate(cluster, loaded.requests, policy=policy)
        self._loaded, self._policy = loaded, policy
        self.problem: pulp.LpProblem = self._formulation.problem

    def served(self, request: str) -> pulp.LpAffineExpression:
        """How many are served of the requests that ask for the same as the one of this name."""
        return self._formulation.served(request)

    def solve(self, time_limit: float | None = None, gap: float = 0.0) -> Plan:
        """Solves `problem` as it now stands. The plan is checked apart from the solver."""
        with interrupts_deferred():
            plan = self._formulation.solve(time_limit=time_limit, gap=gap)
            loaded = self._loaded
            return replace(plan, interrupted=stop_requested(), notes=loaded.notes, warnings=loaded.warnings)

    def export(self, path: PathLike) -> None:
        self._formulation.export(model_file(path))

    def __repr__(self) -> str:
        return f"<AllocationModel of {len(self._loaded.requests):,} requests, by {self._policy}>"


def formulate_allocation(
    *inputs: object, policy: Policy = "count", release: str | Iterable[str] = ()
) -> AllocationModel:
    """The model that `allocate` would solve, to read, change and solve."""
    loaded = load(*inputs)
    return AllocationModel(loaded, _cluster(loaded, release), policy)


def rank(*inputs: object) -> Ranking:
    """The classes, covers and heights of the requests that the cluster can serve, and of the batch's own."""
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
    """The experiment of Yu et al.: `batches` random batches for each generator, on 24 and on 120 devices."""
    from cosa_lattice.allocation import study as experiment

    with interrupts_deferred():
        result = experiment.study(batches=batches, seed=seed, jobs=jobs, progress=progress)
        return replace(result, interrupted=stop_requested())


def _cluster(loaded: Inputs, release: str | Iterable[str] = ()) -> Cluster:
    if loaded.cluster is None:
        raise InputError("the inputs hold no node; add a file of nodes, or a built-in name such as mpcx")
    return loaded.cluster.release(release) if release else loaded.cluster
