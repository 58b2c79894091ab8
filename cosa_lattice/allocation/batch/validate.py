"""Checks that a batch makes sense on a cluster, and finds the names that the cluster does not know."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence

from cosa_lattice.allocation.batch.cluster import Cluster, check_unique, suggestion
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.slips import slips
from cosa_lattice.allocation.node.mig_cards import why_no_card
from cosa_lattice.allocation.node.terms import Need, Slice, UndefinedTerm
from cosa_lattice.errors import InputError, InputWarning

MOST_HINTS = 20
"""Unknown names that get a warning of their own and a near match, which is slow to find."""


def validate_batch(cluster: Cluster, requests: Sequence[Request], distinct: Sequence[Request] = ()) -> None:
    """Refuses duplicate names and undefined terms, and warns of slips and of devices that cannot serve.

    `distinct` are the requests without some that differ from an earlier one only in name and times.
    """
    distinct = distinct or requests
    check_unique(requests, "request")
    running = {work.name for work in cluster.running}
    for request in requests if running else ():
        if request.name in running:
            raise _error(request, "has the name of running work; release that work, or rename the request")
    for request in distinct:
        for term in _terms(request):
            if isinstance(term, UndefinedTerm):
                raise _error(request, f"names unknown term {term.name}; define it before reading the state")
    busy = {(node.name, device) for node in (cluster.nodes if running else ()) for device in node.busy}
    held = [
        f"{work.name} holds device {device} of {placement.node}"
        for work in cluster.running
        for placement in work.placements
        for device in placement.devices
        if (placement.node, device) in busy
    ]
    if held:
        more = f", and there are {len(held) - 1:,} more such" if len(held) > 1 else ""
        _warn(f"{held[0]}, which is busy{more}; such a device is taken to be broken, and stays out of use")
    if any(isinstance(term, Slice) for request in distinct for term in _terms(request)):
        _warn_of_unsliced_cards(cluster)
    for text in slips(cluster, distinct):
        _warn(text)


def _terms(request: Request) -> Need:
    return sum(request.any_of, request.need)


def _warn_of_unsliced_cards(cluster: Cluster) -> None:
    models = {node.model for node in cluster.nodes if node.model and node.devices and not node.mig}
    for model in sorted(filter(why_no_card, models))[:MOST_HINTS]:
        _warn(f"model {model} serves no slice: {why_no_card(model)}; if it has MIG, give its nodes `mig`")


def unknown_names(
    cluster: Cluster, requests: Sequence[Request], spared: Collection[str] = ()
) -> list[str | None]:
    """For each request, a model, label, queue or MIG profile that the cluster lacks, in words; or None.

    Such a request can never fit, and costs no other its place. It may be a slip, so it is warned of,
    unless the request is `spared` because it has other alternatives.
    """
    models = {node.model.casefold(): node.model for node in cluster.nodes if node.model}
    geometries = {id(node.mig): node.mig for node in cluster.nodes if node.mig}.values()
    known: dict[str, Collection[str]] = {
        "model": models.values(),
        "label": {label for node in cluster.nodes for label in node.labels},
        "queue": [queue.name for queue in cluster.queues],
        "MIG profile": {profile.name.lower() for geometry in geometries for profile in geometry.profiles},
    }
    warned: set[tuple[str, str]] = set()
    worded: dict[tuple[str, str], str] = {}
    unused: set[str] = set()

    def words(kind: str, name: str) -> str:
        hint = f"; {suggestion(name, known[kind])}" if len(warned) < MOST_HINTS else ""
        return f"{'the cluster has no' if kind == 'queue' else 'no node has the'} {kind} {name}{hint}"

    def first_unknown(request: Request) -> tuple[str, str] | None:
        if request.queue and request.queue not in known["queue"]:
            return "queue", request.queue
        if request.within and request.within not in known["label"]:
            return "label", request.within
        for term in request.need:
            absent = [model for model in term.models if model.casefold() not in models]
            if absent and len(absent) == len(term.models):
                return "model", absent[0]
            unused.update(absent)
            if isinstance(term, Slice) and term.profile not in known["MIG profile"]:
                return "MIG profile", term.profile
        return None

    found: list[str | None] = []
    for request in requests:
        unknown = first_unknown(request)
        if unknown and unknown not in worded:
            worded[unknown] = words(*unknown)
        found.append(unknown and worded[unknown])
        if unknown and request.name not in spared and unknown not in warned and len(warned) < MOST_HINTS:
            warned.add(unknown)
            _warn(str(_error(request, f"is refused: {found[-1]}")))
    if unused:
        _warn(
            f"no node has model {', '.join(sorted(unused))}; requests use the other models that they accept"
        )
    return found


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def _error(request: Request, message: str) -> InputError:
    return InputError(f"request {request.name} {message}", request.origin)
