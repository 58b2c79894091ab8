"""What a user changes in a scheduling model is what is solved, or is refused by name."""

import math
import random
import re
import signal
from dataclasses import replace
from functools import cache
from math import log

import pulp
import pytest
from tiny_problems import every_mapping, random_problem

import cosa_lattice as cl
from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.cost.proxy import proxy_of
from cosa_lattice.scheduling.mapspace.equal_shares import with_equal_shares
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.tree_search import LeastCost

CHIP = cl.Accelerator(
    "chip",
    (
        cl.Level("DRAM", read_pj=100, write_pj=100, shared_bandwidth=4),
        cl.Level("Buffer", capacity_bits=8 * 48, fanout=(4, 2), read_pj=2, write_pj=2),
        cl.Level("Regs", capacity_bits=8 * 6, read_pj=0.2, write_pj=0.2),
    ),
)
LAYER = {"layers": [{"name": "product", "gemm": {"M": 8, "N": 12, "K": 6}}]}


@cache
def problem(seed, cosa=False):
    """A tiny problem, and each of its mappings with its cost."""
    accelerator, layer = random_problem(seed, most_mappings=400)
    searched = with_equal_shares(Mapspace(accelerator, layer)) if cosa else None
    mappings = every_mapping(accelerator, layer, searched)
    return accelerator, layer, [(mapping, cost_of(accelerator, layer, mapping)) for mapping in mappings]


def product(loops):
    return math.prod(size for _, size in loops)


def assert_variables_hold(model, result):
    assert all(variable.value() is not None for variable in model.problem.variables())
    assert [row.name for row in model.problem.constraints() if not row.valid(1e-5)] == []
    for index, level in enumerate(result.mapping.levels):
        for name in result.workload.sizes:
            for kind in ("temporal", "spatial"):
                size = result.mapping.factor(name, index, kind)
                assert model.log_factor(level.level, name, kind).value() == pytest.approx(log(size))
        for tensor in result.workload.tensors:
            assert model.keeps(level.level, tensor.name).value() == (tensor.name in level.keeps)
    if isinstance(model, cl.TrueCostModel):
        assert model.log_energy.value() == pytest.approx(log(result.cost.energy_pj))
        assert model.log_cycles.value() == pytest.approx(log(result.cost.cycles))
    else:
        terms = [term.value() for term in (model.utilisation, model.compute, model.traffic)]
        space = Mapspace(result.accelerator, result.workload)
        assert terms == pytest.approx(list(proxy_of(space, result.mapping)), abs=1e-6)


# Each of these changes a model, given one of its mappings. It returns which mappings are then allowed.


def lower_a_fanout(model, rng, mapping, cost):
    rows = [(i, model.rows.get(f"fanout.{level.level}")) for i, level in enumerate(mapping.levels)]
    rows = [(i, row, math.prod(mapping.levels[i].spatial.values())) for i, row in rows if row is not None]
    for _, row, most in rows:
        row.changeRHS(log(most))
    return lambda m, c: all(math.prod(m.levels[i].spatial.values()) <= most for i, _, most in rows)


def narrow_a_mesh(model, rng, mapping, cost):
    axis = rng.choice("xy")
    rows = [
        (i, model.rows.get(f"mesh.{level.level}.{axis.upper()}")) for i, level in enumerate(mapping.levels)
    ]
    rows = [(i, row, product(getattr(mapping.levels[i], f"spatial_{axis}"))) for i, row in rows if row]
    for _, row, most in rows:
        row.changeRHS(log(most))
    return lambda m, c: all(product(getattr(m.levels[i], f"spatial_{axis}")) <= most for i, _, most in rows)


def fix_the_bypasses(model, rng, mapping, cost):
    fixed = [
        name.split(".")[1:] for name in model.variables if name.startswith("keep.") and rng.random() < 0.5
    ]
    keeps = {level.level: level.keeps for level in mapping.levels}
    for level, tensor in fixed:
        variable = model.variables[f"keep.{level}.{tensor}"]
        variable.lowBound = variable.upBound = int(tensor in keeps[level])
    return lambda m, c: all(
        (tensor in each.keeps) == (tensor in keeps[level])
        for level, tensor in fixed
        for each in m.levels
        if each.level == level
    )


def forbid_one_size(model, rng, mapping, cost):
    """A disjunction, with a binary of the user's own."""
    index, name = rng.randrange(len(mapping.levels)), rng.choice(list(model._space.sizes))
    size, loop = mapping.factor(name, index, "temporal"), model.log_factor(mapping.levels[index].level, name)
    larger = model.problem.add_variable("larger", cat=pulp.LpBinary)
    model.problem += loop <= log(size - 0.5) + 10 * larger
    model.problem += loop >= log(size + 0.5) - 10 * (1 - larger)
    return lambda m, c: m.factor(name, index, "temporal") != size


def limit_reads_where_kept(model, rng, mapping, cost):
    """The variable has a value only where the level keeps the tensor."""
    level = cost.levels[-1]
    if "A" not in level.tensors:
        return lambda m, c: True
    model.problem += model.keeps(level.name, "A") == 1
    model.problem += model.variables[f"log_served.{level.name}.A"] <= log(level.tensors["A"].reads + 0.5)
    return lambda m, c: (
        "A" in c.levels[-1].tensors and c.levels[-1].tensors["A"].reads <= level.tensors["A"].reads
    )


def limit_in_tiny_units(model, rng, mapping, cost):
    name = rng.choice(list(model._space.sizes))
    size = mapping.factor(name, 0, "temporal")
    model.problem += 1e-10 * model.log_factor("L0", name) >= 1e-10 * log(size - 0.5)
    return lambda m, c: m.factor(name, 0, "temporal") >= size


def remove_every_cut(model, rng, mapping, cost):
    for family in cl.equations(model).cuts:
        model.remove(family)
    return lambda m, c: True


def shrink_shared_buffers(model, rng, mapping, cost):
    rows = [(i, model.rows.get(f"capacity.{level.name}.total")) for i, level in enumerate(cost.levels)]
    rows = [(i, row) for i, row in rows if row is not None]
    for index, row in rows:
        row.changeRHS(100 * cost.levels[index].fullness)
    return lambda m, c: all(c.levels[i].used_bits <= cost.levels[i].used_bits for i, _ in rows)


def limit_the_cycles(model, rng, mapping, cost):
    model.variables["log_cycles"].upBound = log(cost.cycles)
    return lambda m, c: c.cycles <= cost.cycles


def limit_through_a_free_variable(model, rng, mapping, cost):
    spare = model.problem.add_variable("spare")
    model.problem += model.log_energy + spare <= log(cost.energy_pj)
    model.problem += model.log_cycles - spare <= log(cost.cycles) + 1e-7
    return lambda m, c: c.edp <= cost.edp * (1 + 1e-7)


def limit_the_outermost_reads(model, rng, mapping, cost):
    reads = cost.levels[0].tensors["A"].reads
    model.problem += model.variables["log_served.L0.A"] <= log(reads)
    return lambda m, c: c.levels[0].tensors["A"].reads <= reads


FOR_BOTH = [
    lower_a_fanout,
    narrow_a_mesh,
    fix_the_bypasses,
    forbid_one_size,
    limit_in_tiny_units,
    remove_every_cut,
]
FOR_TRUE_COST = [
    shrink_shared_buffers,
    limit_the_cycles,
    limit_through_a_free_variable,
    limit_the_outermost_reads,
    limit_reads_where_kept,
]


# Each of these sets an objective. It returns a mapping's value, and `min` or `max`.


def keep_the_objective(model, layer):
    if isinstance(model, cl.CosaModel):
        return lambda m, c: proxy_of(model._space, m).weighted((0.1, 10, 1)), min
    return lambda m, c: c.edp, min


def maximise_a_loop(model, layer):
    name = next(iter(layer.sizes))
    model.problem.sense = pulp.LpMaximize
    model.problem.setObjective(model.log_factor("L0", name, "spatial") - model.log_factor("L0", name) + 3)
    return lambda m, c: log(m.factor(name, 0, "spatial") / m.factor(name, 0, "temporal")) + 3, max


def weigh_delay_twice(model, layer):
    model.problem.setObjective(model.log_energy + 2 * model.log_cycles)
    return lambda m, c: log(c.energy_pj * c.cycles**2), min


def minimise_the_larger_figure(model, layer):
    larger = model.problem.add_variable("larger_figure")
    model.problem += larger >= model.log_energy - 4
    model.problem += larger >= model.log_cycles
    model.problem.setObjective(larger)
    return lambda m, c: max(log(c.energy_pj) - 4, log(c.cycles)), min


def minimise_traffic(model, layer):
    model.problem.setObjective(model.traffic)
    return lambda m, c: proxy_of(model._space, m).traf, min


def trade_utilisation_for_compute(model, layer):
    model.problem.sense = pulp.LpMaximize
    model.problem.setObjective(model.utilisation - 2 * model.compute)
    return lambda m, c: proxy_of(model._space, m).util - 2 * proxy_of(model._space, m).comp, max


OBJECTIVES = {
    "edp": [keep_the_objective] * 3 + [maximise_a_loop, weigh_delay_twice, minimise_the_larger_figure],
    "cosa": [keep_the_objective, maximise_a_loop, minimise_traffic, trade_utilisation_for_compute],
}


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("seed", range(60))
def test_a_changed_model_reaches_the_enumerated_optimum(seed, objective):
    accelerator, layer, mappings = problem(seed, objective == "cosa")
    rng, gap = random.Random(seed), 0.05 if seed % 4 == 0 else 0
    model = cl.formulate_schedule(accelerator, layer, objective=objective, gap=gap)
    changes = FOR_BOTH + (FOR_TRUE_COST if objective == "edp" else [])
    rules = [change(model, rng, *rng.choice(mappings)) for change in rng.sample(changes, 2) if mappings]
    value, best_of = rng.choice(OBJECTIVES[objective])(model, layer)
    best = best_of((value(*each) for each in mappings if all(rule(*each) for rule in rules)), default=None)
    result = model.solve()
    if best is None:
        assert (result.status, result.mapping) == ("infeasible", None)
        assert all(variable.value() is None for variable in model.problem.variables())
        return
    assert result.status == "optimal"
    assert result.gap <= gap + 1e-9
    assert all(rule(result.mapping, result.cost) for rule in rules)
    assert result.objective_value == pytest.approx(value(result.mapping, result.cost), abs=1e-7)
    assert best_of(result.bound, best) == pytest.approx(result.bound, abs=1e-7)
    assert gap or result.objective_value == pytest.approx(best, abs=1e-7)
    assert_variables_hold(model, result)


@pytest.mark.parametrize("objective", ["edp", "energy", "latency", "cosa"])
@pytest.mark.parametrize("seed", range(12))
def test_an_unchanged_model_gives_what_schedule_does_and_stays_unchanged(seed, objective):
    accelerator, layer = random_problem(seed)
    options = {"objective": objective, "pad": objective != "cosa" and seed % 3 == 0}
    model = cl.formulate_schedule(accelerator, layer, **options)
    size = model.problem.numVariables(), model.problem.numConstraints()
    result, expected = model.solve(), cl.schedule(accelerator, layer, jobs=1, **options).layers[0]
    assert replace(result, seconds=0) == replace(expected, seconds=0)
    assert (model.problem.numVariables(), model.problem.numConstraints()) == size
    assert not cl.equations(model).changes
    if result.mapping:
        assert_variables_hold(model, result)


@pytest.mark.parametrize("seed", range(12))
def test_a_change_keeps_the_tie_break(seed):
    accelerator, layer, mappings = problem(seed)
    model = cl.formulate_schedule(accelerator, layer, objective="latency", gap=0)
    remove_every_cut(model, None, None, None)
    cost = model.solve().cost
    best = min(((each.cycles, each.energy_pj) for _, each in mappings), default=None)
    assert (cost and (cost.cycles, cost.energy_pj)) == pytest.approx(best)


def test_a_budget_is_a_row_to_tighten_loosen_and_remove():
    free = cl.schedule(CHIP, LAYER, objective="energy", gap=0).layers[0].cost
    fastest = cl.schedule(CHIP, LAYER, objective="latency", gap=0).layers[0].cost
    assert fastest.cycles < free.cycles
    model = cl.formulate_schedule(CHIP, LAYER, objective="energy", gap=0, max_cycles=fastest.cycles - 1)
    assert "budget" in model.solve().reason
    model.rows["cycle_limit"].changeRHS(log(fastest.cycles))
    assert model.solve().cost.energy_pj == pytest.approx(fastest.energy_pj)
    model.remove("cycle_limit")
    assert model.solve().cost.energy_pj == pytest.approx(free.energy_pj)


@pytest.mark.parametrize("objective", ["energy", "cosa"])
def test_a_removed_dataflow_constraint_is_waived_with_a_note(objective):
    layer = {"layers": [{"name": "product", "gemm": {"M": 3, "N": 3, "K": 2}}]}
    model = cl.formulate_schedule(
        replace(CHIP, constraints=(cl.MinUtilisation(1),)), layer, objective=objective
    )
    assert model.solve().status == "infeasible"
    model.remove("minimum_utilisation")
    result = model.solve()
    assert result.objective_value == pytest.approx(
        cl.schedule(CHIP, layer, objective=objective).layers[0].objective_value, rel=0.01
    )
    assert "does not obey" in result.notes[-1]


@pytest.mark.parametrize("objective", ["edp", "cosa"])
def test_a_row_can_be_taken_back(objective):
    model = cl.formulate_schedule(CHIP, LAYER, objective=objective)
    first = model.solve()
    model.problem += model.log_factor("Buffer", "M", "spatial") >= log(16), "too_wide"
    assert model.solve().reason == "No mapping meets the constraints added to the model."
    model.remove("too_wide")
    assert model.solve().mapping == first.mapping


def test_a_coefficient_can_be_made_to_tighten_a_row():
    model = cl.formulate_schedule(CHIP, LAYER, objective="latency")
    model.rows["fanout.Buffer"].addInPlace(log(8) * model.keeps("Regs", "Outputs"))
    model.problem += model.keeps("Regs", "Outputs") == 1
    assert model.solve().mapping.levels[1].spatial == {}


def test_bounds_that_cross_are_infeasible():
    model = cl.formulate_schedule(CHIP, LAYER)
    model.variables["log_cycles"].upBound = 0
    assert "log_cycles" in model.solve().reason


def widen(variable):
    variable.upBound += 1


@pytest.mark.parametrize(
    ("objective", "change", "named"),
    [
        ("edp", lambda m: m.rows["fanout.Buffer"].changeRHS(log(64)), "fanout.Buffer cannot be loosened"),
        ("edp", lambda m: m.remove("tile_fits"), r"tile_fits\.\S+ cannot be loosened"),
        ("edp", lambda m: m.rows["compute_cycles"].changeRHS(1), "compute_cycles cannot be changed"),
        ("edp", lambda m: m.remove("energy"), "energy.total cannot be changed"),
        ("edp", lambda m: m.rows["every_word_moves.DRAM.Inputs"].changeRHS(9), "not made tighter"),
        (
            "edp",
            lambda m: m.problem.setObjective(m.variables["energy_percent.MAC"]),
            "energy_percent.MAC",
        ),
        ("edp", lambda m: widen(m.variables["keep.Regs.Inputs"]), "keep.Regs.Inputs cannot get wider"),
        ("edp", lambda m: m.problem.addConstraint(m.log_energy >= 20, "dear"), "row dear asks for more"),
        ("edp", lambda m: setattr(m.problem, "sense", pulp.LpMaximize), "the objective asks for more"),
        ("edp", lambda m: m.problem.setObjective(m.problem.add_variable("free") + 0), "unbounded"),
        (
            "edp",
            lambda m: m.problem.addConstraint(m.problem.add_variable("log_energy") <= 1),
            "named log_energy",
        ),
        ("cosa", lambda m: m.problem.setObjective(m.problem.add_variable("free") + 0), "unbounded"),
        ("cosa", lambda m: m.problem.setObjective(-m.traffic), "asks for more traffic"),
        ("cosa", lambda m: m.remove("free_loop"), r"free_loop\.\S+ cannot be changed"),
        (
            "cosa",
            lambda m: [m.remove(name) for name in ("one_place", "factorisation")],
            "one_place.*multiply",
        ),
        ("cosa", lambda m: [m.remove(name) for name in ("tile_fits", "tile_primes")], "tile_fits.*needs"),
    ],
)
def test_a_change_that_cannot_be_honoured_is_refused_by_name(objective, change, named):
    model = cl.formulate_schedule(CHIP, LAYER, objective=objective)
    change(model)
    with pytest.raises(cl.InputError, match=named):
        model.solve()


def test_a_loosened_row_that_others_imply_gets_a_note():
    model = cl.formulate_schedule(CHIP, LAYER, objective="cosa")
    model.remove("fanout")
    assert re.match("fanout.Buffer may not be loosened in full.*fanout_primes", model.solve().notes[0])


@pytest.mark.parametrize("objective", ["edp", "cosa"])
@pytest.mark.parametrize("scale", [1e-2, 1e-6, 1e-13, 1e4, 1e20])
def test_the_scale_of_an_objective_changes_nothing(objective, scale):
    model = cl.formulate_schedule("tiny-gemm", objective=objective, gap=0)
    plain = model.problem.objective.copy()
    model.solve()
    best = plain.value()
    model.problem.setObjective(scale * plain)
    result = model.solve()
    assert result.status == "optimal"
    assert [plain.value(), result.objective_value / scale, result.bound / scale] == pytest.approx([best] * 3)


@pytest.mark.parametrize("objective", ["edp", "cosa"])
def test_each_loop_order_can_be_insisted_on(objective):
    chip = replace(CHIP, levels=(replace(CHIP.levels[0], fanout=(2, 1)), *CHIP.levels[1:]))
    for order in cl.formulate_schedule(chip, LAYER, objective=objective).orders("DRAM"):
        model = cl.formulate_schedule(chip, LAYER, objective=objective, gap=0)
        model.problem += model.orders("DRAM")[order] == 1
        for name in order:
            model.problem += model.log_factor("DRAM", name) >= log(2)
        rules = [
            cl.LoopOrder("DRAM", order),
            *(cl.Factor("DRAM", "temporal", name, 2, ">=") for name in order),
        ]
        prescribed = cl.schedule(replace(chip, constraints=tuple(rules)), LAYER, objective=objective, gap=0)
        result = model.solve()
        assert tuple(loop.dimension for loop in result.mapping.levels[0].temporal) == order
        assert result.objective_value == pytest.approx(prescribed.layers[0].objective_value)


def test_rows_can_be_assigned_and_deleted_by_the_names_that_are_shown():
    model = cl.formulate_schedule(CHIP, LAYER, objective="latency")
    unrolled = pulp.lpSum(model.log_factor("Buffer", name, "spatial") for name in "MNK")
    model.rows["fanout.Buffer"] = unrolled <= log(4)
    assert model.solve().cost.utilisation == 4 / 8
    model.rows["fanout.Buffer"] += log(2)
    model.problem += unrolled <= 0
    assert model.solve().cost.utilisation == 1 / 8
    del model.rows[cl.equations(model).changes[0].split()[1].rstrip(":")]
    assert model.solve().cost.utilisation == 2 / 8


def test_names_are_the_users_own_where_a_file_can_hold_them():
    names = ["Main memory", "shared_glb", "shared-glb"]
    levels = tuple(replace(level, name=name) for level, name in zip(CHIP.levels, names, strict=True))
    model = cl.formulate_schedule(replace(CHIP, levels=levels), LAYER)
    assert {"fanout.shared_glb", "served.Main_memory.Inputs"} <= set(model.rows)
    assert model.solve().objective_value == pytest.approx(
        cl.schedule(CHIP, LAYER).layers[0].objective_value, rel=0.01
    )


def test_a_row_holds_at_whole_numbers_and_not_just_near_them():
    model = cl.formulate_schedule(CHIP, LAYER, gap=0)
    loop = model.log_factor("Buffer", "K")
    model.problem += loop <= log(3) - 1e-6
    model.problem += loop >= log(2) + 1e-6
    assert model.solve().status == "infeasible"


@pytest.mark.parametrize("objective", ["energy", "cosa"])
def test_a_large_weight_changes_nothing(objective):
    values = []
    for weight in (10, 1e7):
        model = cl.formulate_schedule(CHIP, LAYER, objective=objective, gap=0)
        chosen = model.problem.add_variable("chosen", cat=pulp.LpBinary)
        model.problem += model.log_factor("DRAM", "N") <= weight * chosen, "limit"
        model.problem += model.log_factor("Regs", "N") <= weight * (1 - chosen)
        result = model.solve()
        assert_variables_hold(model, result)
        values.append(result.objective_value)
    assert values[0] == pytest.approx(values[1])


def test_a_variable_whose_row_is_removed_does_no_harm():
    model = cl.formulate_schedule(CHIP, LAYER, gap=0)
    best = model.solve().objective_value
    model.problem += model.problem.add_variable("mine") >= model.log_cycles, "gone"
    model.solve()
    model.remove("gone")
    model.problem += model.log_energy <= 100
    assert model.solve().objective_value == pytest.approx(best)


def test_cosas_variables_keep_the_places_that_the_objective_chose():
    model = cl.formulate_schedule(CHIP, LAYER, objective="cosa")
    model.problem.sense = pulp.LpMaximize
    model.problem.setObjective(
        model.variables["X.M.2.2.DRAM.temporal"] + model.variables["X.M.2.0.Buffer.spatial"]
    )
    assert model.solve().objective_value == model.problem.objective.value() == 2


def test_rows_of_one_name_are_refused_until_removed():
    model = cl.formulate_schedule(CHIP, LAYER)
    model.problem += model.log_cycles <= 1, "cap"
    with pytest.raises((pulp.PulpError, cl.InputError), match="cap"):
        model.problem += model.log_cycles <= 50, "cap"
        model.solve()
    model.remove("cap")
    assert model.solve().status == "optimal"


def test_a_fanout_that_is_overrun_is_refused_by_name():
    chip = replace(CHIP, levels=(CHIP.levels[0], replace(CHIP.levels[1], fanout=(4, 1)), CHIP.levels[2]))
    model = cl.formulate_schedule(chip, LAYER, objective="cosa")
    for family in ("fanout", "fanout_primes", "macs_in_use"):
        model.remove(family)
    with pytest.raises(cl.InputError, match=r"fanout\.Buffer"):
        model.solve()
    assert all(variable.value() is None for variable in model.problem.variables())


def test_after_ctrl_c_the_result_says_so_and_the_variables_hold_it(monkeypatch):
    offer = LeastCost._offer

    def offer_and_interrupt(*arguments):
        kept = offer(*arguments)
        if kept:
            signal.raise_signal(signal.SIGINT)
        return kept

    monkeypatch.setattr(LeastCost, "_offer", offer_and_interrupt)
    model = cl.formulate_schedule(CHIP, LAYER, gap=0)
    model.problem += model.log_energy <= 100
    result = model.solve()
    assert (result.interrupted, result.status) == (True, "feasible")
    assert_variables_hold(model, result)


def test_a_constant_in_the_objective_changes_nothing():
    model = cl.formulate_schedule(CHIP, LAYER, gap=0)
    best = model.solve().cost.edp
    model.problem.setObjective(model.problem.objective + 1e12)
    assert model.solve().cost.edp == pytest.approx(best)


def test_a_row_that_is_taken_out_can_be_put_back():
    model = cl.formulate_schedule(CHIP, LAYER, objective="latency")
    model.rows["one at a time"] = (
        pulp.lpSum(model.log_factor("Buffer", name, "spatial") for name in "MNK") <= 0
    )
    row = model.rows.pop("one at a time")
    assert model.solve().cost.utilisation == 1
    for _ in range(2):
        model.rows["one at a time"] = row
    with pytest.raises(cl.InputError, match="must be a comparison"):
        model.rows["one at a time"] = model.log_cycles
    assert model.solve().cost.utilisation == 1 / 8


def test_a_weight_that_highs_would_drop_is_refused():
    model = cl.formulate_schedule(CHIP, LAYER)
    model.problem += model.log_cycles + 1e-9 * model.problem.add_variable("bytes", 0) <= 9, "mixed"
    with pytest.raises(cl.InputError, match="row mixed gives bytes a weight"):
        model.solve()


def test_a_row_on_a_bypass_that_is_no_choice_says_so():
    model = cl.formulate_schedule(CHIP, LAYER, objective="cosa")
    model.problem += model.keeps("Buffer", "Inputs") == 0, "bypass"
    assert model.solve().reason.startswith("Row bypass cannot hold")


def test_an_objective_of_ones_own_is_reported_as_such():
    model = cl.formulate_schedule(CHIP, LAYER, gap=0)
    model.problem.setObjective(model.log_cycles)
    result = model.solve()
    assert result.objective == "custom"
    assert result.objective_value == pytest.approx(log(8 * 12 * 6 / 8)) == pulp.value(model.problem.objective)
    assert "Objective (custom)" in str(result)


def test_an_export_holds_the_changes(tmp_path):
    model = cl.formulate_schedule(CHIP, LAYER)
    model.problem += model.log_factor("Buffer", "M", "spatial") <= 0, "mine"
    model.remove("macs_in_use")
    model.export(tmp_path / "model.lp")
    text = (tmp_path / "model.lp").read_text()
    assert ("mine:" in text, "macs_in_use" in text, "tangent.energy" in text) == (True, False, True)
    assert not any(name.startswith("tangent") for name in model.rows)
