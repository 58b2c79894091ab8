"""Slurm's nodes, jobs and partitions in one form, whichever command and release printed them."""

from __future__ import annotations

from dataclasses import dataclass, field

from cosa_lattice.errors import Origin

CPU, MEMORY, GPU = "cpu", "memory", "gres/gpu"
SHARED = ("gres/shard", "gres/mps")
"""The generic resources that are parts of one GPU."""
WAITING = ("PENDING", "REQUEUED", "REQUEUE_HOLD")

Amounts = dict[str, int]
"""CPUs, bytes of memory and generic resources. A typed one is under `gres/gpu` and `gres/gpu:a100`."""


@dataclass
class Holding:
    """What is held on one node. An amount that is missing is not known.

    `devices` are the GPUs, whole or shared. Where the CPUs are not given, a job may have its `cores`, and a
    node the `group` of nodes that it is in, with the sum of their CPUs in use.
    """

    amounts: Amounts = field(default_factory=dict)
    devices: tuple[int, ...] = ()
    knows_gres: bool = False
    cores: int | None = None
    group: tuple[tuple[str, ...], int] | None = None


@dataclass
class NodeRecord:
    """A node. `total` is what jobs can have, and `unconsumed` the GRES that are never used up."""

    name: str
    origin: Origin
    states: set[str]
    total: Amounts
    unconsumed: Amounts
    used: Holding
    threads: int
    features: list[str]
    partitions: list[str]
    tmp_disk: int
    is_grouped: bool = False


@dataclass
class JobRecord:
    """A job, or the waiting tasks of an array. A number that is not set is 0, and times are in seconds.

    Attributes:
        cpus: Those of the whole job: asked for while it waits, and held once it runs.
        sharing: `exclusive`, `user`, `mcs`, `topo`, or empty if it shares its nodes with anyone.
        layout: Whether it asks for a number of sockets, or of cores in each.
        default_memory_per_gpu: The DefMemPerGPU that may replace its memory per node or per CPU.
        held: What it holds on each of `nodes`, where the dump says.
        allocated: What it holds on all of them together.
    """

    id: int
    origin: Origin
    state: str
    reason: str
    priority: int
    user: str
    mcs_label: str
    account: str
    qos: str
    admin_comment: str
    array_id: int
    array_tasks: str
    array_throttle: int
    het_id: int
    het_offset: int
    requeues: bool
    restarts: int
    submitted: float
    eligible: float
    last_seen: float
    time_limit: int
    time_min: int
    dependency: str
    partitions: list[str]
    features: str
    required: list[str]
    excluded: list[str]
    reservation: str
    licences: str
    contiguous: bool
    sharing: str
    layout: bool
    min_nodes: int
    max_nodes: int
    cpus: int
    tasks: int
    cpus_per_task: int
    tasks_per_node: int
    tasks_per_gpu: int
    threads_per_core: int
    sockets_per_node: int
    min_cpus: int
    tmp_disk: int
    memory_per_node: int
    memory_per_cpu: int
    memory_per_gpu: int
    default_memory_per_gpu: int
    cpus_per_gpu: int
    per_job: Amounts
    per_node: Amounts
    per_socket: Amounts
    per_task: Amounts
    nodes: list[str]
    held: dict[str, Holding]
    allocated: Amounts

    @property
    def name(self) -> str:
        """Its id as squeue shows it: `12`, `12_3` for a task of an array, or `12+1` for a component."""
        if self.het_id:
            return f"{self.het_id}+{self.het_offset}"
        return f"{self.array_id}_{self.array_tasks}" if self.array_tasks.isdecimal() else str(self.id)


@dataclass(frozen=True)
class Defaults:
    """What a site or a partition gives a job that does not say. What is not set is 0.

    `memory` is the bytes per node and per CPU, or None if the dump does not show them.
    """

    cpus_per_gpu: int = 0
    memory_per_gpu: int = 0
    memory: tuple[int, int] | None = None


@dataclass
class PartitionRecord:
    """A partition. `sharing` is what it forces on its jobs, and a most of 0 is no limit."""

    name: str
    state: str
    tier: int
    sharing: str
    min_nodes: int
    max_nodes: int
    max_seconds: int
    defaults: Defaults


@dataclass
class ReservationRecord:
    """A reservation of nodes. JSON does not say whether it is `active`."""

    name: str
    nodes: list[str]
    active: bool | None
    starts: float
    ends: float


@dataclass
class Records:
    """All that some outputs hold. Where two speak of one thing, the later is right."""

    nodes: dict[str, NodeRecord] = field(default_factory=dict)
    jobs: dict[int, JobRecord] = field(default_factory=dict)
    partitions: dict[str, PartitionRecord] = field(default_factory=dict)
    reservations: dict[str, ReservationRecord] = field(default_factory=dict)
    free_licences: dict[str, int] = field(default_factory=dict)
    defaults: Defaults = field(default_factory=Defaults)
    lists_jobs: bool = False
    counts_memory: bool | None = None

    @property
    def now(self) -> float:
        """The latest time that the dump shows to have passed."""
        return max((max(job.submitted, job.last_seen) for job in self.jobs.values()), default=0)
