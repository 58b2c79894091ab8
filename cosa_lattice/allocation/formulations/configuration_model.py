"""The configuration model: how many nodes of each group hold each configuration.

Its size does not grow with the number of nodes or requests, only with their variety.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cache, cached_property
from typing import ClassVar

import pulp

from cosa_lattice.allocation.formulations.base import (
    REQUEST_CONSTRAINTS,
    REQUEST_SYMBOLS,
    AllocationFormulation,
)
from cosa_lattice.allocation.formulations.configuration_set import ConfigurationSet
from cosa_lattice.allocation.formulations.solution import (
    Configuration,
    PieceInDomain,
    Solution,
    configuration,
)
from cosa_lattice.milp.formulation import Family, Rows, Values, weighted_sum


def nodes_hold_one_configuration(model: ConfigurationModel) -> Rows:
    """Each node holds one configuration.

        sum over k of x[f, k]  =  N[f]    for each node group f

    Source: docs/allocation-formulation.md, "The configuration model".
    """
    for f, group in enumerate(model.groups):
        yield (f,), weighted_sum((x, 1) for x in model.nodes[f].values()) == len(group.nodes)


def served_requests_get_every_piece(model: ConfigurationModel) -> Rows:
    """The nodes of a domain hold every piece of the requests that are served there.

        sum over c of a[c, i] * y[c, d]  <=  sum over f in d, k of n[k, i] * x[f, k]
            for each piece i and domain d

    Source: docs/allocation-formulation.md, "The configuration model".
    """
    for number, needed, held in model.needed_and_held():
        yield (number,), needed <= held


def nodes_hold_no_spare_piece(model: ConfigurationModel) -> Rows:
    """The nodes of a domain hold only pieces of the requests that are served there.

        sum over f in d, k of n[k, i] * x[f, k]  <=  sum over c of a[c, i] * y[c, d]
            for each piece i and domain d

    Source: docs/allocation-formulation.md, "Changing the model".
    """
    for number, needed, held in model.needed_and_held() if model.no_spare else ():
        yield (number,), held <= needed


class ConfigurationModel(AllocationFormulation):
    """The configuration model over a set of configurations: all that fit, or the columns found so far."""

    CONSTRAINTS: ClassVar[Mapping[str, Family]] = {
        "nodes": nodes_hold_one_configuration,
        "pieces": served_requests_get_every_piece,
        "no_spare": nodes_hold_no_spare_piece,
        **REQUEST_CONSTRAINTS,
    }
    SYMBOLS: ClassVar[Mapping[str, str]] = {
        "x[f, k]": "nodes of group f that hold configuration k (nodes_f_k)",
        "N[f]": "nodes in group f",
        "n[k, i]": "copies of piece i in configuration k",
        **REQUEST_SYMBOLS,
    }

    def __init__(self, configurations: ConfigurationSet, no_spare: bool = False) -> None:
        super().__init__(configurations.candidates, no_spare)
        self.configurations, self.groups = configurations, configurations.groups
        self.nodes: list[dict[Configuration, pulp.LpVariable]] = [
            {
                pieces: self.counter(f"nodes_{f}_{k}", len(group.nodes))
                for k, pieces in enumerate(group.heights)
            }
            for f, group in enumerate(self.groups)
        ]
        for group, variables in zip(self.groups, self.nodes, strict=True):
            for pieces, x in variables.items():
                for piece, count in Counter(pieces).items():
                    self.held[piece, piece.domain(group.node_type)].append((x, count))
        self.add_families()

    @cached_property
    def piece_rows(self) -> dict[PieceInDomain, str]:
        """The name of the `pieces` row of each piece in each domain."""
        return {key: f"pieces.{number}" for number, key in enumerate(self.held)}

    @cached_property
    def node_rows(self) -> list[str]:
        """The name of the `nodes` row of each group."""
        return [f"nodes.{f}" for f in range(len(self.groups))]

    def squared_heights_left(self) -> pulp.LpAffineExpression:
        """The sum over the nodes of the squared height of the state that each is left in."""
        return weighted_sum(
            (x, group.heights[pieces] ** 2)
            for group, variables in zip(self.groups, self.nodes, strict=True)
            for pieces, x in variables.items()
        )

    def solution(self, values: Values) -> Solution:
        """Gives the chosen configurations to the nodes of each group, the fullest to the first."""
        layouts, layout = {}, cache(self.configurations.layout)
        for group, variables in zip(self.groups, self.nodes, strict=True):
            nodes = iter(group.nodes.items())
            for pieces in sorted(variables, key=lambda pieces: (group.heights[pieces], not pieces)):
                times = range(round(values.get(variables[pieces].name, 0)))
                for _, (node, state) in zip(times, nodes, strict=False):
                    layouts[node] = layout(state, pieces)
        return Solution(layouts, self._served_in(values))

    def values_of(self, solution: Solution) -> dict[str, float]:
        """The values of `served` and `nodes`. Each configuration of the solution must be in the model."""
        values = self._served_values(solution)
        for group, variables in zip(self.groups, self.nodes, strict=True):
            layouts = (solution.layouts.get(node, ()) for node in group.nodes)
            counts = Counter(configuration(piece for piece, _ in layout) for layout in layouts)
            values.update((x.name, counts[pieces]) for pieces, x in variables.items())
        return values
