"""The script of `queueing demo`: machines race to boot, and a command runs on the first. It checks every step."""

import textwrap
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from rich.console import Console

from queueing.cli.demo import cloud
from queueing.cli.output.terminal import print_table
from queueing.client import Client, machine_operations
from queueing.model.errors import QueueingError
from queueing.schemas import ProvisionedMachine, Workload

PATIENCE_SECONDS = 60
_NAME, _WINNER = "train", "spot-west"
_FLAVORS = ("on-demand", "spot-east", _WINNER)
_SCRIPT = 'for epoch in 1 2 3; do echo "epoch $epoch on $QUEUEING_NODE"; sleep 1; done'


class StoryBroken(QueueingError):
    """The service did not do what the demo says that it does."""


class Story:
    def __init__(self, client: Client, folder: Path) -> None:
        self._client, self._folder = client, folder
        self._console = Console(highlight=False, markup=False)
        self._machines: dict[str, str] = {}
        """The name of each flavor's machine."""

    def tell(self) -> None:
        chapters: list[tuple[str, Callable[[], None]]] = [
            ("Quota is reserved on three flavors, and a machine boots on each", self._race),
            ("The first to be Ready wins and is pinned, and the losers are destroyed", self._win),
            ("The work runs on the winner's machine", self._run),
            ("The work ends, and its machine is destroyed", self._end),
        ]
        self._client.apply([("queues.yaml", files(__package__).joinpath("queues.yaml").read_bytes())])
        with cloud.running_cloud(self._client, self._folder) as self._cloud:
            try:
                for number, (title, chapter) in enumerate(chapters, 1):
                    self._console.print(f"\n{number}. {title}", style="bold")
                    chapter()
            except BaseException:
                with suppress(QueueingError):
                    self._client.delete(_NAME)
                    self._await("its machines to be destroyed", lambda: not self._recorded())
                raise

    def _race(self) -> None:
        self._narrate(
            "The queue 'cloud' has quota, and no machines. `queueing provisioner` makes them with a site's own "
            "commands, which here start local agents. The workload 'train' needs 2 CPUs, on any flavor."
        )
        command = {"command": ["sh", "-c", _SCRIPT], "workingDir": "/"} if cloud.HAS_AGENTS else {}
        self._client.submit({"name": _NAME, "queue": "cloud", "requests": {"cpu": "2"}, **command})
        self._await("three machines to boot", lambda: len(self._cloud.machines()) == len(_FLAVORS))
        self._machines = {each.flavor: each.name for each in self._recorded()}
        workload = self._client.get_workload(_NAME)
        self._show(workload, "booting")
        _expect("its variants", [each.state for each in workload.variants], ["QuotaReserved"] * len(_FLAVORS))

    def _win(self) -> None:
        self._narrate(
            f"The machine on {_WINNER} is up first. One transaction admits '{_NAME}' there, pins it, and releases the "
            "other flavors' quota. Their machines are destroyed while they still boot."
        )
        self._cloud.finish_booting(self._machines[_WINNER])
        workload = self._client.wait(_NAME, timeout=PATIENCE_SECONDS)
        self._await("the losers to be destroyed", lambda: self._cloud.machines() <= {self._machines[_WINNER]})
        self._show(workload, "running")
        _expect("its pinned flavor", workload.pinned_flavor, _WINNER)

    def _run(self) -> None:
        if not cloud.HAS_AGENTS:
            self._narrate("Agents need Linux, so here the workload has no command, and the demo finishes it.")
            self._client.finish(_NAME)
            return
        self._narrate(f"$ queueing logs {_NAME} --follow")
        printed = ""
        for piece in self._client.follow_logs(_NAME):
            print(textwrap.indent(text := piece.data.decode(), "     "), end="", flush=True)
            printed += text
        _expect("its output", printed, "".join(f"epoch {each} on {self._machines[_WINNER]}\n" for each in (1, 2, 3)))

    def _end(self) -> None:
        workload = self._client.wait(_NAME, "Finished", timeout=PATIENCE_SECONDS)
        _expect("its outcome and evictions", (workload.outcome, workload.evictions), ("Succeeded", 0))
        if cloud.HAS_AGENTS:
            _expect("its attempts", workload.attempts, 1)
        self._await("the winner to be destroyed", lambda: not (self._cloud.machines() or self._recorded()))
        self._narrate(f"'{_NAME}' has succeeded. No machine, Node or token of the race is left.")
        self._show(workload, "running")
        _expect("the Nodes", self._client.list_objects("nodes"), [])
        _expect("the tokens", [each.name for each in self._client.list_tokens()], ["provisioner"])

    def _recorded(self) -> list[ProvisionedMachine]:
        return self._client._perform(machine_operations.list_machines(cloud.CHECK)).machines

    def _await(self, what: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise StoryBroken(f"The demo waited {PATIENCE_SECONDS} s for {what}.")
            time.sleep(0.05)

    def _narrate(self, text: str) -> None:
        lines = textwrap.wrap(text, min(self._console.width, 100) - 3)
        print("", *(f"   {line}" for line in lines), sep="\n", end="\n\n", flush=True)

    def _show(self, workload: Workload, if_it_exists: str) -> None:
        existing = self._cloud.machines()
        print_table(
            ["FLAVOR", "VARIANT", "MACHINE", "WHICH IS"],
            (
                [
                    each.name,
                    each.state + (", pinned" if each.name == workload.pinned_flavor else ""),
                    self._machines[each.name],
                    if_it_exists if self._machines[each.name] in existing else "destroyed",
                ]
                for each in workload.variants
            ),
            indent="     ",
        )


def _expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise StoryBroken(f"For workload {_NAME}, {what} should be {expected!r}, and not {found!r}.")
