"""Puts the pieces of one node on the devices that a solution of the pool model chose for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from cosa_lattice.allocation.batch.pieces import NodeState, Piece, covers, minus
from cosa_lattice.allocation.formulations.arc_flow import Arc, room_above
from cosa_lattice.allocation.formulations.pool_variables import FlowNetwork, PoolVariables
from cosa_lattice.allocation.formulations.pools import Pool
from cosa_lattice.allocation.formulations.solution import Layout, lay_out
from cosa_lattice.allocation.node.device_state import DeviceChoice, DeviceNeed, Hardware
from cosa_lattice.milp.formulation import Values

Part = tuple[DeviceNeed, int | None]
"""A share, or a slice with its offset."""


def layout_as_solved(model: PoolVariables, pool: Pool, values: Values) -> Layout:
    """Shapes at their placements, and shares and slices along their flows. The rest go wherever they fit."""
    [(state, _)] = pool.states()
    node = _Node(state, model.pieces_in(pool, values))
    for need, choices in model.placed[pool].items():
        for choice in (choice for choice, q in choices.items() if values.get(q.name, 0) > 0.5):
            node.put(need, choice)
    if network := model.network_of.get(pool):
        untouched = [device for device in range(len(state.devices)) if device not in network.held_devices]
        for number, held in network.held_devices.items():
            parts = [*(((need, None), b) for need, b in held.shares.items()), *held.slices.items()]
            for (need, offset), b in parts:
                for _ in range(round(values.get(b.name, 0))):
                    node.put(need, DeviceChoice((number,), offset))
        untouched += [
            device for device in network.held_devices if node.state.devices[device] == pool.hardware.unit
        ]
        rooms = [state.devices[device] for device in untouched]
        for room, loads in _device_loads(network, pool.hardware, rooms, values):
            device = next((each for each in untouched if node.state.devices[each] == room), None)
            if device is not None and loads:
                untouched.remove(device)
                for need, offset in loads:
                    node.put(need, DeviceChoice((device,), offset))
    return [*node.layout, *lay_out(node.state, node.waiting)]


class _Node:
    """A node that is being filled with the pieces that are `waiting`."""

    def __init__(self, state: NodeState, waiting: list[Piece]) -> None:
        self.state, self.waiting = state, waiting
        self.layout: list[tuple[Piece, DeviceChoice]] = []

    def put(self, need: DeviceNeed, choice: DeviceChoice) -> None:
        """Gives the choice to a piece with this need, if one is waiting and it fits in exact arithmetic."""
        node_type, devices, resources = self.state
        hardware = node_type.hardware
        piece = next((piece for piece in self.waiting if piece.need is need), None)
        if piece and hardware.allows(devices, need, choice) and covers(resources, piece.resources):
            self.waiting.remove(piece)
            self.layout.append((piece, choice))
            self.state = NodeState(
                node_type, hardware.after(devices, need, choice), minus(resources, piece.resources)
            )


def _device_loads(
    network: FlowNetwork, hardware: Hardware, rooms: Sequence[int], values: Values
) -> Iterator[tuple[int, list[Part]]]:
    """The room of a device and the parts on it: from its own variables, or from one path of the flow."""
    for device in network.devices:
        shares = Counter({need: round(values.get(b.name, 0)) for need, b in device.shares.items()})
        yield device.room, [(need, None) for need in shares.elements()]
    flows = Counter({arc: round(values.get(flow.name, 0)) for arc, flow in network.flows.items()})
    arcs = list(flows.elements())
    for room in filter(None, rooms):
        # Where shares are counted directly, the only positive room of the flow is a whole device.
        if room < 0 or room == hardware.unit or not network.devices:
            yield room, list(_path(arcs, hardware, room, network.whole))


def _path(arcs: list[Arc], hardware: Hardware, room: int, whole: int) -> Iterator[Part]:
    """Takes out of `arcs` one path that starts from a device's room."""
    at = whole if room == hardware.unit else room
    while arc := next((arc for arc in arcs if arc[0] == at), None):
        arcs.remove(arc)
        _, head, need = arc
        offsets = (
            offset for offset, after in hardware.positions(room, need) if room_above(after, offset) == head
        )
        yield need, next(offsets) if need.profile else None
        at = room = head
