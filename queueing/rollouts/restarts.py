"""Keeps an instance going: notes its health, updates it in place, and starts it again some time after it has ended."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from queueing.rollouts.decisions import Decisions
from queueing.rollouts.state import Action, Phase, Slot

LONGEST_BACK_OFF_SECONDS = 300
BACK_OFF_RESETS_AFTER = timedelta(minutes=10)


def keep_running(decisions: Decisions, slot: Slot, *, is_current: bool) -> Slot:
    """It keeps its own version, unless the newest differs only in what can change in place. Returns the new slot."""
    situation = decisions.situation
    rollout, phase, action, before = situation.rollout, situation.phase(slot), Action.NOTE, slot
    if not slot.on_agent and situation.prospects.agent_runs(slot):
        successor = replace(situation.newest(slot) if is_current else slot, on_agent=True)
        if situation.older.may_start(successor):
            decisions.add(Action.START, successor, "the node's agent takes it over")
            situation.note_ended(slot)
            return successor
    if slot.canary and rollout.promoted:
        slot = replace(slot, canary=False)
    if not slot.proven and phase is Phase.HEALTHY:
        slot = replace(slot, proven=True, replacing=False)
        decisions.progressed |= is_current
    if is_current and slot.version != rollout.version:
        slot, action = situation.newest(slot), Action.REVISE
    if phase is Phase.ENDED:
        slot = slot if slot.restart_at else _back_off(slot, situation.now)
        assert slot.restart_at is not None
        if slot.restart_at <= situation.now:
            action = Action.START
        else:
            decisions.restart_at = min(decisions.restart_at or slot.restart_at, slot.restart_at)
    elif slot.restart_at:
        slot = replace(slot, restart_at=None)
    elif phase is Phase.HELD and action is Action.NOTE and not situation.is_leaving(slot):
        action = Action.LET_IN
    if slot is not before or action is not Action.NOTE:
        decisions.add(action, slot, "it is started again")
    return slot


def _back_off(slot: Slot, now: datetime) -> Slot:
    failures = 0 if slot.started_at and now - slot.started_at > BACK_OFF_RESETS_AFTER else slot.failures
    seconds = min(2 ** min(failures, 16), LONGEST_BACK_OFF_SECONDS)
    return replace(slot, failures=failures + 1, restart_at=now + timedelta(seconds=seconds))
