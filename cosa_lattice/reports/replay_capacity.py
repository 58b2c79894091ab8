"""How many nodes each method needs to meet a target, and what was tried."""

from __future__ import annotations

from collections.abc import Iterator

from cosa_lattice.allocation.replay.results import CapacitySearch, NodesNeeded, Trial
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import counted, some_of
from cosa_lattice.reports.replay_words import STATISTICS, duration

_MOST_ROWS = 40


def capacity_report(search: CapacitySearch) -> Iterator[Block]:
    """Each method's answer, and the wait at each count of nodes that was tried."""
    target = f"a {STATISTICS[search.statistic]} wait of at most {duration(search.target)}"
    yield Heading(f"Nodes like {search.node.name} to add, for {target}")
    for method, needed in search.methods.items():
        yield f"{method}: {_answer(needed)}"
    trials = [{trial.added: trial for trial in each.trials} for each in search.methods.values()]
    answers = [each.nodes for each in search.methods.values() if each.nodes is not None]
    counts = sorted({added for own in trials for added in own})
    nearest = sorted(counts, key=lambda added: min((abs(added - each) for each in answers), default=0))
    rows = [
        [f"{added:,}", *(cell for own in trials for cell in _cells(own.get(added)))]
        for added in sorted(nearest[:_MOST_ROWS])
    ]
    columns = numeric_columns("Nodes added")
    for method in search.methods:
        columns += [*numeric_columns(method), TableColumn("Target")]
    if rows:
        yield Table(columns, rows)
    if len(rows) < len(counts):
        yield f"These are {len(rows)} of the {len(counts):,} counts that were tried. The JSON has all."


def _answer(needed: NodesNeeded) -> str:
    if needed.nodes is None:
        return f"no answer; {needed.reason}."
    if needed.nodes == 0:
        text = "none, since the cluster meets it as it is."
    elif needed.all_smaller_tried:
        text = f"{counted(needed.nodes, 'node')}. Every smaller count was tried, and misses it."
    else:
        text = f"{counted(needed.nodes, 'node')}. A smaller count that was not tried may meet it too."
    if needed.larger_failed:
        text += f" With more it is missed again: {some_of([f'{each:,}' for each in needed.larger_failed])}."
    return text if needed.complete else f"{text} The search was stopped early."


def _cells(trial: Trial | None) -> tuple[str, str]:
    if trial is None:
        return "", ""
    unserved = f", {trial.short_of_nodes:,} never served" if trial.short_of_nodes else ""
    return duration(trial.value), "met" if trial.met else f"missed{unserved}"
