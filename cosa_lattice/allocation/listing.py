"""Lists every configuration of every node, where there are few enough."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from cosa_lattice.allocation.batch import Amounts, Piece, Site, covers, minus
from cosa_lattice.allocation.columns import Configuration, Layout
from cosa_lattice.allocation.graphs import SearchLimit, Steps, backtrack
from cosa_lattice.allocation.hardware import Hardware, Spot, State
from cosa_lattice.allocation.outcomes import Outcomes, advance, canonical
from cosa_lattice.allocation.scope import Scope
from cosa_lattice.budget import Budget

MOST_CONFIGURATIONS = 4000
MOST_STEPS = 1_000_000
MOST_PIECES_ON_A_NODE = 200


@dataclass(frozen=True)
class Family:
    """Sites that have the same configurations. `left` is the greatest height of the state that each leaves."""

    sites: list[int]
    left: dict[Configuration, int]


class Listing:
    """Raises SearchLimit if there are too many configurations. Without `leftovers`, only full ones are kept."""

    def __init__(self, scope: Scope, leftovers: bool, budget: Budget) -> None:
        self.scope, self.leftovers, self._budget, self._steps = scope, leftovers, budget, Steps(MOST_STEPS)
        self._targets: dict[tuple[int, Configuration], State] = {}
        self._layouts: dict[tuple[int, Configuration], Layout] = {}
        families: dict[object, Family] = {}
        kept = Steps(MOST_CONFIGURATIONS)
        for index, site in enumerate(scope.survey.sites):
            left = self._list(index, site, leftovers)
            key = (tuple(left.items()), *site.kind.labels.items())
            if key not in families:
                kept.take(len(left))
            families.setdefault(key, Family([], left)).sites.append(index)
        self.families = list(families.values())

    def _list(self, index: int, site: Site, leftovers: bool) -> dict[Configuration, int]:
        scope, hardware = self.scope, site.kind.hardware
        alike = hardware in scope.batch.symmetric
        limits = [
            (piece, int(most)) for piece, most in zip(scope.pieces, scope.copies[index], strict=True) if most
        ]
        left, here = {}, Steps(4 * MOST_CONFIGURATIONS)
        start = (canonical(hardware, site.state, alike),)
        for pieces, outcomes, resources in self._extend(hardware, alike, (), start, site.resources, limits):
            here.take()
            self._steps.take(10 + len(outcomes))
            height, state = (
                scope.order.state_height(site.kind, outcomes, resources) if leftovers else (0, outcomes[0])
            )
            left[pieces], self._targets[index, pieces] = height, state
        # A configuration is dominated if one more piece leaves a state that is as high.
        dominated = {
            smaller
            for pieces, height in left.items()
            for place in range(len(pieces))
            if left[smaller := pieces[:place] + pieces[place + 1 :]] <= height
        }
        return {pieces: height for pieces, height in left.items() if pieces not in dominated}

    def _extend(
        self,
        hardware: Hardware,
        alike: bool,
        pieces: Configuration,
        outcomes: Outcomes,
        resources: Amounts,
        limits: list[tuple[Piece, int]],
    ) -> Iterator[tuple[Configuration, Outcomes, Amounts]]:
        if len(pieces) > MOST_PIECES_ON_A_NODE or self._budget.over:
            raise SearchLimit
        yield pieces, outcomes, resources
        fitting = []
        for piece, most in limits:
            if most and covers(resources, piece.resources):
                after, work = advance(hardware, outcomes, piece.ask, alike)
                self._steps.take(work + 4)
                if after:
                    fitting.append((piece, most, after))
        for place, (piece, most, after) in enumerate(fitting):
            rest = [(piece, most - 1), *((other, limit) for other, limit, _ in fitting[place + 1 :])]
            yield from self._extend(
                hardware, alike, (*pieces, piece), after, minus(resources, piece.resources), rest
            )

    def layout(self, index: int, pieces: Configuration) -> Layout:
        """The placement of a configuration that leaves the highest state."""
        if (index, pieces) not in self._layouts:
            site, target = self.scope.survey.sites[index], self._targets[index, pieces]
            hardware = site.kind.hardware
            alike = hardware in self.scope.batch.symmetric

            def moves(level: int, state: State) -> Iterator[tuple[Spot, State]]:
                for spot, after in hardware.moves(state, pieces[level].ask, alike):
                    if level + 1 < len(pieces) or canonical(hardware, after, alike) == target:
                        yield spot, after

            spots = backtrack(
                site.state, len(pieces), moves, lambda _, s: canonical(hardware, s, alike), Steps(10**9)
            )
            self._layouts[index, pieces] = list(zip(pieces, spots or (), strict=True))
        return self._layouts[index, pieces]
