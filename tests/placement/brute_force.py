"""Small random placements, and an answer to each that tries everything and shares no code with the product."""

import random
from collections import Counter
from functools import cache
from itertools import combinations_with_replacement

from tests.support.node_builders import HOST, node, pods, term

LEVELS = ("block", "rack", HOST)
KEYS = (HOST, HOST, "rack", "block", "zone")


class Case:
    """Up to 6 nodes and 4 pod sets with 9 pods in all, beside a few pods that are placed already."""

    def __init__(self, seed):
        self._draw = draw = random.Random(seed)
        self._term_rate = draw.choice([0, 0.2, 0.5])
        self._apps = "abcd"[: draw.randint(1, 4)]
        self.nodes = [self._node(f"n{number}") for number in range(draw.randint(2, 6))]
        self.labels = {each["metadata"]["name"]: each["metadata"]["labels"] for each in self.nodes}
        self.labels = {name: labels | {HOST: name} for name, labels in self.labels.items()}
        hosts = draw.sample(sorted(self.labels), draw.randint(0, 2))
        self.running = [self._running(f"other{number}", host) for number, host in enumerate(hosts)]
        self.pod_sets = [self._pod_set(f"p{number}") for number in range(draw.choice([1, 2, 2, 3, 3, 3, 4, 4]))]
        while sum(each["count"] for each in self.pod_sets) > 9:
            max(self.pod_sets, key=lambda each: each["count"])["count"] -= 1

    def _node(self, name):
        draw = self._draw
        room = {"cpu": draw.randint(3, 9), "gpu": draw.randint(0, 5), **draw.choice([{}, {}, {"pods": 3}])}
        zone = draw.choice([{}, {"zone": "x"}, {"zone": "x"}, {"zone": "y"}, {"zone": "y"}])
        return node(name, room, draw.choice(["r1", "r2"]), draw.choice(["b1", "b1", "b2"]), labels=zone)

    def _terms(self, weights):
        draw = self._draw
        return [
            term(draw.choice(self._apps), draw.choice(KEYS), draw.choice(weights))
            for _ in range(2)
            if draw.random() < self._term_rate
        ]

    def _running(self, name, host):
        avoids = self._terms([None])[:1] if name == "other0" else []
        return pods(name, avoids=avoids, nodeName=host, labels={"app": self._draw.choice(self._apps)})

    def _pod_set(self, name):
        draw, weights = self._draw, [None, None, None, 5]
        fields = {
            "requests": {"cpu": draw.randint(1, 4), "gpu": draw.choice([0, 0, 1, 2])},
            "labels": {"app": draw.choice(self._apps)},
        }
        if kind := draw.choice([None, "required", "required", "preferred"]):
            fields["topologyRequest"] = {kind: draw.choice(LEVELS)}
        if draw.random() < 0.15:
            fields["nodeSelector"] = {"rack": draw.choice(["r1", "r2"])}
        return pods(name, count=draw.randint(1, 3), needs=self._terms(weights), avoids=self._terms(weights), **fields)


class BruteForce:
    """A pod is its pod set's document and its node's name."""

    def __init__(self, case, running):
        self._case, self._labels = case, case.labels
        self._room = {each["metadata"]["name"]: each["status"]["allocatable"] for each in case.nodes}
        self._running = [(each, each["nodeName"]) for each in running]

    def fits(self, placed=(), done=0):
        if done == len(self._case.pod_sets):
            return self._has_order(placed)
        pod_set = self._case.pod_sets[done]
        for hosts in combinations_with_replacement(self._labels, pod_set["count"]):
            more = (*placed, *((pod_set, host) for host in hosts))
            if self._may_use(pod_set, hosts) and self._coexist(more) and self.fits(more, done + 1):
                return True
        return False

    def is_valid(self, nodes):
        """`nodes` has the number of pods on each node, by the pod set's name."""
        hosts = [(each, list(Counter(nodes[each["name"]]).elements())) for each in self._case.pod_sets]
        placed = [(pod_set, host) for pod_set, own in hosts for host in own]
        is_whole = all(len(own) == pod_set["count"] and self._may_use(pod_set, own) for pod_set, own in hosts)
        return is_whole and self._coexist(placed) and self._has_order(placed)

    def _may_use(self, pod_set, hosts):
        if not all(pod_set.get("nodeSelector", {}).items() <= self._labels[host].items() for host in hosts):
            return False
        level = pod_set.get("topologyRequest", {}).get("required")
        path = LEVELS[: LEVELS.index(level) + 1] if level else ()
        return len({tuple(self._labels[host][key] for key in path) for host in hosts}) == 1

    def _coexist(self, placed):
        everyone, used = [*self._running, *placed], Counter()
        for pod_set, host in everyone:
            for resource, amount in (*pod_set["requests"].items(), ("pods", 1)):
                used[host, resource] += amount
        if any(amount > self._room[host].get(resource, 99) for (host, resource), amount in used.items()):
            return False
        return not any(
            app == other["labels"]["app"] and (host == there or self._share(key, host, there))
            for first, (pod_set, host) in enumerate(everyone)
            for app, key in _required(pod_set, "podAntiAffinity")
            for second, (other, there) in enumerate(everyone)
            if first != second and max(first, second) >= len(self._running)
        )

    def _share(self, key, one, other):
        return key in self._labels[one] and self._labels[one][key] == self._labels[other].get(key)

    def _has_order(self, placed):
        @cache
        def goes_on(done):
            before = [*self._running, *(placed[each] for each in done)]
            waiting = set(range(len(placed))) - done
            return not waiting or any(self._is_met(*placed[n], before) and goes_on(done | {n}) for n in waiting)

        return goes_on(frozenset())

    def _is_met(self, pod_set, host, before):
        for app, key in _required(pod_set, "podAffinity"):
            matching = [
                there for other, there in before if other["labels"]["app"] == app and key in self._labels[there]
            ]
            goes_first = not matching and pod_set["labels"]["app"] == app and key in self._labels[host]
            if not (goes_first or any(self._share(key, host, there) for there in matching)):
                return False
        return True


def _required(pod_set, kind):
    terms = pod_set.get("affinity", {}).get(kind, {}).get("requiredDuringSchedulingIgnoredDuringExecution", ())
    return [(each["labelSelector"]["matchLabels"]["app"], each["topologyKey"]) for each in terms]
