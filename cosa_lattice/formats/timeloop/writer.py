"""Writes a layer, its accelerator and its mapping as one file that timeloop-model runs."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Table
from dataclasses import asdict, replace

from cosa_lattice.formats.timeloop.keys import EXTRA_FORMAT, EXTRA_KEY
from cosa_lattice.formats.timeloop.leakage import GATE_KEY
from cosa_lattice.formats.timeloop.mapping_writer import Entry, renamed_directives
from cosa_lattice.formats.timeloop.table_writer import hardware_notes, needs_table, tables_of
from cosa_lattice.formats.timeloop.window_reuse import window_reuse_notes
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.scheduling.data.mapping import Loop, Mapping
from cosa_lattice.scheduling.data.widths import Widths
from cosa_lattice.scheduling.data.workload import Axis, Workload, is_plain

_MOST_ENTRIES = 2**32 - 1  # Timeloop holds a size in 32 bits
_LARGEST_SIZE = 2**31 - 1


def whole_file(accelerator: Accelerator, workload: Workload, mapping: Mapping) -> Entry:
    """The flat architecture, problem and mapping. What Timeloop cannot say is under `cosa_lattice` keys."""
    workload = _without_scalars(workload)
    accelerator = _with_widths_stated(accelerator.priced, workload)
    letters = _letters(list(workload.sizes))
    notes = [
        *_differences(accelerator, workload, mapping, letters),
        *_past_limits(accelerator, workload, mapping),
        *hardware_notes(accelerator),
    ]
    accelerator, mapping = _expressible(accelerator, mapping)
    file = {
        EXTRA_KEY: {"format": EXTRA_FORMAT, "layer": workload.name} | ({"notes": notes} if notes else {}),
        "arch": _architecture(accelerator, workload, mapping),
        "problem": _problem(workload, letters),
        "mapping": renamed_directives(accelerator, workload, mapping, letters),
    }
    return file | tables_of(accelerator)


def _without_scalars(workload: Workload) -> Workload:
    """Timeloop wants an axis on every tensor, so a scalar gets one of size 1."""
    if all(tensor.axes for tensor in workload.tensors):
        return workload
    unit = "unit size"  # no einsum can hold this name
    *inputs, output = (replace(tensor, axes=tensor.axes or (((unit, 1),),)) for tensor in workload.tensors)
    return replace(workload, sizes={**workload.sizes, unit: 1}, inputs=tuple(inputs), output=output)


def _with_widths_stated(accelerator: Accelerator, workload: Workload) -> Accelerator:
    """The design with each width that is not a level's word, since the file has no constraints or `bits`."""
    widths = Widths.of(accelerator, workload)
    levels = tuple(
        replace(
            level,
            tensor_bits={
                name: bits[index] for name, bits in widths.element.items() if bits[index] != level.word_bits
            },
        )
        for index, level in enumerate(accelerator.levels)
    )
    wider = widths.unfinished != widths.element[workload.output.name]
    # Without `sum_bits` the file would be read back under Timeloop's rule, which counts these otherwise.
    strided = not (accelerator.narrow_sums or all(map(is_plain, workload.output.axes)))
    mac = replace(accelerator.mac, sum_bits=widths.sum_bits if wider or strided else None)
    return replace(accelerator, levels=levels, mac=mac)


def _letters(dimensions: Sequence[str]) -> dict[str, str]:
    """Timeloop's dimensions are single letters."""
    letters = {name: name for name in dimensions if len(name) == 1 and name in string.ascii_letters}
    for name in dimensions:
        if name not in letters:
            choices = [
                letter
                for letter in name.upper() + string.ascii_uppercase + string.ascii_lowercase
                if letter in string.ascii_letters
            ]
            letters[name] = next(letter for letter in choices if letter not in letters.values())
    return {name: letters[name] for name in dimensions}


def _differences(
    accelerator: Accelerator, workload: Workload, mapping: Mapping, letters: Table[str, str]
) -> Iterator[str]:
    """Where the file differs from the input, and where timeloop-model's figures will differ from ours."""
    if renamed := [f"{letter} is {name}" for name, letter in letters.items() if letter != name]:
        yield f"dimensions are single letters: {', '.join(renamed)}"
    for level, loops in zip(accelerator.levels, mapping.levels, strict=True):
        if loops.spans_mesh:
            yield f"the mesh beneath {level.name} is written as one row: a dimension lies along both axes"
        if level.tensor_bits.keys() & loops.keeps:
            yield f"timeloop-model counts each element at {level.name} as one word, whatever its width"
    if any(_has_gaps(axis, workload.sizes) for axis in workload.output.axes):
        yield f"{workload.output.name} has elements that no MAC writes, at which timeloop-model may stop"
    widths = Widths.of(accelerator, workload)
    if widths.unfinished != widths.element[workload.output.name]:
        sum_bits = widths.sum_bits
        yield f"timeloop-model counts an unfinished sum as one word of each level, not as {sum_bits} bits"
    if accelerator.mac.cycles > 1:
        yield f"timeloop-model counts one cycle for a MAC, not {accelerator.mac.cycles}"


def _past_limits(accelerator: Accelerator, workload: Workload, mapping: Mapping) -> Iterator[str]:
    """Where timeloop-model cannot follow the design, the layer or the mapping."""
    for index, level in enumerate(accelerator.levels):
        if not _is_timeloops_cluster(level, accelerator.instances(index)):
            yield (
                f"{level.name} is written without its cluster, so timeloop-model may count more energy: "
                "it allows none of DRAM, and none that does not divide the instances"
            )
        if (
            level.capacity_bits is not None
            and _held(workload, mapping, index) * level.buffering > _MOST_ENTRIES
        ):
            yield f"timeloop-model stops at {level.name}, whose tiles pass the 2^32 words that it can hold"
    windows = {name for axis in workload.output.axes if len(axis) > 1 for name, _ in axis}
    if any(loops.spatial.get(name, 1) > 1 for loops in mapping.levels for name in windows):
        yield f"a window of {workload.output.name} lies across a mesh, at which timeloop-model may stop"
    if max(workload.sizes.values()) > _LARGEST_SIZE:
        yield "timeloop-model stops at a dimension of 2^31 or more"
    yield from window_reuse_notes(workload, mapping)


def _is_timeloops_cluster(level: Level, instances: int) -> bool:
    is_dram = level.dram or level.capacity_bits is None
    return level.cluster == 1 or (not is_dram and instances % level.cluster == 0)


def _held(workload: Workload, mapping: Mapping, index: int) -> int:
    """The elements in the tiles that a level keeps."""
    extents = mapping.extents(index, tuple(workload.sizes))
    return sum(each.words(extents) for each in workload.tensors if each.name in mapping.levels[index].keeps)


def _has_gaps(axis: Axis, sizes: Table[str, int]) -> bool:
    reached = 1
    for step, size in sorted((step, sizes[name]) for name, step in axis if sizes[name] > 1):
        if step > reached:
            return True
        reached += step * (size - 1)
    return False


def _expressible(accelerator: Accelerator, mapping: Mapping) -> tuple[Accelerator, Mapping]:
    """The same design with spanned meshes as rows, and with names that Timeloop does not take apart."""
    taken = [level.name for level in accelerator.levels]

    def plain(name: str) -> str:
        wanted = re.sub(r"[.\[\]]", "_", name)
        while wanted.lower() == "wire" or (wanted != name and wanted in taken):
            wanted += "_"
        taken.append(wanted)
        return wanted

    levels, entries = [], []
    for level, loops in zip(accelerator.levels, mapping.levels, strict=True):
        if loops.spans_mesh:
            level = replace(level, fanout=(level.fanout[0] * level.fanout[1], 1))
            loops = replace(loops, spatial_x=tuple(map(Loop._make, loops.spatial.items())), spatial_y=())
        levels.append(replace(level, name=plain(level.name)))
        entries.append(loops)
    mac = accelerator.mac
    mac = replace(mac, name=plain(f"{mac.name}.unit" if mac.name in taken else mac.name))
    return replace(accelerator, levels=tuple(levels), mac=mac, constraints=()), Mapping(tuple(entries))


def _architecture(accelerator: Accelerator, workload: Workload, mapping: Mapping) -> Entry:
    storage, x, y, outermost = [], 1, 1, accelerator.levels[0].name
    for index, level in enumerate(accelerator.levels):
        section = _storage(level, _held(workload, mapping, index), x * y)
        if level.leak_pj and not level.gated:  # all instances are on while the one outermost level is
            section[GATE_KEY] = outermost
        storage.append({"name": level.name, "instances": x * y, "meshX": x, **section})
        x, y = x * level.fanout[0], y * level.fanout[1]
    mac = accelerator.mac
    arithmetic: Entry = {"name": mac.name, "instances": x * y, "meshX": x, "word-bits": mac.word_bits}
    vector = asdict(accelerator.vector) if accelerator.vector else {}
    extra = {
        "cycles": mac.cycles if mac.cycles > 1 else None,
        "sum_bits": mac.sum_bits,
        "leak_pj": mac.leak_pj,
        "gated": mac.gated,
        "vector": {key: value for key, value in vector.items() if value is not None},
    }
    if any(extra.values()):
        arithmetic[EXTRA_KEY] = {key: value for key, value in extra.items() if value}
    return {"arithmetic": arithmetic, "storage": storage[::-1]}


def _storage(level: Level, held: int, instances: int) -> Entry:
    section: Entry = {"word-bits": level.word_bits, "block-size": level.block}
    extra: Entry = {}
    is_dram = level.dram or level.capacity_bits is None
    if is_dram:
        section["technology"] = "DRAM"
    if level.capacity_bits is not None:
        section["entries"] = _entries(level.capacity_bits, level, held)
        if section["entries"] * level.word_bits != level.capacity_bits:
            extra["capacity_bits"] = level.capacity_bits
    if not _is_timeloops_cluster(level, instances):
        extra["cluster"] = level.cluster
    elif level.cluster > 1:
        section["cluster-size"] = level.cluster
    section |= {f"{kind}_bandwidth": float(limit) for kind, limit in level.bandwidths.items()}
    if level.buffering != 1:
        section["multiple-buffering"] = float(level.buffering)
    default_holds = level.read_pj is None and not extra and section.get("entries", 0) % level.block == 0
    if not (default_holds or needs_table(level)):
        section["vector-access-energy"] = float(level.access_pj[0])
    if level.tensor_bits:
        extra["tensor_bits"] = dict(level.tensor_bits)
    if not level.overlap:
        extra["overlap"] = False
    return section | ({EXTRA_KEY: extra} if extra else {})


def _entries(capacity_bits: int, level: Level, held: int) -> int:
    """Timeloop gives each of the `held` elements a whole word, so narrow ones need more entries."""
    entries = capacity_bits // level.word_bits
    if level.tensor_bits:
        entries = max(entries, math.ceil(held * level.buffering))
    return min(entries, _MOST_ENTRIES)


def _problem(workload: Workload, letters: Table[str, str]) -> Entry:
    """Timeloop wants each coefficient named, so a step of 2 is the coefficient `times2`."""
    steps = sorted({step for tensor in workload.tensors for axis in tensor.axes for _, step in axis} - {1})
    spaces = []
    for tensor in workload.tensors:
        projection = [
            [[letters[name]] if step == 1 else [letters[name], f"times{step}"] for name, step in axis]
            for axis in tensor.axes
        ]
        space: Entry = {"name": tensor.name, "projection": projection}
        spaces.append(space | ({"read-write": True} if tensor is workload.output else {}))
    shape: Entry = {"name": "layer", "dimensions": list(letters.values())}
    if steps:
        shape["coefficients"] = [{"name": f"times{step}", "default": step} for step in steps]
    instance = {letters[name]: size for name, size in workload.sizes.items()}
    return {
        "shape": shape | {"data-spaces": spaces},
        "instance": instance | {f"times{step}": step for step in steps},
    }
