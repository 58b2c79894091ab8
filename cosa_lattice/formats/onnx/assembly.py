"""Makes a graph of the traced nodes: orders them, gives joins to their producers, and marks the caches."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from cosa_lattice.formats.onnx import links
from cosa_lattice.formats.onnx.links import Links
from cosa_lattice.formats.onnx.sources import Read, Source
from cosa_lattice.scheduling.data.graph import Edge, Elementwise, Graph, GraphNode


def assembled(traced: Sequence[Source]) -> Graph:
    """The graph of the nodes that are products or have a use."""
    nodes = _with_joins_merged(_ordered(_used(traced)))
    _mark_caches(nodes)
    _drop_edges(nodes)
    readers = _readers(nodes)
    inputs = [source for source in readers if source.layer is None]
    # A product keeps its layer's name, if that is free.
    names = _unique_names(sorted([*nodes, *inputs], key=lambda each: not _is_product(each)))
    made = (
        GraphNode(
            names[node],
            node.layer,
            tuple(Edge(names[each.source], each.tensor, _allowed(node, each)) for each in node.reads),
            node.stored and (node in readers or "Outputs" in node.cached),
            node.cached,
            _stated_weights(node),
        )
        for node in nodes
        if node.layer
    )
    return Graph(tuple(made), {names[source]: source.shape for source in inputs})


def _stated_weights(node: Source) -> tuple[str, ...]:
    """`Weights` with no edge go without saying."""
    is_plain = node.weights == ("Weights",) and all(each.tensor != "Weights" for each in node.reads)
    return () if is_plain else node.weights


def _is_product(source: Source) -> bool:
    return source.layer is not None and not isinstance(source.layer, Elementwise)


def _readers(nodes: Iterable[Source]) -> Counter[Source]:
    """How many edges leave each source."""
    return Counter(each.source for node in nodes for each in node.reads)


def _used(nodes: Sequence[Source]) -> list[Source]:
    """A norm's mean, for one, is read by nothing in the end."""
    used: set[Source] = set()
    for node in reversed(nodes):
        if node in used or node.stored or _is_product(node):
            used.update((node, *(each.source for each in node.reads)))
    return [node for node in nodes if node in used]


def _ordered(nodes: Sequence[Source]) -> list[Source]:
    """The model's order, but a node that is the only reader of its only source follows that at once.

    Tables come first, since no edge says who needs them.
    """
    readers = _readers(nodes)
    follower = {
        source: node
        for node in nodes
        if len(node.reads) == 1 and (source := node.reads[0].source).layer and readers[source] == 1
    }
    order: dict[Source, None] = {}
    for first in sorted(nodes, key=lambda node: not node.is_table):
        following: Source | None = first
        while following and following not in order:
            order[following] = None
            following = follower.get(following)
    return list(order)


def _with_joins_merged(nodes: Sequence[Source]) -> list[Source]:
    """The nodes, less each join that the last of its producers can do on its own result."""
    readers, places = _readers(nodes), {node: place for place, node in enumerate(nodes)}
    merged: dict[Source, tuple[Source, Links]] = {}
    for node in nodes:
        for place, (tensor, source, own) in enumerate(node.reads):
            if source in merged:
                node.reads[place] = Read(tensor, merged[source][0], links.composed(merged[source][1], own))
        if not node.is_join:
            continue
        last = max(node.reads, key=lambda each: places.get(each.source, -1))
        producer, onward = last.source, _to_output(node, last)
        is_free = producer.layer and readers[producer] == 1 and not producer.stored
        if (
            is_free
            and _count(producer) == _count(node)
            and links.is_one_to_one(onward, producer.shape, node.shape)
        ):
            back = links.inverted(onward)
            others = (each for each in node.reads if each is not last)
            producer.reads += (
                Read("Outputs", each.source, links.composed(_to_output(node, each), back)) for each in others
            )
            producer.stored, producer.named_as_cache = node.stored, node.named_as_cache
            readers[producer], merged[node] = readers[node], (producer, onward)
    return [node for node in nodes if node not in merged]


def _to_output(join: Source, read: Read) -> Links:
    """The links of one of a join's edges, taken on to its output."""
    assert join.layer
    axes = next(tensor.axes for tensor in join.layer.inputs if tensor.name == read.tensor)
    return tuple(each._replace(axis=join.layer.output.axes.index(axes[each.axis])) for each in read.links)


def _count(source: Source) -> int:
    return source.layer.count if source.layer else 1


def _mark_caches(nodes: Sequence[Source]) -> None:
    """Finds the products whose second operand is a cache. With a past, they read it by no edge.

    A cache is named as one, or is an input of the model followed by new entries that are also an output.
    """
    readers, as_cache = _readers(nodes), Counter[Source]()
    for node in nodes:
        sources = [
            each.source for each in node.reads if each.tensor == "Weights" and not each.source.is_constant
        ]
        past, new = ([each for each in sources if bool(each.layer) == is_new] for is_new in (False, True))
        grows = past and new and all(each.stored for each in new)
        if grows or any(each.named_as_cache for each in sources):
            node.cached = ("Weights",)
            as_cache.update(new)
            if any(0 not in each.shape for each in past):
                node.reads = [each for each in node.reads if each.tensor != "Weights"]
    for source, count in as_cache.items():
        source.stored = True
        if count == readers[source]:  # else it holds the queries too
            source.cached += ("Outputs",)


def _drop_edges(nodes: Sequence[Source]) -> None:
    """Drops the edges from empty inputs, from weights, and between nodes that do not run equally often.

    A tensor that keeps one edge keeps one for each of its parts, or it would seem to be that part alone.
    """
    uses = defaultdict(set)
    for node in nodes:
        for each in node.reads:
            is_weights = each.tensor in (node.weights or ("Weights",))
            uses[each.source].add("Weights" if is_weights else "Inputs")
    for node in nodes:
        kept, dropped = [], []
        for each in node.reads:
            source = each.source
            if _count(source) != _count(node):
                source.stored = True
                dropped.append(Read(each.tensor, Source(f"{source.name}.stored", source.shape), ()))
            elif source.layer or (0 not in source.shape and uses[source] != {"Weights"}):
                kept.append(each)
            else:
                dropped.append(each)
        partial = {each.tensor for each in kept} - {"Outputs"}
        node.reads = kept + [
            each for each in dropped if each.tensor in partial and 0 not in each.source.shape
        ]


def _allowed(node: Source, read: Read) -> Links:
    """A window is linked only to the whole of an axis."""
    windows = node.windows if read.tensor == "Inputs" else {}
    return tuple(
        each
        for each in read.links
        if each.axis not in windows or each.size == windows[each.axis] == read.source.shape[each.source_axis]
    )


def _unique_names(sources: Sequence[Source]) -> dict[Source, str]:
    """A name that is taken gets a number."""
    names: dict[Source, str] = {}
    taken: Counter[str] = Counter()
    for source in sources:
        name = base = source.name or "input"
        while taken[name]:
            taken[base] += 1
            name = f"{base}.{taken[base]}"
        names[source], taken[name] = name, 1
    return names
