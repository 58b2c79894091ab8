"""This checkout beside the first release, as whole processes with one job, at the same gap.

The release is taken from git's history and runs on the same interpreter and packages. The Timeloop files and
Alibaba's trace are found through COSA_LATTICE_SHARED. Name groups of cases to run only those.
"""

import io
import math
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from statistics import geometric_mean

import allocation_alibaba
import allocation_batches
import allocation_speed
from runs import run_command, write_json
from scheduling_speed import EVERY_TENSOR, product, stack

import cosa_lattice as cl
from cosa_lattice.formats.native.writer import native_data

RELEASE = "7345113"
REPOSITORY = Path(__file__).resolve().parents[1]
COSA = allocation_alibaba.TRACE.parent / "cosa"
POD_LISTS = ("default", "gpuspec33", "multigpu50")


def schedule(*arguments):
    return ["schedule", *arguments, "--jobs", 1]


def three_levels(buffer_kib, mesh, register_bytes, bandwidth=8, rules=EVERY_TENSOR):
    buffer = {
        "name": "Buffer",
        "capacity": f"{buffer_kib} KiB",
        "fanout": mesh,
        "read_pj": 2,
        "write_pj": 2.4,
    }
    registers = {"name": "Registers", "capacity": f"{register_bytes} B", "read_pj": 0.226, "write_pj": 0.226}
    dram = {"name": "DRAM", "read_pj": 100, "write_pj": 100, "shared_bandwidth": bandwidth}
    return {"accelerator": {"levels": [dram, buffer | rules, registers | rules], "mac": {"energy_pj": 0.25}}}


def networks(folder):
    if COSA.exists():
        for network in ("resnet50", "mobilenet-v2"):
            yield (
                f"`{network}` on Timeloop's Simba files",
                schedule(COSA / "simba.yaml", COSA / "mapspace.yaml", network),
            )
    for inputs in ("simba-large resnet18", "eyeriss resnet50", "simba-large bert-base"):
        yield f"`{inputs}`", schedule(*inputs.split())
    array = write_json(folder / "array.json", three_levels(128, [12, 14], 512, 16))
    yield "`resnet18` on three levels with a 12x14 mesh", schedule(array, "resnet18")


def products(folder):
    cases = [
        (
            "480x768x1024, three levels with a 6x12 mesh",
            three_levels(32, [6, 12], 128) | product(480, 768, 1024),
        ),
        ("The same with an 8x8 mesh", three_levels(32, [8, 8], 128) | product(480, 768, 1024)),
        (
            "640x1536x960, three levels with a 10x10 mesh",
            three_levels(48, [10, 10], 96) | product(640, 1536, 960),
        ),
        ("512 cubed, 8 levels", stack(8, **EVERY_TENSOR) | product(512, 512, 512)),
        ("The same with every bypass free", stack(8) | product(512, 512, 512)),
        ("640x1536x960, 7 levels", stack(7, **EVERY_TENSOR) | product(640, 1536, 960)),
        ("The same with every bypass free", stack(7) | product(640, 1536, 960)),
    ]
    for name, problem in cases:
        yield name, schedule(write_json(folder / "product.json", problem))


def windows(folder):
    array = write_json(folder / "array.json", three_levels(32, [6, 12], 128))
    for name, design, channels in (
        ("`simba`", "simba", {"K": 80}),
        ("three levels", array, {"C": 2, "K": 16}),
    ):
        layers = write_json(
            folder / "window.json", {"layers": [{"conv": {"P": 48_000, "R": 400, **channels}}]}
        )
        yield (
            f"48,000 outputs under a filter of 400 on {name}, in 10 s",
            schedule(design, layers, "--time-limit", 10),
        )


def padding(folder):
    for design in ("simba", "eyeriss"):
        for flags in ([], ["--pad"]):
            yield f"`{' '.join([design, 'alexnet', *flags])}`", schedule(design, "alexnet", *flags)


def alibaba(folder):
    for name in POD_LISTS if allocation_alibaba.NODES.exists() else ():
        for policy in ("count", "devices"):
            yield f"Alibaba's {name}, `{policy}`", allocation_alibaba.as_it_is(name, policy)
            used = allocation_alibaba.partly_used(folder / f"{name}-{policy}", name, policy)
            yield "The same, partly used", used


def rings(folder):
    for name, busy in (("empty", 0), ("a quarter busy", 0.25)):
        yield f"100,000 devices in rings, {name}", allocation_speed.rings(folder, busy)
    yield "`study`", allocation_speed.study()


def batches(folder):
    """Middling batches, on a seed that no tuning has seen."""
    for kind in ("pods", "shapes", "paths", "gangs", "long queue", "partly used"):
        for nodes, policy in ((40, "height"), (160, "devices")):
            cluster, requests = allocation_batches.batch(
                f"{kind} 20", nodes, **allocation_batches.KINDS[kind]
            )
            data = native_data(cl.load(cluster, requests))
            data["running"] = allocation_alibaba.with_old_keys(data.get("running", []))
            path = write_json(folder / "batch.json", data)
            yield f"`{kind}`, {nodes} nodes, `{policy}`", ["allocate", path, "--policy", policy]


GROUPS = {group.__name__: group for group in (networks, products, windows, padding, alibaba, rings, batches)}


def answer(result):
    """A value for which less is better, and the largest gap. The study has neither."""
    if "layers" in result:
        layers = result["layers"]
        return geometric_mean(layer["objective_value"] for layer in layers), max(
            layer["gap"] for layer in layers
        )
    return (1 / result["objective_value"], result["gap"]) if "served" in result else (math.nan, math.nan)


def print_row(name, arguments, release):
    (old, old_seconds, old_mb), (new, seconds, mb) = (
        run_command(*arguments, source=source) for source in (release, REPOSITORY)
    )
    (old_value, old_gap), (value, gap) = answer(old), answer(new)
    quality = "|" if math.isnan(gap) else f"{old_value / value:.4f} | {old_gap:.2%}, {gap:.2%}"
    times = f"{old_seconds:.2f}, {seconds:.2f} | {old_seconds / seconds:.1f}"
    print(f"| {name} | {times} | {quality} | {old_mb:.0f}, {mb:.0f} |", flush=True)


def main(groups, folder):
    archive = subprocess.run(
        ["git", "archive", RELEASE], cwd=REPOSITORY, capture_output=True, check=True
    ).stdout
    release = folder / "release"
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(release, filter="data")
    for source in (release, REPOSITORY):
        subprocess.run([sys.executable, "-m", "compileall", "-q", source / "cosa_lattice"], check=True)
    print("| Work | CPU-seconds | Times as fast | Answer | Gap | MB |\n|---|---:|---:|---:|---:|---:|")
    for group in groups:
        for name, arguments in GROUPS[group](folder):
            print_row(name, arguments, release)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or GROUPS, Path(scratch))
