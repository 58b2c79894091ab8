"""The fusion half: a tiny graph's plans are all listed, some are replayed, and the search is held to both."""

import math
import random
from collections import Counter
from dataclasses import replace
from itertools import islice

import pytest
from fake_clock import fake_clock
from fusion_costs import check_against_replay
from fusion_members import Members
from fusion_mutants import mutated
from fusion_network import Network
from fusion_plans import every_group, every_plan, front_of, skeleton, with_mappings
from fusion_problems import random_problem, with_hardware_keys
from fusion_rules import halos, settings_of

from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.fusion.check import IllegalPlan, placements
from cosa_lattice.scheduling.fusion.elementwise import elementwise_layers
from cosa_lattice.scheduling.fusion.evaluate import evaluate_plan
from cosa_lattice.scheduling.fusion.solve import Fusion
from cosa_lattice.scheduling.fusion.space.tensors import FusionGraph
from fuzz import member
from fuzz.scheduling import NOISE, VALUES


class Case:
    """A problem with each of its plans that has room, and that plan's front over all mappings."""

    def __init__(self, accelerator, graph, online=False):
        self.network = Network(accelerator, graph, online)
        self.members = Members(self.network)
        self.engine = FusionGraph(accelerator, graph, online)
        fronts = {skeleton(plan): front_of(self.members, plan) for plan in every_plan(self.network)}
        self.fronts = {plan: front for plan, front in fronts.items() if front}
        self.too_large = [plan for plan, front in fronts.items() if not front]

    def best(self, objective):
        """The least value, and a plan with its mappings that has it."""
        points = ((VALUES[objective](*p[:2]), plan, p) for plan, front in self.fronts.items() for p in front)
        value, plan, point = min(points, key=lambda each: each[0], default=(math.inf, None, None))
        return value, plan and with_mappings(plan, point.mappings)

    def check_plan(self, plan, point, replay=True):
        """The checker accepts a listed plan, and costs it as the listing does."""
        groups = with_mappings(plan, point.mappings)
        try:
            result = evaluate_plan(self.engine, groups, "energy")
            assert (result.energy_pj, result.cycles) == (pytest.approx(point.energy, rel=1e-9), point.cycles)
            for name, setting in zip(self.network.names, settings_of(self.network, plan), strict=True):
                held = result.contents[name]
                assert held == setting.contents, f"{name} has {setting.contents} held, not {held}"
            if replay:
                check_against_replay(self.network, result)
        except Exception as error:
            error.add_note(described(groups))
            raise

    def check_mutant(self, groups):
        """If the checker accepts some groups, with their own mappings or the smallest, so does the replay."""
        try:
            placed = placements(self.engine, groups)
        except IllegalPlan:
            return False
        smallest = [self.members.smallest(at, each.tile, each.pinned) for at, each in enumerate(placed)]
        for plan in (groups, with_mappings(groups, smallest)):
            try:
                check_against_replay(self.network, evaluate_plan(self.engine, plan, "energy"))
            except IllegalPlan:
                continue
            except Exception as error:
                error.add_note(f"the checker accepts:\n{described(plan)}")
                raise
            return True
        return False

    def check_solve(self, options):
        """Searches, checks all that the result claims, and returns it."""
        network, value = self.network, VALUES[options.objective]
        search = Fusion(network.accelerator, network.graph, options, network.online)
        result = search.solve(jobs=1)
        best, best_plan = self.best(options.objective)
        try:
            self._check_claims(options, result, best, value)
            self._check_members(search)
        except Exception as error:
            error.add_note(
                f"{options}\nfound:\n{described(result.groups)}\nbest:\n{described(best_plan or ())}"
            )
            raise
        return result

    def _check_members(self, search):
        """What some members have inherited holds in other rooms and at other prices than the search met."""
        rng, bits = random.Random(0), min(search.graph.buffer.bits, 4096)
        for shape, layer in search.spans.layers.items():
            members = [each for key, each in layer._members.items() if shape.space and not key[-1]]
            prices = [0, math.inf, *(max(0, each.price - shape.buffer.leak_pj) for each in layer.solved)]
            for each in rng.sample(members, min(len(members), 12)):
                place, room = search.graph.shapes.index(shape), rng.choice([bits, rng.randint(0, bits)])
                widening = shape.room_for_sums(each.tile, each.pinned)
                points = self.members.front_beside(place, each.tile, each.pinned, room, widening, each.load)
                for price in (*rng.sample(prices, 2), 10 ** rng.uniform(-2, 3)) if points else ():
                    least = min(
                        p.cycles if price == math.inf else p.energy + price * p.cycles for p in points
                    )
                    assert each.bound(room, price) <= least * NOISE + 1e-9, (
                        f"{shape.layer.name} {each.tile} {each.pinned} {each.load} in {room} bits at {price} "
                        f"has {least}, below its bound {each.bound(room, price)}"
                    )

    def _check_claims(self, options, result, best, value):
        status = result.network.status
        assert result.accelerator is self.network.accelerator
        if not result.groups:
            assert not self.fronts if status == "infeasible" else options.time_limit is not None, status
            return
        found = value(result.energy_pj, result.cycles)
        assert result.buffer == (
            self.network.buffer and self.network.accelerator.levels[self.network.buffer].name
        )
        assert result.network.objective_value == pytest.approx(found, rel=1e-12)
        assert result.bound <= best * NOISE, f"the bound {result.bound} is above {best}"
        assert skeleton(result.groups) in self.fronts, "the plan is not in the mapspace"
        check_against_replay(self.network, result)
        assert best <= found * NOISE, f"{found} beats every plan, of which the best has {best}"
        assert found <= value(result.unfused.energy_pj, result.unfused.cycles) * NOISE, "worse than unfused"
        for layer in elementwise_layers(result.accelerator, self.network.graph):
            assert all(
                result.unfused.layer(name).cost.edp == pytest.approx(layer.bound) for name in layer.names
            )
        assert status == "optimal" or options.time_limit is not None, f"{result.network}: {result.notes}"
        if status == "optimal":
            assert found * (1 - options.target_gap) <= best * NOISE**2, (
                f"optimal at {found}, but one has {best}"
            )


def described(groups, indent=""):
    lines = []
    for group in groups:
        loops = [f"{'/'.join(loop.dimensions)}={loop.trips}" for loop in group.loops]
        holds = [f"{h.tensor}@{h.depth}{' loaded' * h.loaded}{' sliding' * h.sliding}" for h in group.holds]
        lines.append(f"{indent}{' '.join(group.layers)}: loops {loops}, holds {holds}")
        for level in group.mapping.levels if group.mapping else ():
            loops = [
                " ".join(f"{name}={size}" for name, size in each)
                for each in (level.temporal, level.spatial_x, level.spatial_y)
            ]
            lines.append(f"{indent}    {level.level} keeps {level.keeps}, loops {loops}")
        lines += filter(None, [described(group.groups, indent + "  ")])
    return "\n".join(lines)


def problem(seed, most_tilings=None, most_plans=1500):
    """The first problem drawn from this seed whose plans and mappings are few enough to list."""
    rng = random.Random(f"fusion {seed}")
    most_tilings = most_tilings or rng.choice([150, 300, 300, 800])
    while True:
        drawn = random_problem(rng, most_tilings)
        plans = sum(1 for _ in islice(every_plan(Network(*drawn)), most_plans + 1))
        if plans <= most_plans and (plans > 8 or rng.random() < 0.2):
            return drawn


def check(seed):
    """Raises `AssertionError` on any false claim about this seed's problems. Returns what they covered."""
    member.check(seed, hardware_keys=seed % 3 > 0)
    return check_network(seed, hardware_keys=seed % 3 > 0)


def check_network(seed, most_tilings=None, most_plans=1500, objectives=1, hardware_keys=False):
    drawn, rng = problem(seed, most_tilings, most_plans), random.Random(f"options {seed}")
    if hardware_keys:
        drawn = with_hardware_keys(random.Random(f"hardware {seed}"), drawn[0]), *drawn[1:]
    try:
        case, covered = Case(*drawn), Counter()
        plans = rng.sample(list(case.fronts), min(len(case.fronts), 25))
        for index, plan in enumerate(plans):
            case.check_plan(plan, rng.choice(case.fronts[plan]), replay=index < 3)
        for plan in rng.sample(case.too_large, min(len(case.too_large), 5)):
            assert not case.check_mutant(plan), f"the checker finds room for:\n{described(plan)}"
        for plan in plans[:8]:
            groups = with_mappings(plan, case.fronts[plan][0].mappings)
            mutants = (mutated(rng, case.network, groups) for _ in range(2))
            covered.update(
                "mutants accepted" if case.check_mutant(each) else "mutants refused" for each in mutants
            )
        for objective in rng.sample(list(VALUES), objectives):
            options = Options(objective, rng.choice([0, 0, 0, None, 0.05, 0.3]))
            with fake_clock() as clock:
                result = case.check_solve(options)
                if rng.random() < 0.25:
                    limit = rng.choice([0, *[math.ceil(rng.uniform(0, clock.now * 1.2)) + 0.5] * 9])
                    case.check_solve(replace(options, time_limit=limit))
            covered.update(features(case.network, result.groups))
    except Exception as error:
        error.add_note(f"{drawn[0]}\n{drawn[1]}\nonline={drawn[2]}")
        raise
    return covered + Counter(plans=len(case.fronts))


def features(network, groups):
    """What a plan makes use of."""
    if not groups:
        return ["no plan"]
    loops = {loop for setting in settings_of(network, groups) for loop in setting.loops}
    has = {
        "solved": True,
        "loops": loops,
        "halos": any(halos(network, loop) for loop in loops),
        "no padding": any(loop.is_uneven for loop in loops),
        "sliding": any(held.sliding for group in every_group(groups) for held in group.holds),
        "nesting": any(inner.loops for group in groups for inner in group.groups),
        "residency": any(
            not h.loaded and h.tensor not in group.layers for group in groups for h in group.holds
        ),
    }
    return [name for name, present in has.items() if present]
