"""The key under which a solve is stored: a hash of all that decides its result, and of nothing else."""

from __future__ import annotations

import hashlib
import json
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.sweeps.canonical import canonical

if TYPE_CHECKING:
    from cosa_lattice.scheduling.fusion.search.solves import MemberSolve

FORMAT = 1
"""The version of a stored solve's file."""
REVISION = 2
"""Raise this when the cost model changes or a proof is mended, so that no earlier solve is reused.

A test holds it against recorded fingerprints; docs/architecture.md says how to record them.
"""


def unnamed_accelerator(accelerator: Accelerator) -> Accelerator:
    """The accelerator without its name or its files' lines, which a stored reason would otherwise quote."""
    constraints = tuple(replace(each, origin=None) for each in accelerator.constraints)
    return replace(accelerator, name="design", constraints=constraints)


def unnamed_layer(workload: Workload) -> Workload:
    """One occurrence of the layer, without its name."""
    return replace(workload, name="layer", count=1)


def accelerator_digest(accelerator: Accelerator) -> str:
    """The hash of a design's priced hardware and its constraints. No solve depends on areas or the clock."""
    design = accelerator.priced
    levels = tuple(
        level if level.area_um2 is None else replace(level, area_um2=None) for level in design.levels
    )
    mac, vector = replace(design.mac, area_um2=None), design.vector and replace(design.vector, area_um2=None)
    return digest(
        canonical(replace(design, name="design", levels=levels, mac=mac, vector=vector, clock_hz=None))
    )


def layer_digest(workload: Workload, options: Options) -> str:
    """The hash of a layer's shape, and of the options that steer its search."""
    return digest(canonical([unnamed_layer(workload), replace(options, gap=options.target_gap)]))


def graph_digest(graph: Graph, options: Options, online_softmax: bool) -> str:
    """The hash of a network to fuse, and of the options that steer its search. It stands for a layer's."""
    return digest(canonical(["fused", graph, replace(options, gap=options.target_gap), online_softmax]))


def member_digest(solve: MemberSolve) -> str:
    """The hash of a member's mapspace, and of all that steers its search. It stands for a layer's."""
    space = solve.space
    mapspace = [unnamed_layer(space.workload), space.sizes, space.rules, space.widths, space.member]
    # Any time limit lifts the limit on branches. Its length decides nothing in a solve that is stored.
    search = [solve.price, solve.gap, solve.starts, solve.floor, solve.ties, solve.seconds < math.inf]
    return digest(canonical(["member", mapspace, search]))


def solve_key(accelerator: str, layer: str, revision: int) -> str:
    """The key of one solve, from the digests of its design and its layer, which many solves share."""
    return hashlib.sha256(f"{FORMAT} {revision} {accelerator} {layer}".encode()).hexdigest()


def digest(data: Any) -> str:
    """The SHA-256 hash of plain data as JSON."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()
