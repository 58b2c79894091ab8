"""The models and instances that ship with the package, by name."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
_FOLDERS = {
    "accelerator": "models/accelerators",
    "network": "models/networks",
    "cluster": "models/clusters",
    "scheduling instance": "instances/scheduling",
    "allocation instance": "instances/allocation",
    "trace": "instances/traces",
}


@dataclass(frozen=True)
class Builtin:
    """A file that ships with the package, with the name and the kind that `list` shows."""

    name: str
    kind: str
    path: Path

    @property
    def summary(self) -> str:
        """The file's opening comment line."""
        with self.path.open(encoding="utf-8") as file:
            line = file.readline()
        return line.lstrip("#").strip() if line.startswith("#") else ""


def data_root() -> Path:
    """The folder that holds `models` and `instances`: the package in a wheel, its parent in a checkout."""
    return _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent


@cache
def catalogue() -> tuple[Builtin, ...]:
    """Every built-in, by kind and then by name."""
    return tuple(
        Builtin(path.stem, kind, path)
        for kind, folder in _FOLDERS.items()
        for path in sorted((data_root() / folder).glob("*.yaml"), key=lambda path: path.stem)
    )


def find(name: str) -> Builtin | None:
    """The built-in of a name, whatever its letter case, hyphens and underscores; None if there is none."""
    return next((builtin for builtin in catalogue() if _bare(builtin.name) == _bare(name)), None)


def _bare(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
