"""How far past its time limit a solve runs, in CPU time, on problems that are made to be slow.

The deadlines read the CPU clock too, so that other work on the machine hides no overrun. HiGHS keeps its own.
"""

import resource
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import cosa_lattice as cl
from cosa_lattice import stopping

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from hard_problems import HARD_PROBLEMS

LIMITS = (0, 1, 3)
OPTIONS = {"edp": {}, "cosa": {"objective": "cosa"}, "pad, pareto": {"pad": True, "pareto": True}}


def overrun(problem, limit, options):
    start = time.process_time()
    cl.schedule(*problem, time_limit=limit, jobs=1, **options)
    return max(0, time.process_time() - start - limit)


if __name__ == "__main__":
    stopping.time = SimpleNamespace(monotonic=time.process_time)
    print(
        f"\nMost CPU-seconds past limits of {LIMITS} s\n{'':<20}" + "".join(f"{name:>13}" for name in OPTIONS)
    )
    for name, make in HARD_PROBLEMS.items():
        problem = make()
        worst = (max(overrun(problem, limit, options) for limit in LIMITS) for options in OPTIONS.values())
        print(f"{name:<20}" + "".join(f"{seconds:>13.2f}" for seconds in worst), flush=True)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB")
