"""Keeps the answers of searches on one node, in bounded memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

CACHED = 1 << 17
MANY_DEVICES = 80
CACHED_OF_MANY_DEVICES = 1 << 11
"""An answer holds the state that it is about, and one of a thousand devices takes kilobytes."""

Search = TypeVar("Search", bound=Callable[..., Any])


def cached_by_devices(most: int = CACHED) -> Callable[[Search], Search]:
    """`lru_cache` for a function whose second argument has an item a device. It keeps few long ones."""

    def decorate(search: Search) -> Search:
        of_few, of_many = lru_cache(most)(search), lru_cache(CACHED_OF_MANY_DEVICES)(search)

        @wraps(search)
        def cached(*arguments: Any) -> Any:
            return (of_many if len(arguments[1]) > MANY_DEVICES else of_few)(*arguments)

        def cache_clear() -> None:
            of_few.cache_clear()
            of_many.cache_clear()

        vars(cached)["cache_clear"] = cache_clear
        return cast(Search, cached)

    return decorate
