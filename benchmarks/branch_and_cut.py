"""CPU time to prove a layer within 1%: our branch and cut against HiGHS's MIP solver, on the same model.

Both get the same merged dimensions, symmetry breaking and refinements, and no hill climbing. HiGHS takes no
rows while it runs, so it starts with tangents over every term's range, and runs again after each refinement.
"""

import time
from statistics import geometric_mean

import cosa_lattice as cl
from cosa_lattice import milp
from cosa_lattice.scheduling.data.shapes import distinct_shapes
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.mapspace.merged_dimensions import MergedDimensions
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.search.tree_search import LeastCost
from cosa_lattice.stopping import Deadline

GAP = 0.01
SECONDS = 60
FIRST_TANGENTS_ERROR = 2e-3
CASES = [
    ("simba", "resnet50", 4),
    ("eyeriss", "alexnet", 3),
    ("tpu", "resnet18", 4),
    ("gemmini", "mobilenet-v2", 10),
]


class Search(LeastCost):
    def __init__(self, space):
        self.merged = MergedDimensions(space)
        super().__init__(TrueCost(self.merged.space, break_symmetry=True), space, Goal("edp"), None, GAP)

    def _decode(self, values):
        return self.merged.separate(super()._decode(values))

    def _finish(self, found, partial, values):
        return found


def by_branch_and_cut(search):
    return search.run(Deadline(SECONDS), float("inf")).closed


def by_highs(search):
    deadline = Deadline(SECONDS)
    search.refinement.cover(None, FIRST_TANGENTS_ERROR)
    while not deadline.passed:
        # The objective is a logarithm, so the gap is absolute. A tenth is left for the tangents' error.
        options = {"objective_bound": search.cutoff}
        outcome = milp.solve(search.refinement.problem, deadline, absolute_gap=0.9 * GAP, options=options)
        if outcome.found:
            search.at_integral(outcome.values)
        if outcome.status == "infeasible" or (outcome.bound is not None and outcome.bound >= search.cutoff):
            return True
    return False


def timed(method, space):
    start = time.process_time()
    search = Search(space)
    closed = method(search)
    return time.process_time() - start, closed, search.best and search.best.cost.edp


def main():
    print(f"{'Layer':<34}{'Ours, CPU s':>12}{'HiGHS':>9}{'Ratio':>8}{'EDP ratio':>11}")
    for design, network, stride in CASES:
        loaded, ratios = cl.load(design, network), []
        for shape in distinct_shapes(loaded.layers)[::stride]:
            space = Mapspace(loaded.accelerator, shape.workload)
            (ours, closed, edp), (theirs, also_closed, other_edp) = (
                timed(method, space) for method in (by_branch_and_cut, by_highs)
            )
            assert closed and (not also_closed or 1 / (1 + GAP) <= other_edp / edp <= 1 + GAP)
            ratios.append(theirs / ours)
            name, mark = f"{design} {shape.workload.name}", "" if also_closed else "  HiGHS did not finish"
            quality = f"{other_edp / edp:>11.3f}" if other_edp else ""
            print(f"{name:<34}{ours:>12.2f}{theirs:>9.2f}{ratios[-1]:>8.1f}{quality}{mark}", flush=True)
        spread = f"geometric mean {geometric_mean(ratios):.1f}, from {min(ratios):.1f} to {max(ratios):.1f}"
        print(f"{design} {network}: {len(ratios)} layers, {spread}\n")


if __name__ == "__main__":
    main()
