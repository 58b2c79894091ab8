"""What every result can do: print as the command does, show in a notebook, and turn into JSON."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from cosa_lattice.formats.results.document import json_text
from cosa_lattice.reports.blocks import Block

if TYPE_CHECKING:
    from pathlib import Path

    from _typeshed import DataclassInstance

    from cosa_lattice.api.inputs import PathLike


class Result(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`, as plain data."""

    def to_json(self) -> str:
        return json_text(self.to_dict())

    def save_report(self, path: PathLike) -> Path:
        """Writes the page that `--report` writes."""
        from cosa_lattice.api.pictures import write_report

        return write_report(self, path)

    @abstractmethod
    def _report(self) -> Iterable[Block]: ...

    def _notes(self) -> Iterable[str]:
        return ()

    def __str__(self) -> str:
        from cosa_lattice.reports.terminal import as_text

        return as_text(self._report())

    def _repr_html_(self) -> str:
        from cosa_lattice.reports.html.pictures import notebook_images
        from cosa_lattice.reports.notebook import as_html

        tables = as_html([*self._report(), *(f"Note: {note}" for note in self._notes())])
        return tables + notebook_images(self)


def field_values(result: DataclassInstance) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in fields(result)}
