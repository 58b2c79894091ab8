"""One cluster and its requests, from native files, tables, kubectl and nvidia-smi in any mix."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from cosa_lattice import limits
from cosa_lattice.allocation.batch.cluster import Cluster, Work, check_unique
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import list_under
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.loading.resource_names import (
    refuse_mixed_units,
    resource_conversions,
    warn_of_absent_resources,
    with_converted_resources,
)
from cosa_lattice.formats.loading.sections import Section, Sections
from cosa_lattice.formats.native import request as native_request
from cosa_lattice.formats.native import running as native_running
from cosa_lattice.formats.native.copies import Copies, expanded, within_limit
from cosa_lattice.formats.native.host_lists import each_host, is_host_list
from cosa_lattice.formats.native.node import NodeReader


def cluster_and_requests(sections: Sections) -> tuple[Cluster | None, tuple[Request, ...]]:
    """The cluster, or None if no nodes are given, and the requests of all inputs."""
    remarks = sections.remarks
    running = [
        work
        for section in sections.native["nodes"]
        if isinstance(section.value, Cluster)
        for work in section.value.running
    ]
    running += _entries(sections, "running", native_running.read)
    in_use = {placement.node for work in running for placement in work.placements}
    node_copies = within_limit(_node_entries(sections, in_use), "nodes")
    request_copies = within_limit(_entries(sections, "requests", native_request.read), "requests")
    nodes: list[Node] = expanded(node_copies)
    requests: list[Request] = expanded(request_copies)
    if sections.kubernetes:
        from cosa_lattice.formats.cluster_dumps.kubernetes import KubectlDump

        dump = KubectlDump(sections.kubernetes, remarks)
        nodes += dump.nodes()
        bound, pending = dump.pods(nodes)
        running, requests = running + bound, requests + pending
        limits.check(len(nodes), limits.NODES, "nodes")
        limits.check(len(requests), limits.REQUESTS, "requests")
    nodes = _with_topologies(nodes, sections.native["topologies"], remarks)
    check_unique(requests, "request")
    if not nodes:
        if running:
            raise InputError("running work needs its nodes; add them to the inputs", running[0].origin)
        return None, tuple(requests)
    if conversions := resource_conversions(nodes, running, requests, remarks):
        nodes = [with_converted_resources(node, conversions) for node in nodes]
        requests = [with_converted_resources(request, conversions) for request in requests]
        running = [
            replace(
                work,
                placements=tuple(with_converted_resources(each, conversions) for each in work.placements),
            )
            for work in running
        ]
    refuse_mixed_units(nodes, requests)
    warn_of_absent_resources(nodes, requests, remarks)
    given = [section.value for section in sections.native["nodes"] if isinstance(section.value, Cluster)]
    versions = {path: digest for each in given for path, digest in each._versions.items()} | sections.versions
    released = frozenset(name for each in given for name in each._released)
    return Cluster(tuple(nodes), tuple(running), _versions=versions, _released=released), tuple(requests)


def _node_entries(sections: Sections, in_use: set[str]) -> Iterator[Copies[Node]]:
    """The nodes of all inputs. A name is a host list only where a person wrote it in a file."""
    read = NodeReader(sections.remarks).read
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
    elif isinstance(value, Work):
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
        chosen = {name} if name in names else alike
        if not chosen:
            problem = f"no node of {size} devices is without a topology; name the file after its node"
            raise InputError(problem, section.origin)
        nodes = [replace(node, topology=section.value) if node.name in chosen else node for node in nodes]
        given |= chosen
        remarks.note(f"{section.origin} gives the topology of these nodes: {first_few(sorted(chosen))}.")
    return nodes
