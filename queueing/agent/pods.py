"""The pods of this node: it brings what runs here into line with what the service assigns.

A pod's command starts at most once. Its folder records the start, and is kept until the service has its end.
From then on, the pod is remembered until the service no longer lists it. The folder is not synced, so a power cut
can lose it. The service's own record of the start covers that.
"""

import asyncio
import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path

import msgspec

from queueing.agent.disks import Disks
from queueing.agent.launch import Launch
from queueing.agent.leftovers import kill_leftovers
from queueing.agent.machine import address_towards
from queueing.agent.measuring.reports import with_totals
from queueing.agent.measuring.totals import TotalsFolder
from queueing.agent.pod import Description, Pod
from queueing.agent.pod_folder import PodFolder
from queueing.agent.settings import Settings
from queueing.agent.spare_folders import SpareFolders
from queueing.agent.supervisors import Supervisors
from queueing.agent.variables import variables_for
from queueing.escaping import escaped
from queueing.execution.environment import hosts_of
from queueing.execution.process_tree import now
from queueing.model.pods import GPU, MAX_MESSAGE_LENGTH
from queueing.schemas import AssignedPod, Json

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2
_SUPERVISOR_KILLED = {"ending": "Exited", "exitCode": 137, "message": "was killed when its supervisor died"}
_MACHINE_RESTARTED = {"ending": "Lost", "message": "was lost when its machine or container was restarted"}

_FORGOTTEN = {"ending": "Lost", "message": "was lost, since its agent's data folder has no record of its start"}


class Pods:
    def __init__(self, settings: Settings, disks: Disks, on_news: Callable[[], None]) -> None:
        self._settings, self._disks, self._on_news = settings, disks, on_news
        self.problem: str | None = None
        """Why the service knows the node as not ready. Pods that are refused then are not placed here again."""
        self._loop = asyncio.get_running_loop()
        self._pods: dict[str, Pod] = {}
        self._supervisors = Supervisors()
        self._boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._folder = settings.data_dir / "pods"
        self._folder.mkdir(exist_ok=True)
        self._spares, self._totals = SpareFolders(settings.data_dir), TotalsFolder(settings.data_dir)
        self._retry: asyncio.TimerHandle | None = None
        self._last_warning = ""

    def __iter__(self) -> Iterator[Pod]:
        return iter(list(self._pods.values()))

    def take_up(self) -> None:
        """Reads the pods that an earlier agent left. Each keeps its deadlines until the service answers."""
        for path in sorted(self._folder.iterdir()):
            folder = PodFolder(str(path))
            if (stored := folder.description()) is None:
                folder.remove()
                continue
            pod = self._pods[path.name] = Pod(path.name, msgspec.convert(stored, Description), folder, self._spares)
            pod.is_prepared, pod.launched_at = True, now()
            if (control := folder.open_for_agent()) is None:
                self._collect(pod, _MACHINE_RESTARTED)
            else:
                self._watch(pod, control)

    def known(self) -> dict[str, str | None]:
        """A pod of an earlier agent has no revision yet, so the service answers at once."""
        return {
            pod.id: None if pod.end is not None else pod.assigned.revision if pod.assigned else ""
            for pod in self._pods.values()
            if not pod.is_disowned
        }

    def follow(self, assigned: Sequence[AssignedPod], known: Container[str], asked_at: float) -> None:
        """Takes the service's whole list. A pod that is not on it has no quota, and is killed.

        `known` is what the request named. The answer has no program for those, even if one is forgotten by now.
        """
        listed = {each.id: each for each in assigned}
        for id, each in listed.items():
            if id not in self._pods and id not in known:
                self._add(each)
        for pod in self:
            pod.assigned, pod.asked_at = listed.get(pod.id), asked_at
            pod.is_disowned = pod.assigned is None
            pod.program = pod.program or (pod.assigned.program if pod.assigned else None)
            pod.send_deadlines()
            if pod.is_disowned and (pod.is_delivered or pod.is_waiting):
                pod.free_port()
                del self._pods[pod.id]
        self._start_waiting()

    def _add(self, assigned: AssignedPod) -> None:
        description = Description(assigned.namespace, assigned.name, assigned.uid, assigned.attempt, assigned.rank)
        folder = PodFolder(f"{self._folder}/{assigned.id}")
        pod = self._pods[assigned.id] = Pod(assigned.id, description, folder, self._spares)
        if assigned.started:
            # Nobody knows its devices, so none is handed out until its processes are gone.
            description.gpus, description.cgroups = self._settings.hardware.gpus, self._settings.cgroups
            pod.is_prepared, pod.launched_at = True, now()
            self._loop.call_soon(self._end_when_gone, pod, _FORGOTTEN)

    def _start_waiting(self) -> None:
        for pod in self:
            if pod.is_waiting and pod.assigned is not None:
                try:
                    self._advance(pod, pod.assigned)
                except OSError as error:
                    self._warn_and_retry(f"A pod cannot be started for now: {error}")

    def _advance(self, pod: Pod, assigned: AssignedPod) -> None:
        program, settings = pod.program, self._settings
        if assigned.action == "Stop":
            self._end(pod, {"ending": "Stopped"})
        elif self.problem is not None:
            self._end(pod, {"ending": "Refused", "message": f"was not started, since {self.problem}"})
        elif program is None or assigned.namespace not in settings.accounts:
            self._end(
                pod, {"ending": "Stopped", "message": "was refused by an agent that does not serve its namespace"}
            )
        elif (gpus := program.requests.get(GPU, 0)) > len(settings.hardware.gpus):
            self._end(pod, {"ending": "Stopped", "message": "needs more GPUs than the agent now has"})
        else:
            is_prepared = pod.is_prepared or self._prepare(pod, assigned, gpus)
            if is_prepared and assigned.action == "Run" and now() < min(pod.deadlines()[:2]):
                self._launch(pod, assigned)

    def _prepare(self, pod: Pod, assigned: AssignedPod, gpus: int) -> bool:
        """Gives the pod its devices. They may still be in use by a pod whose quota was taken by force."""
        others = [each for each in self._pods.values() if each.is_prepared and each.end is None]
        taken = {gpu for each in others for gpu in each.description.gpus}
        free = [gpu for gpu in self._settings.hardware.gpus if gpu not in taken]
        if len(free) < gpus or any(each.is_disowned and each.description.uid == assigned.uid for each in others):
            return False
        if assigned.action == "Prepare" and assigned.rank == 0:
            pod.listener = _listener()
            address = self._settings.address or address_towards(self._settings.service_host)
            pod.rendezvous = {"address": address, "port": pod.listener.getsockname()[1]}
        pod.description.gpus, pod.is_prepared = free[:gpus], True
        if assigned.action == "Prepare":
            self._on_news()
        return True

    def _launch(self, pod: Pod, assigned: AssignedPod) -> None:
        program, description, settings = pod.program, pod.description, self._settings
        assert program is not None
        account = settings.accounts[assigned.namespace]
        # The command's account cannot enter the agent's folder.
        hostfile = description.hostfile = f"{tempfile.gettempdir()}/hosts-{secrets.token_hex(8)}"
        description.ready_after_seconds, description.cgroups = program.ready_after_seconds, settings.cgroups
        description.boot_id = self._boot_id
        working_dir = program.working_dir or (account.home if os.path.isdir(account.home) else tempfile.gettempdir())
        launch = Launch(
            pod.folder.path,
            program["command"],
            program["programName"],
            variables_for(settings, assigned, program, description.gpus, working_dir, hostfile, pod.checkpoint_file),
            working_dir,
            account.name,
            account.ids,
            settings.cgroups and (settings.cgroups.cpu, settings.cgroups.memory),
            program["requests"].get("cpu", 0),
            program["requests"].get("memory", 0),
        )
        try:
            pod.create_files(hosts_of(program.admission))
            self._hand_over(pod, launch)
        except OSError:
            if pod.control is None:
                pod.remove_files()
            raise

    def _hand_over(self, pod: Pod, launch: Launch) -> None:
        theirs = pod.folder.open_for_supervisor()
        try:
            control = pod.folder.open_for_agent()
            assert control is not None
            # From here on only the FIFO says whether a supervisor has the pod, also if the sending fails.
            self._watch(pod, control)
            pod.launched_at = now()
            pod.send_deadlines()
            pod.free_port()
            pod.supervisor = self._supervisors.assign(launch, theirs)
        finally:
            os.close(theirs)
        pod.start_timer = self._loop.call_later(pod.description.ready_after_seconds + 0.01, self._note_started, pod)

    def _note_started(self, pod: Pod) -> None:
        """A pod that ends sooner gets only one line in the log, and one report."""
        log.info("Started %s", pod)
        self._on_news()

    def _watch(self, pod: Pod, control: int) -> None:
        def on_closed() -> None:
            self._loop.remove_reader(control)
            os.close(control)
            pod.control = None
            self._collect(pod, _SUPERVISOR_KILLED)

        pod.control = control
        self._loop.add_reader(control, on_closed)

    def _collect(self, pod: Pod, without_result: Json) -> None:
        """Handles a pod that has no supervisor any more."""
        (may_have_started, result), supervisor = pod.folder.outcome(), pod.supervisor
        pod.supervisor = None
        if pod.start_timer is not None:
            pod.start_timer.cancel()
        if supervisor is not None:
            (self._supervisors.take_back if result else self._supervisors.dismiss)(supervisor)
        is_of_this_boot = pod.description.boot_id == self._boot_id
        if result is not None:
            self._end(pod, result if is_of_this_boot else result | {"endedAt": now()})
        elif not may_have_started:
            pod.remove_files()
            pod.launched_at = None
            if pod.program is None or pod.is_disowned:
                del self._pods[pod.id]  # The service sends its program again, if it is still wanted.
            else:
                self._warn_and_retry("A supervisor did not start its pod")
        elif is_of_this_boot:
            self._end_when_gone(pod, without_result)
        else:
            self._end(pod, without_result)
        if pod.end is not None:
            self._start_waiting()

    def _end_when_gone(self, pod: Pod, end: Json) -> None:
        if kill_leftovers(pod.id, pod.description.cgroups):
            self._loop.call_later(0.05, self._end_when_gone, pod, end)
        else:
            self._end(pod, end)
            self._start_waiting()

    def _end(self, pod: Pod, end: Json) -> None:
        if message := end.get("message"):  # It may quote a script, and the service refuses NUL.
            end = end | {"message": escaped(message)[:MAX_MESSAGE_LENGTH]}
        pod.end = {"endedAt": now()} | with_totals(end, pod, self._totals)
        pod.free_port()
        log.info("Ended %s: %s", pod, end.get("message") or f"{end['ending']} ({end.get('exitCode', 'not started')})")
        self._on_news()

    def _warn_and_retry(self, warning: str) -> None:
        if warning != self._last_warning:
            log.warning("%s. The agent tries again.", warning)
        self._last_warning = warning
        self._disks.doubt()
        if self._retry is not None:
            self._retry.cancel()
        self._retry = self._loop.call_later(_RETRY_SECONDS, self._start_waiting)


def _listener() -> socket.socket:
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", 0), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server(("", 0))
