"""How many nodes each method needs to meet a target, and what was tried."""

from __future__ import annotations

from collections.abc import Iterator

from cosa_lattice.allocation.replay.results import CapacitySearch, NodesNeeded, Trial
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import counted, some_of
from cosa_lattice.reports.replay_words import duration, job_count, statistic_words

_MOST_ROWS = 40


def capacity_answers(search: CapacitySearch) -> Iterator[Block]:
    """Each method's answer, and how it fares on the seeds."""
    words = statistic_words(search.statistic)
    article = "an" if words.startswith(("8", "11", "18")) else "a"
    target = f"{article} {words} wait of at most {duration(search.target)}"
    yield Heading(f"Nodes like {search.node.name} to add, for {target}")
    for method, needed in search.methods.items():
        sentences = _answer(needed), *_never_served(needed), *_on_seeds(needed, search.seeds)
        yield f"{method}: {' '.join(sentences)}"
    if not search.seeds and any(each.nodes is not None for each in search.methods.values()):
        yield "Each answer rests on one sample, this trace. --seeds N tries it on N shifted copies."


def capacity_trials(search: CapacitySearch) -> Iterator[Block]:
    """The wait at each count of nodes that was tried."""
    trials = [{trial.added: trial for trial in each.trials} for each in search.methods.values()]
    both = (count for each in search.methods.values() for count in (each.nodes, each.nodes_for_all_seeds))
    answers = [count for count in both if count is not None]
    counts = sorted({added for own in trials for added in own})
    nearest = sorted(counts, key=lambda added: min((abs(added - each) for each in answers), default=0))
    rows = [
        [f"{added:,}", *(cell for own in trials for cell in _cells(own.get(added), search.seeds))]
        for added in sorted(nearest[:_MOST_ROWS])
    ]
    columns = numeric_columns("Nodes added")
    for method in search.methods:
        columns += [*numeric_columns(method), TableColumn("Target")]
    if rows:
        yield Heading("The wait at each count of nodes that was tried")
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


def _never_served(needed: NodesNeeded) -> Iterator[str]:
    """The jobs that the answer leaves out, since no count serves them."""
    trial = next((each for each in needed.trials if each.added == needed.nodes), None)
    if trial and (count := trial.summary.never_served):
        jobs = f"{count:,} of {job_count(trial.summary.wait):,} jobs {'is' if count == 1 else 'are'}"
        yield f"But {jobs} never served, and more such nodes do not change that."


def _on_seeds(needed: NodesNeeded, seeds: int) -> Iterator[str]:
    if needed.seeds_met is None:
        return
    yield f"It is met in {needed.seeds_met:,} of {counted(seeds, 'seed')}."
    if needed.nodes_for_all_seeds is None:
        most = max(each.added for each in needed.trials if each.seeds_met is not None)
        yield f"No count that was tried on the seeds, up to {most:,}, meets it in all."
    elif needed.nodes_for_all_seeds != needed.nodes:
        yield f"The least tried that meets it on the trace and every seed is {needed.nodes_for_all_seeds:,}."


def _cells(trial: Trial | None, seeds: int) -> tuple[str, str]:
    if trial is None:
        return "", ""
    unserved = f", {trial.short_of_nodes:,} never served" if trial.short_of_nodes else ""
    on_seeds = "" if trial.seeds_met is None else f", and in {trial.seeds_met:,} of {counted(seeds, 'seed')}"
    return duration(trial.value), f"met{on_seeds}" if trial.met else f"missed{unserved}"
