"""Checks a plan against the meanings of its rules, device by device."""

import itertools
from dataclasses import replace

from allocation_oracle import devices_after
from rules_meanings import Piece
from rules_oracle import Choice, by_piece, devices_of, needs_of, resources_left, steps_of

from cosa_lattice import Work
from cosa_lattice.allocation.node.terms import Array, Share, Slice


def legal_choice(oracle, plan):
    """The choice that a plan makes. It raises `AssertionError` if the plan or its state is not legal."""
    assert [decision.request for decision in plan.requests] == oracle.requests
    assert list(plan.failed) == oracle.failed
    stopped = [*(move.work for move in plan.moves), *plan.evictions]
    assert all(work in oracle.running for work in stopped), "it stops work that does not run"
    assert len({work.name for work in stopped}) == len(stopped), "it stops some work twice"
    served = [decision.placements for decision in plan.requests]
    moved, evicted = {move.name: move.placements for move in plan.moves}, [w.name for w in plan.evictions]
    choice = legal_placements(oracle, served, moved, evicted)
    _check_states(oracle, plan, moved, evicted)
    return choice


def legal_placements(oracle, served, moved=None, evicted=()):
    """The same, from each request's placements in order, each moved work's by name, and the evicted names."""
    starts = [(request, given) for request, given in zip(oracle.requests, served, strict=True) if given]
    starts += [(oracle.asks[name], given) for name, given in (moved or {}).items()]
    needs = {request.name: _need_given(oracle, request, given) for request, given in starts}
    choice = Choice(
        {name: each for name, each in needs.items() if name not in oracle.asks},
        {name: each for name, each in needs.items() if name in oracle.asks},
        frozenset(evicted),
    )
    faults, works = list(oracle.choice_faults(choice)), oracle.staying(choice)
    staying, started = oracle.pieces(works), []
    for request, given in starts:
        need = needs[request.name]
        for placement, (_, _, term, amounts) in zip(by_piece(need, given), steps_of(need), strict=True):
            node = oracle.nodes[placement.node]
            before = devices_of(node, works)
            works = [*works, Work(request.name, [placement])]
            if devices_of(node, works) not in devices_after(node, before, term):
                faults.append(f"{request.name} takes devices of {node.name} that are not free")
            if any(resources_left(node, works)[name] < 0 for name in amounts):
                faults.append(f"{request.name} takes more of {node.name} than is left")
            faults += oracle.piece_faults(Piece(request, node), staying + started)
            started.append(Piece(request, node))
    faults = faults or list(oracle.whole_faults(staying, started))
    assert not faults, faults
    return choice


def _need_given(oracle, request, given):
    """Of the needs that the placements match, as GROUP(2) and SINGLETON(2) may, that of fewest pieces."""
    for each in sorted(needs_of(request), key=lambda each: len(steps_of(each))):
        steps, pieces = steps_of(each), by_piece(each, given)
        if len(steps) == len(pieces) and all(
            (held.part, held.term, held.resources) == (part, place, amounts)
            and _is_of_its_kind(oracle.nodes[held.node], held, term)
            for held, (part, place, term, amounts) in zip(pieces, steps, strict=True)
        ):
            return each
    raise AssertionError(f"{request.name} is not given what it asks for: {given}")


def _is_of_its_kind(node, held, term):
    share = term.fraction if isinstance(term, Share) else None
    profile = term.profile if isinstance(term, Slice) else None
    size = 0 if term is None else 1 if share or profile else term.size
    if (held.share, held.profile, len(held.devices), len(set(held.devices))) != (share, profile, size, size):
        return False
    if isinstance(term, Array) and not all(
        node.graph.linked(*two) for two in itertools.pairwise(held.devices)
    ):
        return False
    empty = replace(node, busy=())
    return devices_of(empty, [Work("it", [held])]) in devices_after(empty, devices_of(empty, []), term)


def _check_states(oracle, plan, moved, evicted):
    given = oracle.case.cluster
    for cluster in (plan.cluster, plan.state):
        assert list(cluster.nodes) == list(oracle.nodes.values())
        assert (cluster.queues, cluster.budgets) == (given.queues, given.budgets)
    assert list(plan.cluster.running) == oracle.running
    expected = {
        work.name: (moved.get(work.name, work.placements), work.request, work.pinned)
        for work in oracle.running
        if work.name not in evicted
    }
    expected |= {each.name: (each.placements, each.request, False) for each in plan.requests if each.served}
    assert {
        work.name: (work.placements, work.request, work.pinned) for work in plan.state.running
    } == expected
