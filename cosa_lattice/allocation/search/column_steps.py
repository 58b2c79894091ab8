"""The steps of a large batch that work on configurations, by column generation."""

from __future__ import annotations

from cosa_lattice.allocation.column_generation.columns import Columns
from cosa_lattice.allocation.column_generation.exact_pricing import ExactPricer
from cosa_lattice.allocation.column_generation.generation import LEAST_GAIN, Solved
from cosa_lattice.allocation.column_generation.knapsack_pricing import KnapsackPricer
from cosa_lattice.allocation.column_generation.master import MasterModel
from cosa_lattice.allocation.formulations.base import SHORT_SEARCH
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.configuration_set import ConfigurationSet
from cosa_lattice.allocation.search.lexicographic import Step
from cosa_lattice.allocation.search.step_state import LargeBatch

KEPT_CUTS = 10
"""The model over known columns is asked for a plan, so a large pool of cuts only costs memory."""


def _root(search: LargeBatch, goal: int) -> Solved | None:
    """The master after column generation with greedy pricing. The next goals count as faint tie-breaks."""
    best, tuning, most, generation = search.best, search.tuning, search.candidates.most, search.generation
    goals, worth = best.goals[goal : goal + 3], dict[int, float]()
    typical = [abs(each.value(most)) / max(1, sum(most[c] for c in each.weights)) or 1 for each in goals]
    for distance, each in enumerate(goals):
        for number, weight in each.weights.items():
            worth[number] = worth.get(number, 0) + tuning.tie_weight**distance * weight / typical[distance]
    penalty = 100 * max(map(abs, worth.values()), default=1)
    is_fine = generation.is_large and typical[0] > tuning.fine_units and not search.breaks_ties(goal)
    model = MasterModel(
        search.candidates, worth, best.minimums(goal), penalty, generation.substitutions, is_fine
    )
    generation.learn(search.plan())
    return generation.root(model, search.deadline.part(0.5), tuning.work * search.effort(goal))


def generate_and_dive(search: LargeBatch, goal: int) -> None:
    """A plan: column generation with greedy pricing, and a dive."""
    best, work = search.best, search.tuning.work * search.effort(goal)
    root = search.roots.pop(goal, None) or _root(search, goal)
    search.has_dived, search.has_new_columns = True, False
    for solution in search.diver.solutions(root, search.deadline, work) if root else ():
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
    return not search.has_dived or (search.size <= tuning.medium and spent < tuning.total_tie_work)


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
        options={**SHORT_SEARCH, "mip_pool_soft_limit": KEPT_CUTS},
    )
    if outcome.found:
        best.offer_solution(model.solution(outcome.values))
    best.take_outcome(goal, outcome, bounds=False)


def _can_solve_columns(search: LargeBatch, goal: int) -> bool:
    largest = search.tuning.tie_columns_size if search.breaks_ties(goal) else search.tuning.large
    affordable = search.size <= largest and search.column_solves_left > 0
    return affordable and not search.near_enough(goal) and not search.is_ruled


def price_by_knapsack(search: LargeBatch, goal: int) -> None:
    """A bound: column generation with a relaxed knapsack for each node state, for a Lagrangian bound."""
    best, tuning, generation, own = search.best, search.tuning, search.generation, search.best.goals[goal]
    if (root := _root(search, goal)) is None:
        return
    search.roots[goal] = root
    worth = {number: weight / own.divisor for number, weight in own.weights.items()}
    master = root.master.under(root.master.model.with_worth(worth, 1000 * max(worth.values())))
    pricer, time = KnapsackPricer(search.candidates, relaxed=True), search.solve_time(0.3)
    for _ in range(tuning.knapsack_rounds):
        if (vertex := generation.solve(master, time)) is None:
            return
        # Only the first columns are known to fit.
        search.relaxation_reaches.setdefault(goal, own.rounded(vertex.objective))
        worths, loads = pricer.price(master, vertex)
        best.take_bound(
            goal, master.worth_of_requests(vertex) + float(search.candidates.free.counts @ worths)
        )
        # No Lagrangian bound is below the master's value.
        if own.rounded(vertex.objective * (1 + tuning.knapsack_gap)) >= best.bounds[goal].most:
            return
        if not master.add(loads[master.gains(vertex, loads) > LEAST_GAIN], cut=False):
            return


def _can_price_by_knapsack(search: LargeBatch, goal: int) -> bool:
    # For a later goal, the master holds the earlier ones at values that may not be proved.
    plain = (
        goal == 0
        and not search.is_ruled
        and not search.breaks_ties(goal)
        and search.size > search.tuning.large
    )
    return plain and _can_dive(search, goal) and search.generation.suits_knapsack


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
        bound, columns = pricer.price(master, vertex, best.bounds[goal].most / own.divisor, time)
        best.take_bound(goal, bound)
        if not master.add(Columns.of(search.candidates, columns)):
            break
        search.has_new_columns = True
    generation.columns.update(dict.fromkeys(master.columns.listed(search.candidates)))


def _can_price_exactly(search: LargeBatch, goal: int) -> bool:
    affordable = search.pricings_left >= len(search.candidates.free.states)
    affordable &= search.size <= search.tuning.large and not search.is_ruled
    return affordable and not search.breaks_ties(goal)


def dive_again(search: LargeBatch, goal: int) -> None:
    """A plan: a dive with the columns of exact pricing, and several more if the batch took little work."""
    for _ in range(search.tuning.repeats):
        if _can_dive_again(search, goal) and not search.best.closed(goal) and not search.deadline.passed:
            generate_and_dive(search, goal)


def _can_dive_again(search: LargeBatch, goal: int) -> bool:
    if search.is_ruled or search.size <= search.tuning.tiny or search.breaks_ties(goal):
        return False
    if not _can_dive(search, goal):
        return False
    is_worth_it = search.has_new_columns or search.generation.work < search.tuning.total_repeat_work
    return is_worth_it and _may_gain_a_request(search, goal)


def _may_gain_a_request(search: LargeBatch, goal: int) -> bool:
    """Whether the plan is a whole request short of what the relaxation reaches, where that is known."""
    best, reaches = search.best, search.relaxation_reaches.get(goal)
    return reaches is None or reaches - best.values[goal] >= max(best.goals[goal].weights.values())


COLUMN_GENERATION = Step("column generation", generate_and_dive, _can_dive)
KNAPSACK_PRICING = Step("knapsack pricing", price_by_knapsack, _can_price_by_knapsack)
KNOWN_COLUMNS = Step("known columns", solve_known_columns, _can_solve_columns)
EXACT_PRICING = Step("exact pricing", price_exactly, _can_price_exactly)
REPEATED_DIVES = Step("repeated dives", dive_again, _can_dive_again)
