"""The doctor's check of provisioned machines: those that nothing needs cost money until a provisioner destroys them."""

from collections import defaultdict
from collections.abc import Iterator

from queueing.service.operations.doctor.findings import Verdict, duration, ok, some, warning
from queueing.store.agents import machines
from queueing.store.database import Database
from queueing.store.operations import diagnostics

_OVERDUE_SECONDS = 300
"""A cloud may take minutes to destroy a machine, and the service cannot tell that from an absent provisioner."""


def check(database: Database, seconds: float) -> Iterator[Verdict]:
    unwanted, overdue = diagnostics.read(database, machines.unwanted, seconds), defaultdict(list)
    for each in unwanted:
        if each.seconds is None:
            overdue[each.check].append(each.name)
        elif each.seconds >= _OVERDUE_SECONDS:
            overdue[each.check].append(f"{each.name} for {duration(each.seconds)}")
    for name, waiting in overdue.items():
        yield warning(
            f"Machines of check {name} that cost money until they are destroyed ({len(waiting)}): {some(waiting)}.",
            f"Start `queueing provisioner --check {name}`. If it runs, its log says why destroy does not succeed.",
        )
    if not overdue:
        yield ok(f"{len(unwanted)} to be destroyed, none overdue." if unwanted else "None waits to be destroyed.")
