import itertools
import random

import pytest

from cosa_lattice.poset import Poset, members


def random_preorder(seed):
    """A poset from random pairs, and the closure of those pairs by Warshall's rule."""
    chance = random.Random(seed)
    items = range(chance.randint(1, 7))
    pairs = {pair for pair in itertools.product(items, repeat=2) if chance.random() < 0.18}
    closed = pairs | {(a, a) for a in items}
    for middle, a, b in itertools.product(items, repeat=3):
        if (a, middle) in closed and (middle, b) in closed:
            closed.add((a, b))
    return Poset.from_relation(items, lambda a, b: (a, b) in pairs), items, closed


@pytest.mark.parametrize("seed", range(60))
def test_quotient_covers_and_heights(seed):
    poset, items, closed = random_preorder(seed)
    strict = {(a, b) for a, b in closed if (b, a) not in closed}
    for a, b in itertools.product(items, repeat=2):
        assert poset.at_most(a, b) == ((a, b) in closed)
        assert (poset.class_of[a] == poset.class_of[b]) == ({(a, b), (b, a)} <= closed)
        direct = (a, b) in strict and not any({(a, c), (c, b)} <= strict for c in items)
        assert (poset.class_of[a] in poset.covers(b)) == direct
    assert all(poset.height(a) < poset.height(b) for a, b in strict)


@pytest.mark.parametrize("seed", range(30))
def test_birkhoffs_lattice(seed):
    poset, _, closed = random_preorder(seed)
    lattice, classes = poset.lattice(), poset.classes
    subsets = (set(s) for size in range(len(classes) + 1) for s in itertools.combinations(classes, size))
    down = [s for s in subsets if all(a in s for a in classes for b in s if (a, b) in closed)]
    assert sorted(list(members(d)) for d in lattice.down_sets) == sorted(map(sorted, down))

    join, meet, chance = lattice.join, lattice.meet, random.Random(seed)
    for a, b, c in (chance.choices(lattice.down_sets, k=3) for _ in range(50)):
        assert {join(a, b), meet(a, b)} <= set(lattice.down_sets)
        assert join(a, meet(a, b)) == meet(a, join(b, a)) == a
        assert meet(a, join(b, c)) == join(meet(a, b), meet(a, c))
        assert lattice.height(a) + lattice.height(b) == lattice.height(join(a, b)) + lattice.height(
            meet(a, b)
        )

    longest_chain = {}
    for top in sorted(lattice.down_sets):
        longest_chain[top] = 1 + max((n for d, n in longest_chain.items() if meet(d, top) == d), default=0)
    assert all(poset.height(element) == longest_chain[poset.below[element]] for element in classes)


def test_heights_need_no_lattice():
    antichain = Poset.from_relation(range(100), lambda a, b: a == b)
    assert antichain.lattice() is None
    assert antichain.height(7) == 2
