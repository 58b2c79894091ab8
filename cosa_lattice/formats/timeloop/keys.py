"""How Timeloop's files are recognised."""

import re

ARCHITECTURE_KEYS = ("arch", "architecture")
CONSTRAINT_KEYS = (
    "mapspace",
    "mapspace_constraints",
    "arch_constraints",
    "architecture_constraints",
    "constraints",
    "targets",
)
AREA_KEYS = ("ART", "ART_summary")
DUMP_KEY = "dumped_by_timeloop_front_end"
DUMP_FILE = "parsed-processed-input.yaml"
EARLIER_DESIGN_KEY = "earlier design"
"""Holds a dump's architecture once it has given way, to check the tables that were made for it."""
EXTRA_KEY = "cosa_lattice"
"""Holds what an exported file says beyond Timeloop's own keys."""
EXTRA_FORMAT = 1

ROOT_KEYS = frozenset(
    (
        *ARCHITECTURE_KEYS,
        *CONSTRAINT_KEYS,
        *AREA_KEYS,
        DUMP_KEY,
        EXTRA_KEY,
        *("problem", "shape", "mapping", "variables", "ERT", "sparse_optimizations", "layout"),
        *("mapper", "model", "components", "compound_components", "globals", "processors", "ERT_summary"),
    )
)

_AREA_SUMMARY = re.compile(r"(?:^|[._-])ART_summary", re.IGNORECASE)
_OUTPUT_ENDINGS = (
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
    return file_name.lower().endswith(_OUTPUT_ENDINGS) and not _AREA_SUMMARY.search(file_name)
