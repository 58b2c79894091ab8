"""Kubernetes' selectors of labels and of nodes, as `Selector`s."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

from cosa_lattice.allocation.batch.selector import EVERYTHING, Selector
from cosa_lattice.allocation.node.node import NODE
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.kubernetes import marks
from cosa_lattice.formats.cluster_dumps.kubernetes.values import Tree, entries, text, text_map, texts, under
from cosa_lattice.formats.common.fields import integer
from cosa_lattice.formats.common.spelling import excerpt

NOTHING = Selector([])
HOSTNAME = "kubernetes.io/hostname"
_MOST_ALTERNATIVES = 1000


def all_of(selectors: Iterable[Selector]) -> Selector:
    """The selector of what passes them all."""
    return reduce(_both, selectors, EVERYTHING)


def _both(first: Selector, second: Selector) -> Selector:
    if not first or not second:
        return first or second
    both = first & second
    if isinstance(plain := both.plain(), list) and len(plain) > _MOST_ALTERNATIVES:
        raise InputError(f"its selectors combine in more than {_MOST_ALTERNATIVES:,} ways")
    return both


def node_label(name: str) -> str:
    """The name under which a node has one of its labels."""
    return marks.RENAMED_NODE if name == NODE else name


def requirement(label: str, expression: Tree) -> Selector:
    """The test that an expression's `operator` and `values` make of a label."""
    operator, values = text(expression, "operator"), texts(expression, "values")
    test: dict[str, Any]
    if not label:
        raise InputError("an expression has no key")
    if operator in ("In", "NotIn") and values:
        test = {"in" if operator == "In" else "not": values}
    elif operator in ("Exists", "DoesNotExist"):
        test = {"exists": operator == "Exists"}
    elif operator in ("Gt", "Lt") and len(values) == 1:
        test = {"above" if operator == "Gt" else "below": integer(values[0])}
    elif operator in ("In", "NotIn", "Gt", "Lt"):
        raise InputError(f"the operator {operator} cannot take {len(values)} values")
    else:
        raise InputError(f"the operator {excerpt(operator)} is unknown")
    return Selector({label: test})


def label_selector(tree: Tree, key: str, lenient: bool = False) -> Selector:
    """The label selector under a key. An absent one selects nothing, and an empty one everything.

    With `lenient`, an expression that cannot be read passes everything.
    """
    if tree.get(key) is None:
        return NOTHING
    parts = [Selector(text_map(under(tree, key, "matchLabels")))]
    for expression in entries(under(tree, key), "matchExpressions"):
        try:
            parts.append(requirement(text(expression, "key"), expression))
        except InputError:
            if not lenient:
                raise
    return all_of(parts)


def labels_tested(tree: Tree, key: str) -> set[str]:
    """The labels that the label selector under a key looks at."""
    expressions = entries(under(tree, key), "matchExpressions")
    return {*under(tree, key, "matchLabels"), *(text(each, "key") for each in expressions)}


def node_labels_equal(labels: Tree) -> Selector:
    """A pod's `nodeSelector`."""
    return Selector({node_label(name): value for name, value in text_map(labels).items()})


def node_terms(required: Tree) -> Selector:
    """A list of `nodeSelectorTerms`, of which a node must pass one. An empty term passes none."""
    alternatives = []
    for term in entries(required, "nodeSelectorTerms"):
        parts = [
            requirement(node_label(text(each, "key")), each) for each in entries(term, "matchExpressions")
        ]
        for each in entries(term, "matchFields"):
            if text(each, "key") != "metadata.name":
                raise InputError(f"matchFields knows only metadata.name, not {excerpt(each.get('key'))}")
            parts.append(requirement(NODE, each))
        if parts:
            alternatives.append(all_of(parts).plain())
    return Selector(alternatives)


def in_namespace(namespace: str) -> Selector:
    """The selector of the pods of one namespace."""
    return Selector({marks.NAMESPACE: namespace})
