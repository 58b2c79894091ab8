"""ResNet-18 on a TPU-like array: the CPU time of cosa-lattice beside that of ZigZag.

Both run as whole processes with their defaults. Their cost models differ, so only time is compared.
ZigZag is the zigzag-dse package; name a Python that has it with --python or COSA_LATTICE_ZIGZAG_PYTHON.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET_RATIO = 10

FIND_ZIGZAG = """
import importlib.metadata, zigzag
print(importlib.metadata.version("zigzag-dse"))
print(zigzag.__path__[0])
"""
RUN_ZIGZAG = """
import sys
from zigzag.api import get_hardware_performance_zigzag
get_hardware_performance_zigzag(*sys.argv[1:])
"""
RUN_OURS = "from cosa_lattice.cli import main; main()"


def timed(command: list[str], folder: str) -> tuple[float, str]:
    """The CPU-seconds of a command and of the processes that it waits for, and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"{command[0]} ended with code {done.returncode}:\n{done.stderr[-2000:]}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def find_zigzag(python: str, folder: str) -> list[str]:
    """Its version and its folder, or nothing."""
    try:
        done = subprocess.run([python, "-c", FIND_ZIGZAG], cwd=folder, capture_output=True, text=True)
    except OSError:
        return []
    return [] if done.returncode else done.stdout.splitlines()[-2:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=os.environ.get("COSA_LATTICE_ZIGZAG_PYTHON", sys.executable))
    python = parser.parse_args().python
    python = os.path.abspath(python) if os.sep in python else python
    with tempfile.TemporaryDirectory() as folder:  # ZigZag writes its reports where it runs
        if not (found := find_zigzag(python, folder)):
            print(f"Skipped: {python} cannot import zigzag. Install zigzag-dse, and give --python.")
            return
        version, inputs = found[0], Path(found[1], "inputs")
        files = ("workload/resnet18.onnx", "hardware/tpu_like.yaml", "mapping/tpu_like.yaml")
        ours, output = timed(
            [sys.executable, "-c", RUN_OURS, "schedule", "tpu", "resnet18", "--json"], folder
        )
        theirs, _ = timed([python, "-c", RUN_ZIGZAG, *(str(inputs / file) for file in files)], folder)
    layers = json.loads(output)["layers"]
    proved = sum(layer["status"] == "optimal" for layer in layers)
    print("| Tool | CPU-seconds | Result |\n|---|---:|---|")
    print(f"| ZigZag {version} | {theirs:.1f} | a heuristic search |")
    print(f"| cosa-lattice | {ours:.1f} | {proved} of {len(layers)} shapes proved within the default gap |")
    print(f"\nZigZag takes {theirs / ours:.1f} times as long. The target is {TARGET_RATIO} or more.")


if __name__ == "__main__":
    main()
