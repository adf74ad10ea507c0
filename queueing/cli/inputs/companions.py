"""Fetches the PriorityClasses, LimitRanges and runtimes that manifests need, for commands that read them here."""

from functools import cache

from queueing.cli.connection import connect
from queueing.manifests import KINDS
from queueing.manifests.workloads.companions import Stored
from queueing.model.config.manifest import Body
from queueing.model.errors import Forbidden


def stored_companions() -> Stored:
    @cache
    def fetch(kind: str, namespace: str) -> list[Body]:
        try:
            with connect() as client:
                return client.list_objects(KINDS[kind].plural, namespace=namespace or None)
        except Forbidden:  # The work is refused too, with a message about that.
            return []

    return fetch
