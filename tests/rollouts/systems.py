"""A SystemWorkload called `agent`, and the pure scheduler with the pure planner beside it."""

from contextlib import contextmanager
from datetime import timedelta

from queueing.manifests.edits import with_spec
from queueing.model.config.manifest import Key
from queueing.model.instances import KIND, NODE, POD_SET, VERSION
from queueing.model.lifecycle import instances
from queueing.model.node_loads import add_loads, loads_of
from queueing.model.states import State
from queueing.rollouts import planner, versions
from queueing.rollouts.state import Holding, phase_of
from queueing.rollouts.steps import StepExecutor
from tests.support.node_builders import node, placing_queue
from tests.support.world import World

AGENT = Key(KIND, "default", "agent")
TEN = [f"n{number}" for number in range(10)]


def agent(image="v1", cpu=1, *, pods=None, spec=None, **update):
    pod_set = {"requests": {"cpu": cpu}, "image": image, **(pods or {})}
    return {
        "apiVersion": "queueing/v1",
        "kind": KIND,
        "metadata": {"name": "agent"},
        "spec": {"queue": "q", "podSets": [pod_set], "update": update, **(spec or {})},
    }


def machines(*names, cpu=4, **options):
    return [node(name, cpu, **options) for name in names]


class Cluster(World):
    """The planner looks after every action, whether or not that concerned it."""

    def __init__(self, names=TEN, *manifests, quota=1000, **queue):
        self.rollout, self.status, self.due_at = None, None, None
        self.slots, self.documents = {}, {}
        self.steps_at_once, self.is_attended = None, True
        super().__init__(placing_queue(quota=quota, **queue), machines(*names), *manifests)

    def roll_out(self, manifest):
        """To the end."""
        self.apply(manifest)
        while self.start_all():
            pass
        assert self.status["state"] == "Succeeded"
        return self

    @contextmanager
    def unattended(self):
        """No worker looks at the rollout meanwhile."""
        self.is_attended, self.due_at = False, None
        yield
        self.is_attended = True
        self.settle()

    def remove_agent(self):
        self._change({AGENT: None})

    def promote(self):
        self.look(promoting=True)
        self.settle()

    def undo(self):
        self._go_back(by_operator=True)
        self.settle()

    def start(self, *nodes):
        """Their agents report ready."""
        for each in nodes:
            self.ready(self.on(each).name)

    def start_all(self):
        starting = [each for each in self.instances(State.ADMITTED) if not each.run.ready]
        for each in starting:
            if each.id in self.workloads:  # An old one may have been replaced since.
                self.ready(each.name)
        return starting

    def instances(self, state=None):
        return [each for each in self.workloads.values() if each.terms.system_workload and state in (None, each.state)]

    def on(self, node, state=State.ADMITTED, pod_set="main"):
        marks = {NODE: node, POD_SET: pod_set}
        (found,) = [each for each in self.instances(state) if marks.items() <= each.run.labels.items()]
        return found

    def image_of(self, workload):
        return self.documents[workload.id]["podSets"][0]["image"]

    def running(self, pod_set="main"):
        """The nodes that the scheduler has put each image on."""
        found = {}
        for each in self.instances(State.ADMITTED):
            if held := each.running.assignment.get(pod_set):
                found.setdefault(self.image_of(each), []).extend(held.nodes)
        return {image: sorted(nodes) for image, nodes in found.items()}

    def versions(self):
        return {each.run.labels[VERSION] for each in self.instances()}

    def shows(self, *fields):
        return tuple(self.status[each] for each in fields)

    def wait(self, seconds):
        end = self.now + timedelta(seconds=seconds)
        while self.now < end:
            timers = [end, self.due_at, *(each.due_at for each in self.workloads.values())]
            moment = min(filter(None, [*timers, *(each.expires_at for each in self.leases.values())]))
            assert moment > self.now
            super().wait((moment - self.now).total_seconds())
            self.settle()

    def settle(self):
        for _ in range(200):
            super().settle()
            if not self.look():
                return
        raise AssertionError("the planner does not come to rest")

    def look(self, promoting=False):
        """True if it did anything."""
        self._note_version()
        if self.rollout is None or not self.is_attended:
            return False
        phases = {id: phase_of(each.state, each.reason, each.run.ready) for id, each in self.workloads.items()}
        slots = list(self.slots.values())
        plan = planner.plan(
            self.rollout, slots, phases, self.catalog, self._loads_on, self.now, promoting, self._holdings
        )
        self.rollout, self.status, self.due_at = plan.rollout, plan.status, plan.due_at
        journal, arrivals = self._journal(), self._journal()
        executor = StepExecutor(self.rollout, self.workloads, journal, arrivals, lambda: f"{self.draw():08d}")
        for step in plan.steps[: self.steps_at_once]:
            executor.take(step)
        self.slots |= {(each.node, each.pod_set): each for each in executor.slots}
        for each in executor.forgotten:
            del self.slots[each.node, each.pod_set]
        for record in executor.started + executor.revised:
            self.ids[f"default/{record.workload.name}"] = record.workload.id
            self.documents[record.workload.id] = record.document
        self._store(journal)
        self._store(arrivals)
        if reverts := versions.must_revert(self.rollout):
            self._go_back()
        return bool(plan.steps) or reverts

    def _note_version(self):
        manifest, before = self.catalog.manifest(AGENT), self.rollout
        if manifest is None:
            self.rollout = before and versions.end(before)
        elif before is None or before.deleted or before.specs[before.version] != manifest.body["spec"]:
            self.rollout = versions.begin(before, "default", "agent", manifest.body["spec"], self.now)

    def _go_back(self, by_operator=False):
        self.rollout = versions.go_back(self.rollout, self.now, by_operator=by_operator)
        manifest = with_spec(self.catalog.manifest(AGENT), self.rollout.specs[self.rollout.version])
        self.catalog = self.catalog.changed(self.catalog.revision + 1, {AGENT: manifest})

    def _loads_on(self, nodes):
        loads = {}
        for each in self.workloads.values():
            for variant in () if each.terms.system_workload else each.variants:
                add_loads(loads, loads_of(each.pod_sets, variant.assignment))
        return {name: load for name, load in loads.items() if name in nodes}

    def _holdings(self, queues):
        ours = {each.workload_id for each in self.slots.values()}
        leaving = {each.leaving_id for each in self.slots.values()}
        return [
            Holding(each.cluster_queue, each.priority, each.usage, instances=(id,) if id in ours else ())
            for id, workload in self.workloads.items()
            for each in workload.variants
            if each.holds_quota and each.cluster_queue in queues and id not in leaving
        ]

    def _store(self, journal):
        for slot in self.slots.values():
            if slot.leaving_id in journal.deleted and (successor := self.workloads.get(slot.workload_id)):
                instances.activate_replacement(journal, successor)
        super()._store(journal)
