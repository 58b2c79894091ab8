"""`help` on any public name describes each of its arguments."""

import inspect
import re
from dataclasses import is_dataclass

import pytest

import cosa_lattice as cl

# The models come from the `formulate_` functions alone, and a warning takes what Python's own do.
TAKES_ARGUMENTS = [
    name for name in cl.__all__ if callable(getattr(cl, name)) and not name.endswith(("Model", "Warning"))
]


@pytest.mark.parametrize("name", TAKES_ARGUMENTS)
def test_each_parameter_is_described(name):
    thing = getattr(cl, name)
    text = thing.__doc__ or ""
    assert not text.startswith(f"{name}("), "it has only the docstring that Python made up"
    # A subclass's inherited fields are described where they are declared.
    text += "".join(f"\n{base.__doc__}" for base in getattr(thing, "__mro__", ())[1:] if is_dataclass(base))
    # Either an entry under `Args:` or `Attributes:`, or the name in backticks.
    described = {word for pair in re.findall(r"^ *\*?(\w+):|`(\w+)`", text, re.M) for word in pair}
    assert [
        each for each in inspect.signature(thing).parameters if each not in described and each[0] != "_"
    ] == []
