"""The tuning of the `milp` method: which path a batch takes, and how much work each step may do."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """The numbers that trade time for a better plan or bound. None can make a plan illegal or a bound false.

    A batch's *size* is its number of pairs of a node and a piece that the node could hold. Counts of work end
    the steps, so that a run is repeatable; seconds only guard against a slow solver.
    """

    without: frozenset[str] = frozenset()
    """The names of the steps that are switched off."""

    # Paths
    most_configurations: int = 4000
    """Past this many undominated configurations, they are not listed."""
    most_pairs: int = 20_000_000
    """Past this many distinct nodes times distinct pieces, no model is built."""
    most_for_best_fit: int = 1_000_000
    """Past this many requests times nodes, best fit is too slow: it looks at every node for every request."""
    few_priorities: int = 8
    """With this few, the search of each priority starts as it would if no lower one were there."""
    tiny: int = 150
    small: int = 600
    medium: int = 2500
    large: int = 10_000
    """The sizes up to which the dearer steps run."""
    large_gap: float = 0.0025
    """Past `largest_of_nodes` and with no time limit, the slower searches for a plan stop at this gap."""
    longest_solve: float = 30.0
    """Seconds for one call of HiGHS."""
    longest_search: float = 120.0
    """Seconds for the large-batch search, where the caller gave no limit."""

    # Listed configurations
    branches: int = 20_000
    tie_branches: int = 200
    """Branch-and-bound nodes for a goal that decides the status, and for one that only breaks ties."""
    few_nodes: int = 32
    """On this few nodes, rounding the relaxation is quicker than presolve or a subproblem."""
    many_nodes: int = 2000
    near_counts: int = 8
    near_gap: float = 1e-3
    """On more nodes, the heights left are first sought this near the relaxation, and kept at this gap."""

    # Ties in a large batch
    tie_weight: float = 0.004
    """In column generation, the weight of each goal beside the one before it."""
    tie_gap: float = 0.02
    """Past the size `small`, a goal that only breaks ties is left at this gap."""
    tie_effort: float = 1 / 8
    """The part of a step's usual work that a goal gets if it only breaks ties."""
    tie_columns_size: int = 1200
    """The size up to which such a goal is solved over the known columns."""

    # The pool model
    pool_holdings: int = 60_000
    ruled_pool_holdings: int = 20_000
    """Pools are made coarser until the model has at most this many `holds` variables; and under rules."""
    most_pool_holdings: int = 200_000
    most_ruled_holdings: int = 30_000
    """Past this many, even with the coarsest pools, the capacity model takes its place; and under rules."""
    most_placements: int = 4000
    """Listed placements of shapes in one model, of which one shape on one pool may take a quarter."""
    most_arcs: int = 20_000
    most_node_arcs: int = 40
    """Arcs for shares in one model of pools, and for one single node."""
    most_relaxations: int = 8
    """Solves of a relaxation of more than `medium` variables."""
    pool_branches: int = 200
    """Branch-and-bound nodes for the pool model in whole numbers."""
    node_branching: int = 100_000
    """Branch-and-bound nodes times variables, for one solve of the model of single nodes."""
    most_node_solves: int = 3
    """Such solves in all, past the size `tiny`."""
    ruled_branching: float = 4
    """Under rules, how many times as much it gets once the other steps have had their turn."""
    nodes_first: int = 1200
    largest_of_nodes: int = 20_000
    """Under rules: the sizes up to which that model is solved before any other step, and at all."""

    # Local search
    brief_patience: int = 1200
    long_patience: int = 3000
    """The iterations in which it must make room for one more request; at first, and at a later try."""
    most_local_cells: int = 20_000_000
    """Past this many cells in one of its tables, it does not run."""
    reinstating_share: float = 0.2
    """The part of the time that is kept for undoing evictions."""

    # Neighbourhoods
    neighbourhood_sizes: tuple[int, ...] = (30, 30, 45, 60, 90, 130, 200)
    """The `holds` variables of the pieces in one. The next size is taken while nothing is gained."""
    neighbourhood_tries: int = 12
    """How many neighbourhoods of each size may gain nothing."""
    neighbourhood_requests: int = 8
    """How many classes that wait join the pieces of one."""
    first_neighbourhoods: int = 4
    """How many of the sizes the first, short search takes."""
    neighbourhood_work: float = 4000
    """For one search: the squares of its models' sizes and a little for each, in about milliseconds."""

    # Column generation
    work: float = 1.2e8
    """Array cells and simplex pivots for one goal: several seconds' worth."""
    total_work: float = 2.4e8
    total_tie_work: float = 6e7
    """Once this much is spent in all, no further goal gets any; and none that only breaks ties."""
    rounds: int = 150
    dive_rounds: int = 4
    """Rounds of pricing at the start, and after each step of a dive."""
    patience: int = 8
    """Pricing stops after this many rounds without a gain."""
    fills: int = 1200
    packed_fills: int = 240
    """Greedy fills in a round; and where shapes or slices need a packing search."""
    fill_pieces: int = 64
    """Each fill chooses among this many pieces."""
    fill_noise: tuple[float, ...] = (0.02, 0.1, 0.4, 1.5)
    fill_skips: tuple[float, ...] = (0.0, 0.15, 0.5)
    """Each fill draws how much noise its prices get, and its chance to move on from a piece that fits."""
    new_columns: int = 200
    master_columns: int = 1000
    kept_columns: int = 600
    """Columns added in a round; and, besides a few for each row, kept in the master and for later steps."""
    costly_loss: float = 0.05
    """In requests' worth, the loss at which a dive takes a step back."""
    second_tries: int = 6
    other_columns: int = 3
    """The steps that one dive may take back, and the columns that it tries in place of each."""
    retries_for_loss: int = 2
    small_loss: float = 0.1
    """Further dives while the best has lost this part of a request's worth.

    Past the size `large` it must have lost a whole request, unless the goal is fine.
    """
    retries: int = 6
    reopened_nodes: int = 40
    """Further dives while an earlier goal falls short, and the nodes that each fills anew."""
    repeats: int = 4
    total_repeat_work: float = 3e7
    """Further runs of column generation on one goal, while less than this much work is spent in all."""
    column_branches: int = 50
    most_column_solves: int = 8
    """Branch-and-bound nodes for the model over the known columns, and its solves in all."""
    most_pricings: int = 200
    """How many times in all exact pricing prices a node state."""
    pricing_branches: int = 1000
    pricing_work: int = 500_000
    """Branch-and-bound nodes for each of its MILPs, and for one goal their squared sizes in sum."""
    seed: int = 0
    """Picks the random fills."""

    # Column generation past the size `large`
    large_patience: int = 4
    knapsack_patience: int = 2
    """In place of `patience`; and where a knapsack prices too."""
    few_states: int = 60
    """On more open node states than this, each gets too few fills, so a knapsack prices too."""
    most_knapsack_cells: int = 1_500_000
    """Past this many cells in the tables of all kinds of node, no knapsack is solved."""
    knapsack_rounds: int = 12
    knapsack_gap: float = 1e-4
    """The knapsack's bound is sought for this many rounds, or until it is this near the master's value."""
    rounded_part: int = 6
    """A step of a dive rounds up one in this many of the columns in use; on a smaller batch, one in 20."""
    dive_loss: float = 0.002
    """In requests' worth, the loss at which a dive prices again."""
    fine_units: int = 10
    """A goal is *fine* if a typical request has more of its units."""


DEFAULT_TUNING = Tuning()
