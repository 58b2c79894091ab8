"""What users ask for."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from datetime import datetime
from functools import cache
from numbers import Real
from operator import attrgetter

from cosa_lattice.allocation.batch.affinity import Affinity, Gang, Spread
from cosa_lattice.allocation.batch.need_syntax import need_text, parse_need
from cosa_lattice.allocation.batch.selector import EVERYTHING, NOTHING, Selector
from cosa_lattice.allocation.node.arguments import check_text, labels_as_text, tuple_of, wrong_value
from cosa_lattice.allocation.node.copying import copy_with
from cosa_lattice.allocation.node.quantity import Quantity, check_whole, exact_amounts, quantity_text
from cosa_lattice.allocation.node.taints import checked_taints
from cosa_lattice.allocation.node.terms import BaseTerm, Need
from cosa_lattice.errors import InputError, Origin

LARGEST_GANG = 100_000
HIGHEST_PRIORITY = 2**63
MANAGERS = ("kubernetes", "slurm")
_TEXTS = ("apart", "copy_of", "queue", "blocked", "managed_by", "uid")
TIMES = ("arrives", "lasts", "time_limit", "recorded_wait")
"""The fields that only a replay heeds."""
MOST_SECONDS = 1e12
_NOT_OF_THE_DEMAND = ("name", "priority", "labels", "queue", "member_of", "unchecked", "managed_by", "uid")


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
        any_of: In place of `need`: several needs, of which it gets one. The preferred comes first.
        where: The nodes that it may use, by their labels: a `Selector`, or its plain form. The label `node`
            is a node's name.
        tolerates: The taints that do not keep it off a node, such as `"team=red"`, `"team"` or `"*"`.
        apart: `"node"`, or a node label. No two of its pieces share one, and unless it has several gang
            parts, no two requests with the same `copy_of` do.
        copy_of: The name that it shares with the copies that it is kept `apart` from.
        labels: What the rules of other work, queues and disruption budgets refer to.
        near: For each `Affinity`, it starts only beside such work. If none runs and it is such work itself,
            the first may start anywhere.
        away_from: For each `Affinity`, neither it nor such work starts beside the other.
        spread: Each `Spread` that must hold where it starts.
        member_of: The `Gang` that it starts with, or that gang's name.
        queue: The name of its `Queue`.
        blocked: Why it may not start at all, as for a pod with a scheduling gate.
        unchecked: Each rule of its own that the inputs could not settle, with what to add to them.
        managed_by: `"kubernetes"` or `"slurm"`, if saving a plan should write files for that system.
        uid: What that system knows it by, besides its name.
        arrives: For a replay: when it is submitted, in seconds or as a date.
        lasts: For a replay: the seconds that it runs. Of running work, the seconds that are left.
        time_limit: For a replay: the most seconds that it asked to run.
        recorded_wait: For a replay: the seconds that it waited where the trace was recorded.
    """

    name: str
    need: Need = ()
    resources: Mapping[str, Quantity] = field(default_factory=dict)
    priority: int = 0
    gang: int = 1
    within: str | None = None
    origin: Origin | None = field(default=None, compare=False, repr=False)
    _: KW_ONLY
    any_of: tuple[Need, ...] = ()
    where: Selector = EVERYTHING
    tolerates: tuple[str, ...] = ()
    apart: str | None = None
    copy_of: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    near: tuple[Affinity, ...] = ()
    away_from: tuple[Affinity, ...] = ()
    spread: tuple[Spread, ...] = ()
    member_of: Gang | None = None
    queue: str | None = None
    blocked: str | None = None
    unchecked: tuple[str, ...] = ()
    managed_by: str | None = None
    uid: str | None = None
    arrives: float | datetime | None = None
    lasts: float | None = None
    time_limit: float | None = None
    recorded_wait: float | None = None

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
        self._check_rules(owner)
        self._check_times(owner)

    def _check_times(self, owner: str) -> None:
        for key in TIMES:
            value = getattr(self, key)
            if value is None or (key == "arrives" and isinstance(value, datetime)):
                continue
            # A trace may have an end before its start. That is for a replay to name, and stops no batch.
            least = -MOST_SECONDS if key in ("arrives", "lasts") else 0
            if type(value) is float and least <= value <= MOST_SECONDS:
                continue
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if not (is_number and least <= value <= MOST_SECONDS):
                wanted = f"a number of seconds from {least:g} to {MOST_SECONDS:g}"
                raise wrong_value(f"`{key}` of {owner}", wanted, value, self.origin)
            object.__setattr__(self, key, float(value))

    def _check_rules(self, owner: str) -> None:
        origin, given = self.origin, dict[str, object]()
        if self.any_of != ():
            needs = self.any_of if isinstance(self.any_of, list | tuple) else [self.any_of]
            given["any_of"] = tuple(dict.fromkeys(as_need(each, origin) for each in needs))
            if self.need and needs:
                raise InputError(f"{owner} has both need and any_of; keep one", origin)
        if not isinstance(self.where, Selector):
            given["where"] = Selector(self.where)
        if self.tolerates != ():
            given["tolerates"] = checked_taints(self.tolerates, f"the tolerations of {owner}", origin)
        if self.labels != {}:
            given["labels"] = labels_as_text(self.labels, owner, origin)
        for key, kind in (
            ("near", Affinity),
            ("away_from", Affinity),
            ("spread", Spread),
            ("unchecked", str),
        ):
            if (value := getattr(self, key)) != ():
                wanted = "texts" if kind is str else f"{kind.__name__} objects"
                given[key] = tuple_of(kind, value, f"`{key}` of {owner}", wanted, origin)
        if isinstance(self.member_of, str):
            given["member_of"] = Gang(self.member_of)
        elif not isinstance(self.member_of, Gang | None):
            raise wrong_value(f"`member_of` of {owner}", "a Gang, or its name", self.member_of, origin)
        for key in _TEXTS:
            if (value := getattr(self, key)) is not None:
                check_text(value, f"`{key}` of {owner}", origin)
                given[key] = value or None
        if self.managed_by and self.managed_by not in MANAGERS:
            raise wrong_value(f"`managed_by` of {owner}", " or ".join(MANAGERS), self.managed_by, origin)
        for key, value in given.items():
            object.__setattr__(self, key, value)

    @property
    def alternatives(self) -> tuple[Request, ...]:
        """The request with each need of `any_of` in turn; or itself alone."""
        return tuple(replace(self, need=need, any_of=()) for need in self.any_of) or (self,)

    @property
    def has_rules_on_work(self) -> bool:
        """Whether where it may start depends on where other pieces of work are."""
        return bool(self.apart or self.away_from or self.near or self.spread or self.member_of)

    @property
    def label(self) -> str:
        """What it asks for, as in `4 x (GROUP(8) + cpu=2) within rack`."""
        amounts = " ".join(
            f"{name}={quantity_text(amount)}" for name, amount in sorted(self.resources.items())
        )
        needs = " or ".join(need_text(need) or "no device" for need in self.any_of) or need_text(self.need)
        text = " + ".join(filter(None, [needs, amounts])) or "nothing"
        if self.gang > 1:
            text = f"{self.gang} x ({text})"
        where = "no node passes" if self.where == NOTHING else self.where
        rules = {"within": self.within, "apart by": self.apart, "where": where}
        return " ".join([text, *(f"{word} {rule}" for word, rule in rules.items() if rule)])


def renamed(request: Request, name: str, origin: Origin | None, times: Mapping[str, object]) -> Request:
    """A request that differs from another only in its name, which is not empty, its origin and some times."""
    copy = copy_with(request, name=name, origin=origin, **times)
    if times:
        copy._check_times(f"request {name}")
    return copy


def first_alike(requests: Sequence[Request]) -> list[int]:
    """For each request, the place of the first that is known to differ from it only in name and times.

    It finds what `renamed` has made, far faster than a hash of each request would. It may miss others.
    """
    firsts: dict[int, tuple[int, object]] = {}
    places = []
    for place, request in enumerate(requests):
        values = _all_but_name_and_times(request) if type(request) is Request else place
        # Such copies share one dictionary of resources.
        first, expected = firsts.setdefault(id(request.resources), (place, values))
        places.append(first if values == expected else place)
    return places


_all_but_name_and_times = attrgetter(
    *(each.name for each in fields(Request) if each.name not in ("name", "origin", *TIMES))
)


def as_need(need: Need | BaseTerm | str, origin: Origin | None) -> Need:
    """A need from text, from one term or from several."""
    if isinstance(need, str):
        return parse_need(need, origin)
    if isinstance(need, list | tuple) and any(isinstance(each, str) for each in need):
        return tuple(term for each in need for term in as_need(each, origin))
    return tuple_of(BaseTerm, need, "a need", 'text such as "GROUP(2)", or terms', origin)


def demand_key(request: Request) -> Hashable:
    """What is equal in requests that ask for the same thing, under the same rules of their own."""
    request_type: type = type(request)
    values = _demand_fields(request_type)(request)
    return tuple([frozenset(value.items()) if type(value) is dict else value for value in values])


@cache
def _demand_fields(request_type: type) -> Callable[[Request], tuple[object, ...]]:
    compared = (each.name for each in fields(request_type) if each.compare)
    return attrgetter(*(name for name in compared if name not in (*_NOT_OF_THE_DEMAND, *TIMES)))
