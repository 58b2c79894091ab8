"""Reads `INPUT=WEIGHT`: a network of a grid, and how many of its runs the totals count."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import number
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.scheduling.data.workload import Workload

Networks = Mapping[Any, float] | Iterable[Any] | str | os.PathLike[str]
"""The weight of each input, pairs of an input and its weight, or the text of `--network` flags."""

_MOST_WEIGHT = 1e18


class WeightedInput(NamedTuple):
    """The input of one network, in any form that `load` reads, with its name and its weight."""

    name: str
    source: object
    weight: float


def read_weights(networks: Networks | None) -> list[WeightedInput]:
    """Each network that is given. One with no weight has 1."""
    given: Iterable[Any]
    if isinstance(networks, Mapping):
        given = networks.items()
    elif isinstance(networks, str) or not isinstance(networks, Iterable):
        given = [] if networks is None else [networks]
    else:
        given = [networks] if _is_pair(networks) else networks
    return [_weighted(place, *_pair(each)) for place, each in enumerate(given, 1)]


def _is_pair(given: object) -> bool:
    return isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[1], int | float)


def _pair(given: Any) -> tuple[object, object]:
    if isinstance(given, str) and "=" in given and not os.path.exists(given):
        source, _, weight = given.rpartition("=")
        return source, weight
    if _is_pair(given) or (
        isinstance(given, tuple) and len(given) == 2 and not isinstance(given[1], Workload)
    ):
        return given[0], given[1]
    return given, 1


def _weighted(place: int, source: object, given: object) -> WeightedInput:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"network {place}"
    if not name:
        raise InputError("a network has no input; write INPUT=WEIGHT, as in resnet50=3")
    try:
        weight = number(given)
    except InputError:
        weight = math.nan
    if not 0 < weight <= _MOST_WEIGHT:
        raise InputError(
            f"the weight of {name} is {excerpt(given)}; give a number above 0 and at most {_MOST_WEIGHT:g}"
        )
    return WeightedInput(name, source, weight)
