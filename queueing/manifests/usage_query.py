"""Validates the query of a usage report: how its rows are grouped, and its window of time."""

from datetime import UTC, datetime, timedelta

from msgspec import Struct

from queueing.manifests.fields import label_key
from queueing.manifests.problems import Problem
from queueing.model.errors import Invalid

MAX_ROWS = 50_000
GROUPINGS = {
    "namespace": ("namespace",),
    "owner": ("owner",),
    "queue": ("namespace", "queue"),
    "cluster-queue": ("clusterQueue",),
}
"""Each way to group, with the fields that name a group."""


class Grouping(Struct, frozen=True):
    fields: tuple[str, ...]
    label: str | None = None


class Window(Struct, frozen=True):
    since: datetime
    until: datetime
    """The first moment that is left out."""


def read_grouping(by: str) -> Grouping:
    if by in GROUPINGS:
        return Grouping(GROUPINGS[by])
    if not by.startswith("label="):
        raise Invalid(f"Usage cannot be grouped by {by!r}; write {', '.join(GROUPINGS)} or label=KEY", field="by")
    try:
        return Grouping(("label",), label_key(by.removeprefix("label=")))
    except Problem as problem:
        raise Invalid(f"The label to group by is invalid: {problem}", field="by") from None


def read_time(field: str, text: str | None) -> datetime | None:
    """A time without a zone is in UTC."""
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        if time.year >= 1970:
            return time
    except (ValueError, OverflowError):
        pass
    raise Invalid(
        f"{field} is {text!r}, which is not a time since 1970; write one such as 2026-03-01 or 2026-03-01T09:30:00Z",
        field=field,
    )


def window_of(since: datetime | None, until: datetime | None, now: datetime) -> Window:
    """By default the window ends now, and starts with the month that it ends in."""
    end = until or now
    last = end - timedelta(microseconds=1)
    start = since or last.astimezone(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    if start >= end:
        raise Invalid(
            f"since ({start:%Y-%m-%dT%H:%M:%SZ}) is not before until ({end:%Y-%m-%dT%H:%M:%SZ}), which is left out; "
            "give an earlier since or a later until",
            field="since",
        )
    return Window(start, end)
