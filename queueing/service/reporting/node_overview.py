"""Reports how full the nodes are. Amounts are in cores, bytes and devices, as in the dashboard views."""

from collections.abc import Collection, Iterator, Sequence
from typing import get_args

import msgspec

from queueing import schemas
from queueing.model.access import SERVICE, Caller
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key
from queueing.model.config.nodes import flavors_by_node
from queueing.model.matching import Requirement
from queueing.model.node_loads import Load, Loads
from queueing.model.visibility import Visibility
from queueing.schemas.reports import AgentFigures
from queueing.service.config.apply import no_such_object
from queueing.service.context import Service
from queueing.store.reporting import overview
from queueing.store.scheduling import occupancy
from queueing.store.transaction import Transaction

NODE_STATES: tuple[str, ...] = get_args(schemas.NodeState)


def counts(service: Service, caller: Caller = SERVICE) -> schemas.OverviewCounts:
    def read(transaction: Transaction) -> schemas.OverviewCounts:
        catalog, visibility = transaction.catalog, Visibility(transaction.catalog, caller)
        return schemas.OverviewCounts(
            nodes=len(_visible_names(catalog, visibility, "Node")),
            systemWorkloads=len(_visible_names(catalog, visibility, "SystemWorkload")),
        )

    return service.database.transaction(read)


def of_nodes(service: Service, selector: Sequence[Requirement] = (), caller: Caller = SERVICE) -> schemas.NodesOverview:
    def read(transaction: Transaction) -> schemas.NodesOverview:
        catalog, visibility = transaction.catalog, Visibility(transaction.catalog, caller)
        machines, topologies = catalog.fleet.machines, _visible_names(catalog, visibility, "Topology")
        seen = _visible_names(catalog, visibility, "Node")
        names = [name for name in seen if all(each.matches(machines[name].labels) for each in selector)]
        with overview.reporting(transaction):
            loads, draining = occupancy.loads(transaction), _draining(transaction, names)
        return schemas.NodesOverview(
            topologies=[schemas.TopologyLevels(name=name, levels=list(catalog.levels(name))) for name in topologies],
            nodes=list(figures(catalog, visibility, names, loads, draining)),
        )

    return service.database.transaction(read)


def of_node(service: Service, name: str, caller: Caller = SERVICE) -> schemas.NodeFigures:
    def read(transaction: Transaction) -> schemas.NodeFigures:
        catalog, visibility = transaction.catalog, Visibility(transaction.catalog, caller)
        if not (name in catalog.fleet.machines and visibility.sees("Node", name)):
            raise no_such_object(Key("Node", "", name))
        loads, draining = occupancy.loads(transaction, name), _draining(transaction, [name])
        return next(figures(catalog, visibility, [name], loads, draining))

    return service.database.transaction(read)


def figures(
    catalog: Catalog, visibility: Visibility, names: Sequence[str], loads: Loads, draining: Collection[str] = ()
) -> Iterator[schemas.NodeFigures]:
    flavors = flavors_by_node(catalog, _visible_names(catalog, visibility, "ResourceFlavor"), names)
    levels = dict.fromkeys(
        level for name in _visible_names(catalog, visibility, "Topology") for level in catalog.levels(name)
    )
    for name in names:
        machine, load = catalog.fleet.machines[name], loads.get(name, {})
        node = schemas.NodeFigures(
            name=name,
            state="NotReady" if not machine.ready else "Cordoned" if machine.cordoned else "Ready",
            cordoned=machine.cordoned,
            draining=name in draining,
            flavors=flavors.get(name, []),
            domain={level: machine.labels[level] for level in levels if level in machine.labels},
            pods=load.get("pods", 0),
            allocatable=_natural(machine.allocatable),
            allocated=_natural(load),
        )
        if machine.agent:
            status = msgspec.json.decode(catalog.fleet.statuses[name].json)
            node.agent = AgentFigures(
                namespaces=sorted(filter(visibility.caller.covers, machine.agent.namespaces)),
                limitsEnforced=status["agent"]["limitsEnforced"],
            )
        yield node


def placing_flavors(catalog: Catalog, visibility: Visibility) -> list[str]:
    """Returns the flavors that have a topology, or the node of an agent."""
    names = _visible_names(catalog, visibility, "ResourceFlavor")
    agents = [name for name, machine in catalog.fleet.machines.items() if machine.agent]
    with_agents = set().union(*flavors_by_node(catalog, names, agents).values())
    return [name for name in names if catalog.flavor(name).topology or name in with_agents]


def _draining(transaction: Transaction, names: Sequence[str]) -> set[str]:
    cordoned = [name for name in names if transaction.catalog.fleet.machines[name].cordoned]
    return occupancy.being_vacated(transaction, cordoned) if cordoned else set()


def _visible_names(catalog: Catalog, visibility: Visibility, kind: str) -> list[str]:
    return sorted(key.name for key in catalog.of_kind(kind) if visibility.sees(kind, key.name, key.namespace))


def _natural(load: Load) -> dict[str, float]:
    return {resource: units / 1000 if resource == "cpu" else units for resource, units in load.items()}
