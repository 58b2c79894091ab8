"""The commands that wrote the folders in `format-1/`.

Run this with a release on the path, and a folder that holds `inputs/`, to store what that release writes.
"""

import subprocess
import sys
from pathlib import Path

FORMAT_1 = Path(__file__).parent / "format-1"

_SWEEP = "sweep inputs/design.yaml --jobs 1 --out sweep-of-everything"
# Between them, these set every option that enters a key. points.csv is that of the last.
SWEEPS = [
    f"{_SWEEP} --vary DRAM.read_bandwidth=unlimited --objective cosa --weights 1,2.5,3 --no-span-mesh"
    " --layer strided",
    f"{_SWEEP} --vary Buffer.fanout=4x2 --objective latency --gap 0.05 --time-limit 600 --pad"
    " --max-cycles 100000 --max-energy 1e7",
    f"{_SWEEP} --vary Buffer.capacity=128B,256B",
]
COMMANDS = [
    "allocate inputs/batch.yaml --out allocate",
    "schedule inputs/design.yaml --jobs 1 --gap 0 --pad --pareto --out schedule",
    "schedule inputs/network.yaml --jobs 1 --fuse --objective energy --out fused",
    *SWEEPS,
]

if __name__ == "__main__":
    for command in COMMANDS:
        subprocess.run([sys.executable, "-m", "cosa_lattice", *command.split()], cwd=sys.argv[1], check=True)
