"""Replaces running instances with the newest version, as far as canaries, maxParallel, room and quota allow."""

from queueing.rollouts.decisions import Decisions
from queueing.rollouts.starts import Starts
from queueing.rollouts.state import Slot, Stage
from queueing.rollouts.versions import strategy_of


def replace_some(starts: Starts, name: str, outdated: list[Slot]) -> None:
    """`outdated` holds the pod set's slots on feasible nodes."""
    decisions, situation = starts.decisions, starts.decisions.situation
    rollout, counts, on_trial = situation.rollout, decisions.counts[name], name in decisions.on_trial
    strategy = strategy_of(rollout.specs[rollout.version])
    # What a cancelled rollout left unhealthy goes first, so that the two do not add up.
    usable = _with_room(starts, sorted(outdated, key=lambda each: not each.replacing))
    allowed = strategy.max_parallel - (counts.updated - counts.healthy) if strategy.max_parallel else len(usable)
    usable = _with_quota(starts, usable, all_at_once=not on_trial and allowed >= len(usable))
    counts.desired_total += len(usable)
    if on_trial:
        share = -(-strategy.canary_percent * (len(usable) + counts.canaries) // 100)
        counts.desired_canaries = min(share, strategy.max_parallel)
        allowed = counts.desired_canaries - counts.canaries
    if rollout.stage is Stage.FAILED or not starts.quota:
        return
    replaced = starts.quota.take_together(usable[: max(0, allowed)])
    for slot in replaced:
        starts.room.claim(slot.node, situation.wanted[name])
        decisions.start(slot, replacing=True, canary=on_trial)
    counts.outdated -= len(replaced)
    counts.updated += len(replaced)
    counts.canaries += len(replaced) if on_trial else 0


def _with_room(starts: Starts, outdated: list[Slot]) -> list[Slot]:
    """Returns the slots whose nodes have room for the newest version, each with that version."""
    decisions, situation, usable = starts.decisions, starts.decisions.situation, []
    for slot in map(situation.newest, outdated):
        if reason := situation.prospects.why_no_quota(slot):
            _lacks_quota(decisions, slot, reason)
        elif starts.room.fits(slot.node, situation.wanted[slot.pod_set]):
            usable.append(slot)
        else:
            decisions.await_room(slot)
    return usable


def _with_quota(starts: Starts, slots: list[Slot], all_at_once: bool) -> list[Slot]:
    """Returns the slots that could each have quota, once those before them have been replaced."""
    if not (slots and starts.quota):
        return slots
    usable, refused, reason = starts.quota.affordable(slots, all_at_once)
    for slot in refused:
        _lacks_quota(starts.decisions, slot, reason)
    starts.decisions.awaits_quota |= bool(refused)
    return usable


def _lacks_quota(decisions: Decisions, slot: Slot, reason: str) -> None:
    decisions.kept_back[slot.pod_set, slot.node] = reason
    decisions.counts[slot.pod_set].desired_total += 1
