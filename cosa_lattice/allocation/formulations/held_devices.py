"""The rows for devices on which a share or a slice of running work may stay, in the model of single nodes."""

from __future__ import annotations

import itertools

from cosa_lattice.allocation.formulations.pool_variables import PER_MILLE, PoolVariables
from cosa_lattice.milp.formulation import Rows, weighted_sum


def parts_fit_held_devices(model: PoolVariables) -> Rows:
    """A device's shares fit its room, its slices neither overlap nor exclude each other, and it has one use.

        sum over t of part[t] * b[p, e, t]  <=  room[p, e] * shared[p, e]    for each pool p and held device e
        sum over t of covers[t, m] * b[p, e, t]  <=  sliced[p, e]    for each pool p, held device e and slot m
        shared[p, e] + sliced[p, e] + sum over l of uses[l, e] * q[p, l]  <=  1
            for each pool p and held device e

    Source: docs/allocation-formulation.md, "Moves and evictions".
    """
    unit = model.batch.unit
    for p, network in enumerate(model.networks):
        pool, mig = network.pools[0], network.pools[0].hardware.mig
        for e, device in network.held_devices.items():
            shared, sliced = (1 if each is None else each for each in (device.shared, device.sliced))
            if device.shares:
                load = weighted_sum((b, need.units / unit * PER_MILLE) for need, b in device.shares.items())
                yield (p, e, "shares"), load <= device.room / unit * PER_MILLE * shared
            profiles = {
                key: each for key in device.slices if mig and (each := mig.profile(str(key[0].profile)))
            }
            for m in range(mig.slots if mig and profiles else 0):
                if covering := [key for key, profile in profiles.items() if profile.mask(key[1]) >> m & 1]:
                    yield (p, e, m), weighted_sum((device.slices[key], 1) for key in covering) <= sliced
            for number, (one, other) in enumerate(itertools.permutations(profiles, 2)):
                if mig and mig.excluded[profiles[one].name] >> mig.profiles.index(profiles[other]) & 1:
                    yield (p, e, "excludes", number), device.slices[one] + device.slices[other] <= 1
            placed = (
                q for own in model.placed[pool].values() for choice, q in own.items() if e in choice.devices
            )
            if device.uses:
                yield (p, e, "use"), weighted_sum((each, 1) for each in (*device.uses, *placed)) <= 1
