"""What each pod asks for, with all its rules, whether it runs or waits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import Selector
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.terms import Need
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.kubernetes import cards, marks, pod_resources, selectors
from cosa_lattice.formats.cluster_dumps.kubernetes.claims import Claims
from cosa_lattice.formats.cluster_dumps.kubernetes.gangs import Gangs
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod
from cosa_lattice.formats.cluster_dumps.kubernetes.priorities import Priorities
from cosa_lattice.formats.cluster_dumps.kubernetes.queues import Queues
from cosa_lattice.formats.cluster_dumps.kubernetes.rules import NEEDS_NAMESPACES, Rules
from cosa_lattice.formats.cluster_dumps.kubernetes.shares import KAI, SEVERAL_REPLICAS, Devices, Wish, wish_of
from cosa_lattice.formats.cluster_dumps.kubernetes.values import (
    Amounts,
    Once,
    Tree,
    amounts,
    entries,
    text,
    text_map,
    under,
)
from cosa_lattice.formats.cluster_dumps.kubernetes.volumes import Verdict, Volumes

_KUEUE_GATES = frozenset(("kueue.x-k8s.io/admission", "kueue.x-k8s.io/topology"))


@dataclass(slots=True)
class Draft:
    """A pod's request while it is put together.

    Attributes:
        fields: The arguments of its `Request`, but for its need and resources.
        needs: Those of which it must get one. There are none if no card will do.
        fault: Why some of it could not be read.
        unsized: Whether that leaves it unknown what it holds.
        unknown_devices: Whether its claims may hold devices that `wish` lacks.
        shares_a_claim: Whether another pod uses the same devices.
        closed_queue: Why its queue starts no pod, and so no replacement of one that runs.
    """

    pod: Pod
    fields: dict[str, Any]
    resources: Amounts = field(default_factory=dict)
    wish: Wish = field(default_factory=Wish)
    needs: tuple[Need, ...] = ((),)
    verdicts: list[Verdict] = field(default_factory=list)
    fault: str = ""
    unsized: bool = False
    unknown_devices: bool = False
    shares_a_claim: bool = False
    closed_queue: str | None = None

    def request(self, **changes: Any) -> Request:
        """The request as it now stands, with some arguments changed."""
        given = {"name": self.pod.name, "resources": self.resources, **self.fields}
        given |= {"any_of": self.needs} if self.needs[1:] else {"need": self.needs[0] if self.needs else ()}
        if self.verdicts:
            given["unchecked"] = tuple(
                dict.fromkeys(each.unchecked for each in self.verdicts if each.unchecked)
            )
            if not self.pod.node:
                given["blocked"] = next((each.blocked for each in self.verdicts if each.blocked), None)
        return Request(**given | changes)


class Drafter:
    """Makes the drafts of the pods of one dump, on the cluster's nodes.

    Attributes:
        tie_labels: The label that drafts expect on the nodes which pass each selector.
    """

    def __init__(
        self,
        objects: Objects,
        nodes: Sequence[Node],
        devices: Devices,
        tiers: dict[str | int, str],
        slots: bool,
    ) -> None:
        self._objects, self._findings, self._nodes, self._devices = objects, objects.findings, nodes, devices
        self._slot: Amounts = {"pods": 1} if slots else {}
        self._once = Once()
        self._rules = Rules(objects, nodes)
        self._gangs = Gangs(objects, self._rules.domain, tiers)
        self._volumes, self._claims, self._priorities = Volumes(objects), Claims(objects), Priorities(objects)
        self.queues = Queues(objects, devices)
        self.tie_labels: dict[Selector, str] = {}

    def draft(self, pod: Pod) -> Draft:
        """All that can be read of a pod. A fault in one part leaves the others."""
        fields = {"origin": pod.origin, "managed_by": "kubernetes", "uid": pod.uid or None}
        draft = Draft(pod, fields, fault=pod.fault, unsized=bool(pod.fault))
        for step in (self._size, self._labels, self._group, self._pod_rules, self._node_rules):
            try:
                step(draft)
            except InputError as error:
                draft.fault = draft.fault or error.message
                draft.unsized |= step == self._size
        if draft.fault:
            draft.verdicts.insert(0, Verdict(blocked=f"it cannot be read: {draft.fault}"))
        return draft

    def _size(self, draft: Draft) -> None:
        pod, devices = draft.pod, self._devices
        draft.resources = self._slot
        asked = self._once(pod_resources.effective_requests, pod.sizes)
        if "runtimeClassName" in pod.spec and "overhead" not in pod.sizes:
            asked = self._once(_with_overhead, asked, self._runtime_class(draft))
        if pod.labels.get("app") == "kai-resource-reservation":  # it holds a card for the pods that share it
            asked = {name: each for name, each in asked.items() if name != cards.NVIDIA}
        draft.resources = self._once(self._resources, asked)
        draft.wish = self._once(wish_of, asked, pod.sizes, pod.annotations, devices.named)
        if pod.claims:
            self._add_claims(draft)
        draft.needs = self._once(devices.needs, draft.wish)
        if chooser := devices.chooser(draft.wish):
            draft.verdicts.append(Verdict(unchecked=f"{chooser}'s own scheduler must hand it its card"))
        if draft.wish.is_rounded_up:
            self._findings.note("A pod that asks for parts of several cards is given them whole", pod.name)
        if not pod.node and devices.may_take_several_replicas(draft.wish):
            self._findings.note(SEVERAL_REPLICAS, pod.name)
        if not draft.needs:
            draft.verdicts.append(Verdict(blocked=_no_card(draft.wish)))

    def _resources(self, asked: Amounts) -> Amounts:
        return self._devices.resources(asked) | self._slot

    def _add_claims(self, draft: Draft) -> None:
        claimed = self._claims.of(draft.pod)
        draft.verdicts += claimed.verdicts
        draft.unknown_devices, draft.shares_a_claim = claimed.unknown, claimed.shared
        for driver, count in claimed.counts.items():
            name = cards.BY_CLAIM + driver
            if name in self._devices.offered and not draft.pod.node:
                draft.resources = draft.resources | self._devices.resources({name: count})
            if self._devices.counts(name):
                draft.wish = replace(draft.wish, claimed=draft.wish.claimed + count)

    def _runtime_class(self, draft: Draft) -> Tree | None:
        """The API server merges a RuntimeClass into each pod that it takes, and then gives the pod a uid."""
        pod = draft.pod
        if found := self._objects.get("RuntimeClass", text(pod.spec, "runtimeClassName")):
            return found.tree
        if not pod.uid:
            words = "its runtime class may tie it to some nodes; add `runtimeclasses` to the dump"
            draft.verdicts.append(Verdict(unchecked=words))
        return None

    def _labels(self, draft: Draft) -> None:
        pod = draft.pod
        draft.fields["labels"] = {marks.NAMESPACE: pod.namespace}
        draft.fields["priority"] = self._priorities.of(pod)
        facts = {
            marks.TERMINATING: pod.terminating,
            marks.DEADLINE: "activeDeadlineSeconds" in pod.spec,
            marks.BEST_EFFORT: not draft.unsized and self._once(pod_resources.is_best_effort, pod.sizes),
            marks.NEVER_PREEMPTS: self._priorities.never_preempts(pod),
            marks.NO_CONTROLLER: pod.owner is None,
        }
        flags = tuple(label for label, holds in facts.items() if holds)
        priority_class = text(pod.spec, "priorityClassName")
        draft.fields["labels"] = self._once(_labels, pod.labels, pod.namespace, priority_class, flags)

    def _group(self, draft: Draft) -> None:
        pod = draft.pod
        group = self._gangs.membership(pod)
        draft.fields["member_of"] = self._gangs.gang(pod, group)
        draft.fields["queue"], unknown = self.queues.of(pod, group)
        draft.verdicts += [Verdict(unchecked=each) for each in (*group.unchecked, *unknown)]
        draft.closed_queue = self.queues.why_closed(draft.fields["queue"])
        if draft.closed_queue:
            draft.verdicts.append(Verdict(blocked=draft.closed_queue))
        if gates := [text(each, "name") for each in entries(pod.spec, "schedulingGates")]:
            draft.verdicts.insert(0, self._of_gates(pod, gates))

    def _of_gates(self, pod: Pod, gates: Sequence[str]) -> Verdict:
        """Kueue's gates stand for its quota, which a plan can judge. Any other keeps the pod waiting."""
        words = f"it has the scheduling gate {', '.join(gates)}"
        if not _KUEUE_GATES.issuperset(gates):
            return Verdict(blocked=words)
        if not self.queues.kueue_admits(pod):
            why = "its queue is stopped, or is not among the dump's `localqueues,clusterqueues`"
            return Verdict(blocked=f"{words}, and {why}")
        return Verdict(
            unchecked="Kueue must lift its gate before it can be bound, and may then narrow its nodes"
        )

    def _pod_rules(self, draft: Draft) -> None:
        pod, fields, rules = draft.pod, draft.fields, self._rules
        added, ports = rules.ports(pod)
        if added:
            fields["labels"], fields["away_from"] = self._once(_merged, fields["labels"], added), ports
        try:
            away = rules.away_from(pod)
        except InputError as error:
            # Others must still keep away from a running pod. If not even that can be read, its node closes.
            draft.fault, unsized, draft.unsized = draft.fault or error.message, draft.unsized, True
            away = rules.away_from(pod, lenient=True)
            draft.unsized = unsized
        fields["away_from"] = away.rules + ports
        near = rules.near(pod)
        fields["near"], fields["spread"] = near.rules, rules.spread(pod)
        if near.crosses or away.crosses:
            fields["labels"] = self._once(_merged, fields["labels"], _CROSSES)
        if near.guessed or away.guessed:
            draft.verdicts.append(Verdict(unchecked=NEEDS_NAMESPACES))
        if away.guessed and pod.node:
            words = (
                "with no `namespaces` in the dump, the anti-affinity of these pods holds in every namespace"
            )
            self._findings.warn(words, pod)

    def _node_rules(self, draft: Draft) -> None:
        pod, fields, rules = draft.pod, draft.fields, self._rules
        selector = pod.spec.get("nodeSelector")
        if selector and len(draft.needs) == 1 and draft.needs[0] and not fields.get("spread"):
            selector, draft.needs = self._once(self._by_model, selector, draft.needs)
        where = rules.where(selector, pod.spec.get("nodeAffinity"))
        fields["tolerates"] = rules.tolerations(pod.spec)
        if "runtimeClassName" in pod.spec and (runtime := self._runtime_class(draft)):
            scheduling = under(runtime, "scheduling")
            where = selectors.all_of([where, rules.where(scheduling.get("nodeSelector"), None)])
            fields["tolerates"] += rules.tolerations(scheduling)
        fields["where"] = where
        if pod.volumes:
            draft.verdicts += self._volumes.verdicts(pod)
        if ties := [each.where for each in draft.verdicts if each.where]:
            self._tie(draft, selectors.all_of(ties))

    def _tie(self, draft: Draft, tie: Selector) -> None:
        """Keeps a pod to the nodes that its volumes allow. Its spreads must still count the other nodes."""
        fields = draft.fields
        spreads = fields.get("spread", ())
        if not fields["where"]:
            fields["spread"] = tuple(replace(each, ignores_where=True) for each in spreads)
        elif not all(each.ignores_where for each in spreads):
            if self._objects.of_kind("Node"):  # a spread counts by `where`, and not by `within`
                fields["within"] = self.tie_labels.setdefault(tie, marks.VOLUMES_OF + draft.pod.name)
                return
            words = "its spread was judged only where its volumes are; add `nodes` to the dump"
            draft.verdicts.append(Verdict(unchecked=words))
        fields["where"] = selectors.all_of([fields["where"], tie])

    def _by_model(self, selector: Any, needs: tuple[Need]) -> tuple[Any, tuple[Need]]:
        """A selector of the model's label becomes the need's model, which native nodes have too."""
        labels, (term,) = text_map(under({"nodeSelector": selector}, "nodeSelector")), needs[0]
        for label in cards.MODEL_LABELS:
            if (model := labels.get(label)) and not term.models:
                by_model = replace(term, models=(model,))
                nodes = [node for node in self._nodes if node.devices]
                unlabelled = not any(each in node.labels for node in nodes for each in cards.MODEL_LABELS)
                if unlabelled or all(
                    (n.labels.get(label) == model) == by_model.accepts(n.model) for n in nodes
                ):
                    return {key: each for key, each in labels.items() if key != label}, ((by_model,),)
        return selector, needs


_CROSSES = {marks.CROSS_NAMESPACE: marks.YES}


def _merged(labels: dict[str, str], added: dict[str, str]) -> dict[str, str]:
    return labels | added


def _labels(own: Tree, namespace: str, priority_class: str, flags: tuple[str, ...]) -> dict[str, str]:
    labels = text_map(own) | {marks.NAMESPACE: namespace} | dict.fromkeys(flags, marks.YES)
    return labels | {marks.PRIORITY_CLASS: priority_class} if priority_class else labels


def _with_overhead(asked: Amounts, runtime: Tree | None) -> Amounts:
    return pod_resources.added(asked, amounts(under(runtime or {}, "overhead", "podFixed")))


def _no_card(wish: Wish) -> str:
    if wish.by == KAI:
        return "no node's label nvidia.com/gpu.memory shows a card that can hold its share"
    return (
        f"no node has a card{f' of {wish.by}' if wish.by else ''} of the type and the size that it asks for"
    )
