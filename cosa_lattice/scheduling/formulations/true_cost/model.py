"""The true-cost model: the list of its families, and what their symbols stand for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

from cosa_lattice.milp.formulation import Family, Row
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.scheduling.formulations import cosa
from cosa_lattice.scheduling.formulations.common import constraints as common
from cosa_lattice.scheduling.formulations.common import cuts as common_cuts
from cosa_lattice.scheduling.formulations.common.model import COMMON_SYMBOLS
from cosa_lattice.scheduling.formulations.true_cost import cuts
from cosa_lattice.scheduling.formulations.true_cost.constraints import (
    costs,
    overlap,
    reuse,
    traffic,
    unfinished,
)
from cosa_lattice.scheduling.formulations.true_cost.lazy import chords, rounding, tangents
from cosa_lattice.scheduling.formulations.true_cost.variables.model import TrueCostVariables
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.stopping import Deadline


class TrueCost(TrueCostVariables):
    """A relaxation of the cost model, which minimises the logarithm of energy, cycles or their product.

    Set the variables as any legal mapping dictates, and every row holds with the objective at its true
    value. So the model's optimum is never above the cost of a legal mapping.
    """

    CONSTRAINTS: ClassVar[Mapping[str, Family]] = {
        # A mapping that the hardware can run
        "factorisation": common.loops_multiply_to_sizes,
        "one_size": common.dimensions_have_one_size,
        "one_order": cosa.levels_have_one_order,
        "fanout": cosa.loops_fit_fanouts,
        "mesh": common.loops_fit_meshes,
        "along_x": common.primes_along_x_are_unrolled,
        "one_axis": common.dimensions_lie_along_one_axis,
        "one_window": common.windows_take_one_case,
        "window_extent": common.cases_match_loops,
        "tile_fits": cosa.tiles_fit_buffers,
        "capacity_term": costs.tiles_have_shares_of_capacity,
        "capacity": costs.capacity_shares_add_up,
        # The user's dataflow constraints and budgets
        "factor_range": common.loops_are_within_their_ranges,
        "keep": common.tensors_are_kept_or_bypassed,
        "prescribed_order": common.orders_are_as_prescribed,
        "spatial_order": common.x_comes_first_in_spatial_orders,
        "split": common.splits_are_as_prescribed,
        "minimum_utilisation": common.enough_macs_are_in_use,
        "maximum_utilisation": common.macs_in_use_are_limited,
        "energy_limit": costs.energy_is_within_budget,
        "cycle_limit": costs.cycles_are_within_budget,
        # Reuse and multicast
        "free_loop": cosa.free_loops_come_first,
        "tensor_stays": reuse.staying_tensors_are_not_moved,
        "carried_reuse": reuse.reuse_is_carried_through_levels,
        "one_coincidence": reuse.tiles_coincide_in_one_way,
        "coincidence": reuse.coincidences_match_loops,
        # Overlap between the tiles of a sliding window
        "one_first_loop": overlap.orders_have_one_first_loop,
        "one_slide_source": overlap.slides_have_one_source,
        "slide_is_first": overlap.sliding_loops_come_first,
        "nothing_before_slide": overlap.no_loop_comes_before_a_slide,
        "slide_length": overlap.slide_lengths_are_loops,
        "slide_size": overlap.slides_are_long_enough,
        "slide_stride": overlap.slide_strides_cover_unrolling,
        # Words
        "delivered": traffic.deliveries_follow_loops,
        "served": traffic.levels_serve_their_children,
        "asked_if_kept": traffic.keepers_ask_for_deliveries,
        "asked_if_bypassed": traffic.bypassed_levels_pass_requests_on,
        "passes": traffic.every_pass_is_a_visit,
        "first_visit": traffic.second_visits_are_revisits,
        "revisit_chord": traffic.revisits_lie_above_their_chord,
        # Unfinished sums, where they are wider than results
        "split_sums": unfinished.unrolled_reductions_split_sums,
        "unfinished": unfinished.revisited_or_split_sums_are_unfinished,
        "unfinished_updates": unfinished.updates_are_unfinished_until_the_last,
        "unfinished_fits": unfinished.unfinished_tiles_fit_buffers,
        # Energy and cycles
        "accesses": costs.accesses_cover_words,
        "cluster_cap": costs.clusters_cap_the_instances_charged,
        "energy_term": costs.counts_have_shares_of_energy,
        "energy": costs.energy_shares_add_up,
        "compute_cycles": costs.cycles_cover_compute,
        "bandwidth_term": costs.counts_have_shares_of_bandwidth,
        "bandwidth": costs.bandwidth_shares_add_up,
        # Stalls, where a level does not overlap
        "awaited": costs.counts_are_awaited,
        "stall_term": costs.transfers_have_shares_of_cycles,
        "stall": costs.stalls_cover_transfers,
        "stalled_compute": costs.compute_waits_for_stalls,
    }
    LAZY_ROWS: ClassVar[Mapping[str, Callable[..., Iterable[Row]]]] = {
        "tangent": tangents.share_lies_above_tangent,
        "least_share": tangents.share_is_not_negligible,
        "visits_reach": chords.breakpoint_is_reached,
        "revisit_piece": chords.revisits_lie_above_piece,
        "whole": rounding.count_is_whole,
    }
    CUTS: ClassVar[Mapping[str, Family]] = {
        "macs_in_use": common_cuts.macs_in_use_are_reachable,
        "fanout_primes": common_cuts.unrolled_primes_form_a_product,
        "tile_primes": common_cuts.tile_primes_form_a_product,
        "every_word_moves": cuts.every_word_moves,
        "capacity_least": cuts.kept_tiles_take_room,
        "some_level_serves": cuts.some_level_serves,
        "multicast": cuts.multicast_is_limited,
        "one_rests": cuts.one_tensor_is_stationary,
        "rests": cuts.only_the_stationary_tensor_is_reused,
        "order_gains": common_cuts.chosen_orders_gain,
        "order_matters": cuts.chosen_orders_matter,
        "stay_matters": cuts.stays_matter,
        "tensor_moves": cuts.tensors_stay_unless_moved,
        "loop_sinks": cuts.unanchored_loops_move_down,
    }
    SYMBOLS: ClassVar[Mapping[str, str]] = {
        "E, C": "the logarithms of the energy in pJ and of the cycles",
        **COMMON_SYMBOLS,
        "stays[v, i]": "1 if no loop of level i moves v",
        "reuse[v, i]": "the logarithm of the steps that v stays in place for: free loops, and carried",
        "carried[v, i]": "the part of that reuse which comes from the levels further out",
        "rests[v, i]": "1 if v is the tensor that is stationary beneath level i",
        "coincide[w, i, c]": "1 if the spatial loops on the window w reach some tiles twice, as in case c",
        "distinct[v, i]": "the logarithm of the different tiles of v beneath level i",
        "first[o, d, i]": "1 if level i has the order o, with d as its first loop",
        "slide_from[w, d, j]": "1 if the window w slides under the loop over d at level j",
        "overlap[v, i]": "the logarithm of what the chosen cases save by sliding",
        "D[v, i], S[v, i], A[v, i]": "the logarithms of the words delivered, served and asked for",
        "length[w, d, j]": "the logarithm of that loop while it does, and otherwise 0",
        "revisited[i]": "1 if level i visits each output word more than once",
        "reached[i, m]": "1 if it visits each more than m times",
        "visits[i]": "the logarithm of the visits to each output word",
        "revisits[i]": "the logarithm of the fraction of those visits that are not the first",
        "summed": "the dimensions whose steps add to one element of the output",
        "split_sums[i]": "1 if different instances of level i add to the same elements",
        "unfinished[i]": "1 if level i holds unfinished sums; it has narrow results if those are wider",
        "early[i]": "the logarithm of the fraction of its updates that are unfinished",
        "q": "a count: a tensor's reads, fills or updates at one level, or its unfinished sums' extra bits",
        "words[q], accesses[q]": "the logarithms of a count's words and accesses, for one instance",
        "capped[i]": "1 if level i has more instances in use than clusters",
        "spared[i]": "the logarithm of its instances in use over its clusters, while it does",
        "unlisted[v, i]": "the most that overlap could save on a tile that is too large to keep",
        "charged[q]": "the logarithm of the instances in use, less those that clusters spare",
        "on[q]": "1 if the level keeps the tensor and the count is not 0",
        "stall[i]": "the per cent of the cycles in which level i is waited for, if it does not overlap",
        "awaited[q, i]": "1 if the count is part of the transfers of level i",
        "share": "a summand's part of its total, which tangents tie to its logarithm",
        "passing[v, j]": "the words that pass level j, over all instances and over the energy",
        "lowest[j]": "the lowest price of a word at level j or above, and 0 past level i",
    }

    def __init__(
        self,
        space: Mapspace,
        objective: Objective = "edp",
        budgets: Figures | None = None,
        deadline: Deadline | None = None,
        *,
        break_symmetry: bool = False,
        cycle_pj: float = 0.0,
    ) -> None:
        super().__init__(space, budgets or Figures(), deadline, break_symmetry, cycle_pj)
        self.problem.setObjective(self.log_cost(objective))
        self.objective_formula = {"energy": "E", "latency": "C"}.get(objective, "E + C")
