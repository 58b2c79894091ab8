"""CPU time to schedule: whole networks, each layer, and how it grows with size and with depth."""

import resource
import subprocess
import sys
import time
from statistics import mean, median

from runs import run_command

import cosa_lattice as cl

HELP = [sys.executable, "-m", "cosa_lattice", "--help"]
EVERY_TENSOR = {"keeps": ["Weights", "Inputs", "Outputs"]}


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def whole_processes():
    print(f"\n{'Whole process, one job':<44}{'CPU s':>7}{'MB':>6}{'Proved':>10}")
    times = []
    for _ in range(9):
        before = children_cpu_seconds()
        subprocess.run(HELP, stdout=subprocess.DEVNULL, check=True)
        times.append(children_cpu_seconds() - before)
    print(f"{'--help (median of 9)':<44}{median(times):>7.2f}")
    for arguments in ("simba resnet50 --objective cosa", "simba resnet50"):
        document, seconds, megabytes = run_command("schedule", *arguments.split(), "--jobs", 1)
        proved = sum(layer["status"] == "optimal" for layer in document["layers"])
        shapes = len(document["layers"])
        print(f"schedule {arguments:<35}{seconds:>7.1f}{megabytes:>6.0f}{proved:>4} of {shapes}")


def timed(*inputs):
    start = time.process_time()
    (result,) = cl.schedule(*inputs).layers
    return result, time.process_time() - start


def each_layer():
    shapes = {layer.shape: layer for layer in cl.load("resnet50").layers}
    times = [timed("simba", layer)[1] for layer in shapes.values()]
    print(f"\nResNet-50 on simba, CPU s a shape: mean {mean(times):.3f}, most {max(times):.3f}")


def product(m, n, k):
    return {"layers": [{"name": "product", "gemm": {"M": m, "N": n, "K": k}}]}


def cube(size):
    return product(size, size, size)


def stack(depth, **rules):
    """DRAM above buffers that shrink evenly from 2 MiB to 64 B, with two fan-outs of 16."""
    buffers = [
        {
            "name": f"L{index}",
            "capacity": f"{2 ** round(21 - 15 * (index - 1) / (depth - 2))} B",
            "fanout": 16 if index in (1, depth // 2) else 1,
            **rules,
        }
        for index in range(1, depth)
    ]
    return {"accelerator": {"levels": [{"name": "DRAM", "shared_bandwidth": 16}, *buffers]}}


def growth():
    print(f"\n{'A cubic matrix product':<44}{'CPU s':>7}{'Status':>10}{'Gap':>7}")
    cases = {f"{size:,} cubed on simba": ("simba", cube(size)) for size in (512, 65536)}
    for label, rules in (("all kept", EVERY_TENSOR), ("bypass free", {})):
        cases |= {
            f"{size:,} cubed, {depth} levels, {label}": (stack(depth, **rules), cube(size))
            for size, depth in ((512, 4), (512, 8), (4096, 8))
        }
    for name, inputs in cases.items():
        result, seconds = timed(*inputs)
        print(f"{name:<44}{seconds:>7.2f}{result.status:>10}{result.gap:>7.2%}", flush=True)


if __name__ == "__main__":
    whole_processes()
    timed("tiny-gemm")  # so that no layer below is charged for imports
    each_layer()
    growth()
