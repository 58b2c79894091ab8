"""The text of `nvidia-smi topo -m` as a topology: two GPUs are linked where NVLink joins them."""

from __future__ import annotations

import re
from itertools import combinations

from cosa_lattice.allocation.node.topology import Topology, from_links
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt

_UNDERLINING = re.compile(r"\x1b?\[[0-9;]{0,8}m")
_GPU = re.compile(r"GPU[0-9]{1,4}")
_CONNECTION = re.compile(r"X|NV[0-9]+|SYS|SOC|NODE|PHB|PXB|PIX")
_FIRST_ROW = re.compile(r"^[^\S\n]*+GPU0[^\S\n]++(?:X|NV[0-9]+|SYS|SOC|NODE|PHB|PXB|PIX)\b", re.M | re.I)


def is_matrix(text: str) -> bool:
    """Whether a text has the first row of nvidia-smi's matrix."""
    return bool(_FIRST_ROW.search(text))


def read_topology(text: str, file: str, remarks: Remarks) -> Topology:
    """The NVLinks of one whole output of `nvidia-smi topo -m`."""
    columns: list[str] = []
    rows: dict[str, tuple[list[str], Origin]] = {}
    for line, content in enumerate(_UNDERLINING.sub("", text).upper().split("\n"), 1):
        first, *rest = content.split() or [""]
        if not _GPU.fullmatch(first):
            continue
        if not columns and not (rest and _CONNECTION.fullmatch(rest[0])):
            columns = [word for word in (first, *rest) if _GPU.fullmatch(word)]
        elif first in rows or first not in columns:
            problem = f"{first} has a second row, or no column; give one whole output of nvidia-smi topo -m"
            raise InputError(problem, Origin(file, line))
        else:
            rows[first] = _cells(rest, len(columns), Origin(file, line)), Origin(file, line)
    if not columns or len(rows) != len(columns):
        problem = (
            f"expected the whole output of nvidia-smi topo -m, with a row for each of {len(columns)} GPUs"
        )
        raise InputError(problem, Origin(file, 1))
    links = _links([rows[gpu] for gpu in columns])
    remarks.note("In nvidia-smi's matrix only NVLink (NV#) counts as a link; PCIe paths do not.")
    if not links and len(columns) > 1:
        remarks.warn("no two GPUs share an NVLink, so no ARRAY or CLIQUE of 2 or more fits", Origin(file))
    return from_links(len(columns), links)


def _cells(words: list[str], gpus: int, origin: Origin) -> list[str]:
    for word in [*words, ""][:gpus]:
        if not _CONNECTION.fullmatch(word):
            raise InputError(
                f"expected {gpus} entries such as X, NV2 or SYS, and met {excerpt(word)}", origin
            )
    return words[:gpus]


def _links(rows: list[tuple[list[str], Origin]]) -> list[tuple[int, int]]:
    links = []
    for a, b in combinations(range(len(rows)), 2):
        there, back = rows[a][0][b], rows[b][0][a]
        if there.startswith("NV") != back.startswith("NV"):
            problem = f"GPU{a} to GPU{b} is {there}, and the way back is {back}; they must agree"
            raise InputError(problem, rows[b][1])
        if there.startswith("NV"):
            links.append((a, b))
    return links
