"""The problem that a set of inputs describes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.trace_remarks import QUEUE_LABEL

if TYPE_CHECKING:
    from cosa_lattice.allocation.batch.cluster import Cluster
    from cosa_lattice.allocation.batch.queues import DisruptionBudget, Queue
    from cosa_lattice.allocation.batch.request import Request
    from cosa_lattice.formats.common.network import Network
    from cosa_lattice.scheduling.data.accelerator import Accelerator
    from cosa_lattice.scheduling.data.graph import Graph
    from cosa_lattice.scheduling.data.mapping import Mapping
    from cosa_lattice.scheduling.data.workload import Workload


@dataclass(frozen=True)
class Inputs:
    """The problem that some inputs describe, as `load` returns it. It is itself an input.

    Attributes:
        accelerator: The accelerator with all its constraints, if one was given.
        layers: The layers, in the order given.
        cluster: The nodes and their running work, if any nodes were given.
        requests: The requests, in the order given.
        notes: The defaults that were assumed.
        warnings: What was corrected or left out.
        uncounted: The nodes of an ONNX model that may compute, and are missing from `layers`.
    """

    accelerator: Accelerator | None = None
    layers: tuple[Workload, ...] = ()
    cluster: Cluster | None = None
    requests: tuple[Request, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    _mapping: Mapping | InputError | None = field(default=None, repr=False)
    uncounted: tuple[str, ...] = field(default=(), kw_only=True)
    # Those that came without nodes, and so have no cluster to hold them.
    _queues: tuple[Queue, ...] = field(default=(), repr=False, kw_only=True)
    _budgets: tuple[DisruptionBudget, ...] = field(default=(), repr=False, kw_only=True)
    _graph: Graph | InputError | None = field(default=None, repr=False, compare=False, kw_only=True)
    # The layers and the graph that `load` gave: the graph is out of date once `layers` alone are replaced.
    _loaded: tuple[tuple[Workload, ...], Graph | InputError] | None = field(
        default=None, repr=False, compare=False, kw_only=True
    )
    # Whether `layers` were picked from a larger network.
    _is_part: bool = field(default=False, repr=False, compare=False, kw_only=True)
    # How a replay's view differs from a batch's, as `TraceRemarks` has it.
    _trace_error: InputError | None = field(default=None, repr=False, compare=False, kw_only=True)
    _trace_notes: tuple[str, ...] = field(default=(), repr=False, compare=False, kw_only=True)
    _trace_warnings: tuple[str, ...] = field(default=(), repr=False, compare=False, kw_only=True)
    # By file, a `TraceTable`, which is no public type and so has no place in the signature.
    _tables: dict[str, Any] = field(default_factory=dict, repr=False, compare=False, kw_only=True)
    _batch_only: frozenset[str] = field(default=frozenset(), repr=False, compare=False, kw_only=True)
    _queue_names: dict[Origin, str] = field(default_factory=dict, repr=False, compare=False, kw_only=True)

    @property
    def timed_requests(self) -> tuple[Request, ...]:
        """The requests as a replay takes them: a queue that the inputs lack is kept as the label `queue`.

        A table's jobs that never ran are left out, as are its columns that are no resource of the nodes.
        Times that cannot be read raise their `InputError` here, so that they stop only those who need them.
        """
        requests, remarks = self._replayed
        if error := self._trace_error or remarks.trace.error:
            raise error
        names = self._queue_names
        files = {origin.file for origin in names}  # the line of an origin in JSON is costly to find
        return tuple(
            replace(each, labels={QUEUE_LABEL: name, **each.labels})
            if each.origin
            and each.origin.file in files
            and (name := names.get(each.origin))
            and not each.queue
            else each
            for each in requests
        )

    @cached_property
    def _replayed(self) -> tuple[list[Request], Remarks]:
        from cosa_lattice.formats.common.trace_tables import replayed_requests

        remarks, nodes = Remarks(), self.cluster.nodes if self.cluster else ()
        return replayed_requests(self.requests, self._tables, nodes, remarks), remarks

    @property
    def trace_notes(self) -> tuple[str, ...]:
        """The notes that hold for a replay."""
        notes = dict.fromkeys((*self.notes, *self._trace_notes, *self._replayed[1].notes))
        return tuple(each for each in notes if each not in self._batch_only)

    @property
    def trace_warnings(self) -> tuple[str, ...]:
        """The warnings that hold for a replay."""
        warnings = dict.fromkeys((*self.warnings, *self._trace_warnings, *self._replayed[1].warnings))
        return tuple(each for each in warnings if each not in self._batch_only)

    @property
    def graph(self) -> Graph:
        """The layers as they run, with the elementwise ones, and the edges between them.

        Edges that cannot be read raise their `InputError` here, so that they stop only those who need them.
        """
        if isinstance(graph := self._network.graph, InputError):
            raise graph
        return graph

    @property
    def _network(self) -> Network:
        from cosa_lattice.formats.common.network import Network

        layers, graph = self._loaded or ((), None)
        if self._graph is None or (self._graph is graph and self.layers != layers):
            return Network.of_layers(self.layers)
        return Network(self.layers, self._graph)

    @property
    def queues(self) -> tuple[Queue, ...]:
        """The queues, whether or not any nodes were given."""
        return self.cluster.queues if self.cluster else self._queues

    @property
    def budgets(self) -> tuple[DisruptionBudget, ...]:
        """The disruption budgets, whether or not any nodes were given."""
        return self.cluster.budgets if self.cluster else self._budgets

    @property
    def mapping(self) -> Mapping | None:
        """The mapping, if one was given.

        One that cannot be read raises its `InputError` here, so that it stops only those who need it.
        """
        if isinstance(self._mapping, InputError):
            raise self._mapping
        return self._mapping
