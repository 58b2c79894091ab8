"""Which of a layer's dimensions a constraint binds: the one of its name, or those in that name's role.

A role is written here as the letter that it has in a convolution.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence, Set

from cosa_lattice.scheduling.data.workload import Workload

DIMENSION_ROLES = {"groups": "G", "output_channels": "K", "positions": "NPQD", "reduction": "CRST"}
"""The words that constraints may use in place of a dimension's name."""

_CONV = {letter: letter for letter in "GKNPQDCRST"}
_GEMM = {"B": "G", "N": "K", "M": "NPQD", "K": "CRST"}
_LETTERS_LIKE = {letters[0]: frozenset(letters) for letters in DIMENSION_ROLES.values()}
_ONLY_CONV = frozenset("CPQRS")


def dimensions_called(named: Collection[str], layer: Workload) -> dict[str, tuple[str, ...]]:
    """The layer's dimensions behind each name that binds by role. Any other name binds as it is written.

    `named` are all the names in a design's constraints, which show whose letters they are.
    """
    words = {word: letters for word, letters in DIMENSION_ROLES.items() if word not in layer.sizes}
    meanings = words | _vocabulary({*named} - words.keys(), layer)
    roles = dimension_roles(layer)
    return {
        name: tuple(dimension for dimension, role in roles.items() if role in letters)
        for name, letters in meanings.items()
    }


def _vocabulary(named: set[str], layer: Workload) -> dict[str, str]:
    """The roles behind a convolution's letters or a matrix product's, or none if the names are neither's."""
    if named <= layer.sizes.keys():
        return {}
    if named <= _GEMM.keys() and ("B" in named or {"M", "K"} <= named):
        return _GEMM
    conv = dict(_CONV)
    if "M" in named and "K" not in named:  # Timeloop's later files call the output channels M
        conv["M"] = conv.pop("K")
    return conv if _are_conv_letters(named, conv.keys(), layer) else {}


def _are_conv_letters(named: Set[str], letters: Set[str], layer: Workload) -> bool:
    """Whether constraints speak of a convolution. K, M and N do not show it, as a matrix product has them."""
    telling = named & _ONLY_CONV
    if len(telling) > 1:
        return True
    is_conv = {"C", "P", "Q"} <= layer.sizes.keys()
    # One such letter may be a user's own, as S for a sequence is.
    has_own_letter = bool((named - _GEMM.keys()) & layer.sizes.keys())
    return named <= letters and (is_conv or (bool(telling) and not has_own_letter))


def dimension_roles(layer: Workload) -> dict[str, str]:
    """The role of each dimension, by the tensors that it indexes and the windows that it is in."""
    # Of several inputs, the others are scales and the like.
    weights, inputs = (
        max(
            (each.dimensions for each in layer.inputs if layer.role(each) == role),
            key=len,
            default=frozenset(),
        )
        for role in ("Weights", "Inputs")
    )
    roles = {}
    for name in layer.sizes:
        if name not in layer.output.dimensions:
            roles[name] = "C"
        elif name in weights:
            roles[name] = "G" if name in inputs else "K"
        else:
            roles[name] = "N"
    if all(name in _LETTERS_LIKE[role] for name, role in roles.items()):
        return {name: name for name in roles}  # it is written in a convolution's letters
    if windows := _windows(layer, weights):
        positions, filters = zip(*windows, strict=True)
        # In an output's window whose steps do not overlap, the filter's dimension is no reduction.
        summed = [name for name in filters if name in layer.summed]
        return roles | _lettered(positions, "PQD") | _lettered(summed, "RST")
    # A 1x1 convolution can be written without its windows.
    pixels = [name for name in _last_first(layer) if roles[name] == "N" and name.upper() not in ("N", "B")]
    return roles | (_lettered(pixels, "PQD") if len(pixels) > 1 else {})


def _windows(layer: Workload, weights: frozenset[str]) -> list[tuple[str, str]]:
    """The position and the filter's dimension of each window. The output's last is the width, and first."""
    windows = {}
    for axis in (axis for tensor in layer.tensors for axis in tensor.axes if len(axis) == 2):
        position, tap = sorted((name for name, _ in axis), key=weights.__contains__)
        if tap in weights and position not in weights and position in layer.output.dimensions:
            windows[position] = tap
    return [(name, windows[name]) for name in _last_first(layer) if name in windows]


def _last_first(layer: Workload) -> list[str]:
    return [name for axis in reversed(layer.output.axes) for name, _ in axis]


def _lettered(dimensions: Sequence[str], letters: str) -> dict[str, str]:
    """A dimension that is called by one of the letters keeps it, and the others take the rest in turn."""
    own = {name: name.upper() for name in dimensions if name.upper() in {*letters}}
    free = [letter for letter in letters if letter not in own.values()]
    return own | dict(zip((name for name in dimensions if name not in own), free, strict=False))
