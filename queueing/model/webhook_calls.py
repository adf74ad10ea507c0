"""The body of a call to an admission check's webhook."""

from typing import Any, Literal

from msgspec import Struct

from queueing.model.states import Reason


class HookCall(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    action: Literal["provision", "release"]
    check: str
    namespace: str
    name: str
    uid: str
    cluster_queue: str
    variant: str
    flavor: str | None
    reservation: int
    pod_sets: dict[str, Any]
    reason: Reason | None = None
    """In a release call, why the reservation ended."""
    output: dict[str, Any] | None = None
    """In a release call, the output that the webhook gave with its verdict."""
