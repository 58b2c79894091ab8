"""Plans with a random change or two, most of which make them illegal."""

from dataclasses import replace

from fusion_plans import every_group

from cosa_lattice.scheduling.fusion.plan import FusedGroup, HeldTensor, SharedLoop


def mutated(rng, network, groups):
    for _ in range(rng.choice([1, 1, 2])):
        chosen = rng.choice(list(every_group(groups)))
        groups = _with_change(
            groups, chosen, lambda group, rest: rng.choice(_CHANGES)(rng, network, group, rest)
        )
    return groups


def _with_change(groups, chosen, change):
    """`change` gives what replaces the chosen group and those after it."""
    for at, group in enumerate(groups):
        if group is chosen:
            return (*groups[:at], *change(group, groups[at + 1 :]))
    return tuple(replace(group, groups=_with_change(group.groups, chosen, change)) for group in groups)


def _any_loop(rng, network, layers):
    """Mostly over a dimension of each layer that its trips divide."""
    trips, sizes = (
        rng.choice([2, 2, 2, 3, 4]),
        [network.layers[network.writer[name]].sizes for name in layers],
    )
    choices = ([name for name in own if own[name] % trips == 0] or list(own) for own in sizes)
    return SharedLoop(tuple(map(rng.choice, choices)), trips)


def _drop_a_hold(rng, network, group, rest):
    dropped = group.holds and rng.choice(group.holds)
    return replace(group, holds=tuple(each for each in group.holds if each is not dropped)), *rest


def _add_a_hold(rng, network, group, rest):
    own = [use.name for name in group.layers for use in network.uses[network.writer[name]]]
    name = rng.choice(own if rng.random() < 0.8 else list(network.shapes))
    loaded = (name not in group.layers) == (rng.random() < 0.8)
    held = HeldTensor(name, rng.randrange(len(group.loops) or 1), loaded, rng.random() < 0.15)
    return replace(group, holds=(*group.holds, held)), *rest


def _change_a_hold(rng, network, group, rest):
    def changed(held):
        depth = held.depth + rng.choice([-1, 1])
        return replace(
            held, **rng.choice([{"depth": depth}, {"loaded": not held.loaded}, {"sliding": not held.sliding}])
        )

    chosen = group.holds and rng.choice(group.holds)
    return replace(
        group, holds=tuple(changed(each) if each is chosen else each for each in group.holds)
    ), *rest


def _hold_further_in(rng, network, group, rest):
    if not (group.holds and group.groups):
        return group, *rest
    held = rng.choice(group.holds)
    moved = (HeldTensor(held.tensor, loaded=held.loaded and not at) for at in range(len(group.groups)))
    inner = tuple(replace(each, holds=(*each.holds, next(moved))) for each in group.groups)
    return replace(group, holds=tuple(each for each in group.holds if each is not held), groups=inner), *rest


def _change_the_loops(rng, network, group, rest):
    loops = [*group.loops, _any_loop(rng, network, group.layers)]
    return replace(
        group, loops=tuple(rng.sample(loops, rng.randint(max(1, len(loops) - 1), len(loops))))
    ), *rest


def _share_a_loop(rng, network, group, rest):
    inner = (group, *rest[: rng.choice([1, 1, 2])])
    layers = tuple(name for each in inner for name in each.layers)
    return FusedGroup(layers, (_any_loop(rng, network, layers),), (), inner), *rest[len(inner) - 1 :]


def _dissolve_or_swap(rng, network, group, rest):
    return (*group.groups, *rest) if group.groups else (*rest[:1], group, *rest[1:])


_CHANGES = (
    _drop_a_hold,
    _add_a_hold,
    _add_a_hold,
    _change_a_hold,
    _hold_further_in,
    _change_the_loops,
    _share_a_loop,
    _dissolve_or_swap,
)
