"""Reads `LEVEL.KEY=A,B,C`, and the ties between such keys, into a grid of designs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence, Sized
from collections.abc import Mapping as Table
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.sweeps.grid import DIM, Grid, VariedKey
from cosa_lattice.sweeps.vary_values import EXAMPLE, dim_of, read_key, size_of, target

Vary = Table[str, Any] | Iterable[str] | str
"""The values of each `LEVEL.KEY`, or the text of one or more `--vary` flags."""
Tie = Iterable[Iterable[str] | str] | str
"""Groups of varied keys that change together, or the text of one or more `--tie` flags."""
Settings = Sequence[tuple[str, Sequence[str]]]
"""Each varied key as it was named, with the texts of its values."""

MOST_DESIGNS = 100_000

_TIE_EXAMPLE = "Buffer.fanout,Buffer.read_bandwidth"


def read_settings(vary: Vary, dims: Table[str, Any] | None = None) -> tuple[Settings, dict[str, int]]:
    """The varied keys, among them those of `dims` that have a list of sizes, and the rest of `dims`."""
    lists = {name: sizes for name, sizes in (dims or {}).items() if _is_list(sizes)}
    pairs = (*_pairs(vary), *((f"{DIM}.{name}", sizes) for name, sizes in lists.items()))
    settings = [(name, _listed(name, values)) for name, values in pairs]
    if not settings:
        raise InputError(f"nothing is varied; give at least one setting, such as --vary {EXAMPLE}")
    fixed = {name: size for name, size in (dims or {}).items() if name not in lists}
    for name in fixed.keys() & first_sizes(settings):
        raise InputError(f"{name} is both varied and set by --dim; give all its values in one list")
    return settings, fixed


def first_sizes(settings: Settings) -> dict[str, int]:
    """The first value of each varied size, with which a model can be read before there is a grid."""
    return {size: size_of(name, texts[0]) for name, texts in settings if (size := dim_of(name))}


@contextmanager
def bare_names_explained(settings: Settings) -> Iterator[None]:
    """Around the reading of the inputs: a varied name that is none of their sizes may lack its key."""
    try:
        yield
    except InputError as error:
        for name in (name.strip() for name, _ in settings if "." not in name):
            if error.message.startswith(f"--dim sets {name}, and the inputs have no such"):
                raise InputError(
                    f"cannot vary {excerpt(name)}; write LEVEL.KEY=A,B,C, as in {EXAMPLE}. It is no size of "
                    f"the inputs either.{error.message.partition('symbolic size.')[2]}"
                ) from None
        raise


def read_grid(
    base: Accelerator, settings: Settings, tie: Tie, remarks: Remarks, most: int = MOST_DESIGNS
) -> Grid:
    """The grid of at most `most` designs that `settings` make of `base`, with every value checked."""
    counts: dict[str, int] = {}
    for name, texts in settings:
        if (known := _name(base, name)) in counts:
            raise InputError(f"{known} is varied twice; give all its values in one list")
        counts[known] = len(texts)
    ties = _ties(base, tie, counts)
    followers = {name for each in ties for name in each[1:]}
    limits.check(math.prod(count for name, count in counts.items() if name not in followers), most, "designs")
    grid = Grid(base, tuple(read_key(base, name, texts) for name, texts in settings), ties=ties)
    variations: dict[int, VariedKey] = {}
    for axis in grid.axes:
        tied, typed = [grid.variations[key] for key in axis], [settings[key][1] for key in axis]
        variations |= zip(axis, _without_repeats(tied, typed, remarks), strict=True)
    return replace(grid, variations=tuple(variations[key] for key in sorted(variations)))


def _without_repeats(
    tied: Sequence[VariedKey], typed: Sequence[Sequence[str]], remarks: Remarks
) -> Iterator[VariedKey]:
    """The keys of one axis, with each row of their values once."""
    names, rows = ",".join(key.name for key in tied), dict[tuple[str, ...], None]()
    for place, row in enumerate(zip(*(key.texts for key in tied), strict=True)):
        if row in rows:
            again = ",".join(texts[place] for texts in typed)
            remarks.warn(f"{names} has {','.join(row)} again, as {again}; it is taken once")
        rows[row] = None
    return (replace(key, texts=texts) for key, texts in zip(tied, zip(*rows, strict=True), strict=True))


def _ties(base: Accelerator, tie: Tie, counts: Table[str, int]) -> tuple[tuple[str, ...], ...]:
    """The keys of each tie in the order in which they are varied. Ties that share a key are one."""
    groups: list[set[str]] = []
    for given in _groups(tie):
        group = {_tied_name(base, name, counts) for name in given}
        if len(group) < 2:
            raise InputError(
                f"a tie needs two keys or more, as in {_TIE_EXAMPLE}, not {excerpt(','.join(given))}"
            )
        joined = group.union(*(each for each in groups if each & group))
        groups = [*(each for each in groups if not each & group), joined]
    ties = tuple(tuple(name for name in counts if name in group) for group in groups)
    for names in ties:
        if len({counts[name] for name in names}) > 1:
            lengths = ", ".join(f"{name} has {counts[name]}" for name in names)
            raise InputError(f"tied keys need as many values each, and {lengths}")
    return ties


def _groups(tie: Tie) -> list[list[str]]:
    given: list[Any] = [tie] if isinstance(tie, str) else list(tie or ())
    # `("a", "b")` is one tie, and `("a,b", "c,d")` is two.
    if given and all(isinstance(each, str) and "," not in each for each in given):
        given = [given]
    groups = (each if _is_list(each) else str(each).split(",") for each in given)
    return [[text for name in group if (text := str(name).strip())] for group in groups]


def _tied_name(base: Accelerator, name: str, varied: Table[str, int]) -> str:
    try:
        known = _name(base, name)
    except InputError:
        known = None
    if known is None or known not in varied:
        raise InputError(
            f"cannot tie {excerpt(name)}, which is not varied.{did_you_mean(name, varied)} "
            f"The varied keys are {', '.join(varied)}."
        )
    return known


def _name(base: Accelerator, name: str) -> str:
    return ".".join(target(base, name))


def _pairs(vary: Vary) -> Iterator[tuple[str, Any]]:
    if isinstance(vary, Table):
        yield from ((str(name), values) for name, values in vary.items())
        return
    for setting in [vary] if isinstance(vary, str) else vary:
        name, _, values = str(setting).rpartition("=")
        if not name:
            raise InputError(f"cannot vary {excerpt(setting)}; write LEVEL.KEY=A,B,C, as in {EXAMPLE}")
        yield name, values


def _is_list(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str)


def _listed(name: str, values: Any) -> list[str]:
    if not _is_list(values):
        values = _spelt(values).split(",")
    if isinstance(values, Sized):
        limits.check(len(values), MOST_DESIGNS, "designs")
    texts = [text for value in islice(values, MOST_DESIGNS + 1) if (text := _spelt(value))]
    if not texts:
        raise InputError(f"{name} is given no value; list some, as in {EXAMPLE}")
    limits.check(len(texts), MOST_DESIGNS, "designs")
    return texts


def _spelt(value: Any) -> str:
    if isinstance(value, tuple | list):
        return "x".join(map(str, value))
    return "unlimited" if value is None else str(value).strip()
