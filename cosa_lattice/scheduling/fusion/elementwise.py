"""A network's elementwise layers without fusion: each runs alone, and streams all its tensors."""

from __future__ import annotations

from dataclasses import dataclass, replace

from cosa_lattice.scheduling.cost.unmapped import unmapped_cost
from cosa_lattice.scheduling.cost.vector import vector_operations
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Elementwise, Graph, NodeKind
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.fusion.costs import with_energy
from cosa_lattice.scheduling.fusion.space.buffer import Buffer, load_of
from cosa_lattice.scheduling.fusion.space.layers import LayerShape
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.goal import Goal


@dataclass(frozen=True, repr=False)
class ElementwiseLayer(LayerSchedule):
    """An elementwise layer that runs alone. It has no mapping to choose, so its bound is exact."""

    @property
    def least_dram_words(self) -> int | None:
        """All of `dram_words`: each word moves once."""
        return self.dram_words

    @property
    def least_dram_bits(self) -> int | None:
        """The bits of `least_dram_words`."""
        return self.dram_bits


def elementwise_layers(
    accelerator: Accelerator, graph: Graph, options: Options | None = None
) -> list[LayerSchedule]:
    """A result for each kind of elementwise layer, at its cost in `unfused`; none with no vector unit.

    `options` give the objective of their values and bounds, by default EDP, and any budgets.
    """
    if not (kinds := counted_kinds(accelerator, graph)):
        return []
    products = [kind.layer for kind in graph._kinds if not isinstance(kind.layer, Elementwise)]
    buffer = Buffer.of(accelerator, products)
    return [_alone(buffer, kind, Goal.of(options or Options())) for kind in kinds]


def counted_kinds(accelerator: Accelerator, graph: Graph) -> list[NodeKind]:
    """The elementwise nodes that count without fusion: all of them, if the design has a vector unit."""
    kinds = graph._kinds if accelerator.vector else ()
    return [kind for kind in kinds if isinstance(kind.layer, Elementwise)]


def _alone(buffer: Buffer, kind: NodeKind, goal: Goal) -> LayerSchedule:
    shape, operations = LayerShape(kind.layer, None, buffer), vector_operations(kind.layer, kind.added)
    transfers = [*shape.adding(held=False) * kind.added, *shape.elementwise(shape.whole, frozenset())]
    cost = unmapped_cost(buffer.accelerator, buffer.member(load_of(transfers, operations)))
    cost = with_energy(buffer, cost, transfers, operations)
    value = {"edp": cost.edp, "energy": cost.energy_pj, "latency": cost.cycles}.get(goal.objective)
    result = ElementwiseLayer(
        kind.layer,
        "optimal",
        cost=cost,
        objective_value=value,
        bound=value,
        names=kind.names,
        accelerator=buffer.accelerator,
        objective=goal.objective,
        roofline=(cost.energy_pj, cost.cycles),
    )
    if goal.admits(cost):
        return result
    reason = (
        f"It has no mapping to choose, and its {cost.cycles:,} cycles and {cost.energy_pj:,.6g} pJ do not "
        f"meet {' and '.join(goal.budgets())}."
    )
    return replace(result, status="infeasible", cost=None, objective_value=None, bound=None, reason=reason)
