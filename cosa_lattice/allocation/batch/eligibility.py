"""Who may go where: the rules that keep a term off some nodes, each reduced to a set of nodes.

The methods see only the sets, and the checker and the refusals ask the rules. A new rule is a class, and a
line in `rules_of`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.terms import BaseTerm
from cosa_lattice.allocation.time_limit import check_time, in_time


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


def rules_of(request: Request, term: BaseTerm | None) -> Iterator[Rule]:
    """The rules that a node must pass to hold one term of a request. With no need, the term is None."""
    if term and term.models:
        yield OfModels(frozenset(map(str.casefold, term.models)))
    if request.within:
        yield WithLabel(request.within)


def broken_rule(request: Request, term: BaseTerm | None, node: Node) -> Rule | None:
    """The first rule that keeps a term off a node, if any does."""
    return next((rule for rule in rules_of(request, term) if not rule.admits(node)), None)


def described(request: Request, terms: Iterable[BaseTerm | None]) -> str:
    """The nodes that some terms may use, in words that follow "nodes": what their rules have in common."""
    first, *others = ([str(rule) for rule in rules_of(request, term)] for term in terms)
    return " ".join(words for words in first if all(words in other for other in others))


@dataclass(frozen=True, eq=False)
class NodeSet:
    """Some of a cluster's nodes. `members` has a 1 or a 0 for each node. Equal sets are one object."""

    members: bytes
    size: int


class Eligibility:
    """The sets of nodes that the terms of some requests may use."""

    def __init__(self, nodes: Sequence[Node], requests: Iterable[Request]) -> None:
        self._nodes = nodes
        self._by_rules: dict[tuple[Rule, ...], NodeSet] = {}
        self._sets: dict[bytes, NodeSet] = {}
        for request in requests:
            for term in request.need or (None,):
                self.nodes_for(request, term)

    def nodes_for(self, request: Request, term: BaseTerm | None) -> NodeSet:
        """The nodes that pass every rule of one term."""
        rules = tuple(rules_of(request, term))
        if rules not in self._by_rules:
            check_time()
            members = bytes(all(rule.admits(node) for rule in rules) for node in self._nodes)
            self._by_rules[rules] = self._sets.setdefault(members, NodeSet(members, sum(members)))
        return self._by_rules[rules]

    def sets_of_each_node(self) -> list[frozenset[NodeSet]]:
        """For each node, the sets that it is in. No rule can tell apart nodes that are in the same sets."""
        sets = list(self._sets.values())
        columns = [bytes(column) for column in in_time(zip(*self._sets, strict=True))]
        distinct = {column: frozenset(itertools.compress(sets, column)) for column in in_time(set(columns))}
        return [distinct[column] for column in columns]
