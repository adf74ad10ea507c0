"""The doctor's check of the Kubernetes bridges: which are silent, and how much work waits for them."""

from collections.abc import Iterator
from datetime import datetime

from queueing.model.config.rules import Bridge
from queueing.service.operations.doctor.findings import Verdict, duration, ok, some, warning
from queueing.store.bridges import workloads
from queueing.store.database import Database
from queueing.store.operations import diagnostics
from queueing.store.transaction import Transaction


def _read(transaction: Transaction) -> tuple[datetime, list[Bridge], dict[str, workloads.Counts]]:
    transaction.observe()
    bridges = transaction.catalog.bridges
    return transaction.now, [bridges[name] for name in sorted(bridges)], workloads.counts(transaction)


def check(database: Database, seconds: float) -> Iterator[Verdict]:
    now, bridges, counts = diagnostics.read(database, _read, seconds)
    for bridge in bridges:
        if bridge.silent_since:
            own = counts.get(bridge.name, workloads.Counts(0, 0, 0))
            yield warning(
                f"Bridge {bridge.name} has been silent for {duration((now - bridge.silent_since).total_seconds())}, "
                f"so its cluster gets no work. Workloads that wait for it: {own.unfinished:,}, of which "
                f"{own.claimed:,} keep their quota and {own.evicting:,} have been told to stop.",
                "Start `queueing bridge`, or read its log. If the cluster is gone, cancel its workloads with --force, "
                f"and run `queueing bridge --unregister --name {bridge.name}`.",
            )
    if not any(each.silent_since for each in bridges):
        yield ok(f"Answering: {some([each.name for each in bridges])}." if bridges else "None is registered.")
