"""Generated requests, many of them garbage, get only the answers that the OpenAPI document describes."""

import json
import re
from collections import Counter
from urllib.parse import urlsplit

from tests.api.limits.fuzz_api import errors_logged, fuzz, populate

# One function serves the routes of every kind. ClusterQueues and LocalQueues stand for the others.
_ALIKE = (
    r"^/v1/(resourceflavors|cohorts|admissionchecks|(workload)?priorityclasses|configurations|namespaces(/.name.)?$"
    r"|(namespaces/.namespace./)?(limitranges|(cluster)?trainingruntimes))"
)


def untried_operations(document, requests):
    """Returns the operations that should have had a request and got none."""
    sent = {(each["method"].lower(), urlsplit(each["url"]).path) for each in requests}
    return [
        f"{method} {path}"
        for path, operations in document["paths"].items()
        if not re.search(_ALIKE, path)
        for method in operations
        if not any(how == method and re.fullmatch(re.sub("{.*?}", "[^/]+", path), where) for how, where in sent)
    ]


def test_generated_requests_get_the_documented_answers(new_stack):
    stack = new_stack(workers=0)
    populate(stack)
    record = stack.folder / "requests.har"
    options = ["--seed", "1", "--phases", "fuzzing", "--max-examples", "2", "--exclude-path-regex", _ALIKE]

    ran = fuzz(stack, *options, "--report-har-path", record, capture_output=True, text=True, timeout=300)

    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert errors_logged(stack) == []
    entries = json.loads(record.read_text())["log"]["entries"]
    assert untried_operations(stack.http.get("/openapi.json").json(), [each["request"] for each in entries]) == []
    statuses = Counter(each["response"]["status"] for each in entries)
    bad_bodies = sum("postData" in each["request"] and each["response"]["status"] in (400, 422) for each in entries)
    assert len(entries) >= 100, statuses
    assert min(statuses[200], statuses[422], bad_bodies) >= 10, f"Too few got past the token and the router: {statuses}"
