"""Applies pod affinity and anti-affinity: it narrows one pod set's nodes, given the pods that are already placed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from queueing.model.config.rules import Machine
from queueing.model.matching import PodTerm
from queueing.placement.placed_pods import Domain, Neighbour, domain_of
from queueing.placement.request import PodSetRequest


class TermState:
    """One of the pod set's own terms, with the domains in which it has a match."""

    def __init__(self, term: PodTerm, attracts: bool, own_labels: Mapping[str, str]) -> None:
        self.term = term
        self.attracts = attracts
        self.is_mutual = term.matches(own_labels)
        """The term also matches the pod set's own pods."""
        self.domains: set[Domain] = set()
        """The domains that have a matching pod."""

    @property
    def is_first_match(self) -> bool:
        """Whether no pod matches yet, so that a pod which matches its own term may go anywhere."""
        return self.attracts and self.is_mutual and not self.domains

    def narrow(self, request: PodSetRequest, slots: list[int]) -> list[int]:
        """Returns the slots, with 0 for each node that the term rules out."""
        nodes = zip(slots, request.pool.domains(self.term.topology_key), strict=True)
        if self.is_first_match:
            return [each if domain[0] else 0 for each, domain in nodes]
        return [each if each and (domain in self.domains) is self.attracts else 0 for each, domain in nodes]


class PodAffinity:
    def __init__(self, machines: Mapping[str, Machine], request: PodSetRequest) -> None:
        self._machines = machines
        self._request = request
        self.own = [TermState(term, True, request.labels) for term in request.pod_set.affinity]
        self.own += [TermState(term, False, request.labels) for term in request.pod_set.anti_affinity]
        self.barred: dict[str, set[Domain]] = defaultdict(set)
        """By topology key, the domains from which other pods' anti-affinity excludes it."""

    def add_neighbour(self, neighbour: Neighbour) -> None:
        """Takes account of pods that are placed, for good or tentatively."""
        nodes = neighbour.nodes
        for state in self.own:
            if state.term.matches(neighbour.labels) and not (state.attracts and neighbour.is_transient):
                domains = (domain_of(self._machines, node, state.term.topology_key) for node in nodes)
                state.domains.update(domain for domain in domains if domain[0] or not state.attracts)
        for term in neighbour.avoids:
            if term.matches(self._request.labels):
                self.barred[term.topology_key].update(
                    domain_of(self._machines, node, term.topology_key) for node in nodes
                )

    def missing(self) -> list[PodTerm]:
        """Returns the required affinity terms that no pod meets anywhere."""
        return [
            state.term
            for state in self.own
            if state.attracts and not (state.term.weight or state.domains or state.is_mutual)
        ]

    def relaxations(self) -> Iterator[list[TermState]]:
        """Yields all its terms, and then one preference fewer each time. The lightest is dropped first."""
        if self.missing():
            return
        # A term that no pod matches is either sure to hold or, as a preference, sure to be dropped.
        relevant = (state for state in self.own if state.domains or state.is_mutual)
        kept = sorted(relevant, key=lambda state: (state.term.weight > 0, -state.term.weight))
        yield kept
        while kept and kept[-1].term.weight:
            kept = kept[:-1]
            yield kept

    def unbarred(self, slots: list[int]) -> list[int]:
        for key, domains in self.barred.items():
            slots = [
                0 if domain in domains else each
                for each, domain in zip(slots, self._request.pool.domains(key), strict=True)
            ]
        return slots
