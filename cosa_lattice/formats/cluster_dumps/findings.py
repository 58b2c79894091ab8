"""The notes and warnings that a reader makes about many nodes, pods or jobs at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few


class Named(Protocol):
    """Something that a remark can name and place."""

    @property
    def name(self) -> str:
        """Its name."""

    @property
    def origin(self) -> Origin | None:
        """Where it was read from."""


class Findings:
    """Remarks on many objects, gathered so that each is made once and names the first few."""

    def __init__(self, remarks: Remarks) -> None:
        self.remarks = remarks
        self._warned: defaultdict[str, dict[str, Origin | None]] = defaultdict(dict)
        self._noted: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def warn(self, words: str, subject: Named) -> None:
        """Adds an object to a warning."""
        self.warn_at(words, subject.name, subject.origin)

    def warn_at(self, words: str, name: str, origin: Origin | None) -> None:
        """Adds a name to a warning, where there is no object."""
        self._warned[words][name] = origin

    @contextmanager
    def leaving_out(self, kind: str, name: str, origin: Origin) -> Iterator[None]:
        """Turns an input error into a warning, so that one odd record does not cost the plan."""
        try:
            yield
        except InputError as error:
            self.warn_at(f"{error.message}, so the {kind} is left out", name, origin)

    def note(self, words: str, name: str) -> None:
        """Adds a name to a note."""
        self._noted[words][name] = None

    def finish(self) -> None:
        """Makes the remarks."""
        for words, origins in self._warned.items():
            self.remarks.warn(f"{words}: {first_few(list(origins))}", next(iter(origins.values())))
        for words, names in self._noted.items():
            self.remarks.note(f"{words}: {first_few(list(names))}.")
