"""One module has the locks."""

import re

from tests.support.commands import ROOT

LOCK = re.compile(
    r"FOR (NO KEY )?UPDATE(?!( OF \w+)? SKIP LOCKED)|pg_advisory_xact_lock|FROM workloads[^;\"]*FOR (NO KEY )?UPDATE"
)


def test_no_other_module_locks_a_workload_or_waits_for_a_lock():
    files = [path for path in (ROOT / "queueing/store").rglob("*.py") if LOCK.search(path.read_text())]
    assert [path.name for path in files] == ["locks.py"]
