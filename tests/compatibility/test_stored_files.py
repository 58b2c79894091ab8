from pathlib import Path

import cosa_lattice as cl

SAMPLES = Path(__file__).parent / "format-1"


def test_a_schedule_stored_in_format_1_still_opens():
    result = cl.evaluate("tiny-conv", SAMPLES / "schedule.json")
    assert (result.energy_pj, result.cycles) == (16016, 38)
