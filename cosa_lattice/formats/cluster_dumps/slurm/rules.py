"""Which nodes a job may use, and whom it may share them with."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from cosa_lattice.allocation.batch.affinity import Affinity
from cosa_lattice.allocation.batch.selector import EVERYTHING, Selector
from cosa_lattice.allocation.node.node import NODE
from cosa_lattice.allocation.node.taints import CORDON
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.slurm import labels, sizes
from cosa_lattice.formats.cluster_dumps.slurm.features import parse_constraint
from cosa_lattice.formats.cluster_dumps.slurm.nodes import Fleet
from cosa_lattice.formats.cluster_dumps.slurm.records import JobRecord, Records

_ADD_NODES = "add the output of scontrol show node"
# A partition that drains takes no new job, and still starts those that it has.
_STARTS_JOBS = ("UP", "DRAIN")
_SHARING = ("exclusive", "topo", "user", "mcs", "")


@dataclass
class Rules:
    """One job's rules, with the number of nodes that it is planned on and the `kinds` of those it may use."""

    where: Selector = EVERYTHING
    tolerates: tuple[str, ...] = ()
    within: str | None = None
    away_from: list[Affinity] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    unchecked: list[str] = field(default_factory=list)
    blocked: str | None = None
    priority: int = 0
    nodes: int = 1
    kinds: list[sizes.Kind] = field(default_factory=list)


class RuleReader:
    """Reduces the rules of jobs to those of requests.

    Attributes:
        now: The latest time that the dump shows to have passed.
        counts_memory: Whether Slurm hands out memory, as with CR_Core_Memory.
    """

    def __init__(self, records: Records, fleet: Fleet, findings: Findings) -> None:
        self._records, self._fleet, self._findings = records, fleet, findings
        self.now = records.now
        self.counts_memory = records.counts_memory is not False
        self._lowest_tier = min((each.tier for each in records.partitions.values()), default=0)
        self._constraint = cache(parse_constraint)
        self._kinds = cache(lambda where: sizes.kinds_of(fleet.passing(where)))
        self._domains = cache(self._label_domains)

    def read(self, job: JobRecord, running_on: int = 0) -> Rules:
        """The rules of a job that waits, or of one that is `running_on` some number of nodes."""
        rules = Rules(labels={labels.USER: job.user})
        required = [] if labels.MARK in job.admin_comment else job.required
        if required or job.admin_comment not in ("", labels.MARK):
            rules.labels[labels.NO_MARK] = labels.YES
        least = running_on or max(job.min_nodes, 1)
        partitions = self._partitions(job, least, rules)
        constraint = self._constraint(job.features)
        by_partition = {name: Selector({labels.PARTITION + name: labels.YES}) for name in partitions}
        if self._fleet.is_labelled:
            rules.where = Selector([each.plain() for each in by_partition.values()] or None) & constraint.each
            self._node_sizes(job, rules)
        else:
            rules.unchecked.append(f"its partition and features are not known of these nodes; {_ADD_NODES}")
        if job.reservation:
            self._reservation(job, rules)
        if excluded := job.excluded + self._soon_reserved(job):
            rules.where &= Selector({NODE: {"not": excluded}})
        if self._fleet.has_groups and (job.features or sizes.gres_each(job, least)) and not running_on:
            rules.unchecked.append("sinfo has grouped nodes whose features and GRES may differ; add --Node")
        rules.kinds = self._kinds(rules.where)
        rules.nodes = running_on or self._node_count(job, required, rules)
        if required:
            self._required(required, rules)
        if self._fleet.is_labelled:
            for test, count in constraint.counts:
                if count >= rules.nodes:
                    rules.where &= test
                else:
                    rules.unchecked.append(f"the counts in its constraint {job.features} are not applied")
            if rules.nodes > 1:
                self._keep_together(job, by_partition, constraint.one_of, rules)
        self._sharing(job, partitions, rules)
        if job.contiguous and rules.nodes > 1:
            rules.unchecked.append("--contiguous is not applied")
        if job.layout:
            rules.unchecked.append("the sockets and cores that it asks of a node are not applied")
        rules.unchecked = list(dict.fromkeys(rules.unchecked))
        return rules

    def _partitions(self, job: JobRecord, nodes: int, rules: Rules) -> list[str]:
        """Those that can start the job. Slurm goes by their tier before it goes by a job's priority."""
        known, closed = self._records.partitions, {}
        for each in (known[name] for name in job.partitions if name in known):
            if each.state not in _STARTS_JOBS:
                closed[each.name] = f"partition {each.name} is {each.state.lower()}"
            elif nodes > (each.max_nodes or nodes) or 0 < job.max_nodes < each.min_nodes:
                closed[each.name] = f"partition {each.name} takes no job of that many nodes"
            elif 0 < each.max_seconds < (job.time_min or job.time_limit):
                closed[each.name] = f"its time limit is over the MaxTime of partition {each.name}"
        usable = [name for name in job.partitions if name not in closed]
        if closed and not usable:
            rules.blocked, usable = "; ".join(closed.values()), job.partitions
        tier = max((known[name].tier for name in usable if name in known), default=self._lowest_tier)
        rules.priority = ((tier - self._lowest_tier) << 32) + job.priority
        return usable

    def _node_sizes(self, job: JobRecord, rules: Rules) -> None:
        """What a node must have, though jobs do not use it up."""
        least = {labels.TMP_DISK: job.tmp_disk} if job.tmp_disk else {}
        for name, count in sizes.gres_each(job, max(job.min_nodes, 1)).items():
            if name in self._fleet.unconsumed:
                least[labels.UNCONSUMED + name] = count
        if least:
            rules.where &= Selector({label: {"above": count - 1} for label, count in least.items()})

    def _reservation(self, job: JobRecord, rules: Rules) -> None:
        reservation = self._records.reservations.get(job.reservation)
        if reservation is None:
            advice = "add the output of scontrol show reservation"
            rules.unchecked.append(f"the nodes of reservation {job.reservation} are not known; {advice}")
            return
        nodes = [self._fleet.nodes[name] for name in reservation.nodes if name in self._fleet.nodes]
        if not reservation.active:
            rules.blocked = f"reservation {job.reservation} is not active"
        if reservation.nodes:
            usable = [node.name for node in nodes if not node.cordoned or labels.RESERVED in node.labels]
            rules.where &= Selector({NODE: usable})
            rules.tolerates = (CORDON,)

    def _soon_reserved(self, job: JobRecord) -> list[str]:
        """The nodes of the reservations that begin before the job's time would be up."""
        ends = self.now + job.time_limit if job.time_limit else math.inf
        coming = (each for each in self._records.reservations.values() if not each.active)
        return [
            node
            for each in coming
            if each.name != job.reservation and self.now < each.ends and each.starts < ends
            for node in each.nodes
        ]

    def _node_count(self, job: JobRecord, required: list[str], rules: Rules) -> int:
        """Since 23.11, a node list that is longer than the job's most nodes is a list to choose from."""
        least = max(job.min_nodes, min(len(required), job.max_nodes or len(required)), 1)
        known = [
            self._records.partitions[name] for name in job.partitions if name in self._records.partitions
        ]
        least = max(least, min((each.min_nodes for each in known), default=0))
        if job.tasks_per_node:
            least = max(least, sizes.ceiling(job.tasks, job.tasks_per_node))
        widest = max(least, job.tasks, *job.per_job.values())
        most = job.max_nodes or widest
        if known and all(each.max_nodes for each in known):
            allowed = max(each.max_nodes for each in known)
            most, widest = min(most, allowed), min(widest, allowed)
        if most > least:
            self._findings.note(
                "A job that leaves its number of nodes open is planned on the fewest", job.name
            )
        count = sizes.node_count(job, least, most, rules.kinds, self._fleet)
        # A newer Slurm shows its own estimate as the most nodes of a job that has given no number.
        if not count and job.min_nodes == 1 and not required:
            count = sizes.node_count(job, most + 1, widest, rules.kinds, self._fleet)
            if count:
                rules.unchecked.append(
                    f"it needs {count} nodes, and Slurm shows {most}; submit it with --nodes"
                )
        return count or least

    def _required(self, required: list[str], rules: Rules) -> None:
        if len(required) < rules.nodes:
            rules.unchecked.append("its ReqNodeList names only some of its nodes, and is not applied")
            return
        rules.where &= Selector({NODE: required})
        rules.kinds = sizes.kinds_of(
            [self._fleet.nodes[name] for name in required if name in self._fleet.nodes]
        )

    def _keep_together(
        self, job: JobRecord, partitions: Mapping[str, Selector], one_of: Mapping[str, Selector], rules: Rules
    ) -> None:
        """All of a job's nodes are in one of its partitions, and have the same feature of `[a|b]`."""
        if len(one_of) > 1 and not self._domains(tuple(one_of.items()))[1]:
            rules.unchecked.append(
                f"some nodes have several features of {job.features}, so its brackets are not applied"
            )
            one_of = {}
        choices = tuple(
            (":".join(filter(None, (partition, feature))), first & second)
            for partition, first in (partitions if len(partitions) > 1 else {"": EVERYTHING}).items()
            for feature, second in (one_of or {"": EVERYTHING}).items()
        )
        if len(choices) < 2:
            return
        domains, is_exact = self._domains(choices)
        label = labels.ONE_OF + ",".join(name for name, _ in choices)
        if len(set(domains.values())) < 2:
            return
        if not self._fleet.add_label(label, domains):
            rules.unchecked.append(f"its nodes may differ in partition or feature; {_ADD_NODES}")
            return
        rules.within = label
        if not is_exact:
            text = "For a job of several nodes and partitions, a node counts only as part of the largest"
            self._findings.note(text, job.name)

    def _label_domains(self, choices: tuple[tuple[str, Selector], ...]) -> tuple[dict[str, str], bool]:
        """For each node, the largest choice that it passes; and whether that leaves every choice whole."""
        groups = {name: [node.name for node in self._fleet.passing(test)] for name, test in choices}
        domains: dict[str, str] = {}
        for name in sorted(groups, key=lambda each: -len(groups[each])):
            domains = dict.fromkeys(groups[name], name) | domains
        return domains, all(len({domains[node] for node in group}) < 2 for group in groups.values())

    def _sharing(self, job: JobRecord, partitions: list[str], rules: Rules) -> None:
        forced = (
            self._records.partitions[name].sharing for name in partitions if name in self._records.partitions
        )
        sharing = min(job.sharing, *forced, "", key=_SHARING.index)
        if job.mcs_label:
            rules.labels[labels.MCS] = job.mcs_label
        # Every job takes some memory, so one that takes it all has its nodes to itself.
        if sharing in ("exclusive", "topo") or (self.counts_memory and sizes.wants_all_memory(job)):
            rules.away_from.append(Affinity(EVERYTHING))
        elif sharing == "user":
            rules.away_from.append(Affinity(Selector({labels.USER: {"not": job.user}})))
        elif sharing == "mcs" and job.mcs_label:
            rules.away_from.append(Affinity(Selector({labels.MCS: {"not": job.mcs_label}})))
        if sharing == "topo":
            rules.unchecked.append("--exclusive=topo is applied to its nodes, and not to their block")
        if job.het_id:  # Slurm gives each component nodes of its own
            rules.labels[labels.HET_JOB] = str(job.het_id)
            rules.away_from.append(Affinity(Selector({labels.HET_JOB: str(job.het_id)})))
