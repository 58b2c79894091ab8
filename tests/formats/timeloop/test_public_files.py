"""Other people's files, read in place."""

from dataclasses import replace

import pytest
from timeloop_figures import counts, read_stats

from cosa_lattice.formats.loading.load import load
from cosa_lattice.scheduling.evaluate import evaluate_layer


@pytest.fixture
def public(shared):
    return shared / "public"


def assert_matches_stats(folder, *inputs):
    read, stats = load(*inputs), read_stats(next(folder.glob("*.stats.txt")))
    cost = evaluate_layer(read.accelerator, read.layers[0], read.mapping).cost
    assert len(read.layers) == 1
    assert (counts(cost), cost.cycles) == (stats.levels, stats.cycles)
    assert cost.energy_pj == pytest.approx(stats.dynamic_pj + stats.leakage_pj, rel=1e-4)
    leaked = {name: cost.cycles * cost.leak_pj.get(name, 0) for name in stats.leaks}
    assert leaked == pytest.approx(stats.leaks, rel=1e-4, abs=0.006)  # the files have two decimals
    # No area table is published here, so one is made of the area that the stats give each part.
    counted = {part.name: count for part, count in read.accelerator.parts}
    assert counted.items() >= stats.instances.items()
    table = [{"name": name, "area": area / stats.instances[name]} for name, area in stats.areas.items()]
    with_areas = load(*inputs, {"ART": {"tables": table}}).accelerator
    assert with_areas.area_mm2 == pytest.approx(sum(stats.areas.values()) / 1e6)


@pytest.mark.parametrize("name", ["eyeriss_like", "simba_like", "simple_weight_stationary"])
def test_a_design_gives_its_stats_from_the_folder_the_source_or_the_processed_input(public, name):
    folder = public / "timeloop-exercises/designs" / name
    outputs, problem = list(folder.glob("timeloop-mapper.*.yaml")), folder.parent / "default_problem.yaml"
    assert_matches_stats(folder, folder)
    assert_matches_stats(folder, folder, problem)
    assert_matches_stats(folder, folder / "arch.yaml", problem, outputs)
    assert_matches_stats(folder, folder / "parsed-processed-input.yaml", outputs)


@pytest.mark.parametrize(
    ("exercise", "output", "mapping"),
    [
        ("00", "", "*"),
        ("01", "os", "*-os.*"),
        ("01", "ws", "*-ws.*"),
        ("02", "no-tiling", "*-os.*"),
        ("02", "tiling", "*-tiled.*"),
        *[("05", output, "*") for output in ("baked", "freebypass", "null")],
    ],
)
def test_a_tutorial_gives_its_stats(public, exercise, output, mapping):
    folder = next(public.glob(f"timeloop-exercises/tutorial/{exercise}-*"))
    outputs = folder / "ref-output" / output
    assert_matches_stats(outputs, folder / "arch", folder / "prob", outputs, folder.glob(f"map/{mapping}"))


@pytest.mark.parametrize("output", ["cp", "kp"])
def test_the_spatial_tutorials_stats_are_of_a_design_with_a_global_buffer_in_each_pe(
    public, tmp_path, output
):
    folder = next(public.glob("timeloop-exercises/tutorial/04-*"))
    outputs = folder / "ref-output" / output
    rest = [folder / "prob", outputs, *folder.glob(f"map/*-{output}-*")]
    assert any("16 instances of GlobalBuffer" in warning for warning in load(folder / "arch", rest).warnings)
    nodes = next(folder.glob("arch/*")).read_text().split("  - !")
    nodes[3], nodes[4] = nodes[4], nodes[3]
    (tmp_path / "arch.yaml").write_text("  - !".join(nodes))
    assert_matches_stats(outputs, tmp_path / "arch.yaml", rest)


@pytest.mark.parametrize("name", ["sample", "eyeriss-256"])
def test_a_cfg_file_equals_its_yaml_twin(public, name):
    cfg, yaml = (load(public / "timeloop" / f"{name}.{suffix}") for suffix in ("cfg", "yaml"))
    assert (cfg.layers, cfg.accelerator.levels) == (yaml.layers, yaml.accelerator.levels)
    assert set(cfg.accelerator.constraints) == set(yaml.accelerator.constraints)


@pytest.mark.parametrize(
    ("path", "fanouts"),
    [
        ("timeloop/simba-chip.cfg", [(1, 1), (16, 1), (1, 8), (1, 1), (1, 8), (1, 1)]),
        ("timeloop/chen-asplos2014.yaml", [(1, 1), (1, 1), (16, 1), (1, 16), (1, 1)]),
        ("timeloop-exercises/v0.3-eyeriss", [(1, 1), (14, 1), (1, 12), (1, 1), (1, 1), (1, 1)]),
        ("lemon", [(1, 1), (64, 1), (16, 1), (1, 1), (4, 1), (1, 1)]),
    ],
)
def test_a_design_is_read_without_a_warning(public, path, fanouts):
    read = load(public / path)
    assert ([level.fanout for level in read.accelerator.levels], read.warnings) == (fanouts, ())


@pytest.mark.parametrize(
    ("path", "macs"),
    [
        ("cosa/resnet50_graph", 4_089_184_256),
        ("cosa/alexnet_graph", 714_188_480),
        ("timeloop-exercises/layer_shapes/resnet18", 1_814_073_344),
        ("timeloop-exercises/layer_shapes/mobilenet_v3", 216_589_760),
    ],
)
def test_a_folder_of_layers_has_the_networks_macs(public, path, macs):
    assert sum(layer.count * layer.macs for layer in load(public / path).layers) == macs


@pytest.mark.parametrize(("name", "dimensions"), [("cnn-layer", "RSPQCKN"), ("gemm-ABZ", "MNK")])
def test_a_stock_shape_equals_timeloops_file(public, name, dimensions):
    problem = {"problem": {"shape": name, **{each: size for size, each in enumerate(dimensions, 2)}}}
    assert load(problem).layers == load(problem, public / "timeloop" / f"{name}.yaml").layers


@pytest.mark.parametrize("name", ["simba", "simba-large"])
def test_the_built_in_simba_equals_cosas_files(public, name):
    layers = load("alexnet").layers
    theirs = load(
        public / "cosa" / f"{name.replace('-', '_')}.yaml", public / "cosa/mapspace.yaml"
    ).accelerator
    ours = load(name).accelerator
    assert (ours.levels, ours.mac) == (theirs.levels, replace(theirs.mac, name=ours.mac.name))
    silent = {"mapping": [{"target": "DRAM", "type": "temporal", "factors": "K=1"}]}
    assert load(ours, layers[0], silent).mapping == load(theirs, layers[0], silent).mapping  # the same keeps
