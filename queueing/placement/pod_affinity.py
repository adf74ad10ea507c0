"""What affinity and anti-affinity leave of one pod set's nodes, given the pods that are placed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from queueing.model.config.rules import Machine
from queueing.model.matching import PodTerm
from queueing.placement.placed_pods import Neighbour, Spot, spot_of
from queueing.placement.request import Ask


class Tie:
    """One of the pod set's own terms."""

    def __init__(self, term: PodTerm, attracts: bool, own_labels: Mapping[str, str]) -> None:
        self.term = term
        self.attracts = attracts
        self.is_mutual = term.matches(own_labels)
        """It also holds between the pod set's own pods."""
        self.spots: set[Spot] = set()
        """Those that have a matching pod."""

    @property
    def is_unanchored(self) -> bool:
        """No pod matches yet, so one that matches its own term may go first."""
        return self.attracts and self.is_mutual and not self.spots

    def narrow(self, ask: Ask, slots: list[int]) -> list[int]:
        nodes = zip(slots, ask.pool.spots(self.term.topology_key), strict=True)
        if self.is_unanchored:
            return [each if spot[0] else 0 for each, spot in nodes]
        return [each if each and (spot in self.spots) is self.attracts else 0 for each, spot in nodes]


class Ties:
    def __init__(self, machines: Mapping[str, Machine], ask: Ask) -> None:
        self._machines = machines
        self._ask = ask
        self.own = [Tie(term, True, ask.labels) for term in ask.pod_set.affinity]
        self.own += [Tie(term, False, ask.labels) for term in ask.pod_set.anti_affinity]
        self.barred: dict[str, set[Spot]] = defaultdict(set)
        """By key, where other pods' anti-affinity keeps it out."""

    def meet(self, neighbour: Neighbour) -> None:
        """Take account of pods that are placed, for good or tentatively."""
        nodes = neighbour.nodes
        for tie in self.own:
            if tie.term.matches(neighbour.labels) and not (tie.attracts and neighbour.is_passing):
                spots = (spot_of(self._machines, node, tie.term.topology_key) for node in nodes)
                tie.spots.update(spot for spot in spots if spot[0] or not tie.attracts)
        for term in neighbour.avoids:
            if term.matches(self._ask.labels):
                self.barred[term.topology_key].update(
                    spot_of(self._machines, node, term.topology_key) for node in nodes
                )

    def missing(self) -> list[PodTerm]:
        """The required affinity that no pod meets anywhere."""
        return [tie.term for tie in self.own if tie.attracts and not (tie.term.weight or tie.spots or tie.is_mutual)]

    def relaxations(self) -> Iterator[list[Tie]]:
        """All its terms, and then with one preference fewer each time, the lightest going first."""
        if self.missing():
            return
        # A term that no pod matches is either sure to hold or, as a preference, sure to be dropped.
        bearing = (tie for tie in self.own if tie.spots or tie.is_mutual)
        kept = sorted(bearing, key=lambda tie: (tie.term.weight > 0, -tie.term.weight))
        yield kept
        while kept and kept[-1].term.weight:
            kept = kept[:-1]
            yield kept

    def unbarred(self, slots: list[int]) -> list[int]:
        for key, spots in self.barred.items():
            slots = [0 if spot in spots else each for each, spot in zip(slots, self._ask.pool.spots(key), strict=True)]
        return slots
