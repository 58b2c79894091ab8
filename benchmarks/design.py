"""`design` on grids of 1,000 designs or more: its solves against a sweep's, its time and its memory.

Each row is a whole process with one job, at the default gap of 2%. Name cases or `layers` to run only those.
"""

import sys
import tempfile
import time
from pathlib import Path

from runs import run_command

import cosa_lattice as cl

ARRAY = """
accelerator:
  levels:
    - {name: DRAM, shared_bandwidth: 25.6 GB/s}
    - {name: Buffer, capacity: 64 KiB, block: 16, fanout: [16, 16], keeps: [Weights, Inputs, Outputs]}
    - {name: Registers, capacity: 32 B, keeps: [Weights, Inputs, Outputs]}
  clock: 1 GHz
"""


def doubling(first, count, unit=""):
    return ",".join(f"{first * 2**step}{unit}" for step in range(count))


def meshes(first, count):
    sides = doubling(first, count).split(",")
    return ",".join(f"{x}x{y}" for x in sides for y in sides)


GRIDS = {
    "array": {
        "Buffer.capacity": doubling(8, 9, "KiB"),
        "Buffer.fanout": meshes(4, 5),
        "Registers.capacity": doubling(8, 7, "B"),
    },
    "simba": {
        "GlobalBuffer.capacity": doubling(32, 5, "KiB"),
        "GlobalBuffer.fanout": doubling(4, 5),
        "InputBuffer.capacity": doubling(1, 5, "KiB"),
        "InputBuffer.fanout": doubling(2, 4),
        "WeightBuffer.capacity": doubling(2, 5, "KiB"),
        "AccumulationBuffer.capacity": doubling(32, 4, "words"),
    },
    "eyeriss": {
        "GlobalBuffer.capacity": doubling(16, 7, "KiB"),
        "GlobalBuffer.fanout": "4x1,7x1,14x1,16x1,28x1,32x1",
        "Column.fanout": "1x3,1x6,1x12,1x24",
        "WeightScratchpad.capacity": doubling(28, 4, "words"),
        "PsumScratchpad.capacity": doubling(12, 3, "words"),
    },
    "tpu": {
        "DRAM.shared_bandwidth": "8,16,32",
        "Buffer.capacity": doubling(128, 6, "KiB"),
        "Buffer.fanout": "8x1,16x1,32x1,64x1,128x1",
        "OutputRegister.fanout": "1x8,1x16,1x32,1x64,1x128",
        "WeightRegisters.capacity": doubling(4, 5, "B"),
    },
}
CASES = {
    "bert": "array bert-base --max-area 1",
    "bert-energy": "array bert-base --max-area 1 --objective energy",
    "bert-latency": "array bert-base --max-area 1 --objective latency",
    "bert-area": "array bert-base --objective area --max-cycles 80000000",
    "bert-power": "array bert-base --max-area 1 --max-watts 0.5",
    "bert-front": "array bert-base --max-area 1 --front",
    "bert-fused": "array bert-base --max-area 1 --fuse",
    "mobilenet": "eyeriss mobilenet-v2 --max-area 2",
    "two-networks": "tpu resnet18 --network llama3-8b-decode=0.01 --max-area 6",
    "resnet": "simba resnet50 --max-area 3",
    "resnet-energy": "simba resnet50 --max-area 3 --objective energy",
    "resnet-area": "simba resnet50 --objective area --max-cycles 6000000",
    "resnet-unlimited": "simba resnet50",
}
LAYERS = (("resnet50", "res4_expand"), ("resnet50", "res3_3x3"), ("bert-base", "feed_forward_up"))


def array_file(folder):
    path = Path(folder) / "array.yaml"
    path.write_text(ARRAY)
    return str(path)


def arguments(case, folder):
    design, *rest = CASES[case].split()
    varied = [f"--vary={key}={values}" for key, values in GRIDS[design].items()]
    design = array_file(folder) if design == "array" else design
    return ["design", design, *rest, *varied, "--technology", "22nm", "--jobs", "1"]


def print_grids(cases, folder):
    print("| Inputs and flags | Designs | Within the area | Solves | Of a sweep's | Gap | CPU-seconds | MB |")
    print("|---|---:|---:|---:|---:|---:|---:|---:|")
    for case in cases:
        result, seconds, peak_mb = run_command(*arguments(case, folder))
        counts = " | ".join(f"{result[key]:,}" for key in ("designs", "within_area", "solved"))
        share = result["solved"] / result["sweep_solves"]
        figures = f"{share:.2%} | {result['gap']:.2%} | {seconds:.0f} | {peak_mb:.0f}"
        print(f"| `{CASES[case]}` | {counts} | {figures} |", flush=True)


def print_layers(folder):
    """One layer at a time: the MILP whose variables include the sizes, against the search over boxes."""
    print(
        "\n| Layer | One MILP: CPU-seconds | Gap | `design`: CPU-seconds | Gap |\n|---|---:|---:|---:|---:|"
    )
    for network, layer in LAYERS:
        inputs = (array_file(folder), network)
        keywords = {"vary": GRIDS["array"], "layer": layer, "technology": "22nm", "max_area": 1, "gap": 0.02}
        start = time.process_time()
        by_milp = cl.formulate_design(*inputs, **keywords).solve()
        middle = time.process_time()
        by_boxes = cl.design(*inputs, **keywords, jobs=1)
        end = time.process_time()
        cells = f"{middle - start:.1f} | {by_milp.gap:.2%} | {end - middle:.1f} | {by_boxes.gap:.2%}"
        print(f"| `{network}` `{layer}` | {cells} |", flush=True)


def main():
    names = sys.argv[1:] or [*CASES, "layers"]
    with tempfile.TemporaryDirectory() as folder:
        print_grids([name for name in names if name != "layers"], folder)
        if "layers" in names:
            print_layers(folder)


if __name__ == "__main__":
    main()
