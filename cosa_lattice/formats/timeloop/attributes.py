"""A component of an architecture, and its attributes with inheritance and arithmetic worked out."""

from __future__ import annotations

from collections import ChainMap
from dataclasses import dataclass, field
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, integer, number
from cosa_lattice.formats.common.quantities import exact_number
from cosa_lattice.formats.common.tree import LocatedDict
from cosa_lattice.formats.timeloop.expressions import arithmetic
from cosa_lattice.formats.timeloop.fields import merged, with_standard_keys

SYNONYMS = {
    "word_width": "word_bits",
    "datawidth": "word_bits",
    "n_words": "block_size",
    "memory_width": "width",
    "data_storage_width": "width",
    "memory_depth": "depth",
    "data_storage_depth": "depth",
    "size_kb": "sizekb",
    "mesh_x": "meshx",
    "mesh_y": "meshy",
}
# The front end gives these a default on each storage component, which hides a container's value.
_SET_BY_FRONT_END = ("cluster_size", "multiple_buffering", "min_utilization")


@dataclass(frozen=True)
class Component:
    """One storage or compute component of an architecture, as it is written.

    Attributes:
        name: Its name, without a range.
        kind: Its class.
        own: Its own attributes.
        outer: The attributes of the subtrees or containers around it, which its arithmetic may use.
        copies: How many of it the ranges above it make, before version 0.4.
        mesh: Its instances as X by Y, in version 0.4.
        variables: The `variables` that its arithmetic may use.
    """

    name: str
    kind: str
    own: LocatedDict
    outer: LocatedDict
    copies: int = 1
    mesh: tuple[int, int] | None = None
    variables: dict[str, Any] = field(default_factory=dict)

    @property
    def origin(self) -> Origin:
        """Where its attributes stand."""
        return self.own.origin

    @property
    def inherited(self) -> LocatedDict:
        """The outer attributes that hold for it, under their standard names.

        Only version 0.4 inherits, because Timeloop's front end copies a container's attributes into its
        components. timeloop-model itself reads a component's own.
        """
        outer = with_standard_keys(self.outer, SYNONYMS)
        return outer.only(key for key in outer if self.mesh and key not in _SET_BY_FRONT_END)


class Attributes(Fields):
    """A component's own attributes over those that it inherits. A number may be written as arithmetic."""

    def __init__(self, component: Component) -> None:
        entries = merged(component.inherited, with_standard_keys(component.own, SYNONYMS))
        super().__init__(entries, component.name, component.origin)
        # `datawidth: datawidth` means the outer value, so an attribute does not shadow a name that it is.
        own = {
            key: value
            for key, value in with_standard_keys(component.own, {}).items()
            if key != str(value).lower()
        }
        self._names = ChainMap(own, with_standard_keys(component.outer, {}), component.variables)

    def _evaluated(self, value: Any) -> Any:
        is_expression = isinstance(value, str) and exact_number(value) is None
        return arithmetic(value, self._names) if is_expression else value

    def count(self, key: str, least: int = 1) -> int | None:
        """An attribute as a whole number of at least `least`; None if it is absent."""
        found = self.read(key, lambda value: integer(self._evaluated(value)), None)
        if found is not None and found < least:
            raise InputError(f"{self.what} has {key} = {found}; give {least} or more", self.at(key))
        return found

    def amount(self, key: str) -> float | None:
        """An attribute as a number; None if it is absent."""
        return self.read(key, lambda value: number(self._evaluated(value)), None)
