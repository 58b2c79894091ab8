"""Who may go where: the rules that keep a term off some nodes, each reduced to a set of nodes.

The methods see only the sets, and the checker and the refusals ask the rules. A new rule is a class, and a
line in `rules_of`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.affinity import Spread
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import NOTHING, Selector
from cosa_lattice.allocation.node.node import NODE, Node
from cosa_lattice.allocation.node.taints import is_tolerated
from cosa_lattice.allocation.node.terms import BaseTerm
from cosa_lattice.allocation.time_limit import check_time, in_time

T = TypeVar("T")
Mask = NDArray[np.bool_]
"""A truth for each node, or for each domain."""


class Rule(Protocol):
    """A test of nodes. Equal rules must compare and hash as equal."""

    def admits(self, node: Node) -> bool:
        """Whether the node passes."""

    def __str__(self) -> str:
        """The words that follow "nodes" in a refusal, to say which pass."""


@dataclass(frozen=True)
class OfModels:
    """The node's devices are of one of these models, which are in lower case."""

    models: frozenset[str]

    def admits(self, node: Node) -> bool:
        """Whether the node has one of the models."""
        return (node.model or "").casefold() in self.models

    def __str__(self) -> str:
        return "of its models"


@dataclass(frozen=True)
class WithLabel:
    """The node has this label, with any value."""

    label: str

    def admits(self, node: Node) -> bool:
        """Whether the node has the label."""
        return self.label in node.labels

    def __str__(self) -> str:
        return f"with the label {self.label}"


@dataclass(frozen=True)
class Where:
    """The node's labels, with its name as `node`, pass a selector."""

    selector: Selector

    def admits(self, node: Node) -> bool:
        """Whether the node passes the selector."""
        return self.selector.matches({**node.labels, NODE: node.name})

    def __str__(self) -> str:
        return "that its `where` admits" if self.selector == NOTHING else f"with {self.selector}"


@dataclass(frozen=True)
class Tolerated:
    """The node has no taint that these tolerations do not cover."""

    tolerations: tuple[str, ...]

    def admits(self, node: Node) -> bool:
        """Whether all the node's taints are tolerated."""
        return not node.taints or all(is_tolerated(taint, self.tolerations) for taint in node.taints)

    def __str__(self) -> str:
        return "whose taints it tolerates"


def rules_of(request: Request, term: BaseTerm | None) -> Iterator[Rule]:
    """The rules that a node must pass to hold one term of a request. With no need, the term is None."""
    if term and term.models:
        yield OfModels(frozenset(map(str.casefold, term.models)))
    if request.within:
        yield WithLabel(request.within)
    if request.where:
        yield Where(request.where)
    if request.has_rules_on_work:
        labels = [
            request.apart,
            *(each.within for each in request.near),
            *(each.across for each in request.spread),
        ]
        for label in dict.fromkeys([*labels, request.member_of and request.member_of.within]):
            if isinstance(label, str) and label not in (NODE, request.within):
                yield WithLabel(label)
    yield _tolerated(request.tolerates)


_tolerated = lru_cache(1024)(Tolerated)


def counted_nodes(request: Request, spread: Spread) -> Iterator[Rule]:
    """The rules that a node must pass for a spread to count it."""
    yield from (WithLabel(each.across) for each in request.spread if each.across != NODE)
    if request.where and not spread.ignores_where:
        yield Where(request.where)
    if not spread.ignores_taints:
        yield Tolerated(request.tolerates)


def broken_rule(request: Request, term: BaseTerm | None, node: Node) -> Rule | None:
    """The first rule that keeps a term off a node, if any does."""
    return next((rule for rule in rules_of(request, term) if not rule.admits(node)), None)


@dataclass(frozen=True, eq=False)
class NodeSet:
    """Some of a cluster's nodes. `members` has a 1 or a 0 for each node. Equal sets are one object."""

    members: bytes
    size: int

    @property
    def mask(self) -> Mask:
        """`members` as an array."""
        return np.frombuffer(self.members, dtype=np.bool_)


class Eligibility:
    """The sets of nodes that the terms of some requests may use."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._by_rules: dict[tuple[Rule, ...], NodeSet] = {}
        self._sets: dict[bytes, NodeSet] = {}
        self._of_terms: dict[NodeSet, None] = {}

    def nodes_for(self, request: Request, term: BaseTerm | None) -> NodeSet:
        """The nodes that pass every rule of one term."""
        found = self.passing(tuple(rules_of(request, term)))
        self._of_terms[found] = None
        return found

    def passing(self, rules: tuple[Rule, ...]) -> NodeSet:
        """The nodes that pass all of some rules."""
        if (known := self._by_rules.get(rules)) is None:
            check_time()
            if len(rules) == 1:
                members = bytes(map(rules[0].admits, self._nodes))
            else:
                masks = [np.ones(len(self._nodes), dtype=np.bool_), *(self.passing((r,)).mask for r in rules)]
                members = np.logical_and.reduce(masks).tobytes()
            known = self._by_rules[rules] = self._sets.setdefault(members, NodeSet(members, members.count(1)))
        return known

    def described(self, request: Request, terms: Iterable[BaseTerm | None]) -> str:
        """The nodes that some terms may use, in words that follow "nodes": the rules that all have."""
        first, *others = (
            [str(rule) for rule in rules_of(request, term) if self.passing((rule,)).size < len(self._nodes)]
            for term in terms
        )
        return " ".join(words for words in first if all(words in other for other in others))

    @cached_property
    def tainted(self) -> dict[str, Mask]:
        """The nodes that have each taint."""
        found: dict[str, Mask] = {}
        for number, node in enumerate(self._nodes):
            for taint in node.taints:
                if taint not in found:
                    found[taint] = np.zeros(len(self._nodes), dtype=np.bool_)
                found[taint][number] = True
        return found

    def sets_of_each_node(self) -> list[frozenset[NodeSet]]:
        """For each node, the terms' sets that it is in. No rule can tell apart nodes that are in the same."""
        return sets_of_each_node({each: each.members for each in self._of_terms})


def sets_of_each_node(members: Mapping[T, bytes]) -> list[frozenset[T]]:
    """For each node, those among some things whose `members` have a 1 for it."""
    columns = list(map(bytes, in_time(zip(*members.values(), strict=True))))
    distinct = {column: frozenset(itertools.compress(members, column)) for column in in_time(set(columns))}
    return [distinct[column] for column in columns]
