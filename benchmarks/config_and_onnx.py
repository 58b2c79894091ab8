"""One model from its config.json and from an ONNX export: the MACs and cycles of each, side by side.

Two things in an export are no part of what config.json counts, and are listed apart: the logits of every
token but the last, and the product that makes a rotary embedding's table.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import onnx

import cosa_lattice as cl

NPU = Path(__file__).resolve().parents[1] / "tests" / "faults" / "costs" / "npu.yaml"
TOLERANCE = 0.02


def export_dims(path: Path, tokens: int, past: int, head_dim: int) -> dict[str, int]:
    """The sizes of the export's symbolic axes, under the names that Optimum and onnxruntime-genai give."""
    graph = onnx.load(path, load_external_data=False).graph
    symbols = {axis.dim_param for each in graph.input for axis in each.type.tensor_type.shape.dim}
    if past and "past_sequence_length" not in symbols:
        sys.exit(f"{path} has no past_sequence_length; give runs with no past, such as --run 128,0")
    sizes = {"sequence_length": tokens, "past_sequence_length": past, "total_sequence_length": past + tokens}
    sizes["kv_cache_dim"] = head_dim
    return {name: size for name, size in sizes.items() if name in symbols}


def comparable(export: cl.Inputs, config: cl.Inputs) -> list[cl.Workload]:
    """The export's layers, less a rotary table, and with logits for the last token alone."""
    *layers, last = (layer for layer in export.layers if "rotary" not in layer.name)
    if (logits := config.layers[-1]).name == "logits":
        last = replace(last, sizes={**last.sizes, "N": logits.sizes["N"]})
    return [*layers, last]


def macs(layers) -> int:
    return sum(layer.macs * layer.count for layer in layers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("export", type=Path)
    parser.add_argument("--accelerator", default=NPU)
    parser.add_argument("--run", action="append", metavar="TOKENS,PAST", help="By default 1,511 and 512,0.")
    parser.add_argument("--weights", type=float, help="The bits of a quantised export's weights.")
    options = parser.parse_args()
    bits, agree = {"weights": options.weights} if options.weights else None, True
    print("| Tokens | Past | MACs, config | MACs, export | Listed apart ", end="")
    print("| Cycles, config | Cycles, export | Difference |\n" + "|---:" * 8 + "|")
    for run in options.run or ["1,511", "512,0"]:
        tokens, past = map(int, run.split(","))
        config = cl.load(options.config, dims={"tokens": tokens, "past": past}, bits=bits)
        head_dim = next(layer.sizes["C"] for layer in config.layers if layer.name.endswith("scores"))
        export = cl.load(options.export, dims=export_dims(options.export, tokens, past, head_dim))
        both = config.layers, comparable(export, config)
        counts = [macs(layers) for layers in both]
        cycles = [
            cl.schedule(options.accelerator, layers, objective="latency", jobs=1).cycles for layers in both
        ]
        difference = cycles[1] / cycles[0] - 1
        figures = (tokens, past, *counts, macs(export.layers) - counts[1], *cycles)
        print("".join(f"| {figure:,} " for figure in figures) + f"| {difference:+.2%} |", flush=True)
        agree &= counts[0] == counts[1] and abs(difference) <= TOLERANCE
    if not agree:
        sys.exit(f"The MACs differ, or the cycles by more than {TOLERANCE:.0%}.")


if __name__ == "__main__":
    main()
