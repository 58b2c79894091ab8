"""A quick sample of the replay half of `make fuzz`."""

import pytest
from fuzz import replay


# The later seeds have jobs of 0 s beside a move, spreads that exclude each other within one decision,
# a share that must move, and gangs that first fit cannot place.
@pytest.mark.parametrize("seed", [*range(150), 271, 897, 653, 1049, 700, 237, 515, 1197])
def test_a_sample_of_the_replay_half(seed):
    replay.check(seed)
