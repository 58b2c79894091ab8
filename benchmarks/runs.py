"""Runs the command line for the benchmarks, and measures the whole process."""

import json
import subprocess
import sys

# A child's peak memory counts that of the process that started it, so a small one starts it.
MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "cosa_lattice", *sys.argv[1:], "--json"], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def run_command(*arguments, source=None):
    """The command's JSON, its CPU-seconds and its peak memory in MB. `source` is another tree to run."""
    command = [sys.executable, "-c", MEASURE, *map(str, arguments)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, cwd=source).stdout
    document, _, usage = printed.rstrip().rpartition("\n")
    return json.loads(document), *map(float, usage.split())


def write_json(path, document):
    path.write_text(json.dumps(document))
    return path
