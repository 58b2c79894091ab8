"""Every family states its formula and source, and `equations` shows a model as its paper would."""

import math
import re

import pytest

import cosa_lattice as cl
from cosa_lattice.milp.formulation import family_of
from cosa_lattice.milp.notation import formula_of, latex_of, latex_text

MODELS = {
    "cosa": lambda: cl.formulate_schedule("eyeriss", "alexnet", layer="conv3", objective="cosa"),
    "true cost": lambda: cl.formulate_schedule("simba", "alexnet", layer="conv2", max_cycles=10**7),
    "configurations": lambda: cl.formulate_allocation("mpcx-batch"),
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]()


def test_each_family_has_a_formula_and_a_source(model):
    for name, family in model.families.items():
        assert re.search("=| in ", formula_of(family)), name
        assert "Source: " in family.__doc__, name


def test_each_row_is_in_a_family_that_has_one_line(model):
    shown = cl.equations(model)
    assert {family_of(name) for name in model.rows} == {*shown.families, *shown.cuts}
    assert sum(shown.sizes.values()) == sum(
        any(weight for _, weight in row.items()) for row in model.problem.constraints()
    )
    for name, formula in shown.families.items():
        assert len(re.findall(rf"^  {name} \([\d,]+\) +{re.escape(formula)}$", repr(shown), re.M)) == 1
    latex = shown._repr_latex_()
    assert latex.count("{") == latex.count("}")
    assert "sum over" not in latex


def test_a_prefix_picks_families_and_changes_are_listed():
    model = MODELS["true cost"]()
    model.problem += 2 * model.log_cycles - model.keeps("GlobalBuffer", "Inputs") <= 30, "mine"
    model.rows["fanout.GlobalBuffer"].changeRHS(math.log(4))
    model.remove("macs_in_use")
    shown = cl.equations(model, "fanout")
    assert shown.families == {"fanout": "sum over d of s[d, i] <= log fanout[i] for each level i"}
    assert [line.partition(":")[0] for line in shown.changes] == [
        "added mine",
        "edited fanout.GlobalBuffer",
        "removed macs_in_use",
    ]
    assert shown.changes[1].endswith("≤ 1.386")


def test_the_notation_becomes_latex():
    latex = latex_of("sum over j < i of s[d, j] <= log most * x for each level i")
    assert latex.replace(" ", "") == (
        r"\sum_{j<i}s_{d,j}\le\log{\mathrm{most}}\cdotx\qquad\text{foreachlevel}i"
    )


def test_a_users_name_stays_text():
    assert not set(latex_text(r"$\href{x}{y}$ <b>").replace(r"\text{", "")[:-1]) & set("\\{}$<>")
