"""Decides which instances stop without a replacement, and where an older version runs that the newest leaves out."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from queueing.placement.feasibility import Unfit
from queueing.rollouts.decisions import Decisions
from queueing.rollouts.renames import Renames
from queueing.rollouts.restarts import keep_running
from queueing.rollouts.situation import Situation
from queueing.rollouts.state import POD_SET_IS_GONE, Action, Phase, Slot

_AGENT_IS_GONE = "its node no longer has an agent for its namespace"
_WHY_STOPPED = {
    Unfit.NOT_SELECTED: "its node no longer matches",
    Unfit.NOT_READY: "its node is not ready",
    Unfit.CORDONED: "its node is cordoned",
    Unfit.TAINTED: "its node has a taint that it does not tolerate",
    Unfit.UNRELIABLE: "its node is below its minAvailability",
    Unfit.MAINTENANCE: "its node is closed for maintenance",
}


def keep_or_stop(decisions: Decisions, slots: Iterable[Slot], renames: Renames) -> None:
    """The slots that it keeps go to `Situation.slots`, and those of renamed pod sets to `renames` as well."""
    situation, older = decisions.situation, decisions.situation.older
    for slot in slots:
        if slot.workload_id is None and _is_spent(situation, slot):
            decisions.add(Action.FORGET, slot)
        elif slot.workload_id is None or (why := _why_stop(situation, slot)) is None:
            situation.slots[slot.pod_set][slot.node] = slot
        elif _has_lost_agent(situation, slot) or not older.could_stay(slot, slot.workload_id in situation.holding):
            decisions.add(Action.STOP, slot, why)
        elif older.successors(slot):
            situation.slots[slot.pod_set][slot.node] = slot
            renames.add(slot)
        elif reason := older.why_kept(slot) or situation.why_halted:
            _keep_back(decisions, keep_running(decisions, slot, is_current=False), reason)
        else:
            decisions.add(Action.STOP, slot, why)


def fill_left_out_nodes(decisions: Decisions, renames: Renames) -> None:
    """Starts the last good version on the nodes where it would be kept back."""
    situation = decisions.situation
    for slot in _empty_for_last_good(decisions):
        is_left_out = situation.fitness.get(slot.pod_set, {}).get(slot.node, Unfit.NOT_SELECTED) is not None
        if situation.older.successors(slot):
            renames.add(slot)
        elif is_left_out and (reason := situation.older.why_kept(slot)):
            decisions.start(slot, replacing=False)
            _keep_back(decisions, slot, reason)


def keep_while_blocked(decisions: Decisions, slots: Iterable[Slot]) -> None:
    """Plans for a version that no queue admits. Older versions that have a queue are still kept running."""
    situation = decisions.situation
    for slot in slots:
        if slot.workload_id and _has_lost_agent(situation, slot):
            decisions.add(Action.STOP, slot, _AGENT_IS_GONE)  # The last agent may be what the queue now lacks.
            continue
        if slot.workload_id is None and _is_spent(situation, slot):
            decisions.add(Action.FORGET, slot)
            continue
        situation.slots[slot.pod_set][slot.node] = slot
        if slot.workload_id and situation.older.may_start(slot):
            keep_running(decisions, slot, is_current=False)
        if slot.workload_id and (counts := decisions.counts.get(slot.pod_set)):
            is_current = situation.is_current(slot)
            counts.desired_total += 1
            counts.updated += is_current
            counts.outdated += not is_current
            counts.healthy += is_current and situation.phase(slot) is Phase.HEALTHY
    for slot in _empty_for_last_good(decisions):
        decisions.start(slot, replacing=False)


def _keep_back(decisions: Decisions, slot: Slot, reason: str) -> None:
    decisions.situation.slots[slot.pod_set][slot.node] = slot
    decisions.kept_back[slot.pod_set, slot.node] = reason
    if counts := decisions.counts.get(slot.pod_set):
        counts.desired_total += 1
        counts.outdated += 1


def _empty_for_last_good(decisions: Decisions) -> Iterator[Slot]:
    """Yields the slots without an instance in which the last good version may start, each with that version."""
    slots = decisions.situation.slots

    def filled(name: str) -> set[str]:
        return {node for node, slot in slots[name].items() if slot.workload_id}

    for name, node, version in decisions.situation.older.last_good_places(filled):
        if not ((step := decisions.steps.get((name, node))) and step.action is Action.STOP):
            yield replace(slots[name].get(node) or Slot(node=node, pod_set=name, version=0), version=version)


def _is_spent(situation: Situation, empty: Slot) -> bool:
    """An ended instance stays even if its pod set has gone, since that is what a revert may do."""
    keeps = empty.ended_id in situation.phases and empty.node in situation.catalog.fleet.machines
    return not situation.is_leaving(empty) and (situation.rollout.deleted or not keeps)


def _has_lost_agent(situation: Situation, slot: Slot) -> bool:
    return slot.on_agent and not situation.prospects.agent_runs(slot)


def _why_stop(situation: Situation, slot: Slot) -> str | None:
    if slot.pod_set not in situation.wanted:
        return "its SystemWorkload was deleted" if situation.rollout.deleted else POD_SET_IS_GONE
    if _has_lost_agent(situation, slot):
        return _AGENT_IS_GONE
    if slot.node not in (fitness := situation.fitness[slot.pod_set]):
        return _WHY_STOPPED[Unfit.NOT_SELECTED]
    if (unfit := fitness[slot.node]) is None:
        return None
    if slot.workload_id not in situation.holding:
        return _WHY_STOPPED[unfit]
    # Whether a running instance may stay on a failing or closing node is for the rules of those to say.
    needs_the_same = situation.older.needs_the_same(slot)
    is_left_to_timers = unfit in (Unfit.NOT_READY, Unfit.MAINTENANCE)
    stays = is_left_to_timers or (situation.is_current(slot) and (unfit is Unfit.CORDONED or needs_the_same))
    return None if stays else _WHY_STOPPED[unfit]
