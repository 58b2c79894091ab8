"""The rules that tie a request to other work: affinity, spread, and membership of a gang."""

from __future__ import annotations

from dataclasses import dataclass

from cosa_lattice.allocation.batch.selector import Selector
from cosa_lattice.allocation.node.arguments import check_text, wrong_value
from cosa_lattice.allocation.node.node import NODE
from cosa_lattice.allocation.node.quantity import check_whole

LARGEST_COUNT = 10**9


@dataclass(frozen=True)
class Affinity:
    """Some work that a request must be `near`, or `away_from`.

    Args:
        labels: Selects the work by its labels: a `Selector`, or its plain form.
        within: What the two share or do not: `"node"`, or the value of this node label.
    """

    labels: Selector
    within: str = NODE

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", Selector(self.labels))
        check_text(self.within, "the `within` of an affinity")


@dataclass(frozen=True)
class Spread:
    """Keeps some work even across nodes, or across the values of a node label.

    Args:
        labels: Selects the work that is counted: a `Selector`, or its plain form.
        across: `"node"`, or a node label. Each of its values is a domain.
        skew: By how much the domain that the request starts in may then pass the emptiest.
        min_domains: With fewer domains than this, the emptiest counts as holding nothing.
        ignores_where: Whether nodes count although the request's `where` rules them out.
        ignores_taints: Whether nodes count although it does not tolerate their taints.
    """

    labels: Selector
    across: str = NODE
    skew: int = 1
    min_domains: int = 1
    ignores_where: bool = False
    ignores_taints: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", Selector(self.labels))
        check_text(self.across, "the `across` of a spread")
        check_whole(self.skew, 1, LARGEST_COUNT, "the skew of a spread")
        check_whole(self.min_domains, 1, LARGEST_COUNT, "the min_domains of a spread")
        for name in ("ignores_where", "ignores_taints"):
            if not isinstance(getattr(self, name), bool):
                raise wrong_value(f"the {name} of a spread", "true or false", getattr(self, name))


@dataclass(frozen=True)
class Gang:
    """Requests that have names of their own and may differ, but start together, as a pod group's do.

    Args:
        name: Its name, which all its members give.
        least: None of its requests starts unless this many members then run. By default, all of them.
            If members disagree, the largest counts.
        within: `"node"`, or a node label. A member starts only where other members are: in one domain.
    """

    name: str
    least: int | None = None
    within: str | None = None

    def __post_init__(self) -> None:
        check_text(self.name, "the name of a gang")
        if self.least is not None:
            check_whole(self.least, 1, LARGEST_COUNT, f"the least of gang {self.name}")
        if self.within is not None:
            check_text(self.within, f"the label that gang {self.name} is held within")
