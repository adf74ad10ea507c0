"""Registers bridges, and marks those that fall silent, so that their flavors get no more work.

A name belongs to one cluster, a cluster to one name, and a flavor to one bridge. Any number of processes may run under
a name.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from queueing import schemas
from queueing.manifests import compiler
from queueing.model.access import Caller
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key
from queueing.model.config.rules import Bridge, Flavor
from queueing.model.errors import Conflict, Forbidden, NotFound, NotRegistered
from queueing.model.lifecycle.bridge_reports import give_up_unclaimed
from queueing.model.lifecycle.journal import Journal
from queueing.model.pods import SILENT_SECONDS
from queueing.service.context import Service
from queueing.store.bridges import presence, workloads
from queueing.store.config import objects
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads import journals, outages, records


class Calling(NamedTuple):
    """The bridge that a request says it comes from."""

    name: str
    cluster: str
    caller: Caller

    def require_own_name(self) -> None:
        if not self.caller.is_admin and self.caller.name != self.name:
            raise Forbidden(f"Token {self.caller.name} cannot act as bridge {self.name}; a bridge has its token's name")

    def registered(self, catalog: Catalog) -> Bridge:
        self.require_own_name()
        bridge = catalog.bridges.get(self.name)
        if bridge is None or bridge.cluster != self.cluster:
            raise NotRegistered(f"Bridge {self.name} is not registered for this cluster; register it again")
        # The token may have been made anew since the registration, for fewer flavors.
        for flavor in bridge.flavors:
            self.caller.require_flavor(flavor)
        return bridge


def register(service: Service, calling: Calling, flavors: list[str], namespaces: list[str]) -> schemas.Bridge:
    calling.require_own_name()
    for flavor in flavors:
        calling.caller.require_flavor(flavor)
    for namespace in namespaces:
        calling.caller.require_namespace(namespace)
    bridge = Bridge(calling.name, calling.cluster, tuple(sorted(set(flavors))), tuple(sorted(set(namespaces))))

    def note_if_unchanged(transaction: Transaction) -> bool:
        # A refused bridge, and one that only comes back, take none of the configuration's locks.
        _refuse_if_taken(transaction.catalog, bridge)
        if is_unchanged := transaction.catalog.bridges.get(bridge.name) == bridge:
            presence.note_seen(transaction, bridge.name)
        return is_unchanged

    def store(transaction: Transaction) -> set[str]:
        objects.begin(transaction)
        _refuse_if_taken(transaction.catalog, bridge)
        presence.note_seen(transaction, bridge.name)
        return _store(transaction, [bridge])

    if not service.database.transaction(note_if_unchanged):
        service.nudges.groups(service.database.plain_transaction(store))
    view = _view(bridge)
    view.warnings = service.database.transaction(lambda transaction: list(_warnings(transaction.catalog, bridge)))
    return view


def every(service: Service) -> list[schemas.Bridge]:
    bridges = service.database.transaction(lambda transaction: transaction.catalog.bridges)
    return [_view(bridges[name]) for name in sorted(bridges)]


def unregister(service: Service, name: str) -> schemas.Bridge:
    def work(transaction: Transaction) -> tuple[Bridge, set[str]]:
        objects.begin(transaction)
        if (bridge := transaction.catalog.bridges.get(name)) is None:
            raise NotFound(f"There is no bridge {name}; `queueing doctor` lists them")
        woken = objects.change(transaction, {_key(name): None})
        # Only now is it certain that no pass or submission is about to give it work.
        if left := workloads.unfinished(transaction, name):
            raise Conflict(
                f"Bridge {name} has {len(left):,} unfinished workloads, such as {'/'.join(left[0])}; let them end, or "
                "if its cluster is gone, cancel them with --force"
            )
        presence.delete(transaction, name)
        return bridge, woken

    bridge, woken = service.database.plain_transaction(work)
    service.nudges.groups(woken)
    return _view(bridge)


def notice_silent_bridges(service: Service) -> None:
    """Workers call this regularly. An outage of the service is no silence of the bridges."""

    def mark(transaction: Transaction) -> set[str]:
        objects.begin(transaction)
        return _store(transaction, newly) if (newly := _newly_silent(transaction)) else set()

    newly, silent = service.database.transaction(lambda it: (_newly_silent(it), _silent(it.catalog)))
    if newly:
        service.nudges.groups(service.database.plain_transaction(mark))
    if names := silent + [each.name for each in newly]:
        service.workload_transaction(partial(_requeue_unclaimed, names))


def _silent(catalog: Catalog) -> list[str]:
    return [name for name, each in catalog.bridges.items() if each.silent_since]


def _newly_silent(transaction: Transaction) -> list[Bridge]:
    since = transaction.now - timedelta(seconds=SILENT_SECONDS)
    answering = [each for each in transaction.catalog.bridges.values() if each.silent_since is None]
    unseen = presence.unseen_since(transaction, since) if answering else {}
    if not unseen or (outages.reachable_since(transaction) or since) > since:
        return []
    return [replace(each, silent_since=unseen[each.name]) for each in answering if each.name in unseen]


def _requeue_unclaimed(bridges: list[str], transaction: Transaction, journal: Journal) -> None:
    for record in records.for_change(transaction, journal, workloads.lock_unclaimed(transaction, bridges)):
        give_up_unclaimed(journal, record.workload)
    journals.save(transaction, journal)


def _refuse_if_taken(catalog: Catalog, bridge: Bridge) -> None:
    for other in catalog.bridges.values():
        remedy = f"if that one is gone for good, have an admin run `queueing bridge --unregister --name {other.name}`"
        if other.name == bridge.name:
            if other.cluster != bridge.cluster:
                raise Conflict(
                    f"Bridge {other.name} is in another cluster; give each cluster its own token, or {remedy}"
                )
        elif other.cluster == bridge.cluster:
            raise Conflict(f"This cluster has bridge {other.name} already; use a token of that name, or {remedy}")
        elif taken := sorted(set(other.flavors) & set(bridge.flavors)):
            raise Conflict(f"Bridge {other.name} serves flavor {taken[0]}; give each cluster its own, or {remedy}")


def _warnings(catalog: Catalog, bridge: Bridge) -> Iterator[str]:
    for flavor in bridge.flavors:
        if catalog.find(Flavor, flavor) is None:
            yield f"There is no ResourceFlavor {flavor} yet, so nothing is admitted on it"


def _store(transaction: Transaction, bridges: list[Bridge]) -> set[str]:
    return objects.change(transaction, {(key := _key(it.name)): compiler.manifest(key, as_json(it)) for it in bridges})


def _key(name: str) -> Key:
    return Key(Bridge.kind, "", name)


def _view(bridge: Bridge) -> schemas.Bridge:
    return schemas.Bridge(
        name=bridge.name,
        cluster=bridge.cluster,
        flavors=list(bridge.flavors),
        namespaces=list(bridge.namespaces),
        silentSince=bridge.silent_since,
    )
