"""What to do on each node, and how far the newest version has come.

Only what is there now decides, never what has just happened, so looking again starts nothing more.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue
from queueing.placement.feasibility import Unfit
from queueing.rollouts import nodes
from queueing.rollouts.state import Action, Counts, Phase, Post, Rollout, Stage, Step
from queueing.rollouts.versions import Template, strategy_of, templates_of

LONGEST_BACK_OFF_SECONDS = 300
FORGIVEN_AFTER = timedelta(minutes=10)
_WHY_STOPPED = {
    Unfit.NOT_SELECTED: "its node no longer matches",
    Unfit.NOT_READY: "its node is not ready",
    Unfit.CORDONED: "its node is cordoned",
    Unfit.TAINTED: "its node has a taint that it does not tolerate",
    Unfit.UNRELIABLE: "its node is below its minAvailability",
}


class Survey:
    def __init__(
        self,
        rollout: Rollout,
        posts: Iterable[Post],
        phases: Mapping[int, Phase],
        catalog: Catalog,
        loads_on: nodes.LoadsOn,
        now: datetime,
    ) -> None:
        self._rollout, self._phases, self._catalog, self._now = rollout, phases, catalog, now
        spec = rollout.specs[rollout.version]
        self._strategy = strategy_of(spec)
        self._templates = {version: templates_of(each) for version, each in rollout.specs.items()}
        self._wanted = {} if rollout.deleted else self._templates[rollout.version]
        self._posts: dict[str, dict[str, Post]] = defaultdict(dict)
        """By pod set and node."""
        self.steps: dict[tuple[str, str], Step] = {}
        self.counts = {name: Counts() for name in self._wanted}
        self.on_trial: set[str] = set()
        """The pod sets that wait for promotion."""
        self.in_line = 0
        """Current instances that wait, although their nodes have room."""
        self.progressed = False
        self.awaited_nodes: set[str] = set()
        self.restart_at: datetime | None = None
        self.hindrance = None if rollout.deleted else nodes.hindrance(catalog, rollout.namespace, spec)
        if self.hindrance:
            self._only_count(posts)
            return
        self._fitness = {
            name: nodes.fitness(catalog, self._queue(), each.pod_set) for name, each in self._wanted.items()
        }
        for post in posts:
            self._keep_or_stop(post)
        self._room = self._measure_room(loads_on)
        # Every pod set claims its room before any grows.
        outdated = {name: self._see_to(name) for name in self._wanted}
        for name, candidates in outdated.items():
            self._replace_some(name, candidates)

    def has_unready_nodes(self, pod_set: str) -> bool:
        return Unfit.NOT_READY in self._fitness[pod_set].values()

    def quota_shortage(self) -> str | None:
        """Only while it holds instances up."""
        if not self.in_line:
            return None
        wanted = [(each.pod_set, self.counts[name].desired_total) for name, each in self._wanted.items()]
        return nodes.quota_shortage(self._catalog, self._queue(), wanted)

    def _queue(self) -> ClusterQueue:
        local = self._catalog.local_queue(self._rollout.namespace, self._rollout.specs[self._rollout.version]["queue"])
        assert local is not None
        return self._catalog.queue(local.cluster_queue)

    def _phase(self, post: Post) -> Phase:
        return self._phases.get(post.workload_id or 0, Phase.ENDED)

    def _is_leaving(self, post: Post) -> bool:
        return post.leaving_id is not None and self._phases.get(post.leaving_id, Phase.ENDED).holds_room

    def _template(self, post: Post) -> Template:
        return self._templates[post.version][post.pod_set]

    def _is_current(self, post: Post) -> bool:
        return self._template(post).essence == self._wanted[post.pod_set].essence

    def _step(self, action: Action, post: Post, why: str = "") -> None:
        self.steps[post.pod_set, post.node] = Step(action, post, why)

    def _only_count(self, posts: Iterable[Post]) -> None:
        for post in posts:
            if post.workload_id and (counts := self.counts.get(post.pod_set)):
                is_current = self._is_current(post)
                counts.desired_total += 1
                counts.updated += is_current
                counts.outdated += not is_current
                counts.healthy += is_current and self._phase(post) is Phase.HEALTHY

    def _keep_or_stop(self, post: Post) -> None:
        if post.workload_id is not None and (why := self._why_stop(post)):
            self._step(Action.STOP, post, why)
        elif post.workload_id is None and not self._is_leaving(post):
            self._step(Action.FORGET, post)
        else:
            self._posts[post.pod_set][post.node] = post

    def _why_stop(self, post: Post) -> str | None:
        if post.pod_set not in self._wanted:
            return "its SystemWorkload was deleted" if self._rollout.deleted else "its pod set was removed"
        if (unfit := self._fitness[post.pod_set].get(post.node, Unfit.NOT_SELECTED)) is None:
            return None
        if unfit is Unfit.NOT_SELECTED or not self._phase(post).holds_room:
            return _WHY_STOPPED[unfit]
        # Whether a running instance may stay on an ailing node is for the rules of node failure to say.
        had, has = self._template(post).pod_set, self._wanted[post.pod_set].pod_set
        is_as_picky = (had.tolerations, had.min_availability) == (has.tolerations, has.min_availability)
        stays = unfit is Unfit.NOT_READY or (self._is_current(post) and (unfit is Unfit.CORDONED or is_as_picky))
        return None if stays else _WHY_STOPPED[unfit]

    def _measure_room(self, loads_on: nodes.LoadsOn) -> nodes.Room:
        doubtful = {
            node
            for name, fitness in self._fitness.items()
            for node, unfit in fitness.items()
            if unfit is None
            and not ((post := self._posts[name].get(node)) and self._phase(post).holds_room and self._is_current(post))
        }
        room = nodes.Room(self._catalog, loads_on(doubtful) if doubtful else {})
        for posts in self._posts.values():
            for node in doubtful.intersection(posts):
                if (post := posts[node]).workload_id and (post.replacing or self._phase(post).holds_room):
                    room.claim(node, self._template(post).pod_set)
        return room

    def _see_to(self, name: str) -> list[Post]:
        """Does all that stops no running instance. Returns the outdated posts that are left, on feasible nodes."""
        posts, fitness, counts = self._posts[name], self._fitness[name], self.counts[name]
        filled = {node: post for node, post in posts.items() if post.workload_id}
        if not self._rollout.promoted and any(post.canary or not self._is_current(post) for post in filled.values()):
            self.on_trial.add(name)
        may_spread = name not in self.on_trial
        outdated = []
        for node in sorted(fitness):
            if (post := filled.get(node)) is None:
                if fitness[node] is None:
                    self._fill(posts.get(node) or Post(node=node, pod_set=name, version=0), may_spread)
            elif self._is_current(post):
                self._count_current(self._tend(post, is_current=True))
            elif may_spread and self._rollout.stage is not Stage.FAILED and not self._phase(post).holds_room:
                self._fill(post, may_spread)
            else:
                counts.outdated += 1
                post = self._tend(post, is_current=False)
                outdated += [post] if fitness[node] is None else []
        return outdated

    def _fill(self, post: Post, may_start: bool) -> None:
        """An instance waits in line even for a full node, where it may preempt, or is the first to get room."""
        counts, has_room = self.counts[post.pod_set], self._claim(post)
        if has_room:
            counts.desired_total += 1
        else:
            counts.full_nodes.append(post.node)
        if may_start:
            counts.updated += has_room
            self._start(post, replacing=post.replacing and has_room)

    def _claim(self, post: Post) -> bool:
        pod_set = self._wanted[post.pod_set].pod_set
        if fits := self._room.fits(post.node, pod_set):
            self._room.claim(post.node, pod_set)
        return fits

    def _start(self, post: Post, *, replacing: bool, canary: bool = False) -> None:
        version = self._rollout.version
        fresh = replace(post, version=version, canary=canary, replacing=replacing, proven=False, failures=0)
        self._step(Action.START, fresh, f"version {version} replaces it")

    def _tend(self, post: Post, is_current: bool) -> Post:
        """Keeps an instance going, in its own version unless the newest differs only in what can change in place."""
        phase, action, before = self._phase(post), Action.NOTE, post
        if post.canary and self._rollout.promoted:
            post = replace(post, canary=False)
        if phase is Phase.HEALTHY and not post.proven:
            post = replace(post, proven=True, replacing=False)
            self.progressed |= is_current
        if is_current and post.version != self._rollout.version:
            post, action = replace(post, version=self._rollout.version), Action.REVISE
        if phase is Phase.ENDED:
            post = post if post.restart_at else self._back_off(post)
            assert post.restart_at is not None
            if post.restart_at <= self._now:
                action = Action.START
            else:
                self.restart_at = min(self.restart_at or post.restart_at, post.restart_at)
        elif post.restart_at:
            post = replace(post, restart_at=None)
        elif phase is Phase.HELD and action is Action.NOTE and not self._is_leaving(post):
            action = Action.LET_IN
        if action is not Action.NOTE or post is not before:
            self._step(action, post, "it is started again")
        return post

    def _back_off(self, post: Post) -> Post:
        failures = 0 if post.started_at and self._now - post.started_at > FORGIVEN_AFTER else post.failures
        seconds = min(2 ** min(failures, 16), LONGEST_BACK_OFF_SECONDS)
        return replace(post, failures=failures + 1, restart_at=self._now + timedelta(seconds=seconds))

    def _count_current(self, post: Post) -> None:
        counts, phase = self.counts[post.pod_set], self._phase(post)
        if not (phase.holds_room or self._claim(post)):
            counts.full_nodes.append(post.node)
            # A replacement that has lost its room goes on counting, or the rollout would lose one node after another.
            if not (post.replacing or post.canary):
                return
        else:
            self.in_line += phase is Phase.WAITING
        counts.desired_total += 1
        counts.updated += 1
        counts.healthy += phase is Phase.HEALTHY
        counts.canaries += post.canary
        counts.healthy_canaries += post.canary and phase is Phase.HEALTHY

    def _replace_some(self, name: str, outdated: list[Post]) -> None:
        counts, strategy, on_trial = self.counts[name], self._strategy, name in self.on_trial
        pod_set = self._wanted[name].pod_set
        usable = []
        for post in outdated:
            if self._room.fits(post.node, pod_set):
                usable.append(post)
            else:
                counts.full_nodes.append(post.node)
                self.awaited_nodes.add(post.node)
        counts.desired_total += len(usable)
        if on_trial:
            share = -(-strategy.canary_percent * (len(usable) + counts.canaries) // 100)
            counts.desired_canaries = min(share, strategy.max_parallel)
            allowed = counts.desired_canaries - counts.canaries
        elif strategy.max_parallel:
            allowed = strategy.max_parallel - (counts.updated - counts.healthy)
        else:
            allowed = len(usable)
        if self._rollout.stage is Stage.FAILED:
            return
        # What a cancelled rollout left unhealthy goes first, so that the two do not add up.
        for post in sorted(usable, key=lambda each: not each.replacing)[: max(0, allowed)]:
            self._room.claim(post.node, pod_set)
            self._start(post, replacing=True, canary=on_trial)
            counts.outdated -= 1
            counts.updated += 1
            counts.canaries += on_trial
