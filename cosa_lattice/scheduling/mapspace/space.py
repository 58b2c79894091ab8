"""The mappings open to one layer: an accelerator's constraints, resolved against that layer's names."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping as Table
from collections.abc import Sequence
from functools import cached_property
from itertools import product

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.binding import bypasses, constraints_on, keeps_set_by
from cosa_lattice.scheduling.data.constraints import (
    CapacityShare,
    Constraint,
    Factor,
    JointFactor,
    LoopKind,
    LoopOrder,
    MinUtilisation,
    Split,
    UtilisationRange,
    dimensions_named,
)
from cosa_lattice.scheduling.data.member import ALONE, Member
from cosa_lattice.scheduling.data.widths import Widths, exact
from cosa_lattice.scheduling.data.workload import Axis, Tensor, Workload
from cosa_lattice.scheduling.mapspace.divisors import divisors, prime_factors
from cosa_lattice.scheduling.mapspace.unrolling import MostUnrolled, most_unrolled

KINDS: tuple[LoopKind, ...] = ("temporal", "spatial")
Slot = tuple[int, LoopKind]
"""A place for loops: a level's index, and whether in time or in space."""


class Mapspace:
    """The mappings of one layer on one accelerator that obey its constraints.

    `sizes` lists what each dimension may be padded to. `dimensions` leaves out those of size 1. Levels go by
    their index, from 0 for the outermost. `rules` and `widths` stand in for those that the accelerator gives
    the layer; rules are in the layer's own names. `member` says how it runs in a fused group.
    """

    def __init__(
        self,
        accelerator: Accelerator,
        workload: Workload,
        sizes: Table[str, tuple[int, ...]] | None = None,
        rules: Sequence[Constraint] | None = None,
        widths: Widths | None = None,
        member: Member = ALONE,
    ) -> None:
        self.member = member
        self.accelerator = accelerator
        self.workload = workload
        self.sizes = {name: (size,) for name, size in workload.sizes.items()} | dict(sizes or {})
        self.dimensions = tuple(name for name, choices in self.sizes.items() if max(choices) > 1)
        self.depth = len(accelerator.levels)
        self.slots: list[Slot] = list(product(range(self.depth), KINDS))
        self.rules = constraints_on(accelerator, workload) if rules is None else tuple(rules)
        self.widths = widths or Widths.of(accelerator, workload)
        self.waived = tuple(rule for rule in self.rules if self._exceeds_layer(rule))
        self.constraints = tuple(rule for rule in self.rules if not self._exceeds_layer(rule))
        self.joint_factors = [rule for rule in self.constraints if isinstance(rule, JointFactor)]
        self._homes: dict[str, int] = {}
        self._ranges: dict[tuple[str, int, LoopKind], tuple[int, int]] = {}
        self._keeps: dict[tuple[str, int], set[bool]] = {}
        self._extents: dict[str, list[int]] = {}
        self._resolve_keeps()
        self._resolve_factors()

    def under(self, rules: Sequence[Constraint], widths: Widths | None = None) -> Mapspace:
        """The mapspace of the same layer and hardware under other constraints, and perhaps other widths."""
        return Mapspace(
            self.accelerator, self.workload, self.sizes, rules, widths or self.widths, self.member
        )

    def _exceeds_layer(self, rule: Constraint) -> bool:
        """As in Timeloop, a fixed factor does not bind a layer whose dimension is smaller."""
        if not isinstance(rule, Factor) or rule.size is None or rule.relation == "<=":
            return False
        return rule.size > math.prod(self.workload.sizes.get(name, 1) for name in rule.dimensions)

    def _resolve_factors(self) -> None:
        # No level further out could add up the parts of a sum that are at different copies of its home.
        for name, index in product(self.workload.summed, range(self.home(self.workload.output))):
            self._ranges[name, index, "spatial"] = 1, 1
        for rule in (rule for rule in self.constraints if isinstance(rule, Factor)):
            for name in (name for name in rule.dimensions if name in self.sizes):
                key = (name, self.accelerator.index(rule.level), rule.kind)
                low, high = self.factor_range(*key)
                size = rule.size or self.workload.sizes[name]
                low = low if rule.relation == "<=" or isinstance(rule, JointFactor) else max(low, size)
                high = high if rule.relation == ">=" else min(high, size)
                self._ranges[key] = low, high

    def _resolve_keeps(self) -> None:
        levels, passed = self.accelerator.levels, bypasses(self.constraints, self.workload)
        for tensor in self.workload.tensors:
            holds_a_word = [
                (room := self.room(index)) is None
                or room >= self.bits(tensor, index)
                or not self.takes_room(tensor, index)
                for index in range(self.depth)
            ]
            home = 0
            if (levels[0].name, tensor.name) in passed:
                inner = (i for i, level in enumerate(levels) if (level.name, tensor.name) not in passed)
                home = next((index for index in inner if holds_a_word[index]), 0)
            self._homes[tensor.name] = home
            for index, may_hold in enumerate(holds_a_word):
                choices = {True} if may_hold else set()
                self._keeps[tensor.name, index] = choices if index == home else choices | {False}
        for rule in self.constraints:
            for tensor, kept in keeps_set_by(rule, self.workload):
                assert rule.level is not None
                self._keeps[tensor.name, self.accelerator.index(rule.level)] &= {kept}

    def home(self, tensor: Tensor) -> int:
        """The level at which an input starts or the output ends: the outermost that it need not bypass."""
        return self._homes[tensor.name]

    def limits_loop(self, dimension: str, index: int) -> bool:
        """Whether constraints leave a level's temporal loop over a dimension less than every size."""
        joint = (rule for rule in self.joint_factors if rule.level == self.accelerator.levels[index].name)
        any_size = (1, max(self.sizes[dimension]))
        return self.factor_range(dimension, index, "temporal") != any_size or dimension in dimensions_named(
            joint
        )

    def factor_range(self, dimension: str, index: int, kind: LoopKind) -> tuple[int, int]:
        """The least and the greatest size of one loop. The least is the greater where constraints clash."""
        largest = max(self.sizes[dimension])
        if kind == "spatial":
            largest = min(largest, self.fanout(index))
        return self._ranges.get((dimension, index, kind), (1, largest))

    def loop_sizes(self, dimension: str, index: int, kind: LoopKind) -> list[int]:
        """The sizes that one loop can have, in rising order."""
        low, high = self.factor_range(dimension, index, kind)
        high = min(high, self.largest_extent(dimension, index))
        return [size for size in self.extents(dimension) if low <= size <= high]

    def slots_from(self, index: int) -> list[Slot]:
        """The loops that a level's tile covers: its own, and those beneath."""
        return [slot for slot in self.slots if slot[0] >= index]

    @property
    def most_macs(self) -> int:
        """The layer's multiply-accumulates at its largest padding."""
        return math.prod(max(sizes) for sizes in self.sizes.values())

    def most_words(self, tensor: Tensor) -> int:
        """The size of a whole tensor at the layer's largest padding."""
        return tensor.words({name: max(sizes) for name, sizes in self.sizes.items()})

    def may_keep(self, tensor: Tensor, index: int) -> bool:
        """Whether a level keeps the tensor in some mapping. Its home keeps it in all."""
        return index == self.home(tensor) or True in self.keep_choices(tensor, index)

    def keep_choices(self, tensor: Tensor, index: int) -> set[bool]:
        """What a level may do with a tensor: True to keep it, and False to be bypassed."""
        return self._keeps[tensor.name, index]

    def bits(self, tensor: Tensor, index: int) -> float:
        """The width of one element of a tensor at a level. The output's is that of a finished result."""
        return self.widths.element[tensor.name][index]

    def fanout(self, index: int) -> int:
        """The number of copies beneath one instance of a level."""
        return math.prod(self.accelerator.levels[index].fanout)

    def share(self, tensor: Tensor, index: int) -> float | None:
        """The fraction of a level that the user gave to a tensor."""
        return self._shares.get((tensor.name, index))

    @cached_property
    def _shares(self) -> dict[tuple[str, int], float]:
        shares: dict[tuple[str, int], float] = {}
        for rule in (rule for rule in self.constraints if isinstance(rule, CapacityShare)):
            for tensor in self.workload.tensors_called(rule.tensor):
                key = tensor.name, self.accelerator.index(rule.level)
                shares[key] = min(shares.get(key, 1.0), rule.fraction)
        return shares

    def tile_limit(self, tensor: Tensor, index: int, *, unfinished: bool = False) -> int | None:
        """The most words that one tile of the tensor can have at a level, or one of unfinished sums."""
        usable, room = self.accelerator.levels[index].usable_bits, self.room(index)
        if room is None or not self.takes_room(tensor, index):
            return None
        bits = self.widths.unfinished[index] if unfinished else self.bits(tensor, index)
        share = self.share(tensor, index)
        return (min(room, int(usable * share + 1e-9)) if usable and share else room) // exact(bits)

    def room(self, index: int) -> int | None:
        """The bits that the layer's tiles may take of a level, or `None` if there is no limit."""
        if index == self.member.buffer:
            return self.member.room_bits
        return self.accelerator.levels[index].usable_bits

    def takes_room(self, tensor: Tensor, index: int) -> bool:
        """Whether a tile that a level keeps counts against `room`, and is not a fused group's to hold."""
        return index != self.member.buffer or tensor.name not in self.member.reserved

    def orders(self, index: int) -> list[tuple[str, ...]]:
        """The runs of innermost loops that are prescribed for a level."""
        rules = [rule for rule in self._at(index) if isinstance(rule, LoopOrder)]
        return [tuple(name for name in rule.innermost if name in self.dimensions) for rule in rules]

    def splits(self, index: int) -> list[Split]:
        """The constraints on the X and Y of a level's mesh."""
        return [rule for rule in self._at(index) if isinstance(rule, Split)]

    def _at(self, index: int) -> list[Constraint]:
        return self._by_level[index]

    @cached_property
    def _by_level(self) -> list[list[Constraint]]:
        levels = self.accelerator.levels
        return [[rule for rule in self.constraints if rule.level == level.name] for level in levels]

    def may_span(self, index: int) -> bool:
        """Whether one dimension may lie along both axes of the mesh beneath a level."""
        if self.splits(index):
            return False
        least = [self.factor_range(name, index, "spatial")[0] for name in self.dimensions]
        joint = (
            rule
            for rule in self.joint_factors
            if (rule.level, rule.kind) == (self.accelerator.levels[index].name, "spatial")
        )
        least += [rule.size or 1 for rule in joint if rule.relation != "<="]
        # Timeloop's one axis for each dimension gives way where it could only idle or break a constraint.
        alone = len(self.dimensions) == 1
        forced = any(low > max(self.accelerator.levels[index].fanout) for low in least)
        return self.accelerator.span_mesh or alone or forced

    @cached_property
    def constrained_dimensions(self) -> set[str]:
        """The dimensions that some constraint names."""
        return set(dimensions_named(self.rules))

    @cached_property
    def least_macs_in_use(self) -> int:
        """The fewest MACs that a mapping may use."""
        rules = [rule for rule in self.constraints if isinstance(rule, MinUtilisation)]
        return max([1, *(rule.least_of(self.accelerator.mac_count) for rule in rules)])

    @cached_property
    def most_macs_in_use(self) -> int:
        """The most MACs that a mapping may use."""
        limits = (rule.most_macs for rule in self.constraints if isinstance(rule, UtilisationRange))
        return min([self.accelerator.mac_count, *limits])

    def axes(self, tensor: Tensor) -> list[Axis]:
        """The tensor's axes without the dimensions of size 1."""
        axes = [tuple(term for term in axis if term[0] in self.dimensions) for axis in tensor.axes]
        return [axis for axis in axes if axis]

    def extents(self, dimension: str) -> list[int]:
        """Every size that some of a dimension's loops can cover."""
        if dimension not in self._extents:
            self._extents[dimension] = sorted(
                {part for size in self.sizes[dimension] for part in divisors(size)}
            )
        return self._extents[dimension]

    def divides(self, extent: int, dimension: str) -> bool:
        """Whether an extent divides some size of the dimension."""
        return any(size % extent == 0 for size in self.sizes[dimension])

    def primes(self, dimension: str) -> Counter[int]:
        """Each prime of the dimension, with the most times that it can occur."""
        most: Counter[int] = Counter()
        for size in self.sizes[dimension]:
            most |= Counter(prime_factors(size))
        return most

    def largest_extent(self, dimension: str, index: int) -> int:
        """How much of a dimension the loops at a level and below can cover, given the tiles that must fit."""
        limit = max(self.sizes[dimension])
        for tensor in self.workload.tensors:
            for stride in [dict(axis)[dimension] for axis in tensor.axes if dimension in dict(axis)]:
                for above in range(index + 1):
                    words = self.tile_limit(tensor, above)
                    if words is not None and self.keep_choices(tensor, above) == {True}:
                        limit = min(limit, 1 + (words - 1) // stride)
        return max((extent for extent in self.extents(dimension) if extent <= limit), default=1)

    def most_unrolled(self, index: int) -> int:
        """A number of copies in use beneath one instance of a level that no mapping passes."""
        return self._most_unrolled.beneath[index]

    @property
    def most_instances(self) -> list[int]:
        """For each level, and then for the MACs, a number of instances in use that no mapping passes."""
        return self._most_unrolled.instances

    @cached_property
    def _most_unrolled(self) -> MostUnrolled:
        primes = {name: [*self.primes(name).elements()] for name in self.dimensions}
        free = [
            [
                prime
                for name in primes
                if self.factor_range(name, i, "spatial")[1] > 1
                for prime in primes[name]
            ]
            for i in range(self.depth)
        ]
        whole = math.prod(map(math.prod, primes.values()))
        meshes = [level.fanout for level in self.accelerator.levels]
        return most_unrolled(meshes, free, whole, self.most_macs_in_use)
