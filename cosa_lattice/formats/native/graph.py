"""A file's network: its `layers` with what each reads, or the `graph` that says where each of them runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, described, integer, list_under, one_of
from cosa_lattice.formats.common.links import Extent
from cosa_lattice.formats.common.named_edges import Place
from cosa_lattice.formats.common.network import Network, products
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList, errors_at
from cosa_lattice.formats.native import node_entry
from cosa_lattice.formats.native.edges import Source, sources_under
from cosa_lattice.formats.native.layouts import Layout
from cosa_lattice.formats.native.names import Scope
from cosa_lattice.formats.native.node_entry import Defined
from cosa_lattice.scheduling.data.graph import Graph, GraphNode, check_node, shape_of
from cosa_lattice.scheduling.data.workload import Workload

_REPEAT_KEYS = ("name", "repeat", "reads", "layers")
_INPUT_KEYS = ("name", "input")
_KEYS = (*node_entry.KEYS, "input", "repeat", "layers")


def read(document: LocatedDict, remarks: Remarks) -> tuple[Network, dict[str, Place]]:
    """The network under `layers` and `graph`, and the nodes that the names of tensors may still connect."""
    entries = list_under(document.get("layers"), "layers", document.at("layers"))
    limits.check(len(entries), limits.LAYERS, "layers", entries.origin)
    stated = LocatedDict((), document.origin) if document.get("graph") is None else document["graph"]
    fields = Fields(stated, "graph", document.at("graph"), ("nodes", "tokens", "batch"))
    run = {key: fields.read(key, _positive) for key in ("tokens", "batch") if key in fields}
    if "nodes" not in fields:
        reader = _Reader(entries, {}, remarks)
        return Network(products(reader.listed.values()), reader.graph(**run)), reader.places
    listed = [
        node_entry.read_listed(entry, origin, f"layer{index}", remarks)
        for index, (entry, origin) in enumerate(entries.located(), 1)
    ]
    by_name: defaultdict[str, list[Defined]] = defaultdict(list)
    for kind, layer in listed:
        by_name[layer.name].append((kind, layer))
    graph = _Reader(fields.sequence("nodes"), by_name, remarks).graph(**run)
    if not listed:
        return Network.of_graph(graph), {}
    network = Network(tuple(layer for _, layer in listed), graph)
    with errors_at(fields.at("nodes")):
        _check_counts(network, graph)
    return network, {}


def _positive(value: Any) -> int:
    if integer(value) < 1:
        raise InputError(f"give 1 or more, not {excerpt(value)}")
    return integer(value)


def _check_counts(network: Network, graph: Graph) -> None:
    """The graph must do the work of the layers. Those of equal sizes may stand for each other."""
    ends = network.layers, products(node.layer for node in graph.nodes)
    if len({sum(layer.macs * layer.count for layer in layers) for layers in ends}) == 1:
        return
    listed, run = Counter[str](), Counter[str]()
    for counts, layers in zip((listed, run), ends, strict=True):
        for layer in layers:
            counts[layer.name] += layer.count
    for name in listed | run:
        if listed[name] != run[name]:
            raise InputError(f"{name} has count {listed[name]} under layers, and {run[name]} in the graph")
    raise InputError("the graph's nodes have other sizes than the layers of their names")


class _Reader:
    """Reads a list of entries into nodes, with each round of its repeated blocks.

    Attributes:
        listed: Each entry's layer, with the count of all its rounds.
        places: Where each node was written.
    """

    def __init__(self, entries: LocatedList, layers: dict[str, list[Defined]], remarks: Remarks) -> None:
        self._layers, self._remarks = layers, remarks
        self._nodes: dict[str, GraphNode] = {}
        self._inputs: dict[str, tuple[int, ...]] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self.listed: dict[tuple[int, ...], Workload] = {}
        self.places: dict[str, Place] = {}
        limits.check(_length(entries), limits.LAYERS, "layers", entries.origin)
        self._list(Scope(entries), ())

    def graph(self, tokens: int | None = None, batch: int = 1) -> Graph:
        """The nodes and the inputs that were read."""
        return Graph(tuple(self._nodes.values()), self._inputs, tokens, batch)

    def _list(self, scope: Scope, path: tuple[int, ...]) -> Source | None:
        """Reads a scope's entries, and returns the last. `path` has the positions of the blocks around it."""
        last = None
        for index, (entry, origin) in enumerate(scope.entries.located(), 1):
            fields = Fields(entry, described("layer", entry), origin, _KEYS)
            with errors_at(origin):
                if "repeat" in fields or "layers" in fields:
                    last = self._block(_as_block(entry, origin), scope, (*path, index))
                elif "input" in fields:
                    last = self._input(Fields(entry, described("input", entry), origin, _INPUT_KEYS), scope)
                else:
                    last = self._node(fields, scope, (*path, index))
        return last

    def _block(self, fields: Fields, scope: Scope, path: tuple[int, ...]) -> Source | None:
        name = fields.text("name", f"block{path[-1]}")
        sources = sources_under(fields, "reads", partial(scope.find, name))
        if len(sources) > 1:
            raise InputError(f"{fields.what} reads {len(sources)} layers; give one", fields.at("reads"))
        last = sources[0] if sources else None
        for number in range(1, fields.integer("repeat") + 1):
            inner = Scope(fields.sequence("layers"), scope, f"{scope.prefix}{name}.{number}.")
            if last:
                inner.alias(name, last)
            last = self._list(inner, path)
        if last:
            scope.add(name, last)
        return last

    def _input(self, fields: Fields, scope: Scope) -> Source:
        shape = fields.read("input", _shape)
        name = self._free(scope.prefix + fields.text("name"))
        self._inputs[name] = self._shapes[name] = shape
        source = Source(name, Layout("einsum", tuple(Extent((part,)) for part in enumerate(shape))))
        scope.add(fields.text("name"), source)
        return source

    def _node(self, fields: Fields, scope: Scope, path: tuple[int, ...]) -> Source:
        defined = self._named_layer(fields)
        name = fields.text("name", defined[1].name if defined else f"layer{path[-1]}")
        node, layout = node_entry.read(fields, name, defined, partial(scope.find, name), self._remarks)
        if (free := self._free(scope.prefix + name)) != name:
            node = replace(node, name=free)
        check_node(node, self._shapes, self._nodes)
        layer = node.layer
        self._nodes[free], self._shapes[free] = node, shape_of(layer, layer.output)
        self.places[free] = Place(fields.origin, scope.prefix)
        earlier = self.listed.get(path)
        self.listed[path] = replace(layer, count=earlier.count + layer.count) if earlier else layer
        scope.add(name, source := Source(free, layout, layer))
        return source

    def _named_layer(self, fields: Fields) -> Defined | None:
        """The layer under `layer`: one of the file's `layers` by its name, or one that is written there."""
        if "layer" not in fields:
            return None
        if isinstance(entry := fields.entries["layer"], LocatedDict):
            return node_entry.read_layer(entry, fields.text("name", "layer"), self._remarks)
        if not self._layers:
            problem = f"{fields.what} names a layer, which only the nodes of a graph beside layers can do"
            raise InputError(problem, fields.at("layer"))
        with errors_at(fields.at("layer")):
            (kind, layer), *others = self._layers[one_of(fields.text("layer"), self._layers, "layer")]
            if others:
                raise InputError(f"{len(others) + 1} layers are named {layer.name}; rename one")
        return kind, replace(layer, count=1)

    def _free(self, name: str) -> str:
        while name in self._shapes:
            name = f"{name}.{len(self._nodes) + 1}"
        return name


def _as_block(entry: Any, origin: Origin) -> Fields:
    fields = Fields(entry, described("block", entry), origin, _REPEAT_KEYS)
    fields.read("repeat", _positive)
    if not fields.sequence("layers"):
        raise InputError(f"{fields.what} has no layers; add them", fields.at("layers"))
    return fields


def _length(entries: LocatedList) -> int:
    """How many entries there are with every round written out, so that too many are refused at once."""
    total = 0
    for entry, origin in entries.located():
        if "repeat" in Fields(entry, described("layer", entry), origin, _KEYS):
            block = _as_block(entry, origin)
            total += block.integer("repeat") * _length(block.sequence("layers"))
        else:
            total += 1
    return total


def _shape(value: Any) -> tuple[int, ...]:
    if not isinstance(value, list):
        raise InputError(f"give a shape, as in [1, 3, 224, 224], not {excerpt(value)}")
    limits.check(len(value), limits.DIMENSIONS, "axes")
    return tuple(map(_positive, value))
