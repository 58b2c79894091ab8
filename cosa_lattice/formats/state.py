"""Replaces a stored state, unless running work would be lost or its devices given out twice."""

from __future__ import annotations

import hashlib
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.results import Plan
from cosa_lattice.errors import InputError, InputWarning, Origin
from cosa_lattice.formats.common.files import file_digest, read_text
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.native.writer import state_text
from cosa_lattice.writing.files import Contents, write_together

STATE_FILE = "state.json"
_ELSEWHERE = "write to another folder, or delete this file if it is of no more use"


def check_replaceable(path: Path, start: Cluster | None, requests: Sequence[Request]) -> Cluster | None:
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
        problem = "the state has changed since it was read, so nothing was saved; allocate again from it"
    elif stored.running and not (start and _names(stored) & _names(start)):
        problem = f"this is the state of another cluster, which runs {_listed(stored.running)}; {_ELSEWHERE}"
    elif start and (lost := _unknown_work(stored, start, requests)) and not _is_earlier(path, stored, start):
        problem = (
            f"this state holds running work that the inputs lack: {_listed(lost)}; give it as the input in "
            f"place of the cluster, {_ELSEWHERE}"
        )
    else:
        return stored
    raise InputError(problem, Origin(str(path)))


def save_state(plan: Plan, path: Path, companions: Contents) -> None:
    """Writes the cluster after a plan to `path`, as one change with the plan's own files."""
    requests, text = [each.request for each in plan.requests], state_text(plan.state)
    real, digest = os.path.realpath(path), hashlib.sha256(text.encode()).hexdigest()

    def contents() -> Contents:
        saved_before = plan.state._versions.get(real) == digest == file_digest(path)
        state = {path: text} if saved_before else state_files(path, plan.cluster, requests, text)
        return {**companions, **state}

    write_together(path, contents)
    plan.state._versions[real] = digest


def state_files(path: Path, start: Cluster | None, requests: Sequence[Request], text: str) -> Contents:
    """What to write so that `path` holds `text`, the outcome of a batch. Call it under the file's lock."""
    files = {path: text}
    stored = check_replaceable(path, start, requests)
    if stored is None or state_text(stored) == text or (start and _is_continued(path, stored, start)):
        return files
    message = f"{path} held a state that these inputs do not start from, and is replaced"
    if start and (lost := _unknown_work(stored, start, requests)):
        backup = path.with_name(f"{path.name}.bak")
        files[backup] = read_text(path)
        message += f"; it is kept as {backup}, with its running work {_listed(lost)}"
    warnings.warn(message, InputWarning, stacklevel=2)
    return files


def _read(path: Path) -> Cluster | None:
    try:
        return load(path).cluster if path.stat().st_size else None
    except InputError as error:
        problem = f"this is no state that can be read ({error.message}), so it is not replaced; {_ELSEWHERE}"
        raise InputError(problem, Origin(str(path))) from None


def _unknown_work(stored: Cluster, start: Cluster, requests: Sequence[Request]) -> list[Work]:
    """The stored work that the batch neither keeps, nor has released, nor places anew."""
    kept = {work.name: work.placements for work in start.running}
    asked = {request.name: request for request in requests}

    def is_known(work: Work) -> bool:
        if work.name in kept:
            return kept[work.name] == work.placements
        if work.name in asked:
            return work.request is None or work.request.need == asked[work.name].need
        return work.name in start._released

    return [work for work in stored.running if not is_known(work)]


def _is_earlier(path: Path, stored: Cluster, start: Cluster) -> bool:
    """Whether the stored state is of the same hardware as `start`, and older than a file that gave that."""
    hardware = {(node.name, node.devices, node.model) for node in start.nodes}
    return any((node.name, node.devices, node.model) in hardware for node in stored.nodes) and any(
        file_digest(Path(source)) == digest and os.stat(source).st_mtime_ns > path.stat().st_mtime_ns
        for source, digest in start._versions.items()
    )


def _is_continued(path: Path, stored: Cluster, start: Cluster) -> bool:
    """Whether `start` has all the stored nodes and work, and no work that may have ended since."""
    return (
        _names(stored) <= _names(start)
        and not _unknown_work(stored, start, ())
        and (_is_earlier(path, stored, start) or _is_part_of(start, stored))
    )


def _is_part_of(start: Cluster, stored: Cluster) -> bool:
    nodes = {node.name: node for node in start.nodes}
    return all(nodes[node.name] == node for node in stored.nodes) and (
        {work.name for work in start.running} <= {work.name for work in stored.running}
    )


def _names(cluster: Cluster) -> set[str]:
    return {node.name for node in cluster.nodes}


def _listed(running: Sequence[Work]) -> str:
    return first_few([work.name for work in running])
