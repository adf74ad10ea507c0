"""Decides what a rollout does on each node, and counts how far its newest version has come.

It decides from the present state alone, never from what has just happened, so planning again starts nothing more.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from queueing.rollouts import stops
from queueing.rollouts.decisions import Decisions
from queueing.rollouts.nodes import LoadsOn
from queueing.rollouts.rename_steps import rename_some
from queueing.rollouts.renames import Renames
from queueing.rollouts.replacements import replace_some
from queueing.rollouts.restarts import keep_running
from queueing.rollouts.situation import Situation
from queueing.rollouts.starts import Holdings, Starts
from queueing.rollouts.state import Phase, Rename, Slot, Stage


def decide(situation: Situation, slots: Sequence[Slot], loads_on: LoadsOn, holdings: Holdings) -> Decisions:
    decisions = Decisions(situation)
    if situation.blocked_by:
        stops.keep_while_blocked(decisions, slots)
        return decisions

    # 1. Stop what has no place any more, unless an older version must stay there, or its pod set was renamed.
    removed = Renames(situation)
    stops.keep_or_stop(decisions, slots, removed)
    stops.fill_left_out_nodes(decisions, removed)
    renames = list(removed.find())

    # 2. Keep the other instances going, and fill empty nodes. Every pod set claims its room and quota before any grows.
    starts, settled = Starts(decisions, loads_on, holdings), _settled(decisions.kept_back, renames)
    outdated = {name: _plan_pod_set(starts, name, settled[name]) for name in situation.wanted}

    # 3. Start renamed pod sets in place of the old ones, first on the nodes where nothing runs.
    rename_some(starts, [each for each in renames if not each.is_running])
    rename_some(starts, [each for each in renames if each.is_running])

    # 4. Replace outdated instances.
    for name, candidates in outdated.items():
        replace_some(starts, name, candidates)
    return decisions


def _settled(kept_back: Iterable[tuple[str, str]], renames: Iterable[Rename]) -> dict[str, set[str]]:
    """Returns, by pod set, the nodes that `_plan_pod_set` leaves alone."""
    found = defaultdict(set)
    for name, node in kept_back:
        found[name].add(node)
    for rename in renames:
        for slot in rename.new:
            found[slot.pod_set].add(slot.node)
    return found


def _plan_pod_set(starts: Starts, name: str, settled: set[str]) -> list[Slot]:
    """Plans every step that stops no running instance. Returns the outdated slots left on feasible nodes."""
    decisions, situation = starts.decisions, starts.decisions.situation
    rollout, slots, fitness = situation.rollout, situation.slots[name], situation.fitness[name]
    filled = (each for each in slots.values() if each.workload_id)
    if not rollout.promoted and any(each.canary or not situation.is_current(each) for each in filled):
        decisions.on_trial.add(name)
    is_trusted = name not in decisions.on_trial and rollout.stage is not Stage.FAILED
    outdated = []
    for node in sorted([each for each in fitness if each not in settled]):
        if (slot := slots.get(node)) is None or not slot.workload_id:
            if fitness[node] is None:
                starts.fill_empty(slot or Slot(node=node, pod_set=name, version=0), is_trusted)
        elif situation.is_current(slot):
            _count_current(starts, keep_running(decisions, slot, is_current=True))
        elif is_trusted and slot.workload_id not in situation.holding and not starts.only_older_could_start(slot):
            starts.fill(slot, may_start=True)
        else:
            decisions.counts[name].outdated += 1
            slot = keep_running(decisions, slot, is_current=False)
            if fitness[node] is None:
                outdated.append(slot)
    return outdated


def _count_current(starts: Starts, slot: Slot) -> None:
    decisions, situation = starts.decisions, starts.decisions.situation
    counts, phase = decisions.counts[slot.pod_set], situation.phase(slot)
    if slot.workload_id in situation.holding or starts.room.claim_if_fits(slot.node, situation.wanted[slot.pod_set]):
        decisions.in_line += phase is Phase.WAITING
    else:
        counts.full_nodes.append(slot.node)
        # A replacement that has lost its room goes on counting, or the rollout would lose one node after another.
        if not (slot.replacing or slot.canary):
            return
    counts.desired_total += 1
    counts.updated += 1
    counts.healthy += phase is Phase.HEALTHY
    counts.canaries += slot.canary
    counts.healthy_canaries += slot.canary and phase is Phase.HEALTHY
