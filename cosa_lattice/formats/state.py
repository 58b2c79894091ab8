"""Replaces a stored state, unless work or a reservation would be lost, or devices given out twice.

A state is live once a run has read it and replaced it. Until then it may be one of several tries at a plan.
"""

from __future__ import annotations

import hashlib
import json
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.results import Plan
from cosa_lattice.errors import InputError, InputWarning, Origin
from cosa_lattice.formats.common.files import file_digest, read_text
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.native.keys import LIVE_KEY
from cosa_lattice.formats.native.writer import native_text, state_text
from cosa_lattice.formats.results.scheduler_files import no_scheduler_files
from cosa_lattice.writing.files import Contents, write_together

STATE_FILE = "state.json"
_ELSEWHERE = "write to another folder, or delete this file if it is of no more use"


def is_state(path: Path) -> bool:
    """Whether a path has a state's name, by any link, or holds a live state."""
    return STATE_FILE in (path.name, Path(os.path.realpath(path)).name) or _is_live(path)


def check_replaceable(path: Path, start: Cluster | None) -> Cluster | None:
    """Refuses to let a batch on the cluster `start` replace the state in `path`, where that would do harm.

    Returns:
        The state that is there, if the batch may replace it although it does not start from it.
    """
    versions = start._versions if start else {}
    if not os.path.isfile(path) or file_digest(path) in versions.values():
        return None
    stored = _read(path)
    if stored is None or stored == start:
        return None
    if os.path.realpath(path) in versions:
        problem = "the state has changed since it was read, so the plan is not saved; allocate again from it"
    elif stored.running and not (start and _names(stored) & _names(start)):
        problem = f"this is the state of another cluster, which runs {_listed(stored.running)}; {_ELSEWHERE}"
    elif start and (lost := _unknown_work(stored, start)) and _is_live(path):
        problem = (
            f"this live state holds running work that the inputs lack: {_listed(lost)}; give it as the "
            f"input in place of the cluster, {_ELSEWHERE}"
        )
    elif stored.reservations and not (start and _names(stored) & _names(start)):
        carried = _listed(stored.reservations)
        problem = f"this is the state of another cluster, which carries {carried}; {_ELSEWHERE}"
    elif start and (dropped := _unknown_reservations(stored, start)) and _is_live(path):
        problem = (
            f"this live state holds reservations that the inputs lack: {_listed(dropped)}; give it as the "
            f"input in place of the cluster, {_ELSEWHERE}"
        )
    else:
        return stored
    raise InputError(problem, Origin(str(path)))


def save_state(plan: Plan, path: Path, companions: Contents) -> None:
    """Writes the cluster after a plan to `path`, as one change with the plan's own files."""
    real, written = os.path.realpath(path), list[str]()

    def contents() -> Contents:
        if _is_saved(plan, path):
            return {**companions, path: read_text(path)}
        text = state_text(plan.state, live=_stays_live(path, plan.cluster))
        written.append(hashlib.sha256(text.encode()).hexdigest())
        return {**companions, **state_files(path, _start_of(plan), text)}

    write_together(path, contents)
    plan.state._versions.update((real, digest) for digest in written)


def save_problem(problem: Inputs, path: Path) -> list[Path]:
    """Writes a problem over the state in `path`, with no batch planned.

    Returns:
        The files for a scheduler that are removed with it, because their plan's state is no more.
    """
    removed: list[Path] = []

    def contents() -> Contents:
        text = native_text(problem, path, live=_stays_live(path, problem.cluster))
        files = state_files(path, problem.cluster, text)
        stale = [each for each in no_scheduler_files(path.parent) if each.is_file()]
        if stale and path.name == STATE_FILE and path.is_file() and _read(path) != problem.cluster:
            removed.extend(stale)
        return {**dict.fromkeys(removed), **files}

    write_together(path, contents)
    return removed


def _stays_live(path: Path, start: Cluster | None) -> bool:
    return bool(start and os.path.realpath(path) in start._versions) or _is_live(path)


def _start_of(plan: Plan) -> Cluster:
    """The cluster that a plan starts from. The work that it knows to have failed is not lost."""
    failed = {work.name for work in plan.failed} - plan.cluster._released
    return replace(plan.cluster, _released=plan.cluster._released | failed) if failed else plan.cluster


def _is_saved(plan: Plan, path: Path) -> bool:
    """Whether the plan was saved to `path` before. If the state there has changed since, that is an error."""
    real = os.path.realpath(path)
    saved = plan.state._versions.get(real)
    if saved == plan.cluster._versions.get(real) or not os.path.isfile(path):
        return False
    if saved != file_digest(path) and _is_live(path):
        raise InputError("the state has changed since this plan was saved to it", Origin(str(path)))
    return saved == file_digest(path)


def state_files(path: Path, start: Cluster | None, text: str) -> Contents:
    """What to write so that `path` holds `text`, the outcome of a batch. Call it under the file's lock."""
    files = {path: text}
    stored = check_replaceable(path, start)
    if stored is None or state_text(stored) == text or (start and _is_continued(path, stored, start)):
        return files
    message = f"{path} held a state that these inputs do not start from, and is replaced"
    if start and (lost := "; and ".join(_losses(stored, start))):
        backup = path.with_name(f"{path.name}.bak")
        files[backup] = read_text(path)
        message += f"; it is kept as {backup}, with {lost}"
    warnings.warn(message, InputWarning, stacklevel=2)
    return files


def _read(path: Path) -> Cluster | None:
    try:
        return load(path).cluster if path.stat().st_size else None
    except InputError as error:
        problem = f"this is no state that can be read ({error.message}), so it is not replaced; {_ELSEWHERE}"
        raise InputError(problem, Origin(str(path))) from None


def _is_live(path: Path) -> bool:
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        return path.is_file() and json.loads(path.read_bytes()).get(LIVE_KEY) is True
    return False


def _unknown_work(stored: Cluster, start: Cluster) -> list[Work]:
    """The stored work that `start` neither keeps where it is, nor has released."""
    kept = {work.name: work.placements for work in start.running}
    return [
        work
        for work in stored.running
        if (kept[work.name] != work.placements if work.name in kept else work.name not in start._released)
    ]


def _unknown_reservations(stored: Cluster, start: Cluster) -> list[Reservation]:
    """The stored reservations that `start` neither carries, at their age, nor has withdrawn."""
    waited = {each.name: each.waited for each in start.reservations}
    return [
        each
        for each in stored.reservations
        if (waited[each.name] < each.waited if each.name in waited else each.name not in start._released)
    ]


def _losses(stored: Cluster, start: Cluster) -> Iterator[str]:
    """In words, what only the stored state knows."""
    if lost := _unknown_work(stored, start):
        yield f"its running work {_listed(lost)}"
    if dropped := _unknown_reservations(stored, start):
        yield f"its reservations for {_listed(dropped)}"
    if reopened := _reopened(stored, start):
        yield f"its cordons or busy devices on {first_few(reopened)}"


def _reopened(stored: Cluster, start: Cluster) -> list[str]:
    """The nodes on which `start` offers what the stored state has as drained, failed or busy."""
    nodes = {node.name: node for node in start.nodes}
    pairs = ((old, nodes[old.name]) for old in stored.nodes if old.name in nodes)
    return [old.name for old, new in pairs if old.cordoned > new.cordoned or set(old.busy) - set(new.busy)]


def _is_continued(path: Path, stored: Cluster, start: Cluster) -> bool:
    """Whether `start` has the stored nodes, work and marks, and undoes nothing that a live state did."""
    return (
        _names(stored) <= _names(start)
        and not any(_losses(stored, start))
        and (not _is_live(path) or _is_part_of(start, stored))
    )


def _is_part_of(start: Cluster, stored: Cluster) -> bool:
    nodes = {node.name: node for node in start.nodes}
    # What a drain or a failure adds undoes nothing.
    unmarked = (replace(nodes[old.name], busy=old.busy, cordoned=old.cordoned) for old in stored.nodes)
    return (
        tuple(unmarked) == stored.nodes
        and {work.name for work in start.running} <= {work.name for work in stored.running}
        and {each.name for each in start.reservations} <= {each.name for each in stored.reservations}
    )


def _names(cluster: Cluster) -> set[str]:
    return {node.name for node in cluster.nodes}


def _listed(named: Sequence[Work | Reservation]) -> str:
    return first_few([each.name for each in named])
