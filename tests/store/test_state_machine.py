"""Every action is done twice, on Postgres and on plain dictionaries, and the two must then agree in every field.

STATE_MACHINE_EXAMPLES=500 makes it a long run, with new examples each time.
"""

import json
import os
from collections import deque
from contextlib import suppress
from datetime import timedelta
from functools import partial
from random import Random

import msgspec
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from queueing.model.config.manifest import Key
from queueing.model.errors import Conflict
from queueing.model.lifecycle import timers
from queueing.model.states import Reason
from queueing.scheduling.scheduler import run_pass
from queueing.service.config.apply import delete
from queueing.service.operations import upkeep
from queueing.service.scheduling import admission
from queueing.service.workloads import events
from queueing.store.operations.invariants import violations
from queueing.store.transaction import Transaction
from queueing.store.workloads import records
from tests.placement.histories import FleetHistory
from tests.scheduling.constraints.histories import TimedHistory
from tests.scheduling.histories import History
from tests.support.service import InProcess
from tests.support.world import World

LONG_RUN = int(os.environ.get("STATE_MACHINE_EXAMPLES", "0"))


class Twins(World):
    """The store goes first. The world is then given the numbers and uids that it drew, and lends it its clock."""

    def __init__(self, service, patch, **options):
        super().__init__(**options)
        self.service, self._drawn, self._told = service, deque(), []
        self.draw, self._order = self._drawn.popleft, list
        draw = Transaction.draw
        patch.setattr(Transaction, "draw", lambda each: self._drawn.append(draw(each)) or self._drawn[-1])
        patch.setattr(Transaction, "now", property(lambda _: self.now, lambda *_: None), raising=False)

    def apply(self, *manifests):
        self.service.apply([each for item in manifests for each in (item if isinstance(item, list) else [item])])
        super().apply(*manifests)

    def remove(self, kind, name):
        delete(self.service, Key(kind, "", name))
        super().remove(kind, name)

    def submit(self, document):
        fields = {name: value for name, value in document.items() if name != "name"}
        self.service.submit(document["name"], requests=None, **fields)
        self._uid = self.service.get(document["name"])["uid"]
        super().submit(document)

    def act(self, key, transition, *arguments):
        try:
            self.service.change(key, lambda journal, workload: transition(journal, workload, *arguments))
        except Conflict as refusal:
            with pytest.raises(Conflict) as same:
                super().act(key, transition, *arguments)
            assert same.value.detail == refusal.detail
            raise
        try:
            super().act(key, transition, *arguments)
        except Conflict as refusal:
            raise AssertionError("Only the store allowed it") from refusal

    def run_pass(self, domain):
        if any(Reason.RECONFIGURED in each.causes for each in self.wakeups):
            self._order = by_workload
        admission.run(self.service, domain, lambda *given: run_pass(*given[:3], self.max_changes))
        return super().run_pass(domain)

    def wait(self, seconds):
        """All that has come due fires together, as after an outage."""
        self.now += timedelta(seconds=seconds)
        self._order = by_workload
        with self.at_once():
            due = [each for each in self.workloads.values() if each.due_at and each.due_at <= self.now]
            assert upkeep.fire_timers(self.service) == len(due)
            for workload in due:
                super().act(workload.name, timers.handle_deadlines)
            upkeep.expire_leases(self.service)
            for id in [id for id, lease in self.leases.items() if lease.expires_at <= self.now]:
                super().act(self.workloads[id].name, timers.expire_lease, self.leases.pop(id).attempt)

    def compare(self):
        assert not self._drawn, "The store drew more numbers"

        def read(transaction):
            ids = transaction.value("SELECT ARRAY(SELECT id FROM workloads)")
            return {record.workload.id: record.workload for record in records.by_id(transaction, ids)}

        assert msgspec.to_builtins(self.service.database.plain_transaction(read)) == msgspec.to_builtins(self.workloads)
        assert self.service.woken() == sorted(
            {self.catalog.scheduling_group_of(each.cluster_queue) for each in self.wakeups}
        )
        known = len(self._told)
        news = [json.loads(entry.json) for entry in events.catch_up(self.service, known, 10_000)[1]]
        self._told += news
        order, self._order = self._order, list
        assert order(news) == order(json.loads(msgspec.json.encode(self.events[known:])))

    def _new_uid(self):
        return self._uid


def by_workload(told):
    """Timers and new configuration reach different workloads in no set order."""
    return sorted(told, key=lambda event: event["name"])


def take(history, action, seed):
    history.random = Random(seed)
    with suppress(Conflict):
        getattr(history, f"_{action}")()


seeds = st.integers(0, 2**32)


class StoreAgainstWorld(RuleBasedStateMachine):
    """The quota trees and the actions are those of the scheduler's own random histories."""

    def __init__(self, databases):
        super().__init__()
        self.databases, self.patch = databases, pytest.MonkeyPatch()
        self.service = InProcess(databases.migrated())

    @initialize(kind=st.sampled_from([History, FleetHistory, TimedHistory]), seed=seeds)
    def configure(self, kind, seed):
        self.patch.setattr(kind, "World", staticmethod(partial(Twins, self.service, self.patch)))
        self.actions = kind(seed)
        self.world = self.actions.world
        for wave in (0, 6):  # Full queues, so that what follows has something to preempt.
            with self.world.at_once():
                for number in range(6):
                    take(self.actions, "submit", seed + wave + number)

    @rule(
        action=st.sampled_from(["submit", "submit", "act", "act", "report", "release"]),
        seed=seeds,
        prompt=st.booleans(),
    )
    def request(self, action, seed, prompt):
        self.world.auto = prompt
        take(self.actions, action, seed)

    @rule(action=st.sampled_from(["revise", "wait"]), seed=seeds)
    def change_the_rules_or_the_time(self, action, seed):
        take(self.actions, action, seed)

    @precondition(lambda self: isinstance(self.actions, FleetHistory))
    @rule(action=st.sampled_from(["change_node", "delete_node", "report_stopped"]), seed=seeds)
    def trouble_a_node(self, action, seed):
        take(self.actions, action, seed)

    @rule(choice=st.integers(0, 9))
    def run_one_pass(self, choice):
        if woken := self.service.woken():
            self.world.run_pass(woken[choice % len(woken)])

    @invariant()
    def they_agree(self):
        self.world.compare()

    def teardown(self):
        self.patch.undo()
        try:
            assert violations(self.service.database) == []
        finally:
            self.service.database.close()
            self.databases.drop(self.service.database.url)


def test_the_store_decides_as_the_pure_scheduler_does(databases):
    run_state_machine_as_test(
        lambda: StoreAgainstWorld(databases),
        settings=settings(
            derandomize=not LONG_RUN,
            max_examples=LONG_RUN or 10,
            stateful_step_count=80 if LONG_RUN else 30,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
