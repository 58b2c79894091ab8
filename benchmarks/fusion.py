"""Whole networks under --fuse: CPU time, memory, the proof, and the totals against unfused.

Each run is a whole process with one job. A row that misses a target says so. Name some of the tables to print
only those.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

from runs import run_command, write_json

import cosa_lattice as cl
from cosa_lattice.scheduling.search import layer as layer_search

DESIGNS = ("eyeriss", "gemmini", "simba", "simba-large", "tpu")
# The most energy against unfused, and the most CPU-seconds.
CNN_TARGETS = {
    ("simba", "mobilenet-v2"): (0.35, 60),
    ("eyeriss", "mobilenet-v2"): (0.53, 60),
    ("simba", "resnet50"): (0.93, 30),
    ("tpu", "resnet50"): (0.82, 30),
}
MOST_SECONDS = 60
MOST_MEGABYTES = 500


def heading(title):
    print(f"\n| {title} | Energy | Cycles | EDP | DRAM words | Status | Gap | CPU-seconds | MB |")
    print("|---|---:|---:|---:|---:|---|---:|---:|---:|")


def row(label, *arguments, most_energy=None, most_seconds=MOST_SECONDS):
    """Runs one network fused and prints its row. Returns the result."""
    document, seconds, megabytes = run_command("schedule", *arguments, "--fuse", "--jobs", 1)
    fused, unfused, network = document["total"], document["unfused"], document["network"]
    energy, cycles, words = (fused[key] / unfused[key] for key in ("energy_pj", "cycles", "dram_words"))
    misses = {
        "proof": network["status"] != "optimal",
        f"energy of {most_energy}": most_energy and energy > most_energy,
        f"{most_seconds} s": seconds > most_seconds,
        f"{MOST_MEGABYTES} MB": megabytes > MOST_MEGABYTES,
    }
    missed = ", ".join(target for target, is_missed in misses.items() if is_missed)
    gap = "" if network["gap"] is None else f"{network['gap']:.2%}"
    print(
        f"| {label} | {energy:.3f} | {cycles:.3f} | {energy * cycles:.3f} | {words:.3f} "
        f"| {network['status']} | {gap} | {seconds:.1f} | {megabytes:.0f} |"
        + (f" MISSED: {missed}" if missed else ""),
        flush=True,
    )
    return document


def least_energy():
    """Each CNN on its design as built in, and then with `narrow_sums` the other way."""
    heading("`--objective energy`")
    moves = []
    for (design, network), (most_energy, most_seconds) in CNN_TARGETS.items():
        options = (network, "--objective", "energy")
        label = f"`{design} {network}`"
        built_in = row(label, design, *options, most_energy=most_energy, most_seconds=most_seconds)
        accelerator = run_command("show", design)[0]["accelerator"]
        accelerator["narrow_sums"] = not accelerator.get("narrow_sums")
        label += f", `narrow_sums: {str(accelerator['narrow_sums']).lower()}`"
        with tempfile.TemporaryDirectory() as folder:
            file = write_json(Path(folder, "design.json"), {"accelerator": accelerator})
            changed = row(label, file, *options, most_seconds=most_seconds)
        moves.append(
            (label, [changed[key]["energy_pj"] / built_in[key]["energy_pj"] for key in ("total", "unfused")])
        )
    print("\n| Energy over the built-in design's | Fused | Unfused |\n|---|---:|---:|")
    for label, (fused, unfused) in moves:
        print(f"| {label} | {fused:.3f} | {unfused:.3f} |")


def least_edp():
    heading("`--objective edp`")
    for design, network in (*CNN_TARGETS, ("simba", "bert-base"), ("tpu", "bert-base")):
        row(f"`{design} {network}`", design, network)


def llama():
    heading("`--gap 0.02`")
    for run in ("llama3-8b-prefill", "llama3-8b-prefill --online-softmax", "llama3-8b-decode"):
        for design in DESIGNS:
            row(f"`{design} {run}`", design, *run.split(), "--gap", 0.02)


def unfused_bound():
    """The network's gap without --fuse, and the time that goes to it: each layer's roofline, and the sum."""
    spent = []

    def timed(function, *arguments):
        start = time.process_time()
        result = function(*arguments)
        spent.append(time.process_time() - start)
        return result

    roofline = layer_search.roofline
    start = time.process_time()
    with mock.patch.object(layer_search, "roofline", lambda space: timed(roofline, space)):
        schedule = cl.schedule("simba", "resnet50", jobs=1)
    network = timed(lambda: schedule.network)
    seconds = time.process_time() - start
    worst = max(layer.gap for layer in schedule.layers)
    print(f"\n`simba resnet50` without --fuse: gap {network.gap:.2%}, and of a layer at most {worst:.2%}.")
    print(f"The network's bound takes {sum(spent):.3f} of {seconds:.1f} CPU-seconds.")
    document, seconds, _ = run_command("schedule", "simba", "resnet50", "--whole-network", "--jobs", 1)
    whole = document["network"]
    gain = 1 - whole["objective_value"] / network.objective_value
    print(f"With --whole-network: gap {whole['gap']:.2%}, {gain:.2%} less EDP, {seconds:.1f} CPU-seconds.")


TABLES = {"energy": least_energy, "edp": least_edp, "llama": llama, "unfused": unfused_bound}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    names = parser.parse_args().tables or TABLES
    if unknown := [name for name in names if name not in TABLES]:
        parser.error(f"no table is named {unknown[0]!r}")
    print("Energy, cycles, EDP and DRAM words are fused over unfused.")
    for name in names:
        TABLES[name]()
