"""Reads parked shapes in queueing order, at a cost that grows with those that may fit and not with the rest."""

from collections.abc import Collection

import msgspec

from queueing.scheduling.snapshot import Ceiling, ShapePlace, StoredShape
from queueing.store.tables import MAY_HAVE_AFFINITY, SCARCEST, SHAPE_PLACE
from queueing.store.transaction import Transaction, as_json

FEW = 4096
"""So many shapes that may fit are found by their need and sorted. If there are more, the line soon shows a page."""

_PLACE = ", ".join(SHAPE_PLACE)
_RESOURCE, _AMOUNT = SCARCEST
_IS_LATER = f"({_PLACE}) > (CAST(:priority AS bigint), CAST(:first AS bigint), CAST(:key AS bigint))"
_FITTING = f"""
    SELECT s.* FROM json_each_text(CAST(:ceiling AS json)) room, LATERAL (
        SELECT * FROM shapes WHERE cluster_queue = :queue AND parked
           AND {_RESOURCE} = room.key AND {_AMOUNT} <= room.value::numeric
        ORDER BY {_AMOUNT} LIMIT :few
    ) s
"""
_BY_NEED = f"SELECT * FROM ({_FITTING}) fitting WHERE {_IS_LATER}"
_IN_ORDER = f"SELECT * FROM shapes WHERE cluster_queue = :queue AND parked AND {_IS_LATER}"
_MAY_FIT = f"{_AMOUNT} <= coalesce((CAST(:ceiling AS json) ->> {_RESOURCE})::numeric, 0)"

decode_shapes = msgspec.json.Decoder(list[StoredShape]).decode


def first(transaction: Transaction, queues: Collection[str], limit: int) -> list[StoredShape]:
    select = f"""
        SELECT own.* FROM unnest(CAST(:queues AS text[])) queue, LATERAL (
            SELECT * FROM shapes WHERE cluster_queue = queue AND parked ORDER BY {_PLACE} LIMIT :limit
        ) own
    """
    return _read(transaction, select, queues=list(queues), limit=limit)


def after(
    transaction: Transaction, queue: str, place: ShapePlace, ceiling: Ceiling | None, limit: int
) -> list[StoredShape]:
    select, given = _IN_ORDER, {"queue": queue, "priority": place[0], "first": place[1], "key": place[2]}
    if ceiling is not None:
        # Shapes that need nothing, or have no summary, are indexed under the empty name.
        given |= {"ceiling": as_json(ceiling | {"": 0}), "few": FEW}
        are_few = transaction.value(f"SELECT count(*) FROM ({_FITTING}) fitting", **given) < FEW
        select = _BY_NEED if are_few else f"{_IN_ORDER} AND {_MAY_FIT}"
    return _read(transaction, f"{select} ORDER BY {_PLACE} LIMIT :limit", limit=limit, **given)


def with_affinity(transaction: Transaction, group: str) -> list[StoredShape]:
    select = f"""
        SELECT shapes.* FROM cluster_queues q JOIN shapes ON cluster_queue = q.name
        WHERE q.domain = :group AND parked AND {MAY_HAVE_AFFINITY}
    """
    return _read(transaction, select, group=group)


def _read(transaction: Transaction, select: str, **parameters: object) -> list[StoredShape]:
    return decode_shapes(transaction.value(f"SELECT json_agg(found)::text FROM ({select}) found", **parameters) or "[]")
