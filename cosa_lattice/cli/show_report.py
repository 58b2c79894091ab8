"""What `show` prints. Long lists of nodes and requests are summed up by kind."""

from __future__ import annotations

import warnings
from collections import abc, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.queues import DisruptionBudget, Queue
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.validate import validate_batch
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.quantity import Quantity, quantity_text
from cosa_lattice.cli import show_accelerator, show_graph
from cosa_lattice.cli.show_accelerator import pairs_text
from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.formats.common.einsum_syntax import einsum_text
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.reports.allocation_words import amount_text, node_rules, request_rules, work_rules
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import NOTHING, counted, some_of
from cosa_lattice.reports.network import uncounted_lines
from cosa_lattice.reports.reservations import carried_requests
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.workload import Workload

Named = TypeVar("Named", bound=Node | Work | Request | Queue | DisruptionBudget)

_MOST_KINDS = 40


def checked(problem: Inputs) -> Inputs:
    """The problem as `show` prints it: refused if `allocate` would, and without what cannot be read."""
    found = list(problem.warnings)
    if problem.cluster:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputWarning)
            validate_batch(problem.cluster, problem.requests)
        found += [str(each.message) for each in caught]
    try:
        mapping = problem.mapping
    except InputError as error:
        mapping = None
        found.append(f"{error} (the mapping is left out)")
    if isinstance(graph := problem._network.graph, InputError):
        found.append(f"{graph} (the graph is left out; only --fuse needs it)")
    return replace(problem, warnings=tuple(found), _mapping=mapping)


def totals(problem: Inputs) -> dict[str, float | None]:
    """The figures under `total` in `show --json`."""
    nodes = problem.cluster.nodes if problem.cluster else ()
    graph = _graph(problem)
    return {
        "layers": sum(layer.count for layer in problem.layers),
        "macs": sum(layer.macs * layer.count for layer in problem.layers),
        "complete": not problem.uncounted,
        "graph_nodes": len(graph.nodes),
        "graph_edges": sum(len(node.edges) for node in graph.nodes),
        "nodes": len(nodes),
        "devices": sum(node.devices for node in nodes),
        "running": len(problem.cluster.running) if problem.cluster else 0,
        "requests": len(problem.requests),
        "area_mm2": problem.accelerator.area_mm2 if problem.accelerator else None,
    }


def blocks(problem: Inputs) -> Iterator[Block]:
    """The headings, tables and lines that describe a problem."""
    if problem.accelerator:
        yield from show_accelerator.blocks(problem.accelerator)
    if problem.layers:
        yield from _layers(problem.layers)
        yield from uncounted_lines(problem.uncounted)
    yield from show_graph.blocks(_graph(problem))
    if problem.mapping:
        yield from _mapping(problem.mapping)
    if problem.cluster:
        yield from _cluster(problem.cluster)
    if problem.queues:
        yield Heading(counted(len(problem.queues), "queue"))
        yield from _by_kind(problem.queues, ("Quota", "Limit", "Parent", "Also counts"), _queue, rare=2)
    if problem.budgets:
        yield Heading(counted(len(problem.budgets), "disruption budget"))
        yield from _by_kind(
            problem.budgets, ("Work with", "May stop"), lambda each: (str(each.labels), f"{each.allowed:,}")
        )
    if problem.requests:
        yield Heading(counted(len(problem.requests), "request"))
        yield from _by_kind(problem.requests, ("Asks for", "Priority", "Rules"), _request, rare=1)
    if problem.notes:
        yield Heading("Assumed")
        yield from problem.notes


def _graph(problem: Inputs) -> Graph:
    """The graph, which is empty if it cannot be read."""
    graph = problem._network.graph
    return Graph() if isinstance(graph, InputError) else graph


def _layers(layers: Sequence[Workload]) -> Iterator[Block]:
    """Layers of one form share a table, under its einsum."""
    by_form = defaultdict(list)
    for layer in layers:
        bits = "".join(f", {tensor.name} in {tensor.bits} bits" for tensor in layer.tensors if tensor.bits)
        homes = "".join(f", {tensor.name} at {tensor.home}" for tensor in layer.tensors if tensor.home)
        by_form[einsum_text(layer) + bits + homes].append(layer)
    for form, alike in by_form.items():
        yield Heading(form)
        rows = [
            [each.name, pairs_text(each.sizes.items()), f"{each.count:,}", f"{each.macs:,}"] for each in alike
        ]
        yield Table([TableColumn("Layer"), TableColumn("Sizes"), *numeric_columns("Count", "MACs")], rows)
    macs, count = sum(layer.macs * layer.count for layer in layers), sum(layer.count for layer in layers)
    shapes = len({layer.shape for layer in layers})
    yield f"{counted(count, 'layer')} of {counted(shapes, 'shape')}, {counted(macs, 'MAC')}"


def _mapping(mapping: Mapping) -> Iterator[Block]:
    yield Heading("Mapping")
    titles = ("Level", "Temporal, innermost first", "Along X", "Along Y", "Keeps")
    rows = [
        [
            each.level,
            *map(pairs_text, (each.temporal, each.spatial_x, each.spatial_y)),
            " ".join(each.keeps) or NOTHING,
        ]
        for each in mapping.levels
    ]
    yield Table([TableColumn(title) for title in titles], rows)


def _cluster(cluster: Cluster) -> Iterator[Block]:
    devices = sum(node.devices for node in cluster.nodes)
    yield Heading(f"{counted(len(cluster.nodes), 'node')} with {counted(devices, 'device')}")
    yield from _by_kind(
        cluster.nodes, ("Devices", "Model", "Topology", "Busy", "Resources", "Rules"), _node, rare=1
    )
    if labels := list(dict.fromkeys(label for node in cluster.nodes for label in node.labels)):
        yield f"Labels: {some_of(labels)}"
    if cluster.running:
        yield Heading(f"{len(cluster.running):,} running")
        yield from _by_kind(cluster.running, ("Holds", "Rules"), _work, rare=1)
    yield from carried_requests(cluster.reservations)


def _request(request: Request) -> tuple[str, ...]:
    return request.label, str(request.priority), _listed(request_rules(request))


def _work(work: Work) -> tuple[str, ...]:
    return "; ".join(map(_held, work.placements)), _listed(work_rules(work))


def _queue(queue: Queue) -> tuple[str, ...]:
    labels = NOTHING if queue.labels is None else f"work with {queue.labels}"
    return _amounts(queue.quota), _amounts(queue.limit), queue.parent or NOTHING, labels


def _listed(rules: Iterable[str]) -> str:
    return "; ".join(rules) or NOTHING


def _node(node: Node) -> tuple[str, ...]:
    graph = node.graph
    topology = f"{graph.kind} {'x'.join(map(str, graph.shape))}".strip()
    if graph.kind == "links":
        topology = some_of([f"{a}-{b}" for a, b in graph.links], 32) or "no links"
    return (
        str(node.devices),
        node.model or NOTHING,
        topology if node.devices > 1 else NOTHING,
        " ".join(map(str, node.busy)) or NOTHING,
        _amounts(node.resources),
        _listed(node_rules(node)),
    )


def _amounts(amounts: abc.Mapping[str, Quantity]) -> str:
    return pairs_text((name, amount_text(name, amount)) for name, amount in amounts.items())


def _held(placement: Placement) -> str:
    words = [placement.node, *([str(list(placement.devices))] if placement.devices else [])]
    if placement.share:
        words.append(f"share {quantity_text(placement.share)}")
    if placement.profile:
        words.append(f"{placement.profile} at {placement.offset}")
    return " ".join(
        words + [f"{name}={quantity_text(amount)}" for name, amount in placement.resources.items()]
    )


def _by_kind(
    items: Sequence[Named], titles: Sequence[str], cells: Callable[[Named], tuple[str, ...]], rare: int = 0
) -> Iterator[Block]:
    """A row for the items with equal cells. Each of the last `rare` columns is left out if it is empty."""
    names: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for item in items:
        names[cells(item)].append(item.name)
    kinds = list(names.items())
    if len(kinds) > _MOST_KINDS:
        kinds = sorted(kinds, key=lambda kind: -len(kind[1]))[:_MOST_KINDS]
    shown = [
        at
        for at in range(len(titles))
        if at < len(titles) - rare or any(row[at] != NOTHING for row, _ in kinds)
    ]
    rows = [[some_of(alike, 3), f"{len(alike):,}", *(row[at] for at in shown)] for row, alike in kinds]
    columns = [TableColumn(titles[at]) for at in shown]
    yield Table([TableColumn("Names"), *numeric_columns("Count"), *columns], rows)
    if len(names) > len(kinds):
        yield f"These are the commonest {len(kinds)} of {len(names):,} kinds; --native prints them all."
