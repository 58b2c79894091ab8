"""The default objective against the reference figures in tests/reference: optima, baselines and bounds.

The LEMON and constrained tables need other people's design files, found through COSA_LATTICE_SHARED.
"""

import os
import sys
from pathlib import Path
from statistics import geometric_mean

import cosa_lattice as cl

REPOSITORY = Path(__file__).resolve().parents[1]
PUBLIC = Path(os.environ.get("COSA_LATTICE_SHARED", REPOSITORY.parent / "shared"), "public")
sys.path.append(str(REPOSITORY / "tests"))

from baselines import baseline_rows, edp_of, layer_of  # noqa: E402
from timeloop_figures import reference_cases  # noqa: E402

# The reference energies are rounded, and Timeloop's cycles can differ from ours by one.
ROUNDING = 1e-5


def solve(*inputs, **options):
    return cl.schedule(*inputs, **options).layers[0]


def shape(row):
    return "{network:<12}{R:>3}x{S:<3}{P:>4}x{Q:<4}{C:>6}{K:>6}{Wstride:>3}".format(**row)


def exhaustive():
    print(f"\n{'Exhaustive optima':<20}{'Reference':>12}{'Ours':>12}{'Bound':>12}")
    for case in reference_cases("exhaustive-optima.jsonl"):
        result = solve(case["input"], objective=case["objective"], gap=0)
        value = case["energy_pj"] * (case["cycles"] if case["objective"] == "edp" else 1)
        name = f"{case['name']} {case['objective']}"
        print(f"{name:<20}{value:>12,.0f}{result.objective_value:>12,.0f}{result.bound:>12,.0f}")


def compare(title, table, accelerator, methods):
    """Prints each method's EDP over ours, a layer a row, and a summary for each network."""
    print(f"\n{title:<43}{'Status':>9}{'Gap':>7}" + "".join(f"{method:>17}" for method in methods))
    rows, ratios, above, results = baseline_rows(table), {}, 0, []
    for row in rows:
        results.append(result := solve(accelerator, layer_of(row)))
        cells = ""
        for method in methods:
            if theirs := edp_of(row, method):
                for group in (row["network"], "all"):
                    ratios.setdefault((method, group), []).append(theirs / result.objective_value)
                above += result.bound > theirs * (1 + ROUNDING)
            cells += f"{theirs / result.objective_value:>17.3f}" if theirs else f"{'-':>17}"
        print(f"{shape(row)}{result.status:>13}{result.gap:>7.2%}{cells}", flush=True)
    proved = sum(result.status == "optimal" for result in results)
    print(f"Proved within 1%: {proved} of {len(rows)}. Bounds above a reference mapping: {above}.")
    for (method, group), each in sorted(ratios.items()):
        print(
            f"  {method} over ours, {group}: geometric mean {geometric_mean(each):.3f}, least {min(each):.4f}"
        )


def constrained():
    print(f"\n{'Under constraints':<24}{'Status':>9}{'Gap':>7}{'Mapper over ours':>18}{'Over our bound':>16}")
    for case in reference_cases("constrained-baselines.jsonl"):
        result, theirs = solve(PUBLIC / "timeloop" / case["file"]), case["cycles"] * case["energy_pj"]
        ratios = f"{theirs / result.objective_value:>18.4f}{theirs / result.bound:>16.4f}"
        print(f"{case['file']:<24}{result.status:>9}{result.gap:>7.2%}{ratios}")


if __name__ == "__main__":
    exhaustive()
    compare("Simba: EDP over ours", "simba-baselines.csv", "simba", ["best_known", "cosa", "timeloop_mapper"])
    if PUBLIC.is_dir():
        compare("LEMON's design: EDP over ours", "lemon-baselines.csv", PUBLIC / "lemon", ["lemon", "cosa"])
        constrained()
    else:
        print(f"\nSkipped the LEMON and constrained tables: there is no {PUBLIC}.")
