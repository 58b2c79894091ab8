"""The files that apply a plan to Kubernetes: Bindings, Evictions, and a script that sends them in order."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

if TYPE_CHECKING:
    from cosa_lattice.allocation.batch.cluster import Work
    from cosa_lattice.allocation.batch.request import Request
    from cosa_lattice.allocation.results import Decision, Plan

BINDINGS = "bindings.json"
UNCHECKED_BINDINGS = "unchecked-bindings.json"
EVICTIONS = "evictions.json"
SCRIPT = "kubectl-apply.sh"
NAMES = (BINDINGS, UNCHECKED_BINDINGS, EVICTIONS, SCRIPT)

_HEAD = """\
#!/bin/sh
# Applies a plan of cosa-lattice: all stops, then all starts. It ends at the first step that fails.
# Its arguments go to each call of kubectl, as in: sh kubectl-apply.sh --context=lab
set -eu
"""
# Each function reads the variables of one pod, and takes kubectl's options as its arguments.
_FUNCTIONS = """
# A StatefulSet gives the old name to a new pod, so the uid tells whether this one is still there.
is_there() {
  found=$(kubectl "$@" get pod --namespace="$namespace" --ignore-not-found \\
    --output='jsonpath={.metadata.uid}' -- "$pod") || exit 1
  [ -n "$found" ] && [ "$found" = "${uid:-$found}" ]
}

# `kubectl create -f` knows no Eviction: it is a subresource of its pod.
evict() {
  if is_there "$@"; then
    printf '%s\\n' "$eviction" | kubectl "$@" create --raw="$address" -f - >/dev/null
    printf 'evicted %s/%s\\n' "$namespace" "$pod"
  fi
}

seconds_left=${WAIT_SECONDS:-600}
await_end() {
  while is_there "$@"; do
    if [ "$seconds_left" -le 0 ]; then
      printf '%s/%s has not ended, so nothing is started; run this again\\n' "$namespace" "$pod" >&2
      exit 1
    fi
    seconds_left=$((seconds_left - 1))
    sleep 1
  done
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
    checked = [each for each in starts if not each.unchecked]
    unchecked = [each for each in starts if each.unchecked]
    replaced = {move.name: move.placements[0].node for move in plan.moves if _is_pod(move.work.request)}
    replaced |= {each.name: each.placements[0].node for each in served if each.name in failed}
    # A pod on a dead node never ends, so it is waited for only if its room is needed.
    filled = {each.placements[0].node for each in starts}
    awaited = [work for work in stops if work.name not in failed or work.placements[0].node in filled]
    lists = {
        BINDINGS: [_binding(each) for each in checked],
        UNCHECKED_BINDINGS: [_binding(each) for each in unchecked],
        EVICTIONS: [_eviction(work) for work in stops],
    }
    texts = {name: _list_text(items) for name, items in lists.items() if items}
    lines = [_HEAD, *_stop_lines(stops, awaited), *_start_lines(len(checked), len(unchecked), replaced)]
    return texts | {SCRIPT: "\n".join(lines) + "\n"}


def _is_pod(request: Request | None) -> bool:
    return request is not None and request.managed_by == "kubernetes"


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


def _stop_lines(stops: Sequence[Work], awaited: Sequence[Work]) -> Iterator[str]:
    if not stops:
        return
    yield _FUNCTIONS.lstrip("\n")
    for work in stops:
        metadata = _metadata(work.name)
        namespace, pod = (quote(metadata[key], safe="") for key in ("namespace", "name"))
        address = f"/api/v1/namespaces/{namespace}/pods/{pod}/eviction"
        yield f"{_variables(work)} address={shlex.quote(address)}"
        yield f"eviction={shlex.quote(json.dumps(_eviction(work)))}"
        yield 'evict "$@"\n'
    for work in awaited:
        yield _variables(work)
        yield 'await_end "$@"\n'


def _variables(work: Work) -> str:
    metadata = _metadata(work.name)
    values = {"namespace": metadata["namespace"], "pod": metadata["name"], "uid": work.asks.uid or ""}
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in values.items())


def _start_lines(checked: int, unchecked: int, replaced: dict[str, str]) -> Iterator[str]:
    if checked:
        yield f'kubectl "$@" create -f - <"$(dirname -- "$0")/{BINDINGS}"'
    if unchecked:
        yield _say(f"Not sent: the {unchecked:,} in {UNCHECKED_BINDINGS}. The plan says why for each.")
    for name, node in replaced.items():
        yield _say(f"The replacement of {name} has room on {node}.")
    if replaced:
        yield _say("Replacements are new pods: dump the cluster again, and apply the next plan.")


def _say(text: str) -> str:
    return f"printf '%s\\n' {shlex.quote(text)}"
