"""The pure scheduler and the pure transitions, joined by plain dictionaries where the service has Postgres."""

import itertools
import json
from collections import defaultdict
from contextlib import contextmanager
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from functools import cached_property

import msgspec

from queueing.manifests import read_bundle, read_documents, read_submission
from queueing.model.amounts import add_amounts
from queueing.model.config import regrouping
from queueing.model.config.budgets import Account, BudgetCharge, needs_new_account
from queueing.model.config.catalog import Catalog
from queueing.model.config.changes import (
    affected_queues,
    changed_health,
    changed_statuses,
)
from queueing.model.config.manifest import Key
from queueing.model.errors import Conflict
from queueing.model.lifecycle import check_reports, commands, runner_reports, timers
from queueing.model.lifecycle import submit as arrival
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.node_loads import add_loads
from queueing.model.states import CheckState, Reason, State
from queueing.model.wakeup import Wakeup
from queueing.model.workload import Workload
from queueing.placement.placed_pods import neighbours_in
from queueing.scheduling.scheduler import MAX_CHANGES, run_pass
from queueing.scheduling.snapshot import QueueState, ShapePage, Snapshot

_decode = msgspec.json.Decoder(Workload).decode


def _copy(workload):
    return _decode(msgspec.json.encode(workload))


class _Backlog:
    def __init__(self, world, queues):
        self.world, self.queues = world, queues

    def _variants(self):
        return ((workload, variant) for workload in self.world.workloads.values() for variant in workload.variants)

    def parked_shapes(self, queues, limit):
        return [each for queue in queues for each in self.parked_after(queue, (), None, limit)]

    def parked_after(self, queue, after, ceiling, limit):
        shapes = sorted(self.world.shapes_in([queue], parked=True), key=lambda each: each.place)
        found = [each for each in shapes if each.place > after and (ceiling is None or each.may_fit_under(ceiling))]
        self.world.shapes_read += len(found[:limit])
        return found[:limit]

    def parked_with_affinity(self):
        shapes = self.world.shapes_in(self.queues, parked=True)
        return [each for each in shapes if not (it := each.summary) or it.has_affinity or it.has_anti_affinity]

    def holding_elements(self, array_id):
        return [
            workload.id
            for workload, variant in self._variants()
            if variant.holds_quota and workload.array_id == array_id
        ]

    def array_rules(self, array_id):
        return None

    def is_being_cancelled(self, array_id):
        return False

    def budget_claims(self, queues):
        return [claim for name in queues for claim in self.world.queues[name].budget_claims]

    @cached_property
    def _by_shape(self):
        found = defaultdict(list)
        for workload, variant in self._variants():
            found[variant.shape].append((variant.queue_number, workload, variant))
        return found

    def waiting(self, pages):
        return [self._page(page, self._by_shape[page.shape]) for page in pages]

    def holding(self, pages):
        holders = [(v.victim_order, w, v) for w, v in self._variants() if v.holds_quota]

        def is_on(page, variant):
            if variant.cluster_queue != page.cluster_queue or variant.priority > page.highest_priority:
                return False
            return page.flavors is None or any(pair.split("/")[0] in page.flavors for pair in variant.usage)

        return [self._page(page, [each for each in holders if is_on(page, each[2])]) for page in pages]

    def node_usage(self):
        usage = {node: dict(load) for node, load in self.world.node_usage.items()}
        for loads in self.world.vacancies:
            add_loads(usage, loads, -1)
        return usage

    def placed_in(self, namespace, only_repelling):
        return [
            _copy(workload)
            for workload in self.world.workloads.values()
            if workload.namespace == namespace
            and any(each.avoids or not only_repelling for each in neighbours_in(workload))
        ]

    def placed_on(self, nodes):
        found = [w for w in self.world.workloads.values() if any(set(nodes) & set(n.nodes) for n in neighbours_in(w))]
        return [_copy(each) for each in sorted(found, key=lambda each: (-each.priority, each.id))]

    def ending(self, after, limit):
        found = [((v.ends_by, v.reservation), w, v) for w, v in self._variants() if v.ends_by]
        return self._page(ShapePage(0, after, limit), [each for each in found if each[1].cluster_queue in self.queues])

    def held_by_local_queue(self, cluster_queue):
        held = defaultdict(dict)
        for workload, variant in self._variants():
            if variant.holds_quota and workload.cluster_queue == cluster_queue:
                add_amounts(held[workload.local_queue], variant.usage)
        return held

    def account(self, budget):
        return deepcopy(self.world.accounts[budget]), [each for each in self.world.settlements if each.budget == budget]

    def _page(self, page, found):
        found = sorted((each for each in found if each[0] > page.after), key=lambda each: each[0])[: page.limit]
        self.world.rows_read += len(found)
        return [(_copy(workload), variant.name) for _, workload, variant in found]


class World:
    """Each action is followed by passes until no wake-up is left, unless `auto` is off."""

    def __init__(self, *manifests, max_changes=MAX_CHANGES):
        self.catalog = Catalog()
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.draw = itertools.count(1).__next__
        self.workloads, self.ids = {}, {}
        self.queues, self.shapes, self.epochs, self.leases = {}, {}, {}, {}
        self.node_usage, self.vacancies = {}, []
        self.accounts, self.settlements, self.past_holdings = {}, [], []
        self.wakeups, self.events, self.calls = [], [], []
        self.max_changes = max_changes
        self.auto = True
        self.rows_read = self.shapes_read = 0
        if manifests:
            self.apply(*manifests)

    def __getitem__(self, key):
        return self.workloads[self.ids[key if "/" in key else f"default/{key}"]]

    def apply(self, *manifests):
        flat = [each for item in manifests for each in (item if isinstance(item, list) else [item])]
        bundle = read_bundle(read_documents(json.dumps(flat).encode()))
        statuses = changed_statuses(self.catalog, bundle.manifests)
        changes = {
            each.key: each
            for each in bundle.manifests
            if not ((stored := self.catalog.manifest(each.key)) and each.has_same_configuration(stored))
        }
        with self.at_once():
            self._change(changes)
            self.catalog = self.catalog.with_statuses(self.catalog.status_version + 1, statuses)
            self.wakeups += regrouping.status_wakeups(self.catalog, statuses, self._pods_by_queue(statuses))

    def _pods_by_queue(self, nodes, flavors=()):
        found = defaultdict(set)
        for workload in self.workloads.values():
            for held in (each for variant in workload.variants for each in variant.assignment.values()):
                if used := {n for n in held.nodes if n in nodes or set(flavors) & set(held.flavors.values())}:
                    found[workload.cluster_queue] |= used
        return found

    def remove(self, kind, *names):
        self._change({Key(kind, "", name): None for name in names})

    def _change(self, changes):
        before, after = self.catalog, self.catalog.changed(self.catalog.revision + bool(changes), changes)
        leaving = regrouping.leaving_the_nodes(before, after)
        if any(w.cluster_queue in leaving and any(neighbours_in(w)) for w in self.workloads.values()):
            raise Conflict("pods are still on nodes")
        self.catalog = after
        for name in (key.name for key in changes if key.kind == "Budget"):
            if needs_new_account(before.budgets.get(name), after.budgets.get(name)):
                self._open_account(name)
        for name in sorted(affected_queues(before, self.catalog, changes)):
            self.queues.setdefault(name, QueueState(name))
            self.wakeups.append(Wakeup(name, {Reason.RECONFIGURED}))
        nodes, flavors = changed_health(before, self.catalog, changes)
        regrouped = regrouping.of_shrinking_groups(before, after)
        for wakeup in (each for each in self.wakeups if each.cluster_queue in regrouped):
            nodes, wakeup.nodes = [*nodes, *wakeup.nodes], set()
        self.wakeups += regrouping.wakeups_for_pods(after, [Reason.RECONFIGURED], self._pods_by_queue(nodes, flavors))
        self._after_action()

    def _open_account(self, name):
        self.settlements = [each for each in self.settlements if each.budget != name]
        self.accounts.pop(name, None)
        if budget := self.catalog.budgets.get(name):
            account = self.accounts[name] = Account(name, budget.period_at(self.now)[0])
            for past in self.past_holdings:
                if budget in self.catalog.budgets_of(past.cluster_queue, past.namespace):
                    account.hold(past.usage, past.hold_seconds)
                    account.charge(BudgetCharge(name, past.usage, past.hold_seconds, past.admitted_at, past.ended_at))
            for workload in self.workloads.values():
                for variant in workload.variants:
                    if budget in self.catalog.budgets_of(workload.cluster_queue, workload.namespace):
                        account.hold(variant.usage, variant.hold_seconds)

    def submit(self, *documents):
        """One after the other, each an action of its own."""
        for submission in map(read_submission, documents):
            self._arrive(submission, [submission.name])

    def submit_copies(self, document, count):
        """In one action, named NAME-0, NAME-1, ..."""
        submission = read_submission(document)
        self._arrive(submission, [f"{submission.name}-{number}" for number in range(count)])

    @contextmanager
    def at_once(self):
        """No pass runs between the actions inside."""
        auto, self.auto = self.auto, False
        try:
            yield
        finally:
            self.auto = auto
        self._after_action()

    def act(self, key, transition, *arguments):
        journal = self._journal()
        try:
            transition(journal, _copy(self[key]), *arguments)
        finally:
            self._store(journal)
        self._after_action()

    def finish(self, key, attempt=None, outcome=None):
        self.act(key, commands.finish, Fence(attempt=attempt), outcome)

    def deactivate(self, key):
        self.act(key, commands.deactivate)

    def activate(self, key):
        self.act(key, commands.activate)

    def delete(self, key):
        self.act(key, commands.delete)

    def set_priority(self, key, priority):
        self.act(key, commands.set_priority, priority)

    def reclaim_pods(self, key, **counts):
        self.act(key, commands.reclaim_pods, counts)

    def release(self, key, **fence):
        self._as_runner(key, runner_reports.release, fence)

    def ready(self, key, **fence):
        self._as_runner(key, runner_reports.ready, fence)

    def heartbeat(self, key, **fence):
        self._as_runner(key, runner_reports.heartbeat, fence)

    def requeue(self, key, **fence):
        self._as_runner(key, runner_reports.requeue, fence)

    def report(self, key, check, state, flavor=None, reservation=None, **more):
        report = check_reports.Report(check, CheckState(state), flavor=flavor, **more)
        self.act(key, check_reports.report, report, Fence(reservation=reservation))

    def wait(self, seconds):
        """Lets time pass, firing each timer at its moment."""
        end, fired = self.now + timedelta(seconds=seconds), set()
        while True:
            due = [(w.due_at, w.id, timers.handle_deadlines, ()) for w in self.workloads.values() if w.due_at]
            due += [(each.expires_at, id, timers.expire_lease, (each.attempt,)) for id, each in self.leases.items()]
            if not due or (timer := min(due, key=lambda each: each[:2]))[0] > end:
                break
            self.now, workload = max(self.now, timer[0]), self.workloads[timer[1]]
            if timer[3]:
                del self.leases[workload.id]
            assert timer[3] or timer[:2] not in fired, f"the timer of {workload} fired, and is still due"
            fired |= set() if timer[3] else {timer[:2]}
            self.act(f"{workload.namespace}/{workload.name}", timer[2], *timer[3])
        self.now = end

    def settle(self, most_passes=500):
        for _ in range(most_passes):
            if not self.wakeups:
                return
            self.run_pass(self.catalog.scheduling_group_of(self.wakeups[0].cluster_queue))
        raise AssertionError(f"still not at rest after {most_passes} passes")

    def run_pass(self, domain):
        decisions = run_pass(self.snapshot(domain), self.now, self.draw, self.max_changes)
        self.wakeups = [each for each in self.wakeups if self.catalog.scheduling_group_of(each.cluster_queue) != domain]
        self.epochs[domain] = decisions.epoch
        for account in decisions.accounts:
            self.accounts[account.budget] = account
            self.settlements = [each for each in self.settlements if each.budget != account.budget]
        if decisions.node_usage:
            self.node_usage, self.vacancies = _Backlog(self, ()).node_usage() | decisions.node_usage, []
        self.queues |= {each.name: each for each in decisions.queues}
        self.shapes |= {each.key: each for each in decisions.shapes}
        for key in decisions.emptied_shapes:
            self.shapes.pop(key, None)
        self._store(decisions.journal)
        return decisions

    def snapshot(self, domain):
        queues = self.catalog.queues_of(domain)
        wakeups = [each for each in self.wakeups if each.cluster_queue in queues]
        reconfigured = {each.cluster_queue for each in wakeups if Reason.RECONFIGURED in each.causes}
        named = {id for name in queues for id in self.queues[name].workload_ids()}
        workloads = [each for each in self.workloads.values() if each.cluster_queue in queues]
        return Snapshot(
            catalog=self.catalog,
            group=domain,
            epoch=self.epochs.get(domain, 0),
            queues=[self.queues[name] for name in queues],
            wakeups=wakeups,
            open_shapes=self.shapes_in(queues, parked=False),
            workloads=[_copy(w) for w in workloads if w.state is State.EVICTING or w.starting or w.id in named],
            to_reconcile=[_copy(w) for w in workloads if w.cluster_queue in reconfigured and self._is_affected(w)],
            backlog=_Backlog(self, queues),
            has_arrays=any(each.array_id for each in workloads),
        )

    def shapes_in(self, queues, parked):
        return [each for each in self.shapes.values() if each.cluster_queue in queues and each.parked == parked]

    def names(self, state):
        return sorted(each.name for each in self.workloads.values() if each.state == state)

    @property
    def admitted(self):
        return self.names(State.ADMITTED)

    def flavor(self, key, resource="cpu", pod_set="main"):
        variant = self[key].running
        return variant and variant.assignment[pod_set].flavors[resource]

    def nodes(self, key, pod_set="main"):
        variant = self[key].running
        return variant and variant.assignment[pod_set].nodes

    def variants(self, key):
        return {variant.name: str(variant.state) for variant in self[key].variants}

    def evictions(self):
        """Victims and reasons, in order."""
        return [(each.name, str(each.reason)) for each in self.events if each.type == "Evicted"]

    def history(self, key):
        """The types of its events, in order."""
        return [str(each.type) for each in self.events if each.uid == self[key].uid]

    def _is_affected(self, workload):
        """By new configuration. The store shows a pass these and no others."""
        queue = self.catalog.queue(workload.cluster_queue)
        policies = queue.stop_policy, self.catalog.local_queue(workload.namespace, workload.queue).stop_policy
        held = {pair.split("/")[0] for variant in workload.variants for pair in variant.usage}
        return (
            (workload.layout != queue.layout and workload.state is not State.FINISHED)
            or any(variant.state is State.QUOTA_RESERVED for variant in workload.variants)
            or (workload.state is State.ADMITTED and "HoldAndDrain" in policies)
            or bool(self.catalog.windows and held.difference(queue.flavors))
        )

    def _arrive(self, submission, names):
        journal = self._journal()
        for name in names:
            workload = arrival.submit(journal, submission, name, self._new_uid())
            self.ids[f"{workload.namespace}/{name}"] = workload.id
        self._store(journal)
        self._after_action()

    def _new_uid(self):
        return f"uid-{self.draw()}"

    def _as_runner(self, key, transition, fence):
        self.act(key, transition, Fence(**{"attempt": self[key].attempt} | fence))

    def _journal(self):
        return Journal(self.catalog, self.now, self.draw)

    def _store(self, journal):
        self.workloads |= {id: _copy(workload) for id, workload in journal.changed.items()}
        self.leases |= journal.leases
        for id in journal.deleted:
            del self.workloads[id]
            self.leases.pop(id, None)
        self.wakeups += journal.wakeups.values()
        self.events += journal.events
        self.calls += journal.calls
        self.settlements += journal.charges
        self.past_holdings += journal.past_holdings
        self.vacancies += [journal.vacated] if journal.vacated else []

    def _after_action(self):
        if self.auto:
            self.settle()
