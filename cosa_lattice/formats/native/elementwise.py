"""Layers that multiply nothing: a `pool`, or any other `elementwise` step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common import layers
from cosa_lattice.formats.common.fields import Fields, one_of
from cosa_lattice.formats.common.links import Extent
from cosa_lattice.formats.common.tree import LocatedDict, errors_at
from cosa_lattice.formats.native import edges
from cosa_lattice.formats.native.edges import Operand, Source
from cosa_lattice.formats.native.layer import steps
from cosa_lattice.formats.native.layouts import Layout
from cosa_lattice.scheduling.data.graph import Edge, Elementwise
from cosa_lattice.scheduling.data.workload import Tensor, Workload

_POOL_KEYS = (*"PQRSDT", "stride", "dilation")

Step = tuple[Elementwise, Layout, list[Edge]]
"""A layer, the layout of its output, and its edges."""


def of_einsum(fields: Fields, layer: Workload) -> Elementwise:
    """The elementwise layer whose tensors an einsum gives."""
    last = [dimension for axis in layer.output.axes[-1:] for dimension, _ in axis]
    return _step(fields, layer, last)


def pool(fields: Fields, name: str, sources: Sequence[Source]) -> Step:
    """A pooling, with the batch and the channels of what it reads."""
    batch, _, *image = widths = _padded(sources[0].layout.widths)
    if len(image) not in (2, 3) or sources[0].layout.kind == "gemm":
        raise edges.mismatch(fields, "reads", sources, "pools [batch, channels, height, width]")
    sizes = {"N": batch, "C": sum(_padded(each.layout.widths)[1] for each in sources)}
    image = list(widths[2:][::-1])
    if isinstance(fields.entries["pool"], LocatedDict):
        own = Fields(fields.entries["pool"], f"pool {name}", fields.origin, _POOL_KEYS)
        if len(image) == 2 and ("D" in own or "T" in own):
            raise edges.mismatch(fields, "reads", sources, "pools along a depth")
        stride, dilation = steps(own, len(image))
        for width, outputs, window, step, gap in zip(image, "PQD", "RST", stride, dilation, strict=False):
            sizes[window] = own.integer(window, 1)
            unpadded = (width - gap * (sizes[window] - 1) - 1) // max(step, 1) + 1
            sizes[outputs] = own.integer(outputs, max(unpadded, 1))
    elif fields.text("pool").lower() == "global":
        stride = dilation = (1,) * len(image)
        sizes |= zip("RST", image, strict=False)
    else:
        raise InputError(
            f"pool of {fields.what}: give global, or a window as in {{R: 2, S: 2, stride: 2}}",
            fields.at("pool"),
        )
    conv = layers.conv(name, sizes, stride, dilation)
    output = Tensor("Outputs", (*layers.plain_axes("NC"), *conv.output.axes[2:]))
    sizes = {dimension: size for dimension, size in conv.sizes.items() if dimension != "K"}
    layer = Elementwise(name, sizes, conv.inputs[1:], output, operation="pool")
    operand = Operand(layer.inputs[0], Layout.of("conv", layer, layer.inputs[0]), sources)
    return layer, Layout.of("conv", layer, output), edges.read_edges(fields, [operand])[0]


def _padded(widths: tuple[int, ...]) -> tuple[int, ...]:
    """An image's widths with a batch, which an einsum may leave out."""
    return (1,) * (4 - len(widths)) + widths if len(widths) != 2 else widths


def like_sources(fields: Fields, name: str, sources: Sequence[Source]) -> Step:
    """A step with the shape of its largest operand. The sources of a `concat` are its one operand."""
    is_concat = fields.text("elementwise").lower() == "concat"
    # An input or an einsum does not say which of its axes are channels, so another kind leads where it can.
    largest = max(sources, key=lambda each: (is_concat or each.layout.words, each.layout.kind != "einsum"))
    dimensions = _dimensions(largest)
    sizes = dict(zip(dimensions, largest.layout.widths, strict=True))
    channels = dimensions[1:2] if largest.layout.kind == "conv" else dimensions[-1:]
    if is_concat and channels:
        position = dimensions.index(channels[0])
        sizes[channels[0]] = sum(sum(each.layout.widths[position : position + 1]) for each in sources)
    output = Tensor("Outputs", layers.plain_axes(dimensions))
    layout = replace(largest.layout, extents=tuple(Extent((part,)) for part in enumerate(sizes.values())))
    if is_concat:
        inputs = [replace(output, name="Inputs")]
        read = edges.read_edges(fields, [Operand(inputs[0], layout, sources)])[0]
    else:
        pairs = [_operand(fields, place, each, sizes, layout) for place, each in enumerate(sources, 1)]
        inputs, read = [tensor for tensor, _ in pairs], [edge for _, edge in pairs]
    return _step(fields, Workload(name, sizes or {"X": 1}, tuple(inputs), output), channels), layout, read


def _dimensions(source: Source) -> list[str]:
    """A name for each of a source's axes: that of its innermost dimension, where it has one."""
    if source.layer is None:
        return [f"X{place}" for place in range(len(source.layout.extents))]
    return [source.layer.output.axes[extent.parts[-1][0]][0][0] for extent in source.layout.extents]


def _operand(
    fields: Fields, number: int, source: Source, sizes: Mapping[str, int], layout: Layout
) -> tuple[Tensor, Edge]:
    """A source as an input, which lacks the axes along which it is broadcast."""
    links = edges.combining_links(fields, "reads", source, layout)
    linked = {link.axis for link in links}
    whole = source.layout.words == layout.words
    kept = [place for place in range(len(sizes)) if whole or place in linked]
    name = "Inputs" if number == 1 else f"Inputs{number}"
    tensor = Tensor(name, layers.plain_axes([list(sizes)[place] for place in kept]))
    return tensor, Edge(source.name, name, tuple(link._replace(axis=kept.index(link.axis)) for link in links))


def _step(fields: Fields, layer: Workload, last: Sequence[str]) -> Elementwise:
    """`last` is what a softmax normalises over by default."""
    operation = fields.text("elementwise")
    operation = operation.lower() if operation.lower() in ("softmax", "pool", "concat") else operation
    with errors_at(fields.at("across")):
        if "across" not in fields and operation != "softmax" and layers.takes_statistic(operation):
            dimensions = ", ".join(layer.sizes)
            raise InputError(
                f"give {layer.name} the dimensions that it normalises `across`, among {dimensions}"
            )
        named = fields.names("across", last if operation == "softmax" else ())
        across = tuple(dict.fromkeys(one_of(name, layer.sizes, "dimension") for name in named))
    return Elementwise(
        layer.name, layer.sizes, layer.inputs, layer.output, layer.count, operation=operation, across=across
    )
