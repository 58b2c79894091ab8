"""The files that apply a plan to Kubernetes: Bindings, Evictions, and a script that sends them in order."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from cosa_lattice.formats.cluster_dumps.kubernetes import marks
from cosa_lattice.formats.cluster_dumps.kubernetes.file_names import (
    BINDINGS,
    EVICTIONS,
    SCRIPT,
    UNCHECKED_BINDINGS,
)
from cosa_lattice.formats.cluster_dumps.released import released_in_the_way

if TYPE_CHECKING:
    from cosa_lattice.allocation.batch.cluster import Work
    from cosa_lattice.allocation.batch.request import Request
    from cosa_lattice.allocation.batch.selector import Selector
    from cosa_lattice.allocation.results import Decision, Plan

_HEAD = """\
#!/bin/sh
# Applies a plan of cosa-lattice: all stops, then all starts. If a stop fails, nothing starts.
# Its arguments go to each call of kubectl, as in: sh kubectl-apply.sh --context=lab
set -eu
"""
# Each function reads the variables of one pod, and takes kubectl's options as its arguments.
_STOPPING = """
# A StatefulSet gives the old name to a new pod, so the uid tells whether this one is still there.
is_there() {
  found=$(kubectl "$@" get pod --namespace="$namespace" --ignore-not-found \\
    --output='jsonpath={.metadata.uid}' -- "$pod") || exit 1
  [ -n "$found" ] && [ "$found" = "${uid:-$found}" ]
}

# `kubectl create -f` knows no Eviction: it is a subresource of its pod.
evict() {
  if is_there "$@"; then
    printf '%s\\n' "$body" | kubectl "$@" create --raw="$address" -f - >/dev/null
    printf 'evicted %s/%s\\n' "$namespace" "$pod"
  fi
}

# A pod that has finished stays in the list, and holds nothing. Nor does one that has no node.
holds_room() {
  found=$(kubectl "$@" get pod --namespace="$namespace" --ignore-not-found \\
    --output='jsonpath={.metadata.uid}/{.status.phase}/{.spec.nodeName}' -- "$pod") || exit 1
  case $found in '' | */Succeeded/* | */Failed/* | */) return 1 ;; esac
  [ -z "$uid" ] || [ "${found%%/*}" = "$uid" ]
}

seconds_left=${WAIT_SECONDS:-600}
await_end() { await is_there "$@"; }
await_release() { await holds_room "$@"; }
await() {
  while "$@"; do
    if [ "$seconds_left" -le 0 ]; then
      printf '%s/%s has not ended, so nothing is started; run this again\\n' "$namespace" "$pod" >&2
      exit 1
    fi
    seconds_left=$((seconds_left - 1))
    sleep 1
  done
}
"""
_STARTING = """\
# The API server checks a Binding's uid only at its pod's own address, and not under `kubectl create -f`.
status=0
bind_pod() {
  if printf '%s\\n' "$body" | kubectl "$@" create --raw="$address" -f - >/dev/null; then
    printf 'bound %s/%s\\n' "$namespace" "$pod"
  else
    status=1
  fi
}
"""


def files(plan: Plan) -> dict[str, str]:
    """The text of each file, by its name. There are none if the plan has nothing of Kubernetes."""
    known = (*(each.request for each in plan.requests), *(work.request for work in plan.cluster.running))
    if not any(map(_is_pod, known)):
        return {}
    stopped = (*plan.evictions, *(move.work for move in plan.moves), *plan.failed)
    stops = [work for work in stopped if _is_pod(work.request)]
    # A pod is bound once. One that ran before starts again only as a new pod, which its controller makes.
    failed = {work.name for work in plan.failed}
    served = [each for each in plan.requests if each.served and _is_pod(each.request)]
    starts = [each for each in served if each.name not in failed]
    restarts = [move.work.asks for move in plan.moves if _is_pod(move.work.request)]
    restarts += [each.request for each in served if each.name in failed]
    held_back = _held_back([each.request for each in starts], restarts)
    checked = [each for each in starts if each.name not in held_back]
    unchecked = [each for each in starts if each.name in held_back]
    replaced = {move.name: move.placements[0].node for move in plan.moves if _is_pod(move.work.request)}
    replaced |= {each.name: each.placements[0].node for each in served if each.name in failed}
    # A pod on a dead node never ends, so it is waited for only if its room is needed.
    filled = {each.placements[0].node for each in starts}
    awaited = [work for work in stops if work.name not in failed or work.placements[0].node in filled]
    released = [work for work in released_in_the_way(plan) if _is_pod(work.request)]
    lists = {
        BINDINGS: [_binding(each) for each in checked],
        UNCHECKED_BINDINGS: [_binding(each) for each in unchecked],
        EVICTIONS: [_eviction(work) for work in stops],
    }
    texts = {name: _list_text(items) for name, items in lists.items() if items}
    lines = [_HEAD, *_stop_lines(released, stops, awaited), *_start_lines(checked, len(unchecked), replaced)]
    return texts | {SCRIPT: "\n".join(lines) + "\n"}


def _is_pod(request: Request | None) -> bool:
    if request is None or request.managed_by != "kubernetes":
        return False
    return request.labels.keys().isdisjoint((marks.NOMINATED, marks.CLAIM))


def _held_back(starts: Sequence[Request], restarts: Sequence[Request]) -> set[str]:
    """The pods that are unchecked or restart, and those whose gang, affinity or spread may count on one."""
    found = [*restarts, *(each for each in starts if each.unchecked)]
    names = {each.name for each in found}
    while found:
        gangs = {each.member_of.name for each in found if each.member_of}
        labels = [dict(each) for each in {frozenset(each.labels.items()) for each in found}]
        rest = [each for each in starts if each.name not in names]
        selectors = {selector for each in rest for selector in _counts_on(each)}
        lacking = {selector for selector in selectors if any(map(selector.matches, labels))}
        found = [
            each
            for each in rest
            if (each.member_of and each.member_of.name in gangs) or lacking & _counts_on(each)
        ]
        names.update(each.name for each in found)
    return names


def _counts_on(pod: Request) -> set[Selector]:
    return {rule.labels for rule in pod.near} | {rule.labels for rule in pod.spread}


def _metadata(name: str) -> dict[str, str]:
    namespace, _, pod = name.rpartition("/")
    return {"name": pod, "namespace": namespace or "default"}


def _binding(decision: Decision) -> dict[str, Any]:
    uid = decision.request.uid
    return {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": _metadata(decision.name) | ({"uid": uid} if uid else {}),
        "target": {"apiVersion": "v1", "kind": "Node", "name": decision.placements[0].node},
    }


def _eviction(work: Work) -> dict[str, Any]:
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": _metadata(work.name)}
    uid = work.asks.uid
    return {**eviction, "deleteOptions": {"preconditions": {"uid": uid}}} if uid else eviction


def _list_text(items: list[dict[str, Any]]) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=2) + "\n"


def _stop_lines(released: Sequence[Work], stops: Sequence[Work], awaited: Sequence[Work]) -> Iterator[str]:
    if not (released or stops):
        return
    yield _STOPPING.lstrip("\n")
    for work in released:
        yield _variables(work.asks)
        yield 'await_release "$@"\n'
    for work in stops:
        yield from _post("evict", work.asks, _eviction(work))
    for work in awaited:
        yield _variables(work.asks)
        yield 'await_end "$@"\n'


def _start_lines(checked: Sequence[Decision], unchecked: int, replaced: dict[str, str]) -> Iterator[str]:
    if checked:
        yield _STARTING
    for each in checked:
        yield from _post("bind_pod", each.request, _binding(each))
    if unchecked:
        why = "which are unchecked or count on a pod that is not bound"
        yield _say(f"Not sent: the {unchecked:,} in {UNCHECKED_BINDINGS}, {why}.")
    for name, node in replaced.items():
        yield _say(f"The replacement of {name} has room on {node}.")
    if replaced:
        yield _say("Replacements are new pods: dump the cluster again, and apply the next plan.")
    if checked:
        yield 'exit "$status"'


def _post(function: str, pod: Request, body: dict[str, Any]) -> Iterator[str]:
    """The lines that call a function of the script, to post `body` to the pod's subresource of that kind."""
    parts = [body["metadata"][key] for key in ("namespace", "name")]
    # kubectl decodes an address, so no quoting keeps these from leading to another one.
    if any(part in ("", ".", "..") or "/" in part for part in parts):
        yield _say(f"{pod.name} is not the name of a pod, so its {body['kind']} is not sent") + " >&2"
        yield "exit 1\n" if function == "evict" else "status=1\n"
        return
    namespace, name = (quote(part, safe="") for part in parts)
    address = f"/api/v1/namespaces/{namespace}/pods/{name}/{body['kind'].lower()}"
    yield f"{_variables(pod)} address={shlex.quote(address)}"
    yield f"body={shlex.quote(json.dumps(body))}"
    yield f'{function} "$@"\n'


def _variables(pod: Request) -> str:
    metadata = _metadata(pod.name)
    values = {"namespace": metadata["namespace"], "pod": metadata["name"], "uid": pod.uid or ""}
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in values.items())


def _say(text: str) -> str:
    return f"printf '%s\\n' {shlex.quote(text)}"
