"""Whether pieces can start one after another, each beside the work that it must be near."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import NamedTuple

Place = tuple[Hashable, Hashable]
"""A rule of affinity, and a domain."""
MOST_GUESSES = 200


class Starter(NamedTuple):
    """A piece: the places in which it needs a match, and those in which it is one."""

    needs: frozenset[Place]
    gives: frozenset[Place]


def never_start(
    pieces: Collection[Starter], given: set[Place], unanchored: Collection[Hashable]
) -> set[Starter]:
    """The pieces that no order starts, or some of them where several choices fail.

    `given` are the places of staying work. Each rule of `unanchored` may have one first domain.
    """
    guesses = iter(range(MOST_GUESSES))

    def stuck(waiting: set[Starter], given: set[Place], firsts: dict[Hashable, Hashable]) -> set[Starter]:
        while True:
            waiting = _after_all_that_can(waiting, given, set(firsts.items()))
            choices: dict[Hashable, set[Hashable]] = {}
            for rule, domain in (place for each in waiting for place in (each.needs & each.gives) - given):
                if rule in unanchored and rule not in firsts:
                    choices.setdefault(rule, set()).add(domain)
            # A domain that nothing else could open must be the first.
            opened = {place for each in waiting for place in each.gives - each.needs}
            forced = {r: d for r, ds in choices.items() for d in ds if len(ds) == 1 or (r, d) not in opened}
            if not forced:
                break
            firsts = firsts | forced
        best = waiting
        for rule, domains in list(choices.items())[:1]:
            for domain, _ in zip(sorted(domains, key=str), guesses, strict=False):
                best = min(best, stuck(waiting, set(given), firsts | {rule: domain}), key=len)
                if not best:
                    break
        return best

    return stuck(set(pieces), set(given), {})


def _after_all_that_can(waiting: set[Starter], given: set[Place], firsts: set[Place]) -> set[Starter]:
    """The pieces that still wait once the others have started. It adds their places to `given`."""
    while ready := {each for each in waiting if each.needs - given <= each.gives & firsts}:
        given.update(*(each.gives for each in ready))
        waiting = waiting - ready
    return waiting
