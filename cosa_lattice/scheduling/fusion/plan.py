"""A fused plan: groups of layers, their shared loops, and the tensors that they hold on chip."""

from __future__ import annotations

from dataclasses import dataclass

from cosa_lattice.scheduling.data.mapping import Mapping


@dataclass(frozen=True)
class SharedLoop:
    """A loop around all the layers of a group.

    Attributes:
        dimensions: The dimension that it runs over in each of those layers, in their order.
        trips: Its number of steps. Under windows with no padding, a layer with fewer rows sits some out.
    """

    dimensions: tuple[str, ...]
    trips: int


@dataclass(frozen=True)
class HeldTensor:
    """A tensor, or one step's part of it, that is in the buffer while a group runs.

    Attributes:
        tensor: The name of the layer that writes it or of the network's input, or else `layer.tensor`.
        depth: How many of the group's own loops it is under.
        loaded: Whether it comes from the outermost level. If not, the group writes it, or the one before
            holds it too.
        sliding: Whether it is loaded row by row under the group's next loop, and only the rows that are
            still needed stay.
    """

    tensor: str
    depth: int = 0
    loaded: bool = False
    sliding: bool = False


@dataclass(frozen=True)
class FusedGroup:
    """Consecutive layers that run under shared loops, or one layer.

    Attributes:
        layers: The names of its nodes in the graph, in order.
        loops: Its shared loops, outermost first. One layer has none.
        holds: The tensors that it has in the buffer, beside those of the groups around it.
        groups: What runs in each step of its loops, in order.
        mapping: For one layer that multiplies, the mapping of one step's tile.
    """

    layers: tuple[str, ...]
    loops: tuple[SharedLoop, ...] = ()
    holds: tuple[HeldTensor, ...] = ()
    groups: tuple[FusedGroup, ...] = ()
    mapping: Mapping | None = None
