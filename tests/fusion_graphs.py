"""Seeded tiny graphs of the kinds that networks have."""

import math
from dataclasses import replace

from tiny_problems import tensor

from cosa_lattice.scheduling.data.graph import (
    Edge,
    Elementwise,
    Graph,
    GraphNode,
    Link,
    links_by_label,
    shape_of,
)
from cosa_lattice.scheduling.data.workload import Workload


class Builder:
    """Adds layers to a graph. Each method takes the names of what it reads, and returns the new layer's."""

    def __init__(self, unit_filters=False):
        self.nodes, self.inputs, self.shapes, self.unit_filters = [], {}, {}, unit_filters

    def graph(self):
        return Graph(tuple(self.nodes), self.inputs)

    def input(self, *shape):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = self.shapes[name] = shape
        return name

    def edge(self, source, tensor="Inputs", axes=None):
        """An edge that links whole axes: by default, each to the one in its place."""
        shape = self.shapes[source]
        pairs = enumerate(range(len(shape)) if axes is None else axes)
        links = (Link(at, 1, axis, 1, shape[at]) for at, axis in pairs if axis is not None and shape[at] > 1)
        return Edge(source, tensor, tuple(links))

    def layer(self, sizes, tensors, edges, kind=Workload, **more):
        name = chr(ord("a") + len(self.nodes))
        layer = kind(name, sizes, tuple(tensors[:-1]), tensors[-1], **more)
        self.nodes.append(GraphNode(name, layer, tuple(edges)))
        self.shapes[name] = shape_of(layer, layer.output)
        return name

    def add_to_last(self, source, axes=None):
        last = self.nodes[-1]
        self.nodes[-1] = replace(last, edges=(*last.edges, self.edge(source, "Outputs", axes)))
        return last.name

    def product(self, m, k, n, *edges):
        tensors = tensor("Inputs", "M", "K"), tensor("Weights", "K", "N"), tensor("Outputs", "M", "N")
        return self.layer({"M": m, "K": k, "N": n}, tensors, edges)

    def matmul(self, source, n):
        return self.product(*self.shapes[source], n, self.edge(source))

    def conv(self, source, k=None, r=1, stride=1, dilation=1, same=True, pool=False):
        """Over channels, rows and perhaps columns. With no `k` it is depthwise, or a pool."""
        channels, *lengths = self.shapes[source]
        sizes, windows = {"C": channels} | ({"K": k} if k else {}), []
        for (position, offset), length in zip(("PR", "QS"), lengths, strict=False):
            sizes[position] = (
                -(-length // stride) if same else (length - dilation * (r - 1) - 1) // stride + 1
            )
            filters = r > 1 or self.unit_filters
            sizes |= {offset: r} if filters else {}
            windows.append({position: stride} | ({offset: dilation} if filters else {}))
        read = tensor("Inputs", "C", *windows)
        output = tensor("Outputs", "K" if k else "C", *"PQ"[: len(lengths)])
        if pool:
            return self.layer(sizes, [read, output], [self.edge(source)], Elementwise, operation="pool")
        weights = tensor("Weights", *(name for name in "KCRS" if name in sizes))
        return self.layer(sizes, [read, weights, output], [self.edge(source)])

    def elementwise(self, *sources, across=()):
        sizes = dict(zip("XYZ", self.shapes[sources[0]], strict=False))
        tensors = [tensor(name, *sizes) for name in [*("Inputs", "Other")[: len(sources)], "Outputs"]]
        edges = [self.edge(source, each.name) for source, each in zip(sources, tensors, strict=False)]
        operation = "softmax" if across else "sum"
        return self.layer(sizes, tensors, edges, Elementwise, operation=operation, across=across)


def matmuls(rng, net):
    """A chain, perhaps with residual adds and a broadcast one."""
    rows, width = rng.choice([1, 2, 4, 4, 6]), rng.choice([2, 2, 3, 4])
    made = [net.input(rows, width) if rng.random() < 0.7 else net.product(rows, 2, width)]
    for _ in range(rng.choice([2, 2, 3, 3, 4]) - len(net.nodes)):
        made.append(net.matmul(made[-1], rng.choice([width, width, 1, 2, 4])))
        alike = [name for name in made[:-1] if net.shapes[name] == net.shapes[made[-1]]]
        if alike and rng.random() < 0.5:
            net.add_to_last(rng.choice(alike))
        elif rng.random() < 0.1:
            net.add_to_last(net.input(rows), [0])


def gated(rng, net):
    x, hidden = net.input(rng.choice([1, 2, 4]), 2), rng.choice([2, 3, 4])
    gate, up = net.matmul(x, hidden), net.matmul(x, hidden)
    both = net.add_to_last(gate) if rng.random() < 0.7 else net.elementwise(gate, up)
    if rng.random() < 0.8:
        net.matmul(both, 2)
        if rng.random() < 0.5:
            net.add_to_last(x)


def convs(rng, net):
    """A chain with strides, padding, pools and residual adds, along rows and sometimes columns."""
    lengths = rng.choice([(4,), (4,), (6,), (8,), (8,), (5,), (12,), (4, 2), (2, 2)])
    made = [net.input(rng.choice([1, 1, 2]), *lengths)]
    for _ in range(rng.choice([2, 2, 3, 3, 4])):
        lengths = net.shapes[made[-1]][1:]
        r, kind = (
            rng.choice([1, 1, 2, 3, 3, 3, 5]),
            rng.choice(["full", "full", "depthwise", "depthwise", "pool"]),
        )
        stride, dilation = rng.choice([1, 1, 1, 2]) if lengths[0] > 2 else 1, rng.choice([1] * 7 + [2])
        same = rng.random() < 0.9 or dilation * r > min(lengths)
        k = rng.choice([1, 2, 2]) if kind == "full" else None
        made.append(net.conv(made[-1], k, r, stride, dilation, same, kind == "pool"))
        alike = [name for name in made[:-1] if net.shapes[name] == net.shapes[made[-1]]]
        if alike and rng.random() < 0.4:
            net.add_to_last(rng.choice(alike))
    if rng.random() < 0.15:
        last, (first, *others) = net.nodes[-1], net.nodes[-1].edges
        links = tuple(link for link in first.links if link.axis == 0)
        net.nodes[-1] = replace(last, edges=(replace(first, links=links), *others))
    if rng.random() < 0.2 and all(edge.source != made[0] for node in net.nodes[1:] for edge in node.edges):
        net.nodes[0] = replace(
            net.nodes[0], edges=tuple(e for e in net.nodes[0].edges if e.tensor != "Inputs")
        )


def unpadded(rng, net):
    """A chain of windows with little or no padding, so that its layers differ in their rows."""
    made = [net.input(rng.choice([1, 1, 2]), rng.choice([8, 10, 10, 12, 14]))]
    for _ in range(rng.choice([2, 3, 3])):
        source, pool = rng.choice(made[-2:] + made[-1:] * 5), rng.random() < 0.25
        r, stride = rng.choice([(1, 1), (2, 1), (3, 1), (3, 1), (3, 1), (5, 1), (2, 2), (3, 2), (4, 2)])
        same = rng.random() < 0.2 or r > net.shapes[source][1]
        made.append(net.conv(source, None if pool else rng.choice([None, 1, 2]), r, stride, 1, same, pool))
        alike = [name for name in made[:-1] if net.shapes[name] == net.shapes[made[-1]]]
        if alike and rng.random() < 0.5:
            net.add_to_last(rng.choice(alike))


def bottleneck(rng, net):
    """An inverted residual block, whose hidden channels can be looped over inside its rows or outside."""
    x = net.input(rng.choice([1, 1, 2]), rng.choice([4, 4, 6, 8]))
    hidden = net.conv(x, 2, rng.choice([1, 1, 1, 3]))
    filtered = net.conv(
        hidden, None, rng.choice([2, 3, 3]), rng.choice([1, 1, 1, 2]), pool=rng.random() < 0.3
    )
    if net.shapes[net.conv(filtered, net.shapes[x][0])] == net.shapes[x] and rng.random() < 0.7:
        net.add_to_last(x)


def strided(rng, net):
    """Filters and pools of many spans and strides, some of which read one tensor or are added to it."""
    made = [net.input(1, rng.choice([6, 8, 12, 12]))]
    for _ in range(rng.choice([3, 3, 4])):
        source, pool = rng.choice(made[-2:] + made[-1:] * 3), len(made) > 1 and rng.random() < 0.5
        stride = rng.choice([each for each in (1, 1, 1, 2, 3) if net.shapes[source][1] % each == 0])
        made.append(net.conv(source, None, rng.randint(1, 5), stride, rng.choice([1, 1, 2]), pool=pool))
        alike = [name for name in made[:-1] if net.shapes[name] == net.shapes[made[-1]]]
        if alike and rng.random() < 0.5:
            net.add_to_last(rng.choice(alike))


def branches(rng, net):
    """Two paths from one tensor, which are added or concatenated."""
    x, stride = net.input(rng.choice([1, 2]), rng.choice([4, 6, 8])), rng.choice([1, 1, 2])
    x = net.conv(x, 2) if rng.random() < 0.3 else x
    k = rng.choice([1, 2])
    first = net.conv(x, k, rng.choice([1, 1, 3]), stride)
    second = net.conv(x, k, rng.choice([1, 2, 3, 5]), stride)
    if rng.random() < 0.4:
        second = net.conv(second, None, 3)
    how = rng.choice(["add", "add", "sum", "concatenate"])
    if how == "concatenate":
        rows = net.shapes[first][1]
        net.product(rows, 2 * k, 1, *(net.edge(each, axes=[None, 0]) for each in (first, second)))
    else:
        net.add_to_last(first) if how == "add" else net.elementwise(first, second)


def attention(rng, net):
    """Scores, softmax and context, with some of the projections around them."""
    heads, tokens, width = rng.choice([(1, 2, 2), (1, 4, 1), (1, 4, 2), (2, 2, 1), (2, 2, 2), (1, 3, 2)])
    x, made = net.input(tokens, 2), rng.choice(["", "", "q", "q", "v", "qk", "kv", "qkv"])
    q, k, v = (net.matmul(x, heads * width) if name in made else None for name in "qkv")

    def split(source, name, *axes):
        ends = [[("token", tokens)], [("H", heads), ("width", width)]]
        sizes = {"token": tokens, "H": heads, "width": width}
        links = links_by_label(ends, [[(label, sizes[label])] for label in axes])
        return [Edge(source, name, links)] if source else []

    scores = net.layer(
        {"H": heads, "M": tokens, "N": tokens, "K": width},
        [tensor("Inputs", "H", "M", "K"), tensor("Weights", "H", "K", "N"), tensor("Outputs", "H", "M", "N")],
        split(q, "Inputs", "H", "token", "width") + split(k, "Weights", "H", "width", "token"),
    )
    weights = net.elementwise(scores, across=("Z",))
    context = net.layer(
        {"H": heads, "M": tokens, "N": width, "K": tokens},
        [tensor("Inputs", "H", "M", "K"), tensor("Weights", "H", "K", "N"), tensor("Outputs", "H", "M", "N")],
        [net.edge(weights), *split(v, "Weights", "H", "token", "width")],
    )
    if len(made) < 2 and rng.random() < 0.4:
        ends = (
            [[("H", heads)], [("M", tokens)], [("N", width)]],
            [[("M", tokens)], [("H", heads), ("N", width)]],
        )
        net.product(tokens, heads * width, 2, Edge(context, "Inputs", links_by_label(*ends)))


def rearranged(rng, net):
    """Products joined by transposes, reshapes, slices and missing links, or that read one tensor twice."""
    made = [net.input(rng.choice([2, 4, 4, 6]), rng.choice([2, 4]))]
    for _ in range(rng.choice([2, 3, 3])):
        source, n = rng.choice(made[-2:] + made[-1:] * 3), rng.choice([2, 2, 4])
        rows, columns = net.shapes[source]
        how = rng.choice(
            [
                "plain",
                "plain",
                "transpose",
                "reshape",
                "slice",
                "last",
                "unlinked",
                "repeat",
                "twice",
                "weights",
            ]
        )
        if how == "transpose":
            made.append(net.product(columns, rows, n, net.edge(source, axes=[1, 0])))
        elif how == "reshape" and rows in (4, 6):
            outer = rng.choice([2, rows // 2])
            ends = [[("a", outer), ("b", rows // outer)], [("c", columns)]]
            a, b = rng.sample(ends[0], 2)
            reader = rng.choice([[[a], [b, ("c", columns)]], [[a, b], [("c", columns)]]])
            m, k = (math.prod(size for _, size in axis) for axis in reader)
            made.append(net.product(m, k, 2, Edge(source, "Inputs", links_by_label(ends, reader))))
        elif k := {"slice": columns // 2, "unlinked": columns, "repeat": 2 * columns}.get(how):
            made.append(net.product(rows, k, n, net.edge(source, axes=[0, None])))
        elif how == "last":
            made.append(net.product(1, columns, n, net.edge(source, axes=[None, 1])))
        elif how == "twice":
            made.append(
                net.product(rows, columns, rows, net.edge(source), net.edge(source, "Weights", [1, 0]))
            )
        elif how == "weights":
            made.append(net.product(n, rows, columns, net.edge(source, "Weights")))
        else:
            made.append(net.matmul(source, n))


def siblings(rng, net):
    """Products that read one input, and run different numbers of times."""
    x, n = net.input(rng.choice([2, 4]), 2), rng.choice([1, 2])
    for count in rng.choice([(1, 3, 3), (3, 1, 1), (1, 1, 3), (2, 2, 2), (1, 2, 2, 2), (3, 1, 1, 1)]):
        net.matmul(x, rng.choice([n, n, 2]))
        net.nodes[-1] = replace(net.nodes[-1], layer=replace(net.nodes[-1].layer, count=count))


KINDS = (
    siblings,
    gated,
    branches,
    strided,
    *(unpadded, matmuls, convs, bottleneck, attention, rearranged) * 2,
)


def with_tensors(graph, change):
    """The graph with `change(node, tensor)` in place of each tensor."""
    nodes = []
    for node in graph.nodes:
        *inputs, output = (change(node, each) for each in node.layer.tensors)
        nodes.append(replace(node, layer=replace(node.layer, inputs=tuple(inputs), output=output)))
    return replace(graph, nodes=tuple(nodes))


def random_graph(rng):
    net = Builder(unit_filters=rng.random() < 0.3)
    rng.choice(KINDS)(rng, net)
    count = rng.choice([1, 1, 1, 3])
    nodes = [
        replace(n, layer=replace(n.layer, count=count * n.layer.count), stored=rng.random() < 0.08)
        for n in net.nodes
    ]
    if len(nodes) < 4 and net.inputs and len(net.shapes["x0"]) == 2 and rng.random() < 0.1:
        net.matmul("x0", 2)
        nodes.insert(rng.choice([0, 1, len(nodes)]), net.nodes[-1])
    graph = Graph(tuple(nodes), net.inputs)
    if rng.random() < 0.3:
        weights, others, mixed = rng.choice([4, 4.25, 8]), rng.choice([4, 8, 8, 16, 6.5]), rng.random() < 0.3
        graph = with_tensors(
            graph,
            lambda node, each: replace(
                each, bits=rng.choice([4, 8, 16]) if mixed else weights if each.name == "Weights" else others
            ),
        )
    return graph
