"""The short form of `make chaos`. It leaves out the commands, and the faults that take 5 s or more to sit out."""

from bench.chaos.audit import audit
from bench.chaos.run import Options, run_seed

FAULTS = [
    "kill-worker",
    "kill-api",
    "kill-redis",
    "flush-redis",
    "duplicate-tasks",
    "cut-connections",
    "crash-postgres",
]


def test_the_guarantees_hold_while_processes_die(tmp_path):
    outcome = run_seed(1, FAULTS, tmp_path, Options(has_commands=False))

    assert outcome.problems == [], f"The logs are in {tmp_path}"
    assert sorted(each.fault for each in outcome.recoveries) == sorted(FAULTS)

    # The audit is tight: had each quota been smaller by one cpu, it would have objected to this very history.
    for tree in outcome.history.edits.values():
        for name, node in tree.items():
            smaller = {flavor: quota._replace(nominal=quota.nominal - 1) for flavor, quota in node.quotas.items()}
            tree[name] = node._replace(quotas=smaller)
    assert any("granted twice" in problem for problem in audit(outcome.history).problems)
