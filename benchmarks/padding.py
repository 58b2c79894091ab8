"""What `--pad` gains in EDP, and what it costs in CPU time."""

import time
from itertools import product
from statistics import geometric_mean

import cosa_lattice as cl


def timed(*inputs, **options):
    start = time.process_time()
    return cl.schedule(*inputs, jobs=1, **options), time.process_time() - start


if __name__ == "__main__":
    print(
        f"\n{'Unpadded over padded':<24}{'Padded':>9}{'Proved':>8}{'EDP mean':>10}{'Best':>7}{'Worst':>7}",
        end="",
    )
    print(f"{'Cycles':>8}{'Energy':>8}{'CPU s':>14}")
    for inputs in product(("simba", "eyeriss"), ("alexnet", "mobilenet-v2")):
        (plain, before), (padded, after) = timed(*inputs), timed(*inputs, pad=True)
        gains = [
            one.cost.edp / other.cost.edp for one, other in zip(plain.layers, padded.layers, strict=True)
        ]
        count = sum(layer.padded is not None for layer in padded.layers)
        proved = sum(layer.status == "optimal" for layer in padded.layers)
        print(
            f"{' '.join(inputs):<24}{f'{count} of {len(gains)}':>9}{proved:>8}{geometric_mean(gains):>10.3f}"
            f"{max(gains):>7.3f}{min(gains):>7.3f}{plain.cycles / padded.cycles:>8.3f}"
            f"{plain.energy_pj / padded.energy_pj:>8.3f}{f'{before:.2f} to {after:.2f}':>14}",
            flush=True,
        )
