"""The devices that a pod needs: whole ones, time slices, or the shares of KAI, HAMi and Volcano."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.terms import BaseTerm, Group, Need, Share
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.kubernetes import cards
from cosa_lattice.formats.cluster_dumps.kubernetes.cards import HAMI, REPLICAS, VOLCANO, Sharing
from cosa_lattice.formats.cluster_dumps.kubernetes.pod_resources import own_requests
from cosa_lattice.formats.cluster_dumps.kubernetes.values import Amounts, Tree, amount, text, whole

KAI = "KAI"
SEVERAL_REPLICAS = (
    "A pod's time slices are planned on one card, or on whole cards, so kube-scheduler may fit more pods "
    "where these ask for several"
)
_PARTS = {
    HAMI: (cards.NVIDIA, "nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores"),
    VOLCANO: (
        cards.VOLCANO_CARDS,
        "volcano.sh/vgpu-memory",
        "volcano.sh/vgpu-memory-percentage",
        "volcano.sh/vgpu-cores",
    ),
}
"""How a container asks for cards, and on each for memory, for a percentage of that, and for cores."""
OF_A_SHARE = {name for names in _PARTS.values() for name in names[1:]} | {"nvidia.com/priority"}


class Part(NamedTuple):
    """What a container asks of each of some cards. With no `memory` in MiB, it has a `fraction` of it."""

    cards: int
    memory: Fraction
    fraction: Fraction
    cores: Fraction = Fraction(0)


@dataclass(frozen=True)
class Wish:
    """What a pod asks of devices, whichever node it gets.

    Attributes:
        counts: How many it asks for of each device resource.
        by: `KAI`, `HAMI` or `VOLCANO` if it asks for `parts` of cards in that scheduler's way.
        types: Words of which the type of its cards must hold one, if there are any.
        not_types: Words that the type must not hold.
        claimed: How many whole devices its resource claims add.
    """

    counts: tuple[tuple[str, int], ...] = ()
    by: str = ""
    parts: tuple[Part, ...] = ()
    types: tuple[str, ...] = ()
    not_types: tuple[str, ...] = ()
    claimed: int = 0

    def size(self, sharing: Sharing) -> Fraction | None:
        """How much of such cards it takes: a share of one, or some whole ones. None if they won't do."""
        if self.by in (HAMI, VOLCANO) and self.by != sharing.by:
            return None
        if sharing.by in (HAMI, VOLCANO):
            card = sharing.type.upper()
            if any(each in card for each in self.not_types) or not any(w in card for w in self.types or [""]):
                return None
        if not self.parts:
            replicated = sharing.resource if sharing.by == REPLICAS else None
            total = sum(Fraction(n, sharing.pods if name == replicated else 1) for name, n in self.counts)
            return Fraction(math.ceil(total) + self.claimed if total > 1 or self.claimed else total)
        shares = [self._share(part, sharing) for part in self.parts]
        if not all(0 < each <= 1 for each in shares):
            return None
        count = sum(part.cards for part in self.parts)
        # The terms of a need may land on different nodes, so shares of several cards take those cards whole.
        return sum(shares, Fraction(0)) if count == len(shares) and sum(shares) <= 1 else Fraction(count)

    def _share(self, part: Part, sharing: Sharing) -> Fraction:
        """It is 0 where the card's memory is not known."""
        if self.by != KAI:
            if part.memory and not sharing.memory:
                return Fraction(0)
            memory = part.memory / sharing.memory if part.memory else part.fraction
            return max(memory, part.cores / sharing.cores, Fraction(1, sharing.pods))
        if not part.memory:
            return part.fraction
        hundreds = sharing.memory // 100  # KAI rounds a card's MiB down, and a share up, to hundredths
        return Fraction(math.ceil(part.memory / hundreds), 100) if hundreds else Fraction(0)

    def has_several_replicas(self, sharing: Sharing) -> bool:
        """Whether it asks such cards for several replicas, which a real node may take from any of them."""
        return sharing.by == REPLICAS and dict(self.counts).get(sharing.resource, 0) > 1

    @property
    def is_rounded_up(self) -> bool:
        """Whether it asks for parts of several cards, and so is given whole ones."""
        return any(part.cards > 1 and part.fraction != 1 for part in self.parts)


def wish_of(asked: Amounts, sizes: Tree, annotations: Tree, named: tuple[str, ...]) -> Wish:
    """The wish of a pod with these effective requests. `named` are the user's device resources."""
    counts = tuple((name, int(each)) for name, each in asked.items() if cards.is_device(name, named))
    if cards.is_device(cards.NVIDIA, named) and (
        "gpu-fraction" in annotations or "gpu-memory" in annotations
    ):
        fraction, memory = (
            Fraction(amount(annotations, key) if key in annotations else 0)
            for key in ("gpu-fraction", "gpu-memory")
        )
        number = whole(annotations, "gpu-fraction-num-devices") or 1
        if not (memory or 0 < fraction <= 1) or number < 1:
            raise InputError("gpu-fraction must be above 0 and at most 1, or gpu-memory above 0")
        return Wish(counts, KAI, (Part(number, memory, Fraction(math.ceil(fraction * 10**6), 10**6)),))
    types, not_types = (
        tuple(filter(None, map(str.strip, text(annotations, key).upper().split(","))))
        for key in ("nvidia.com/use-gputype", "nvidia.com/nouse-gputype")
    )
    for by, names in _PARTS.items():
        if cards.is_device(names[0], named) and any(map(asked.get, names[by == HAMI :])):
            containers = *sizes.get("initContainers", ()), *sizes.get("containers", ())
            parts = tuple(_parts(by, map(own_requests, containers)))
            return Wish(counts, by, parts, types, not_types)
    return Wish(counts, types=types, not_types=not_types)


def _parts(by: str, containers: Iterable[Amounts]) -> Iterable[Part]:
    for asked in containers:
        count, memory, percentage, cores = (Fraction(math.ceil(asked.get(each, 0))) for each in _PARTS[by])
        if count or memory or percentage or cores:
            # Given both, HAMi takes the MiB and Volcano the percentage. Given neither, both take it all.
            memory = Fraction(0) if by == VOLCANO and percentage else memory
            fraction = Fraction(0) if memory else Fraction(min(percentage or 100, 100), 100)
            yield Part(int(count) or 1, memory, fraction, min(cores, Fraction(100)))


def term_of(size: Fraction, models: Iterable[str] = ()) -> BaseTerm:
    """A share of one device, or some whole ones."""
    return Share(size, models=tuple(models)) if size < 1 else Group(int(size), models=tuple(models))


class _Kind(NamedTuple):
    model: str | None
    sharing: Sharing
    resources: frozenset[str]


class Devices:
    """The kinds of card in a cluster, and what each wish becomes on them."""

    def __init__(self, nodes: Sequence[Node], named: tuple[str, ...]) -> None:
        self.named = named
        kinds = (
            _Kind(node.model, cards.sharing_of(node.labels), frozenset(filter(self.counts, node.resources)))
            for node in nodes
            if node.devices
        )
        self._kinds = list(dict.fromkeys(kinds))
        self.offered = {name for kind in self._kinds for name in kind.resources}
        self.systems = {kind.sharing.by for kind in self._kinds} - {""}
        self._counted = len(self.offered) > 1 or bool(self.systems)

    def counts(self, resource: str) -> bool:
        """Whether a resource counts devices."""
        return cards.is_device(resource, self.named)

    def stands_for(self, resource: str) -> bool:
        """Whether whole devices say all about a resource, so that it is dropped.

        Otherwise it stays a resource too, which keeps a pod to its own vendor's nodes and counts replicas.
        """
        return self.counts(resource) and not self._counted and self.offered <= {resource}

    def resources(self, asked: Amounts) -> Amounts:
        """Some amounts without those that devices and shares stand for."""
        of_shares = OF_A_SHARE if self.systems & {HAMI, VOLCANO} else ()
        return {
            name: each for name, each in asked.items() if name not in of_shares and not self.stands_for(name)
        }

    def needs(self, wish: Wish) -> tuple[Need, ...]:
        """The needs of which a pod must get one: one for each size that it has on some model.

        There are none if no card will do.
        """
        if not (wish.counts or wish.parts or wish.claimed):
            return ((),)
        wanted = {name for name, _ in wish.counts} | ({cards.NVIDIA} if wish.by == KAI else set())
        offering = [kind for kind in self._kinds if not self.offered or wanted <= kind.resources]
        # A resource keeps the pod off the other kinds, unless it asks through annotations.
        reachable = self._kinds if wish.by == KAI else offering
        sizes: defaultdict[str | None, list[Fraction | None]] = defaultdict(list)
        for kind in reachable:
            sizes[kind.model].append(wish.size(kind.sharing) if kind in offering else None)
        if not sizes:
            size = wish.size(Sharing())
            return ((term_of(size),),) if size else ()
        models: defaultdict[Fraction | None, list[str | None]] = defaultdict(list)
        for model, found in sizes.items():
            models[max(filter(None, found)) if all(found) else None].append(model)
        if len(models) == 1:
            return tuple((term_of(size),) for size in models if size)
        named = {size: [each for each in models[size] if each] for size in sorted(filter(None, models))}
        return tuple((term_of(size, names),) for size, names in named.items() if names)

    def may_take_several_replicas(self, wish: Wish) -> bool:
        """Whether a wish is for several replicas on some kind of card."""
        return any(wish.has_several_replicas(kind.sharing) for kind in self._kinds)

    def chooser(self, wish: Wish) -> str:
        """The scheduler that has to choose the pod's cards for it to start, or ""."""
        by_hami = HAMI in self.systems and cards.NVIDIA in dict(wish.counts)
        return wish.by or (HAMI if by_hami else "")
