"""The layers and the graph of an ONNX model, and an account of the nodes that are not layers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import onnx

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.layers import check_limits
from cosa_lattice.formats.common.network import Network
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.onnx.assembly import assembled
from cosa_lattice.formats.onnx.nodes import MALFORMED, Value
from cosa_lattice.formats.onnx.shared_heads import with_shared_heads
from cosa_lattice.formats.onnx.steps import Step
from cosa_lattice.formats.onnx.tally import Tally
from cosa_lattice.formats.onnx.tracing import traced
from cosa_lattice.formats.onnx.walk import Walk
from cosa_lattice.formats.onnx.weights import Weights
from cosa_lattice.formats.onnx.widths import Widths
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.workload import Workload

_TOKEN_INPUTS = ("decoder_input_ids", "input_ids", "inputs_embeds")


def read_network(
    model: onnx.ModelProto,
    sizes: Mapping[str, int],
    stale: Mapping[str, set[str]],
    origin: Origin,
    remarks: Remarks,
) -> Network:
    """The layers of the nodes that multiply, and the graph of all nodes.

    `sizes` are those of the model's symbolic axes, and `stale` has those that each stated shape ignores.
    """
    walk = Walk(model, sizes, origin)
    steps = list(with_shared_heads(walk.tally.steps))
    widths = Widths(steps, walk.outputs.values())
    steps = [widths.applied(step) for step in steps]
    with errors_at(origin):
        layers = tuple(check_limits(layer) for step in steps for layer in step.layers)
    if not layers:
        why = _why_none(walk.tally)
        raise InputError(f"the model has no convolution or matrix product that can be read; {why}", origin)
    remarks.note(f"{origin}: {_on_widths(layers)}")
    if shared := [step.node.name for step in steps if step.shared]:
        remarks.note(
            f"{origin}: an operand that is copied for several heads is read once: {first_few(shared)}."
        )
    _remark_on_nodes(walk, stale, origin, remarks)
    remarks.renamed |= walk.renamed
    return Network(layers, _graph(walk, steps, widths, sizes, origin))


def _graph(
    walk: Walk, steps: Sequence[Step], widths: Widths, sizes: Mapping[str, int], origin: Origin
) -> Graph | InputError:
    """An error is returned, so that it stops only those who need the graph."""
    try:
        graph = assembled(traced(steps, walk.inputs, walk.outputs, widths, Weights(steps, walk.initializers)))
        return replace(graph, **_run_sizes(walk.inputs, steps, sizes))
    except (InputError, *MALFORMED) as error:
        why = error.message if isinstance(error, InputError) else "a node is malformed"
        return InputError(f"the edges between the model's layers cannot be read: {why}", origin)


def _run_sizes(
    inputs: Mapping[str, Value], steps: Sequence[Step], sizes: Mapping[str, int]
) -> dict[str, Any]:
    """The tokens and the batch of one run, as far as the names of inputs and sizes or a convolution tell."""
    for name in _TOKEN_INPUTS:
        if name in inputs and len(shape := inputs[name].shape or ()) >= 2 and 0 not in shape:
            return {"tokens": shape[0] * shape[1], "batch": shape[0]}
    batches = [size for name, size in sizes.items() if "batch" in name.lower() and name.isidentifier()]
    first = next(step for step in steps if step.layers)
    if first.plain.node.operator == "Conv":
        batches.append(first.layers[0].sizes["N"])
    return {"batch": next(filter(None, batches), 1)}


def _on_widths(layers: Sequence[Workload]) -> str:
    widths = sorted({tensor.bits for layer in layers for tensor in layer.tensors if tensor.bits})
    if not widths:
        return (
            "an element is one word of the accelerator, whatever its type in the model; --bits sets widths."
        )
    return (
        f"quantised tensors take {first_few([f'{bits:.4g}' for bits in widths])} bits, with any scales of "
        "blocks. An element of any other is one word of the accelerator; --bits sets widths."
    )


def _remark_on_nodes(walk: Walk, stale: Mapping[str, set[str]], origin: Origin, remarks: Remarks) -> None:
    tally = walk.tally
    if counts := ", ".join(f"{count} {kind}" for kind, count in tally.skipped.most_common()):
        remarks.note(f"{origin}: skipped nodes: {counts}.")
    if tally.empty:
        remarks.note(f"{origin}: products of empty tensors have no MACs: {first_few(tally.empty)}.")
    if walk.as_declared:
        names = first_few(list(walk.as_declared.values()))
        remarks.note(f"{origin}: shapes that cannot be inferred are taken as the file states them: {names}.")
    if doubtful := {name: shown for name, shown in walk.as_declared.items() if name in stale}:
        flags = ", ".join(sorted({f"--dim {each}" for name in doubtful for each in stale[name]}))
        remarks.warn(
            f"the stated shapes of {first_few(list(doubtful.values()))} do not follow {flags}, "
            "so later layers may have the wrong size; export the model at the size that you want",
            origin,
        )
    by_reason = defaultdict(list)
    for name, why in tally.uncounted:
        by_reason[why].append(name)
    for why, nodes in by_reason.items():
        remarks.warn(f"{why} ({first_few(nodes)})", origin)
    remarks.uncounted += (name for name, _ in tally.uncounted)


def _why_none(tally: Tally) -> str:
    if tally.uncounted:
        return tally.uncounted[0][1]
    if tally.empty:
        return f"a size is 0 in {first_few(tally.empty)}"
    return f"its nodes are {', '.join(tally.skipped)}"
