"""The script of `queueing demo`: a race, a pin and a migration. It uses the public API, and checks every step."""

import textwrap
from collections.abc import Callable
from importlib.resources import files
from typing import Any, NamedTuple

from rich.console import Console

from queueing.cli.output.terminal import print_table
from queueing.client import Client, Conflict
from queueing.model.errors import QueueingError

_GPUS = {"nvidia.com/gpu": "8"}
_CHECK = "capacity"


class StoryBroken(QueueingError):
    """The service did not do what the demo says that it does."""


class Summary(NamedTuple):
    state: str
    runs_on: str | None = None
    reserved: tuple[str, ...] = ()
    pinned: str | None = None
    evictions: int = 0


_PENDING = Summary("Pending")
_PINNED_TO_SPOT = Summary("Admitted", runs_on="spot", pinned="spot")
_PINNED_TO_ON_DEMAND = Summary("Admitted", runs_on="on-demand", pinned="on-demand")
_PINNED_TO_RESERVATION = Summary("Admitted", runs_on="reservation", pinned="reservation")


class Story:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._console = Console(highlight=False, markup=False)

    def tell(self) -> None:
        chapters: list[tuple[str, Callable[[], None]]] = [
            ("The reservation is full", self._fill_the_reservation),
            ("A workload races on-demand against spot", self._race),
            ("The first Ready wins, and the loser's quota goes to the next workload", self._win),
            ("The reservation frees, and pinned workloads stay", self._stay),
            ("In a TryPreferredFlavors queue, the workload migrates instead", self._migrate),
        ]
        self._client.apply([("queues.yaml", files(__package__).joinpath("queues.yaml").read_bytes())])
        for number, (title, chapter) in enumerate(chapters, 1):
            self._console.print(f"\n{number}. {title}", style="bold")
            chapter()

    def _fill_the_reservation(self) -> None:
        self._narrate(
            "The queue 'training' uses HoldFirstAdmission. It has 8 GPUs on each of three flavors, best first: "
            "reservation, on-demand, spot. The last two must pass a capacity check. Every workload here needs 8 GPUs."
        )
        self._submit("nightly", "training")
        self._show({"nightly": _PINNED_TO_RESERVATION})

    def _race(self) -> None:
        self._narrate("'train' holds quota on both other flavors while their checks run. 'tune' has to wait.")
        self._submit("train", "training")
        self._submit("tune", "training")
        self._show({"train": Summary("QuotaReserved", reserved=("on-demand", "spot")), "tune": _PENDING})

    def _win(self) -> None:
        self._narrate("Spot reports Ready first. One transaction admits 'train', pins it, and releases on-demand.")
        racing = self._client.get_workload("train")
        self._report_ready(racing, "spot")
        self._show({"train": _PINNED_TO_SPOT, "tune": Summary("QuotaReserved", reserved=("on-demand",))})
        try:
            self._report_ready(racing, "on-demand")
        except Conflict:
            self._narrate(
                "On-demand's Ready for 'train' comes too late, and gets 409 Conflict. Then 'tune' gets its own."
            )
        else:
            raise StoryBroken("The losing variant's Ready was accepted.")
        self._report_ready(self._client.get_workload("tune"), "on-demand")
        self._show({"train": _PINNED_TO_SPOT, "tune": _PINNED_TO_ON_DEMAND})

    def _stay(self) -> None:
        self._narrate("'nightly' finishes. The best flavor is free, but running work is not restarted to get it.")
        self._client.finish("nightly")
        self._show({"nightly": Summary("Finished"), "train": _PINNED_TO_SPOT, "tune": _PINNED_TO_ON_DEMAND})

    def _migrate(self) -> None:
        self._narrate("The queue 'rendering' has a reservation and spot. 'preview' takes one, and 'film' the other.")
        self._submit("preview", "rendering")
        self._submit("film", "rendering")
        self._show({"preview": Summary("Admitted", runs_on="reservation"), "film": Summary("Admitted", runs_on="spot")})
        self._narrate("'preview' finishes, so 'film' is evicted from spot and admitted on the reservation.")
        self._client.finish("preview")
        self._show({"film": Summary("Admitted", runs_on="reservation", evictions=1), "train": _PINNED_TO_SPOT})

    def _submit(self, name: str, queue: str) -> None:
        self._client.submit({"name": name, "queue": queue, "requests": _GPUS})
        self._wait_until_settled()

    def _report_ready(self, workload: dict[str, Any], flavor: str) -> None:
        reservation = next(variant["reservation"] for variant in workload["variants"] if variant["name"] == flavor)
        self._client.report_check(workload["name"], _CHECK, "Ready", variant=flavor, reservation=reservation)

    def _wait_until_settled(self) -> None:
        if not self._client.settled():
            raise StoryBroken("The workers did not act within 30 s.")

    def _narrate(self, text: str) -> None:
        lines = textwrap.wrap(text, min(self._console.width, 100) - 3)
        print("", *(f"   {line}" for line in lines), sep="\n", end="\n\n")

    def _show(self, expected: dict[str, Summary]) -> None:
        self._wait_until_settled()
        seen = {name: _summarise(self._client.get_workload(name)) for name in expected}
        print_table(
            ["WORKLOAD", "STATE", "RUNS ON", "RESERVED", "PINNED TO", "EVICTIONS"],
            ([name, it.state, it.runs_on, ",".join(it.reserved), it.pinned, it.evictions] for name, it in seen.items()),
            indent="     ",
        )
        for name in expected:
            if seen[name] != expected[name]:
                raise StoryBroken(f"Workload {name} should be {expected[name]}, but is {seen[name]}.")


def _summarise(workload: dict[str, Any]) -> Summary:
    return Summary(
        workload["state"],
        workload["admission"]["variant"] if workload["admission"] else None,
        tuple(variant["name"] for variant in workload["variants"] if variant["state"] == "QuotaReserved"),
        workload["pinnedFlavor"],
        workload["evictions"],
    )
