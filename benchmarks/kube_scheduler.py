"""Our plans beside the real kube-scheduler, on the seeded clusters of tests/clusters.

It starts its own etcd, kube-apiserver and kube-scheduler on loopback, so they must be on the PATH.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from clusters import kube_servers
from clusters.kube_trial import trial

COLUMNS = ("Seed", "Pods", "Placed by us", "Accepted", "kube-scheduler alone", "Status")


def print_row(*cells):
    print(
        "  ".join(f"{cell:>{max(len(name), 5)}}" for name, cell in zip(COLUMNS, cells, strict=True)),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(24))
    seeds = parser.parse_args().seeds
    if reason := kube_servers.why_absent():
        print(f"skipped: {reason}")
        return
    rows = []
    with tempfile.TemporaryDirectory() as folder, kube_servers.control_plane(Path(folder)) as plane:
        print(plane.run("kube-scheduler", "--version").stdout.strip())
        print_row(*COLUMNS)
        for seed in seeds:
            found = trial(plane, seed)
            rows.append(
                (found.pods, sum(found.ours), sum(found.ours) - len(found.rejected), sum(found.alone))
            )
            by_priority = f" by priority {found.ours} against {found.alone}" if found.ours[1:] else ""
            print_row(seed, *rows[-1], found.plan.status + by_priority)
            for name, why in found.rejected.items():
                print(f"       {name} {why}")
    print_row("Total", *map(sum, zip(*rows, strict=True)), "")


if __name__ == "__main__":
    main()
