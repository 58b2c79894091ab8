"""What users ask for."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from operator import attrgetter

from cosa_lattice.allocation.batch.need_syntax import need_text, parse_need
from cosa_lattice.allocation.node.arguments import check_text, tuple_of
from cosa_lattice.allocation.node.quantity import Quantity, check_whole, exact_amounts, quantity_text
from cosa_lattice.allocation.node.terms import BaseTerm, Need
from cosa_lattice.errors import InputError, Origin

LARGEST_GANG = 100_000
HIGHEST_PRIORITY = 2**63


@dataclass(frozen=True, slots=True)
class Request:
    """A named call for devices and resources, which is served whole or not at all.

    Args:
        name: Its name, which no other request or running work has.
        need: The devices that it asks for: text such as `"GROUP(2), ARRAY(3)"`, a term, or several terms.
        resources: The other resources that it asks for, such as `{"cpu": 4}`. They come from the node of
            its first term.
        priority: A higher one goes first.
        gang: How many parts it has. Each part gets `need` and `resources`.
        within: A node label. All its nodes have that label, with the same value.
        origin: The file and line that it was read from, for messages.
    """

    name: str
    need: Need = ()
    resources: Mapping[str, Quantity] = field(default_factory=dict)
    priority: int = 0
    gang: int = 1
    within: str | None = None
    origin: Origin | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError("a request needs a name", self.origin)
        owner = f"request {self.name}"
        object.__setattr__(self, "need", as_need(self.need, self.origin))
        amounts = exact_amounts(self.resources, owner, self.origin)
        object.__setattr__(self, "resources", {name: amount for name, amount in amounts.items() if amount})
        object.__setattr__(self, "within", self.within or None)
        if self.within is not None:
            check_text(self.within, f"the label that {owner} is held within", self.origin)
        check_whole(self.gang, 1, LARGEST_GANG, f"the gang of {owner}", self.origin)
        check_whole(
            self.priority, -HIGHEST_PRIORITY, HIGHEST_PRIORITY, f"the priority of {owner}", self.origin
        )

    @property
    def label(self) -> str:
        """What it asks for, as in `4 x (GROUP(8) + cpu=2) within rack`."""
        amounts = " ".join(
            f"{name}={quantity_text(amount)}" for name, amount in sorted(self.resources.items())
        )
        text = " + ".join(filter(None, [need_text(self.need), amounts])) or "nothing"
        if self.gang > 1:
            text = f"{self.gang} x ({text})"
        return f"{text} within {self.within}" if self.within else text


def as_need(need: Need | BaseTerm | str, origin: Origin | None) -> Need:
    """A need from text, from one term or from several."""
    if isinstance(need, str):
        return parse_need(need, origin)
    if isinstance(need, list | tuple) and any(isinstance(each, str) for each in need):
        return tuple(term for each in need for term in as_need(each, origin))
    return tuple_of(BaseTerm, need, "a need", 'text such as "GROUP(2)", or terms', origin)


def demand_key(request: Request) -> Hashable:
    """What is equal in requests that ask for the same thing: every field but the name and the priority."""
    request_type: type = type(request)
    values = _demand_fields(request_type)(request)
    return tuple([frozenset(value.items()) if type(value) is dict else value for value in values])


@cache
def _demand_fields(request_type: type) -> Callable[[Request], tuple[object, ...]]:
    compared = (each.name for each in fields(request_type) if each.compare)
    return attrgetter(*(name for name in compared if name not in ("name", "priority")))
