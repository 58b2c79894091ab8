"""What a layer reads: the keys `reads`, `adds`, `transposed`, `heads` and `edges`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, integer, one_of, text
from cosa_lattice.formats.common.links import shape_text
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import LocatedDict, errors_at
from cosa_lattice.formats.native.layouts import Kind, Layout, Reading, broadcasts, readings
from cosa_lattice.scheduling.data.graph import Edge, Link
from cosa_lattice.scheduling.data.workload import Tensor, Workload

KEYS = ("reads", "adds", "transposed", "heads", "edges")


class Source(NamedTuple):
    """The output of a node, or an input of the network, which has no `layer`."""

    name: str
    layout: Layout
    layer: Workload | None = None


Find = Callable[[str], Source]
"""Gives the source that a name in the file stands for."""


class Operand(NamedTuple):
    """A tensor that a layer reads, with its sources."""

    tensor: Tensor
    layout: Layout
    sources: Sequence[Source]


def source_names(value: Any) -> tuple[str, ...]:
    """One name, or a list of them."""
    return tuple(map(text, value if isinstance(value, list) else [value]))


def sources_under(fields: Fields, key: str, find: Find) -> list[Source]:
    """The sources that a key names."""
    names = fields.read(key, source_names, ())
    with errors_at(fields.at(key)):
        return list(map(find, names))


def operands_of(fields: Fields, kind: Kind, layer: Workload, find: Find) -> list[Operand]:
    """What `reads` gives: the sources of the layer's Inputs, or those of each tensor that it names."""
    if "reads" not in fields:
        return []
    is_by_tensor = isinstance(fields.entries["reads"], LocatedDict)
    named = (
        fields.each("reads", source_names) if is_by_tensor else {"Inputs": fields.read("reads", source_names)}
    )
    operands: dict[str, Operand] = {}
    with errors_at(fields.at("reads")):
        for name, sources in named.items():
            tensor = _input_called(layer, name)
            if tensor.name in operands:
                raise InputError(f"{fields.what} reads its {tensor.name} twice; keep one")
            operands[tensor.name] = Operand(tensor, Layout.of(kind, layer, tensor), list(map(find, sources)))
    return [operand for operand in operands.values() if operand.sources]


def _input_called(layer: Workload, name: str) -> Tensor:
    names = [tensor.name for tensor in layer.inputs]
    called = [tensor for tensor in layer.tensors_called(name) if tensor is not layer.output]
    if len(called) > 1:
        raise InputError(
            f"layer {layer.name} has several inputs; name one, as in reads: {{{names[0]}: NAME}}"
        )
    return called[0] if called else layer.inputs[names.index(one_of(name, names, "input tensor"))]


def read_edges(fields: Fields, operands: Sequence[Operand]) -> tuple[list[Edge], int | None]:
    """The edges to the operands, and the heads that all of them take the layer's B to have."""
    heads = fields.integer("heads", None)
    if heads is not None and heads < 1:
        raise InputError(f"{fields.what} has {heads} heads; give 1 or more", fields.at("heads"))
    layouts = [operand.layout for operand in operands]
    layouts += [source.layout for operand in operands for source in operand.sources]
    if heads and not any(layout.is_batched for layout in layouts):
        problem = f"{fields.what} has heads, which is for an edge to or from a gemm with B; remove it"
        raise InputError(problem, fields.at("heads"))
    if "transposed" in fields and not any(map(_may_be_transposed, operands)):
        problem = f"{fields.what} has transposed, which is for a gemm that reads its Weights; remove it"
        raise InputError(problem, fields.at("transposed"))
    ways = [_ways(fields, operand, heads) for operand in operands]
    counts = [{way.heads for way in own} for own in ways if all(way.heads for way in own)]
    counts += [{heads}] if heads else []
    agreed = set.intersection(*counts) if counts else set()
    if counts and not agreed:
        raise InputError(
            f"the shapes do not meet: what {fields.what} reads does not split into one number of heads; "
            "check B, heads and transposed",
            fields.at("reads"),
        )
    edges = []
    for operand, own in zip(operands, ways, strict=True):
        choices = {way.links for way in own if way.heads is None or way.heads in agreed or not counts}
        if len(choices) > 1:
            is_open = _may_be_transposed(operand) and "transposed" not in fields
            advice = "transposed: true or false" if is_open else "heads, to say how many of B are heads"
            raise InputError(
                f"{fields.what} can read {operand.sources[0].name} in several ways; add {advice}",
                fields.at("reads"),
            )
        pairs = zip(operand.sources, choices.pop(), strict=True)
        edges += [Edge(source.name, operand.tensor.name, links) for source, links in pairs]
    return edges, agreed.pop() if len(agreed) == 1 else None


def _may_be_transposed(operand: Operand) -> bool:
    return operand.layout.kind == "gemm" and operand.tensor.name == "Weights"


def _ways(fields: Fields, operand: Operand, heads: int | None) -> list[Reading]:
    layouts = [operand.layout]
    if _may_be_transposed(operand):
        both = {False: operand.layout, True: operand.layout.transposed()}
        layouts = [layout for flag, layout in both.items() if fields.flag("transposed", flag) == flag]
    sources = [source.layout for source in operand.sources]
    ways = [way for layout in layouts for way in readings(sources, layout, heads)]
    if ways := [way for way in ways if way.group == 1 or operand.tensor.name != "Weights"]:
        return ways
    wanted = f"reads {operand.tensor.name} of {shape_text(layouts[0].extents, as_reader=True)}"
    raise mismatch(fields, "reads", operand.sources, wanted)


def added_edges(fields: Fields, output: Tensor, layout: Layout, find: Find) -> Iterator[Edge]:
    """The edges of `adds`, which lead to the output."""
    for source in sources_under(fields, "adds", find):
        yield Edge(source.name, output.name, combining_links(fields, "adds", source, layout))


def combining_links(fields: Fields, key: str, source: Source, output: Layout) -> tuple[Link, ...]:
    """The links of a source that is combined with an output, word by word."""
    ways = broadcasts(source.layout, output)
    if len(ways) != 1:
        raise mismatch(fields, key, [source], f"writes {shape_text(output.extents)}")
    return ways[0].links[0]


def mismatch(fields: Fields, key: str, sources: Sequence[Source], wanted: str) -> InputError:
    """The error for shapes that do not meet."""
    given = ", ".join(f"{source.name} is {shape_text(source.layout.extents)}" for source in sources[:8])
    return InputError(f"the shapes do not meet: {given}, and {fields.what} {wanted}", fields.at(key))


def stated_edges(fields: Fields, find: Find) -> Iterator[Edge]:
    """The edges of `edges`, whose links are written out."""
    if "edges" in fields:
        for entry, origin in fields.sequence("edges").located():
            yield _stated_edge(entry, f"an edge of {fields.what}", origin, find)


def _stated_edge(entry: Any, what: str, origin: Origin, find: Find) -> Edge:
    fields = Fields(entry, what, origin, ("source", "tensor", "links"))
    with errors_at(fields.at("source")):
        return Edge(find(fields.text("source")).name, fields.text("tensor"), fields.read("links", _links, ()))


def _links(value: Any) -> tuple[Link, ...]:
    width = len(Link._fields)
    if not isinstance(value, list) or not all(
        isinstance(each, list) and len(each) == width for each in value
    ):
        raise InputError(f"give a list of links, each as [{', '.join(Link._fields)}], not {excerpt(value)}")
    return tuple(Link(*map(integer, each)) for each in value)
