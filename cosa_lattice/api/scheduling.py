"""Schedule layers, cost a given mapping, or build one layer's model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cosa_lattice.api.inputs import load, load_with_schedules, recorded_warnings
from cosa_lattice.api.options import accelerator_of, only_shape, weights_for
from cosa_lattice.api.remarks import with_remarks, with_run
from cosa_lattice.errors import ExportError, InputError
from cosa_lattice.formats.common.file_names import unique_names
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.results.folder import model_file, prepare_folder
from cosa_lattice.formats.results.stored import StoredSchedule
from cosa_lattice.result import PathLike
from cosa_lattice.scheduling.data.graph import Elementwise, Graph
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.scheduling.data.shapes import distinct_shapes
from cosa_lattice.scheduling.evaluate import evaluate_shape
from cosa_lattice.scheduling.network import schedule_network
from cosa_lattice.scheduling.results import Schedule
from cosa_lattice.stopping import interrupts_deferred, stop_requested
from cosa_lattice.workers.dispatcher import Dispatcher

if TYPE_CHECKING:
    from cosa_lattice.scheduling.editing.models import CosaModel, TrueCostModel
    from cosa_lattice.sweeps.stored_solves import StoredSolves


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
    fuse: bool = False,
    online_softmax: bool = False,
    whole_network: bool = False,
    layer: str | Iterable[str] = (),
    dims: Mapping[str, int] | None = None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
    export: PathLike | None = None,
    store: PathLike | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Schedule:
    """The best mapping of each distinct layer on the accelerator, with a proved bound.

    Args:
        *inputs: An accelerator and layers, in any form that `load` reads.
        objective: What each layer's mapping minimises: `edp`, `energy`, `latency`, or CoSA's proxy, `cosa`.
        weights: For `cosa`, the weights of utilisation, compute and traffic. By default (0.1, 10, 1).
        gap: A solve stops once it is proved within this fraction. By default 0.01, or 0 for `cosa`.
        time_limit: Seconds for each layer shape. With 0, each gets a mapping that needs no search, if
            there is one.
        max_cycles: A budget of cycles for one occurrence of a layer.
        max_energy: A budget of energy for one occurrence of a layer, in pJ.
        pad: Round dimensions up where that pays.
        pareto: Also find each layer's front of energy against latency.
        span_mesh: Whether one dimension may lie along both axes of a mesh. By default, as the accelerator
            says.
        fuse: Keep tensors on chip between layers, and run groups of layers under shared loops. `objective`,
            `gap` and `time_limit` are then the whole network's.
        online_softmax: With `fuse`, let a group's loop run across what a softmax normalises over.
        whole_network: Without `fuse`, choose the layers' mappings for the network's own EDP, and prove that
            within `gap`. `time_limit` is then for all of them.
        layer: Take only the layers of these names.
        dims: A language model's `tokens`, `past` and `batch`, or the symbolic sizes of an ONNX model.
        bits: The widths of `weights`, `activations`, `cache` and `sums`, as in `{"weights": 4.25}`.
        technology: A process, such as `"22nm"`, whose tables give the figures that the accelerator lacks.
        clock: A clock rate, such as `"1 GHz"`, in place of the accelerator's own.
        export: A file that ends in .lp or .mps, to write the model to. Each shape gets a file of its own.
            If one cannot be written, the `InputError` has the schedule as its `result`.
        store: A folder for the solves, as the `out` of `sweep` and `design`. Those that are already there are
            reused, and the last note says how many. Without it, nothing is stored.
        jobs: The number of processes; by default one a core, at most 4. With 1, the caller's own solves.
        progress: Is called with the number of shapes that are done, and their total.

    Returns:
        A result for each distinct shape, or with `fuse` a `FusedSchedule`. After Ctrl-C it is the best so
        far, with `interrupted` set.
    """
    options = Options(
        objective, gap, time_limit, weights_for(objective, weights), max_cycles, max_energy, pad, pareto
    )
    if online_softmax and not fuse:
        raise InputError("an online softmax only matters to fusion; add --fuse, or leave it out")
    if fuse and export is not None:
        raise InputError("--export writes one layer's model; for the choice of groups, use formulate_fusion")
    loaded = load(*inputs, dims=dims, bits=bits, layer=layer, technology=technology, clock=clock)
    accelerator = accelerator_of(loaded, span_mesh)
    path, graph = None if export is None else model_file(export), _counted_graph(loaded)
    with interrupts_deferred():
        with recorded_warnings() as warned:
            stored = None if store is None else _stored_solves(store, options)
            new_dispatcher = stored.dispatcher if stored else Dispatcher
            result: Schedule
            if fuse:
                from cosa_lattice.scheduling.fusion.solve import Fusion

                fusion = Fusion(accelerator, loaded.graph, options, online_softmax, new_dispatcher)
                result = fusion.solve(jobs, progress)
            elif whole_network:
                from cosa_lattice.scheduling.fusion.whole_network import schedule_whole_network

                result = schedule_whole_network(
                    accelerator, loaded.layers, options, jobs, progress, graph, new_dispatcher
                )
            else:
                result = schedule_network(
                    accelerator,
                    loaded.layers,
                    options,
                    jobs=jobs,
                    progress=progress,
                    new_dispatcher=new_dispatcher,
                )
                result = _with_elementwise(result, graph, options)
        result = with_run(replace(result, warnings=tuple(warned)), loaded)
        store_notes = list(stored.notes()) if stored else []
        try:
            notes = [] if path is None else _export(result, options, path)
        except InputError as error:
            noted = _with_last_notes(with_remarks(result, loaded), store_notes)
            raise ExportError(error.message, error.origin, noted) from error
        result = with_remarks(replace(result, interrupted=stop_requested()), loaded, notes)
        return _with_last_notes(result, store_notes)


def evaluate(
    *inputs: object,
    pad: bool = False,
    layer: str | Iterable[str] = (),
    dims: Mapping[str, int] | None = None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
) -> Schedule:
    """The cost of the mapping among the inputs, or why it is illegal. No solver runs.

    Args:
        *inputs: An accelerator, layers and one mapping, in any form that `load` reads. A `schedule.json`
            stands for the mappings of all its layers, and a fused one for its groups too.
        pad: Let the mapping cover more than its layer, and count the excess as padding.
        layer: Take only the layers of these names.
        dims: A language model's `tokens`, `past` and `batch`, or the symbolic sizes of an ONNX model.
        bits: The widths of `weights`, `activations`, `cache` and `sums`, as in `{"weights": 4.25}`.
        technology: A process, such as `"22nm"`, whose tables give the figures that the accelerator lacks.
        clock: A clock rate, such as `"1 GHz"`, in place of the accelerator's own.

    Returns:
        A result for each distinct shape. An illegal mapping has the status `infeasible`, and a `reason`.
        A fused schedule gives a `FusedSchedule`; if its plan is illegal, each layer has the reason.
    """
    loaded, schedules = load_with_schedules(
        *inputs, dims=dims, bits=bits, layer=layer, technology=technology, clock=clock
    )
    accelerator, shapes = accelerator_of(loaded), distinct_shapes(loaded.layers)
    if len(schedules) + (loaded.mapping is not None) != 1:
        problem = "more than one mapping" if schedules else "no mapping"
        raise InputError(f"the inputs hold {problem}; give one file with `mapping:`, or one schedule.json")
    if loaded.mapping is not None:
        layers = [evaluate_shape(accelerator, shape, loaded.mapping, pad) for shape in shapes]
        result = _with_elementwise(Schedule(accelerator, "edp", tuple(layers)), _counted_graph(loaded))
    elif isinstance(stored := schedules[0], StoredSchedule):
        layers = stored.evaluated(accelerator, shapes)
        result = _with_elementwise(Schedule(accelerator, "edp", tuple(layers)), _counted_graph(loaded))
    else:
        result = stored.evaluated(accelerator, loaded.graph, shapes)
    return with_remarks(with_run(result, loaded), loaded)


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
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
) -> CosaModel | TrueCostModel:
    """The model that `schedule` would solve for one layer, to read, change and solve.

    Args:
        *inputs: An accelerator and one layer, in any form that `load` reads.
        objective: What the model minimises: `edp`, `energy`, `latency`, or CoSA's proxy, `cosa`.
        weights: For `cosa`, the weights of utilisation, compute and traffic. By default (0.1, 10, 1).
        gap: A solve stops once it is proved within this fraction. By default 0.01, or 0 for `cosa`.
        time_limit: Seconds for each call of `solve`.
        max_cycles: A budget of cycles for one occurrence of a layer.
        max_energy: A budget of energy for one occurrence of a layer, in pJ.
        pad: Round dimensions up where that pays.
        span_mesh: Whether one dimension may lie along both axes of a mesh. By default, as the accelerator
            says.
        layer: The name of the layer, where the inputs have several.
        dims: A language model's `tokens`, `past` and `batch`, or the symbolic sizes of an ONNX model.
        bits: The widths of `weights`, `activations`, `cache` and `sums`, as in `{"weights": 4.25}`.
        technology: A process, such as `"22nm"`, whose tables give the figures that the accelerator lacks.
        clock: A clock rate, such as `"1 GHz"`, in place of the accelerator's own.

    Returns:
        A `CosaModel` for `cosa`, and otherwise a `TrueCostModel`. Each is a `ScheduleModel`.
    """
    from cosa_lattice.scheduling.editing.models import formulate

    options = Options(
        objective, gap, time_limit, weights_for(objective, weights), max_cycles, max_energy, pad
    )
    loaded = load(*inputs, dims=dims, bits=bits, layer=layer, technology=technology, clock=clock)
    return formulate(accelerator_of(loaded, span_mesh), only_shape(loaded.layers), options)


def _stored_solves(store: PathLike, options: Options) -> StoredSolves:
    """The solves of a folder, which is made and tried first."""
    from cosa_lattice.sweeps.store import SOLVES_FOLDER, Store
    from cosa_lattice.sweeps.stored_solves import StoredSolves

    if store == "":
        raise InputError("--store needs the name of a folder; for the current one, write a dot")
    folder = Path(store)
    prepare_folder(folder)
    prepare_folder(folder / SOLVES_FOLDER)
    return StoredSolves(Store(folder, options.objective), options)


def _with_last_notes(result: Schedule, notes: Sequence[str]) -> Schedule:
    return replace(result, notes=(*result.notes, *notes))


def _counted_graph(loaded: Inputs) -> Graph | None:
    """The graph, if its elementwise layers count without fusion. Otherwise its edges need not be readable."""
    return loaded.graph if loaded.accelerator and loaded.accelerator.vector else None


def _with_elementwise(result: Schedule, graph: Graph | None, options: Options | None = None) -> Schedule:
    if graph is None:
        return result
    from cosa_lattice.scheduling.fusion.elementwise import elementwise_layers

    return replace(result, layers=(*result.layers, *elementwise_layers(result.accelerator, graph, options)))


def _export(result: Schedule, options: Options, path: Path) -> Sequence[str]:
    """Writes each shape's model, and returns what the user should know of the files."""
    from cosa_lattice.scheduling.editing.models import export_solved

    layers = [layer for layer in result.layers if not isinstance(layer.workload, Elementwise)]
    names = unique_names(layer.workload.name for layer in layers)
    paths = [path.with_stem(f"{path.stem}-{name}") for name in names] if len(names) > 1 else [path]
    for layer, own_path in zip(layers, paths, strict=True):
        try:
            export_solved(layer, options, own_path)
        except InputError:
            if not stop_requested():
                raise
            return [f"Interrupted before {own_path} was exported."]
    return [f"Each shape's model has its own file, such as {paths[0]}."] if len(paths) > 1 else []
