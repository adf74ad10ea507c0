import json

from queueing.simulation.json_lines import line_of, read_json_lines
from tests.pipelines.labs import work


def test_a_history_keeps_its_arrays_dependencies_and_failures(lab):
    retried = {"retries": 3, "retryBackoffSeconds": 0, "retryOnExitCodes": [7]}
    lab.submit(work("sweep", array="0-1", parallel=1, **retried), work("report", "sweep:Failed"))
    lab.end("sweep-0", outcome="Failed", exit_code=7)
    lab.end("sweep-1", outcome="Failed", exit_code=1)
    lab.end("sweep-0", "report")

    views = [json.loads(json.dumps(lab[name], default=str)) for name in ("sweep-0", "sweep-1", "report")]
    jobs = read_json_lines(enumerate(json.dumps(line_of(each, {})) for each in views), "history").jobs
    assert [(each.name, each.array, each.failures, each.submission.terms.retries or 0) for each in jobs] == [
        ("sweep-0", "sweep", 1, 3),
        ("sweep-1", "sweep", 1, 0),
        ("report", None, 0, 0),
    ]
    assert (jobs[0].submission.terms.max_parallel, jobs[2].submission.after[0].name) == (1, "sweep")
