"""Exhaustive search over tiny clusters, straight from the definitions. It shares no search with ours."""

import itertools
import math
import random
from fractions import Fraction

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node import topology
from cosa_lattice.allocation.node.mig import Geometry, Profile
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.terms import Array, Clique, Group, Share, Singleton, Slice, Term

QUARTERS = Geometry((Profile("q", 1, (0, 1, 2)), Profile("h", 2, (0, 2)), Profile("w", 4, (0,))), slots=4)
MEDIA = Geometry(
    (
        *QUARTERS.profiles,
        Profile("m", 1, (0, 1, 2), excludes=("m",)),
        Profile("x", 1, (1, 3), excludes=("m", "h")),
    ),
    slots=4,
)
FREE = (Fraction(1), frozenset())
GONE = (Fraction(0), frozenset())
"""A device is its room for shares, and the slots that slices hold; with their profiles, if any excludes."""


class Evens(Term):
    """A kind of term that the package has never seen."""

    def placements(self, topology, free):
        return itertools.combinations([device for device in free if device % 2 == 0], self.size)


def state_of(cluster):
    """For each node: its devices, and its free CPUs."""
    state = []
    for node in cluster.nodes:
        devices = [GONE if device in node.busy else FREE for device in range(node.devices)]
        cpu = node.resources.get("cpu", 0)
        for held in (p for work in cluster.running for p in work.placements if p.node == node.name):
            cpu -= held.resources.get("cpu", 0)
            for device in held.devices:
                room, slots = devices[device]
                if held.profile:
                    devices[device] = room, slots | _taken(node, node.mig.profile(held.profile), held.offset)
                else:
                    devices[device] = room - (held.share or 1), slots
        state.append((tuple(devices), cpu))
    return tuple(state)


def _taken(node, profile, offset):
    named = [profile] if any(each.excludes for each in node.mig.profiles) else []
    return frozenset([*range(offset, offset + profile.size), *named])


def _is_excluded(profile, slots):
    others = (each for each in slots if isinstance(each, Profile))
    return any(other.name in profile.excludes or profile.name in other.excludes for other in others)


def _has_shape(term, graph, chosen):
    if isinstance(term, Array):
        orders = itertools.permutations(chosen)
        return any(all(graph.linked(*pair) for pair in itertools.pairwise(path)) for path in orders)
    if isinstance(term, Clique):
        return all(graph.linked(*pair) for pair in itertools.combinations(chosen, 2))
    return not isinstance(term, Evens) or all(device % 2 == 0 for device in chosen)


def devices_after(node, devices, term):
    if term is None:
        yield devices
    elif term.models and node.model not in term.models:
        return
    elif isinstance(term, Share):
        for index, (room, slots) in enumerate(devices):
            if room >= term.fraction and not slots:
                yield (*devices[:index], (room - term.fraction, slots), *devices[index + 1 :])
    elif isinstance(term, Slice):
        profile = node.mig and node.mig.profile(term.profile)
        for index, (room, slots) in enumerate(devices):
            for offset in profile.offsets if profile else ():
                wanted = _taken(node, profile, offset)
                if room == 1 and not (wanted - {profile}) & slots and not _is_excluded(profile, slots):
                    yield (*devices[:index], (room, slots | wanted), *devices[index + 1 :])
    else:
        for chosen in itertools.combinations(
            [i for i, device in enumerate(devices) if device == FREE], term.size
        ):
            if _has_shape(term, node.graph, chosen):
                yield tuple(GONE if index in chosen else device for index, device in enumerate(devices))


def states_after(nodes, state, request):
    """Every state in which serving `request` can leave the cluster. A test's own request `avoids` a node."""
    terms = []
    for term in request.need or [None]:
        terms += [Group(1, models=term.models)] * term.size if isinstance(term, Singleton) else [term]
    steps = [(term, 0 if index else request.resources.get("cpu", 0)) for index, term in enumerate(terms)]
    found = set()
    for value in {node.labels.get(request.within) for node in nodes}:
        states = {state} if value is not None or not request.within else set()
        for term, cpu in steps * request.gang:
            states = {
                (*now[:index], (devices, now[index][1] - cpu), *now[index + 1 :])
                for now in states
                for index, node in enumerate(nodes)
                if now[index][1] >= cpu and node.labels.get(request.within) == value
                if node.name != getattr(request, "avoids", None)
                for devices in devices_after(node, now[index][0], term)
            }
        found |= states
    return found


class TooManyStates(Exception):
    pass


def servable_sets(cluster, requests, most_states=math.inf):
    """Each set of requests that can be served together, with the states that it can leave."""
    sets = {(): {state_of(cluster)}}
    for index, request in enumerate(requests):
        for served, states in list(sets.items()):
            for state in states:
                if after := states_after(cluster.nodes, state, request):
                    sets.setdefault((*served, index), set()).update(after)
                if (most_states := most_states - len(after)) < 0:
                    raise TooManyStates
    return sets


def capacity(request):
    def one(term):
        if isinstance(term, Slice):
            profile = MEDIA.profile(term.profile)
            return Fraction(profile.size if profile else 0, 4)
        return term.fraction if isinstance(term, Share) else term.size

    return request.gang * sum(map(one, request.need))


def score(policy, requests, heights, served):
    """The policy's goals in strict order, and the total of its first goal."""
    worth = {"count": [1] * len(requests), "height": heights, "devices": [capacity(r) for r in requests]}
    goals = [
        sum(worth[name][index] for index in served if requests[index].priority == priority)
        for priority in sorted({request.priority for request in requests}, reverse=True)
        for name in ([policy, "count"] if policy == "devices" else [policy])
    ]
    goals.append(sum(worth["count" if policy == "height" else "height"][index] for index in served))
    return goals, sum(worth[policy][index] for index in served)


def judge(plan, sets, beats_fifo=True):
    """The score of a plan, which must serve one of `sets`, and the best score among them."""
    requests = [decision.request for decision in plan.requests]
    heights = [decision.height or 0 for decision in plan.requests]
    if plan.policy == "height" and beats_fifo:
        top = max(request.priority for request in requests)
        tops = {index for index, request in enumerate(requests) if request.priority == top}
        least = sum(bool(plan.fifo_placements[index]) for index in tops)
        sets = [served for served in sets if len(tops.intersection(served)) >= least]
    served = tuple(index for index, decision in enumerate(plan.requests) if decision.served)
    assert served in sets
    return score(plan.policy, requests, heights, served), max(
        score(plan.policy, requests, heights, s) for s in sets
    )


def random_case(seed, most_devices=4, most_requests=5):
    chance = random.Random(seed)
    nodes, running = [], []
    for number in range(chance.randint(1, 3)):
        size = chance.randint(0 if number else 2, most_devices if number < 2 else 2)
        links = [pair for pair in itertools.combinations(range(size), 2) if chance.random() < 0.5]
        graph = chance.choice(
            [topology.ring(size), topology.chain(size), None, topology.from_links(size, links)]
        )
        model = "ab"[number % 2]
        busy = [device for device in range(1, size) if chance.random() < 0.15]
        labels = {"rack": chance.choice("xy")} if not number or chance.random() < 0.8 else {}
        mig = QUARTERS if not number or chance.random() < 0.3 else None
        nodes.append(Node(f"n{number}", size, model, graph, busy, {"cpu": chance.randint(2, 7)}, labels, mig))
        if size and chance.random() < 0.35:
            part = (
                {"profile": "q", "offset": 1} if mig and chance.random() < 0.5 else {"share": Fraction(2, 5)}
            )
            running.append(Work(f"w{number}", (Placement(f"n{number}", (0,), resources={"cpu": 1}, **part),)))
    models = sorted({node.model for node in nodes})
    priorities = chance.choice([[0], [0], [0, 1], [0, 1, 2]])
    requests = [
        Request(
            f"r{number}",
            tuple(_random_term(chance, models) for _ in range(chance.choice([0, 1, 1, 1, 1, 1, 2]))),
            {"cpu": chance.choice([0, 0, 1, 2, Fraction(5, 2)])},
            priority=chance.choice(priorities),
            gang=chance.choice([1, 1, 1, 1, 2]),
            within=chance.choice([None, None, None, "rack"]),
        )
        for number in range(chance.randint(2, most_requests))
    ]
    return Cluster(nodes, running), requests


def _random_term(chance, known):
    models = (chance.choice(known),) if chance.random() < 0.2 else ()
    kind = chance.choice([Group, Array, Array, Clique, Singleton, Share, Share, Slice, Evens])
    if kind is Share:
        return Share(Fraction(chance.choice([2, 3, 5, 6, 7, 10]), 10), models=models)
    if kind is Slice:
        return Slice(chance.choice("qqhhw"), models=models)
    return kind(chance.choice([1, 2, 2, 3]), models=models)
