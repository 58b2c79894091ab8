"""The terms that requests are made of."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from cosa_lattice.allocation.node import shape_search
from cosa_lattice.allocation.node.arguments import tuple_of, wrong_value
from cosa_lattice.allocation.node.quantity import Quantity, check_whole, exact, quantity_text
from cosa_lattice.allocation.node.topology import Topology
from cosa_lattice.errors import InputError

MOST_DEVICES_IN_A_TERM = 1_000_000
FINEST_SHARE = 10**9


@dataclass(frozen=True)
class BaseTerm(ABC):
    """One part of what a request needs. `models` are the device models that it accepts; none means all."""

    keyword: ClassVar[str]
    models: tuple[str, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        models = tuple_of(str, self.models, "the models of a term", "names")
        object.__setattr__(self, "models", tuple(sorted(set(models))))

    def accepts(self, model: str | None) -> bool:
        """Whether devices of this model will do."""
        return not self.models or (model or "").casefold() in map(str.casefold, self.models)

    @property
    @abstractmethod
    def argument(self) -> str:
        """What stands between its brackets, after the models."""

    def __str__(self) -> str:
        return self._spelt(self.keyword)

    def _spelt(self, keyword: str) -> str:
        models = "|".join(self.models) + "," if self.models else ""
        return f"{keyword}({models}{self.argument})"


TERM_CLASSES: dict[str, type[Term]] = {}


@dataclass(frozen=True)
class Term(BaseTerm):
    """A term that asks for whole devices of one node.

    A subclass defines `placements`, and is from then on known by its name in capitals.

    Args:
        size: How many devices.
        models: The device models that it accepts. By default it accepts all.
    """

    size: int

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.keyword = cls.__name__.upper()
        TERM_CLASSES[cls.keyword] = cls

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole(self.size, 1, MOST_DEVICES_IN_A_TERM, f"the number of devices in {self.keyword}")

    @property
    def argument(self) -> str:
        """The number of devices, as text."""
        return str(self.size)

    @abstractmethod
    def placements(self, topology: Topology, free: Sequence[int]) -> Iterable[Sequence[int]]:
        """Every choice of `size` devices among `free` that serves this term.

        Whether a choice serves must not depend on which other devices are free.

        Args:
            topology: The node's links.
            free: The numbers of its wholly free devices.
        """

    def allows(self, topology: Topology, devices: Sequence[int]) -> bool:
        """Whether these devices serve this term."""
        return any(set(devices) == set(choice) for choice in self.placements(topology, sorted(devices)))

    def takes_any(self, topology: Topology) -> bool:
        """Whether any `size` devices will do, so that nobody need list them."""
        return False


class Group(Term):
    """Any devices of one node: `GROUP(size)`.

    Args:
        size: How many devices.
        models: The device models that it accepts. By default it accepts all.
    """

    def placements(self, topology: Topology, free: Sequence[int]) -> Iterable[Sequence[int]]:
        """Every set of `size` free devices."""
        return itertools.combinations(free, self.size)

    def takes_any(self, topology: Topology) -> bool:
        """True on every topology."""
        return True


class Singleton(Group):
    """Any devices, on any nodes: `SINGLETON(size)`. It is placed as `size` groups of one.

    Args:
        size: How many devices.
        models: The device models that it accepts. By default it accepts all.
    """


class Array(Term):
    """Devices of one node that form a path along links: `ARRAY(size)`.

    Args:
        size: How many devices.
        models: The device models that it accepts. By default it accepts all.
    """

    def placements(self, topology: Topology, free: Sequence[int]) -> Iterable[Sequence[int]]:
        """One path through each set of `size` free devices that has one."""
        return shape_search.paths(topology, free, self.size)

    def allows(self, topology: Topology, devices: Sequence[int]) -> bool:
        """Whether each device is linked to the next."""
        return all(map(topology.linked, devices, devices[1:]))

    def takes_any(self, topology: Topology) -> bool:
        """Whether it is one device, or all devices are linked."""
        return self.size == 1 or topology.is_full


class Clique(Term):
    """Devices of one node that are each linked to every other: `CLIQUE(size)`.

    Args:
        size: How many devices.
        models: The device models that it accepts. By default it accepts all.
    """

    def placements(self, topology: Topology, free: Sequence[int]) -> Iterable[Sequence[int]]:
        """Every clique of `size` free devices."""
        return shape_search.cliques(topology, free, self.size)

    def allows(self, topology: Topology, devices: Sequence[int]) -> bool:
        """Whether every two of the devices are linked."""
        return all(topology.linked(a, b) for a, b in itertools.combinations(devices, 2))

    def takes_any(self, topology: Topology) -> bool:
        """Whether it is one device, or all devices are linked."""
        return self.size == 1 or topology.is_full


def exact_share(value: object) -> Quantity:
    """`value` as an exact fraction of one device."""
    share = exact(value, "a share")
    if not 0 < share <= 1:
        raise InputError(
            f"a share is above 0 and at most 1, not {quantity_text(share)}; for several devices use GROUP"
        )
    if share.denominator > FINEST_SHARE:
        raise InputError("a share has at most 9 decimal places; write a third as 1/3")
    return share


@dataclass(frozen=True)
class Share(BaseTerm):
    """A fraction of one device: `SHARE(fraction)`.

    Args:
        fraction: Above 0 and at most 1. A float counts as the decimal that it prints as.
        models: The device models that it accepts. By default it accepts all.
    """

    keyword = "SHARE"
    fraction: Quantity

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "fraction", exact_share(self.fraction))

    @property
    def argument(self) -> str:
        """The fraction, as text."""
        return quantity_text(self.fraction)


@dataclass(frozen=True)
class Slice(BaseTerm):
    """A MIG slice of one device, at one of its legal offsets: `SLICE(profile)`.

    Args:
        profile: The name of a profile, such as `3g.20gb`.
        models: The device models that it accepts. By default it accepts all.
    """

    keyword = "SLICE"
    profile: str

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.profile, str) or not self.profile:
            raise wrong_value("the profile of a slice", 'a name such as "3g.20gb"', self.profile)
        object.__setattr__(self, "profile", self.profile.lower())

    @property
    def argument(self) -> str:
        """The profile's name."""
        return self.profile


@dataclass(frozen=True)
class UndefinedTerm(BaseTerm):
    """A term of running work whose `Term` class another program defined. It is kept, but cannot be placed."""

    name: str
    size: int

    @property
    def argument(self) -> str:
        """The number of devices, as text."""
        return str(self.size)

    def __str__(self) -> str:
        return self._spelt(self.name)


def part_of(term: BaseTerm | None) -> tuple[Quantity | None, str | None]:
    """The fraction of a term that is a share, and the profile of one that is a slice."""
    return term.fraction if isinstance(term, Share) else None, term.profile if isinstance(
        term, Slice
    ) else None


Need = tuple[BaseTerm, ...]
"""A union of terms. The empty union asks for no device."""
