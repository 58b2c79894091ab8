"""Parses YAML into dictionaries and lists that know their lines."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import yaml

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.quantities import exact_number
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList

# YAML 1.2's rules, under which the dimensions N and Y are text and 1e3 is a number.
_WORDS = {"": None, "~": None} | {
    spelt: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelt in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?[0-9]+(?:_[0-9]+)*")
_FLOAT = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_ROOT_KEY = re.compile(r"\n\w")
_FLOW_ENTRY = re.compile(r"[\[,]\s*+(\{)")
_MERGES = ("<<", "<<<")
_TEMPLATE = re.compile(r"^[^#\n]*?(\{[{%#].*)")


def build(text: str, locate: Callable[[int], Origin]) -> list[Any]:
    """Each document of `text`. `locate` says where a line, counted from 0, came from."""
    _check_long_lists(text, locate)
    try:
        parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
        return _Builder(parser.get_event, locate).documents()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text.split("\n"), locate) from None
    except _TemplateError as found:
        raise _template_refusal(text.split("\n")[found.line], locate(found.line)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(max(error.character, 0))))
        raise InputError("a control character stands in the text; remove it", locate(line)) from None


def _check_long_lists(text: str, locate: Callable[[int], Origin]) -> None:
    """Counts where entries open in the root lists that have limits: parsing as far as one takes seconds."""
    for (key, *inner_keys), limit in limits.LISTS.items():
        if inner_keys or key not in text:
            continue
        if start := re.search(rf"^{key}:(?:\s*+\[|.*(\n *-))", text, re.M):
            following = _ROOT_KEY.search(text, start.end())
            section = text[start.start() : following.start() if following else None]
            entries = section.count(start[1]) if start[1] else len(_FLOW_ENTRY.findall(section))
            limits.check(entries, limit, key, locate(text.count("\n", 0, start.start())))


def _syntax_error(error: Any, lines: list[str], locate: Callable[[int], Origin]) -> InputError:
    index = min(error.problem_mark.line, len(lines) - 1)
    line, problem = lines[index], f"this is not valid YAML: {error.problem}"
    if "nesting" in error.problem:  # libyaml looks ahead, and may meet its own limit before we meet ours
        return limits.past(limits.NESTING, "levels of nesting", locate(index))
    for number, earlier in enumerate(lines[: index + 1]):  # the parser may stumble only lines later
        if (found := _TEMPLATE.match(earlier)) and (number == index or found[1] == earlier.lstrip()):
            return _template_refusal(earlier, locate(number))
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return InputError("YAML does not allow a tab in the indentation; use spaces", locate(index))
    if "\u00a0" in "".join(lines[max(index - 1, 0) : index + 1]):
        return InputError("a no-break space stands here or on the line above; type a space", locate(index))
    if error.context_mark and error.context_mark.line != index:
        problem += f" {error.context} that starts on line {locate(error.context_mark.line).line}"
    advice = "Check the indentation and brackets, and quote any text that holds , : [ ] { } or *"
    return InputError(f"{problem}. {advice}", locate(index))


def _template_refusal(line: str, origin: Origin) -> InputError:
    found = _TEMPLATE.match(line)
    return InputError(
        f"{excerpt((found[1] if found else line).strip())} is a Jinja template, and templates are not run; "
        "only {{include_text('FILE')}} on a line of its own is read. Write the value out, or give the file "
        "that the template produces: Timeloop's front end saves it as parsed-processed-input.yaml",
        origin,
    )


class _TemplateError(Exception):
    """`{{` stands where a value should, on a line counted from 0."""

    def __init__(self, line: int) -> None:
        self.line = line


def _plain_value(text: str) -> Any:
    """A number stays text if it would lose its spelling, as the names 007 and 3_1 would."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "+-.0123456789" and len(text) <= limits.NUMBER_CHARACTERS:
        value = int(text) if _INTEGER.fullmatch(text) else float(text) if _FLOAT.fullmatch(text) else text
        if str(value) == text or exact_number(text) is None:
            return value
    return text


class _Builder:
    """Builds values from the parser's events, so that each limit applies before anything grows past it."""

    def __init__(self, next_event: Callable[[], Any], locate: Callable[[int], Origin]) -> None:
        self._next = next_event
        self._locate = locate
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = 0
        self._aliased_values = 0
        self._deepest = 0
        self._keys: list[str] = []  # those that lead to the value being built
        self._line = 0
        self._line_origin = self._key_origin = locate(0)

    def documents(self) -> list[Any]:
        """The value of each document."""
        documents = []
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                documents.append(self._value(event, 1))
        return documents

    def _origin(self, event: Any) -> Origin:
        """One object for all that stands on a line."""
        if event.start_mark.line != self._line:
            self._line = event.start_mark.line
            self._line_origin = self._locate(self._line)
        return self._line_origin

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        values_before, deepest_before = self._values, self._deepest
        self._values, self._deepest = values_before + 1, depth
        if kind is yaml.ScalarEvent:
            value = self._scalar(event)
        else:
            limits.check(depth, limits.NESTING, "levels of nesting", self._origin(event))
            value = self._dict(event, depth) if kind is yaml.MappingStartEvent else self._list(event, depth)
            value.tag = event.tag and event.tag.lstrip("!")
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - values_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _scalar(self, event: Any) -> Any:
        if event.tag and event.tag.startswith("!") and not event.value:  # such as Timeloop's `- !Nothing`
            tagged = LocatedDict((), self._origin(event))
            tagged.tag = event.tag.lstrip("!")
            return tagged
        is_text = event.style or (event.tag and event.tag.endswith(":str"))
        return event.value if is_text else _plain_value(event.value)

    def _alias(self, event: Any, depth: int) -> Any:
        origin = self._origin(event)
        if event.anchor not in self._anchors:
            raise InputError(
                f"*{event.anchor} names no finished anchor; define &{event.anchor} above", origin
            )
        value, size, height = self._anchors[event.anchor]
        self._values += size
        self._aliased_values += size
        self._deepest = max(self._deepest, depth + height)
        limits.check(self._aliased_values, limits.ALIAS_VALUES, "values from aliases", origin)
        limits.check(depth + height - 1, limits.NESTING, "levels of nesting", origin)
        return value

    def _list(self, start: Any, depth: int) -> LocatedList:
        items = LocatedList((), self._origin(start))
        (most, what), key_origin = limits.of_list(tuple(self._keys)), self._key_origin
        self._keys.append("-")
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            if type(event) is yaml.ScalarEvent and (origin := self._origin(event)) is not items.origin:
                items.origins[len(items)] = origin
            items.append(self._value(event, depth + 1))
            if len(items) > most:
                raise limits.past(most, what, key_origin)
        self._keys.pop()
        return items

    def _dict(self, start: Any, depth: int) -> LocatedDict:
        entries = LocatedDict((), self._origin(start))
        merges = []
        while type(event := self._next()) is not yaml.MappingEndEvent:
            origin = self._origin(event)
            key = self._key(event, start)
            self._keys.append(key)
            self._key_origin = origin
            value = self._value(written := self._next(), depth + 1)
            self._keys.pop()
            if key in _MERGES and not event.style:
                merges.append((value, key == "<<<", origin))
                continue
            if key in entries:
                raise InputError(
                    f"{key} is given twice, first on line {entries.at(key).line}; keep one", origin
                )
            if start.flow_style and type(written) is yaml.ScalarEvent and not written.style:
                _refuse_cut_text(key, written.value, origin)
            entries[key] = value
            if origin is not entries.origin:
                entries.origins[key] = origin
        for value, deep, origin in merges:
            for defaults in value if isinstance(value, LocatedList) else [value]:
                if not isinstance(defaults, LocatedDict):
                    raise InputError("a merge takes an alias of a set of keys, such as `<<: *base`", origin)
                entries = _merged(entries, defaults, deep)
        return entries

    def _key(self, event: Any, start: Any) -> str:
        if type(event) is yaml.ScalarEvent:
            return str(event.value)
        if start.flow_style and type(event) is yaml.MappingStartEvent:
            raise _TemplateError(start.start_mark.line)
        raise InputError("a key must be plain text", self._origin(event))


def _refuse_cut_text(key: str, value: str, origin: Origin) -> None:
    if value.count("(") > value.count(")"):
        problem = f"inside {{ }} a comma ends the value, so {key} reads as {value}"
        raise InputError(f'{problem}; quote it: {key}: "{value},...)"', origin)
    if not value and (key[:1].isdigit() or "(" in key):
        problem = f"inside {{ }} a comma ends the value, so {key} is cut off from what stands before it"
        raise InputError(f"{problem}; quote the whole text, and write numbers as 1024 or 0.5", origin)


def _merged(entries: LocatedDict, defaults: LocatedDict, deep: bool) -> LocatedDict:
    merged = LocatedDict(entries, entries.origin)
    merged.origins, merged.tag = dict(entries.origins), entries.tag
    for key, value in defaults.items():
        if key not in merged:
            merged[key], merged.origins[key] = value, defaults.at(key)
        elif deep and isinstance(value, LocatedDict) and isinstance(merged[key], LocatedDict):
            merged[key] = _merged(merged[key], value, deep)
    return merged
