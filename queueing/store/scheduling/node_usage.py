"""Reads and writes the usage of nodes. Only a node's group writes it, and all others release through `vacancies`."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from queueing.model.node_loads import Load, Loads, add_loads
from queueing.store.transaction import Transaction, Writes

_READ = """
    SELECT (SELECT json_object_agg(node, usage ORDER BY node)::text FROM node_usage {0}),
           (SELECT json_agg(json_build_array(id, node, load) ORDER BY id)::text FROM vacancies {0})
"""
_READ_ALL, _READ_SOME = _READ.format(""), _READ.format("WHERE node = ANY(CAST(:nodes AS text[]))")
_SAVE_NODES = """
    INSERT INTO node_usage SELECT * FROM json_each(CAST(:used_nodes AS json))
    ON CONFLICT (node) DO UPDATE SET usage = excluded.usage"""
_DROP_NODES = (
    "DELETE FROM node_usage WHERE node = ANY(ARRAY(SELECT json_array_elements_text(CAST(:empty_nodes AS json))))"
)
_DROP_VACANCIES = """
    DELETE FROM vacancies WHERE id = ANY(ARRAY(SELECT json_array_elements_text(CAST(:folded AS json))::bigint))"""

_decode_loads = msgspec.json.Decoder(Loads).decode
_decode_vacancies = msgspec.json.Decoder(list[tuple[int, str, Load]]).decode


class NodeUsage(NamedTuple):
    loads: Loads
    """What has been released is subtracted."""
    folded: Loads
    """The part of `loads` that differs from its rows for that reason."""
    vacancies: list[int]
    """The ids of the rows that were subtracted."""


def read(transaction: Transaction, nodes: Collection[str] | None) -> NodeUsage:
    """None stands for all nodes."""
    (row,) = transaction.rows(_READ_ALL) if nodes is None else transaction.rows(_READ_SOME, nodes=list(nodes))
    found = NodeUsage(_decode_loads(row[0] or "{}"), {}, [])
    for id, node, load in _decode_vacancies(row[1] or "[]"):
        add_loads(found.loads, {node: load}, -1)
        found.folded[node] = found.loads[node]
        found.vacancies.append(id)
    return found


def with_vacancies(transaction: Transaction) -> list[str]:
    nodes: list[str] = transaction.value("SELECT ARRAY(SELECT DISTINCT node FROM vacancies ORDER BY 1)")
    return nodes


def writes(usage: Loads, folded_vacancies: list[int]) -> Writes:
    return {
        "used_nodes": (_SAVE_NODES, {node: load for node, load in usage.items() if load.get("pods")}),
        "empty_nodes": (_DROP_NODES, [node for node, load in usage.items() if not load.get("pods")]),
        "folded": (_DROP_VACANCIES, folded_vacancies),
    }
