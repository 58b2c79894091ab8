"""Checks that a batch makes sense on a cluster."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from cosa_lattice.allocation.batch.cluster import Cluster, check_unique, suggestion
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.mig import GEOMETRIES
from cosa_lattice.allocation.node.terms import Slice, UndefinedTerm
from cosa_lattice.errors import InputError, InputWarning


def validate_batch(cluster: Cluster, requests: Sequence[Request]) -> None:
    """Refuses duplicate names, and models, profiles and labels that the cluster does not know."""
    check_unique(requests, "request")
    running = {work.name for work in cluster.running}
    models = {node.model.casefold(): node.model for node in cluster.nodes if node.model}
    labels = {label for node in cluster.nodes for label in node.labels}
    geometries = {node.mig for node in cluster.nodes if node.mig} | set(GEOMETRIES.values())
    profiles = {profile.name.lower() for geometry in geometries for profile in geometry.profiles}
    absent = set()
    for request in requests:
        if request.name in running:
            raise _error(request, "has the name of running work; release that work, or rename the request")
        if request.within and request.within not in labels:
            raise _error(
                request,
                f"is held within unknown label {request.within}; {suggestion(request.within, labels)}",
            )
        for term in request.need:
            if isinstance(term, UndefinedTerm):
                raise _error(request, f"names unknown term {term.name}; define it before reading the state")
            unknown = [model for model in term.models if model.casefold() not in models]
            if unknown and len(unknown) == len(term.models):
                raise _error(
                    request, f"names unknown model {unknown[0]}; {suggestion(unknown[0], models.values())}"
                )
            absent.update(unknown)
            if isinstance(term, Slice) and term.profile not in profiles:
                raise _error(
                    request,
                    f"names unknown MIG profile {term.profile}; known are {', '.join(sorted(profiles))}",
                )
    if absent:
        message = (
            f"no node has model {', '.join(sorted(absent))}; requests use the other models that they accept"
        )
        warnings.warn(message, InputWarning, stacklevel=2)


def _error(request: Request, message: str) -> InputError:
    return InputError(f"request {request.name} {message}", request.origin)
