"""Part of the fusion half: the true-cost model of one member of a group, checked against enumeration."""

import math
import random
from dataclasses import replace

from fusion_problems import with_hardware_keys
from tiny_problems import every_mapping, random_problem

from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.data.constraints import CapacityShare, Keep
from cosa_lattice.scheduling.data.member import Member
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.search.least_cost import minimise
from cosa_lattice.stopping import Deadline
from fuzz.engines import NOISE, check_engines
from fuzz.scheduling import sometimes_transposed


def random_member(rng, design, layer):
    """The mapspace of a layer as one step's tile, with some tensors pinned and some of the room taken."""
    summing = rng.choice([1, 1, 2, 3, 8])
    member = Member(summing * rng.choice([1, 1, 2, 5]), summing)
    single = [index for index in range(1, len(design.levels)) if design.instances(index) == 1]
    if not single:
        return Mapspace(design, layer, member=member)
    buffer, space = rng.choice(single), Mapspace(design, layer)
    level, outer = design.levels[buffer], [each.name for each in design.levels[: buffer + 1]]
    pinned = {each.name for each in layer.tensors if not space.home(each) and rng.random() < 0.45}
    rules = tuple(
        rule
        for rule in design.constraints
        if not (isinstance(rule, Keep | CapacityShare) and rule.tensor in pinned and rule.level in outer)
    )
    *inputs, output = (
        replace(each, home=level.name) if each.name in pinned else each for each in layer.tensors
    )
    room = rng.choice([None, 0, level.usable_bits, *(rng.randint(0, level.usable_bits) for _ in range(4))])
    moved = [[rng.choice([0, rng.randint(1, 8 * layer.macs * member.steps)]) for _ in "rw"] for _ in outer]
    transfers = tuple(tuple(bits) if index in (0, buffer) else (0, 0) for index, bits in enumerate(moved))
    member = replace(member, buffer=buffer, room_bits=room, reserved=frozenset(pinned), transfers=transfers)
    layer = replace(layer, inputs=tuple(inputs), output=output)
    return Mapspace(replace(design, constraints=rules), layer, member=member)


def check(seed, hardware_keys=False):
    """Raises `AssertionError` if a solve of this seed's member claims anything false."""
    rng = random.Random(f"member {seed}")
    design, layer = random_problem(seed, rng.choice([100, 300]))
    if rng.random() < 0.7:
        design = replace(design, levels=(replace(design.levels[0], fanout=(1, 1)), *design.levels[1:]))
    design = with_hardware_keys(rng, design) if hardware_keys else design
    space = random_member(rng, design, sometimes_transposed(rng, layer))
    if design.vector:
        cycles = round((space.member.steps * layer.macs * 4) ** rng.random())
        space = Mapspace(
            space.accelerator, space.workload, member=replace(space.member, vector_cycles=cycles)
        )
    mappings = every_mapping(space.accelerator, space.workload, space)
    costs = [
        cost_of(space.accelerator, space.workload, each, space.widths, space.member) for each in mappings
    ]
    price = costs[0].energy_pj / costs[0].cycles * 10 ** rng.uniform(-2, 2) if costs else 1
    goal = rng.choice([Goal("energy"), Goal("latency"), *[Goal("energy", cycle_pj=price)] * 2])
    gap, best = rng.choice([0, 0, 0.01, 0.2]), min(map(goal.value, costs), default=math.inf)
    try:
        check_engines(rng, space, goal, gap, best)
        proof = minimise(space, goal, None, gap, Deadline())
        assert proof.closed, proof.cause
        assert proof.bound <= best * NOISE, f"the bound {proof.bound} is above {best}"
        assert bool(proof.best) == bool(costs), f"no mapping, but one has {best}"
        if proof.best:
            assert allowed(space, proof.best.mapping) and proof.best.cost in costs
            assert goal.value(proof.best.cost) <= best * (1 + gap) * NOISE, (
                f"{proof.best}, but one has {best}"
            )
    except Exception as error:
        error.add_note(f"{space.accelerator}\n{space.workload}\n{space.member}\n{goal}, gap {gap}")
        raise
