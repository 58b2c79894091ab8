"""One cluster and its requests, from native files, tables, dumps and nvidia-smi in any mix."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cosa_lattice import limits
from cosa_lattice.allocation.batch.cluster import Cluster, Work, check_unique
from cosa_lattice.allocation.batch.queues import DisruptionBudget, Queue
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.dump import Dump
from cosa_lattice.formats.common.fields import list_under
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few, normal_key
from cosa_lattice.formats.loading.paths import TABLE_SUFFIXES
from cosa_lattice.formats.loading.resource_names import unify_resources
from cosa_lattice.formats.loading.sections import Section, Sections
from cosa_lattice.formats.loading.state_update import IsStored, StateUpdate
from cosa_lattice.formats.native import queues as native_queues
from cosa_lattice.formats.native import request as native_request
from cosa_lattice.formats.native import reservations as native_reservations
from cosa_lattice.formats.native import running as native_running
from cosa_lattice.formats.native.copies import Copies, expanded, reading_repeats_once, within_limit
from cosa_lattice.formats.native.from_dump import FromDump
from cosa_lattice.formats.native.host_lists import each_host, is_host_list
from cosa_lattice.formats.native.node import NodeReader


def allocation_problem(sections: Sections) -> dict[str, Any]:
    """The fields of `Inputs` for allocation. There is no cluster if no nodes are given."""
    remarks = sections.remarks
    clusters = [section.value for section in sections.native["nodes"] if isinstance(section.value, Cluster)]
    parts = _native_parts(sections, clusters)
    from_dump = _from_dump(sections, clusters)
    update = StateUpdate(parts, from_dump, _stored_test(sections, clusters), remarks)
    _add_dumps(sections, parts, update)
    update.replace_limits()
    limits.check(len(parts.nodes), limits.NODES, "nodes")
    limits.check(len(parts.requests), limits.REQUESTS, "requests")
    # Before the cluster is built, which chooses device numbers for the work that has none.
    parts.nodes = _with_topologies(parts.nodes, sections.native["topologies"], remarks)
    update.restore_numbers()
    if sections.kubernetes:
        from cosa_lattice.formats.cluster_dumps.kubernetes.links import prefer_linked

        prefer_linked(parts)
    check_unique(parts.requests, "request")
    if not parts.nodes:
        if parts.running:
            raise InputError("running work needs its nodes; add them to the inputs", parts.running[0].origin)
        if parts.reservations:
            raise InputError("reservations need nodes; add them to the inputs", parts.reservations[0].origin)
        return {
            "requests": tuple(parts.requests),
            "_queues": tuple(parts.queues),
            "_budgets": tuple(parts.budgets),
        }
    unify_resources(parts, remarks)
    if not parts.queues:
        parts.requests = _without_queue_columns(parts.requests, sections)
    cluster = Cluster(
        tuple(parts.nodes),
        tuple(parts.running),
        queues=tuple(parts.queues),
        budgets=tuple(parts.budgets),
        reservations=tuple(parts.reservations),
        _versions={path: digest for each in clusters for path, digest in each._versions.items()}
        | sections.versions,
        _released=frozenset(name for each in clusters for name in each._released) | update.ended,
        _released_work=tuple(work for each in clusters for work in each._released_work),
        _busy_by_dump=frozenset(from_dump.busy),
        _pinned_by_dump=frozenset(from_dump.pinned),
        _limits_by_dump=from_dump.limits,
    )
    return {"cluster": cluster, "requests": tuple(parts.requests)}


def _native_parts(sections: Sections, clusters: list[Cluster]) -> Dump:
    """What native files, tables and library objects hold."""
    running = [work for each in clusters for work in each.running]
    running += _entries(sections, "running", native_running.RunningReader().read)
    in_use = {placement.node for work in running for placement in work.placements}
    nodes = within_limit(_node_entries(sections, in_use), "nodes")
    _read_waiting_tables(sections, nodes)
    read_request = reading_repeats_once(native_request.read)
    requests = within_limit(_entries(sections, "requests", read_request), "requests")
    queues = [queue for each in clusters for queue in each.queues]
    queues += _entries(sections, "queues", native_queues.read_queue)
    budgets = [budget for each in clusters for budget in each.budgets]
    budgets += _entries(sections, "budgets", native_queues.read_budget)
    carried = [reservation for each in clusters for reservation in each.reservations]
    carried += _entries(sections, "reservations", native_reservations.read)
    return Dump(expanded(nodes), running, expanded(requests), queues, budgets, reservations=carried)


def _read_waiting_tables(sections: Sections, nodes: Iterable[Copies[Node]]) -> None:
    """Reads the tables of requests whose columns are times unless the nodes have such resources."""
    resources = {normal_key(name) for each in nodes for name in each.template.resources}
    sections.native["requests"] = [
        replace(each, value=each.value(resources, sections.for_replay))
        if isinstance(each.value, partial)
        else each
        for each in sections.native["requests"]
    ]


def _from_dump(sections: Sections, clusters: list[Cluster]) -> FromDump:
    found = FromDump()
    for cluster in clusters:
        found.add_cluster(cluster)
    for section in sections.native["from_dump"]:
        found.add_entries(section.value, section.origin)
    return found


def _stored_test(sections: Sections, clusters: list[Cluster]) -> IsStored:
    """Tells what is part of a state: of a file that this package wrote, or of a `Cluster`."""
    files = {each.origin.file for given in sections.native.values() for each in given if each.stored}
    held = {
        id(part) for each in clusters for part in (*each.nodes, *each.running, *each.queues, *each.budgets)
    }
    # The requests that `load` returned beside a cluster come from the files of its nodes.
    beside = {node.origin.file for each in clusters for node in each.nodes if node.origin}

    def is_stored(part: Node | Work | Request | Queue | DisruptionBudget) -> bool:
        file = part.origin.file if part.origin else None
        is_beside = isinstance(part, Request) and part.managed_by is not None and file in beside
        return id(part) in held or file in files or is_beside

    return is_stored


def _add_dumps(sections: Sections, parts: Dump, update: StateUpdate) -> None:
    """Adds each system's dump, which is read once `parts` has the nodes of those before it."""
    if sections.kubernetes:
        from cosa_lattice.formats.cluster_dumps.kubernetes import reader as kubernetes

        named = sections.device_resources
        update.add("kubernetes", kubernetes.read(sections.kubernetes, parts.nodes, sections.remarks, named))
    if sections.slurm:
        _add_slurm(sections, parts, update)


def _add_slurm(sections: Sections, parts: Dump, update: StateUpdate) -> None:
    from cosa_lattice.formats.cluster_dumps.slurm import reader as slurm
    from cosa_lattice.formats.loading.past_jobs import add_past_jobs, outputs_to_read

    if outputs := outputs_to_read(sections):
        dump = slurm.read(outputs, parts.nodes, sections.remarks)
        if dump.nodes or dump.lists_work or not dump.past_jobs:
            update.add("slurm", dump)
        if dump.past_jobs:
            add_past_jobs(dump, parts, sections.remarks)


def _without_queue_columns(requests: list[Request], sections: Sections) -> list[Request]:
    """Job lists often have a column `queue`. Where no input has queues, that is no reason to refuse jobs."""
    named = {each.origin.file for each in requests if each.queue and each.origin}
    tables = {file for file in named if Path(file).suffix.lower() in TABLE_SUFFIXES}
    tables |= named & {each.origin.file for each in sections.native["requests"] if type(each.value) is tuple}
    for file in sorted(tables):
        problem = "the inputs have no queues, so the column queue is not read"
        sections.remarks.warn(problem, Origin(file), batch_only=True)
    sections.remarks.trace.queue_names |= {
        each.origin: each.queue
        for each in requests
        if each.queue and each.origin and each.origin.file in tables
    }
    return [
        replace(each, queue=None) if each.queue and each.origin and each.origin.file in tables else each
        for each in requests
    ]


def _node_entries(sections: Sections, in_use: set[str]) -> Iterator[Copies[Node]]:
    """The nodes of all inputs. A name is a host list only where a person wrote it in a file."""
    read = reading_repeats_once(NodeReader(sections.remarks).read)
    for section in sections.native["nodes"]:
        entries = _entries_of(section, "nodes", read)
        if isinstance(section.value, Cluster | Node):
            yield from entries
        elif not section.stored:
            yield from each_host(entries, sections.remarks, in_use)
        else:
            for entry in entries:
                if is_host_list(entry.name):
                    sections.remarks.note(
                        f"{section.origin.file} has the key format, so its nodes' names are no host lists."
                    )
                yield entry


def _entries(sections: Sections, key: str, read: Callable[[Any, Origin], Any]) -> Iterator[Any]:
    for section in sections.native[key]:
        yield from _entries_of(section, key, read)


def _entries_of(section: Section, key: str, read: Callable[[Any, Origin], Any]) -> Iterator[Any]:
    value = section.value
    if isinstance(value, Cluster):
        yield from (Copies(node, node.name, node.origin) for node in value.nodes)
    elif isinstance(value, Node | Request):
        yield Copies[Any](value, value.name, value.origin)
    elif isinstance(value, Work | Queue | DisruptionBudget | Reservation):
        yield value
    elif isinstance(value, tuple):  # the rows of a table, already read
        yield from value
    else:
        yield from (read(entry, origin) for entry, origin in list_under(value, key, section.origin).located())


def _with_topologies(nodes: list[Node], matrices: list[Section], remarks: Remarks) -> list[Node]:
    """A matrix from nvidia-smi is for the node that its file is named after, or else for all of its size."""
    named = [(re.sub(r"[-_.]topo$", "", Path(section.origin.file).stem), section) for section in matrices]
    if not nodes:
        return [
            Node(name, section.value.devices, topology=section.value, origin=section.origin)
            for name, section in named
        ]
    names = {node.name for node in nodes}
    given: set[str] = set()
    for name, section in sorted(named, key=lambda each: each[0] not in names):
        size = section.value.devices
        alike = {node.name for node in nodes if node.devices == size and node.graph.kind == "full"} - given
        # A state that was made with this matrix has it already.
        alike = alike or {node.name for node in nodes if node.graph == section.value} - given
        chosen = {name} if name in names else alike
        if not chosen:
            problem = f"no node of {size} devices is without a topology; name the file after its node"
            raise InputError(problem, section.origin)
        nodes = [replace(node, topology=section.value) if node.name in chosen else node for node in nodes]
        given |= chosen
        remarks.note(f"{section.origin} gives the topology of these nodes: {first_few(sorted(chosen))}.")
    return nodes
