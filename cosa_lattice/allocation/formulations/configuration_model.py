"""The configuration model: how many nodes of each family hold each configuration."""

from __future__ import annotations

from collections import Counter
from functools import cache

import pulp

from cosa_lattice.allocation.formulations.base import AllocationFormulation, Values, expression
from cosa_lattice.allocation.formulations.enumeration import ConfigurationSet
from cosa_lattice.allocation.formulations.solution import Configuration, Solution, configuration


class ConfigurationModel(AllocationFormulation):
    """Its size does not grow with the number of nodes or requests, only with their variety."""

    def __init__(self, menu: ConfigurationSet) -> None:
        self.menu = menu
        self.holding: list[dict[Configuration, pulp.LpVariable]] = []
        super().__init__(menu.scope)

    def _nodes_hold_pieces(self) -> None:
        survey = self.scope.survey
        for number, family in enumerate(self.menu.families):
            nodes, kind = survey.counts[family.sites].sum(), survey.sites[family.sites[0]].kind
            holding = {
                pieces: self._variable(f"nodes_{number}_{index}", nodes)
                for index, pieces in enumerate(family.left)
            }
            self.holding.append(holding)
            self.problem += expression((x, 1) for x in holding.values()) == float(nodes), self._name("nodes")
            for pieces, variable in holding.items():
                for piece, count in Counter(pieces).items():
                    self._supply[piece, piece.domain(kind)].append((variable, count))

    def squared_heights_left(self) -> pulp.LpAffineExpression:
        return expression(
            (variable, family.left[pieces] ** 2)
            for family, holding in zip(self.menu.families, self.holding, strict=True)
            for pieces, variable in holding.items()
        )

    def solution(self, values: Values) -> Solution:
        layouts, layout = {}, cache(self.menu.layout)
        for family, holding in zip(self.menu.families, self.holding, strict=True):
            nodes = iter(
                sorted((node, site) for site in family.sites for node in self.scope.survey.nodes[site])
            )
            for pieces in sorted(holding, key=family.left.__getitem__):
                for _, (node, site) in zip(range(round(values[holding[pieces].name])), nodes, strict=False):
                    layouts[node] = layout(site, pieces)
        return Solution(layouts, self._served_in(values))

    def start(self, solution: Solution) -> Values:
        """A plan as a start. Each of its configurations must be on the menu."""
        values = self._served_start(solution)
        for family, holding in zip(self.menu.families, self.holding, strict=True):
            nodes = (node for site in family.sites for node in self.scope.survey.nodes[site])
            counts = Counter(configuration(p for p, _ in solution.layouts.get(node, ())) for node in nodes)
            values.update((variable.name, counts[pieces]) for pieces, variable in holding.items())
        return values
