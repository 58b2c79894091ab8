"""The rules in a pod's spec: tolerations, node and pod affinity, topology spread and host ports."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cosa_lattice.allocation.batch.affinity import Affinity, Spread
from cosa_lattice.allocation.batch.selector import EVERYTHING, Selector
from cosa_lattice.allocation.node.node import NODE, Node
from cosa_lattice.allocation.node.taints import EFFECTS
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.kubernetes import marks, selectors
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod
from cosa_lattice.formats.cluster_dumps.kubernetes.selectors import HOSTNAME, NOTHING, all_of, in_namespace
from cosa_lattice.formats.cluster_dumps.kubernetes.values import (
    EMPTY,
    Once,
    Tree,
    entries,
    text,
    text_map,
    texts,
    under,
    whole,
)
from cosa_lattice.formats.common.spelling import excerpt

_NAME_OF_NAMESPACE = "kubernetes.io/metadata.name"
NEEDS_NAMESPACES = "its namespaceSelector needs the labels of the namespaces; add `namespaces` to the dump"


class Affinities(NamedTuple):
    """Some terms of pod affinity or anti-affinity.

    Attributes:
        guessed: Whether the dump lacks a namespace that they may select.
        crosses: Whether they name namespaces, which a quota's scope may look for.
    """

    rules: tuple[Affinity, ...] = ()
    guessed: bool = False
    crosses: bool = False


class Rules:
    """Reads the rules of the pods of one dump. A part that several pods share is read once."""

    def __init__(self, objects: Objects, nodes: Sequence[Node]) -> None:
        self._once = Once()
        hostnames = {node.labels.get(HOSTNAME, node.name) for node in nodes}
        self._hostname_is_node = len(hostnames) == len(nodes)
        self._taints = sorted({taint for node in nodes for taint in node.taints})
        pods = objects.pods.values()
        self._namespaces: dict[str, dict[str, str] | None] = dict.fromkeys(pod.namespace for pod in pods)
        for item in objects.of_kind("Namespace"):
            with objects.reading(item):
                self._namespaces[item.name] = text_map(under(item.tree, "metadata", "labels"))
        nominated = any(pod.nominated and not pod.node for pod in pods)
        self._bound = _without(marks.NOMINATED) if nominated else EVERYTHING
        self._lasting = _without(marks.TERMINATING) if any(pod.terminating for pod in pods) else EVERYTHING

    def domain(self, key: str) -> str:
        """What a rule calls the domains of a topology key."""
        if not key:
            raise InputError("a rule has no topologyKey")
        return NODE if key == HOSTNAME and self._hostname_is_node else selectors.node_label(key)

    def tolerations(self, holder: Tree) -> tuple[str, ...]:
        """The tolerations of a pod's spec, or of a RuntimeClass."""
        return self._once(self._tolerations, holder.get("tolerations"))

    def _tolerations(self, listed: Any) -> tuple[str, ...]:
        found = []
        for each in entries({"tolerations": listed}, "tolerations"):
            key, value, effect, operator = (
                text(each, part) for part in ("key", "value", "effect", "operator")
            )
            if effect and effect not in EFFECTS:
                raise InputError(f"a toleration has the unknown effect {excerpt(effect)}")
            ending = f":{effect}" if effect else ""
            if operator == "Exists":
                found.append(f"{key or '*'}{ending}")
            elif operator in ("", "Equal"):
                found.append(f"{key or '*'}={value}{ending}")
            elif operator in ("Gt", "Lt"):
                passing = selectors.requirement(key, {"operator": operator, "values": [value]})
                found += [
                    f"{key}={each}{ending}" for each in self._values(key) if passing.matches({key: each})
                ]
            else:
                raise InputError(f"a toleration has the unknown operator {excerpt(operator)}")
        return tuple(found)

    def _values(self, key: str) -> Iterator[str]:
        matches = (re.fullmatch(rf"{re.escape(key)}=(.*):\w+", taint) for taint in self._taints)
        return (each[1] for each in matches if each)

    def where(self, node_selector: Any, node_affinity: Any) -> Selector:
        """The nodes that pass a `nodeSelector` and the required part of a node affinity."""
        return self._once(_where, node_selector, node_affinity)

    def near(self, pod: Pod) -> Affinities:
        """A pod's affinity. Only a pod that matches all its terms counts, for any of them."""
        return self._with_own_labels(self._near, pod, "podAffinity")

    def away_from(self, pod: Pod, lenient: bool = False) -> Affinities:
        """A pod's anti-affinity. With `lenient`, an expression that cannot be read matches every pod."""
        return self._with_own_labels(self._away_from, pod, "podAntiAffinity", lenient)

    def spread(self, pod: Pod) -> tuple[Spread, ...]:
        """A pod's spread constraints that can keep it off a node."""
        if "topologySpreadConstraints" not in pod.spec:
            return ()
        terms = pod.spec["topologySpreadConstraints"]
        return self._once(self._spread, terms, pod.namespace, self._labels_for(terms, pod))

    def _with_own_labels(self, read: Any, pod: Pod, key: str, *more: bool) -> Affinities:
        if key not in pod.spec:
            return _NONE
        terms = pod.spec[key]
        found: Affinities = self._once(read, terms, pod.namespace, self._labels_for(terms, pod), *more)
        return found

    def _labels_for(self, terms: Any, pod: Pod) -> Tree:
        """A pod's labels only if its terms refer to them, so that pods with other labels share the result."""
        return pod.labels if self._once(_has_label_keys, terms) else EMPTY

    def _near(self, listed: Any, namespace: str, labels: Tree) -> Affinities:
        terms = entries({"podAffinity": listed}, "podAffinity")
        scopes = [self._scope(term, namespace, if_unknown=False) for term in terms]
        pods = all_of(
            [self._bound, *(scope for scope, _ in scopes), *(_pods(term, labels) for term in terms)]
        )
        rules = dict.fromkeys(Affinity(pods, self.domain(text(term, "topologyKey"))) for term in terms)
        return Affinities(tuple(rules), any(guessed for _, guessed in scopes), _crosses(terms))

    def _away_from(self, listed: Any, namespace: str, labels: Tree, lenient: bool) -> Affinities:
        terms, rules, guessed = entries({"podAntiAffinity": listed}, "podAntiAffinity"), [], False
        for term in terms:
            scope, unknown = self._scope(term, namespace, if_unknown=True)
            pods = all_of([scope, _pods(term, labels, lenient)])
            if pods != NOTHING:
                rules.append(Affinity(pods, self.domain(text(term, "topologyKey"))))
                guessed |= unknown
        return Affinities(tuple(rules), guessed, _crosses(terms))

    def _scope(self, term: Tree, namespace: str, if_unknown: bool) -> tuple[Selector, bool]:
        """The namespaces of a term, and whether one whose labels are not known was taken as `if_unknown`."""
        listed = texts(term, "namespaces")
        if term.get("namespaceSelector") is None:
            return Selector({marks.NAMESPACE: listed or [namespace]}), False
        if not (selector := selectors.label_selector(term, "namespaceSelector")):
            return EVERYTHING, False
        by_name = selectors.labels_tested(term, "namespaceSelector") <= {_NAME_OF_NAMESPACE}
        verdicts = {
            name: selector.matches({**(labels or {}), _NAME_OF_NAMESPACE: name})
            for name, labels in self._namespaces.items()
            if labels is not None or by_name
        } | dict.fromkeys(listed, True)
        others = [name for name, verdict in verdicts.items() if verdict != if_unknown]
        test = {"in": others} if not if_unknown else {"not": others} if others else {"exists": True}
        return Selector({marks.NAMESPACE: test}), not verdicts.keys() >= self._namespaces.keys()

    def _spread(self, listed: Any, namespace: str, labels: Tree) -> tuple[Spread, ...]:
        return tuple(
            Spread(
                all_of([in_namespace(namespace), self._bound, self._lasting, _pods(term, labels)]),
                self.domain(text(term, "topologyKey")),
                whole(term, "maxSkew") or 0,
                whole(term, "minDomains") or 1,
                _choice(term, "nodeAffinityPolicy", "Honor", "Ignore") == "Ignore",
                _choice(term, "nodeTaintsPolicy", "Ignore", "Honor") == "Ignore",
            )
            for term in entries({"topologySpreadConstraints": listed}, "topologySpreadConstraints")
            if _choice(term, "whenUnsatisfiable", "DoNotSchedule", "ScheduleAnyway") == "DoNotSchedule"
        )

    def ports(self, pod: Pod) -> tuple[dict[str, str], tuple[Affinity, ...]]:
        """The labels that say which host ports a pod holds, and the rules that keep others off them."""
        return self._once(_ports, pod.spec["ports"]) if "ports" in pod.spec else ({}, ())


_NONE = Affinities()


def _without(label: str) -> Selector:
    return Selector({label: {"exists": False}})


def _choice(tree: Tree, key: str, default: str, other: str) -> str:
    if (value := text(tree, key) or default) not in (default, other):
        raise InputError(f"{key} is {default} or {other}, not {excerpt(value)}")
    return value


def _where(node_selector: Any, node_affinity: Any) -> Selector:
    spec = {"nodeSelector": node_selector, "nodeAffinity": node_affinity}
    terms = EVERYTHING if node_affinity is None else selectors.node_terms(under(spec, "nodeAffinity"))
    return all_of([selectors.node_labels_equal(under(spec, "nodeSelector")), terms])


def _has_label_keys(terms: Any) -> bool:
    return isinstance(terms, list) and any(
        isinstance(term, dict) and ("matchLabelKeys" in term or "mismatchLabelKeys" in term) for term in terms
    )


def _crosses(terms: Sequence[Tree]) -> bool:
    return any(term.get("namespaces") or term.get("namespaceSelector") is not None for term in terms)


def _pods(term: Tree, labels: Tree, lenient: bool = False) -> Selector:
    """A term's `labelSelector`, with the pod's own values of `matchLabelKeys` and `mismatchLabelKeys`."""
    parts = [selectors.label_selector(term, "labelSelector", lenient)]
    # The API server may have merged them in when the pod was made. Its labels may have changed since.
    expressions = entries(under(term, "labelSelector"), "matchExpressions")
    merged = {(text(each, "key"), text(each, "operator")) for each in expressions}
    for key, operator in ("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"):
        for label in texts(term, key):
            if label in labels and (label, operator) not in merged:
                parts.append(selectors.requirement(label, {"operator": operator, "values": [labels[label]]}))
    return all_of(parts)


def _ports(ports: Sequence[Tree]) -> tuple[dict[str, str], tuple[Affinity, ...]]:
    """A port on one address clashes with itself. On all addresses, it clashes with that port on any."""
    labels: dict[str, str] = {}
    rules = {}
    for each in ports:
        port = own = f"{marks.PORT}{text(each, 'protocol') or 'TCP'}-{whole(each, 'port')}"
        if (address := text(each, "address")) not in ("", "0.0.0.0"):
            own = f"{port}-{address}"
        labels |= {port: marks.YES, own: marks.YES}
        rules[own] = Affinity(Selector({own: marks.YES}))
    return labels, tuple(rules.values())
