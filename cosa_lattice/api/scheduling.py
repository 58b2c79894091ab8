"""Schedule layers, cost a given mapping, or build one layer's model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cosa_lattice.api.inputs import load, load_with_schedules
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.file_names import unique_names
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.results.folder import model_file
from cosa_lattice.reports.formatting import some_of
from cosa_lattice.result import PathLike
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.constraints import LoopKind
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.scheduling.data.shapes import Shape, distinct_shapes
from cosa_lattice.scheduling.evaluate_shape import evaluate_shape
from cosa_lattice.scheduling.network import schedule_network
from cosa_lattice.scheduling.results import LayerSchedule, Schedule
from cosa_lattice.stopping import interrupts_deferred, stop_requested

if TYPE_CHECKING:
    import pulp


def schedule(
    *inputs: object,
    objective: Objective = "edp",
    weights: tuple[float, float, float] | None = None,
    gap: float | None = None,
    time_limit: float | None = None,
    max_cycles: int | None = None,
    max_energy: float | None = None,
    pad: bool = False,
    pareto: bool = False,
    span_mesh: bool | None = None,
    layer: str | Iterable[str] = (),
    dims: Mapping[str, int] | None = None,
    export: PathLike | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Schedule:
    """The best mapping of each distinct layer on the accelerator, with a proved bound.

    Inputs are as for `load`, and options as the flags of `cosa-lattice schedule`. `progress` is told how
    many shapes are done, and of how many. Ctrl-C returns the best so far, with `interrupted` set.
    """
    options = Options(
        objective, gap, time_limit, _weights(objective, weights), max_cycles, max_energy, pad, pareto
    )
    loaded = load(*inputs, dims=dims, layer=layer)
    accelerator = _accelerator(loaded, span_mesh)
    path = None if export is None else model_file(export)
    with interrupts_deferred():
        result = schedule_network(accelerator, loaded.layers, options, jobs=jobs, progress=progress)
        notes = [] if path is None else _export(result, options, path)
        return _with_remarks(replace(result, interrupted=stop_requested()), loaded, notes)


def evaluate(
    *inputs: object, pad: bool = False, layer: str | Iterable[str] = (), dims: Mapping[str, int] | None = None
) -> Schedule:
    """The cost of the mapping among the inputs, or why it is illegal. No solver runs.

    A `schedule.json` stands for the mappings of all its layers. With `pad`, a mapping may cover more than
    its layer, and the excess counts as padding.
    """
    loaded, schedules = load_with_schedules(*inputs, dims=dims, layer=layer)
    accelerator, shapes = _accelerator(loaded), distinct_shapes(loaded.layers)
    if len(schedules) + (loaded.mapping is not None) != 1:
        problem = "more than one mapping" if schedules else "no mapping"
        raise InputError(f"the inputs hold {problem}; give one file with `mapping:`, or one schedule.json")
    if loaded.mapping is not None:
        results = [evaluate_shape(accelerator, shape, loaded.mapping, pad) for shape in shapes]
    else:
        results = schedules[0].evaluated(accelerator, shapes)
    return _with_remarks(Schedule(accelerator, "edp", tuple(results)), loaded)


class ScheduleModel:
    """One layer's MILP. Add constraints to `problem` and `solve`, as often as you like."""

    def __init__(self, loaded: Inputs, accelerator: Accelerator, shape: Shape, options: Options) -> None:
        from cosa_lattice.scheduling.solve import formulate

        self._formulation = formulate(accelerator, shape.workload, options)
        self._loaded, self._accelerator, self._shape, self._options = loaded, accelerator, shape, options
        self.problem: pulp.LpProblem = self._formulation.problem

    @property
    def variables(self) -> dict[str, pulp.LpVariable]:
        return self._formulation.variables

    def log_factor(self, level: str, dimension: str, kind: LoopKind = "temporal") -> pulp.LpAffineExpression:
        """The natural logarithm of one loop's size."""
        return self._formulation.log_factor(level, dimension, kind)

    def keeps(self, level: str, tensor: str) -> pulp.LpAffineExpression:
        """1 if the level keeps the tensor, and 0 if the tensor bypasses it."""
        return self._formulation.keeps(level, tensor)

    def solve(self) -> LayerSchedule:
        """Solves `problem` as it now stands. The mapping is checked and costed apart from the solver."""
        return replace(self._formulation.solve(), names=self._shape.names)

    def export(self, path: PathLike) -> None:
        self._formulation.export(model_file(path))

    def __repr__(self) -> str:
        return f"<ScheduleModel of {self._shape.workload.name!r}, by {self._options.objective}>"


def formulate_schedule(
    *inputs: object,
    objective: Objective = "edp",
    weights: tuple[float, float, float] | None = None,
    gap: float | None = None,
    time_limit: float | None = None,
    max_cycles: int | None = None,
    max_energy: float | None = None,
    pad: bool = False,
    span_mesh: bool | None = None,
    layer: str | Iterable[str] = (),
    dims: Mapping[str, int] | None = None,
) -> ScheduleModel:
    """The model that `schedule` would solve for one layer, to read, change and solve."""
    options = Options(objective, gap, time_limit, _weights(objective, weights), max_cycles, max_energy, pad)
    loaded = load(*inputs, dims=dims, layer=layer)
    accelerator, shapes = _accelerator(loaded, span_mesh), distinct_shapes(loaded.layers)
    if len(shapes) > 1:
        example = f"layer={shapes[0].workload.name!r}"
        raise InputError(f"a model is for one layer, and there are {len(shapes)}; pick one, as in {example}")
    return ScheduleModel(loaded, accelerator, shapes[0], options)


def _with_remarks(result: Schedule, inputs: Inputs, notes: Iterable[str] = ()) -> Schedule:
    """`result`, with what the readers said of its inputs and the solves of its layers."""
    all_notes = tuple(dict.fromkeys((*inputs.notes, *notes, *_layer_notes(result))))
    return replace(result, notes=all_notes, warnings=inputs.warnings)


def _layer_notes(result: Schedule) -> Iterator[str]:
    """Each note once, with the layers that have it."""
    holders: dict[str, list[str]] = {}
    for layer in result.layers:
        for note in layer.notes:
            holders.setdefault(note, []).append(layer.name)
    for note, names in holders.items():
        yield note if len(names) == len(result.layers) else f"{some_of(names, 3)}: {note}"


def _weights(objective: Objective, weights: tuple[float, float, float] | None) -> tuple[float, float, float]:
    if weights is not None and objective != "cosa":
        raise InputError(
            f"weights belong to the objective cosa, not {objective}; choose it, or leave them out"
        )
    return Options.weights if weights is None else weights


def _accelerator(loaded: Inputs, span_mesh: bool | None = None) -> Accelerator:
    if loaded.accelerator is None:
        raise InputError("the inputs hold no accelerator; add its file, or a built-in name such as simba")
    if not loaded.layers:
        raise InputError(
            "the inputs hold no layer; add a file of layers, or a built-in name such as resnet50"
        )
    return loaded.accelerator if span_mesh is None else replace(loaded.accelerator, span_mesh=span_mesh)


def _export(result: Schedule, options: Options, path: Path) -> Sequence[str]:
    """Writes each shape's model, and returns what the user should know of the files."""
    from cosa_lattice.scheduling.solve import formulate

    names = unique_names(layer.workload.name for layer in result.layers)
    paths = [path.with_stem(f"{path.stem}-{name}") for name in names] if len(names) > 1 else [path]
    for layer, own_path in zip(result.layers, paths, strict=True):
        if stop_requested():
            return [f"Interrupted before {own_path} was exported."]
        formulate(result.accelerator, layer.workload, options).export(own_path, layer)
    return [f"Each shape's model has its own file, such as {paths[0]}."] if len(paths) > 1 else []
