"""A request's rules about other work, with `apart` and a gang's `within` put as affinities like the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache

from cosa_lattice.allocation.batch.affinity import Affinity
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import Selector
from cosa_lattice.allocation.node.terms import Singleton

# No file can give these labels, because it refuses control characters.
_NAME, _COPY, _GANG = "\0name", "\0copy", "\0gang"


def labels_of(request: Request) -> Mapping[str, str]:
    """A request's labels, and those by which `apart` and its gang select it."""
    if not (request.apart or request.copy_of or request.member_of):
        return request.labels
    own = {_COPY: request.copy_of} if request.copy_of and request.gang == 1 else {_NAME: request.name}
    return {**request.labels, **own, **({_GANG: request.member_of.name} if request.member_of else {})}


def away_rules(request: Request) -> Iterator[tuple[Affinity, str]]:
    """Each anti-affinity of a request, with the words for it."""
    if label := request.apart:
        words = f"its rule to be apart by {label}"
        if request.copy_of and request.gang == 1:
            yield _with_label(_COPY, request.copy_of, label), words
        elif _has_several_pieces(request):
            yield _with_label(_NAME, request.name, label), words
    for each in request.away_from:
        yield each, _words("away from", each)


def near_rules(request: Request) -> Iterator[tuple[Affinity, str]]:
    """Each affinity of a request, with the words for it."""
    if (gang := request.member_of) and gang.within:
        yield _with_label(_GANG, gang.name, gang.within), f"its gang's rule to be within one {gang.within}"
    for each in request.near:
        yield each, _words("near", each)


@lru_cache(4096)
def _words(relation: str, affinity: Affinity) -> str:
    work = f"work with {affinity.labels}" if affinity.labels else "all other work"
    return f"its rule to be {relation} {work}, by {affinity.within}"


@lru_cache(4096)
def _with_label(label: str, value: str, within: str) -> Affinity:
    return Affinity(Selector({label: value}), within)


def _has_several_pieces(request: Request) -> bool:
    needs = request.any_of or (request.need,)
    return request.gang > 1 or any(
        sum(term.size if isinstance(term, Singleton) else 1 for term in need) > 1 for need in needs
    )
