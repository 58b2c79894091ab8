from pathlib import Path

import pytest
from command_line import run, run_json, write


def test_list_names_what_show_opens():
    kinds = {each["name"]: each["kind"] for each in run_json("list")["builtins"]}
    assert (kinds["simba"], kinds["resnet50"], kinds["mpcx"]) == ("accelerator", "network", "cluster")
    assert all(name in run("list").stdout for name in kinds)
    assert "3 nodes with 24 devices" in run("show", "mpcx").stdout


def test_show_prints_the_problem_and_its_defaults():
    text = run("show", "simba", "resnet50").stdout
    for words in (
        "1,024 MACs",
        "54 layers of 24 shapes, 4,089,184,256 MACs",
        "Timeloop's defaults",
        "No bandwidth",
    ):
        assert words in text


@pytest.mark.parametrize("way", ["--json", "--native", "a.json", "a.yaml", "folder"])
def test_what_show_writes_reads_back(way):
    sources = (
        "eyeriss",
        "mobilenet-v2",
        "mig-pool",
        write("r.json", requests=[{"name": "a", "need": "SHARE(1/3)"}]),
    )
    if way.startswith("--"):
        written = "a.json" if way == "--json" else "a.yaml"
        Path(written).write_text(run("show", *sources, way).stdout)
    else:
        written = way
        run("show", *sources, "--out", way)
    assert run_json("show", written) == run_json("show", *sources)


def test_many_kinds_are_summed_up_and_names_stay_text():
    requests = [{"name": f"[bold]{size}", "need": f"SINGLETON({size})"} for size in range(1, 101)]
    text = run("show", write("r.json", requests=requests)).stdout
    assert "[bold]1 " in text
    assert "40 of 100 kinds" in text


def test_a_mapping_for_another_layer_is_a_warning():
    result = run("show", "simba", "alexnet", write("m.json", mapping=[{"level": "DRAM"}]))
    assert "the mapping is left out" in result.stderr
