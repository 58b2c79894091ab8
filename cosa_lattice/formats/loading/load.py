"""Reads any mix of files, folders, built-in names and library objects into one validated problem."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, cast

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.formats.common.tree import as_located
from cosa_lattice.formats.loading.files import add_source
from cosa_lattice.formats.loading.objects import root_key_of
from cosa_lattice.formats.loading.root_keys import add_document
from cosa_lattice.formats.loading.sections import Sections
from cosa_lattice.formats.native.keys import ALLOCATION_KEYS

_FROM_PYTHON = Origin("<Python>")


def load(
    *inputs: object,
    dims: Mapping[str, int] | None = None,
    bits: Mapping[str, float] | None = None,
    layers: Collection[str] = (),
    device_resources: Iterable[str] = (),
    technology: str | int | None = None,
    clock: str | None = None,
    for_replay: bool = False,
) -> Inputs:
    """The problem that `inputs` describe. `dims` sets sizes, `bits` sets widths, and `layers` picks by name.

    `technology` and `clock` replace the accelerator's own. A folder's output of sacct is read only
    `for_replay`.

    An input is a path, a built-in name, a library object, a dictionary in the form of a file, earlier
    `Inputs`, or a list of these.
    """
    sections = read_sections(inputs, dims, bits, technology, clock)
    sections.device_resources, sections.for_replay = tuple(device_resources), for_replay
    if sections.device_resources and not sections.kubernetes:
        sections.remarks.warn("--device-resource is for the output of kubectl, and the inputs have none")
    return merge(sections, layers)


def read_sections(
    inputs: Iterable[object],
    dims: Mapping[str, int] | None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
) -> Sections:
    """Parses each input, and sorts what it holds by root key. Each of `dims` must be a size of some input."""
    sections = parse_sections(inputs, dims, bits, technology, clock)
    check_dims(sections.dims, sections.symbols)
    return sections


def parse_sections(
    inputs: Iterable[object],
    dims: Mapping[str, int] | None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
) -> Sections:
    """What `read_sections` returns, where some of `dims` may be those of other inputs."""
    sections = Sections(dims or {})
    if bits:
        from cosa_lattice.formats.loading.bits import checked_bits

        sections.bits = checked_bits(bits)
    if technology is not None or clock is not None:
        from cosa_lattice.formats.loading.process import checked_process

        sections.technology, sections.clock_hz = checked_process(technology, clock)
    sources = list(flat(inputs))
    sections.named_files = {os.path.abspath(each) for each in sources if isinstance(each, str | os.PathLike)}
    for source in sources:
        _add(source, sections)
    return sections


def check_dims(dims: Mapping[str, int], known: Collection[str]) -> None:
    """Refuses a size that is not among those that the models take."""
    for name in dims.keys() - known:
        symbols = sorted(known)
        advice = did_you_mean(name, symbols) or f" They have {', '.join(symbols) or 'none'}."
        raise InputError(f"--dim sets {name}, and the inputs have no such symbolic size.{advice}")


def merge(sections: Sections, layers: Collection[str]) -> Inputs:
    """The one problem that `sections` describe, with only the named `layers` if any are named."""
    if sections.results:
        advice = "give the mapping, the design or the state that --out wrote beside it"
        raise InputError(f"this is a result, not an input; {advice}", sections.results[0].origin)
    problem: dict[str, Any] = {}
    # Each half is imported only if it is needed, so that scheduling does not pay for allocation.
    of_scheduling = sections.native.keys() & {"accelerator", "layers", "constraints", "mapping"}
    if of_scheduling or sections.timeloop or sections.layer_counts:
        from cosa_lattice.formats.loading import merge_networks
        from cosa_lattice.formats.loading import merge_scheduling as scheduling
        from cosa_lattice.formats.loading.bits import with_bits

        scheduling.leave_out_generated(sections)
        whole = with_bits(merge_networks.network(sections), sections.bits, sections.remarks)
        network = merge_networks.picked(whole, [sections.remarks.renamed.get(name, name) for name in layers])
        accelerator = scheduling.accelerator(sections, whole.layers)
        problem |= {"layers": network.layers, "accelerator": accelerator}
        problem |= {"_graph": network.graph, "_loaded": (network.layers, network.graph)}
        problem["_is_part"] = sections.has_part or len(network.layers) < len(whole.layers)
        problem["uncounted"] = () if layers else tuple(sections.remarks.uncounted)
        try:
            problem["_mapping"] = scheduling.mapping(sections, accelerator, network.layers)
        except InputError as error:
            problem["_mapping"] = error
    if sections.bits and not problem:
        sections.remarks.warn("--bits is for layers, and the inputs have none")
    if (sections.technology or sections.clock_hz) and not problem.get("accelerator"):
        sections.remarks.warn("--technology and --clock are for an accelerator, and the inputs have none")
    if sections.kubernetes or sections.slurm or sections.native.keys() & {"topologies", *ALLOCATION_KEYS}:
        from cosa_lattice.formats.loading.merge_allocation import allocation_problem

        problem |= allocation_problem(sections)
    trace = sections.remarks.trace
    problem |= {"_trace_error": trace.error, "_trace_notes": tuple(trace.notes)}
    problem |= {"_trace_warnings": tuple(trace.warnings), "_tables": trace.tables}
    problem |= {"_batch_only": frozenset(trace.batch_only), "_queue_names": trace.queue_names}
    return Inputs(**problem, notes=sections.remarks.notes, warnings=sections.remarks.warnings)


def flat(source: object) -> Iterator[object]:
    """The inputs in lists of them, however these are nested."""
    is_one = isinstance(source, str | bytes | Mapping) or not isinstance(source, Iterable)
    if is_one or (not isinstance(source, list | tuple | Iterator) and root_key_of(source)):
        yield source
    else:
        for each in cast(Iterable[object], source):
            yield from flat(each)


def _add(source: object, sections: Sections) -> None:
    if isinstance(source, str | os.PathLike):
        add_source(source, sections)
    elif isinstance(source, Inputs):
        _add_again(source, sections)
    elif isinstance(source, Mapping):
        add_document(as_located(source, _FROM_PYTHON), sections, in_folder=False)
    elif key := root_key_of(source):
        sections.add(key, source, _FROM_PYTHON)
    else:
        raise InputError(f"a {type(source).__name__} is no input; give a path, a built-in name or a model")


def _add_again(earlier: Inputs, sections: Sections) -> None:
    if earlier._mapping is not None:
        sections.add("mapping", earlier._mapping, _FROM_PYTHON)
    allocation = earlier.cluster, *earlier.requests, *earlier._queues, *earlier._budgets
    for part in filter(None, (earlier.accelerator, *allocation)):
        _add(part, sections)
    if earlier.layers or earlier._graph:
        network = earlier._network
        for given in network.layers if network.is_plain else [network]:
            sections.add("layers", given, _FROM_PYTHON)
    sections.has_part |= earlier._is_part
    sections.remarks.uncounted += earlier.uncounted
    trace = sections.remarks.trace
    trace.error = trace.error or earlier._trace_error
    trace.notes += earlier._trace_notes
    trace.warnings += earlier._trace_warnings
    trace.tables |= earlier._tables
    trace.batch_only |= earlier._batch_only
    trace.queue_names |= earlier._queue_names
    # What was said of the accelerator's figures is said again when it is merged, if it still holds.
    outdated = Remarks()
    if earlier.accelerator and (sections.technology or sections.clock_hz or sections.bits):
        from cosa_lattice.formats.common.accelerator_defaults import note_defaults

        note_defaults(earlier.accelerator, outdated)
    for note in earlier.notes:
        if note not in outdated.notes:
            sections.remarks.note(note)
    for warning in earlier.warnings:
        if warning not in outdated.warnings:
            sections.remarks.warn(warning)
