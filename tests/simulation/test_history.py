import json

import msgspec

from queueing.manifests import read_submission
from queueing.model.record import Record
from queueing.service.workloads.views import workload_view
from queueing.simulation.json_lines import line_of, read_json_lines
from tests.support import quota_builders as build
from tests.support.world import World


def test_a_finished_workload_becomes_a_line_that_reads_back():
    world, job = World(build.queue("q", 4)), build.job("a", 2, limit=100)
    world.submit(job)
    world.wait(30)

    def line(priorities=None, **fields):
        known = {"workload": world["a"], "document": read_submission(job).document, "labels": {}}
        view = workload_view(Record(**known, lease_expires_at=None), world.catalog)
        return line_of(msgspec.json.decode(msgspec.json.encode(view)) | fields, priorities or {})

    assert line() is None
    world.finish("a", attempt=1)
    (read,) = read_json_lines([(1, json.dumps(line()))], "history").jobs
    assert (read.name, read.run_seconds, read.submit_time) == ("a", 30, world["a"].created_at)
    assert read.submission.pod_sets == world["a"].pod_sets and read.submission.terms == world["a"].terms
    # A Job may have asked for what the short form refuses.
    tiny = line(podSets=[{"requests": {"memory": "7"}}], requests={"memory": "7"})
    assert read_json_lines([(1, json.dumps(tiny))], "history").jobs[0].submission.pod_sets[0].requests == {"memory": 7}
    # A priority that its class gave is left to the class, so that a replay can try another value.
    assert [line({"high": 7}, priorityClass="high", priority=each).get("priority") for each in (7, 8)] == [None, 8]
