"""Picks the one blocker that says most about when a workload will start."""

from enum import IntEnum

from queueing.scheduling.explain.blockers import Blocker

_PASSING = ("WaitingForCheck", "WaitingForVictims", "Reservation")
_RULE_OUT_A_FLAVOR = frozenset(
    {
        "NeverFits",
        "UntoleratedTaint",
        "NodeSelectorMismatch",
        "NodeAffinityMismatch",
        "Pinned",
        "Rejected",
        "NoTimeLimit",
        "NoTopology",
        "TopologyLevelNotFound",
        "BelowMinAvailability",
        "NotProvisionable",
        "NoBridge",
    }
)


class Precedence(IntEnum):
    """The lowest says most. The view `pending_reasons` has these numbers too, and 3 for what is not explained."""

    PASSING = 0
    GENERAL = 1
    HOPEFUL = 2
    LASTING = 4
    NOTHING = 5


def leading(blockers: list[Blocker], hopeless: bool) -> tuple[Precedence, Blocker]:
    if not blockers:
        return Precedence.NOTHING, Blocker(
            "NextPass", "Nothing stands in its way; it waits for its turn in the next pass."
        )
    if hopeless:
        return Precedence.LASTING, blockers[0]
    if passing := [each for each in blockers if each.reason in _PASSING]:
        return Precedence.PASSING, passing[0]
    if general := [each for each in blockers if each.flavor is None and each.variant is None]:
        return Precedence.GENERAL, general[0]
    # A flavor that it cannot use says least about when it will start.
    lasting = [each for each in blockers if each.reason in _RULE_OUT_A_FLAVOR or each.exceeds_every_node]
    closed = {(each.pod_set, each.flavor) for each in lasting}
    if hopeful := [each for each in blockers if (each.pod_set, each.flavor) not in closed]:
        return Precedence.HOPEFUL, hopeful[0]
    return Precedence.LASTING, lasting[0]
