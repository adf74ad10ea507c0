"""Mirrors the Nodes of a bridge's cluster. A bridge changes only its own, and they may belong only to its flavors."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from queueing import schemas
from queueing.manifests import Document, read_bundle
from queueing.manifests.bundle import capped
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key, Manifest
from queueing.model.config.node_classes import belongs
from queueing.model.config.rules import Bridge, Flavor, Machine
from queueing.model.errors import Invalid, QueueingError
from queueing.model.kubernetes import BRIDGE_LABEL
from queueing.service.bridges.registration import Calling
from queueing.service.config.apply import compare
from queueing.service.context import Service
from queueing.store.config import node_statuses, objects
from queueing.store.transaction import Transaction


class Nodes(NamedTuple):
    manifests: list[Manifest]
    warnings: list[str]


def read(bridge: str, items: Sequence[dict[str, Any]]) -> Nodes:
    """A Node that cannot be read is left out with a warning, so that it does not hold up the others."""
    nodes = Nodes([], [])
    for item in items:
        metadata = item.get("metadata")
        if not (isinstance(metadata, dict) and isinstance(labels := metadata.get("labels") or {}, dict)):
            raise Invalid("items: each must be a Node, with its name and labels under metadata", field="items")
        marked = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": metadata | {"labels": labels | {BRIDGE_LABEL: bridge}},
        }
        try:
            nodes.manifests.extend(read_bundle([Document(item | marked)]).manifests)
        except QueueingError as error:
            nodes.warnings.append(error.detail)
    return nodes


def mirror(service: Service, calling: Calling, nodes: Nodes) -> schemas.MirroredNodes:
    """Makes these the bridge's Nodes. Those that it had before, and that are not among them, are deleted."""
    work = partial(_mirror, calling, nodes)
    result = service.database.transaction(partial(work, False)) or service.database.plain_transaction(
        partial(work, True)
    )
    assert result is not None
    service.nudges.groups(result[1])
    return result[0]


def _mirror(
    calling: Calling, nodes: Nodes, may_change: bool, transaction: Transaction
) -> tuple[schemas.MirroredNodes, set[str]] | None:
    """Returns None if it must be called again with `may_change`. Most calls change nothing, and so take no lock."""
    if may_change:
        objects.begin(transaction)
    catalog, warnings = transaction.catalog, list(nodes.warnings)
    bridge = calling.registered(catalog)
    wanted = list(_allowed(catalog, bridge, nodes.manifests, warnings))
    own = {name for name, each in catalog.fleet.machines.items() if _is_mirrored_by(each, bridge)}
    gone = dict.fromkeys(Key("Node", "", name) for name in own - {each.key.name for each in wanted})
    diff, woken = compare(transaction, wanted), set[str]()
    if (diff.changes or diff.statuses or gone) and not may_change:
        return None
    if diff.changes or gone:
        woken |= objects.change(transaction, {**diff.changes, **gone})
    if diff.statuses:
        woken |= node_statuses.change(transaction, diff.statuses)
    return schemas.MirroredNodes(nodes=len(wanted), warnings=capped(warnings)), woken


def _allowed(catalog: Catalog, bridge: Bridge, manifests: list[Manifest], warnings: list[str]) -> Iterator[Manifest]:
    placing = [each for each in catalog.every(Flavor).values() if each.topology]
    if not any(each.name in bridge.flavors for each in placing):
        warnings.append(f"No flavor of bridge {bridge.name} has a topologyName, so no Node is mirrored")
    for manifest in manifests:
        machine = manifest.rules
        assert isinstance(machine, Machine)
        flavors = {each.name for each in placing if belongs(machine, each, catalog.levels_of(each))}
        stored = catalog.fleet.machines.get(machine.name)
        if flavors.isdisjoint(bridge.flavors):
            continue
        if foreign := sorted(flavors.difference(bridge.flavors)):
            warnings.append(
                f"Node {machine.name} is left out, since it would also belong to flavor {foreign[0]}, which this "
                "bridge does not serve; give the flavors nodeLabels that tell the clusters apart"
            )
        elif stored and not _is_mirrored_by(stored, bridge):
            warnings.append(f"Node {machine.name} is left out, since another Node has that name")
        else:
            yield manifest


def _is_mirrored_by(machine: Machine, bridge: Bridge) -> bool:
    return machine.agent is None and machine.labels.get(BRIDGE_LABEL) == bridge.name
