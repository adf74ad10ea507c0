import json
from collections import Counter

from tests.api.limits.fuzz_api import errors_logged, fuzz, populate

# One function serves the routes of every kind. ClusterQueues and LocalQueues stand for the others.
_ALIKE = r"^/v1/(resourceflavors|cohorts|admissionchecks|workloadpriorityclasses|configurations|namespaces(/.name.)?$)"


def test_generated_requests_get_the_documented_answers(new_stack):
    stack = new_stack(workers=0)
    populate(stack)
    record = stack.folder / "requests.har"
    options = ["--seed", "1", "--phases", "fuzzing", "--max-examples", "2", "--exclude-path-regex", _ALIKE]

    ran = fuzz(stack, *options, "--report-har-path", record, capture_output=True, text=True, timeout=300)

    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert errors_logged(stack) == []
    statuses = Counter(each["response"]["status"] for each in json.loads(record.read_text())["log"]["entries"])
    assert min(statuses[200], statuses[422]) >= 10, f"it must get past the guard and the router: {statuses}"
