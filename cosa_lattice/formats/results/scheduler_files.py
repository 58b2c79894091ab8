"""The files with which Kubernetes or Slurm carries out a plan."""

from __future__ import annotations

from pathlib import Path

from cosa_lattice.allocation.results import Plan
from cosa_lattice.formats.cluster_dumps.kubernetes import file_names as kubernetes_files
from cosa_lattice.formats.cluster_dumps.kubernetes import writer as kubernetes
from cosa_lattice.formats.cluster_dumps.slurm import writer as slurm


def scheduler_files(plan: Plan) -> dict[str, str]:
    """The text of each such file that a plan needs, by name."""
    return kubernetes.files(plan) | slurm.files(plan)


def no_scheduler_files(folder: Path) -> dict[Path, None]:
    """The contents that remove all such files from a folder, so that no earlier plan is applied."""
    return {folder / name: None for name in (*kubernetes_files.NAMES, *slurm.NAMES)}
