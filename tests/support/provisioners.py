"""A team whose flavors are provisioned, and real provisioners whose machines are folders with local agents."""

import os
import shlex
import subprocess
from contextlib import suppress

import psutil

from queueing import schemas
from tests.support.agents import Lab
from tests.support.commands import COMMAND
from tests.support.queues import cluster_queue, local_queue, manifest
from tests.support.tenant import answer
from tests.support.waiting import wait_until

NOTE = 'note() { echo "$1 $QUEUEING_MACHINE $QUEUEING_WORKLOAD $QUEUEING_FLAVOR" >> "$SHARED/ledger"; }\n'
MAKE = 'mkdir "$CLOUD/$QUEUEING_MACHINE"; note made\n'
START_AGENT = f"""
exec 9> "$CLOUD/$QUEUEING_MACHINE/lock"; flock 9
{shlex.join(COMMAND)} agent --namespace "$QUEUEING_NAMESPACE" --resource "${{OFFERS:-$QUEUEING_REQUESTS}}" \\
    --data-dir "$CLOUD/$QUEUEING_MACHINE/agent" &
echo $! > "$CLOUD/$QUEUEING_MACHINE/pid"
"""
DESTROY = """
note destroying
m="$CLOUD/$QUEUEING_MACHINE"
if [ -s "$m/pid" ]; then flock -n "$m/lock" true || kill "$(cat "$m/pid")"; flock "$m/lock" true; fi
rm -rf "$m"; note destroyed
"""


def processes_in(folder):
    """The live processes that name the folder in their arguments or their environment."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and str(folder) in str([process.cmdline(), process.environ()]):
                found.append(process)
    return found


class Provisioner:
    """`queueing provisioner` as a process. It keeps its data folder over restarts."""

    def __init__(self, folder, arguments, environment):
        self.folder, self.log = folder, folder.with_suffix(".log")
        self._command = [*COMMAND, "provisioner", "--data-dir", folder, *arguments]
        self._environment = environment
        self.process = None

    def start(self):
        with self.log.open("a") as log:
            self._logged = log.tell()
            self.process = subprocess.Popen(self._command, env=self._environment, stdout=log, stderr=log, cwd="/")
        return self.wait_until_it_says("Serving check")

    def wait_until_it_says(self, words):
        wait_until(lambda: words in self.said() or self.process.poll() is not None, message=words)
        assert self.process.poll() is None, self.said()
        return self

    def said(self):
        """What it has logged since its latest start."""
        return self.log.read_bytes()[self._logged :].decode()

    def wrappers(self):
        return psutil.Process(self.process.pid).children()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cloud(Lab):
    """Its flavors `reserved` and `spot` race, and its check covers both. Scripts note what they do in a ledger."""

    def __init__(self, stack, folder):
        super().__init__(stack, folder)
        self.provisioners, self.machines_folder = [], folder / "cloud"
        self.machines_folder.mkdir()
        self.machines_path = f"/v1/admissionchecks/{self.check}/machines"
        (self.shared / "ledger").touch()
        (self.shared / "ledger").chmod(0o666)

    def open(self, flavors=None, cpu=100, timeout=None, **spec):
        flavors = flavors or [self.reserved, self.spot]
        check = {"controllerName": "queueing/provisioner"} | ({"timeoutSeconds": timeout} if timeout else {})
        spec = {"mode": "HoldFirstAdmission" if len(flavors) > 1 else None, "checks": [self.check], **spec}
        self.apply(
            [
                manifest("AdmissionCheck", self.check, spec=check),
                *(manifest("ResourceFlavor", each, spec={"nodeLabels": {"pool": each}}) for each in flavors),
                cluster_queue(self.name, dict.fromkeys(flavors, cpu), **spec),
                local_queue(self.name, self.name, self.name),
            ]
        )
        return self

    def provisioner(self, create, destroy=DESTROY, *more, environment=None):
        """Returns one that is not started yet. It has a checker's token."""
        name = f"{self.name}-p{len(self.provisioners)}"
        variables = {
            "QUEUEING_URL": self.stack.url,
            "QUEUEING_TOKEN": self.token(name, "checker", checks=[self.check], namespaces=[self.name]),
            "CLOUD": str(self.machines_folder),
            "SHARED": str(self.shared),
        }
        arguments = ["--check", self.check, "--create", NOTE + create, "--destroy", NOTE + destroy]
        arguments += ["--destroy-again-after", "0", *more]
        self.provisioners.append(
            Provisioner(self.folder / name, arguments, os.environ | variables | (environment or {}))
        )
        return self.provisioners[-1]

    def listing(self, **query):
        return answer(self.http.get(self.machines_path, params=query), schemas.MachineList)

    def ledger(self, *events):
        """Each line is an event, a machine, a workload and a flavor."""
        lines = [line.split() for line in (self.shared / "ledger").read_text().splitlines()]
        return [line for line in lines if not events or line[0] in events]

    def wait_for_ledger(self, event, count=1):
        wait_until(lambda: len(self.ledger(event)) >= count, message=f"{count} times {event}")
        return self.ledger(event)

    def wait_until_empty(self, timeout=30):
        """No machine is left, and no record, Node or token of one."""
        wait_until(lambda: not self.listing()["items"], timeout)
        assert not list(self.machines_folder.iterdir())
        names = {line[1] for line in self.ledger()}
        assert not names & {each["name"] for each in self.http.get("/v1/tokens").json()["items"]}
        assert not names & {each["metadata"]["name"] for each in self.http.get("/v1/nodes").json()["items"]}

    def close(self):
        for provisioner in self.provisioners:
            if provisioner.process is not None:
                provisioner.kill()
        left = processes_in(self.machines_folder)  # Only a test that has failed leaves any.
        for process in left:
            with suppress(psutil.Error):
                process.terminate()
        super().close()
        for provisioner in self.provisioners:
            assert provisioner.process is None or "Traceback" not in provisioner.log.read_text(), provisioner.said()
