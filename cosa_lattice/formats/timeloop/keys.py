"""How Timeloop's files are recognised."""

ARCHITECTURE_KEYS = ("arch", "architecture")
CONSTRAINT_KEYS = (
    "mapspace",
    "mapspace_constraints",
    "arch_constraints",
    "architecture_constraints",
    "constraints",
    "targets",
)
DUMP_KEY = "dumped_by_timeloop_front_end"
DUMP_FILE = "parsed-processed-input.yaml"
EARLIER_DESIGN_KEY = "earlier design"
"""Holds a dump's architecture once it has given way, to check the ERT that was made for it."""
EXTRA_KEY = "cosa_lattice"
"""Holds what an exported file says beyond Timeloop's own keys."""
EXTRA_FORMAT = 1

ROOT_KEYS = frozenset(
    (
        *ARCHITECTURE_KEYS,
        *CONSTRAINT_KEYS,
        DUMP_KEY,
        EXTRA_KEY,
        *("problem", "shape", "mapping", "variables", "ERT", "sparse_optimizations", "layout"),
        *("mapper", "model", "components", "compound_components", "globals", "processors"),
        *("ART", "ART_summary", "ERT_summary"),
    )
)

_OUTPUT_ENDINGS = (
    ".art.yaml",
    "_summary.yaml",
    "_summary_verbose.yaml",
    "flattened_architecture.yaml",
    "flattened_architecture_verbose.yaml",
    "energy_estimation.yaml",
    ".oaves.csv",
    ".orojenesis.csv",
    "defined_input_architecture.yaml",
    ".map.cfg",
)


def is_output(file_name: str) -> bool:
    """Whether Timeloop or Accelergy wrote this file as a report, which no reader needs."""
    return file_name.lower().endswith(_OUTPUT_ENDINGS) or file_name.lower() == "art.yaml"
