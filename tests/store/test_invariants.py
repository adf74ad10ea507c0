"""The checker runs after every other store test, so it must be seen to notice each kind of damage."""

from queueing.store import invariants
from tests.support.queues import whole_queue
from tests.support.service import finish, ready

RUNNING = "workload_id = (SELECT id FROM workloads WHERE name = 'running')"
DAMAGE = {
    "UPDATE cluster_queues SET usage = '{}'": "Usage, less",
    "DELETE FROM wakeups": "Usage, less",
    "UPDATE variants SET assignment = '{}'": "Only holders",
    "UPDATE variants SET reservation = 1 WHERE reservation IS NOT NULL": "No two holders",
    "DELETE FROM shapes": "A waiting variant's shape",
    "UPDATE variants SET shape = NULL": "A pending workload",
    "UPDATE workloads SET state = 'Pending' WHERE name = 'running'": "A workload's state",
    "UPDATE workloads SET active = false WHERE name = 'waiting'": "A workload's state",
    "UPDATE workloads SET priority = 7": "A variant has",
    "UPDATE workloads SET pinned_variant = NULL": "The pin names",
    "UPDATE workloads SET pinned_variant = 'spot' WHERE name = 'waiting'": "The pin names",
    f"UPDATE variants SET state = 'Pending', shape = 1 WHERE name = 'on-demand' AND {RUNNING}": "A pinned workload's",
    "UPDATE workloads SET state = 'Evicting' WHERE name = 'running'": "An evicting",
    "DELETE FROM submissions": "A workload keeps",
    "INSERT INTO domains VALUES ('elsewhere'); UPDATE cluster_queues SET domain = 'elsewhere'": "Each ClusterQueue",
    "UPDATE shapes SET cluster_queue = 'gone'": "Nothing unfinished",
    "UPDATE workloads SET layout = 1": "A workload has its queue's",
    "DELETE FROM events WHERE position = 2": "The event feed",
}


def test_each_rule_notices_its_damage(service):
    service.apply(whole_queue("team", {"on-demand": 2, "spot": 3}, mode="HoldFirstAdmission", checks=["capacity"]))
    service.submit("running", "racing", "done", "waiting")
    service.settle()
    service.change("running", ready("spot"))
    service.change("done", finish)
    service.events()

    def rules_broken_by(statement):
        def work(transaction):
            transaction.connection.exec_driver_sql(statement)
            found = invariants._check(transaction)
            transaction.discard()
            return {each.rule for each in found}

        return service.database.once(work)

    noticed = set()
    for statement, rule in DAMAGE.items():
        matching = {each for each in rules_broken_by(statement) if each.startswith(rule)}
        assert matching, statement
        noticed |= matching
    assert noticed == invariants._RULES.keys()
