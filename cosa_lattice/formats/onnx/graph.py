"""The layers of an ONNX graph, and an account of the nodes that are not layers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import onnx

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.layers import check_limits
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.onnx.tally import Tally
from cosa_lattice.formats.onnx.walk import Walk
from cosa_lattice.scheduling.data.workload import Workload


def read_layers(
    model: onnx.ModelProto,
    sizes: Mapping[str, int],
    stale: Mapping[str, set[str]],
    origin: Origin,
    remarks: Remarks,
) -> list[Workload]:
    """The layers of the nodes that multiply.

    `sizes` are those of the model's symbolic axes, and `stale` has those that each stated shape ignores.
    """
    walk = Walk(model, sizes, origin)
    tally = walk.tally
    if not tally.layers:
        raise InputError(
            f"the model has no convolution or matrix product that can be read; {_why_none(tally)}", origin
        )
    remarks.note(f"{origin}: an element is one word of the accelerator, whatever its type in the model.")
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
    with errors_at(origin):
        return [check_limits(layer) for layer in tally.layers]


def _why_none(tally: Tally) -> str:
    if tally.uncounted:
        return tally.uncounted[0][1]
    if tally.empty:
        return f"a size is 0 in {first_few(tally.empty)}"
    return f"its nodes are {', '.join(tally.skipped)}"
