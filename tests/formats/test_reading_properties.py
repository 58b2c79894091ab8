"""Whatever the input, a reader gives a result or our own input error."""

import copy
import random
from contextlib import suppress
from fractions import Fraction

import pytest

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.einsum_syntax import einsum, einsum_text
from cosa_lattice.formats.common.quantities import plain_number, quantity, size_bits, size_text
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.native.request import need

PIECES = [
    *"()[]{},;:*+-=/.|\"'#&!<> \t\n\0²٣é",
    "0",
    "9" * 5000,
    "e999",
    "1/0",
    "+=",
    "GROUP",
    "Ki",
    "nan",
    "<<",
]
VALUES = [
    None,
    True,
    -1,
    0,
    2.5,
    10**40,
    float("inf"),
    "",
    "x",
    "\x1b",
    "1/0",
    [],
    [[]],
    [None],
    [1, 2],
    {},
    {"a": {}},
]
DOCUMENTS = [
    {
        "accelerator": {
            "word_bits": 8,
            "levels": [
                {
                    "name": "A",
                    "capacity": "1 KiB",
                    "fanout": [2, 2],
                    "temporal": {"C": "<=2"},
                    "keeps": ["Inputs"],
                }
            ],
            "mac": {"cycles": 1},
        },
        "constraints": [{"level": "A", "shares": {"Inputs": 0.5}, "order": ["C"], "split": 1}],
        "layers": [
            {"conv": {"C": 2, "K": 2, "groups": 2, "stride": [1, 2]}, "bits": {"Inputs": 4}, "count": 2}
        ],
        "mapping": [{"level": "A", "temporal": {"G": 2}, "keeps": ["Inputs"]}],
    },
    {
        "format": 1,
        "nodes": [
            {"name": "a", "devices": 2, "topology": {"links": [[0, 1]]}, "busy": [1], "labels": {"r": 1}},
            {"name": "b", "topology": {"mesh": [2]}, "mig": {"profiles": {"p": {"size": 1, "offsets": [0]}}}},
        ],
        "running": [{"name": "w", "placement": [{"node": "a", "devices": [0], "share": 0.5}]}],
        "requests": [{"name": "r", "need": "GROUP(1)", "count": 2, "gang": 2, "resources": {"cpu": 1}}],
    },
    {
        "apiVersion": "v1",
        "items": [
            {"kind": "Node", "metadata": {"name": "a"}, "status": {"allocatable": {"nvidia.com/gpu": "2"}}},
            {
                "kind": "Pod",
                "metadata": {"name": "p", "labels": {"a": "b"}},
                "spec": {
                    "containers": [{"resources": {"limits": {"nvidia.com/gpu": 1}}}],
                    "affinity": {"a": {}},
                },
            },
        ],
    },
]
FILES = {
    "a.csv": 'name,need,cpu,count\na,"SHARE(T4,0.5)",1.5,2\nb,GROUP(2),4,\n',
    "b.csv": "sn;gpu;topology;busy;memory\na;4;0-1 2-3;1;1,5\nb;4;mesh 2x2;;64Gi\n",
    "c.csv": 'name,C,K,P,stride,einsum,sizes\na,1,2,3,2,,\nb,,,,,"O[i] += A[i]",i=2\n',
    "d.yaml": "x-a: &a {devices: 2}\nnodes:\n  - {<<: *a, name: n}\n  - !T\n    name: 'm'\n",
    "e.json": '{"nodes": [{"name": "n\\"",\n "busy": [], "devices": 2}]}',
    "f.txt": "\tGPU0\tGPU1\nGPU0\t X \tNV1\nGPU1\tNV1\t X \n",
}


def mutated(text, generator):
    for _ in range(generator.randint(1, 3)):
        start = generator.randrange(len(text) + 1)
        text = text[:start] + generator.choice([*PIECES, ""]) + text[start + generator.randint(0, 2) :]
    return text


def assert_mixed_outcomes(read, cases):
    accepted = 0
    for case in cases:
        with suppress(InputError):
            read(case)
            accepted += 1
    assert 0 < accepted < len(cases)


def factor(text):
    return load({"accelerator": {"levels": [{"name": "A", "temporal": {"K": text}}]}})


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (lambda text: einsum("e", text, dict.fromkeys("kpcr", 2)), "O[k,p] += W[k,c,r] * I[c, 2*p + r]"),
        (need, "GROUP(V100|A100,2), SHARE(0.25), MAIA * 3, SLICE(1g.5gb)"),
        (factor, "<=16"),
        (quantity, "1.5e3Gi"),
        (size_bits, "64 KiB"),
    ],
)
def test_parsers_of_text(parse, text):
    generator = random.Random(1)
    assert_mixed_outcomes(parse, [mutated(text, generator) for _ in range(1500)])


@pytest.mark.parametrize("name", FILES)
def test_damaged_files(tmp_path, name):
    def read(text):
        (tmp_path / name).write_bytes(text.encode())
        load(tmp_path / name)

    generator = random.Random(2)
    assert_mixed_outcomes(read, [mutated(FILES[name], generator) for _ in range(250)])


def paths(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (key,)
        yield from ((key, *rest) for rest in paths(value[key]))


@pytest.mark.parametrize("document", DOCUMENTS)
def test_any_value_in_any_place(document):
    def read(case):
        (*parents, last), value = case
        changed = holder = copy.deepcopy(document)
        for key in parents:
            holder = holder[key]
        holder[last] = value
        load(changed)

    load(document)
    assert_mixed_outcomes(read, [(path, value) for path in paths(document) for value in VALUES])


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("500m", Fraction(1, 2)),
        ("64Gi", 2**36),
        ("64 GiB", 2**36),
        ("2k", 2000),
        ("1e3", 1000),
        ("1E", 10**18),
    ],
)
def test_quantities(text, amount):
    assert quantity(text) == amount


def test_what_is_written_reads_back():
    generator = random.Random(3)
    for _ in range(300):
        amount = Fraction(generator.randrange(10**12), generator.choice([1, 3, 1000, 10**9]))
        bits = generator.randrange(100) << generator.randrange(40)
        assert (quantity(plain_number(amount)), size_bits(size_text(bits))) == (amount, bits)
    layer = einsum("e", "O[p]=I[r*3+2 p]*W[r]", {"p": 2, "r": 2})
    assert einsum_text(layer) == "O[p] += I[3*r + 2*p] * W[r]"
