"""Shows the part of a pipeline that lies around one workload or array. Its size is bounded, however large that is."""

from queueing import schemas
from queueing.model.access import Caller
from queueing.service.context import Service
from queueing.service.pipelines.arrays import folded_views, no_such_array
from queueing.service.workloads.changes import no_such_workload
from queueing.service.workloads.views import workload_for
from queueing.store.pipelines import arrays, graph
from queueing.store.pipelines.graph import Link
from queueing.store.transaction import Transaction
from queueing.store.workloads import records
from queueing.store.workloads.records import Name

MAX_STEPS = 40
MAX_DISTANCE = 10
MAX_NEIGHBOURS = 6
"""So many are followed from each step, in each direction."""
MAX_COUNTED = 1000


def around(service: Service, name: Name, is_array: bool, caller: Caller) -> schemas.Pipeline:
    def read(transaction: Transaction) -> schemas.Pipeline:
        if (record := (arrays if is_array else records).find(transaction, [name]).get(name)) is None:
            raise (no_such_array if is_array else no_such_workload)(*name)
        ids = _nearest(transaction, record.workload.array_id or record.workload.id)
        links, views = graph.links(transaction, ids, 1, ids), folded_views(transaction, ids, caller)
        dependants = graph.dependants(transaction, ids, MAX_COUNTED + MAX_STEPS)
        names = {each.target: each.dependency.name for each in links} | {id: view.name for id, view in views.items()}
        places = {id: place for place, id in enumerate(id for id in ids if id in names)}

        def step(id: int) -> schemas.Step:
            own = [each for each in links if each.dependant == id]
            after = [_dependency(each, places[each.target]) for each in own if each.target in places]
            return schemas.Step(
                name=names[id],
                workload=workload_for(caller, views[id]) if id in views else None,
                after=after,
                moreBefore=own[0].of - len(after) if own else 0,
                moreAfter=min(MAX_COUNTED, sum(each not in places for each in dependants[id])),
            )

        return schemas.Pipeline(items=list(map(step, places)))

    return service.database.transaction(read)


def _nearest(transaction: Transaction, start: int) -> list[int]:
    found, latest = [start], [start]
    for _ in range(MAX_DISTANCE):
        before = [each.target for each in graph.links(transaction, latest, MAX_NEIGHBOURS)]
        after = [id for ids in graph.dependants(transaction, latest, MAX_NEIGHBOURS).values() for id in ids]
        latest = [id for id in dict.fromkeys(before + after) if id not in found][: MAX_STEPS - len(found)]
        if not latest:
            break
        found += latest
    return found


def _dependency(link: Link, place: int) -> schemas.StepDependency:
    state = None if link.is_elementwise else link.dependency.state
    return schemas.StepDependency(step=place, outcome=link.dependency.wanted, state=state)
