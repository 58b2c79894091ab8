"""Seeded property tests: what is well formed reads back, and anything else raises only `InputError`."""

import copy
import random
from contextlib import suppress

from timeloop_figures import reference_cases

from cosa_lattice.errors import InputError
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.timeloop.directives import parse_factors, parse_permutation
from cosa_lattice.formats.timeloop.expressions import arithmetic

PIECES = [*"RSK_019 ,=<>#.-+*/()\t\0é²٣", "<=", "**", "max", "log2", "9" * 30, "ceil(", "a", "'", "1e999"]
ODD_VALUES = [None, "", "x", "*", 0, -1, 2.5, 2**70, True, [], [[]], [1], ["R"], {}, {"name": 1}, [{}], "R=0"]


def test_factors_read_back_in_every_spelling():
    rng = random.Random(0)
    for _ in range(500):
        names = rng.sample(["R", "S", "k", "seq"], rng.randint(0, 4))
        bounds = [(name, rng.choice(["=", "<=", ">="]), rng.randrange(10**6)) for name in names]
        words = [
            f"{name}{rng.choice(['', '=', ' = ']) if relation == '=' else relation}{size}"
            for name, relation, size in bounds
        ]
        written = rng.choice([words, " ".join(words), ",".join(words), ", ".join(words) + " # R=2"])
        assert list(parse_factors(written)) == bounds


def test_any_text_is_read_or_refused():
    rng, read = random.Random(1), 0
    for _ in range(5000):
        text = "".join(rng.choices(PIECES, k=rng.randint(0, 6)))
        with suppress(InputError):
            read += all(bound.size >= 0 for bound in parse_factors(text))
        with suppress(InputError):
            order = parse_permutation(text, "RSK")
            assert len(set(order)) == len(order)
        with suppress(InputError):
            assert abs(arithmetic(text, {"a": 2, "r": "a * r"})) < 2**63
    assert read > 500


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_a_file_with_any_one_value_spoilt_is_read_or_refused():
    rng, refused = random.Random(2), 0
    cases = [
        case["input"] | {"mapping": case["mapping"]} for case in reference_cases("exhaustive-optima.jsonl")
    ]
    for _ in range(500):
        spoilt = copy.deepcopy(rng.choice(cases))
        spoilt["mapspace"] = {"constraints": copy.deepcopy(spoilt["mapping"])}
        holder, key = rng.choice(list(places(spoilt)))
        holder[key] = rng.choice(ODD_VALUES)
        try:
            _ = load(spoilt).mapping
        except InputError:
            refused += 1
    assert refused > 250
