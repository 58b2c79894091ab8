"""What the pods that are bound to a node hold on it, even where that is more than the node offers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.node.terms import Group, Need, Share, Term
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.kubernetes import marks
from cosa_lattice.formats.cluster_dumps.kubernetes.cards import Sharing
from cosa_lattice.formats.cluster_dumps.kubernetes.nodes import Machine
from cosa_lattice.formats.cluster_dumps.kubernetes.requests import Draft
from cosa_lattice.formats.cluster_dumps.kubernetes.shares import SEVERAL_REPLICAS, Devices, term_of
from cosa_lattice.formats.cluster_dumps.kubernetes.values import Amounts

_GIVEN_CARDS = "hami.io/vgpu-devices-allocated", "volcano.sh/vgpu-ids-new"
_NO_POD = "it only holds room on its node"
_MOST_GUESSED = 64
"""The most devices that a node is taken to have on the word of its pods alone."""


@dataclass(slots=True)
class _Holding:
    """`size` is a share of the card `card`, or a number of whole cards, which the cluster numbers later."""

    draft: Draft
    size: Fraction | int
    resources: Amounts
    card: int | None = None
    reserved: bool = False


class Occupancy:
    """Settles one node with its pods, and changes the machine where they show it to be other than it says."""

    def __init__(self, machine: Machine, devices: Devices, findings: Findings) -> None:
        self._machine, self._devices, self._findings = machine, devices, findings
        self._holdings: list[_Holding] = []
        self._loads: dict[int, Fraction] = {}
        self._groups: dict[str, int] = {}
        self._whole = 0
        self._held: Amounts = {}

    def settle(self, bound: Sequence[Draft], nominated: Sequence[Draft], pinned: set[str]) -> list[Work]:
        """The work of the `bound` pods, and of the room that is kept for the `nominated` ones."""
        self._holdings = [_Holding(each, self._size(each), each.resources) for each in bound]
        for holding in self._holdings:
            if self._machine.borrowed and self._cut_to_room(holding):
                self._findings.warn("its pods hold more than a node offers, so it is full", self._machine)
            self._take_resources(holding.resources)
            if holding.size >= 1:
                holding.size = min(holding.size, max(self._machine.cards.count, _MOST_GUESSED) - self._whole)
                self._whole += int(holding.size)
        shares = [each for each in self._holdings if 0 < each.size < 1]
        for holding in sorted(shares, key=lambda each: (not self._card_name(each), -each.size)):
            self._take_share(holding)
        self._allow_for_excess()
        for draft in nominated:
            self._reserve(draft)
        works = [self._work(each, each.reserved or each.draft.pod.name in pinned) for each in self._holdings]
        return [*works, *self._allow_for_the_unknown(bound)]

    def _size(self, draft: Draft) -> Fraction | int:
        wish, sharing = draft.wish, self._machine.cards.sharing
        if not (wish.counts or wish.parts or wish.claimed):
            return 0
        if wish.has_several_replicas(sharing):
            self._findings.note(SEVERAL_REPLICAS, draft.pod.name)
        size = wish.size(sharing)
        if size is None:  # it runs here, whatever its wish says of such cards
            size = (
                wish.size(Sharing()) if not wish.parts else Fraction(sum(each.cards for each in wish.parts))
            )
        return size or 0

    def _take_resources(self, resources: Amounts) -> None:
        held = self._held
        for name, each in resources.items():
            held[name] = held.get(name, 0) + each

    def _card_name(self, holding: _Holding) -> str:
        """What HAMi, Volcano or KAI calls the card that it gave a pod, or ""."""
        pod = holding.draft.pod
        given = "".join(str(pod.annotations.get(key, "")) for key in _GIVEN_CARDS)
        names = [each for each in re.split("[,:;]", given) if each in self._machine.cards.ids]
        return names[0] if names else str(pod.labels.get("runai-gpu-group", ""))

    def _take_share(self, holding: _Holding) -> None:
        cards, loads, name = self._machine.cards, self._loads, self._card_name(holding)
        card = cards.ids.get(name, self._groups.get(name))
        if card is None:
            unused = sorted(
                set(range(cards.count)) - loads.keys(), key=lambda each: (each in cards.broken, each)
            )
            fresh = unused[:1] if len(unused) > self._whole else []
            fitting = [each for each in loads if loads[each] + holding.size <= 1]
            # Each of KAI's groups has its own card. Where nothing fits, the emptiest takes what it can.
            choices = [*(fresh + fitting if name else fitting + fresh), *sorted(loads, key=loads.__getitem__)]
            card = choices[0] if choices else None
        room = Fraction(0) if card is None else 1 - loads.get(card, Fraction(0))
        if holding.size > room and not holding.reserved:
            self._findings.warn(
                "the shares of a card come to more than all of it, so it is full", self._machine
            )
        holding.size = min(holding.size, room)
        if card is not None and holding.size:
            holding.card, loads[card] = card, loads.get(card, Fraction(0)) + holding.size
            if name:
                self._groups[name] = card

    def _allow_for_excess(self) -> None:
        """What a node offers may fall beneath what its pods hold, as when a GPU fails."""
        machine, cards = self._machine, self._machine.cards
        used = self._whole + len(self._loads)
        if self._whole > len(set(range(cards.count)) - cards.broken - self._loads.keys()):
            if not machine.closed:
                self._findings.warn("its pods hold more devices than a node offers, so it is full", machine)
            count = max(cards.count, used)
            cards.broken |= set(range(cards.count, count))
            cards.count = count
        for name, held in self._held.items():
            if held > machine.resources.get(name, 0):
                machine.resources[name] = held
                if not self._devices.counts(name) and not machine.closed:
                    self._findings.warn(
                        f"its pods hold more {name} than a node offers, so it is full", machine
                    )
                    machine.closed = True

    def _reserve(self, draft: Draft) -> None:
        """A nominated pod waits for the pods that it has evicted. Meanwhile it keeps what is already free."""
        holding = _Holding(draft, self._size(draft), draft.resources, reserved=True)
        self._cut_to_room(holding)
        self._take_resources(holding.resources)
        if holding.size >= 1:
            self._whole += int(holding.size)
        elif holding.size:
            self._take_share(holding)
        self._holdings.append(holding)

    def _cut_to_room(self, holding: _Holding) -> bool:
        """Cuts its resources and whole devices down to those that are left, and says whether it had to."""
        before, totals = (holding.size, holding.resources), self._machine.resources
        free = {name: totals.get(name, 0) - self._held.get(name, 0) for name in holding.resources}
        holding.resources = {
            name: min(each, free[name]) for name, each in before[1].items() if free[name] > 0
        }
        if holding.size >= 1:
            holding.size = min(holding.size, len(self._unused()))
        return (holding.size, holding.resources) != before

    def _unused(self) -> list[int]:
        cards = self._machine.cards
        return sorted(set(range(cards.count)) - cards.broken - self._loads.keys())[self._whole :]

    def _allow_for_the_unknown(self, bound: Sequence[Draft]) -> list[Work]:
        """Closes the node if a pod's size is not known. Returns the work that stands for an unknown claim."""
        machine, works = self._machine, []
        claimant = next((each.pod for each in bound if each.unknown_devices), None)
        if claimant and (unused := self._unused()):
            name, need, labels = f"{claimant.name} (claim)", (Group(len(unused)),), {marks.CLAIM: marks.YES}
            request = Request(name, need, labels=labels, blocked=_NO_POD, managed_by="kubernetes")
            on_node = (Placement(machine.name),)
            works.append(Work(request.name, on_node, origin=claimant.origin, request=request, pinned=True))
            self._findings.warn(
                "a node's devices are not offered while a pod on it has a resource claim of unknown size "
                "(add `resourceclaims` to the dump)",
                machine,
            )
        if machine.borrowed and any(each.unsized for each in bound):
            self._findings.warn("a node's room is not known, since a pod on it cannot be read", machine)
        elif any(each.unsized for each in bound):
            self._findings.warn("a node takes no pods while one on it cannot be read", machine)
            machine.closed = True
        if machine.closed and "pods" in self._held:  # some pods tolerate a cordon
            machine.resources["pods"] = self._held["pods"]
        return works

    def _work(self, holding: _Holding, pinned: bool) -> Work:
        draft, name, size = holding.draft, self._machine.name, holding.size
        held: Need = (term_of(Fraction(size)),) if size else ()
        changes: dict[str, Any] = {"resources": holding.resources, "blocked": _why_no_restart(draft)}
        if holding.resources != draft.resources or all(_size_of(need) != size for need in draft.needs):
            pinned = True  # what it holds is not what it would ask for
            changes |= {"need": held, "any_of": ()}
        if holding.reserved:
            labels = draft.fields["labels"] | {marks.NOMINATED: marks.YES}
            changes |= {"name": f"{draft.pod.name} (nominated)", "labels": labels}
            changes |= {"member_of": None, "blocked": _NO_POD, "uid": None}
        request = draft.request(**changes)
        if holding.card is None:
            placement, unnumbered = Placement(name, resources=request.resources), held
        else:
            placement, unnumbered = Placement(name, (holding.card,), size, resources=request.resources), ()
        return Work(request.name, (placement,), unnumbered, draft.pod.origin, request=request, pinned=pinned)


def _why_no_restart(draft: Draft) -> str | None:
    """Why a pod gets no new room if its node fails, which releases pinned work too."""
    if draft.pod.terminating:
        return "it is being deleted"
    if draft.pod.belongs_to_node:
        return "a DaemonSet or mirror pod belongs to its node"
    return f"it cannot be read: {draft.fault}" if draft.fault else draft.closed_queue


def _size_of(need: Need) -> Fraction | int:
    return sum(
        each.fraction if isinstance(each, Share) else each.size
        for each in need
        if isinstance(each, Share | Term)
    )
