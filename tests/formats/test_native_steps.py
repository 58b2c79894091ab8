"""Native networks under `--fuse` whose elementwise steps take a statistic, or are all that they have."""

import pytest

import cosa_lattice as cl

DESIGN = {
    "accelerator": {
        "levels": [
            {"name": "DRAM", "read_pj": 100, "write_pj": 100},
            {"name": "Buffer", "capacity": "256 B", "read_pj": 1, "write_pj": 1},
        ]
    }
}


@pytest.mark.parametrize(("across", "is_fused"), [([], True), (["N"], False)])
def test_no_loop_crosses_a_norm(across, is_fused):
    """The 1,024 channels pass through 256 words only in parts. Then DRAM sees just weights and both ends."""
    layers = [
        {"name": "a", "gemm": {"M": 1, "K": 2, "N": 1024}},
        {"name": "norm", "elementwise": "layernorm", "reads": "a", "across": across},
        {"name": "b", "gemm": {"M": 1, "K": 1024, "N": 2}, "reads": "norm"},
    ]
    result = cl.schedule(DESIGN, {"layers": layers}, fuse=True, objective="energy", jobs=1)
    assert (result.dram_words == 2 + 2 * 2048 + 2) == is_fused


def test_a_network_of_steps_alone_is_refused_as_one():
    layers = [{"name": "x", "input": [1, 4, 8, 8]}, {"name": "p", "pool": "global", "reads": "x"}]
    with pytest.raises(cl.InputError, match="only layers with no MACs"):
        cl.schedule(DESIGN, {"layers": layers}, fuse=True)
