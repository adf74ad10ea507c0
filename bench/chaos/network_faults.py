"""Partitions and delays between each pair of parts that talk, and a failover after which the primary is unreachable."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from bench.chaos import failover
from bench.chaos.cluster import STANDBY
from bench.chaos.fleet import WEBHOOK
from bench.chaos.fleet_faults import fleet_of, roaming, wait_until_moved
from bench.chaos.injection import Fault, FaultContext, Injection, hold
from bench.chaos.network import Detour, Direction, Link, impaired
from bench.chaos.targeting import (
    IN_APPLY,
    IN_PASS,
    IN_WORKLOAD_CHANGE,
    WAIT_SECONDS,
    FaultMissed,
    catch,
    confirm_transaction,
)
from queueing.local.ports import HOST
from queueing.local.waiting import eventually

_PARTITION_SECONDS, _DELAYED_SECONDS = 20, 10
"""A partition outlasts the 15 s after which a connection to Postgres gives up."""
_STANDBY_PARTITION_SECONDS = 14
"""Postgres keeps that connection, and TCP doubles its pauses: it tries again after 13, 26 and 51 s."""
_NEAR, _FAR = 0.02, 0.5
"""The delay each way. A transaction holds its locks for dozens of round trips, so Postgres is never far away."""
_HEALTH_CHECK_SECONDS = 2


class Pair(NamedTuple):
    description: str
    links: list[Link]


Chooser = Callable[[FaultContext], Pair]


def _own_link(context: FaultContext, client: str, server: str, port: int) -> Pair:
    return Pair(f"{client} and {server}", [Link(context.cluster.address(client), port)])


def _with_server(kind: str, server: str, context: FaultContext) -> Pair:
    client = context.random.choice(getattr(context.cluster, kind))
    return _own_link(context, client.name, server, getattr(context.cluster, server).port)


def _with_api(context: FaultContext, client: str) -> Pair:
    api = fleet_of(context).api_of(client)
    return _own_link(context, client, api.name, context.cluster.api_ports[api.name])


def _agent_api(context: FaultContext) -> Pair:
    return _with_api(context, roaming(fleet_of(context))[1].name)


def _provisioner_api(context: FaultContext) -> Pair:
    """Its machines share its address."""
    return _with_api(context, fleet_of(context).provisioner.name)


def _worker_webhook(context: FaultContext) -> Pair:
    return Pair("the workers and the webhook", [Link(context.cluster.address(WEBHOOK), fleet_of(context).webhook_port)])


def _clients_api(context: FaultContext, index: int | None = None) -> Pair:
    api = context.random.choice(context.cluster.apis) if index is None else context.cluster.apis[index]
    return Pair(f"the clients and {api.name}", [Link(HOST, context.cluster.api_ports[api.name])])


def _confirm(detour: Detour, pair: Pair) -> None:
    if not eventually(lambda: detour.packets, 2 * WAIT_SECONDS):
        raise FaultMissed(f"No packet went between {pair.description}")


@contextmanager
def _delayed(choose: Chooser, seconds: float, context: FaultContext) -> Iterator[Injection]:
    with impaired((pair := choose(context)).links, seconds) as detour:
        _confirm(detour, pair)
        proof = f"packets between {pair.description} took {seconds * 1000:g} ms"
        yield Injection(at := time.monotonic(), proof, stays_frozen=True)
        hold(at, _DELAYED_SECONDS)


@contextmanager
def _cut(
    context: FaultContext, pair: Pair, on_cut: Callable[[], None] = lambda: None, seconds: float = _PARTITION_SECONDS
) -> Iterator[Injection]:
    with impaired(pair.links, None, direction := context.random.choice(list(Direction))) as detour:
        at = time.monotonic()
        on_cut()
        _confirm(detour, pair)
        yield Injection(at, f"packets between {pair.description} were lost {direction}", stays_frozen=True)
        hold(at, seconds)


@contextmanager
def _partitioned(choose: Chooser, context: FaultContext) -> Iterator[Injection]:
    with _cut(context, choose(context)) as injection:
        yield injection


@contextmanager
def _partition_clients_api(context: FaultContext) -> Iterator[Injection]:
    index = context.random.randrange(len(context.cluster.apis))
    with ExitStack() as cleanup:
        cleanup.callback(context.balancer.frozen.clear)
        injection = cleanup.enter_context(_cut(context, _clients_api(context, index)))
        time.sleep(_HEALTH_CHECK_SECONDS)
        context.balancer.frozen.add(index)
        yield injection


@contextmanager
def _partition_from_postgres(kind: str, context: FaultContext) -> Iterator[Injection]:
    """Cuts a process off while it holds locks. Postgres must end its transaction without hearing from it."""
    cluster = context.cluster
    activity = IN_PASS if kind == "workers" else context.random.choice([IN_WORKLOAD_CHANGE, IN_APPLY])
    caught = catch(cluster, getattr(cluster, kind), activity)
    resume = partial(caught.child.send, signal.SIGCONT)
    with ExitStack() as cleanup:
        cleanup.callback(resume)
        cleanup.callback(context.balancer.frozen.clear)
        context.balancer.frozen.update(index for index, api in enumerate(cluster.apis) if api is caught.child)
        pair = _own_link(context, caught.child.name, "postgres", cluster.postgres.port)
        injection = cleanup.enter_context(_cut(context, pair, resume))
        yield injection._replace(proof=f"{injection.proof}, while it was {activity.description}", keeps_locks=True)
        # If only the answers are lost, a commit that was its next step still arrives.
        confirm_transaction(cluster, caught, "aborted", "committed")


@contextmanager
def _partition_agent_api(context: FaultContext) -> Iterator[Injection]:
    """The agent lives on, and must stop a command before the service starts it elsewhere."""
    run, agent = roaming(fleet := fleet_of(context))
    with _cut(context, _with_api(context, agent.name)) as injection:
        yield injection._replace(proof=f"{injection.proof}, until a command had moved away")
        wait_until_moved(fleet, run)


def _postgres_standby(context: FaultContext) -> Pair:
    return _own_link(context, STANDBY, "postgres", context.cluster.postgres.port)


@contextmanager
def _partition_postgres_standby(context: FaultContext) -> Iterator[Injection]:
    """No commit can end meanwhile, so recovery is timed from the end."""
    with failover.standby(context.cluster):
        with _cut(context, _postgres_standby(context), seconds=_STANDBY_PARTITION_SECONDS) as injection:
            pass
        yield Injection(time.monotonic(), injection.proof)


@contextmanager
def _delay_postgres_standby(context: FaultContext) -> Iterator[Injection]:
    with failover.standby(context.cluster), _delayed(_postgres_standby, _NEAR, context) as injection:
        yield injection


@contextmanager
def fail_over_vanished(context: FaultContext) -> Iterator[Injection]:
    """As when the primary's machine loses power: its connections are never closed, and new ones are not refused."""
    cluster = context.cluster
    clients = [STANDBY, *(each.name for each in cluster.parts)]
    pair = Pair("the primary and the rest", [Link(cluster.address(each), cluster.postgres.port) for each in clients])
    with ExitStack() as cleanup:
        with failover.replacing_primary(cluster):
            detour = cleanup.enter_context(impaired(pair.links, None))
            cleanup.callback(cluster.postgres.kill)
            at = time.monotonic()
        _confirm(detour, pair)
        yield Injection(at, f"the primary became unreachable during a pass, and {failover.promote(cluster)}")


OF_THE_SERVICE: dict[str, Fault] = {
    "partition-clients-api": _partition_clients_api,
    "partition-api-postgres": partial(_partition_from_postgres, "apis"),
    "partition-worker-postgres": partial(_partition_from_postgres, "workers"),
    "partition-api-redis": partial(_partitioned, partial(_with_server, "apis", "redis")),
    "partition-worker-redis": partial(_partitioned, partial(_with_server, "workers", "redis")),
    "partition-postgres-standby": _partition_postgres_standby,
    "delay-clients-api": partial(_delayed, _clients_api, _FAR),
    "delay-api-postgres": partial(_delayed, partial(_with_server, "apis", "postgres"), _NEAR),
    "delay-worker-postgres": partial(_delayed, partial(_with_server, "workers", "postgres"), _NEAR),
    "delay-api-redis": partial(_delayed, partial(_with_server, "apis", "redis"), _FAR),
    "delay-worker-redis": partial(_delayed, partial(_with_server, "workers", "redis"), _FAR),
    "delay-postgres-standby": _delay_postgres_standby,
    "fail-over-vanished": fail_over_vanished,
}
OF_THE_FLEET: dict[str, Fault] = {
    "partition-agent-api": _partition_agent_api,
    "partition-provisioner-api": partial(_partitioned, _provisioner_api),
    "partition-worker-webhook": partial(_partitioned, _worker_webhook),
    "delay-agent-api": partial(_delayed, _agent_api, _FAR),
    "delay-provisioner-api": partial(_delayed, _provisioner_api, _FAR),
    "delay-worker-webhook": partial(_delayed, _worker_webhook, _FAR),
}
