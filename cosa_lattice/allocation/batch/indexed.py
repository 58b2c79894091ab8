"""A cluster and its requests, counted: equal nodes, options and pieces are stated once, in integers."""

from __future__ import annotations

import itertools
import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.cutting import Cutter, common_divisor
from cosa_lattice.allocation.batch.disruption import NO_DISRUPTION, Disruption
from cosa_lattice.allocation.batch.eligibility import Mask, sets_of_each_node
from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.gangs import CountedGang, gangs_of
from cosa_lattice.allocation.batch.options import (
    Option,
    Resident,
    request_options,
    resident_options,
    residents_of,
)
from cosa_lattice.allocation.batch.pieces import (
    Assignment,
    Demand,
    NodeState,
    NodeType,
    Piece,
    PiecePlacement,
    RequestClass,
    charge,
)
from cosa_lattice.allocation.batch.plan_limits import Counted, Limit, plan_limits
from cosa_lattice.allocation.batch.queue_use import QueueUse
from cosa_lattice.allocation.batch.request import Request, demand_key, first_alike
from cosa_lattice.allocation.batch.roles import PairRule, Role, Roles
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.batch.validate import unknown_names, validate_batch
from cosa_lattice.allocation.node.device_state import Hardware
from cosa_lattice.allocation.time_limit import check_time, in_time
from cosa_lattice.errors import InputError, InputWarning

MOST_DISTINCT_REQUESTS = 20_000
MOST_PIECES_IN_A_REQUEST = 1_000_000


class Batch:
    """A cluster and its requests, in the form that every method works on.

    The *owners* are the `requests`, and then the `residents`. `options_of` has each owner's places in
    `options`, and `owner_of` and `class_of` lead back from an option. `states` has each node's state without
    the residents, and `empty_states` its state with nothing busy, running or cordoned. A device is `unit`
    share units, and `resource_units` has the amount of each resource that counts as 1. `demands` are those of
    the requests, and `unknown_names` has for each the words for a name in it that the cluster lacks, or None.
    """

    def __init__(
        self,
        cluster: Cluster,
        requests: Sequence[Request],
        side_constraints: Sequence[SideConstraint] = (),
        disruption: Disruption = NO_DISRUPTION,
        cutter: Cutter | None = None,
    ) -> None:
        """A `cutter` is one that is `shared` by batches whose nodes differ only in their busy devices."""
        alike = first_alike(requests)
        validate_batch(cluster, requests, [requests[first] for first in dict.fromkeys(alike)])
        self.cluster, self.requests, self.side_constraints = cluster, tuple(requests), tuple(side_constraints)
        self.disruption, self.residents = disruption, residents_of(cluster, disruption)
        self.queue_use = QueueUse(cluster, requests)
        lifted = {resident.work.name for resident in self.residents}
        fixed = [work for work in cluster.running if work.name not in lifted]
        usages, aside = cluster.usage(without=lifted), disruption.set_aside
        for placement in aside.placements if aside else ():
            usages[placement.node].take(placement)
        self.usages = list(usages.values())
        asked = [*requests, *(resident.work.asks for resident in self.residents)]
        alike += range(len(requests), len(asked))
        numbers: dict[Hashable, int] = {}
        keys = {o: numbers.setdefault(demand_key(asked[o]), len(numbers)) for o in dict.fromkeys(alike)}
        examples = list({key: asked[owner] for owner, key in keys.items()}.values())
        if len(examples) > MOST_DISTINCT_REQUESTS:
            _refuse_too_many(len({key for owner, key in keys.items() if owner < len(requests)}))
        held = [resident.work for resident in self.residents]
        self._cutter = cutter = cutter or Cutter(self.usages, examples, held)
        self.unit, self.resource_units, self.eligibility = (
            cutter.unit,
            cutter.resource_units,
            cutter.eligibility,
        )
        self.hardware = list(dict.fromkeys(cutter.hardware))
        barred = {request.name: aside.barred(request) for request in in_time(asked)} if aside else None
        self._roles = Roles(cluster.nodes, cutter.eligibility, asked, fixed, disruption.closed, barred)
        self.rules = self._roles.rules
        # Rules, reservations and side constraints can tell equal requests apart by name.
        by_name = aside or self.side_constraints or any(asked[owner].has_rules_on_work for owner in keys)
        self._form_classes(asked, [keys[first] for first in alike], range(len(asked)) if by_name else alike)
        self.pieces = cutter.pieces
        self.demands = list(dict.fromkeys(c.demand for c in self.classes if c.action == "start"))
        _refuse_too_many(len(self.demands))
        unknown = unknown_names(
            cluster, [demand.example for demand in self.demands], self._with_alternatives()
        )
        self.unknown_names = dict(zip(self.demands, unknown, strict=True))
        self._count_nodes()
        self._slice_sizes: dict[object, Fraction] = {}
        self.real_nodes = np.arange(len(self.states))
        """For each of `states`, its node of the cluster. They differ where devices are taken for nodes."""
        self.known_to_accept: dict[Hashable, Mask] = {}
        self._refuse_too_many_pieces()
        self._weigh_classes()
        self.gangs: dict[str, CountedGang] = gangs_of(self.classes, asked, fixed)

    def _with_alternatives(self) -> set[str]:
        return {c.demand.example.name for c in self.classes if c.siblings[-1].rank}

    def _form_classes(self, asked: Sequence[Request], keys: Sequence[int], firsts: Sequence[int]) -> None:
        """`firsts` has for each owner the first that is known to have the same classes."""
        self.classes: list[RequestClass] = []
        self.class_of: list[RequestClass] = []
        self.owner_of: list[int] = []
        self.options_of: list[range] = []
        self._examples: list[Option] = []
        alike: dict[object, list[RequestClass]] = {}
        of_first: dict[int, list[RequestClass]] = {}
        residents = [*[None] * len(self.requests), *self.residents]
        for owner, earliest in enumerate(firsts):
            if earliest == owner:
                request, resident = asked[owner], residents[owner]
                role = self._roles.of(request)
                whole = keys[owner], request.priority, role, self._class_key(request, resident)
                if (classes := alike.get(whole)) is None:
                    check_time()
                    classes = alike[whole] = self._new_classes(request, role, resident)
                of_first[owner] = classes
            first = len(self.class_of)
            for request_class in of_first[earliest]:
                request_class.members.append(len(self.class_of))
                self.class_of.append(request_class)
                self.owner_of.append(owner)
            self.options_of.append(range(first, len(self.class_of)))

    def _class_key(self, request: Request, resident: Resident | None) -> object:
        """What else tells apart requests, or residents, that ask for the same."""
        if resident:
            held = (
                self._cutter.held_key(resident.work),
                resident.evictable,
                resident.drained,
                resident.budgets,
            )
            return request.queue, request.member_of, self.queue_use.towards(request.name), held
        weights = tuple([each.weight_of(request) for each in self.side_constraints])
        return request.queue, request.member_of, self.queue_use.towards(request.name), weights

    def _new_classes(self, request: Request, role: Role, resident: Resident | None) -> list[RequestClass]:
        use, gang = self.queue_use, request.member_of.name if request.member_of else None
        options = (
            resident_options(resident, use, self.disruption) if resident else request_options(request, use)
        )
        siblings: list[RequestClass] = []
        stay = resident and self._cutter.held(resident.work, self._roles.of(request, stays=True))
        for option in options:
            unknown = option.action == "start" and request.queue not in (None, *use.queues)
            if stay and option.action == "stay":
                demand = stay
            else:
                demand = self._cutter.demand(option.request, role, unknown and request.queue)
            siblings.append(
                RequestClass(
                    len(self.classes), demand, request.priority, *option[1:], resident, gang, [], siblings
                )
            )
            self.classes.append(siblings[-1])
            self._examples.append(option)
        return siblings

    def _count_nodes(self) -> None:
        labels = sorted({piece.within for piece in self.pieces if piece.within})
        types: dict[object, NodeType] = {}
        self.states: list[NodeState] = []
        self.empty_states: list[NodeState] = []
        amounts, standing = self._cutter.amounts, self._standing_of_nodes()
        nodes = zip(self.usages, self._cutter.hardware, self.eligibility.sets_of_each_node(), strict=True)
        for number, (usage, hardware, node_sets) in enumerate(in_time(nodes)):
            node = usage.node
            seen = {label: node.labels[label] for label in labels if label in node.labels} if labels else {}
            if (key := (hardware, node_sets, *seen.items())) not in types:
                types[key] = NodeType(hardware, node_sets, seen)
            empty = now = types[key]
            if standing and any(own := standing[number]):
                barred, domains, residents = own
                if (empty, own) not in types:
                    types[empty, own] = replace(
                        empty, barred=barred, domains=domains, residents=dict(residents)
                    )
                now = types[empty, own]
            self.states.append(NodeState(now, hardware.state_of(usage), amounts(usage.resources)))
            self.empty_states.append(NodeState(empty, hardware.empty, amounts(node.resources)))
        self.node_types = list(dict.fromkeys(state.node_type for state in self.states))

    def _standing_of_nodes(
        self,
    ) -> list[tuple[frozenset[Role], tuple[int, ...], frozenset[tuple[Piece, int]]]]:
        """By node: the roles that it bars, its domains, and its residents' pieces. Empty if none has any."""
        bars = {
            p.role: np.any([n for _, n in p.role.bars], axis=0).tobytes() for p in self.pieces if p.role.bars
        }
        if not (bars or self.rules or self.residents):
            return []
        count = len(self.usages)
        barred = sets_of_each_node(bars) or [frozenset()] * count
        wide = dict.fromkeys(rule.domains for rule in self.rules if not rule.domains.are_nodes)
        domains = list(zip(*(each.of_node.tolist() for each in wide), strict=True)) or [()] * count
        held: defaultdict[int, Counter[Piece]] = defaultdict(Counter)
        for options in self.options_of[len(self.requests) :]:
            for piece, (node, _) in zip(
                self.class_of[options[0]].demand.pieces, self.home(options[0]), strict=True
            ):
                held[node][piece] += 1
        residents = [frozenset(held[node].items() if node in held else ()) for node in range(count)]
        return list(zip(barred, domains, residents, strict=True))

    def _refuse_too_many_pieces(self) -> None:
        """Refuses a request with too many pieces to place, unless counting shows that it can never fit."""
        if huge := [demand for demand in self.demands if demand.piece_count > MOST_PIECES_IN_A_REQUEST]:
            for demand in filter(FreeCapacity(self.empty_states).most, huge):
                request, limit = demand.example, f"{MOST_PIECES_IN_A_REQUEST:,}"
                raise InputError(
                    f"request {request.name} has more than {limit} pieces to place", request.origin
                )

    def _weigh_classes(self) -> None:
        """Makes `limits`, and from them `side_limits` and each class's `side_weights` in whole numbers."""
        counted = [
            Counted(o, c.resident, len(c.members)) for o, c in zip(self._examples, self.classes, strict=True)
        ]
        self.limits = list(plan_limits(counted, self.queue_use, self.disruption))
        for each in self.side_constraints:
            weights = {
                c: each.weight_of(o.request) for c, (o, resident, _) in enumerate(counted) if not resident
            }
            self.limits.append(Limit(each.name, {c: w for c, w in weights.items() if w}, each.limit))
        self.side_limits: list[int] = []
        for row, limit in enumerate(self.limits):
            unit = common_divisor(list(limit.weights.values())) or 1
            self.side_limits.append(limit.most // unit)
            for c, weight in limit.weights.items():
                self.classes[c].side_weights[row] = weight // unit

    def demand_of(self, request: Request) -> Demand:
        """A request that is not of the batch, cut into pieces."""
        return self._cutter.cut(request)

    def accepting(self, piece: Piece) -> Mask:
        """The nodes that accept a piece that starts, as `Piece.accepts` has it."""
        if (key := piece.reach) not in self.known_to_accept:
            nodes = np.logical_and.reduce([piece.eligible.mask, *(~barred for _, barred in piece.role.bars)])
            self.known_to_accept[key] = nodes[self.real_nodes]
        return self.known_to_accept[key]

    def home(self, option: int) -> list[PiecePlacement]:
        """Where the pieces of a resident are before the plan."""
        return self._cutter.home(self.residents[self.owner_of[option] - len(self.requests)].work)

    def name_of(self, option: int) -> str:
        """The name of the request or the running work that an option is for."""
        owner, count = self.owner_of[option], len(self.requests)
        return self.requests[owner].name if owner < count else self.residents[owner - count].work.name

    @cached_property
    def coupling_rules(self) -> list[PairRule]:
        """The rules that say more than `Piece.most_on` does, and so need rows of their own."""
        users = Counter(rule for p in self.pieces for rule in {*p.role.holds, *p.role.matches})
        alone = {rule for p in self.pieces if p.role.alone for rule in p.role.holds if rule in p.role.matches}
        held = {rule for piece in self.pieces for rule in piece.role.holds}
        return [
            rule
            for rule in self.rules
            if rule in held
            and not (rule.kind == "away" and rule in alone and users[rule] == 1 and rule.domains.are_nodes)
        ]

    @cached_property
    def symmetric(self) -> set[Hardware]:
        """The hardware on which no request can tell one free device from another."""
        needs = {piece.need for piece in self.pieces}
        return {h for h in in_time(self.hardware) if h.topology.is_full and not any(map(h.is_shaped, needs))}

    def size(self, piece: Piece) -> Fraction:
        """A piece's worth in devices. Where geometries disagree on a slice, the smallest counts."""
        if not piece.need.profile:
            return self.hardware[0].capacity(piece.need)
        if (key := (piece.need, piece.eligible)) not in self._slice_sizes:
            sizes = (
                t.hardware.capacity(piece.need) for t in self.node_types if piece.eligible in t.node_sets
            )
            self._slice_sizes[key] = min(filter(None, sizes), default=Fraction(0))
        return self._slice_sizes[key]

    def devices(self, demand: Demand) -> Fraction:
        """A demand's worth in devices."""
        return sum((self.size(piece) * count for piece, count in demand.counts.items()), Fraction(0))

    def served_by_class(self, assignment: Assignment) -> list[int]:
        """How many options of each class an assignment takes."""
        return list(map(Counter(itertools.compress(self.class_of, assignment)).__getitem__, self.classes))

    def side_left(self, assignment: Assignment) -> list[int]:
        """What an assignment leaves of each side constraint's limit."""
        left = list(self.side_limits)
        for c, served in zip(self.classes, self.served_by_class(assignment) if left else (), strict=False):
            charge(left, c.side_weights, served)
        return left


def quiet_batch(
    cluster: Cluster,
    requests: Sequence[Request],
    disruption: Disruption = NO_DISRUPTION,
    side_constraints: Sequence[SideConstraint] = (),
) -> Batch:
    """A batch of some requests that have been warned of already."""
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        return Batch(cluster, requests, side_constraints, disruption)


def _refuse_too_many(distinct: int) -> None:
    if distinct > MOST_DISTINCT_REQUESTS:
        raise InputError(
            f"the batch asks for {distinct:,} different things, and the limit is "
            f"{MOST_DISTINCT_REQUESTS:,}; round the amounts, or allocate it in parts"
        )
