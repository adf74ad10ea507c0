"""The reporter process: it tells the service if the runner was killed, or exited during an outage with a result.

It outlives the runner, and reads lines from a pipe: the report to send, an empty line that clears it, and `running` and
`gone` from the command's guard. When the pipe closes, it sends the last report. If the command may still be running, it
sends nothing, and the quota is freed when the lease expires.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from datetime import datetime, timedelta

from queueing.client.errors import Conflict, QueueingError
from queueing.client.lease import Lease, now
from queueing.client.sync import Client
from queueing.client.waiting import withdraw
from queueing.schemas import Fence, Workload

_RETRY_SECONDS = 24 * 3600

# A shell does the waiting, because it costs almost nothing and `pkill -f queueing` does not match it.
_WAIT = """
while IFS= read -r line; do
    case $line in running | gone) state=$line ;; *) report=$line ;; esac
done
[ "$state" = running ] || [ -z "$report" ] || exec "$REPORTER_PYTHON" -P -m "$REPORTER_MODULE" "$report"
"""


class Reporter:
    """The runner's handle on the reporter process."""

    def __init__(self, url: str, token: str, runner: str) -> None:
        self._runner = runner
        variables = {"REPORTER_PYTHON": sys.executable, "REPORTER_MODULE": __name__}
        theirs, self.pipe = os.pipe()
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | variables | {"QUEUEING_URL": url, "QUEUEING_TOKEN": token, "state": "", "report": ""},
            start_new_session=True,
        )
        os.close(theirs)
        self.has_report = False

    def set_abandoned(self, workload: Workload, lease: Lease | None = None) -> None:
        """Sets the report that abandons the workload, in case the runner dies."""
        self._set_report(workload, lease)

    def set_result(self, lease: Lease, outcome: str, exit_code: int | None) -> None:
        attempt = lease.fence["attempt"]
        self._set_report(lease.workload, lease, outcome=outcome, exitCode=exit_code, attempt=attempt, ended=now())

    def clear(self) -> None:
        self.has_report = False
        self.write("")

    def write(self, line: str) -> None:
        with suppress(OSError):  # Without a reporter, the lease still frees the quota.
            os.write(self.pipe, f"{line}\n".encode())

    def close(self) -> None:
        os.close(self.pipe)
        if not self.has_report:
            self._process.wait()

    def _set_report(self, workload: Workload, lease: Lease | None, **more: object) -> None:
        self.has_report = True
        report = {key: workload[key] for key in ("namespace", "name", "uid")} | {"runner": self._runner}
        zero = lease and lease.on_service_clock(0)
        self.write(json.dumps(report | {"zero": zero and zero.isoformat()} | more))


def _send(client: Client, text: str) -> None:
    report = Workload(json.loads(text))
    # `zero` is the service's time at which this machine's monotonic clock began.
    zero, ended = report["zero"], report.get("ended", now())
    ended_at = zero and datetime.fromisoformat(zero) + timedelta(seconds=ended)
    fence = Fence(namespace=report.namespace, uid=report.uid, runner=report.runner, attempt=report.get("attempt"))
    if report.outcome is None:
        client.abandon(report.name, ended_at=ended_at, **fence)
        return
    try:
        workload = client.finish(
            report.name, outcome=report.outcome, exit_code=report.exit_code, ended_at=ended_at, **fence
        )
    except Conflict:
        client._perform(withdraw(report, report["runner"], report.outcome))
        return
    if workload.state != "Finished":  # It waits for a retry, and no runner is left for that.
        client.abandon(report.name, namespace=report.namespace, uid=report.uid, runner=report.runner)


if __name__ == "__main__":
    address = os.environ["QUEUEING_URL"], os.environ["QUEUEING_TOKEN"]
    with suppress(QueueingError), Client(*address, timeout=10, retry_seconds=_RETRY_SECONDS) as service:
        _send(service, sys.argv[1])
