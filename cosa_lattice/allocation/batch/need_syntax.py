"""Needs as text: `GROUP(MAIA,2), ARRAY(3)`."""

from __future__ import annotations

import difflib
import re
from fractions import Fraction

from cosa_lattice.allocation.node.terms import (
    TERM_CLASSES,
    BaseTerm,
    Need,
    Share,
    Singleton,
    Slice,
    UndefinedTerm,
)
from cosa_lattice.errors import InputError, Origin

LONGEST_NEED = 10_000
_CALL = re.compile(r"(\w+)\s*\(([^()]*)\)")
_PRODUCT = re.compile(r"([^()*]+)\*([^()*]+)")
_COMMA_BETWEEN_TERMS = re.compile(r",(?![^()]*\))")
_SHARE = re.compile(
    r"[0-9]{1,9}/0{0,8}[1-9][0-9]{0,8}|([0-9]{1,9}\.?|[0-9]{0,9}\.[0-9]{1,30})([eE]-[0-9]{1,2})?"
)


def parse_need(text: str, origin: Origin | None = None, *, keep_undefined: bool = False) -> Need:
    """Reads a union of terms. Empty text asks for no device.

    With `keep_undefined`, a term that no class defines is an `UndefinedTerm`, and not an error.
    """
    if len(text) > LONGEST_NEED:
        raise InputError(f"a need has at most {LONGEST_NEED:,} characters; use gang to repeat one", origin)
    if text.count("(") != text.count(")"):
        raise InputError(
            f"need {text!r} has an unmatched bracket; in YAML quote the whole need, "
            'as in need: "GROUP(MAIA,2)"',
            origin,
        )
    try:
        parts = filter(None, map(str.strip, _COMMA_BETWEEN_TERMS.split(text)))
        return tuple(_term(part, keep_undefined) for part in parts)
    except InputError as error:
        raise error.at(origin) from None


def need_text(need: Need) -> str:
    """The text that `parse_need` reads back as `need`."""
    return ", ".join(map(str, need))


def _term(text: str, keep_undefined: bool) -> BaseTerm:
    if product := _PRODUCT.fullmatch(text):
        return Singleton(_size(product[2].strip(), text), models=_models(product[1], text))
    call = _CALL.fullmatch(text)
    if not call:
        raise InputError(f"cannot read {text!r} as a term; write terms such as GROUP(2), with commas between")
    keyword = call[1].upper()
    *named, argument = (part.strip() for part in call[2].split(","))
    if len(named) > 1:
        raise InputError(f"{text} has too many arguments; several models are written as GROUP(V100|A100,2)")
    models = _models(named[0], text) if named else ()
    if keyword == Share.keyword:
        if not _SHARE.fullmatch(argument) or (named and named[0].isdigit() and not named[0].strip("0")):
            raise InputError(f"{text} needs a fraction of a device, as in SHARE(0.25) or SHARE(1/3)")
        return Share(Fraction(argument), models=models)
    if keyword == Slice.keyword:
        if not argument:
            raise InputError(f"{text} needs a MIG profile, as in SLICE(3g.20gb)")
        return Slice(argument, models=models)
    if keyword not in TERM_CLASSES:
        if keep_undefined:
            return UndefinedTerm(keyword, _size(argument, text), models=models)
        known = sorted([*TERM_CLASSES, Share.keyword, Slice.keyword])
        close = difflib.get_close_matches(keyword, known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"the terms are {', '.join(known)}"
        raise InputError(f"unknown term {call[1]}; {hint}")
    return TERM_CLASSES[keyword](_size(argument, text), models=models)


def _size(argument: str, term: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", argument):
        raise InputError(f"{term} must end in a whole number of devices; for part of a device use SHARE")
    return int(argument)


def _models(text: str, term: str) -> tuple[str, ...]:
    models = tuple(model.strip() for model in text.split("|"))
    if not all(models):
        raise InputError(f"{term} has an empty model name; several models are written as V100|A100")
    return models
