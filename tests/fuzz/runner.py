"""Checks seeded problems against enumeration or a second method, for a time or a number of cases."""

import argparse
import importlib
import math
import multiprocessing
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import count, islice

from cosa_lattice.errors import SolverWarning

HALVES = ("scheduling", "proofs", "allocation", "rules", "replay", "fusion", "design")
DEFAULT_SECONDS = 60


def run_case(half, seed):
    """The traceback of a case that fails, or None, and the CPU-seconds that it took."""
    check = importlib.import_module(f"fuzz.{half}").check
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="error", category=SolverWarning):
            check(seed)
    except Exception:
        return traceback.format_exc(), time.process_time() - start
    return None, time.process_time() - start


def leave_ctrl_c_to_the_parent():
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def outcomes(cases, seconds, jobs):
    """Yields each case with its outcome. None starts after `seconds`, or after a process has died."""
    end, running = time.monotonic() + seconds, {}
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), leave_ctrl_c_to_the_parent) as pool:
        while True:
            if time.monotonic() < end:
                running |= {pool.submit(run_case, *case): case for case in islice(cases, jobs - len(running))}
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                try:
                    outcome = future.result()
                except BrokenProcessPool:
                    outcome, end = ("A process died while this case ran.\n", 0.0), 0
                yield running.pop(future), outcome


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m fuzz.runner", description=__doc__)
    parser.add_argument("--half", choices=HALVES, help="only this half")
    parser.add_argument("--seconds", type=float, help=f"how long to run; {DEFAULT_SECONDS} without --cases")
    parser.add_argument("--cases", type=int, help="how many cases of each half")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes")
    options = parser.parse_args(arguments)
    for name in ("seconds", "cases", "jobs"):
        if (value := getattr(options, name)) is not None and not value > 0:
            parser.error(f"--{name} must be above 0")
    return options


def main(arguments=None):
    """Runs the cases, and returns the exit code: 1 if any failed, or 130 at Ctrl-C."""
    options = parse(arguments)
    halves = [options.half] if options.half else HALVES
    seeds = islice(count(options.seed), options.cases)
    seconds = options.seconds or (math.inf if options.cases else DEFAULT_SECONDS)
    ran, failed, cpu, code = Counter(), Counter(), Counter(), 0
    try:
        cases = ((half, seed) for seed in seeds for half in halves)
        for (half, seed), (failure, taken) in outcomes(cases, seconds, options.jobs):
            ran[half] += 1
            cpu[half] += taken
            if failure:
                failed[half] += 1
                print(f"{failure}To repeat it: make fuzz HALF={half} SEED={seed} CASES=1\n", flush=True)
    except KeyboardInterrupt:
        code = 130
    for half in halves:
        print(
            f"{half}: {ran[half]:,} cases from seed {options.seed}, {failed[half]:,} failed, "
            f"{cpu[half]:,.1f} CPU-seconds"
        )
    return 1 if failed else code


if __name__ == "__main__":
    sys.exit(main())
