"""Volcano's network topology, as a node label for each tier of its HyperNodes."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.kubernetes import marks, selectors
from cosa_lattice.formats.cluster_dumps.kubernetes.nodes import Machine
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.values import Tree, entries, text, under, whole
from cosa_lattice.formats.common.spelling import excerpt

_MOST_CHOICES = 3


def label_tiers(objects: Objects, machines: Sequence[Machine]) -> dict[str | int, str]:
    """Labels each node with its HyperNode of each tier. Returns each tier's label, by number and by name."""
    tiers: dict[str, int] = {}
    labels: dict[str | int, str] = {}
    for item in objects.of_kind("HyperNode"):
        with objects.reading(item):
            tier = tiers[item.name] = whole(item.spec, "tier") or 0
            labels[tier] = labels[text(item.spec, "tierName")] = f"{marks.TIER}{tier}"
    members: dict[str, list[Machine]] = {}
    for tier in sorted(set(tiers.values())):
        for item in (each for each in objects.of_kind("HyperNode") if tiers.get(each.name) == tier):
            with objects.reading(item):
                listed = entries(item.spec, "members")
                members[item.name] = [node for each in listed for node in _members(each, machines, members)]
        # A lower HyperNode with no parent in this tier is a domain of its own.
        for name, inside in members.items():
            for machine in inside:
                machine.labels[labels[tier]] = name
    return labels


def _members(member: Tree, machines: Sequence[Machine], lower: dict[str, list[Machine]]) -> list[Machine]:
    selector = under(member, "selector")
    if selector.get("labelMatch") is not None:
        passing = selectors.label_selector(selector, "labelMatch")
        return [each for each in machines if passing.matches(each.labels)]
    groups = lower if text(member, "type") == "HyperNode" else {each.name: [each] for each in machines}
    if pattern := text(under(selector, "regexMatch"), "pattern"):
        search = _compiled(pattern).search
        return [each for name, group in groups.items() if search(name) for each in group]
    return groups.get(text(under(selector, "exactMatch"), "name"), [])


def _compiled(pattern: str) -> re.Pattern[str]:
    """Go matches in linear time and Python does not, so a pattern that may take long is refused."""
    choices = len(re.findall(r"[*+?{]", pattern)) + pattern.count("(") // 2
    if choices > _MOST_CHOICES or re.search(r"\)[*+{]|\[:|\\[0-9]", pattern):
        raise InputError(f"the pattern {excerpt(pattern)} is too intricate; use labelMatch or exactMatch")
    try:
        return re.compile(pattern)
    except (re.error, OverflowError):
        raise InputError(f"{excerpt(pattern)} is no pattern") from None
