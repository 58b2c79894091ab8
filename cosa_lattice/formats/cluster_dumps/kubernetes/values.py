"""Typed access to the fields of Kubernetes' objects, where an absent field is an empty one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from cosa_lattice.allocation.node.quantity import Quantity, exact
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common import fields
from cosa_lattice.formats.common.quantities import quantity
from cosa_lattice.formats.common.spelling import excerpt

T = TypeVar("T")
Tree = Mapping[str, Any]
Amounts = dict[str, Quantity]

EMPTY: Tree = {}


def under(tree: Tree, *keys: str) -> Tree:
    """The keys and values that are nested under `keys`."""
    for key in keys:
        value = tree.get(key)
        if value is None:
            return EMPTY
        if not isinstance(value, dict):
            raise InputError(f"{key} must be keys and values, not {excerpt(value)}")
        tree = value
    return tree


def items(tree: Tree, key: str) -> Sequence[Any]:
    """The list under a key."""
    value = tree.get(key)
    if value is not None and not isinstance(value, list):
        raise InputError(f"{key} must be a list, not {excerpt(value)}")
    return value or ()


def entries(tree: Tree, key: str) -> Sequence[Tree]:
    """The list under a key, whose entries have keys of their own."""
    found = items(tree, key)
    for entry in found:
        if not isinstance(entry, dict):
            raise InputError(f"each entry of {key} must be keys and values, not {excerpt(entry)}")
    return found


def as_text(value: Any) -> str:
    """A value as one line of text, which may be empty."""
    if type(value) is str and value.isascii() and value.isprintable():
        return value.strip()
    return "" if value is None else fields.text(value)


def text(tree: Tree, key: str) -> str:
    """The text under a key."""
    return _named(key, as_text, tree.get(key))


def texts(tree: Tree, key: str) -> list[str]:
    """The list of texts under a key."""
    return [_named(key, as_text, each) for each in items(tree, key)]


def text_map(tree: Tree) -> dict[str, str]:
    """Labels, or the like."""
    return {as_text(key): text(tree, key) for key in tree}


def whole(tree: Tree, key: str) -> int | None:
    """The whole number under a key, which a label or an annotation gives as text."""
    return None if tree.get(key) is None else _named(key, fields.integer, tree[key])


def amount(tree: Tree, key: str) -> Quantity:
    """The quantity under a key, such as `500m`."""
    value = tree.get(key)
    return _named(key, _amount if isinstance(value, str) else _amount.__wrapped__, value)


def amounts(tree: Tree) -> Amounts:
    """The quantity of each resource."""
    return {as_text(name): amount(tree, name) for name in tree}


@lru_cache(4096)
def _amount(value: Any) -> Quantity:
    return exact(quantity(value), "it")


def _named(key: str, convert: Callable[[Any], T], value: Any) -> T:
    try:
        return convert(value)
    except InputError as error:
        raise InputError(f"{excerpt(key) if not key.isprintable() else key}: {error.message}") from None


class Once:
    """Calls a function once for the same arguments. Trees count as the same only if they are one object."""

    def __init__(self) -> None:
        self._results: dict[Hashable, tuple[Any, object]] = {}

    def __call__(self, function: Callable[..., T], *arguments: Any) -> T:
        """What `function` returns for `arguments`."""
        key = function, *[(id(each),) if isinstance(each, dict | list) else each for each in arguments]
        if (found := self._results.get(key)) is None:
            found = self._results[key] = function(*arguments), arguments  # kept, so that no id is used again
        result: T = found[0]
        return result
