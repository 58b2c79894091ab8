"""Solves a batch whose configurations are too many to list, by a list of steps.

Each step may improve the plan or lower the bound, until the two meet. No bound rests on greedy pricing.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.column_generation.diving import Diver
from cosa_lattice.allocation.column_generation.exact_pricing import ExactPricer
from cosa_lattice.allocation.column_generation.generation import ColumnGeneration
from cosa_lattice.allocation.column_generation.master import MasterModel
from cosa_lattice.allocation.formulations.base import SHORT_SEARCH
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.configuration_set import ConfigurationSet
from cosa_lattice.allocation.formulations.objectives import MOVES
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.formulations.pools import Pool, holdings, pooled, single_nodes
from cosa_lattice.allocation.formulations.solution import Solution, solution_of
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.lexicographic import Step, optimise_goals
from cosa_lattice.allocation.search.neighbourhoods import Neighbourhoods
from cosa_lattice.allocation.search.rounding import rounded
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.stopping import Deadline

NO_SUBPROBLEMS = {f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost")}
"""HiGHS's options where its own neighbourhoods would only repeat ours."""


class LargeBatch:
    """What the steps share: the incumbent, the known columns, the pools, and the work that is left."""

    def __init__(
        self, best: Incumbent, starts: Sequence[Assignment], tuning: Tuning, deadline: Deadline
    ) -> None:
        self.best, self.candidates, self.tuning, self._starts = best, best.candidates, tuning, starts
        self.has_time_limit = deadline.remaining < math.inf
        self.deadline = deadline if self.has_time_limit else Deadline(tuning.longest_search)
        self.size = int((self.candidates.copies > 0).sum(axis=1) @ self.candidates.free.counts)
        self.relaxations_left, self.pricings_left = tuning.most_relaxations, tuning.most_pricings
        self.column_solves_left = tuning.most_column_solves
        self.node_solves_left = tuning.most_node_solves
        self.neighbourhoods_ran: int | None = None
        self.relaxed: tuple[int, PoolModel] | None = None
        """The last goal that was relaxed, with its model."""

    @cached_property
    def generation(self) -> ColumnGeneration:
        """Column generation, which starts from the configurations of the greedy plans."""
        generation = ColumnGeneration(self.candidates, self.tuning)
        for assignment in self._starts:
            generation.learn(solution_of(self.best.batch, assignment))
        return generation

    @cached_property
    def diver(self) -> Diver:
        """The dives, which share the columns of `generation`."""
        return Diver(self.generation)

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        """The neighbourhood search."""
        return Neighbourhoods(self.best, self.tuning)

    @cached_property
    def is_ruled(self) -> bool:
        """Whether rules or running work tell so many nodes apart that the model of single nodes pays."""
        batch = self.best.batch
        marked = any(node.taints or node.cordoned for node in batch.cluster.nodes)
        return bool(
            marked or batch.residents or batch.gangs or batch.rules or any(r.where for r in batch.requests)
        )

    @property
    def suits_single_nodes(self) -> bool:
        """Whether the model of single nodes takes the place of column generation."""
        return self.is_ruled and self.size <= self.tuning.largest_of_nodes

    @cached_property
    def pools(self) -> list[Pool]:
        """The pools of the relaxation."""
        return pooled(
            self.candidates, self.tuning.ruled_pool_holdings if self.is_ruled else self.tuning.pool_holdings
        )

    @cached_property
    def holdings(self) -> int:
        """The size of the relaxation."""
        return holdings(self.pools)

    def plan(self) -> Solution:
        """The plan in hand, as a model counts it."""
        return solution_of(self.best.batch, self.best.assignment)

    def breaks_ties(self, goal: int) -> bool:
        """Whether a goal only breaks ties, so that the status says nothing of it."""
        return goal >= self.best.decisive

    def near_enough(self, goal: int) -> bool:
        """Whether a goal only breaks ties, and is too near its bound to be worth the time on this batch."""
        best, tuning = self.best, self.tuning
        near = best.values[goal] >= (1 - tuning.tie_gap) * best.bounds[goal].most
        return near and self.breaks_ties(goal) and self.size > tuning.small

    def effort(self, goal: int) -> float:
        """The part of a step's usual work that a goal gets."""
        return self.tuning.tie_effort if self.breaks_ties(goal) else 1

    def solve_time(self, fraction: float) -> Deadline:
        """The deadline of one solve, which gets at most this part of the time that is left."""
        return self.deadline.part(fraction, math.inf if self.has_time_limit else self.tuning.longest_solve)


def relax_pools(search: LargeBatch, goal: int) -> None:
    """A bound: the pool model as a linear program."""
    best = search.best
    search.relaxations_left -= search.holdings > search.tuning.medium
    model = PoolModel(search.pools, search.tuning)
    model.require(best.proved_minimums(goal))
    outcome = model.maximise(model.total(best.goals[goal]), search.solve_time(0.5), relax=True)
    best.take_outcome(goal, outcome)
    search.relaxed = (goal, model) if outcome.found else None


def round_relaxation(search: LargeBatch, goal: int) -> None:
    """A plan: a greedy fit that follows the optimum of the pool relaxation."""
    assert search.relaxed
    best, (_, model), search.relaxed = search.best, search.relaxed, None
    best.offer(rounded(model, best.goals[goal], best.assignment, search.deadline), if_equal=False)


def _can_round(search: LargeBatch, goal: int) -> bool:
    relaxed = search.relaxed is not None and search.relaxed[0] == goal
    return (
        relaxed
        and (search.is_ruled or goal > 0)
        and not search.breaks_ties(goal)
        and not search.best.batch.residents
    )


def _can_relax(search: LargeBatch, goal: int) -> bool:
    tuning = search.tuning
    if search.near_enough(goal) or (search.breaks_ties(goal) and search.size > tuning.medium):
        return False
    if _can_start_on_nodes(search, goal) or _can_vacate(search, goal):
        return False
    return search.holdings <= (tuning.most_pool_holdings if search.relaxations_left else tuning.medium)


def generate_and_dive(search: LargeBatch, goal: int) -> None:
    """A plan: column generation with greedy pricing, and a dive. The next goals count as faint tie-breaks."""
    best, tuning, most = search.best, search.tuning, search.candidates.most
    worth: dict[int, float] = {}
    for distance, each in enumerate(best.goals[goal : goal + 3]):
        typical = abs(each.value(most)) / max(1, sum(most[number] for number in each.weights)) or 1
        for number, weight in each.weights.items():
            worth[number] = worth.get(number, 0) + tuning.tie_weight**distance * weight / typical
    model = MasterModel(
        search.candidates, worth, best.minimums(goal), 100 * max(map(abs, worth.values()), default=1)
    )
    search.generation.learn(search.plan())
    for solution in search.diver.solutions(model, search.deadline, tuning.work * search.effort(goal)):
        best.offer_solution(solution)
        if best.closed(goal):
            break


def _can_dive(search: LargeBatch, goal: int) -> bool:
    if (
        search.near_enough(goal)
        or search.best.batch.residents
        or search.suits_single_nodes
        or search.best.batch.coupling_rules
    ):
        return False
    tuning, spent = search.tuning, search.generation.work
    if not search.breaks_ties(goal):
        return spent < tuning.total_work and (goal == 0 or search.size <= tuning.large)
    # A dive has weighed the ties already. A greedy plan has not, and may be far from the best on them.
    return not spent or (search.size <= tuning.medium and spent < tuning.total_tie_work)


def solve_known_columns(search: LargeBatch, goal: int) -> None:
    """A plan: the configuration model over the known columns. Unlike a dive, it lets no earlier goal slip."""
    best, plan = search.best, search.plan()
    search.column_solves_left -= 3 if search.size > search.tuning.medium else 1
    search.generation.learn(plan)
    model = ConfigurationModel(ConfigurationSet.of_columns(search.candidates, search.generation.columns))
    model.require(best.minimums(goal))
    outcome = model.maximise(
        model.total(best.goals[goal]),
        search.solve_time(0.5),
        branches=search.tuning.column_branches,
        start=model.values_of(plan),
        options=SHORT_SEARCH,
    )
    if outcome.found:
        best.offer_solution(model.solution(outcome.values))
    best.take_outcome(goal, outcome, bounds=False)


def _can_solve_columns(search: LargeBatch, goal: int) -> bool:
    largest = search.tuning.tie_columns_size if search.breaks_ties(goal) else search.tuning.large
    affordable = search.size <= largest and search.column_solves_left > 0
    return affordable and not search.near_enough(goal) and not search.is_ruled


def branch_on_pools(search: LargeBatch, goal: int) -> None:
    """A bound: the pool model with whole numbers of served requests."""
    best, model = search.best, PoolModel(search.pools, search.tuning)
    model.require(best.proved_minimums(goal))
    objective, branches = model.total(best.goals[goal]), search.tuning.pool_branches
    outcome = model.maximise(objective, search.solve_time(0.3), branches=branches, options=SHORT_SEARCH)
    best.take_outcome(goal, outcome)


def _can_branch_on_pools(search: LargeBatch, goal: int) -> bool:
    tuning = search.tuning
    affordable = search.size <= tuning.large and search.holdings <= tuning.medium
    return affordable and not search.breaks_ties(goal) and not search.suits_single_nodes


def price_exactly(search: LargeBatch, goal: int) -> None:
    """A bound: column generation with one small MILP for each node state, which gives a Lagrangian bound."""
    best, tuning, generation = search.best, search.tuning, search.generation
    own, states = best.goals[goal], len(search.candidates.free.states)
    worth = {number: weight / own.divisor for number, weight in own.weights.items()}
    model = MasterModel(search.candidates, worth, best.proved_minimums(goal), 1000 * max(worth.values()))
    master, pricer = generation.master(model), ExactPricer(search.candidates, tuning)
    time = search.solve_time(0.5)
    while search.pricings_left >= states and pricer.work <= tuning.pricing_work:
        vertex = generation.converge(master, time, tuning.rounds, tuning.work)
        # No Lagrangian bound is below the master's value.
        if vertex is None or own.rounded(vertex.objective) >= best.bounds[goal].most:
            break
        search.pricings_left -= states
        bound, columns = pricer.price(master, vertex, time)
        best.take_bound(goal, bound)
        if not master.add(columns):
            break
    generation.columns.update(master.columns)


def _can_price_exactly(search: LargeBatch, goal: int) -> bool:
    affordable = search.pricings_left >= len(search.candidates.free.states)
    affordable &= search.size <= search.tuning.large and not search.is_ruled
    return affordable and not search.breaks_ties(goal)


def dive_again(search: LargeBatch, goal: int) -> None:
    """A plan: pricing is random, so a batch that took little work is worth several more dives."""
    for _ in range(search.tuning.repeats):
        if _can_dive_again(search, goal) and not search.best.closed(goal) and not search.deadline.passed:
            generate_and_dive(search, goal)


def _can_dive_again(search: LargeBatch, goal: int) -> bool:
    tuning = search.tuning
    cheap = (
        not search.is_ruled and _can_dive(search, goal) and search.generation.work < tuning.total_repeat_work
    )
    return cheap and search.size > tuning.tiny and not search.breaks_ties(goal)


def start_on_nodes(search: LargeBatch, goal: int) -> None:
    """A plan and a bound: the exact pool model at once, where rules leave each node few choices."""
    _solve_nodes(search, goal, search.candidates)


def _can_start_on_nodes(search: LargeBatch, goal: int) -> bool:
    tuning = search.tuning
    largest = (
        tuning.largest_of_nodes
        if search.best.batch.residents and not search.breaks_ties(goal)
        else tuning.nodes_first
    )
    return search.is_ruled and search.size <= largest and not search.near_enough(goal)


def vacate(search: LargeBatch, goal: int) -> None:
    """A plan and a bound: the exact pool model, in which work that moves needs only devices.

    Where the rest of the cluster has room, a greedy fit then places that work, and the bound is met.
    """
    _solve_nodes(search, goal, search.candidates.with_moves_relaxed())


def _can_vacate(search: LargeBatch, goal: int) -> bool:
    return not search.breaks_ties(goal) and any(c.action == "move" for c in search.best.batch.classes)


def try_neighbourhoods(search: LargeBatch, goal: int) -> None:
    """A plan: the exact pool model of a very few nodes at a time."""
    tuning = search.tuning
    search.neighbourhoods_ran = goal
    sizes = tuning.neighbourhood_sizes[: tuning.first_neighbourhoods]
    search.neighbourhoods.improve(goal, sizes, tuning.neighbourhood_work, search.solve_time(0.4))


def search_neighbourhoods(search: LargeBatch, goal: int) -> None:
    """A plan: the same on more nodes. With a time limit, it goes on for as long as it gains."""
    tuning = search.tuning
    work = math.inf if search.has_time_limit else tuning.neighbourhood_work
    search.neighbourhoods.improve(goal, tuning.neighbourhood_sizes, work, search.solve_time(0.9))


def _can_search_neighbourhoods(search: LargeBatch, goal: int) -> bool:
    # A dive seldom keeps an earlier goal at a value that was hard to reach.
    return (search.is_ruled or goal > 0) and not search.breaks_ties(goal) and search.size > search.tuning.tiny


def _can_search_on(search: LargeBatch, goal: int) -> bool:
    worth_it = (
        search.has_time_limit or search.size <= search.tuning.largest_of_nodes or search.best.batch.residents
    )
    return bool(worth_it) and _can_search_neighbourhoods(search, goal)


def branch_on_nodes(search: LargeBatch, goal: int) -> None:
    """A plan and a bound: the exact pool model, with a pool for each node."""
    search.node_solves_left -= 1
    _solve_nodes(search, goal, search.candidates)


def _solve_nodes(search: LargeBatch, goal: int, candidates: Candidates) -> None:
    best, tuning, own = search.best, search.tuning, search.best.goals[goal]
    model = PoolModel(single_nodes(candidates), tuning)
    model.require(best.minimums(goal))
    proved, objective = best.minimums_are_proved(goal), model.total(own)
    if proved:
        model.add_rows("known_bound", [((0,), objective <= best.bounds[goal].most / own.divisor + 1e-6)])
    after_neighbourhoods = search.is_ruled and search.neighbourhoods_ran == goal
    # Needless moves would be hard to take back, so each costs a little from the start.
    moves = {c.index: 1 for c in best.batch.classes if c.action == "move" and own.name != MOVES}
    slack = 0.5 / own.divisor if moves else 0
    most = min(
        best.batch.disruption.moves + sum(each.drained for each in best.batch.residents),
        len(best.batch.residents),
    )
    outcome = model.maximise(
        objective - model.weighted_served(moves) * (slack / most) if moves else objective,
        search.solve_time(0.5 if search.is_ruled else 1),
        branches=1
        + int(tuning.node_branching * search.effort(goal)) // max(model.problem.numVariables(), 20),
        gap=best.gap_for(goal),
        start=model.values_of(search.plan()),
        options=SHORT_SEARCH | (NO_SUBPROBLEMS if after_neighbourhoods else {}),
    )
    if outcome.found:
        best.offer_solution(model.solution(outcome.values))
    best.take_outcome(
        goal, replace(outcome, bound=None if outcome.bound is None else outcome.bound + slack), proved
    )


def _can_branch_on_nodes(search: LargeBatch, goal: int) -> bool:
    tuning = search.tuning
    if search.is_ruled:
        return (
            search.suits_single_nodes
            and not search.breaks_ties(goal)
            and not _can_start_on_nodes(search, goal)
        )
    # Given a time limit, a caller has said how long a proof may take.
    largest = tuning.medium if search.has_time_limit else tuning.small
    affordable = search.size <= largest and search.node_solves_left > 0
    return search.size <= tuning.tiny or (not search.breaks_ties(goal) and affordable)


STEPS: Sequence[Step[LargeBatch]] = (
    Step("pool relaxation", relax_pools, _can_relax),
    Step("rounding", round_relaxation, _can_round),
    Step("vacating", vacate, _can_vacate),
    Step("single nodes first", start_on_nodes, _can_start_on_nodes),
    Step("column generation", generate_and_dive, _can_dive),
    Step("known columns", solve_known_columns, _can_solve_columns),
    Step("pool branching", branch_on_pools, _can_branch_on_pools),
    Step("exact pricing", price_exactly, _can_price_exactly),
    Step("repeated dives", dive_again, _can_dive_again),
    Step("small neighbourhoods", try_neighbourhoods, _can_search_neighbourhoods),
    Step("single nodes", branch_on_nodes, _can_branch_on_nodes),
    Step("neighbourhoods", search_neighbourhoods, _can_search_on),
)
"""Cheapest first."""


def solve_large_batch(
    best: Incumbent, starts: Sequence[Assignment], tuning: Tuning, deadline: Deadline
) -> str:
    """Runs the steps that are switched on, on each goal. `starts` are the greedy plans.

    Returns the words for what ends it, if the deadline does not.
    """
    search = LargeBatch(best, starts, tuning, deadline)
    optimise_goals(best, search, [step for step in STEPS if step.name not in tuning.without], search.deadline)
    if search.deadline.passed:
        return f"with no time limit, a large batch is searched for {tuning.longest_search:g} seconds"
    return (
        "each step for a batch of this size has done its fixed amount of work, or had its share of the time"
    )
