"""One layer's model over a grid, against every mapping of every design."""

import math
import random
import warnings
from dataclasses import replace

import highspy
import pytest
import tiny_problems as tiny
from design_problems import random_grid

import cosa_lattice as cl
from cosa_lattice.milp.formulation import family_of

pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")

OBJECTIVES = ("edp", "energy", "latency", "area")
CLOSE = 1e-8
LAYER = {"layers": [{"name": "product", "gemm": {"M": 4, "K": 2, "N": 6}}]}
SHEET = (
    cl.Macro(32, 3, 3, None, 100, 0.5),
    cl.Macro(96, 1, 1, None, 300, 2),
    cl.Macro(256, 2, 2, None, 700, 1),
)
CHIP = cl.Accelerator(
    "chip",
    (cl.Level("DRAM", read_pj=50, write_pj=50, shared_bandwidth=4), cl.Level("Buffer", 96, macros=SHEET)),
    cl.Mac(energy_pj=1, area_um2=100, leak_pj=0.1),
)
VARY = {"Buffer.capacity": "4B,12B,32B", "Buffer.fanout": "1x1,1x4,2x2,6x1"}


def with_free_accesses(rng, accelerator):
    """Some prices are 0, in some macros and not in others."""

    def free(part, keys):
        return replace(part, **{key: 0 for key in keys if rng.random() < 0.5})

    def level(own):
        macros = tuple(free(macro, ("read_pj", "write_pj", "leak_pj", "area_um2")) for macro in own.macros)
        return replace(own, macros=macros) if macros else free(own, ("read_pj", "write_pj"))

    mac = free(accelerator.mac, ("energy_pj",))
    return replace(accelerator, levels=tuple(map(level, accelerator.levels)), mac=mac)


def figure(objective, area, energy, cycles):
    return {"edp": energy * cycles, "energy": energy, "latency": cycles, "area": area}[objective]


def require_proved(result, values, gap):
    """`values` has the value of each mapping that may be chosen, by its design."""
    if not (every := [value for own in values.values() for value in own]):
        assert (result.status, result.design) == ("infeasible", None)
        assert result.reason
        return
    assert result.status == "optimal"
    own = values[tuple(result.design.values.values())]
    assert any(result.objective_value == pytest.approx(value, rel=CLOSE) for value in own)
    assert result.bound <= min(every) * (1 + CLOSE)
    assert result.objective_value <= result.bound * (1 + gap + CLOSE)


def clustered_grids(seed):
    """Grids whose designs differ in how many clusters they have."""
    rng = random.Random(seed)
    for _ in range(40):
        grid = random_grid(rng.random(), 2000)
        top, *beneath = grid.base.levels
        if (top.name, "fanout") in grid.varied:
            beneath = (replace(level, cluster=rng.choice([2, 3, 4, 8])) for level in beneath)
            yield replace(grid, base=replace(grid.base, levels=(top, *beneath)))


def check_grid(seed, grid):
    """Solves a grid as built, with rows on its binaries, and with a row on its energy. False if refused."""
    rng = random.Random(seed)
    if rng.random() < 0.25:
        grid = replace(grid, base=with_free_accesses(rng, grid.base))
    layer, designs, (_, keywords) = grid.networks[0][1][0], grid.designs(), grid.arguments
    costs = {key: tiny.every_cost(design, layer) for key, design in designs.items()}
    every = sorted(cost for own in costs.values() for cost in own) or [(1, 1)]
    objective, gap = OBJECTIVES[seed % 4], rng.choice([0, 0, 0.05])
    area = rng.choice([None, *rng.choices([design.area_mm2 for design in designs.values()], k=2)])
    cycles = rng.choice(every)[1] if objective == "area" or rng.random() < 0.3 else None
    options = {"max_area": area, "max_cycles": cycles, "objective": objective, "gap": gap}
    try:
        model = cl.formulate_design(grid.base, layer, vary=keywords["vary"], tie=keywords["tie"], **options)
    except cl.InputError as error:
        assert "Use `design`" in str(error)
        return False

    def solve(is_left=lambda key: True, most_pj=math.inf):
        values = {
            key: [
                figure(objective, designs[key].area_mm2, *cost)
                for cost in own
                if cost[1] <= (cycles or math.inf) and cost[0] <= most_pj
            ]
            for key, own in costs.items()
            if is_left(key) and designs[key].area_mm2 <= (area or math.inf) * (1 + 1e-12)
        }
        with warnings.catch_warnings(action="error", category=cl.SolverWarning):
            require_proved(result := model.solve(), values, gap)
        return result.design

    best = solve()
    ruled_out = tuple(best.values.values()) if best else next(iter(designs))
    chosen = [model.chosen(name)[text] for name, text in zip(keywords["vary"], ruled_out, strict=True)]
    model.problem += sum(chosen) <= len(chosen) - 1
    solve(lambda key: key != ruled_out)
    most_pj = rng.choice(every)[0] * (1 + 1e-6) or math.inf
    model.problem += model.log_energy <= min(100, math.log(most_pj))
    solve(lambda key: key != ruled_out, most_pj)
    return True


@pytest.mark.parametrize("seed", range(24))
def test_the_answer_is_the_best_of_every_mapping_of_every_design(seed):
    check_grid(seed, random_grid(seed, 2000))


@pytest.mark.parametrize("seed", range(12))
def test_the_answer_is_the_best_where_the_clusters_follow_the_mesh(seed):
    assert any(check_grid(seed, grid) for grid in clustered_grids(seed))


@pytest.fixture(scope="module")
def costs():
    """The area, energy and cycles of each mapping of `LAYER` on the designs of `VARY`."""
    (layer,), found = cl.load(LAYER).layers, {}
    for size in (4, 12, 32):
        for x, y in ((1, 1), (1, 4), (2, 2), (6, 1)):
            buffer = replace(CHIP.levels[1], capacity_bits=8 * size, fanout=(x, y))
            design = replace(CHIP, levels=(CHIP.levels[0], buffer))
            area = ({4: 100, 12: 300, 32: 700}[size] + 100 * x * y) / 1e6
            found[f"{size}B", f"{x}x{y}"] = [(area, *cost) for cost in tiny.every_cost(design, layer)]
    return found


def test_the_variables_hold_the_design_and_its_figures(costs):
    model = cl.formulate_design(CHIP, LAYER, vary=VARY, max_area=7e-4, gap=0)
    result = model.solve()
    best = result.design
    within = [energy * cycles for own in costs.values() for area, energy, cycles in own if area <= 7e-4]
    assert result.objective_value == pytest.approx(min(within))
    assert (result.designs, result.within_area) == (12, 7)
    for key, text in best.values.items():
        assert {value for value, on in model.chosen(key).items() if on.value()} == {text}
    assert math.exp(model.log_area.value()) == pytest.approx(best.area_mm2)
    assert math.exp(model.log_energy.value()) == pytest.approx(best.energy_pj)
    (layer,) = best.networks[0].schedule.layers
    assert cl.evaluate(best.accelerator, LAYER, layer.mapping).layers[0].cost == layer.cost


def test_the_budget_of_area_can_be_changed_and_removed(costs):
    model = cl.formulate_design(CHIP, LAYER, vary=VARY, max_area=1e-4, gap=0)
    none = model.solve()
    assert (none.status, none.unmet) == ("infeasible", "max_area")
    assert "The smallest has 0.0002" in none.reason
    for most in (5e-4, math.inf):
        if most < math.inf:
            model.rows["area_limit"].changeRHS(math.log(most))
        else:
            model.remove("area_limit")
        values = {key: [e * c for area, e, c in own if area <= most] for key, own in costs.items()}
        require_proved(model.solve(), values, 0)


def test_an_objective_of_the_users_may_weigh_the_area(costs):
    model = cl.formulate_design(CHIP, LAYER, vary=VARY, gap=0)
    model.problem.setObjective(model.log_energy + model.log_cycles + 2 * model.log_area)
    result = model.solve()
    least = min(math.log(energy * cycles * area**2) for own in costs.values() for area, energy, cycles in own)
    assert (result.objective, result.status) == ("custom", "optimal")
    assert result.objective_value == pytest.approx(least)
    assert result.bound <= least + CLOSE
    assert result.design.networks[0].schedule.layers[0].bound is None


@pytest.mark.parametrize("size", ["12B", "32B"])
def test_a_row_may_ask_for_at_least_some_value(costs, size):
    model = cl.formulate_design(
        CHIP, LAYER, vary={**VARY, "Buffer.capacity": "32B,4B,12B"}, objective="area", gap=0
    )
    model.problem += model.variables[f"at_least.Buffer.capacity.{size}"] >= 1
    areas = {key: [area for area, _, _ in own] for key, own in costs.items() if key[0] in (size, "32B")}
    require_proved(model.solve(), areas, 0)


def test_the_least_area_takes_the_least_edp_of_those_that_tie(costs):
    best = cl.formulate_design(CHIP, LAYER, vary=VARY, objective="area", max_cycles=30, gap=0).solve().design
    area, edp = min((area, e * c) for own in costs.values() for area, e, c in own if c <= 30)
    assert (best.area_mm2, best.edp) == pytest.approx((area, edp))


def test_an_exported_model_bounds_the_grid(tmp_path):
    model = cl.formulate_design(CHIP, LAYER, vary=VARY, max_area=7e-4, gap=0)
    model.export(tmp_path / "design.lp")
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / "design.lp"))
    highs.run()
    assert 0.98 < math.exp(highs.getObjectiveValue()) / model.solve().objective_value <= 1 + 1e-4


def test_each_family_has_a_formula_and_each_row_a_family():
    model = cl.formulate_design(
        CHIP, LAYER, vary={**VARY, "DRAM.shared_bandwidth": "1,unlimited"}, max_area=1
    )
    shown = cl.equations(model)
    assert {family_of(name) for name in model.rows} == {*shown.families, *shown.cuts}
    figures = ("once", "capacity", "mesh", "bandwidth", "price", "leakage", "area")
    assert {*(f"chosen_{each}" for each in figures), "area", "area_term", "area_limit"} <= {*shown.families}
    assert all("=" in formula for formula in shown.families.values())
    assert all("Source: " in family.__doc__ for family in model.families.values())


def test_with_no_time_a_design_has_a_mapping_and_a_true_bound(costs):
    result = cl.formulate_design(CHIP, LAYER, vary=VARY, time_limit=0, gap=0).solve()
    least = min(energy * cycles for own in costs.values() for _, energy, cycles in own)
    assert result.status == "feasible"
    assert result.bound <= least <= result.objective_value


@pytest.mark.parametrize(
    ("inputs", "keywords", "message"),
    [
        ((CHIP, LAYER), {"vary": {"Buffer.capacity": "0B,4B"}}, "capacity=0B Buffer holds nothing.*`design`"),
        (("simba", "bert-base"), {"vary": {"dim.tokens": "8,16"}}, "dim.tokens.*`design`"),
        (("simba", "alexnet"), {"vary": {"GlobalBuffer.fanout": "2,4"}}, "a model is for one layer"),
        (("simba", LAYER), {"vary": {"GlobalBuffer.fanout": "2,4"}, "max_area": 1}, "has an area"),
        ((CHIP, LAYER), {"vary": VARY, "objective": "cosa"}, "the objective is one of"),
        ((CHIP, LAYER), {"vary": VARY, "max_area": -1}, "above 0"),
    ],
)
def test_what_cannot_be_one_model_is_refused(inputs, keywords, message):
    with pytest.raises(cl.InputError, match=message):
        cl.formulate_design(*inputs, **keywords)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.problem.addConstraint(model.log_area >= -7), "asks for more log_total_area"),
        (lambda model: model.remove("chosen_once"), "cannot be changed or removed"),
        (
            lambda model: model.problem.addConstraint(model.variables["log_mesh.Buffer.X"] <= 0),
            "cannot be used",
        ),
        (lambda model: model.chosen("Buffer.size"), "not one of Buffer.capacity, Buffer.fanout"),
    ],
)
def test_a_change_that_cannot_be_honoured_is_refused(change, message):
    model = cl.formulate_design(CHIP, LAYER, vary=VARY)
    with pytest.raises(cl.InputError, match=message):
        change(model)
        model.solve()
