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

    def __init__(self, configurations: ConfigurationSet) -> None:
        self.configurations = configurations
        self.holding: list[dict[Configuration, pulp.LpVariable]] = []
        super().__init__(configurations.candidates)

    def _nodes_hold_pieces(self) -> None:
        free = self.candidates.free
        for number, group in enumerate(self.configurations.groups):
            nodes, node_type = free.counts[group.states].sum(), free.states[group.states[0]].node_type
            holding = {
                pieces: self._variable(f"nodes_{number}_{index}", nodes)
                for index, pieces in enumerate(group.left)
            }
            self.holding.append(holding)
            self.problem += expression((x, 1) for x in holding.values()) == float(nodes), self._name("nodes")
            for pieces, variable in holding.items():
                for piece, count in Counter(pieces).items():
                    self._supply[piece, piece.domain(node_type)].append((variable, count))

    def squared_heights_left(self) -> pulp.LpAffineExpression:
        return expression(
            (variable, group.left[pieces] ** 2)
            for group, holding in zip(self.configurations.groups, self.holding, strict=True)
            for pieces, variable in holding.items()
        )

    def solution(self, values: Values) -> Solution:
        layouts, layout = {}, cache(self.configurations.layout)
        for group, holding in zip(self.configurations.groups, self.holding, strict=True):
            nodes = iter(
                sorted((node, state) for state in group.states for node in self.candidates.free.nodes[state])
            )
            for pieces in sorted(holding, key=group.left.__getitem__):
                for _, (node, state) in zip(range(round(values[holding[pieces].name])), nodes, strict=False):
                    layouts[node] = layout(state, pieces)
        return Solution(layouts, self._served_in(values))

    def start(self, solution: Solution) -> Values:
        """A plan as a start. Each of its configurations must be on the menu."""
        values = self._served_start(solution)
        for group, holding in zip(self.configurations.groups, self.holding, strict=True):
            nodes = (node for state in group.states for node in self.candidates.free.nodes[state])
            counts = Counter(configuration(p for p, _ in solution.layouts.get(node, ())) for node in nodes)
            values.update((variable.name, counts[pieces]) for pieces, variable in holding.items())
        return values
