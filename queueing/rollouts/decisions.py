"""Collects the steps of one plan of a rollout, and the counts of how far its newest version has come."""

from datetime import datetime

from msgspec.structs import replace

from queueing.rollouts import nodes
from queueing.rollouts.situation import Situation
from queueing.rollouts.state import Action, Counts, Slot, Step


class Decisions:
    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self.blocked_by = situation.blocked_by
        self.steps: dict[tuple[str, str], Step] = {}
        """By pod set and node."""
        self.counts = {name: Counts() for name in situation.wanted}
        self.on_trial: set[str] = set()
        """The pod sets that wait for promotion."""
        self.in_line = 0
        """The number of current instances that are pending, although their nodes have room."""
        self.progressed = False
        self.awaited_nodes: set[str] = set()
        self.awaits_quota = False
        self.kept_back: dict[tuple[str, str], str] = {}
        """By pod set and node, why the newest version does not take the place of an older one."""
        self.restart_at: datetime | None = None

    def add(self, action: Action, slot: Slot, why: str = "") -> None:
        """Replaces any step that the slot had."""
        self.steps[slot.pod_set, slot.node] = Step(action, slot, why)

    def start(self, slot: Slot, *, replacing: bool, canary: bool = False) -> None:
        """Starts an instance of the slot's version, with a clean record."""
        on_agent = self.situation.prospects.agent_runs(slot)
        fresh = replace(slot, canary=canary, replacing=replacing, proven=False, failures=0, on_agent=on_agent)
        self.steps[slot.pod_set, slot.node] = Step(Action.START, fresh, f"version {slot.version} replaces it")

    def await_room(self, slot: Slot) -> None:
        self.counts[slot.pod_set].full_nodes.append(slot.node)
        self.awaited_nodes.add(slot.node)

    def quota_shortage(self) -> str | None:
        """Returns why quota is short, but only while instances wait for it."""
        if not self.in_line:
            return None
        situation, queue = self.situation, self.situation.queue()
        namespace = situation.rollout.namespace if queue.has_agents else None
        wanted = [
            (
                replace(each.pod_set, agent_namespace=namespace if each.is_for_agents else None),
                self.counts[name].desired_total,
            )
            for name, each in situation.wanted.items()
        ]
        return nodes.quota_shortage(situation.catalog, queue, wanted)
