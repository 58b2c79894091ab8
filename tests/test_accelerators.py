"""The built-in accelerators."""

import pytest

from cosa_lattice.formats.loading.builtin import catalogue
from cosa_lattice.formats.loading.load import load
from cosa_lattice.scheduling.evaluate import evaluate_layer

MACS = {"simba": 1024, "simba-large": 4096, "tpu": 32 * 32, "eyeriss": 14 * 12, "gemmini": 16 * 16}
EINSUM = {"einsum": "Z[i,j] += A[i,k,l] * B[k,j] * C[l,j]", "sizes": {"i": 4, "j": 6, "k": 4, "l": 3}}


@pytest.mark.parametrize(("name", "macs"), MACS.items())
def test_every_built_in_layer_has_a_mapping_that_obeys_the_dataflow(name, macs):
    networks = [each.path for each in catalogue() if each.path.parent.name == "networks"]
    read = load(name, networks, {"layers": [{"name": "three inputs", **EINSUM}]})
    assert read.accelerator.mac_count == macs
    assert ["array of 2 MiB" in warning for warning in read.warnings] == [True] * (name == "tpu")
    assert len(read.layers) > 50
    for layer in read.layers:
        all_in_dram = {"mapping": [{"target": "DRAM", "type": "temporal", "factors": dict(layer.sizes)}]}
        result = evaluate_layer(read.accelerator, layer, load(read.accelerator, layer, all_in_dram).mapping)
        assert (result.status, result.notes) == ("feasible", ()), layer.name
