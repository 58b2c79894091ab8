"""A node's devices: how many there are, of what model, and how pods share them."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.kubernetes import marks
from cosa_lattice.formats.cluster_dumps.kubernetes.values import Amounts, Tree, entries, text, whole

NVIDIA = "nvidia.com/gpu"
VOLCANO_CARDS = "volcano.sh/vgpu-number"
BY_CLAIM = "deviceclass.resource.kubernetes.io/"
"""Before the name of a DRA driver: the resource that counts the devices which only claims can get."""
REPLICAS, HAMI, VOLCANO = "replicas", "HAMi", "Volcano"

MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
)
_RENAMED = "nvidia.com/gpu.shared"
_WELL_KNOWN = (
    NVIDIA,
    _RENAMED,
    VOLCANO_CARDS,
    "amd.com/gpu",
    "habana.ai/gaudi",
    "google.com/tpu",
    "gpu.intel.com/i915",
    "gpu.intel.com/xe",
    "aws.amazon.com/neuron",
    "aws.amazon.com/neurondevice",
    "huawei.com/Ascend[39]10",
    "huawei.com/Ascend[39]10[A-Z]",
    "cambricon.com/mlu",
    "xilinx.com/fpga-*",
    "amd.com/xilinx_*",
    "fpga.intel.com/*",
    f"{BY_CLAIM}gpu.*",
)
_REGISTERS = {HAMI: "hami.io/node-nvidia-register", VOLCANO: "volcano.sh/node-vgpu-register"}


@lru_cache(1024)
def is_device(resource: str, named: tuple[str, ...]) -> bool:
    """Whether a resource counts devices: it is among those `named`, or none are and it is well known."""
    return resource in named if named else any(fnmatchcase(resource, each) for each in _WELL_KNOWN)


class Sharing(NamedTuple):
    """How the cards of a node are shared. The node's labels keep it, so that a state does.

    Attributes:
        by: `REPLICAS`, `HAMI`, `VOLCANO`, or "" if the node hands out whole cards.
        resource: The resource that counts shares.
        pods: How many shares one card has.
        memory: A card's memory in MiB, or 0 if that is unknown.
        cores: A card's compute, in hundredths.
        type: What HAMi or Volcano calls the card.
    """

    by: str = ""
    resource: str = ""
    pods: int = 1
    memory: int = 0
    cores: int = 100
    type: str = ""

    def labels(self) -> dict[str, str]:
        """The labels from which `sharing_of` makes it again."""
        return dict(zip(_SHARING_LABELS, map(str, self), strict=True)) if self.by else {}


_SHARING_LABELS = (
    marks.SHARING,
    marks.SHARED_RESOURCE,
    marks.PODS_PER_CARD,
    marks.CARD_MEMORY,
    marks.CARD_CORES,
    marks.CARD_TYPE,
)


def sharing_of(labels: Mapping[str, str]) -> Sharing:
    """How a node with these labels shares its cards."""
    by, resource, pods, memory, cores, card = (labels.get(each, "") for each in _SHARING_LABELS)
    if not by:
        return Sharing(memory=_memory(labels))
    return Sharing(by, resource, _count(pods) or 1, _count(memory), _count(cores) or 100, card)


@dataclass
class Cards:
    """The devices of one node.

    Attributes:
        count: How many it has.
        broken: Those that it does not offer. Where the dump says only how many, they are the last.
        ids: The number of each card that HAMi or Volcano has named.
        vendor: The domain in the name of their resource.
    """

    count: int = 0
    model: str | None = None
    sharing: Sharing = field(default_factory=Sharing)
    broken: set[int] = field(default_factory=set)
    ids: dict[str, int] = field(default_factory=dict)
    vendor: str = "nvidia.com"


class _Registered(NamedTuple):
    id: str
    pods: int
    memory: int
    cores: int
    type: str
    healthy: bool


def read_cards(
    labels: Mapping[str, str],
    annotations: Tree,
    allocatable: Amounts,
    capacity: Amounts,
    named: tuple[str, ...],
) -> Cards:
    """The devices of a node. `named` are the resources that the user calls devices."""
    resources = [name for name in allocatable | capacity if is_device(name, named)]
    resources = [name for name in resources if allocatable.get(name) or capacity.get(name)]
    if "aws.amazon.com/neuron" in resources:  # the same devices have two names
        resources = [name for name in resources if name != "aws.amazon.com/neurondevice"]
    for name in resources:
        if allocatable.get(name, 0).denominator != 1:
            raise InputError(f"{name} is {float(allocatable[name]):g}; Kubernetes counts devices whole")
    for by, resource in (VOLCANO, VOLCANO_CARDS), (HAMI, NVIDIA):
        if resource in resources and (registered := _register(by, text(annotations, _REGISTERS[by]))):
            return _registered_cards(by, resource, registered, _model(labels, resources, False))
    sharing = _sharing(labels, allocatable, resources)

    def cards(offered: Amounts) -> int:
        shares = (
            Fraction(offered.get(each, 0), sharing.pods if each == sharing.resource else 1)
            for each in resources
        )
        return max(map(math.ceil, shares)) if sharing.by == VOLCANO else sum(map(math.ceil, shares))

    working, count = cards(allocatable), max(cards(capacity), cards(allocatable))
    model = _model(labels, resources, sharing.by == REPLICAS)
    return Cards(
        count,
        model,
        sharing,
        set(range(working, count)),
        vendor=min(resources, default=NVIDIA).partition("/")[0],
    )


def _sharing(labels: Mapping[str, str], allocatable: Amounts, resources: Collection[str]) -> Sharing:
    if VOLCANO_CARDS in resources:
        if not (count := _count(labels.get("nvidia.com/gpu.count", ""))):
            raise InputError(f"it has {VOLCANO_CARDS}, but no annotation {_REGISTERS[VOLCANO]}")
        pods, memory = (
            allocatable.get(each, 0) // count for each in (VOLCANO_CARDS, "volcano.sh/vgpu-memory")
        )
        return Sharing(VOLCANO, VOLCANO_CARDS, pods or 1, memory)
    stated = "nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu"
    replicas = max(_count(labels.get(each, "")) for each in stated)
    resource = next((each for each in (_RENAMED, NVIDIA) if each in resources), None)
    if replicas > 1 and resource:
        return Sharing(REPLICAS, resource, replicas, _memory(labels))
    return Sharing(memory=_memory(labels))


def _model(labels: Mapping[str, str], resources: list[str], replicated: bool) -> str | None:
    model = next((labels[label] for label in MODEL_LABELS if labels.get(label)), None)
    if model and (profile := labels.get("cloud.google.com/gke-gpu-partition-size")) and "MIG" not in model:
        model += f"-MIG-{profile}"
    if model and replicated and model == labels.get("cloud.google.com/gke-accelerator"):
        model += "-SHARED"
    if not model and len(resources) == 1 and re.search("fpga|xilinx", resources[0]):
        model = resources[0].partition("/")[2].removeprefix("fpga-")
    return model


def _register(by: str, annotation: str) -> list[_Registered]:
    """The cards that a node's annotation lists: as JSON, or with a colon after each and commas inside."""
    try:
        if annotation.startswith("["):
            return [
                _Registered(
                    text(each, "id"),
                    whole(each, "count") or 1,
                    whole(each, "devmem") or 0,
                    whole(each, "devcore") or 100,
                    text(each, "type"),
                    each.get("health") is True,
                )
                for each in entries({"cards": json.loads(annotation)}, "cards")
            ]
        rows = [each.split(",") for each in annotation.split(":") if each]
        if by == HAMI:
            return [_Registered(r[0], int(r[1]), int(r[2]), int(r[3]), r[4], r[6] == "true") for r in rows]
        return [_Registered(r[0], int(r[1]), int(r[2]), 100, r[3], r[4] == "true") for r in rows]
    except (ValueError, IndexError, RecursionError):
        raise InputError(f"the annotation {_REGISTERS[by]} lists no cards in a known form") from None


def _registered_cards(by: str, resource: str, cards: list[_Registered], model: str | None) -> Cards:
    """A node has one model, so cards that differ all count as the least of them."""
    least = min(cards, key=lambda each: each.memory)
    pods, cores = min(each.pods for each in cards), min(each.cores for each in cards)
    sharing = Sharing(by, resource, max(pods, 1), max(least.memory, 0), max(cores, 1), least.type)
    broken = {number for number, each in enumerate(cards) if not each.healthy}
    model = model or re.sub(r"[^\w.]+", "-", least.type) or None
    return Cards(len(cards), model, sharing, broken, {each.id: number for number, each in enumerate(cards)})


def _memory(labels: Mapping[str, str]) -> int:
    memory = _count(labels.get("nvidia.com/gpu.memory", ""))
    return memory // 2**20 if memory >= 2**20 else memory  # some releases wrote bytes


def _count(label: str) -> int:
    return int(label) if re.fullmatch("[0-9]{1,15}", label) else 0
