"""Which running pods no plan may stop, because that would free nothing, or the API server would refuse."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from cosa_lattice.allocation.batch.queues import DisruptionBudget
from cosa_lattice.allocation.batch.selector import LabelIndex
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.kubernetes.requests import Draft


def pinned_pods(bound: Sequence[Draft], budgets: Sequence[DisruptionBudget], findings: Findings) -> set[str]:
    """The names of the pods that must stay. A note says why, unless a warning has."""
    index = LabelIndex([each.fields["labels"] for each in bound])
    covered = Counter(place for budget in budgets for place in index.matching(budget.labels))
    pinned = set()
    for place, draft in enumerate(bound):
        if why := _why(draft, covered[place]):
            findings.note(f"{why} are pinned, so no plan moves or evicts them", draft.pod.name)
        if why or draft.fault or draft.unknown_devices:
            pinned.add(draft.pod.name)
    return pinned


def _why(draft: Draft, budgets: int) -> str | None:
    pod = draft.pod
    if pod.belongs_to_node:
        return "DaemonSet and mirror pods"
    if pod.terminating:
        return "Pods that are being deleted"
    if draft.shares_a_claim:
        return "Pods that share a resource claim"
    return (
        "The API server evicts no pod that has several disruption budgets. Such pods" if budgets > 1 else None
    )
