"""The shell script that applies a plan to Slurm."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cosa_lattice.formats.cluster_dumps.released import released_in_the_way
from cosa_lattice.formats.cluster_dumps.slurm import labels

if TYPE_CHECKING:
    from cosa_lattice.allocation.batch.request import Request
    from cosa_lattice.allocation.node.node import Placement
    from cosa_lattice.allocation.results import Plan

    _Job = tuple[Request, Sequence[Placement]]

SCRIPT = "slurm-apply.sh"
NAMES = (SCRIPT,)

# Quoting keeps a name from the shell. These keep it from scontrol, which reads lists, options and paths.
_JOB_ID = re.compile(r"[0-9]+(?:[_+][0-9]+)?")
_HOST = re.compile(r"[\w.-]+", re.A)

_HEAD = f"""\
#!/bin/sh
# Applies a plan of cosa-lattice: all stops, then all starts. Run it as a Slurm administrator.
# It can be run again, and leaves alone what is done. It exits with 1 if any job is not as planned.
set -u
unset SQUEUE_PARTITION SQUEUE_ACCOUNT SQUEUE_USERS SQUEUE_NAMES SQUEUE_QOS SQUEUE_LICENSES SQUEUE_PRIORITY
status=0
fail() {{
  printf '%s\\n' "$1" >&2
  status=1
}}
show() {{
  squeue --noheader --array --states=all --jobs="$1" --format="%i $2" 2>/dev/null | sed -n "s/^$1 //p"
}}
state() {{ show "$1" %T; }}
nodes() {{ scontrol show hostnames "$(show "$1" %N)" 2>/dev/null | LC_ALL=C sort | paste -s -d , -; }}

# await JOB STATE: until the job has left that state. The waits of a round share one allowance.
new_round() {{ seconds_left=${{WAIT_SECONDS:-300}}; }}
new_round
await() {{
  while [ "$(state "$1")" = "$2" ]; do
    [ "$seconds_left" -gt 0 ] || return 1
    seconds_left=$((seconds_left - 1))
    sleep 1
  done
}}

hold() {{
  [ "$(state "$1")" != PENDING ] || scontrol uhold "$1" || fail "job $1 cannot be held"
}}

# stop JOB NODES: only while it runs where the plan found it.
stop() {{
  if [ "$(state "$1")" = RUNNING ] && [ "$(nodes "$1")" = "$2" ]; then
    scontrol requeuehold "$1" && printf 'requeued %s\\n' "$1" || fail "job $1 cannot be requeued"
  fi
}}
# stop_once JOB NODES RESTARTS: a job that returns to its nodes differs only in its count of restarts.
stop_once() {{
  if [ "$(squeue --noheader --array --states=all --jobs="$1" --Format=RestartCnt | tr -d ' ')" = "$3" ]; then
    stop "$1" "$2"
  else
    printf 'job %s has restarted since the dump, and is not stopped\\n' "$1"
  fi
}}
give_up() {{
  fail "job $1 has not ended, so nothing is started; run this again"
  exit 1
}}
await_end() {{ await "$1" COMPLETING || give_up "$1"; }}
# await_release JOB NODES: the plan takes this job to have ended, and does not stop it.
await_release() {{
  if [ "$(nodes "$1")" = "$2" ]; then
    for holding in CONFIGURING SUSPENDED STOPPED RUNNING; do await "$1" "$holding" || give_up "$1"; done
  fi
  await_end "$1"
}}

# pin JOB SETTING...: a job whose settings are refused is not released.
refused=' '
pin() {{
  job=$1
  shift
  [ "$(state "$job")" != PENDING ] || scontrol update JobId="$job" "$@" || refused="$refused$job "
}}
release() {{
  case $refused in *" $1 "*) return ;; esac
  [ "$(state "$1")" != PENDING ] || scontrol release "$1"
}}

# await_start JOB NODES
await_start() {{
  case $refused in *" $1 "*) ;; *) await "$1" PENDING ;; esac
  case $(state "$1") in
    PENDING) fail "job $1 has not started; see scontrol show job $1" ;;
    '') fail "job $1 is not in the queue" ;;
    *) if [ "$(nodes "$1")" = "$2" ]; then printf 'started %s on %s\\n' "$1" "$2"
       else fail "job $1 is not on $2"; fi ;;
  esac
}}

scontrol ping >/dev/null || {{ fail 'slurmctld does not answer'; exit 1; }}
mark=AdminComment={labels.MARK}
"""


def files(plan: Plan) -> dict[str, str]:
    """The text of each file, by its name. There are none if the plan has nothing of Slurm."""
    known = (*(each.request for each in plan.requests), *(work.request for work in plan.cluster.running))
    if not any(map(_is_job, known)):
        return {}
    stopped = (*plan.evictions, *(move.work for move in plan.moves), *plan.failed)
    stops: list[_Job] = [(work.asks, work.placements) for work in stopped if _is_job(work.request)]
    starts: list[_Job] = [(move.work.asks, move.placements) for move in plan.moves]
    starts += [(each.request, each.placements) for each in plan.requests if each.served]
    starts = [job for job in starts if _is_job(job[0])]
    lines = [_HEAD]
    for name in dict.fromkeys(job[0].name for job in (*stops, *starts) if not _can_be_named(job)):
        lines.append(_call("fail", f"{name} is left out: Slurm has no such id, or no such node"))
    stops, starts = list(filter(_can_be_named, stops)), list(filter(_can_be_named, starts))
    released = [(work.asks, work.placements) for work in released_in_the_way(plan) if _is_job(work.request)]
    lines += (_call("await_release", job[0].name, _nodes(job[1])) for job in filter(_can_be_named, released))
    lines += _stop_lines(stops, starts)
    hosts = [node.name for node in plan.cluster.nodes if labels.THREADS in node.labels]
    lines += _start_lines(
        starts, {request.name for request, _ in stops}, list(filter(_HOST.fullmatch, hosts))
    )
    return {SCRIPT: "\n".join([*lines, 'exit "$status"\n'])}


def _is_job(request: Request | None) -> bool:
    return request is not None and request.managed_by == "slurm"


def _can_be_named(job: _Job) -> bool:
    return bool(_JOB_ID.fullmatch(job[0].name)) and all(_HOST.fullmatch(each.node) for each in job[1])


def _call(*words: str) -> str:
    return shlex.join(word.replace("\0", "") for word in words)


def _nodes(placements: Sequence[Placement]) -> str:
    return ",".join(sorted({each.node for each in placements}))


def _stop_lines(stops: list[_Job], starts: list[_Job]) -> Iterator[str]:
    if stops:
        yield "# Until they have their nodes, the plan's jobs are kept from the room that the stops make."
        yield from (_call("hold", request.name) for request, _ in starts)
        targets = {request.name: _nodes(placements) for request, placements in starts}
        for request, placements in stops:
            if (nodes := _nodes(placements)) == targets.get(request.name):
                yield _call("stop_once", request.name, nodes, request.labels.get(labels.RESTARTS, "0"))
            else:
                yield _call("stop", request.name, nodes)
        yield from (_call("await_end", request.name) for request, _ in stops)
        yield ""


def _start_lines(starts: list[_Job], stopped: set[str], hosts: list[str]) -> Iterator[str]:
    """The components of a heterogeneous job start together, so they are all in one round."""
    rounds: dict[str, int] = {}
    for request, _ in starts:
        own = 2 if request.unchecked else int(labels.LOOSE in request.labels)
        rounds[_unit(request)] = max(own, rounds.get(_unit(request), 0))
    exact, loose, unchecked = ([job for job in starts if rounds[_unit(job[0])] == each] for each in range(3))
    for jobs in (exact, loose):
        if jobs is loose and jobs:
            yield "# Slurm picks these jobs' GPU types, or their part of each node, from what is left."
        yield from ["new_round"] * bool(jobs)
        yield from (_pin(*job, job[0].name in stopped, hosts) for job in jobs)
        yield from (_call("release", request.name) for request, _ in jobs)
        yield from (_call("await_start", request.name, _nodes(placements)) for request, placements in jobs)
    if unchecked:
        yield "# Not all the rules of these jobs were checked, so Slurm chooses their nodes."
    for request, _ in unchecked:
        yield _call("release", request.name) + " || status=1"
        yield _call("printf", "%s\\n", f"left to Slurm: {request.name}")


def _unit(request: Request) -> str:
    return request.member_of.name if request.member_of else request.name


def _pin(request: Request, placements: Sequence[Placement], was_stopped: bool, hosts: list[str]) -> str:
    own = {each.node for each in placements}
    settings = [f"ReqNodeList={_nodes(placements)}", f"NumNodes={len(own)}-{len(own)}"]
    if "+" in request.name:  # scontrol takes neither for a component of a heterogeneous job
        settings = ["ExcNodeList=" + ",".join(name for name in hosts if name not in own)]
    if request.labels.get(labels.MIN_CPUS, "").isdecimal():
        settings.append(f"MinCPUsNode={request.labels[labels.MIN_CPUS]}")
    if was_stopped or labels.RESTARTS in request.labels:  # Slurm would put it off by two minutes
        settings.append("StartTime=now")
    return _call("pin", request.name, *settings) + ("" if labels.NO_MARK in request.labels else ' "$mark"')
