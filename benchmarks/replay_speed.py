"""The time and memory of a replay: Alibaba's 8,152 pods on few nodes, and traces ten times as long.

The trace is from Weng et al., "Beware of Fragmentation", USENIX ATC 2023. Time and memory are those of the
whole command line, so `milp`'s include those of `backfill`, which runs beside it.
"""

import tempfile
from pathlib import Path

from allocation_alibaba import NODES, TRACE, pods, read, write
from runs import run_command
from seeded_traces import seeded_trace

TIMES = ("creation_time", "deletion_time", "scheduled_time")


def first_nodes(folder, count):
    """The first nodes of the trace that have 8 GPUs."""
    return write(folder / "nodes.csv", [row for row in read(NODES) if row["gpu"] == "8"][:count])


def repeated(folder, times):
    """The pods again and again. Each copy arrives after the last, while the longest pods still run."""
    rows = read(pods("default"))
    span = max(int(row["creation_time"]) for row in rows) + 1
    copies = [
        row | {key: row[key] and int(row[key]) + copy * span for key in TIMES}
        for copy in range(times)
        for row in rows
    ]
    return write(folder / "pods.csv", copies)


def racks(folder, jobs, nodes, load):
    cluster, requests = seeded_trace("racks", 1, load, jobs, nodes, limits="close")
    hosts = [{"name": node.name, "devices": node.devices, "rack": node.labels["rack"]} for node in cluster]
    rows = [
        {"name": r.name, "need": r.need[0], "gang": r.gang, "within": r.within}
        | {key: f"{getattr(r, key):.2f}" for key in ("arrives", "lasts", "time_limit")}
        for r in requests
    ]
    return write(folder / "nodes.csv", hosts), write(folder / "jobs.csv", rows)


def measure(title, *arguments, before=None):
    """Prints a row for each method, and returns their CPU-seconds. `before` is for a tenth of the jobs."""
    seconds = {}
    for method in ("backfill", "milp"):
        result, seconds[method], megabytes = run_command("replay", *arguments, "--method", method)
        ratio = f"{seconds[method] / before[method]:.1f}" if before else ""
        cells = (
            f"{len(result['requests']):,}",
            method,
            f"{result['wait']['mean']:,.0f}",
            f"{seconds[method]:.1f}",
        )
        print("|", " | ".join([title, *cells, ratio, f"{megabytes:.0f}"]), "|", flush=True)
    return seconds


def main():
    print("| Trace | Jobs | Method | Mean wait, s | CPU-seconds | Times a tenth's | MB |")
    print("|---|---:|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tenth = measure("Racks, 16 nodes, load 0.9", *racks(folder, 8_000, 16, 0.9))
        measure("Racks, 16 nodes, load 0.9", *racks(folder, 80_000, 16, 0.9), before=tenth)
        tenth = measure("Racks, 16 nodes, load 1.5", *racks(folder, 8_000, 16, 1.5))
        measure("Racks, 16 nodes, load 1.5", *racks(folder, 80_000, 16, 1.5), before=tenth)
        measure("Racks, 1,000 nodes, load 1.2", *racks(folder, 20_000, 1000, 1.2))
        if not NODES.exists():
            print(f"Skipped: {TRACE} does not hold the trace; set COSA_LATTICE_SHARED.")
            return
        tenth = measure("Alibaba, 4 nodes", first_nodes(folder, 4), pods("default"))
        measure("Alibaba, 4 nodes", first_nodes(folder, 4), repeated(folder, 10), before=tenth)
        for count in (5, 6, 8):
            measure(f"Alibaba, {count} nodes", first_nodes(folder, count), pods("default"))
        measure(
            "Alibaba, 16 nodes, `--speedup 200`", first_nodes(folder, 16), pods("default"), "--speedup", 200
        )


if __name__ == "__main__":
    main()
