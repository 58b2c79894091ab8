"""Nodes: their labels, taints, resources and devices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.taints import CORDON, EFFECTS
from cosa_lattice.allocation.node.topology import MOST_DEVICES, Topology
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.kubernetes.cards import BY_CLAIM, Cards, Sharing, read_cards
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Object, Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod
from cosa_lattice.formats.cluster_dumps.kubernetes.selectors import HOSTNAME, node_label
from cosa_lattice.formats.cluster_dumps.kubernetes.values import (
    Amounts,
    Tree,
    amounts,
    entries,
    text,
    text_map,
    under,
)
from cosa_lattice.formats.common.fields import flag
from cosa_lattice.formats.common.spelling import excerpt


@dataclass
class Machine:
    """A node while the dump is read. Its pods may yet close it, or show that it has more than it offers.

    Attributes:
        closed: Whether it takes no pod at all, because its room is not known.
        borrowed: Whether another input gave the node, so that it cannot be changed.
    """

    name: str
    origin: Origin | None
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[str] = field(default_factory=list)
    resources: Amounts = field(default_factory=dict)
    cards: Cards = field(default_factory=Cards)
    cordoned: bool = False
    closed: bool = False
    borrowed: bool = False

    def node(self) -> Node:
        """The node as it now stands."""
        cards = self.cards
        sliced = "-MIG-" in (cards.model or "")  # slices cannot reach each other's memory
        return Node(
            self.name,
            cards.count,
            cards.model,
            Topology((frozenset(),) * cards.count) if sliced else None,
            tuple(cards.broken),
            {name: each for name, each in self.resources.items() if each},
            self.labels,
            origin=self.origin,
            taints=tuple(self.taints),
            cordoned=self.cordoned or self.closed,
        )


def read_nodes(objects: Objects, named: tuple[str, ...], by_claim: dict[str, Amounts]) -> list[Machine]:
    """The nodes of a dump. `named` are the user's device resources; `by_claim` has DRA's devices."""
    # The taint that comes with a cordon adds something only for a spread that honours taints.
    needs_cordon_taint = any(map(_spread_honours_taints, objects.pods.values()))
    machines = []
    for item in objects.of_kind("Node"):
        machine = Machine(item.name, item.origin, closed=True)
        with objects.reading(item, "takes no pods"):
            _fill(machine, item, named, by_claim.get(item.name, {}))
            machine.closed = False
        if machine.cordoned and not needs_cordon_taint:
            machine.taints = [each for each in machine.taints if each != f"{CORDON}:NoSchedule"]
        machines.append(machine)
    return machines


def _spread_honours_taints(pod: Pod) -> bool:
    terms = pod.spec.get("topologySpreadConstraints")
    return isinstance(terms, list) and any(
        isinstance(term, dict) and term.get("nodeTaintsPolicy") == "Honor" for term in terms
    )


def _fill(machine: Machine, item: Object, named: tuple[str, ...], by_claim: Amounts) -> None:
    metadata, status = under(item.tree, "metadata"), under(item.tree, "status")
    machine.labels = {node_label(name): each for name, each in text_map(under(metadata, "labels")).items()}
    machine.labels.setdefault(HOSTNAME, item.name)  # as a kubelet does
    machine.cordoned = flag(item.spec.get("unschedulable") or False)
    machine.taints = [_taint(each) for each in entries(item.spec, "taints")]
    for condition in entries(status, "conditions"):
        if text(condition, "type") == "Ready" and (ready := text(condition, "status").lower()) != "true":
            # The node controller sets this taint, but the dump may have come first.
            key = "not-ready" if ready == "false" else "unreachable"
            machine.taints.append(f"node.kubernetes.io/{key}:NoSchedule")
    # The API server fills in an absent `allocatable` so too.
    machine.resources = amounts(
        under(status, "capacity" if status.get("allocatable") is None else "allocatable")
    )
    facts = machine.labels, under(metadata, "annotations")
    capacity = amounts(under(status, "capacity"))
    cards = read_cards(*facts, machine.resources, capacity, named)
    if by_claim and not cards.count:  # where a device plugin offers them too, they are the same devices
        machine.resources |= {BY_CLAIM + driver: count for driver, count in by_claim.items()}
        cards = read_cards(*facts, machine.resources, capacity, named)
    if cards.count > MOST_DEVICES:
        raise InputError(f"it has {cards.count:,} devices, and the limit is {MOST_DEVICES:,}")
    machine.cards = cards
    machine.labels |= cards.sharing.labels()


def _taint(taint: Tree) -> str:
    key, value, effect = text(taint, "key"), text(taint, "value"), text(taint, "effect")
    if not key or "=" in key:
        raise InputError("a taint has no key")
    if effect not in EFFECTS:
        raise InputError(f"the taint {key} has the unknown effect {excerpt(effect)}")
    return f"{key}={value}:{effect}" if value else f"{key}:{effect}"


def tell_models_apart(machines: Sequence[Machine], by_memory: bool, all_named: bool) -> Collection[str]:
    """Gives cards that are shared in different ways different models, since a need names only models.

    The size of their memory counts if pods ask for shares `by_memory`. With `all_named`, cards that have
    no model get one in any case. Returns the models that it made.
    """
    kinds: defaultdict[str | None, set[Sharing]] = defaultdict(set)
    with_cards = [each.cards for each in machines if each.cards.count]

    def kind(cards: Cards) -> Sharing:
        return cards.sharing._replace(type="", memory=cards.sharing.memory * by_memory)

    for cards in with_cards:
        kinds[cards.model].add(kind(cards))
    made: dict[str, None] = {}
    if all_named or len(set().union(*kinds.values())) > 1:
        for cards in with_cards:
            if cards.model is None or len(kinds[cards.model]) > 1:
                by, _, pods, memory, _, _ = kind(cards)
                words = cards.model or cards.vendor, by and f"{by}-{pods}", memory and f"{memory}MiB"
                model = "-".join(str(each) for each in words if each)
                if model != cards.model:
                    cards.model, made[model] = model, None
    return made
