"""Decides where an older version runs in place of the newest: where that could never start, or is not yet trusted."""

from collections.abc import Callable, Iterator, Sequence

from queueing.model.config.catalog import Catalog
from queueing.placement.feasibility import Unfit, is_selected
from queueing.rollouts.prospects import Prospects
from queueing.rollouts.state import Rollout, Slot


class OlderVersions:
    def __init__(self, rollout: Rollout, catalog: Catalog, prospects: Prospects, slots: Sequence[Slot]) -> None:
        self._rollout, self._catalog, self._prospects = rollout, catalog, prospects
        self._templates = prospects.templates
        self._wanted = prospects.templates[rollout.version]
        self._added = {
            version: [name for name in self._wanted if name not in had] for version, had in self._templates.items()
        }
        self._followed: dict[tuple[int, str], set[str]] = {}
        """By version and pod set, the nodes that are feasible for all that the newest version has in its place."""
        self._startable = {each for each in rollout.specs if not prospects.why_blocked(each)}
        # A pod set that no stable version has falls back on the latest in which it was healthy.
        proven = {(each.version, each.pod_set) for each in slots if each.proven}
        good = {pod_set: version for version, pod_set in sorted(proven) if version != rollout.version}
        if rollout.stable is not None:
            good |= dict.fromkeys(self._templates[rollout.stable], rollout.stable)
        is_updating = rollout.stable != rollout.version and not rollout.deleted
        self._last_good = {
            name: version for name, version in good.items() if is_updating and version in self._startable
        }

    def may_start(self, slot: Slot) -> bool:
        """Whether the slot's queue admits its version, and its node is feasible for that."""
        return slot.version in self._startable and self._unfit(slot) is None

    def last_good(self, pod_set: str, node: str) -> int | None:
        """Returns the last good version of the pod set, if that may start on the node."""
        if (version := self._last_good.get(pod_set)) is None:
            return None
        return version if self.may_start(Slot(node=node, pod_set=pod_set, version=version)) else None

    def last_good_places(self, filled: Callable[[str], set[str]]) -> Iterator[tuple[str, str, int]]:
        """Yields each pod set and node on which a last good version may start, with that version.

        `filled` returns the nodes on which a pod set has an instance already.
        """
        for pod_set, version in self._last_good.items():
            for node in sorted(self._prospects.feasible(version, pod_set) - filled(pod_set)):
                yield pod_set, node, version

    def successors(self, slot: Slot) -> list[str]:
        """Returns the pod sets that may stand in for the slot's, if that was removed: all that were added since."""
        return [] if slot.pod_set in self._wanted else self._added[slot.version]

    def could_stay(self, slot: Slot, holds_room: bool) -> bool:
        """Whether only the newest version would stop the slot's instance, and not what has become of its node."""
        if self._rollout.deleted or slot.version == self._rollout.version:
            return False
        unfit = self._unfit(slot)
        return unfit is None or (unfit is not Unfit.NOT_SELECTED and holds_room and self.needs_the_same(slot))

    def why_kept(self, slot: Slot) -> str | None:
        """Returns why the slot's version runs on a node that is not feasible for the newest.

        It returns None if the newest version runs elsewhere, and its own spec leaves this node out.
        """
        if (key := (slot.version, slot.pod_set)) not in self._followed:
            self._followed[key] = self._feasible_for_all(self._followers(slot))
        if slot.node in self._followed[key]:
            return None
        for name in self._followers(slot):
            if why := self._why_not_followed(slot, name):
                return why
        return None

    def needs_the_same(self, slot: Slot, successor: str | None = None) -> bool:
        """Whether the newest version tolerates the same taints, and needs the same availability."""
        had, name = self._templates[slot.version][slot.pod_set].pod_set, successor or slot.pod_set
        has = self._wanted[name].pod_set if name in self._wanted else had
        return (had.tolerations, had.min_availability) == (has.tolerations, has.min_availability)

    def _followers(self, slot: Slot) -> list[str]:
        return [slot.pod_set] if slot.pod_set in self._wanted else self.successors(slot)

    def _feasible_for_all(self, names: list[str]) -> set[str]:
        version, prospects = self._rollout.version, self._prospects
        if not names or any(prospects.why_nowhere(version, each) for each in names):
            return set()
        return set.intersection(*(prospects.feasible(version, each) for each in names))

    def _why_not_followed(self, slot: Slot, name: str) -> str | None:
        version, prospects = self._rollout.version, self._prospects
        if why := prospects.why_nowhere(version, name):
            return why
        if slot.node in prospects.feasible(version, name) or self._unfit(slot):
            return None
        if not is_selected(self._catalog.fleet.machines[slot.node], self._wanted[name].pod_set, ()):
            return None
        if slot.node in prospects.fitness(version, name) and not self.needs_the_same(slot, name):
            return None
        return f"pod set {name} selects node {slot.node}, but has no flavor or runner that it may use there"

    def _unfit(self, slot: Slot) -> Unfit | None:
        return self._prospects.fitness(slot.version, slot.pod_set).get(slot.node, Unfit.NOT_SELECTED)
