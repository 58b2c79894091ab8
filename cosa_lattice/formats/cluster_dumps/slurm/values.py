"""The values that Slurm spells alike in text and in JSON: host lists, sizes, TRES and GRES."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from fractions import Fraction

from cosa_lattice import limits
from cosa_lattice.allocation.batch.host_lists import host_names, host_patterns
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.slurm.records import (
    CPU,
    GPU,
    MEMORY,
    SHARED,
    Amounts,
    Defaults,
    Holding,
)
from cosa_lattice.formats.common.spelling import excerpt

MEBIBYTE = 2**20
UNSET = ("", "(null)", "N/A", "n/a", "None", "*", "UNLIMITED", "Unknown")
EXCLUSIVE = {"TRUE": "exclusive", "NODE": "exclusive", "USER": "user", "MCS": "mcs", "TOPO": "topo"}
"""A job's `sharing`, by its Exclusive."""

_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?)([KMGTP]?)", re.I)
_RANGE = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10})(?::([1-9][0-9]{0,9}))?)?")
_GRES_ENTRY = re.compile(r"([^,()]++)((?:\([^()]*+\))*+)")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_NOT_GRES = ("cpu", "mem", "node", "billing", "energy", "license", "bb", "fs", "vmem", "pages")


def without_controls(text: str) -> str:
    """A text with a stand-in for each control character, which no state could hold. Spaces stay."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def hosts(text: str) -> list[str]:
    """The names in a host list."""
    if not text:
        return []
    if not (patterns := host_patterns(text)):
        raise InputError(f"{excerpt(text)} is no host list")
    return host_names(patterns)


def names(text: str) -> list[str]:
    """The names in a list with commas."""
    return [name for name in text.split(",") if name not in UNSET]


def size(text: str, unit: int = 1) -> int:
    """A number with a binary suffix such as `G`, or without one in `unit`. It is 0 if it is not set."""
    if text in UNSET:
        return 0
    if not (found := _SIZE.fullmatch(text)):
        raise InputError(f"{excerpt(text)} is no number")
    scale = 1024 ** ("KMGTP".index(found[2].upper()) + 1) if found[2] else unit
    return math.ceil(Fraction(found[1]) * scale) if "." in text else int(found[1]) * scale


def numbers(text: str) -> list[int]:
    """The numbers in a list of ranges, such as `0-3,8,10-20:5`."""
    found: list[int] = []
    for part in names(text):
        if not (ends := _RANGE.fullmatch(part)):
            raise InputError(f"{excerpt(text)} is no list of ranges")
        each = range(int(ends[1]), int(ends[2] or ends[1]) + 1, int(ends[3] or 1))
        limits.check(len(found) + len(each), limits.REQUESTS, "numbers in a list")
        found += each
    return found


def tres(text: str) -> Amounts:
    """The CPUs, memory, nodes and generic resources in a list such as `cpu=4,mem=8G,gres/gpu=2`."""
    amounts = {}
    for name, _, value in (part.partition("=") for part in names(text)):
        if name == "mem":
            amounts[MEMORY] = size(value, MEBIBYTE)
        elif name in (CPU, "node") or name.startswith("gres/"):
            amounts[name] = size(value)
    return amounts


def gres(text: str, consumed: bool = True) -> Amounts:
    """The generic resources in a list such as `gpu:a100:2(S:0),nic:1`, or else those marked no_consume."""
    amounts: Amounts = {}
    for (name, *kinds), count, _ in _entries(text):
        if ("no_consume" not in kinds) == consumed:
            kind = ":".join(each for each in kinds if each not in ("no_consume", ""))
            for key in {f"gres/{name}", f"gres/{name}:{kind}".removesuffix(":")}:
                amounts[key] = amounts.get(key, 0) + count
    return amounts


def gres_held(text: str) -> Holding:
    """The generic resources in use, with the numbers of the GPUs where `(IDX:0-1)` gives them."""
    devices: list[int] = []
    for (name, *_), _, details in _entries(text):
        if f"gres/{name}" not in (GPU, *SHARED):
            continue
        if found := re.search(r"IDX:([^)]*)", details):
            devices += numbers(found[1])
        else:  # the shards in use on each GPU, as in (0/4,3/4)
            devices += [index for index, used in enumerate(re.findall("([0-9]+)/", details)) if used != "0"]
    amounts = {name: count for name, count in gres(text).items() if count}
    return Holding(amounts, tuple(sorted(set(devices))), knows_gres=True)


def _entries(text: str) -> Iterator[tuple[list[str], int, str]]:
    """The name and type, the count, and what stands in parentheses."""
    for spec, details in _GRES_ENTRY.findall(text.replace(":(null)", "").replace("(null)", "")):
        if spec in UNSET or re.split("[:=/]", spec)[0] in _NOT_GRES:
            continue
        parts = re.split("[:=]", re.sub("^gres[:/]", "", spec.strip()))
        if counted := re.search(r"CNT:([^)]*)", details):
            yield parts, size(counted[1]), details
        elif len(parts) > 1 and _SIZE.fullmatch(parts[-1]):
            yield parts[:-1], size(parts[-1]), details
        elif "IDX:" in details:  # before 20.02, a job's details had no count
            yield parts, len(numbers(details.partition("IDX:")[2].partition(")")[0])), details
        else:
            yield parts, 1, details


def memory_per_gpu(text: str, is_default: bool = False) -> int:
    """The bytes in a job's MemPerTres, if they are its own; or else if they are from DefMemPerGPU.

    Slurm spells the first as `gres/gpu:500` or `gres:gpu:500`, and the second as `gpu:500`.
    """
    return gres(text).get(GPU, 0) * MEBIBYTE if text.startswith("gpu") == is_default else 0


def defaults(job_defaults: str, per_node: int, per_cpu: int) -> Defaults:
    """A JobDefaults such as `DefCpuPerGPU=4,DefMemPerGPU=500`, with the default MiB per node and per CPU."""
    given = {name.lower(): value for name, _, value in (each.partition("=") for each in names(job_defaults))}
    cpus, memory = size(given.get("defcpupergpu", "")), size(given.get("defmempergpu", ""), MEBIBYTE)
    return Defaults(cpus, memory, (per_node * MEBIBYTE, per_cpu * MEBIBYTE))


def threads(per_core: int, cpus: int, cores: int) -> int:
    """How many of a node's CPUs make a core. A site may count each core as one CPU, whatever its threads."""
    return max(1, min(per_core, cpus // cores) if cores else per_core)


def sharing(word: str) -> str:
    """A job's `sharing`, from its OverSubscribe in text or its `shared` in JSON."""
    word = word.lower()
    return "exclusive" if word in ("no", "none") else word if word in ("user", "mcs", "topo") else ""
