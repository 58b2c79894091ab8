"""What readers have to say that holds for a replay and not for one batch, or the other way round."""

from __future__ import annotations

from dataclasses import dataclass, field

from cosa_lattice.errors import InputError, Origin

QUEUE_LABEL = "queue"
"""The label by which a replay groups the requests that have no `queue`."""
NODE_COUNTS = ("nodes", "nnodes", "num_nodes", "n_nodes", "node_count", "allocnodes", "reqnodes")
GPUS_PER_NODE = ("gpus_per_node", "gpu_per_node")


@dataclass
class TraceTable:
    """What a replay needs to know of a table of requests, besides the batch's requests.

    Attributes:
        resources: The columns that a batch takes for resources.
        times: The columns that a replay takes for times.
        never_ran: The rows of jobs that never started.
        models: The GPU model of each row, if the table gives GPUs for each node.
    """

    resources: list[str]
    times: list[str]
    never_ran: set[Origin] = field(default_factory=set)
    models: dict[Origin, str] = field(default_factory=dict)


@dataclass
class TraceRemarks:
    """How a replay's view of some inputs differs from a batch's.

    Attributes:
        error: Why some times could not be read. A batch does not need them.
        notes: The notes that only a replay makes.
        warnings: The warnings that only a replay gives.
        tables: The tables of requests, by file.
        batch_only: The notes and warnings that are false of a replay.
        queue_names: By a request's origin, the name of its queue, where the inputs have no such queue.
    """

    error: InputError | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tables: dict[str, TraceTable] = field(default_factory=dict)
    batch_only: set[str] = field(default_factory=set)
    queue_names: dict[Origin, str] = field(default_factory=dict)
