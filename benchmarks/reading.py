"""What reading costs: refusals past each limit, and ten times the input below them.

Each figure is the CPU time and peak memory of one fresh process. For scaling, the cost of reading a
one-entry file of the same kind is taken off first.
"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import chain, islice
from pathlib import Path

from cosa_lattice import limits

READ = """
import sys
from cosa_lattice import InputError, load
try:
    load(sys.argv[1])
except InputError as error:
    print(error.message)
"""


def lines(head, entry, count, separator="\n", tail="\n"):
    yield head
    for index in range(count):
        yield (separator if index else "") + entry.replace("@", str(index + 1))
    yield tail


def with_head(head, pieces):
    return chain([head], islice(pieces, 1, None))


def request_table(count):
    return lines("name,cpu_milli,memory_mib,num_gpu,gpu_milli,qos\n", "pod-@,6000,12288,1,460,LS", count)


def node_table(count):
    return lines("sn,cpu_milli,memory_mib,gpu,model\n", "node-@,64000,262144,2,P100", count)


def layer_table(count):
    return lines("name,C,K,P,Q,R,S\n", "layer-@,@,64,56,56,3,3", count)


def layer_yaml(count):
    return lines("layers:\n", "  - {name: layer-@, conv: {C: @, K: 64, P: 56, R: 3}}", count)


def node_yaml(count):
    return lines("nodes:\n", "  - {name: n@, devices: 8}", count)


def request_json(count):
    return lines('{"requests": [\n', '{"name": "r@", "need": "GROUP(2)"}', count, ",\n", "]}")


def pod_json(count):
    container = {"resources": {"requests": {"cpu": "500m", "memory": "64Gi", "nvidia.com/gpu": "1"}}}
    pod = {"kind": "Pod", "metadata": {"name": "pod-@"}, "spec": {"containers": [container]}}
    return lines('{"apiVersion": "v1", "items": [\n', json.dumps(pod, indent=4), count, ",\n", "]}")


def onnx_blocks(count):
    """Residual blocks of four nodes. Protocol buffers that follow each other are merged."""
    from onnx import GraphProto, ModelProto, TensorProto, helper

    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [64, 64]) for name in ("x0", "w")]
    yield helper.make_model(GraphProto(input=inputs)).SerializeToString()
    for block in range(count // 4 or 1):
        nodes = [
            helper.make_node("MatMul", [f"x{block}", "w"], [f"a{block}"]),
            helper.make_node("Relu", [f"a{block}"], [f"b{block}"]),
            helper.make_node("Transpose", [f"b{block}"], [f"c{block}"]),
            helper.make_node("Add", [f"c{block}", f"x{block}"], [f"x{block + 1}"]),
        ]
        yield ModelProto(graph=GraphProto(node=nodes)).SerializeToString()


def comments(size):
    return lines("", "#" * 1023, size // 1024 + 1)


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
PAST_A_LIMIT = [
    ("size.yaml", comments(limits.YAML_BYTES)),
    ("size.csv", comments(limits.TEXT_BYTES)),
    ("nesting.yaml", ["[" * 1_000_000]),
    ("nesting.json", ["[" * 1_000_000]),
    ("aliases.yaml", [ALIASES]),
    ("dimension.yaml", [f"layers: [{{gemm: {{M: {limits.DIMENSION_SIZE + 1}, N: 1, K: 1}}}}]"]),
    ("levels.yaml", lines("accelerator:\n  levels:\n", "    - name: L@", 10_000)),
    ("many-levels.yaml", lines("accelerator:\n  levels:\n", "    - name: L@", 400_000)),
    ("many-levels.json", lines('{"accelerator": {"levels": [\n', '{"name": "L@"}', 400_000, ",\n", "]}}")),
    ("count.yaml", ["nodes: [{name: n, count: 1000000000}]"]),
    ("layers.yaml", layer_yaml(limits.LAYERS + 1)),
    ("nodes.yaml", node_yaml(limits.NODES + 1)),
    ("nodes.csv", node_table(limits.NODES + 1)),
    ("requests.csv", request_table(limits.REQUESTS + 1)),
    ("requests.json", request_json(limits.REQUESTS + 1)),
]
HUGE_LAYER = "layers:\n  - {gemm: {M: 9999999999999, N: 1, K: 1}}\n"
HUGE_COUNT = '{"requests": [\n{"name": "r", "count": 1000000000},\n'
# The first entry passes a limit, and the list is as long as it may be.
FIRST_IN_A_LONG_FILE = [
    ("layers.yaml", with_head(HUGE_LAYER, layer_yaml(limits.LAYERS - 1))),
    (
        "layers.csv",
        with_head("name,C,K,P,Q,R,S\nl,9999999999999,1,1,1,1,1\n", layer_table(limits.LAYERS - 1)),
    ),
    ("requests.json", with_head(HUGE_COUNT, request_json(limits.REQUESTS - 1))),
    ("requests.csv", lines("name,cpu,count\nr,1,1000000000\n", "r@,1,1", limits.REQUESTS - 1)),
    ("own-requests.csv", lines("name,disks,count\nr,1,1000000000\n", "r@,1,1", limits.REQUESTS - 1)),
]
SCALING = [
    ("requests.csv", request_table, 8_152),
    ("nodes.csv", node_table, 5_000),
    ("layers.csv", layer_table, 2_000),
    ("layers.yaml", layer_yaml, 2_000),
    ("requests.json", request_json, 5_000),
    ("pods.json", pod_json, 2_000),
    ("nodes.onnx", onnx_blocks, 4_000),
]


def measure(path, pieces):
    """CPU-seconds, peak MB, and the refusal if there was one."""
    with path.open("wb" if path.suffix == ".onnx" else "w") as file:
        file.writelines(pieces)
    process = subprocess.Popen([sys.executable, "-c", READ, path], stdout=subprocess.PIPE, text=True)
    message = process.stdout.read().strip()
    _, status, usage = os.wait4(process.pid, 0)
    path.unlink()
    if status:
        raise SystemExit(f"reading {path.name} crashed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, message


def refusals(folder, title, files):
    print(f"{title:18}{'CPU s':>7}{'MB':>6}  Message")
    for name, pieces in files:
        seconds, megabytes, message = measure(folder / name, pieces)
        print(f"{name:18}{seconds:7.2f}{megabytes:6.0f}  {message or 'NOT REFUSED'}")
    print()


def scaling(folder):
    print(f"{'Ten times':16}{'Entries':>8}{'CPU s':>7}{'x10':>7}{'Ratio':>7}{'MB':>6}{'x10':>6}")
    for name, pieces, count in SCALING:
        runs = [min(measure(folder / name, pieces(n)) for _ in range(3)) for n in (1, count, 10 * count)]
        if refusal := runs[-1][2]:
            raise SystemExit(f"{name} was refused: {refusal}")
        small, large = (run[0] - runs[0][0] for run in runs[1:])
        memory = f"{runs[1][1]:6.0f}{runs[2][1]:6.0f}"
        print(f"{name:16}{count:8,}{small:7.2f}{large:7.2f}{large / small:7.1f}{memory}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        refusals(Path(scratch), "Past a limit", PAST_A_LIMIT)
        refusals(Path(scratch), "First of many", FIRST_IN_A_LONG_FILE)
        scaling(Path(scratch))
