"""The doctor's check of the agents: which are silent, can start no pods, or do not hold them to their requests."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from queueing.service.operations.doctor.findings import Verdict, duration, ok, some, warning
from queueing.service.reporting import agent_states
from queueing.store.database import Database
from queueing.store.operations import diagnostics
from queueing.store.transaction import Transaction


def _read(transaction: Transaction) -> tuple[datetime, list[agent_states.AgentState]]:
    transaction.observe()
    return transaction.now, agent_states.of(transaction.catalog)


def check(database: Database, seconds: float) -> Iterator[Verdict]:
    now, agents = diagnostics.read(database, _read, seconds)
    silent = [
        f"{each.node} for {duration((now - each.silent_since).total_seconds())}"
        for each in agents
        if each.silent_since and not each.cordoned
    ]
    unable = [f"{each.node}, since {each.problem}" for each in agents if each.problem and not each.cordoned]
    unlimited = [each.node for each in agents if not (each.limits_enforced or each.silent_since)]
    if silent:
        yield warning(
            f"Silent, so their nodes get no work: {some(silent)}.",
            "Start `queueing agent` there, or read its log. Cordon a node that is away on purpose, or delete it.",
        )
    if unable:
        yield warning(
            f"These nodes take no new work: {some(unable, '; ')}.",
            "Mend that on the machine. Its node is then ready again by itself.",
        )
    if unlimited:
        yield warning(
            f"Commands can take more CPU and memory than they request on {some(unlimited)}.",
            "Run those agents as root, where they can write to cgroups. Each one's log says what it lacks.",
        )
    if not (silent or unable or unlimited):
        counts = Counter(each.state.lower() for each in agents)
        summary = ", ".join(f"{count} {state}" for state, count in counts.items())
        yield ok(f"{summary}." if agents else "None is registered, so no submitted command runs.")
