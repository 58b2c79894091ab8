"""The steps of a large batch that work on configurations, by column generation."""

from __future__ import annotations

from cosa_lattice.allocation.column_generation.exact_pricing import ExactPricer
from cosa_lattice.allocation.column_generation.master import MasterModel
from cosa_lattice.allocation.formulations.base import SHORT_SEARCH
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.configuration_set import ConfigurationSet
from cosa_lattice.allocation.search.lexicographic import Step
from cosa_lattice.allocation.search.step_state import LargeBatch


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


COLUMN_GENERATION = Step("column generation", generate_and_dive, _can_dive)
KNOWN_COLUMNS = Step("known columns", solve_known_columns, _can_solve_columns)
EXACT_PRICING = Step("exact pricing", price_exactly, _can_price_exactly)
REPEATED_DIVES = Step("repeated dives", dive_again, _can_dive_again)
