"""The order of a batch's requests, for people to read."""

from __future__ import annotations

import math
from collections.abc import Sequence

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.plan.refusals import empty_cluster, never_fits
from cosa_lattice.allocation.results import Decision, RankedClass, Ranking


def rank(cluster: Cluster, requests: Sequence[Request] = ()) -> Ranking:
    """The classes of requests on a cluster, with their heights and covers."""
    batch = Batch(cluster, requests)
    order = RequestOrder(batch)
    poset, empty = order.poset, empty_cluster(order)
    labels: dict[int, dict[str, None]] = {element: {} for element in poset.classes}
    for element, demand in zip(poset.class_of, order.universe, strict=True):
        labels[element][demand.example.label] = None
    reasons = {demand: never_fits(demand, empty) for demand in order.never_fit}
    names: dict[int, list[str]] = {element: [] for element in labels}
    never = []
    for request, options in zip(batch.requests, batch.options_of, strict=True):
        demands = (batch.class_of[option].demand for option in options)
        # A request with alternatives stands where its lowest does.
        if (demand := min(demands, key=lambda each: order.height(each) or math.inf)) in reasons:
            never.append(Decision(request, None, cause="never_fits", reason=reasons[demand]))
        else:
            names[poset.class_of[order.place[demand]]].append(request.name)
    position = {element: index for index, element in enumerate(sorted(labels, key=poset.height))}
    classes = tuple(
        RankedClass(
            tuple(labels[element]),
            poset.height(element),
            tuple(sorted(position[below] for below in poset.covers(element))),
            tuple(names[element]),
        )
        for element in position
    )
    lattice = poset.lattice()
    return Ranking(classes, tuple(never), order.exact, len(lattice.down_sets) if lattice else None)
