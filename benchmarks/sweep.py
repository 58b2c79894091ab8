"""A sweep of 1,000 solves: speed-up on two workers, overhead, memory, and the time to run it again.

Each row is a whole process. The speed-up is a ratio of wall-clock times, so it needs two idle cores.
The solves are small, which is the hard case for overhead.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

PROBLEM = """
accelerator:
  levels:
    - {name: DRAM, dram: true}
    - {name: Buffer, capacity: 1 KiB, keeps: [A, B, C]}
layers:
  - {name: a, einsum: "C[m,n] += A[m,k] * B[k,n]", sizes: {m: 16, n: 8, k: 8}}
  - {name: b, einsum: "C[m,n] += A[m,k] * B[k,n]", sizes: {m: 8, n: 8, k: 4}}
"""
SOLVES_FOR_EACH_CAPACITY = 50


@dataclass(frozen=True)
class Run:
    result: dict
    table: str
    wall: float
    cpu: float
    peak_mb: float


def run(folder: Path, out: str, solves: int, jobs: int) -> Run:
    capacities = ",".join(f"{64 * (step + 1)}B" for step in range(solves // SOLVES_FOR_EACH_CAPACITY))
    settings = (
        f"Buffer.capacity={capacities}",
        "Buffer.fanout=2,4,8,16,32",
        "DRAM.shared_bandwidth=1,2,4,8,16",
    )
    command = [sys.executable, "-m", "cosa_lattice", "sweep", "problem.yaml", "--json", "--out", out]
    command += ["--jobs", str(jobs), *(f"--vary={setting}" for setting in settings)]
    with (folder / "result.json").open("w+") as printed, (folder / "errors.txt").open("w+") as errors:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdout=printed, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)  # counts the workers too
        wall = time.monotonic() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit((folder / "errors.txt").read_text())
    result, table = (
        json.loads((folder / "result.json").read_text()),
        (folder / out / "points.csv").read_text(),
    )
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(result, table, wall, usage.ru_utime + usage.ru_stime, peak_mb)


def overhead(run: Run, jobs: int) -> float:
    """The workers' time outside solves, start-up and idling included, over their time inside."""
    return jobs * run.wall / run.result["solve_seconds"] - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solves", type=int, default=1000, help="a multiple of 500")
    solves = parser.parse_args().solves
    if solves < 500 or solves % 500:
        parser.error("--solves is a multiple of 500")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "problem.yaml").write_text(PROBLEM)
        runs = {
            "A tenth, one worker": (tenth := run(folder, "tenth", solves // 10, 1)),
            "One worker": (one := run(folder, "one", solves, 1)),
            "Two workers": (two := run(folder, "two", solves, 2)),
            "Finished, run again": (again := run(folder, "two", solves, 2)),
        }
    print("| Run | Solved | Reused | Seconds | CPU-seconds | In solves | Largest process, MB |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for title, each in runs.items():
        counts = f"{each.result['solved']:,} | {each.result['reused']:,}"
        times = f"{each.wall:.2f} | {each.cpu:.2f} | {each.result['solve_seconds']:.2f}"
        print(f"| {title} | {counts} | {times} | {each.peak_mb:.0f} |")
    print("\n| Figure | Measured | Target |\n|---|---:|---|")
    print(f"| Speed-up on two workers | {one.wall / two.wall:.2f} | 1.7 or more |")
    print(f"| Overhead, one worker | {overhead(one, 1):.1%} | under 10% |")
    print(f"| Overhead, two workers | {overhead(two, 2):.1%} | under 10% |")
    print(f"| Memory, at ten times the solves | {one.peak_mb / tenth.peak_mb:.2f} times | flat |")
    print(f"| A finished sweep, run again | {again.wall:.2f} s | under 3 s |")
    if not one.table == two.table == again.table:
        sys.exit("The tables differ.")


if __name__ == "__main__":
    main()
