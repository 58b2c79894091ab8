"""The text of `scontrol show`, with or without --oneliner and --details."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.slurm import values
from cosa_lattice.formats.cluster_dumps.slurm.documents import NO_JOBS
from cosa_lattice.formats.cluster_dumps.slurm.records import (
    CPU,
    GPU,
    MEMORY,
    Amounts,
    Defaults,
    Holding,
    JobRecord,
    NodeRecord,
    PartitionRecord,
    Records,
    ReservationRecord,
)
from cosa_lattice.formats.cluster_dumps.slurm.sizes import ceiling
from cosa_lattice.formats.cluster_dumps.slurm.values import MEBIBYTE
from cosa_lattice.formats.common.spelling import excerpt

# In a job, some of these keys also stand inside the record, but never first on a line.
# A reservation of cores has a line with NodeName and CoreIDs for each of its nodes.
_START = re.compile(
    r"^[ \t]*+(?:(JobId)=(?=[0-9]++ (?:JobName|ArrayJobId|HetJobId)=)"
    r"|(NodeName|PartitionName|ReservationName|LicenseName)=)(\S++)(?!\s++CoreIDs=)",
    re.M,
)
_PAIR = re.compile(r"(?<!\S)([A-Za-z][\w/:]*+)=(\S*+)")
_AFTER_NAME = re.compile(r"\sUserId=\S++ GroupId=\S++ MCS_label=\S++\s++Priority=")
_FREE_TEXT = re.compile(r"\s(?:Command|WorkDir)=")
_FREE_LINE = re.compile(r"^[ \t]*+(?:Command|SubmitLine|WorkDir|\w*Comment|Extra|Std\w++|OS|Reason)=.*", re.M)
_DETAIL = re.compile(r"\sNodes=(\S++) CPU_IDs=(\S*+) Mem=(\d++) GRES(?:_IDX)?=(\S*+)")
_SETTING = re.compile(r"^(SelectTypeParameters|JobDefaults|DefMemPerNode|DefMemPerCPU) ++= *+(\S*+)", re.M)


def add_text(text: str, origin: Origin, records: Records, findings: Findings) -> None:
    """Adds each record of a text to `records`."""
    text = values.without_controls(text)
    records.lists_jobs |= bool(re.search(rf"^[ \t]*{NO_JOBS}", text, re.M))
    settings = _Keys(" ".join(map("=".join, _SETTING.findall(text))))
    if "SelectTypeParameters" in settings.pairs:
        records.counts_memory = "MEMORY" in settings.text("SelectTypeParameters").upper()
    if "JobDefaults" in settings.pairs:
        with findings.leaving_out("setting", "JobDefaults", origin):
            records.defaults = _defaults(settings)
    for key, name, body, place in _records(text, origin):
        kind = key.removesuffix("Name").removesuffix("Id").lower()
        records.lists_jobs |= kind == "job"
        with findings.leaving_out(kind, name, place):
            if kind == "job":
                job = _job(body, place)
                records.jobs[job.id] = job
            elif kind == "node":
                records.nodes[name] = _node(name, _Keys(_FREE_LINE.sub("", body)), place)
            elif kind == "partition":
                records.partitions[name] = _partition(name, _Keys(body))
            elif kind == "reservation":
                keys = _Keys(body)
                nodes, active = values.hosts(keys.text("Nodes")), keys.needed("State") == "ACTIVE"
                records.reservations[name] = ReservationRecord(
                    name, nodes, active, keys.time("StartTime"), keys.time("EndTime")
                )
            else:
                records.free_licences[name] = _Keys(body).number("Free")


def _records(text: str, origin: Origin) -> Iterator[tuple[str, str, str, Origin]]:
    starts = list(_START.finditer(text))
    line, counted = origin.line or 1, 0
    for start, end in zip(starts, [*(each.start() for each in starts[1:]), len(text)], strict=False):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        yield start[1] or start[2], start[3], text[start.start() : end], Origin(origin.file, line)


class _Keys:
    """The pairs of a record. The first of a key counts, since free text such as a comment comes late."""

    def __init__(self, text: str) -> None:
        self.pairs: dict[str, str] = dict(reversed(_PAIR.findall(text)))

    def text(self, key: str) -> str:
        """A value, which is empty if it is not set."""
        value = self.pairs.get(key, "")
        return "" if value in values.UNSET else value

    def needed(self, key: str) -> str:
        """A value that every whole record has."""
        if key not in self.pairs:
            raise InputError(f"{key} is missing (is the file cut short?)")
        return self.pairs[key]

    def number(self, key: str, unit: int = 1) -> int:
        """A value as a number, which is 0 if it is not set."""
        try:
            return values.size(self.text(key), unit)
        except InputError:
            raise InputError(f"{key} is {excerpt(self.text(key))}, which is no number") from None

    def time(self, key: str) -> float:
        """A time, for comparison with others of the dump. It is 0 unless it is in the standard format."""
        try:
            return datetime.fromisoformat(self.text(key)).replace(tzinfo=UTC).timestamp()
        except ValueError:
            return 0


def _node(name: str, keys: _Keys, origin: Origin) -> NodeRecord:
    for key in ("CPUTot", "RealMemory", "State", "CfgTRES"):
        keys.needed(key)
    cpus, cores = keys.number("CPUTot"), keys.number("Sockets") * keys.number("CoresPerSocket")
    threads = values.threads(keys.number("ThreadsPerCore"), cpus, cores)
    kept = len(values.numbers(keys.text("CPUSpecList"))) or keys.number("CoreSpecCount") * threads
    total = {
        CPU: keys.number("CPUEfctv") or cpus - kept,
        MEMORY: keys.number("RealMemory", MEBIBYTE) - keys.number("MemSpecLimit", MEBIBYTE),
    }
    if "GresUsed" in keys.pairs:
        used = values.gres_held(keys.text("GresUsed"))
    else:  # these are there only if the site accounts for them
        counted = [name for name in values.tres(keys.text("CfgTRES")) if name.startswith("gres/")]
        used = Holding(dict.fromkeys(counted, 0) | values.tres(keys.text("AllocTRES")))
    used.amounts |= {CPU: keys.number("CPUAlloc"), MEMORY: keys.number("AllocMem", MEBIBYTE)}
    state = keys.needed("State").upper()
    return NodeRecord(
        name,
        origin,
        states=set(re.findall(r"[A-Z_]+|[*$@^%]", state)),
        total=total | values.gres(keys.text("Gres")),
        unconsumed=values.gres(keys.text("Gres"), consumed=False),
        used=used,
        threads=threads,
        features=values.names(keys.text("AvailableFeatures")),
        partitions=values.names(keys.text("Partitions")),
        tmp_disk=keys.number("TmpDisk"),
    )


def _partition(name: str, keys: _Keys) -> PartitionRecord:
    forced = {
        "exclusive": keys.text("OverSubscribe") == "EXCLUSIVE",
        "user": keys.text("ExclusiveUser") == "YES",
    }
    sharing = next((word for word, holds in forced.items() if holds), "")
    sharing = sharing or {"NODE": "exclusive", "USER": "user"}.get(keys.text("Exclusive"), "")
    return PartitionRecord(
        name,
        state=keys.needed("State"),
        tier=keys.number("PriorityTier"),
        sharing=sharing,
        min_nodes=keys.number("MinNodes"),
        max_nodes=keys.number("MaxNodes"),
        max_seconds=_seconds(keys.text("MaxTime")),
        defaults=_defaults(keys),
    )


def _defaults(keys: _Keys) -> Defaults:
    return values.defaults(
        keys.text("JobDefaults"), keys.number("DefMemPerNode"), keys.number("DefMemPerCPU")
    )


def _job_keys(body: str) -> tuple[_Keys, str]:
    """A job's pairs, and the text that has its details. Free text, which may look like pairs, is cut."""
    after_name = list(_AFTER_NAME.finditer(body)) or list(re.finditer(r"\sUserId=", body))
    if not after_name:
        raise InputError("UserId is missing (is the file cut short?)")
    ids, rest = body.partition("JobName=")[0], body[after_name[0].start() :]
    free = _FREE_TEXT.search(rest)
    if not free:
        raise InputError("WorkDir is missing (is the file cut short?)")
    fixed, late = rest[: free.start()], rest[free.start() :]
    keys = _Keys(ids + fixed)
    # The late keys follow the free text, so there the last of a key counts.
    is_one_line = "\n" not in fixed
    pairs = dict(_PAIR.findall(late if is_one_line else _FREE_LINE.sub("", late)))
    keys.pairs |= {key: value for key, value in pairs.items() if "PerT" in key or key.startswith("TresPer")}
    comment = re.search(r"\sAdminComment=(\S*)", late)
    keys.pairs["AdminComment"] = comment[1] if comment else ""
    return keys, fixed


def _job(body: str, origin: Origin) -> JobRecord:
    keys, fixed = _job_keys(body)
    state = keys.needed("JobState")
    _, sockets, cores, threads = [*keys.text("ReqB:S:C:T").split(":"), "", "", ""][:4]
    least, _, most = keys.needed("NumNodes").partition("-")
    asked = values.tres(keys.text("ReqTRES") or keys.text("TRES"))
    allocated = {} if state == "PENDING" else values.tres(keys.text("AllocTRES") or keys.text("TRES"))
    tasks, _, throttle = keys.text("ArrayTaskId").partition("%")
    return JobRecord(
        id=keys.number("JobId"),
        origin=origin,
        state=state,
        reason=keys.text("Reason"),
        priority=keys.number("Priority"),
        user=keys.text("UserId").rpartition("(")[2].removesuffix(")"),
        mcs_label=keys.text("MCS_label"),
        account=keys.text("Account"),
        qos=keys.text("QOS"),
        admin_comment=keys.text("AdminComment"),
        array_id=keys.number("ArrayJobId"),
        array_tasks=tasks,
        array_throttle=keys.number("ArrayTaskThrottle") or values.size(throttle),
        het_id=keys.number("HetJobId"),
        het_offset=keys.number("HetJobOffset"),
        requeues=bool(keys.number("Requeue") and keys.number("BatchFlag")),
        restarts=keys.number("Restarts"),
        submitted=keys.time("SubmitTime"),
        eligible=keys.time("EligibleTime"),
        last_seen=keys.time("LastSchedEval"),
        time_limit=_seconds(keys.text("TimeLimit")),
        time_min=_seconds(keys.text("TimeMin")),
        dependency=keys.text("Dependency"),
        partitions=values.names(keys.text("Partition")),
        features=keys.text("Features"),
        required=values.hosts(keys.text("ReqNodeList")),
        excluded=values.hosts(keys.text("ExcNodeList")),
        reservation=keys.text("Reservation"),
        licences=keys.text("Licenses"),
        contiguous=bool(keys.number("Contiguous")),
        sharing=_sharing(keys),
        layout=bool(values.size(sockets) or values.size(cores) or keys.number("Socks/Node")),
        # While a job waits, NumNodes begins with Slurm's estimate, and TRES has what was asked for.
        min_nodes=asked.get("node") or values.size(least),
        max_nodes=values.size(most),
        cpus=values.size(keys.text("NumCPUs").partition("-")[0]),
        tasks=keys.number("NumTasks"),
        cpus_per_task=keys.number("CPUs/Task"),
        tasks_per_node=values.size(keys.text("NtasksPerN:B:S:C").partition(":")[0]),
        tasks_per_gpu=keys.number("NtasksPerTRES"),
        threads_per_core=values.size(threads),
        sockets_per_node=keys.number("Socks/Node"),
        min_cpus=keys.number("MinCPUsNode"),
        tmp_disk=keys.number("MinTmpDiskNode", MEBIBYTE) // MEBIBYTE,
        memory_per_node=_memory_per_node(keys, allocated or asked),
        memory_per_cpu=keys.number("MinMemoryCPU", MEBIBYTE),
        memory_per_gpu=values.memory_per_gpu(keys.text("MemPerTres")),
        default_memory_per_gpu=values.memory_per_gpu(keys.text("MemPerTres"), is_default=True),
        cpus_per_gpu=values.gres(keys.text("CpusPerTres")).get(GPU, 0),
        per_job=values.gres(keys.text("TresPerJob")),
        per_node=values.gres(keys.text("TresPerNode")),
        per_socket=values.gres(keys.text("TresPerSocket")),
        per_task=values.gres(keys.text("TresPerTask")),
        nodes=values.hosts(keys.text("NodeList")),
        held=_details(fixed),
        allocated=allocated,
    )


def _memory_per_node(keys: _Keys, totals: Amounts) -> int:
    # Since 24.11, DefMemPerGPU is printed in place of a job's own memory, which only the total still shows.
    default = values.memory_per_gpu(keys.text("MemPerTres"), is_default=True)
    if not (default and keys.text("MinMemoryTRES")):
        return keys.number("MinMemoryNode", MEBIBYTE)
    per_job, per_task = (values.gres(keys.text(key)).get(GPU, 0) for key in ("TresPerJob", "TresPerTask"))
    total, gpus = totals.get(MEMORY, 0), totals.get(GPU) or per_job or per_task * keys.number("NumTasks")
    if total == default * gpus:  # it states none, and each node's memory follows its GPUs
        return 0
    return ceiling(total // MEBIBYTE, totals.get("node") or 1) * MEBIBYTE


def _sharing(keys: _Keys) -> str:
    if keys.text("CoreSpec") or keys.text("ThreadSpec"):
        return "exclusive"
    if "Exclusive" in keys.pairs:
        return values.EXCLUSIVE.get(keys.text("Exclusive"), "")
    return values.sharing(keys.text("OverSubscribe"))


def _seconds(text: str) -> int:
    """A time limit such as `2-12:00:00`. It is 0 if there is none."""
    found = re.fullmatch(r"(?:([0-9]{1,6})-)?([0-9]{1,2}):([0-9]{2}):([0-9]{2})", text)
    days, hours, minutes, seconds = map(int, found.groups("0")) if found else (0, 0, 0, 0)
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _details(text: str) -> dict[str, Holding]:
    held = {}
    for nodes, cpus, memory, gres in _DETAIL.findall(text):
        for node in values.hosts(nodes):
            held[node] = values.gres_held(gres)
            held[node].amounts |= {CPU: len(values.numbers(cpus)), MEMORY: values.size(memory, MEBIBYTE)}
    return held
