from pathlib import Path

import cosa_lattice as cl

SAMPLES = Path(__file__).parents[1] / "formats" / "samples"


def test_a_schedule_stored_in_format_1_still_opens():
    result = cl.evaluate("tiny-conv", SAMPLES / "schedule-format-1.json")
    assert (result.energy_pj, result.cycles) == (16016, 38)
