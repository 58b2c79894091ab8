"""Taints, which keep work off a node, and the tolerations that let work on. Both are spelt as in kubectl."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from cosa_lattice.allocation.node.arguments import tuple_of
from cosa_lattice.errors import InputError, Origin

EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
CORDON = "node.kubernetes.io/unschedulable"
"""The taint that a request must tolerate to use a cordoned node."""


def checked_taints(value: object, what: str, origin: Origin | None) -> tuple[str, ...]:
    """Taints or tolerations as a tuple, each `key`, `key=value` or `*`, and then perhaps `:Effect`."""
    texts = tuple_of(str, value, what, 'texts such as "team=red"', origin)
    for text in texts:
        if not _parts(text)[0]:
            raise InputError(f'{what}: "{text}" has no key; write key, key=value or key=value:Effect', origin)
    return tuple(dict.fromkeys(texts))


@lru_cache(4096)
def _parts(text: str) -> tuple[str, str | None, str | None]:
    """The key, the value if there is a `=`, and the effect if there is one."""
    rest, _, last = text.rpartition(":")
    effect = next((each for each in EFFECTS if rest and each.lower() == last.lower()), None)
    key, equals, value = (rest if effect else text).partition("=")
    return key.strip(), value.strip() if equals else None, effect


def is_tolerated(taint: str, tolerations: Iterable[str]) -> bool:
    """Whether work with these tolerations may start on a node with this taint.

    A toleration with no value matches any value, and one with no effect any effect.
    """
    key, value, effect = _parts(taint)
    return effect == "PreferNoSchedule" or any(
        own_key in ("*", key)
        and own_value in (None, value or "")
        and own_effect in (None, effect or EFFECTS[0])
        for own_key, own_value, own_effect in map(_parts, tolerations)
    )
