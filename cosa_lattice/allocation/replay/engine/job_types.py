"""A trace, counted: equal jobs are one type, which is cut into pieces once for the whole replay."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.cutting import Cutter
from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.pieces import Demand, NodeState, NodeType, Piece, PiecePlacement
from cosa_lattice.allocation.batch.queue_use import QueueUse
from cosa_lattice.allocation.batch.queues import Queue
from cosa_lattice.allocation.batch.request import Request, demand_key
from cosa_lattice.allocation.batch.roles import Domains, Role, Roles
from cosa_lattice.allocation.batch.selector import conditions_of
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.node.terms import UndefinedTerm
from cosa_lattice.allocation.replay.trace import Trace

Charges = Mapping[int, Quantity]
"""What work takes of the queues' limits and quotas, by their rows. Zeros are left out."""

WHOLE, ROOM, LARGEST_SHARE = -3, -2, -1
"""The places, after the resources, in a vector of what a node has free or a piece needs: whole devices,
capacity in devices, and the most of one device. All but the last add up over pieces."""
ROUNDED_DOWN = 1 - 1e-12
"""Vectors are floats, and only rule nodes out. So needs are made a little small, and integers decide."""


@dataclass(frozen=True, eq=False)
class Alternative:
    """One need of a job. Its pieces lie in one domain of `within`, and in different domains of `apart`."""

    rank: int
    """Its place in `any_of`."""
    demand: Demand
    within: Domains | None
    apart: Domains | None
    charges: Charges
    devices: float


@dataclass(frozen=True, eq=False)
class JobType:
    """Jobs that differ only in their names and times."""

    example: Request
    alternatives: tuple[Alternative, ...]
    may_start: bool
    """False if it is blocked, or names an unknown queue or term."""
    role: Role
    running_role: Role
    has_quota: bool
    gang_domains: Domains | None
    """The domains of the label that its named gang is held within."""


@dataclass(frozen=True, slots=True)
class Holding:
    """What a job holds while it runs. `alternative` is None for work that was running at the start."""

    alternative: Alternative | None
    pieces: Sequence[Piece]
    places: Sequence[PiecePlacement]
    charges: Charges


class JobTypes:
    """The types of a trace's jobs, and the units in which they and the nodes are counted.

    Jobs are numbered as in a log: the requests, and then the running work. `bare` has each node's state with
    nothing running. `amounts` has each limit of a queue, and from `first_quota` on each quota.
    """

    def __init__(self, trace: Trace) -> None:
        cluster = trace.cluster
        self.nodes, bare = cluster.nodes, replace(cluster, running=())
        self.requests = [*(job.request for job in trace.jobs), *(work.asks for work in cluster.running)]
        alike: dict[Hashable, Request] = {}
        selected = _selected_labels(self.requests, cluster.queues)
        example_of = [alike.setdefault(_type_key(request, selected), request) for request in self.requests]
        examples, usages = list(alike.values()), list(bare.usage().values())
        self._cutter = cutter = Cutter(usages, examples, cluster.running)
        self._roles = Roles(
            self.nodes, cutter.eligibility, list(map(_shared_rules, examples)), (), frozenset()
        )
        self._use, self.rules = QueueUse(bare, examples), self._roles.rules
        limits = [(queue.name, key, most) for queue in cluster.queues for key, most in queue.limit.items()]
        quotas = [(queue.name, key, most) for queue in cluster.queues for key, most in queue.quota.items()]
        self._rows, self.first_quota = [*limits, *quotas], len(limits)
        self.amounts = [most for _, _, most in self._rows]
        self._hardware = list(dict.fromkeys(cutter.hardware))
        self._vectors: dict[Piece, Floats] = {}
        self._accepting: dict[Hashable, Mask] = {}
        types = {example.name: self._new_type(example) for example in examples}
        self.all, self.of = list(types.values()), [types[example.name] for example in example_of]
        node_types: dict[object, NodeType] = {}
        self.bare = [
            NodeState(
                node_types.setdefault((hardware, sets), NodeType(hardware, sets, {})),
                hardware.state_of(usage),
                cutter.amounts(usage.resources),
            )
            for usage, hardware, sets in zip(
                usages, cutter.hardware, cutter.eligibility.sets_of_each_node(), strict=True
            )
        ]

    def _new_type(self, example: Request) -> JobType:
        role, gang_label = self._roles.of(example), example.member_of and example.member_of.within
        needs = example.alternatives
        is_undefined = any(isinstance(term, UndefinedTerm) for each in needs for term in each.need)
        needs = () if is_undefined else needs
        return JobType(
            example,
            tuple(self._alternative(rank, each, role) for rank, each in enumerate(needs)),
            bool(needs) and example.queue in (None, *self._use.queues) and not example.blocked,
            role,
            self._roles.of(example, stays=True),
            self._use.has_quota(example),
            self._roles.domains_of(gang_label) if gang_label else None,
        )

    def _alternative(self, rank: int, request: Request, role: Role) -> Alternative:
        demand = self._cutter.cut(request, role)
        apart = request.apart if demand.piece_count > 1 and not _is_apart_from_copies(request) else None
        return Alternative(
            rank,
            demand,
            self._roles.domains_of(request.within) if request.within else None,
            self._roles.domains_of(apart) if apart else None,
            self._charges(request, self._use.asked_by(request)) if self._rows else {},
            sum(float(self.vector(piece)[ROOM]) * count for piece, count in demand.counts.items()),
        )

    def _charges(self, example: Request, use: Mapping[str, Quantity]) -> Charges:
        towards = self._use.towards(example.name)
        return {
            row: use[key]
            for row, (queue, key, _) in enumerate(self._rows)
            if use.get(key) and (queue in towards if row < self.first_quota else queue == example.queue)
        }

    def held_at_start(self, job: int, work: Work) -> Holding:
        """What a job holds that was running at the start."""
        job_type = self.of[job]
        pieces = self._cutter.held(work, job_type.running_role).pieces
        charges = self._charges(job_type.example, self._use.held_by(work))
        return Holding(None, pieces, self._cutter.home(work), charges)

    def queues_with(self, amounts: Sequence[Quantity]) -> tuple[Queue, ...]:
        """The cluster's queues, with other `amounts` for their limits and quotas."""
        limits: dict[str, dict[str, Quantity]] = {name: {} for name in self._use.queues}
        quotas: dict[str, dict[str, Quantity]] = {name: {} for name in self._use.queues}
        for row, ((name, key, _), amount) in enumerate(zip(self._rows, amounts, strict=True)):
            (limits if row < self.first_quota else quotas)[name][key] = max(amount, 0)
        return tuple(
            replace(q, limit=limits[name], quota=quotas[name]) for name, q in self._use.queues.items()
        )

    def queues_past_quota(self, left: Sequence[Quantity]) -> set[str]:
        """The queues that borrow, where so much is `left` of the `amounts`."""
        return {self._rows[row][0] for row in range(self.first_quota, len(left)) if left[row] < 0}

    def vector(self, piece: Piece) -> Floats:
        """The least that a piece needs of a node."""
        if piece not in self._vectors:
            need = piece.need
            room = float(min(filter(None, (each.capacity(need) for each in self._hardware)), default=0))
            amounts = (*piece.resources, need.size, room, 0 if need.profile else min(room, 1))
            self._vectors[piece] = np.array(amounts, dtype=float) * ROUNDED_DOWN
        return self._vectors[piece]

    def accepting(self, piece: Piece) -> Mask:
        """The nodes on which a piece may start, whatever runs."""
        if (key := piece.reach) not in self._accepting:
            barred = (~nodes for _, nodes in piece.role.bars)
            self._accepting[key] = np.logical_and.reduce([piece.eligible.mask, *barred])
        return self._accepting[key]

    @cached_property
    def racks(self) -> list[Domains]:
        """The domains of each label that some job is held within."""
        of_needs = (each.within for job_type in self.all for each in job_type.alternatives)
        found = dict.fromkeys([*of_needs, *(job_type.gang_domains for job_type in self.all)])
        return [each for each in found if each and not each.are_nodes]


def free_vector(state: NodeState) -> tuple[float, ...]:
    """What a node has free."""
    hardware, devices = state.node_type.hardware, state.devices
    if not devices:
        return *state.resources, 0, 0, 0
    unit = hardware.unit
    room = sum(devices) / unit if not hardware.mig or min(devices) >= 0 else float(hardware.room(devices))
    return *state.resources, devices.count(unit), room, max(0, *devices) / unit


def _type_key(request: Request, selected: Collection[str]) -> Hashable:
    # The name of a gang tells its members from no others: when they may start is settled before they wait.
    gang_label = request.member_of and request.member_of.within
    labels = frozenset(each for each in request.labels.items() if each[0] in selected)
    return demand_key(request), request.priority, request.queue, gang_label, labels


def _selected_labels(requests: Sequence[Request], queues: Sequence[Queue]) -> set[str]:
    """The labels of work that some rule or queue tests."""
    selectors = {queue.labels for queue in queues if queue.labels is not None}
    for request in requests:
        selectors.update(each.labels for each in (*request.near, *request.away_from))
        selectors.update(each.labels for each in request.spread)
    return {condition.label for each in selectors for condition in conditions_of(each)}


def _is_apart_from_copies(request: Request) -> bool:
    return bool(request.copy_of) and request.gang == 1


def _shared_rules(request: Request) -> Request:
    """A request without its rules about itself and its gang, of which a trace may have thousands."""
    apart = request.apart if _is_apart_from_copies(request) else None
    if (request.apart, request.member_of) == (apart, None):
        return request
    return replace(request, apart=apart, member_of=None)
