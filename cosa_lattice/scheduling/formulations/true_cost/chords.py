"""The two parts of the cost model that tangents cannot bound, each refined where mappings turn up."""

from __future__ import annotations

from bisect import bisect, insort
from itertools import pairwise

from cosa_lattice.scheduling.formulations.common.builder import Builder, Linear, log


class WholeNumber:
    """The logarithm of a count that is rounded up. It is continuous but for the gaps opened in it."""

    def __init__(
        self, builder: Builder, family: str, index: tuple[str, ...], low: float, high: float
    ) -> None:
        self._builder, self._family, self._index = builder, family, index
        self._low, self._high = low, high
        self._steps: set[int] = set()
        self.log_value = builder.variable(f"log_{family}", *index, low=log(low), high=log(high))

    def round_up_to(self, count: int) -> bool:
        """Rules out the values between `count - 1` and `count`. Returns whether that is new."""
        if count in self._steps or not self._low + 1 <= count <= self._high:
            return False
        self._steps.add(count)
        builder, family, index = self._builder, f"whole_{self._family}", (*self._index, count)
        reached, below = builder.binary(family, *index), log(count - 1)
        builder.at_most(self.log_value, below + (log(self._high) - below) * reached, family, *index, "below")
        builder.at_least(
            self.log_value, log(self._low) + log(count / self._low) * reached, family, *index, "above"
        )
        return True


class Revisits:
    """Of `visits` to each output word, all but the first: a fraction `1 - 1/visits`.

    Its logarithm is concave in that of `visits`, so chords bound it from below, with a binary at each joint.
    `on` is 0 where there is one visit only, or fewer than `least`.
    """

    def __init__(
        self,
        builder: Builder,
        index: tuple[str, ...],
        log_visits: Linear,
        kept: Linear,
        least: float,
        most: float,
    ) -> None:
        self._builder, self._index, self._log_visits = builder, index, log_visits
        self._joints = [least, max(most, 2 * least)]
        self.on = builder.binary("revisited", *index)
        self.log_fraction = builder.variable("log_revisits", *index, low=_log_fraction(least), high=0)
        self._reached = {self._joints[0]: 1, self._joints[-1]: 0}
        single = 0 if least == 2 else log(least)
        builder.at_most(
            log_visits, single + log(self._joints[-1]) * (self.on + 1 - kept), "first_visit", *index
        )
        builder.at_most(self.on, kept, "first_visit", *index, "kept")
        self._chord(*self._joints)

    def join_at(self, visits: float, error: float) -> bool:
        """Makes the chords exact at `visits`, unless they miss it by no more than `error`."""
        if not self._joints[0] < visits < self._joints[-1]:
            return False
        place = bisect(self._joints, visits)
        left, right = self._joints[place - 1 : place + 1]
        if _log_fraction(visits) - _chord_value(left, right, log(visits)) <= error:
            return False
        insort(self._joints, visits)
        self._reached[visits] = reached = self._builder.binary("visits_reach", *self._index)
        rest = log(self._joints[-1] / visits)
        self._builder.at_most(self._log_visits, log(visits) + rest * reached, "visits_reach", *self._index)
        self._builder.at_most(reached, self._reached[left], "visits_rise", *self._index)
        self._builder.at_least(reached, self._reached[right], "visits_rise", *self._index)
        for ends in pairwise([left, visits, right]):
            self._chord(*ends)
        return True

    def _chord(self, left: float, right: float) -> None:
        least, most = self._joints[0], self._joints[-1]
        before = _log_fraction(left) - _log_fraction(least)
        beyond = _chord_value(left, right, log(most)) - _log_fraction(most)
        slack = before * (1 - self._reached[left]) + beyond * self._reached[right]
        chord = _chord_value(left, right, self._log_visits)
        self._builder.at_least(self.log_fraction, chord - slack, "revisit_chord", *self._index)


def _log_fraction(visits: float) -> float:
    return log(1 - 1 / visits)


def _chord_value(left: float, right: float, log_visits: Linear) -> Linear:
    slope = (_log_fraction(right) - _log_fraction(left)) / log(right / left)
    return _log_fraction(left) + slope * (log_visits - log(left))
