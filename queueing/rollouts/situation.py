"""What one plan of a rollout goes by: its instances, their health, and the versions that they have and should have."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue
from queueing.placement.feasibility import Unfit
from queueing.rollouts.older_versions import OlderVersions
from queueing.rollouts.prospects import Prospects
from queueing.rollouts.state import HOLDING_ROOM, Phase, Rollout, Slot, Stage
from queueing.rollouts.versions import Template


class Situation:
    def __init__(
        self, rollout: Rollout, slots: Sequence[Slot], phases: Mapping[int, Phase], catalog: Catalog, now: datetime
    ) -> None:
        self.rollout, self.catalog, self.now = rollout, catalog, now
        self.phases = dict(phases)
        self.holding: set[int | None] = {id for id, phase in phases.items() if phase in HOLDING_ROOM}
        """The instances that hold room."""
        self.prospects = prospects = Prospects(rollout, catalog, _with_runner(slots), now)
        self.older = OlderVersions(rollout, catalog, prospects, slots)
        self.wanted = wanted = {} if rollout.deleted else prospects.templates[rollout.version]
        self.slots: dict[str, dict[str, Slot]] = defaultdict(dict)
        """By pod set and node, the slots that are not stopped or forgotten outright. `stops` fills it."""
        self.blocked_by = None if rollout.deleted else prospects.why_blocked(rollout.version)
        self.fitness: dict[str, dict[str, Unfit | None]] = (
            {} if self.blocked_by else {name: prospects.fitness(rollout.version, name) for name in wanted}
        )
        """By pod set and node, why the newest version cannot run there, or None if it can."""
        self.why_halted = "a failed rollout stops no more" if rollout.stage is Stage.FAILED else None
        self._current = {
            (version, name)
            for version, templates in prospects.templates.items()
            for name, each in templates.items()
            if name in wanted and each.immutable == wanted[name].immutable
        }

    def queue(self) -> ClusterQueue:
        """Returns that of the newest version, which must not be blocked."""
        queue = self.prospects.queue(self.rollout.version)
        assert queue is not None
        return queue

    def has_unready_nodes(self, pod_set: str) -> bool:
        return Unfit.NOT_READY in self.fitness[pod_set].values()

    def newest(self, slot: Slot) -> Slot:
        return replace(slot, version=self.rollout.version)

    def template(self, slot: Slot) -> Template:
        return self.prospects.templates[slot.version][slot.pod_set]

    def is_current(self, slot: Slot) -> bool:
        """Whether an instance of its version need not be replaced."""
        return (slot.version, slot.pod_set) in self._current

    def phase(self, slot: Slot) -> Phase:
        return self.phases.get(slot.workload_id or 0) or Phase.ENDED

    def is_leaving(self, slot: Slot) -> bool:
        return slot.leaving_id in self.holding

    def note_ended(self, slot: Slot) -> None:
        """Stops counting the health and the room of the slot's instance."""
        self.phases[slot.workload_id or 0] = Phase.ENDED
        self.holding.discard(slot.workload_id)


def _with_runner(slots: Iterable[Slot]) -> dict[str, set[str]]:
    """Returns, by pod set, the nodes on which the user's own runner has an instance."""
    found = defaultdict(set)
    for slot in slots:
        if slot.workload_id and not slot.on_agent:
            found[slot.pod_set].add(slot.node)
    return found
