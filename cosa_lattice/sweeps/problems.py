"""What is to be solved on each design: the distinct layer shapes of some networks, or the networks whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import distinct_shapes
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.networks import WeightedNetwork
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.sweeps.solve import check_fused, solve, solve_fused


@dataclass(frozen=True)
class Problem:
    """One solve that each design needs.

    Attributes:
        subject: An unnamed layer, or a network to fuse.
        digest: The hash of that and of the options.
        label: What leads its reason, where it has no mapping.
        runs: How often the totals count it: its count in each network, times that network's weight.
    """

    subject: Workload | Graph
    digest: str
    label: str
    runs: Fraction


class Problems:
    """The solves that networks at one setting of their sizes need of each design, and what needs none."""

    def __init__(
        self, networks: Sequence[WeightedNetwork], options: Options, fuse: bool, online_softmax: bool
    ) -> None:
        self.networks, self._options = networks, options
        self._fuse, self._online_softmax = fuse, online_softmax
        merged: dict[str, Problem] = {}
        for problem in (problem for network in networks for problem in self._of(network)):
            first = merged.get(problem.digest)
            merged[problem.digest] = replace(first, runs=first.runs + problem.runs) if first else problem
        self.each = tuple(merged.values())

    def check(self, accelerator: Accelerator) -> None:
        """Refuses, before any solve, networks and options that cannot be run on such a design."""
        list(self.unsolved(accelerator))
        for problem in self.each:
            if isinstance(problem.subject, Graph):
                check_fused(accelerator, problem.subject, self._options, self._online_softmax)

    def call(self, problem: Problem, accelerator: Accelerator) -> Callable[[], SolveRecord]:
        """The solve of one problem on a design, for a worker."""
        subject, options = problem.subject, self._options
        if isinstance(subject, Graph):
            return partial(solve_fused, accelerator, subject, options, self._online_softmax, keys.REVISION)
        return partial(solve, accelerator, subject, options, keys.REVISION)

    def unsolved(self, accelerator: Accelerator) -> Iterator[tuple[Fraction, SolveRecord]]:
        """The elementwise layers that a vector unit runs without fusion. Their cost needs no search."""
        if self._fuse or accelerator.vector is None:
            return
        from cosa_lattice.scheduling.fusion.elementwise import elementwise_layers

        for network in self.networks:
            for layer in elementwise_layers(accelerator, network.graph):
                if cost := layer.cost:
                    limits = {cost.limited_by: cost.cycles}
                    record = SolveRecord("optimal", cost.cycles, float(cost.energy_pj), 0.0, limits=limits)
                    yield network.exact_weight * layer.workload.count, record

    def _of(self, network: WeightedNetwork) -> Iterator[Problem]:
        label, weight = f"{network.name}: " if len(self.networks) > 1 else "", network.exact_weight
        if self._fuse:
            digest = keys.graph_digest(network.graph, self._options, self._online_softmax)
            yield Problem(network.graph, digest, label, weight)
            return
        for layer in (shape.workload for shape in distinct_shapes(network.layers)):
            digest = keys.layer_digest(layer, self._options)
            yield Problem(keys.unnamed_layer(layer), digest, f"{label}{layer.name}: ", weight * layer.count)
