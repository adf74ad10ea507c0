"""The checker runs after every other store test, so it must be seen to notice each kind of damage."""

from queueing.manifests import read_submission
from queueing.service.pipelines import submitting
from queueing.service.workloads import submissions
from queueing.store.operations import invariants
from tests.pipelines.labs import work as step
from tests.support.node_builders import node, placing_queue, system_workload
from tests.support.queues import whole_queue
from tests.support.quota_builders import budget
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
    "UPDATE workloads SET state = 'Evicting', due_at = NULL WHERE name = 'running'": "An evicting",
    "DELETE FROM submissions": "A workload keeps",
    "INSERT INTO domains VALUES ('elsewhere'); UPDATE cluster_queues SET domain = 'elsewhere'": "Each ClusterQueue",
    "UPDATE shapes SET cluster_queue = 'gone'": "Nothing unfinished",
    "UPDATE workloads SET layout = 1": "A workload has its queue's",
    "DELETE FROM events WHERE position = 2": "The event feed",
    """UPDATE variants SET usage = '{"spot/cpu": 1}' WHERE state = 'Admitted'""": "A holder's usage",
    """UPDATE workloads SET run = '{"eviction": {"reason": "Requeued"}}'""": "A workload has an eviction",
    "UPDATE workloads SET due_at = due_at + interval '1 second'": "A workload's timer",
    "UPDATE variants SET not_before = now() WHERE state = 'Pending'": "A workload's timer",
    "DELETE FROM leases": "A running attempt",
    "UPDATE workloads SET starting = true": "Only a holder can",
    """UPDATE variants SET checks = '{"capacity": {}}' WHERE state = 'Admitted'""": "An admitted variant",
    """UPDATE variants SET checks = '{"capacity": {"state": "Ready"}}'""": "A reservation that has passed",
    "DELETE FROM objects WHERE kind = 'LocalQueue'": "An unfinished workload's LocalQueue",
    "INSERT INTO hook_calls (reservation, check_name, body) VALUES (1, 'capacity', '{}')": "A webhook call",
    "UPDATE variants SET reservation = reservation + 1000": "No number",
    "UPDATE objects SET revision = 99": "No number",
    "DELETE FROM sampling": "Each table of counters",
    "UPDATE tallying SET position = 999": "The metrics",
    "UPDATE placements SET pods = pods + 1": "The placements",
    "DELETE FROM placements": "The placements",
    "DELETE FROM node_usage": "A node's usage",
    """INSERT INTO vacancies (node, load) VALUES ('a', '{"pods": 1}')""": "A node's usage",
    "INSERT INTO agents VALUES ('a', 'id', NULL, now(), true)": "A node is silent",
    "DELETE FROM node_statuses": "Each Node has a status",
    "DELETE FROM objects WHERE kind = 'Node'": "Pods on a deleted node",
    """UPDATE submissions SET labels = '{"a": "b"}'""": "An unfinished workload's pods",
    "UPDATE accounts SET held = '{}'": "What a budget holds",
    "DELETE FROM settlements": "What a budget holds",
    "DELETE FROM rollouts": "Each SystemWorkload",
    "DELETE FROM posts": "Each instance",
    "DELETE FROM dependencies": "A dependant waits",
    "INSERT INTO follow_ups (namespace, rank, action, workload_id) VALUES ('other', 0, 'Check', 1)": "Follow-ups have",
    "UPDATE workloads SET state = 'Admitted' WHERE array_id IS NOT NULL": "No array runs",
}


def test_each_rule_notices_its_damage(service):
    service.apply(whole_queue("team", {"on-demand": 2, "spot": 3}, mode="HoldFirstAdmission", checks=["capacity"]))
    service.apply(
        [*placing_queue("fleet"), node("a"), system_workload("agent", "fleet"), budget("b", 99, clusterQueue="team")]
    )
    service.submit("running", "racing", "done", "waiting", leaseSeconds=600, maximumExecutionTimeSeconds=600)
    service.apply(whole_queue("pipeline", {"steps": 9}))
    steps = step("sweep", array="0-1", parallel=1, queue="pipeline"), step("last", "sweep", queue="pipeline")
    submitting.submit(service, [submissions.named(read_submission(each)) for each in steps])
    service.settle()
    service.change("running", ready("spot"))
    service.change("done", finish)
    service.events()

    def rules_broken_by(statement):
        def work(transaction):
            transaction.connection.exec_driver_sql(statement)
            found = invariants.check(transaction)
            transaction.discard()
            return {each.rule for each in found}

        return service.database.once(work)

    noticed = set()
    for statement, rule in DAMAGE.items():
        matching = {each for each in rules_broken_by(statement) if each.startswith(rule)}
        assert matching, statement
        noticed |= matching
    assert noticed == invariants._RULES.keys()

    unreadable = rules_broken_by("""UPDATE cluster_queues SET usage = '{"spot/cpu": "x"}'; DELETE FROM sampling""")
    assert {each.partition(" ")[0] for each in unreadable} == {"Usage,", "Each"}
