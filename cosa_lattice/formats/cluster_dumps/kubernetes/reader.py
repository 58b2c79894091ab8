"""The output of `kubectl get`: nodes, pods, and the objects that their rules refer to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import LabelIndex, Selector
from cosa_lattice.allocation.node.node import NODE, Node
from cosa_lattice.formats.cluster_dumps.dump import Dump
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.kubernetes import cards, claims, hypernodes, marks, queues, quotas
from cosa_lattice.formats.cluster_dumps.kubernetes.nodes import Machine, read_nodes, tell_models_apart
from cosa_lattice.formats.cluster_dumps.kubernetes.objects import Objects
from cosa_lattice.formats.cluster_dumps.kubernetes.occupancy import Occupancy
from cosa_lattice.formats.cluster_dumps.kubernetes.pins import pinned_pods
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import Pod
from cosa_lattice.formats.cluster_dumps.kubernetes.requests import Draft, Drafter
from cosa_lattice.formats.cluster_dumps.kubernetes.shares import Devices
from cosa_lattice.formats.common.remarks import FULL_BY_DEFAULT, Remarks
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.formats.common.tree import LocatedDict

_KNOWN_SCHEDULERS = ("default-scheduler", "cosa-lattice", "volcano", "kai-scheduler", "hami-scheduler")
_QUOTA, _BUDGET = "ResourceQuota", "PodDisruptionBudget"


def read(
    documents: Sequence[LocatedDict],
    known_nodes: Sequence[Node],
    remarks: Remarks,
    device_resources: Sequence[str] = (),
) -> Dump:
    """The cluster and the waiting pods of some outputs of kubectl.

    `known_nodes` are those of other inputs. `device_resources` replace the well-known ones.
    """
    findings, named = Findings(remarks), tuple(device_resources)
    objects = Objects(documents, findings)
    machines = read_nodes(objects, named, claims.published(objects))
    tiers = hypernodes.label_tiers(objects, machines)
    _name_models(machines, objects)
    own = {each.name: each for each in machines}
    others = [node for node in known_nodes if node.name not in own]
    nodes = [*others, *(each.node() for each in machines)]
    devices = Devices(nodes, named)
    _remark_on_devices(machines, devices, remarks)
    for machine in machines:
        machine.resources = devices.resources(machine.resources)
    slots = any("pods" in node.resources for node in nodes) and all(
        "pods" in node.resources for node in others
    )
    drafter = Drafter(objects, nodes, devices, tiers, slots)
    names = {node.name for node in nodes}
    drafts = [drafter.draft(pod) for pod in objects.pods.values() if _is_live(pod, names, findings)]
    for draft in drafts:
        _remark_on_pod(draft, findings)
    _label_ties(machines, drafter.tie_labels)
    budgets = quotas.disruption_budgets(objects)
    pinned = pinned_pods([each for each in drafts if each.pod.node], budgets, findings)
    running = _running(drafts, [*machines, *map(_as_machine, others)], pinned, devices, findings)
    resource_quotas = list(quotas.resource_quotas(objects, devices))
    kinds = {("queue", name): kind for name, kind in drafter.queues.kinds.items()}
    kinds |= {("queue", each.name): _QUOTA for each in resource_quotas}
    kinds |= {("budget", each.name): _BUDGET for each in budgets}
    dump = Dump(
        [each.node() for each in machines],
        running,
        _requests(drafts, names),
        [*drafter.queues.queues, *resource_quotas],
        budgets,
        # With no pods, kubectl prints a list that does not say what it is a list of.
        lists_work=bool(objects.pods) or objects.has_empty_list,
        guessed=_guessed(running, machines),
        limit_kinds=kinds,
        lists_kind={kind: bool(objects.of_kind(kind)) for kind in (_QUOTA, _BUDGET, *queues.KINDS.values())},
    )
    findings.finish()
    return dump


def _name_models(machines: Sequence[Machine], objects: Objects) -> None:
    by_memory = any(each.cards.sharing.by in (cards.HAMI, cards.VOLCANO) for each in machines)
    by_memory |= any("gpu-memory" in pod.annotations for pod in objects.pods.values())
    # KAI's pods ask for no resource, so only models keep them off other vendors' cards.
    of_kai = any(pod.annotations.keys() & {"gpu-memory", "gpu-fraction"} for pod in objects.pods.values())
    vendors = {each.cards.vendor for each in machines if each.cards.count}
    for model in tell_models_apart(machines, by_memory, of_kai and len(vendors) > 1):
        objects.findings.note("Cards that pods share in different ways are given models of their own", model)


def _remark_on_devices(machines: Sequence[Machine], devices: Devices, remarks: Remarks) -> None:
    if any(each.cards.count > 1 for each in machines):
        remarks.note(FULL_BY_DEFAULT)
    known = {name for each in machines for name in each.resources}
    for name in devices.named if machines else ():
        if name not in known:
            remarks.warn(f"no node has the device resource {name}.{did_you_mean(name, known)}")


def _is_live(pod: Pod, nodes: set[str], findings: Findings) -> bool:
    if pod.finished:
        findings.remarks.note("Pods that have finished hold nothing, and are left out.")
    elif pod.node and pod.node not in nodes:
        findings.warn("pods on nodes that are not in the cluster are left out", pod)
    elif pod.terminating and not pod.node:
        findings.note("Waiting pods that are being deleted are left out", pod.name)
    else:
        return True
    return False


def _remark_on_pod(draft: Draft, findings: Findings) -> None:
    pod = draft.pod
    if draft.fault:
        fate = "stays where it is" if pod.node else "is not placed"
        findings.warn(f"a pod that cannot be read {fate} ({draft.fault})", pod)
    scheduler = pod.spec.get("schedulerName", _KNOWN_SCHEDULERS[0])
    if not pod.node and scheduler not in _KNOWN_SCHEDULERS:
        findings.note("Any rules that these schedulers add to Kubernetes' own are not known", repr(scheduler))


def _as_machine(node: Node) -> Machine:
    """A node of another input, on which a dump's pods run. What they show of it does not change it."""
    sharing = cards.sharing_of(node.labels)
    own = cards.Cards(node.devices, node.model, sharing, set(node.busy))
    return Machine(node.name, node.origin, resources=dict(node.resources), cards=own, borrowed=True)


def _label_ties(machines: Sequence[Machine], tie_labels: dict[Selector, str]) -> None:
    index = LabelIndex([each.labels | {NODE: each.name} for each in machines])
    for tie, label in tie_labels.items():
        for place in index.matching(tie):
            machines[place].labels[label] = marks.YES


def _requests(drafts: Sequence[Draft], nodes: set[str]) -> list[Request]:
    def request(draft: Draft) -> Request:
        if (node := draft.pod.nominated) in nodes:
            return draft.request(blocked=f"it is nominated for node {node}, where room is kept for it")
        return draft.request()

    waiting = sorted((each for each in drafts if not each.pod.node), key=lambda each: each.pod.created or "~")
    return [request(each) for each in waiting]


def _running(
    drafts: Sequence[Draft],
    machines: Sequence[Machine],
    pinned: set[str],
    devices: Devices,
    findings: Findings,
) -> list[Work]:
    bound, nominated = defaultdict(list), defaultdict(list)
    for draft in drafts:
        if draft.pod.node:
            bound[draft.pod.node].append(draft)
        elif draft.pod.nominated:
            nominated[draft.pod.nominated].append(draft)
    works: list[Work] = []
    for machine in machines:
        if machine.name in bound or machine.name in nominated:
            occupancy = Occupancy(machine, devices, findings)
            works += occupancy.settle(bound[machine.name], nominated[machine.name], pinned)
    order = {draft.pod.name: index for index, draft in enumerate(drafts)}
    return sorted(works, key=lambda work: order.get(work.name, len(order)))


def _guessed(running: Sequence[Work], machines: Sequence[Machine]) -> set[str]:
    """The work whose card the reader chose. Only HAMi and Volcano say which card a pod has."""
    registered = {each.name for each in machines if each.cards.ids}
    held = {work.name: work.placements[0] for work in running}
    return {name for name, each in held.items() if each.devices and each.node not in registered}
