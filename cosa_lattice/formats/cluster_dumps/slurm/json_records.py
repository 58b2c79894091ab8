"""The JSON of sinfo, squeue and scontrol, in the layouts of 22.05 and later."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.slurm import values
from cosa_lattice.formats.cluster_dumps.slurm.documents import LISTS
from cosa_lattice.formats.cluster_dumps.slurm.json_fields import Entry
from cosa_lattice.formats.cluster_dumps.slurm.records import (
    CPU,
    GPU,
    MEMORY,
    Holding,
    JobRecord,
    NodeRecord,
    PartitionRecord,
    Records,
    ReservationRecord,
)
from cosa_lattice.formats.cluster_dumps.slurm.values import MEBIBYTE
from cosa_lattice.formats.common.spelling import excerpt

_NAME_KEYS = ("job_id", "name", "LicenseName")


def add_json(document: Mapping[str, Any], origin: Origin, records: Records, findings: Findings) -> None:
    """Adds each record of a document to `records`."""
    whole = Entry(document)
    refuse_errors(whole, origin)
    if not any(isinstance(document.get(key), list) for key in LISTS):
        raise InputError(f"this output of Slurm has no list of {', '.join(LISTS)}", origin)
    records.lists_jobs |= "jobs" in document
    for key in LISTS:
        for number, entry in enumerate(whole.entries(key), 1):
            name = next((str(found) for each in _NAME_KEYS if (found := entry.get(each))), f"record {number}")
            with findings.leaving_out("record" if key == "sinfo" else key.removesuffix("s"), name, origin):
                _add(key, entry, origin, records, findings)


def refuse_errors(document: Entry, origin: Origin) -> None:
    """Refuses a document in which Slurm reports an error."""
    for error in document.entries("errors"):
        said = error.text("description") or error.text("error")
        raise InputError(f"Slurm reported an error here, {excerpt(said)}; make the dump again", origin)


def _add(key: str, entry: Entry, origin: Origin, records: Records, findings: Findings) -> None:
    if key == "jobs":
        if entry.get("job_state") is None and entry.get("state/current") is not None:
            raise InputError("this is a record of sacct, not of squeue or scontrol")
        job = _job(entry, origin)
        records.jobs[job.id] = job
    elif key == "nodes":
        node = _node(entry, origin)
        records.nodes[node.name] = node
    elif key == "sinfo":
        if entry.text("partition/name"):
            _add("partitions", Entry(entry.get("partition")), origin, records, findings)
        for node in _group(entry, origin, findings):
            earlier = records.nodes.setdefault(node.name, node)  # it is listed once for each partition
            earlier.partitions = list(dict.fromkeys(earlier.partitions + node.partitions))
    elif key == "partitions":
        records.partitions[entry.needed("name")] = _partition(entry)
    elif key == "reservations":
        name, nodes = entry.needed("name"), values.hosts(entry.text("node_list"))
        times = entry.number("start_time"), entry.number("end_time")
        records.reservations[name] = ReservationRecord(name, nodes, None, *times)
    else:
        records.free_licences[entry.needed("LicenseName")] = entry.number("Free")


def _node(entry: Entry, origin: Origin) -> NodeRecord:
    for key in ("cpus", "real_memory", "state"):
        entry.needed(key)
    cpus = entry.number("cpus")
    usable = entry.number("effective_cpus") or values.tres(entry.text("tres")).get(CPU) or cpus
    memory = (entry.number("real_memory") - entry.number("specialized_memory")) * MEBIBYTE
    used = values.gres_held(entry.text("gres_used")) if entry.text("gres_used") else Holding()
    used.amounts |= {CPU: entry.number("alloc_cpus"), MEMORY: entry.number("alloc_memory") * MEBIBYTE}
    return NodeRecord(
        entry.needed("name"),
        origin,
        states={word.upper() for word in entry.words("state") + entry.words("state_flags")},
        total={CPU: usable, MEMORY: memory} | values.gres(entry.text("gres")),
        unconsumed=values.gres(entry.text("gres"), consumed=False),
        used=used,
        threads=values.threads(
            entry.number("threads"), cpus, entry.number("sockets") * entry.number("cores")
        ),
        features=entry.words("features"),
        partitions=entry.words("partitions"),
        tmp_disk=entry.number("temporary_disk"),
    )


def _group(entry: Entry, origin: Origin, findings: Findings) -> Iterator[NodeRecord]:
    """The nodes of one record of sinfo, which has the least of each size, and the sum of busy CPUs."""
    names = tuple(values.hosts(entry.text("nodes/nodes")))
    cpus, cores = (
        entry.number("cpus/minimum"),
        entry.number("sockets/minimum") * entry.number("cores/minimum"),
    )
    usable = cpus - len(values.numbers(entry.text("resource_spec/cpus")))
    memory = (entry.number("memory/minimum") - entry.number("resource_spec/memory")) * MEBIBYTE
    busy = entry.number("cpus/allocated")
    for name in names:
        used = values.gres_held(entry.text("gres/used")) if entry.text("gres/used") else Holding()
        if len(names) == 1 or not busy:
            used.amounts |= {CPU: busy, MEMORY: entry.number("memory/allocated") * MEBIBYTE}
        else:  # the memory is that of just one of them
            used.group = names, busy
        if len(names) > 1:
            problem = "sinfo has grouped nodes, which get the least size and the first's features and GRES"
            findings.warn_at(f"{problem}; add --Node", name, origin)
        yield NodeRecord(
            name,
            origin,
            states={word.upper() for word in entry.words("node/state")},
            total={CPU: usable, MEMORY: memory} | values.gres(entry.text("gres/total")),
            unconsumed=values.gres(entry.text("gres/total"), consumed=False),
            used=used,
            threads=values.threads(entry.number("threads/minimum"), cpus, cores),
            features=entry.words("features/total"),
            partitions=entry.words("partition/name"),
            tmp_disk=entry.number("disk/minimum"),
            is_grouped=len(names) > 1,
        )


def _partition(entry: Entry) -> PartitionRecord:
    # The number of jobs that may share a resource is 0 for OverSubscribe=EXCLUSIVE.
    shares = (entry.get(key) for key in ("maximums/oversubscribe/jobs", "maximums/shares"))
    exclusive = next((each for each in shares if each is not None), 1) == 0
    by_user = "EXCLUSIVE_USER" in entry.text("flags").upper()
    forced = {"NODE": "exclusive", "USER": "user"}.get(entry.text("partition/exclusive").upper(), "")
    return PartitionRecord(
        entry.needed("name"),
        state=(entry.text("partition/state") or entry.text("state") or "UP").upper(),
        tier=entry.number("priority/tier"),
        sharing="exclusive" if exclusive else "user" if by_user else forced,
        min_nodes=entry.number("minimums/nodes"),
        max_nodes=entry.number("maximums/nodes"),
        max_seconds=entry.number("maximums/time") * 60,
        defaults=values.defaults(
            entry.text("defaults/job"),
            entry.number("defaults/partition_memory_per_node"),
            entry.number("defaults/partition_memory_per_cpu"),
        ),
    )


def _job(entry: Entry, origin: Origin) -> JobRecord:
    entry.needed("job_id")
    states = values.names(entry.needed("job_state"))
    state = "COMPLETING" if "COMPLETING" in states else states[0]
    asked, nodes = values.tres(entry.text("tres_req_str")), values.hosts(entry.text("nodes"))
    array_id, tasks = entry.number("array_job_id"), entry.number("tasks")
    listed, _, throttle = entry.text("array_task_string").partition("%")
    # 22.05 leaves cpus_per_task empty, and gives no batch_flag for a job that was launched twice.
    cpus_per_task = entry.number("cpus_per_task") or (asked.get(CPU, 0) // tasks if tasks else 0)
    is_batch = entry.number("batch_flag") or entry.number("restart_cnt")
    is_whole = any(0 < entry.number(key) < 0x7FFE for key in ("core_spec", "thread_spec"))
    return JobRecord(
        id=entry.number("job_id"),
        origin=origin,
        state=state,
        reason=entry.text("state_reason"),
        priority=entry.number("priority"),
        user=str(entry.number("user_id")),
        mcs_label=entry.text("mcs_label"),
        account=entry.text("account"),
        qos=entry.text("qos"),
        admin_comment=entry.text("admin_comment"),
        array_id=array_id,
        array_tasks=(listed or str(entry.number("array_task_id"))) if array_id else "",
        array_throttle=entry.number("array_max_tasks") or values.size(throttle),
        het_id=entry.number("het_job_id"),
        het_offset=entry.number("het_job_offset"),
        requeues=bool(entry.number("requeue") and is_batch),
        restarts=entry.number("restart_cnt"),
        submitted=entry.number("submit_time"),
        eligible=entry.number("eligible_time"),
        last_seen=entry.number("last_sched_evaluation"),
        time_limit=entry.number("time_limit") * 60,
        time_min=entry.number("time_minimum") * 60,
        dependency=entry.text("dependency"),
        partitions=entry.words("partition"),
        features=entry.text("features"),
        required=values.hosts(entry.text("required_nodes")),
        excluded=values.hosts(entry.text("excluded_nodes")),
        reservation=entry.text("resv_name"),
        licences=entry.text("licenses"),
        contiguous=bool(entry.number("contiguous")),
        sharing="exclusive" if is_whole else _sharing(entry),
        layout=bool(entry.count("sockets_per_node") or entry.count("cores_per_socket")),
        min_nodes=asked.get("node") or entry.number("node_count"),
        max_nodes=entry.number("max_nodes"),
        cpus=entry.number("cpus"),
        tasks=tasks,
        cpus_per_task=cpus_per_task,
        tasks_per_node=entry.count("tasks_per_node"),
        tasks_per_gpu=entry.count("tasks_per_tres"),
        threads_per_core=entry.count("threads_per_core"),
        sockets_per_node=entry.count("sockets_per_node"),
        min_cpus=entry.count("minimum_cpus_per_node"),
        tmp_disk=entry.number("minimum_tmp_disk_per_node"),
        memory_per_node=entry.number("memory_per_node") * MEBIBYTE,
        memory_per_cpu=entry.number("memory_per_cpu") * MEBIBYTE,
        memory_per_gpu=values.memory_per_gpu(entry.text("memory_per_tres")),
        default_memory_per_gpu=values.memory_per_gpu(entry.text("memory_per_tres"), is_default=True),
        cpus_per_gpu=values.gres(entry.text("cpus_per_tres")).get(GPU, 0),
        per_job=values.gres(entry.text("tres_per_job")),
        per_node=values.gres(entry.text("tres_per_node")),
        per_socket=values.gres(entry.text("tres_per_socket")),
        per_task=values.gres(entry.text("tres_per_task")),
        nodes=nodes,
        held=_held(entry),
        allocated={} if state == "PENDING" else values.tres(entry.text("tres_alloc_str")),
    )


def _sharing(entry: Entry) -> str:
    # In `shared`, "none" is a value.
    shared = entry.get("shared")
    words = [each for each in (shared if isinstance(shared, list) else [shared]) if isinstance(each, str)]
    return values.sharing(words[0]) if words else values.EXCLUSIVE.get(entry.text("exclusive").upper(), "")


def _held(entry: Entry) -> dict[str, Holding]:
    """What a job holds on each node. Its `gres_detail` has an entry for each, in their order."""
    nodes = entry.entries("job_resources/nodes/allocation") or entry.entries("job_resources/allocated_nodes")
    details = entry.get("gres_detail")
    details = [each if isinstance(each, str) else "" for each in details] if isinstance(details, list) else []
    held = {}
    for index, node in enumerate(nodes):
        holding = values.gres_held(details[index]) if len(details) == len(nodes) else Holding()
        holding.amounts[MEMORY] = (
            node.number("memory/allocated") or node.number("memory_allocated")
        ) * MEBIBYTE
        if node.number("cpus/count"):
            holding.amounts[CPU] = node.number("cpus/count")
        if sockets := node.get("sockets"):
            holding.cores = _cores(sockets)
        held[node.text("name") or node.text("nodename")] = holding
    return held


def _cores(value: Any, depth: int = 0) -> int:
    """How many cores are marked as allocated, in a tree of sockets of any layout."""
    if isinstance(value, Mapping | list) and depth < 6:
        return sum(
            _cores(each, depth + 1) for each in (value.values() if isinstance(value, Mapping) else value)
        )
    return isinstance(value, str) and value.lower().startswith("allocated")
