"""Makes the renames for which there is room and quota, whatever maxParallel is, and puts off the others."""

from queueing.rollouts.decisions import Decisions
from queueing.rollouts.restarts import keep_running
from queueing.rollouts.starts import Starts
from queueing.rollouts.state import POD_SET_IS_GONE, Action, Rename


def rename_some(starts: Starts, renames: list[Rename]) -> None:
    decisions, situation = starts.decisions, starts.decisions.situation
    possible, full = [], set()
    for each in renames:
        if reason := _why_not(decisions, each):
            _put_off(starts, each, reason)
        elif starts.room.fit_instead(each, situation.wanted):
            possible.append(each)
        elif each.is_running or any(map(situation.prospects.why_never, each.new)):
            _put_off(starts, each, None)
        else:  # Where nothing runs, the new instances may wait on a full node, unless that is too small for them.
            possible.append(each)
            full.add(each.node)
    refused = starts.quota.take_renames(possible) if starts.quota and possible else {}
    decisions.awaits_quota |= bool(refused)
    for each in possible:
        if each.node in refused and each.new:
            _put_off(starts, each, refused[each.node])
        else:
            _rename(starts, each, all_fit=each.node not in full)


def _why_not(decisions: Decisions, rename: Rename) -> str | None:
    """Returns why the old pod sets stay, whatever room and quota are free."""
    situation = decisions.situation
    for slot in rename.old:
        if why := situation.older.why_kept(slot) or (situation.why_halted if slot.workload_id or rename.new else None):
            return why
    for slot in rename.new:
        if slot.pod_set in decisions.on_trial:
            return f"pod set {slot.pod_set} has yet to be promoted"
        if why := situation.prospects.why_no_quota(slot):
            return why
    return None


def _put_off(starts: Starts, rename: Rename, reason: str | None) -> None:
    """Keeps the old pod sets running on the node. Without a reason, it is full."""
    decisions = starts.decisions
    for slot in rename.old:
        if slot.workload_id:
            keep_running(decisions, slot, is_current=False)
        else:
            starts.start_older(slot)
        if reason:
            decisions.kept_back[slot.pod_set, slot.node] = reason
    for slot in rename.new:
        decisions.counts[slot.pod_set].outdated += 1
        if reason:
            decisions.counts[slot.pod_set].desired_total += 1
        else:
            decisions.await_room(slot)


def _rename(starts: Starts, rename: Rename, all_fit: bool) -> None:
    """The new instances come first, so that the node is not left empty if only some steps are taken."""
    decisions, room = starts.decisions, starts.room
    for slot in rename.old:
        room.release(slot.node, slot.pod_set)
    for slot in rename.new:
        counts = decisions.counts[slot.pod_set]
        if all_fit:
            room.claim(slot.node, decisions.situation.wanted[slot.pod_set])
            counts.desired_total += 1
        counts.updated += all_fit or starts.count_empty(slot)
        decisions.start(slot, replacing=rename.is_running)
    for slot in rename.old:
        if slot.workload_id:
            decisions.add(Action.STOP, slot, POD_SET_IS_GONE)
