"""Runs the command line, and holds the small inputs that its tests share."""

import json
from pathlib import Path

from click.testing import CliRunner

from cosa_lattice.cli import main

CHIP = {
    "accelerator": {
        "name": "chip",
        "levels": [
            {"name": "DRAM", "read_pj": 100, "write_pj": 100, "shared_bandwidth": 8},
            {"name": "Buffer", "capacity": "64 B", "fanout": 4, "read_pj": 2, "write_pj": 2},
        ],
        "mac": {"energy_pj": 1},
    }
}

RING = {"nodes": [{"name": "ring", "devices": 8, "model": "MAIA", "topology": "ring"}]}


def product(name, m, n, k, **more):
    return {"name": name, "einsum": "C[m,n] += A[m,k] * B[k,n]", "sizes": {"m": m, "n": n, "k": k}, **more}


def copy(name, size):
    """One dimension, over which nothing is reused."""
    return {"name": name, "einsum": "O[p] += I[p] * W[p]", "sizes": {"p": size}}


def write(name, *documents, **keys):
    """A JSON input in the current folder."""
    Path(name).write_text(
        json.dumps({key: value for each in (*documents, keys) for key, value in each.items()})
    )
    return name


def run(*arguments, code=0):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def run_json(*arguments, code=0):
    return strict_json(run(*arguments, "--json", code=code).stdout)


def untimed(document):
    if isinstance(document, dict):
        return {key: untimed(value) for key, value in document.items() if "seconds" not in key}
    return [untimed(each) for each in document] if isinstance(document, list) else document
