"""Computes a queue's or cohort's share for fair sharing: the weighted part of the lendable quota that it borrows."""

from typing import NamedTuple

from queueing.model.amounts import split
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage


class Share(NamedTuple):
    weightless: bool
    """A borrower of weight zero exceeds every weighted one."""
    value: float


NO_SHARE = Share(False, 0.0)


def share(usage: Usage, node: QuotaNode) -> Share:
    if node.parent is None:
        return NO_SHARE
    excess: dict[str, int] = {}
    for pair, used in usage.of(node).items():
        if used > (quota := node.subtree_quota.get(pair, used)):
            resource = split(pair)[1]
            excess[resource] = excess.get(resource, 0) + used - quota
    pool = node.parent.pool
    # This uses doubles, in Kueue's order of operations, so that ties fall as they do there.
    ratio = max((float(each) * 1000.0 / float(pool[name]) for name, each in excess.items() if pool[name]), default=0.0)
    if ratio == 0:
        return NO_SHARE
    return Share(False, ratio / node.weight) if node.weight else Share(True, ratio)
