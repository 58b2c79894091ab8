"""Helpers for the tests of the readers."""

import textwrap

import pytest

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.output import json_text, yaml_text
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.native.writer import native_data


def save(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(textwrap.dedent(text).removeprefix("\n").encode())
    return path


def refusal(*inputs, **options):
    with pytest.raises(InputError) as caught:
        load(*inputs, **options).mapping  # noqa: B018
    return caught.value


def problem(inputs):
    return inputs.accelerator, inputs.layers, inputs.mapping, inputs.cluster, inputs.requests


def assert_reads_back(inputs, folder):
    for name, write in (("back.yaml", yaml_text), ("back.json", json_text)):
        again = load(save(folder, name, write(native_data(inputs))))
        assert problem(again) == problem(inputs)
        assert [list(layer.sizes) for layer in again.layers] == [list(layer.sizes) for layer in inputs.layers]
