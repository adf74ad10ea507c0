"""Reads the dependencies between steps. A step is a workload, or an array with all its elements."""

from collections.abc import Collection
from typing import NamedTuple

from queueing.model.dependencies import Dependency, Wanted
from queueing.model.states import Outcome
from queueing.store.pipelines.dependencies import NO_INDEX
from queueing.store.tables import DEPENDANT_STEP, IS_UNMET
from queueing.store.transaction import Transaction


class Link(NamedTuple):
    dependant: int
    target: int
    dependency: Dependency
    """Its name is that of the target's step. Of several between two steps, it is the one that is furthest from met."""
    is_elementwise: bool
    of: int
    """How many steps the dependant waits for."""


def links(transaction: Transaction, steps: Collection[int], first: int, to: Collection[int] = ()) -> list[Link]:
    """Returns for each step the first of its links, the unmet before the met, and all that lead `to` those steps."""
    # All elements of an array have the same elementwise targets, so one is read.
    rows = transaction.rows(
        f"""
        SELECT step, target_id, name, wanted, ended_as, array_id IS NOT NULL, total
        FROM unnest(CAST(:steps AS bigint[])) step, LATERAL (
            SELECT *, row_number() OVER (ORDER BY urgency, number) AS place, count(*) OVER () AS total FROM (
                SELECT DISTINCT ON (target_id) target_id, number, wanted, ended_as, array_id,
                       CASE WHEN target_index = {NO_INDEX} THEN name
                            ELSE left(name, -1 - length(target_index::text)) END AS name,
                       CASE WHEN ended_as IS NULL OR array_id IS NOT NULL THEN 1 WHEN {IS_UNMET} THEN 0 ELSE 2
                       END AS urgency
                FROM dependencies
                WHERE dependant_id = ANY(ARRAY[step, (
                    SELECT id FROM workloads WHERE array_id = step ORDER BY array_id, state LIMIT 1)])
                ORDER BY target_id, urgency, number
            ) targets
        ) ranked WHERE place <= :first OR target_id = ANY(CAST(:to AS bigint[])) ORDER BY step, place
        """,
        steps=list(steps),
        first=first,
        to=list(to),
    )
    return [
        Link(step, target, Dependency(name, Wanted(wanted), ended_as and Outcome(ended_as)), is_elementwise, total)
        for step, target, name, wanted, ended_as, is_elementwise, total in rows
    ]


def dependants(transaction: Transaction, steps: Collection[int], most: int) -> dict[int, list[int]]:
    """Returns for each step the oldest of the steps that wait for it."""
    # Each turn skips to the next step in the index, so an array costs the same whatever its size.
    following = f"SELECT min({DEPENDANT_STEP}) FROM dependencies WHERE target_id = step AND {DEPENDANT_STEP} >"
    rows = transaction.rows(
        f"""
        SELECT step, ARRAY(
            WITH RECURSIVE found(id) AS (
                {following} 0 UNION ALL SELECT ({following} found.id) FROM found WHERE id IS NOT NULL
            ) SELECT id FROM found WHERE id IS NOT NULL LIMIT :most
        ) FROM unnest(CAST(:steps AS bigint[])) step
        """,
        steps=list(steps),
        most=most,
    )
    return {row[0]: row[1] for row in rows}
