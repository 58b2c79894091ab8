from pathlib import Path

import pytest
from command_line import CHIP, RING, copy, run, write

from cosa_lattice.allocation.search import greedy
from cosa_lattice.scheduling import solve as scheduling


@pytest.fixture(autouse=True)
def _inputs_and_no_solver(_in_empty_folder, monkeypatch):
    write("chip.json", CHIP)
    write("layer.json", layers=[copy("a", 4)])
    write("ring.json", RING, requests=[{"name": "a", "need": "GROUP(1)"}])
    write("result.json", format=1, objective="edp", layers=[{"names": ["other"]}])
    write("second.json", format=1, objective="edp", layers=[{"names": ["other"]}])
    write("damaged.json", format=1, objective="edp", layers=[3])
    write("newer.json", format=2, objective="edp", layers=[])
    Path("broken.yaml").write_text("layers:\n  - {name: a, conv: {C: 0}}\n")
    Path("folder.lp").mkdir()

    def solve(*arguments, **options):
        pytest.fail("a solve was started")

    monkeypatch.setattr(scheduling, "schedule_layer", solve)
    monkeypatch.setattr(greedy, "fifo", solve)


SCHEDULE = "schedule chip.json layer.json"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("schedule", "Missing argument"),
        ("schedule chip.json", "no layer"),
        ("schedule layer.json", "no accelerator"),
        ("schedule simba resnet5O", "Did you mean resnet50"),
        ("schedule chip.json broken.yaml", "broken.yaml:2"),
        (f"{SCHEDULE} simba", "two accelerators"),
        (f"{SCHEDULE} --layer b", "no layer 'b'"),
        (f"{SCHEDULE} --objective speed", "edp"),
        (f"{SCHEDULE} --gap 5", "fraction"),
        (f"{SCHEDULE} --gap nan", "fraction"),
        (f"{SCHEDULE} --time-limit -1", "above 0"),
        (f"{SCHEDULE} --time-limit nan", "above 0"),
        (f"{SCHEDULE} --max-cycles 0", "above 0"),
        (f"{SCHEDULE} --jobs 0", "--jobs"),
        (f"{SCHEDULE} --objective cosa --weights 1,2", "three numbers"),
        (f"{SCHEDULE} --objective cosa --weights 1,x,3", "--weights"),
        (f"{SCHEDULE} --objective cosa --weights 1,inf,3", "three numbers"),
        (f"{SCHEDULE} --weights 1,2,3", "cosa"),
        (f"{SCHEDULE} --objective cosa --pad", "true cost"),
        (f"{SCHEDULE} --dim batch", "NAME=VALUE"),
        (f"{SCHEDULE} --dim batch=-1", "--dim"),
        (f"{SCHEDULE} --dim batch=1 --dim batch=2", "two values"),
        (f"{SCHEDULE} --out chip.json", "it is a file"),
        (f"{SCHEDULE} --out chip.json/out", "cannot be used as a folder"),
        (f"{SCHEDULE} --export model.txt", ".lp or .mps"),
        (f"{SCHEDULE} --export folder.lp", "is a folder"),
        (f"{SCHEDULE} --export chip.json/model.lp", "it is a file"),
        ("evaluate chip.json layer.json", "no mapping"),
        ("evaluate chip.json layer.json result.json", "has no layer a"),
        ("evaluate chip.json layer.json result.json second.json", "more than one mapping"),
        ("evaluate chip.json layer.json damaged.json", "damaged.json:1"),
        ("evaluate chip.json layer.json newer.json", "upgrade"),
        ("allocate chip.json", "no node"),
        ("allocate ring.json --gap -1", "fraction"),
        ("allocate ring.json --time-limit -1", "time limit"),
        ("allocate ring.json --release a", "nothing is running"),
        ("allocate ring.json --out ring.json", "it is a file"),
        ("allocate ring.json --export model", ".lp or .mps"),
        ("rank layer.json", "no node"),
        ("study --batches 0", "--batches"),
        ("study --out ring.json", "it is a file"),
    ],
)
def test_refused_before_any_solve(command, message):
    result = run(*command.split(), code=2)
    assert message in result.stderr
    assert result.stdout == ""
