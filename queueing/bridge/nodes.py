"""Mirrors the cluster's Nodes to the service. It always sends them all, so a lost call or a restart leaves no gap."""

import asyncio
import logging
from contextlib import suppress

from queueing.bridge.connection import Connection
from queueing.bridge.paths import value_at
from queueing.schemas import Json

log = logging.getLogger(__name__)

_AGAIN_SECONDS, _APART_SECONDS = 30, 1
"""They are sent again unchanged, since a flavor may have gained a topology."""


class NodeMirror:
    def __init__(self, service: Connection) -> None:
        self._service = service
        self._nodes: dict[str, Json] = {}
        """By uid."""
        self._is_listed, self._has_changed = asyncio.Event(), asyncio.Event()
        self._warned: set[str] = set()

    def keep(self, body: Json, is_there: bool) -> None:
        uid, node = body["metadata"]["uid"], _what_placement_reads(body)
        if not is_there:
            self._nodes.pop(uid, None)
        elif self._nodes.get(uid) == node:
            return
        else:
            self._nodes[uid] = node
        self._has_changed.set()

    def prune(self, listed: set[str]) -> None:
        self._nodes = {uid: node for uid, node in self._nodes.items() if uid in listed}
        self._is_listed.set()
        self._has_changed.set()

    async def send(self) -> None:
        """Sends them, and waits until that is due again."""
        await self._is_listed.wait()  # Half a list would delete the other half.
        self._has_changed.clear()
        by_name = {each["metadata"]["name"]: each for each in self._nodes.values()}
        warnings = set((await self._service.mirror(list(by_name.values()))).warnings)
        for warning in sorted(warnings - self._warned):
            log.warning("%s", warning)
        self._warned = warnings
        await asyncio.sleep(_APART_SECONDS)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_changed.wait(), _AGAIN_SECONDS)


def _what_placement_reads(body: Json) -> Json:
    spec, conditions = body.get("spec") or {}, value_at(body, "status", "conditions") or ()
    ready = next((each["status"] for each in conditions if each["type"] == "Ready"), "Unknown")
    taints = [{key: value for key, value in each.items() if key != "timeAdded"} for each in spec.get("taints", ())]
    return {
        "metadata": {"name": body["metadata"]["name"], "labels": body["metadata"].get("labels")},
        "spec": {"unschedulable": spec.get("unschedulable", False), "taints": taints},
        "status": {
            "allocatable": value_at(body, "status", "allocatable"),
            "conditions": [{"type": "Ready", "status": ready}],
        },
    }
