"""What scheduling with fusion returns."""

from __future__ import annotations

from collections.abc import Mapping as Table
from dataclasses import dataclass, field, replace

from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.fusion.plan import FusedGroup
from cosa_lattice.scheduling.results import LayerSchedule, Schedule


@dataclass(frozen=True, repr=False)
class FusedLayer(LayerSchedule):
    """The nodes of a graph that run alike under a fused plan. `names` are theirs, and `workload` is whole.

    `mapping` is of one step's tile, and an elementwise layer has none. `cost` is of all the steps, with the
    transfers that count against the layer. The bound is the network's, so it has none of its own.
    The other attributes are a `LayerSchedule`'s.

    Attributes:
        tile: The size of each dimension in one step of the shared loops.
        pinned: The names of its tensors that are in the buffer while it runs.
        compulsory: The words and the bits that it must move at the outermost level under any plan.
    """

    tile: Table[str, int] = field(kw_only=True)
    pinned: tuple[str, ...] = field(kw_only=True)
    compulsory: tuple[int, int] = field(kw_only=True)

    @property
    def mapped_workload(self) -> Workload:
        """The tile that `mapping` covers."""
        return replace(self.workload, sizes=self.tile)

    @property
    def padding_macs(self) -> int:
        """A fused layer is never padded."""
        return 0

    @property
    def least_dram_words(self) -> int:
        """The part of `dram_words` that no plan avoids: its weights, and the network's inputs and outputs."""
        return self.compulsory[0]

    @property
    def least_dram_bits(self) -> int:
        """The bits of `least_dram_words`."""
        return self.compulsory[1]


@dataclass(frozen=True, repr=False)
class FusedSchedule(Schedule):
    """A network's fused plan. Its `layers` are `FusedLayer`s, the elementwise ones among them.

    The attributes that are not listed are a `Schedule`'s.

    Attributes:
        graph: The network.
        groups: The plan: its groups in the order in which they run. A layer that runs alone is one too.
        buffer: The name of the level that holds what is fused, if any can.
        contents: For each node, the bits of the buffer that each held tensor takes while it runs.
        online_softmax: Whether a loop could be shared across what a softmax normalises over.
        unfused: The same graph with every layer alone. An evaluated plan has none.
    """

    _view = "fusion:FusedScheduleView"

    graph: Graph = field(kw_only=True)
    groups: tuple[FusedGroup, ...] = field(kw_only=True)
    buffer: str | None = field(kw_only=True)
    contents: Table[str, Table[str, int]] = field(kw_only=True)
    online_softmax: bool = field(default=False, kw_only=True)
    unfused: Schedule | None = field(default=None, kw_only=True)
