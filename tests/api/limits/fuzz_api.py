"""Schemathesis against a stack of its own on loopback: python -m tests.api.limits.fuzz_api [OPTION...].

The options are those of `schemathesis run`.
"""

import os
import re
import subprocess
import sys

from queueing import broker
from tests.api.limits.standalone import own_stack
from tests.support.commands import ROOT
from tests.support.queues import manifest, whole_queue

# Most other checks assume that the schema alone decides what is valid. But a queue must exist, and a count may be "2".
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,"
    "unsupported_method,allow_header_conformance"
)

# Generated names alone would get no further than 404.
CONFIGURATION = """
headers = { Authorization = "Bearer ${FUZZ_TOKEN}", Accept = "application/json" }
hooks = "tests.api.limits.fuzz_hooks"
request-timeout = 10
max-redirects = 0
warnings = false

[dictionaries]
namespaces.values = ["default"]
names.values = ["team", "waiting", "reserved", "running"]
queues.values = ["team"]
checks.values = ["capacity"]

[parameters]
"path.namespace" = { dictionary = "namespaces", probability = 0.8 }
"path.name" = { dictionary = "names", probability = 0.8 }
"path.check" = { dictionary = "checks", probability = 0.8 }
"body.queue" = { dictionary = "queues", probability = 0.8 }
"""


def populate(stack):
    quotas = {"team": 2, "spot": 0}
    classes = [manifest("Cohort", "team"), manifest("WorkloadPriorityClass", "team", value=1)]
    stack.http.post("/v1/apply", json=whole_queue("team", quotas, checks=["capacity"]) + classes).raise_for_status()
    items = [{"name": name, "queue": "team", "requests": {"cpu": 1}} for name in ("running", "reserved", "waiting")]
    stack.http.post("/v1/workloads/batch", json={"items": items}).raise_for_status()


def fuzz(stack, *options, **how):
    """No worker of the stack may serve the queue `hooks`, or a generated manifest could have it call any address."""
    assert all(worker.command[worker.command.index("--queues") + 1] == "admission" for worker in stack.workers)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+", stack.url)
    (stack.folder / "schemathesis.toml").write_text(CONFIGURATION)
    # A proxy from the environment would carry the requests off this machine.
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {"FUZZ_TOKEN": stack.token, "PYTHONPATH": str(ROOT)}
    environment["HYPOTHESIS_STORAGE_DIRECTORY"] = str(ROOT / ".hypothesis")  # Its table of characters is slow to make.
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{stack.url}/openapi.json", "--checks", CHECKS]
    command += ["--generation-database", "none", "--suppress-health-check", "all", "--no-color", *options]
    return subprocess.run(command, cwd=stack.folder, env=environment, **how)


def main(options):
    with own_stack() as stack:
        stack.add_worker(broker.ADMISSION_QUEUE)
        populate(stack)
        stack.http.get("/v1/settled").raise_for_status()
        report = {"state": "Ready"}
        stack.http.post("/v1/namespaces/default/workloads/running/checks/capacity", json=report).raise_for_status()
        status = fuzz(stack, *options).returncode
        errors = errors_logged(stack)
        print(*errors[:20], f"The servers logged {len(errors)} errors.", sep="\n")
        return status or bool(errors)


def errors_logged(stack):
    lines = (line for part in (*stack.apis, *stack.workers) for line in part.log.read_text().splitlines())
    return [line for line in lines if '"level": "error"' in line]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
