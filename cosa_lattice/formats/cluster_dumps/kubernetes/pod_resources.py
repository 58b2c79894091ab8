"""What the scheduler reserves for a pod."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction

from cosa_lattice.formats.cluster_dumps.kubernetes.values import Amounts, Tree, amounts, under


def own_requests(container: Tree) -> Amounts:
    """What a container, or a whole pod, asks for. A limit stands in for a missing request."""
    resources = under(container, "resources")
    return amounts(under(resources, "limits")) | amounts(under(resources, "requests"))


def effective_requests(sizes: Tree) -> Amounts:
    """The larger of a pod's start-up and running phases, plus its overhead. `sizes` is `Pod.sizes`."""
    infeasible = "infeasible" in sizes
    lasting: Amounts = {}
    phases = []
    for container in sizes.get("initContainers", ()):
        if "sidecar" in container:
            lasting = added(lasting, _during_resize(own_requests(container), container, infeasible))
            phases.append(lasting)
        else:
            phases.append(added(lasting, own_requests(container)))
    for container in sizes.get("containers", ()):
        lasting = added(lasting, _during_resize(own_requests(container), container, infeasible))
    of_pod = amounts(under(sizes, "resources", "requests"))
    held = _during_resize(of_pod, sizes, infeasible)
    total = amounts(under(sizes, "resources", "limits")) | _largest([lasting, *phases])
    total |= {name: held.get(name, asked) for name, asked in of_pod.items()}
    total = added(total, amounts(under(sizes, "overhead")))
    # The scheduler counts processors in thousandths, and all else whole.
    return {
        name: Fraction(math.ceil(each * 1000), 1000) if name == "cpu" else math.ceil(each)
        for name, each in total.items()
        if each
    }


def added(first: Amounts, second: Amounts) -> Amounts:
    """The sum of two sets of amounts."""
    return first | {name: first.get(name, 0) + each for name, each in second.items()}


def _during_resize(asked: Amounts, holder: Tree, infeasible: bool) -> Amounts:
    """Until a resize is carried out, the larger size is held. One that cannot be carried out is ignored."""
    held = _largest(map(amounts, holder.get("held", ())))
    return asked | held if infeasible else _largest([asked, held])


def _largest(several: Iterable[Amounts]) -> Amounts:
    largest: Amounts = {}
    for each in several:
        largest |= {name: max(size, largest.get(name, 0)) for name, size in each.items()}
    return largest


def is_best_effort(sizes: Tree) -> bool:
    """Whether nothing in a pod asks for processors or memory, or limits them."""
    holders = sizes, *sizes.get("containers", ()), *sizes.get("initContainers", ())
    stated = (amounts(under(each, "resources", key)) for each in holders for key in ("requests", "limits"))
    return not any(each.get("cpu") or each.get("memory") for each in stated)
