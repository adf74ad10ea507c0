"""Lists the workloads that match a filter, a page at a time."""

from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Numeric,
    Select,
    Text,
    and_,
    any_,
    cast,
    func,
    literal_column,
    or_,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import array

from queueing.model.access import Namespaces
from queueing.model.arrays import ARRAY_LABEL
from queueing.model.instances import NODE
from queueing.model.matching import Requirement
from queueing.model.record import Record
from queueing.model.states import Outcome, StateOrOutcome
from queueing.store import tables
from queueing.store.transaction import Transaction
from queueing.store.workloads.records import by_id


class Filter(msgspec.Struct, frozen=True):
    namespaces: Namespaces = None
    queue: str | None = None
    cluster_queue: str | None = None
    states: frozenset[StateOrOutcome] = frozenset()
    """A workload must match one of these. An empty set matches all."""
    owner: str | None = None
    labels: tuple[Requirement, ...] = ()
    name_contains: str = ""
    newest_first: bool = False


def page(transaction: Transaction, filter: Filter, after: int, limit: int) -> tuple[list[Record], int | None]:
    """Returns a page in order of submission, and the id after which the next page starts, if there is one."""
    ids = _workload_ids(transaction, _matching(filter), filter, after, limit + 1)
    records = by_id(transaction, ids[:limit])
    return records[::-1] if filter.newest_first else records, ids[limit - 1] if len(ids) > limit else None


def folded_ids(transaction: Transaction, filter: Filter, after: int, limit: int) -> list[int]:
    """Returns a page of ids, in which that of an array stands for its elements, if one or more of them match."""
    parts = [filter]
    if filter.owner is not None and filter.states:  # An index serves one state of one owner at a time.
        parts = [replace(filter, states=frozenset([each])) for each in filter.states]
    ids: set[int] = set()
    for part in parts:
        ids.update(_single_ids(transaction, part, after, limit), _array_ids(transaction, part, after, limit))
    return sorted(ids, reverse=filter.newest_first)[:limit]


def _single_ids(transaction: Transaction, filter: Filter, after: int, limit: int) -> list[int]:
    """Reads the workloads that are in no array."""
    columns, states = tables.workloads.c, [str(each) for each in filter.states if not _is_outcome(each)]
    if filter.owner is None or not states:
        return _workload_ids(transaction, _matching(filter).where(columns.array_id.is_(None)), filter, after, limit)
    # Only `single_workloads_by_state` has this order. Given `state =`, Postgres may walk the owner's whole history.
    query = (
        _matching_one_by_one(replace(filter, states=frozenset()))
        .where(columns.array_id.is_(None), columns.state == any_(cast(states, ARRAY(Text))))
        .order_by(columns.state.desc() if filter.newest_first else columns.state)
    )
    if filter.namespaces is not None:
        query = query.where(columns.namespace.in_(sorted(filter.namespaces)))
    return [row[0] for row in transaction.rows(_paged(query, columns.id, filter, after, limit))]


def _array_ids(transaction: Transaction, filter: Filter, after: int, limit: int) -> list[int]:
    arrays, array_id = tables.arrays, tables.workloads.c.array_id
    query = _paged(select(arrays.c.id), arrays.c.id, filter, after, limit)
    if filter.namespaces is not None:
        query = query.where(arrays.c.namespace.in_(sorted(filter.namespaces)))
    if filter.owner is not None:  # Its elements have the same.
        query = query.where(arrays.c.owner == filter.owner)
    elements = _matching_one_by_one(replace(filter, owner=None)).where(array_id == any_(array([arrays.c.id])))
    # Unlike EXISTS, this cannot be planned as a join that reads every element. Only `workloads_by_array` has its order.
    element = elements.order_by(array_id).correlate(arrays).limit(1).scalar_subquery()
    return [row[0] for row in transaction.rows(query.where(element.is_not(None)))]


def _paged(query: Select[Any], id: ColumnElement[int], filter: Filter, after: int, limit: int) -> Select[Any]:
    query = query.order_by(id.desc() if filter.newest_first else id).limit(limit)
    return query.where(id < after if filter.newest_first else id > after) if after else query


def _workload_ids(transaction: Transaction, query: Select[Any], filter: Filter, after: int, limit: int) -> list[int]:
    query = _paged(query, tables.workloads.c.id, filter, after, limit)
    if filter.namespaces is not None:
        query = _within(query, sorted(filter.namespaces), filter.newest_first).limit(limit)
    return [row[0] for row in transaction.rows(query)]


def _matching(filter: Filter) -> Select[Any]:
    """Selects the ids of the workloads that match, in any namespace."""
    workloads, submissions = tables.workloads, tables.submissions
    id = workloads.c.id
    query = select(id)
    if filter.name_contains:  # Names are in lower case.
        query = query.where(func.strpos(workloads.c.name, filter.name_contains.lower()) > 0)
    for column in ("queue", "cluster_queue", "owner"):
        if (wanted := getattr(filter, column)) is not None:
            query = query.where(workloads.c[column] == wanted)
    if filter.states:
        query = query.where(or_(*map(_is_in, sorted(filter.states))))
    if filter.labels:
        query = query.join(submissions).where(*map(_matches, filter.labels))
    for each in filter.labels:
        if each.key == ARRAY_LABEL and each.operator == "In":  # Elements come after their array.
            named = tables.arrays.alias("named")
            query = query.where(
                id > select(func.min(named.c.id)).where(named.c.name.in_(each.values)).scalar_subquery()
            )
    return query


def _matching_one_by_one(filter: Filter) -> Select[Any]:
    """Looks up each workload's labels. Postgres takes any test of them for rare, and would start a join from there."""
    query, submissions = _matching(replace(filter, labels=())), tables.submissions
    if not filter.labels:
        return query
    matches = select(and_(*map(_matches, filter.labels))).where(submissions.c.workload_id == tables.workloads.c.id)
    return query.where(matches.correlate(tables.workloads).scalar_subquery())


def _within(page: Select[Any], namespaces: list[str], newest_first: bool) -> Select[Any]:
    """Merges a page from each namespace's index, so that other namespaces' workloads cost nothing."""
    if len(namespaces) == 1:
        return page.where(tables.workloads.c.namespace == namespaces[0])
    wanted = func.unnest(cast(namespaces, ARRAY(Text))).table_valued("namespace").render_derived("wanted")
    own = page.where(tables.workloads.c.namespace == wanted.c.namespace).correlate(wanted).lateral("own")
    return (
        select(own.c.id).select_from(wanted.join(own, true())).order_by(own.c.id.desc() if newest_first else own.c.id)
    )


def _is_outcome(state: StateOrOutcome) -> bool:
    return state.name in Outcome.__members__


def _is_in(state: StateOrOutcome) -> ColumnElement[bool]:
    return tables.workloads.c["outcome" if _is_outcome(state) else "state"] == str(state)


def _matches(requirement: Requirement) -> ColumnElement[bool]:
    value: ColumnElement[str] = tables.submissions.c.labels[requirement.key].astext
    if requirement.key == NODE:  # Every node's agent asks for this one, and its index serves only a literal key.
        value = literal_column(f"(submissions.labels ->> '{NODE}')", Text)
    match requirement.operator:
        case "In":
            return value.in_(requirement.values)
        case "NotIn":
            return value.is_(None) | value.not_in(requirement.values)
        case "Exists":
            return value.is_not(None)
        case "DoesNotExist":
            return value.is_(None)
        case _:
            number = cast(func.substring(value, "^[0-9]+$"), Numeric)
            bound = int(requirement.values[0])
            return number > bound if requirement.operator == "Gt" else number < bound
