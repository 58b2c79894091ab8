"""The choice of groups as a MILP: one unit of flow from before the first layer to after the last."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import ClassVar

import pulp

from cosa_lattice.milp.formulation import Family, Formulation, Rows, weighted_sum
from cosa_lattice.scheduling.fusion.search.cuts import Cut
from cosa_lattice.scheduling.fusion.search.network_path import Costs, NetworkArcs


def groups_form_a_path(model: GroupChoice) -> Rows:
    """The groups in use follow one another, and each finds in the buffer what the one before left there.

        (sum over g in after[c] of use[g]) - (sum over g in before[c] of use[g])  =  supply[c]
            for each cut c

    Source: the shortest path problem as a flow of one unit.
    """
    flow: defaultdict[Cut, list[tuple[pulp.LpVariable, float]]] = defaultdict(list)
    for arc, use in zip(model.arcs.arcs, model.use, strict=True):
        flow[arc.source].append((use, 1))
        flow[arc.target].append((use, -1))
    nodes = model.arcs.spans.graph.nodes
    for cut, terms in sorted(flow.items(), key=lambda item: item[0]):
        is_last = cut.place == len(nodes)
        yield ("end" if is_last else nodes[cut.place].name,), weighted_sum(terms) == (not cut.place) - is_last


class GroupChoice(Formulation):
    """A binary for each group that a network can be cut into. `costs` bound those of its stages."""

    CONSTRAINTS: ClassVar[Mapping[str, Family]] = {"path": groups_form_a_path}
    SYMBOLS: ClassVar[Mapping[str, str]] = {
        "c": "a cut: the place before a layer, with the tensors that are resident across it",
        "g": "a group: some consecutive layers between two cuts",
        "use[g]": "1 if the plan has the group",
        "cost[g]": "the least that the group costs, under any loops and mappings; at first a bound on that",
        "after[c], before[c]": "the groups that start at the cut, and those that end there",
        "supply[c]": "1 for the first cut, -1 for the last, and otherwise 0",
    }
    objective_formula = "sum over g of cost[g] * use[g]"

    def __init__(self, arcs: NetworkArcs, costs: Costs) -> None:
        super().__init__(pulp.LpProblem("fusion", pulp.LpMinimize))
        self.arcs, nodes = arcs, arcs.spans.graph.nodes
        self.use = [
            self.binary("use", nodes[source.place].name, nodes[target.place - 1].name)
            for source, target, _ in arcs.arcs
        ]
        self.add_families()
        # The weights are shares of the first bound on the network, which suits any unit of energy.
        weights = arcs.lengths(costs) / (arcs.shortest_path(costs)[0] or 1)
        self.problem.setObjective(
            weighted_sum((use, w) for use, w in zip(self.use, weights, strict=True) if w < math.inf)
        )
