"""A cluster: its nodes, and the work that is running on them."""

from __future__ import annotations

import difflib
import fnmatch
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from cosa_lattice.allocation.batch.host_lists import host_names, host_patterns
from cosa_lattice.allocation.batch.need_syntax import need_text
from cosa_lattice.allocation.batch.placements import exact_placements
from cosa_lattice.allocation.batch.queues import DisruptionBudget, Queue, lineages
from cosa_lattice.allocation.batch.request import Request, as_need
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.node.arguments import tuple_of, wrong_value
from cosa_lattice.allocation.node.device_numbers import number_devices
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.node.terms import (
    BaseTerm,
    Group,
    Need,
    Share,
    Singleton,
    Slice,
    Term,
    UndefinedTerm,
)
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.errors import InputError, Origin


@dataclass(frozen=True, slots=True)
class Work:
    """Named work that is running.

    Args:
        name: Its name, which no other running work has.
        placements: What it holds, and on which nodes; at least one.
        unnumbered: What it also holds on the node of its first placement, where nobody has said on which
            devices. A cluster gives that device numbers when it is built.
        origin: The file and line that it was read from, for messages.
        request: What it asked for, if that is known; it must agree with what it holds. If no devices are
            given, they are chosen for it. The request takes the work's name, and the resources of its first
            placement.
        pinned: Whether it must stay as it is, whatever a plan may move, evict or drain.
    """

    name: str
    placements: tuple[Placement, ...]
    unnumbered: Need = ()
    origin: Origin | None = field(default=None, compare=False, repr=False)
    request: Request | None = field(default=None, kw_only=True)
    pinned: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        placements = tuple_of(
            Placement, self.placements, f"the placements of {self.name}", "Placement objects", self.origin
        )
        if not isinstance(self.request, Request | None):
            raise wrong_value(f"the request of {self.name}", "a Request", self.request, self.origin)
        if not isinstance(self.pinned, bool):
            raise wrong_value(f"`pinned` of {self.name}", "true or false", self.pinned, self.origin)
        if not isinstance(self.name, str) or not self.name or not placements:
            raise InputError("running work needs a name and a node", self.origin)
        object.__setattr__(self, "unnumbered", as_need(self.unnumbered, self.origin))
        object.__setattr__(self, "placements", exact_placements(placements, self.name, self.origin))
        if self.request:
            self._take(self.request)

    def _take(self, request: Request) -> None:
        resources = self.placements[0].resources
        if (request.name, request.resources) != (self.name, resources):
            object.__setattr__(self, "request", replace(request, name=self.name, resources=resources))
        needs = request.any_of or (request.need,)
        if not self.unnumbered and not any(each.devices for each in self.placements) and () not in needs:
            object.__setattr__(self, "unnumbered", needs[0])
        held, gang = need_held(self.placements) + self.unnumbered, request.gang
        if all((held, 1) != (need, gang) and _devices(held) != _devices(need, gang) for need in needs):
            problem = f"holds {need_text(held) or 'no device'}, but asks for {request.label}"
            raise InputError(
                f"running work {self.name} {problem}; make its devices, need and gang agree", self.origin
            )

    @property
    def asks(self) -> Request:
        """What it would ask for if it had to start again: its `request`, or else for what it holds."""
        if self.request:
            return self.request
        parts, resources = self._equal_parts(), dict[str, Quantity]()
        for part in parts:
            for name in dict.fromkeys(name for each in part for name in each.resources):
                # One request has the same amounts for every part, so it asks for the largest.
                held = sum(each.resources.get(name, 0) for each in part)
                resources[name] = max(resources.get(name, 0), held)
        return Request(self.name, need_held(parts[0]), resources, gang=len(parts), origin=self.origin)

    def _equal_parts(self) -> list[list[Placement]]:
        """Its placements as the parts of a gang, which hold equal devices; or else all as one part."""
        by_part: dict[int, list[Placement]] = {}
        for each in self.placements:
            by_part.setdefault(each.part, []).append(each)
        parts = list(by_part.values())
        if len(parts) == 1 and sum(bool(each.resources) for each in self.placements) > 1:
            parts = [[each] for each in self.placements]  # one part has its resources on one node
        equal = all(_devices(need_held(part)) == _devices(need_held(parts[0])) for part in parts[1:])
        return parts if equal else [list(self.placements)]

    @property
    def piece_nodes(self) -> list[str]:
        """The node of each of its pieces: of each placement, and of each device of a SINGLETON."""
        return [each.node for each in self.piece_placements]

    @property
    def piece_placements(self) -> list[Placement]:
        """Its placements, with one for each device of a SINGLETON."""
        needs = (self.request.any_of or [self.request.need]) if self.request else []
        if len(needs) > 1 and self.request:
            held = _devices(need_held(self.placements))
            needs = [need for need in needs if _devices(need, self.request.gang) == held]
        single = {n for need in needs[:1] for n, term in enumerate(need) if isinstance(term, Singleton)}
        found = []
        for each in self.placements:
            if each.term in single and len(each.devices) > 1:
                found.append(replace(each, devices=each.devices[:1]))
                found += [replace(each, devices=(device,), resources={}) for device in each.devices[1:]]
            else:
                found.append(each)
        return found


def need_held(placements: Iterable[Placement]) -> Need:
    """The plainest need that the placements serve."""

    def term(each: Placement) -> BaseTerm:
        if each.profile is not None:
            return Slice(each.profile)
        return Group(len(each.devices)) if each.share is None else Share(each.share)

    return tuple(term(each) for each in placements if each.devices)


def _devices(need: Need, times: int = 1) -> Counter[str]:
    """How many whole devices a need takes, and how many of each share and slice."""
    counts: Counter[str] = Counter()
    for term in need:
        if isinstance(term, Term | UndefinedTerm):
            counts["whole"] += term.size * times
        else:
            counts[term.keyword + term.argument] += times
    return counts


@dataclass(frozen=True)
class Cluster:
    """Nodes, and the work that is running on them.

    Args:
        nodes: Its nodes; at least one.
        running: The work that holds some of their devices and resources.
        queues: Each `Queue` that work may name.
        budgets: Each `DisruptionBudget` that moves, evictions and drains must keep.
        reservations: Each `Reservation`: the requests that are carried to the next batch, oldest first.
    """

    nodes: tuple[Node, ...]
    running: tuple[Work, ...] = ()
    queues: tuple[Queue, ...] = field(default=(), kw_only=True)
    budgets: tuple[DisruptionBudget, ...] = field(default=(), kw_only=True)
    reservations: tuple[Reservation, ...] = field(default=(), kw_only=True)
    # What tells a stored state that this one follows from it: by real path, the hash of each file that it
    # or an earlier one was read from or saved to; and the names that were released since the last batch.
    _versions: dict[str, str] = field(default_factory=dict, compare=False, repr=False, kw_only=True)
    _released: frozenset[str] = field(default=frozenset(), compare=False, repr=False, kw_only=True)
    # The work that `release` has ended since the last batch. Its scheduler may not have ended it yet.
    _released_work: tuple[Work, ...] = field(default=(), compare=False, repr=False, kw_only=True)
    # The busy devices and the pins that came from a dump. The next dump may lift these, and no others.
    _busy_by_dump: frozenset[tuple[str, int]] = field(
        default=frozenset(), compare=False, repr=False, kw_only=True
    )
    _pinned_by_dump: frozenset[str] = field(default=frozenset(), compare=False, repr=False, kw_only=True)
    # For each ("queue" or "budget", name) that came from a dump, the kind of object that gave it.
    _limits_by_dump: dict[tuple[str, str], str] = field(
        default_factory=dict, compare=False, repr=False, kw_only=True
    )

    def __post_init__(self) -> None:
        advice = "objects (load reads them from dictionaries)"
        object.__setattr__(self, "nodes", tuple_of(Node, self.nodes, "a cluster's nodes", f"Node {advice}"))
        object.__setattr__(self, "running", tuple_of(Work, self.running, "running work", f"Work {advice}"))
        object.__setattr__(self, "queues", tuple_of(Queue, self.queues, "queues", f"Queue {advice}"))
        budgets = tuple_of(DisruptionBudget, self.budgets, "budgets", f"DisruptionBudget {advice}")
        object.__setattr__(self, "budgets", budgets)
        if not self.nodes:
            raise InputError("a cluster needs at least one node")
        check_unique(self.nodes, "node")
        check_unique(self.running, "running work")
        check_unique(self.queues, "queue")
        check_unique(self.budgets, "budget")
        self._check_reservations(advice)
        lineages(self.queues)
        usages = self._usage_by_work() if self.running else {}
        if any(work.unnumbered for work in self.running):
            object.__setattr__(self, "running", _numbered(self.running, usages))

    def _check_reservations(self, advice: str) -> None:
        carried = tuple_of(Reservation, self.reservations, "reservations", f"Reservation {advice}")
        object.__setattr__(self, "reservations", carried)
        check_unique(carried, "reservation")
        running = {work.name for work in self.running} if carried else set()
        if clash := next((each for each in carried if each.name in running), None):
            problem = f"{clash.name} is both running and carried in a reservation; take one of the two out"
            raise InputError(problem, clash.origin)

    def usage(self, without: Collection[str] = ()) -> dict[str, NodeUsage]:
        """What is in use on each node, by the node's name.

        Args:
            without: The names of running work to leave out.
        """
        usages = self._usage_by_work(without)
        for usage in usages.values():
            usage.take_busy()
        return usages

    def _usage_by_work(self, without: Collection[str] = ()) -> dict[str, NodeUsage]:
        usages = {node.name: NodeUsage(node) for node in self.nodes}
        for work in self.running:
            for placement in () if work.name in without else work.placements:
                if placement.node not in usages:
                    hint = suggestion(placement.node, usages)
                    raise InputError(
                        f"{work.name} runs on unknown node {placement.node}; {hint}", work.origin
                    )
                try:
                    usages[placement.node].take(placement)
                except InputError as error:
                    raise InputError(f"{work.name} on node {placement.node}: {error}", work.origin) from None
        return usages

    def ledgers(self) -> dict[str, NodeUsage]:
        """The same as `usage`, under its first name."""
        return self.usage()

    def release(self, names: Iterable[str]) -> Cluster:
        """This cluster once some running work has finished, or some carried requests are withdrawn.

        Args:
            names: The name of that work or request, or several names. One that none has is taken as a host
                list, such as `"job-[8-11]"`, in which `*` and `?` are as in a shell. These two match carried
                requests only where they match no running work.
        """
        known = dict.fromkeys(work.name for work in self.running)
        carried = dict.fromkeys(each.name for each in self.reservations)
        what = "running work or carried request" if carried else "running work"
        finished: set[str] = set()
        for name in tuple_of(str, names, "the work to release", "given by name"):
            if not (known or carried):
                raise InputError(f"cannot release {name}: no running work has that name; nothing is running")
            finished.update(named_by(name, known, "release", what, carried))
        running = tuple(work for work in self.running if work.name not in finished)
        ended = (*self._released_work, *(work for work in self.running if work.name in finished))
        reservations = tuple(
            each
            if finished.isdisjoint(each.waits_for)
            else replace(each, waits_for=tuple(name for name in each.waits_for if name not in finished))
            for each in self.reservations
            if each.name not in finished
        )
        released = self._released | finished
        return replace(
            self, running=running, reservations=reservations, _released=released, _released_work=ended
        )


def named_by(
    text: str, known: Collection[str], verb: str, what: str, others: Collection[str] = ()
) -> list[str]:
    """The known name that is `text`, or else those that it gives as a host list with `*` and `?`.

    Each name of the list must match. If one does not, the error says that it cannot `verb` that `what`.
    A wildcard matches `others` only if it matches none of the known names.
    """
    is_list = text not in known and text not in others and ("[" in text or "," in text)
    patterns = host_patterns(text) if is_list else []
    found: list[str] = []
    for pattern in host_names(patterns) or [text]:
        names = [pattern] if pattern in others else _matching(pattern, known) or _matching(pattern, others)
        if not names:
            name = "that name" if pattern == text else f"the name {pattern}"
            hint = suggestion(pattern, [*known, *others])
            raise InputError(f"cannot {verb} {text}: no {what} has {name}; {hint}")
        found += names
    return found


def _matching(pattern: str, known: Collection[str]) -> list[str]:
    if pattern in known:
        return [pattern]
    literal_brackets = pattern.replace("[", "[[]")
    return [name for name in known if fnmatch.fnmatchcase(name, literal_brackets)]


def _numbered(running: tuple[Work, ...], usages: dict[str, NodeUsage]) -> tuple[Work, ...]:
    by_node: dict[str, list[Work]] = {}
    for work in running:
        if work.unnumbered:
            by_node.setdefault(work.placements[0].node, []).append(work)
    numbered = {}
    for node, works in by_node.items():
        found = number_devices(usages[node], [work.unnumbered for work in works])
        if found is None:
            raise InputError(
                f"node {node} is over-committed: its devices cannot hold {works[-1].name} "
                "and the rest of its running work",
                works[-1].origin,
            )
        for work, placements in zip(works, found, strict=True):
            first, *rest = work.placements
            if first.devices:
                placements.insert(0, first)
            else:
                placements[0] = replace(placements[0], resources=first.resources)
            numbered[work.name] = replace(work, placements=(*placements, *rest), unnumbered=())
    return tuple(numbered.get(work.name, work) for work in running)


def check_unique(
    items: Sequence[Node | Work | Request | Queue | DisruptionBudget | Reservation], what: str
) -> None:
    """Refuses two items of one name."""
    if len({item.name for item in items}) == len(items):
        return
    seen: dict[str, Origin | None] = {}
    for item in items:
        if item.name in seen:
            first = f" (first at {seen[item.name]})" if seen[item.name] else ""
            raise InputError(f"duplicate {what} name {item.name}{first}; give each its own name", item.origin)
        seen[item.name] = item.origin


def suggestion(name: str, known: Collection[str]) -> str:
    """The words that point from an unknown name to the known ones."""
    if close := difflib.get_close_matches(name, list(known)[:5000], n=1):
        return f"did you mean {close[0]}?"
    return "the cluster has " + (", ".join(sorted(known)[:8]) or "none") + (", ..." if len(known) > 8 else "")
