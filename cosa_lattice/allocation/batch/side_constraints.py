"""Side constraints: linear limits on the requests that a plan serves, such as a quota.

Whatever is passed to `allocation.solve.allocate` as one reaches every model, every greedy method, the
refusals and the checker.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.quantity import Quantity, exact


@dataclass(frozen=True)
class SideConstraint:
    """The weights of the served requests add up to at most a limit.

    Args:
        name: What a refusal calls it, such as `the quota of queue speech`.
        weight: What serving a request takes of it; 0 or more, so that refusing a request never breaks it.
        limit: What the batch may take in all; 0 or more.
    """

    name: str
    weight: Callable[[Request], Quantity]
    limit: Quantity

    def __post_init__(self) -> None:
        object.__setattr__(self, "limit", exact(self.limit, f"the limit of {self.name}"))

    def weight_of(self, request: Request) -> Quantity:
        """What serving a request takes of it, as an exact amount."""
        return exact(self.weight(request), f"what {request.name} takes of {self.name}")

    def left_after(self, served: Iterable[Request]) -> Quantity:
        """What is left of the limit once these requests are served. It is negative if they pass it."""
        return self.limit - sum(map(self.weight_of, served))
