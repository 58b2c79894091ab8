"""Build the model that chooses a network's fused groups."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from cosa_lattice.api.inputs import load
from cosa_lattice.api.options import accelerator_of
from cosa_lattice.api.remarks import with_remarks, with_run
from cosa_lattice.scheduling.data.options import Objective, Options

if TYPE_CHECKING:
    from cosa_lattice.scheduling.fusion.model import FusionModel


def formulate_fusion(
    *inputs: object,
    objective: Objective = "edp",
    gap: float | None = None,
    time_limit: float | None = None,
    online_softmax: bool = False,
    span_mesh: bool | None = None,
    layer: str | Iterable[str] = (),
    dims: Mapping[str, int] | None = None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
) -> FusionModel:
    """The model that `schedule(fuse=True)` solves for the choice of groups, to read, add rows to and solve.

    Args:
        *inputs: An accelerator and a network, in any form that `load` reads.
        objective: What the whole network minimises: `edp`, `energy` or `latency`.
        gap: A solve stops once it is proved within this fraction. By default 0.01.
        time_limit: Seconds for each call of `solve`.
        online_softmax: Let a group's loop run across what a softmax normalises over.
        span_mesh: Whether one dimension may lie along both axes of a mesh. By default, as the accelerator
            says.
        layer: Take only the layers of these names.
        dims: A language model's `tokens`, `past` and `batch`, or the symbolic sizes of an ONNX model.
        bits: The widths of `weights`, `activations`, `cache` and `sums`, as in `{"weights": 4.25}`.
        technology: A process, such as `"22nm"`, whose tables give the figures that the accelerator lacks.
        clock: A clock rate, such as `"1 GHz"`, in place of the accelerator's own.

    Returns:
        A `FusionModel`.
    """
    from cosa_lattice.scheduling.fusion.model import FusionModel
    from cosa_lattice.scheduling.fusion.solve import Fusion

    options = Options(objective, gap, time_limit)
    loaded = load(*inputs, dims=dims, bits=bits, layer=layer, technology=technology, clock=clock)
    fusion = Fusion(accelerator_of(loaded, span_mesh), loaded.graph, options, online_softmax)
    return FusionModel(fusion, lambda result: with_remarks(with_run(result, loaded), loaded))
