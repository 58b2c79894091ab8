"""The files with which Kubernetes or Slurm carries out a plan."""

from __future__ import annotations

from pathlib import Path
from types import ModuleType

from cosa_lattice.allocation.results import Plan
from cosa_lattice.formats.cluster_dumps.kubernetes import writer as kubernetes
from cosa_lattice.formats.cluster_dumps.slurm import writer as slurm

# Each has `files(plan)` and `NAMES`.
_WRITERS: tuple[ModuleType, ...] = (kubernetes, slurm)


def scheduler_files(plan: Plan) -> dict[str, str]:
    """The text of each such file that a plan needs, by name."""
    return {name: text for writer in _WRITERS for name, text in writer.files(plan).items()}


def no_scheduler_files(folder: Path) -> dict[Path, None]:
    """The contents that remove all such files from a folder, so that no earlier plan is applied."""
    return {folder / name: None for writer in _WRITERS for name in writer.NAMES}
