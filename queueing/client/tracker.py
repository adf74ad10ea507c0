"""Submits, watches and cancels many commands of one program, in few requests.

Submissions and cancellations go in batches, and one reading of the event feed checks every workload. A call that fails
because the service is away loses nothing, and can be made again. Threads may share a tracker, if only one calls `poll`.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from queueing.client.calls import RETRY_SECONDS
from queueing.client.errors import Gone, NotFound, QueueFull, Unavailable
from queueing.client.operations import PAGE
from queueing.client.sync import Client
from queueing.schemas import Event, Json, Workload

_BATCH_CHARACTERS = 4 << 20
_SMALLEST_BATCH = 16


class Ending(NamedTuple):
    name: str
    outcome: str
    """That of the workload, or else `Refused` or `Deleted`."""
    cause: str
    """It completes a sentence that begins with the workload's name."""


class News(NamedTuple):
    started: list[str]
    ended: list[Ending]


def is_given_up(workload: Workload) -> bool:
    """True if the service has deactivated it, as at its time limit. One that a person has stopped may be resumed."""
    return workload.state == "Inactive" and workload.reason != "Deactivated"


def cause_of(end: Workload | Event) -> str:
    """Says how a workload has ended, in words that follow its name."""
    if end.outcome is None:
        text = f"was stopped ({end.reason})"
    elif end.outcome == "Failed":
        text = "has failed" if end.reason == "Finished" else f"has failed ({end.reason})"
    else:
        text = "has succeeded" if end.outcome == "Succeeded" else "was cancelled"
    return f"{text}: {end.message}" if end.message else text


class Tracker:
    def __init__(self, client: Client, namespace: str | None, on_warning: Callable[[str], None]) -> None:
        """`on_warning` is told once of each different warning. Raises if the service does not accept the token."""
        self.client = client.with_options(retry_seconds=RETRY_SECONDS)
        own = self.client.whoami().namespaces or ()
        self.namespace = namespace or (own[0] if len(own) == 1 else "default")
        self._on_warning, self._warned = on_warning, set[str]()
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        """Keeps a cancellation from overtaking the submission that it is meant for."""
        self._unconfirmed: dict[str, Json] = {}
        self._sent: set[str] = set()
        """The workloads that the service has, or may have, and that have not ended."""
        self._started: set[str] = set()
        self._given_up: dict[str, str] = {}
        self._cursor: str | None = None
        self._batch_size = PAGE

    @property
    def has_unsent(self) -> bool:
        return bool(self._unconfirmed)

    def names(self) -> list[str]:
        """Returns the workloads that have not ended."""
        with self._lock:
            return list(self._sent.union(self._unconfirmed))

    def waiting(self) -> list[str]:
        """Returns the submitted workloads that have not started."""
        with self._lock:
            return sorted(self._sent.difference(self._started, self._unconfirmed))

    def add(self, workload: Json) -> None:
        """Keeps a short form for `send`. Its name must be new, which makes it safe to submit twice."""
        with self._lock:
            self._unconfirmed[workload["name"]] = workload | {"namespace": self.namespace}

    def send(self) -> tuple[list[Ending], bool]:
        """Submits one batch. Returns the refusals, and whether to pause, because some were put off by a full queue."""
        with self._writing:
            if not self._unconfirmed:
                return [], False
            cursor = self._cursor or self.client.cursor()
            with self._lock:
                batch = self._next_batch()
                self._cursor = self._cursor or cursor
                self._sent.update(each["name"] for each in batch)
            results = self.client.submit_many(batch)
            refusals, warnings, put_off = [], [], 0
            with self._lock:
                for workload, result in zip(batch, results, strict=True):
                    name, error = workload["name"], result.error
                    if error is None:
                        self._unconfirmed.pop(name, None)
                        warnings += result.warnings
                    elif result.status >= 500 or error.get("reason") == QueueFull.reason:
                        put_off += 1
                    else:
                        self._forget(name)
                        refusals.append(Ending(name, "Refused", f"was refused: {error.detail}"))
            self._batch_size = max(_SMALLEST_BATCH, len(batch) - put_off) if put_off else PAGE
            if put_off:
                warnings.append("The queue is full. The rest will be submitted as it empties.")
            for warning in warnings:
                if warning not in self._warned:
                    self._warned.add(warning)
                    self._on_warning(warning)
            return refusals, put_off > 0

    def poll(self, wait: float = 0) -> News:
        """Returns what has happened since the last call, and waits up to `wait` seconds for an event."""
        with self._lock:
            if not (self._sent or self._unconfirmed):
                self._cursor = None  # The events of an idle time need not be read.
            cursor = self._cursor
            is_any_stored = any(each not in self._unconfirmed for each in self._sent)
        if cursor is None:
            return News([], [])
        try:
            events, cursor = self._events_after(cursor, wait if is_any_stored else 0)
        except Gone:
            return self._look_at_each()
        ours = [each for each in events if each.name in self._sent]
        self._give_up({each.name: cause_of(each) for each in ours if _gives_up(each)})
        started = [each.name for each in ours if each.type == "Admitted"]
        ended = [self._ending(each) for each in ours if each.type in ("Finished", "Deleted")]
        return self._record(started, ended, cursor)

    def cancel(self, names: Iterable[str], *, running: bool = True) -> list[str]:
        """Returns those that it has cancelled, of which `poll` says no more. It may spare those that have started."""
        with self._writing:
            with self._lock:
                chosen = [each for each in names if each in self._sent or each in self._unconfirmed]
                chosen = [each for each in chosen if running or each not in self._started]
                cursor = self._cursor
            if not running and cursor is not None and not self._sent.isdisjoint(chosen):
                started = {each.name for each in self._events_after(cursor, 0)[0] if each.type == "Admitted"}
                chosen = [each for each in chosen if each not in started]
            self._finish([each for each in chosen if each in self._sent], "Cancelled")
            self.drop(chosen)
            return chosen

    def drop(self, names: Iterable[str]) -> None:
        """Stops submitting and watching them, without telling the service."""
        with self._lock:
            for name in names:
                self._forget(name)

    def _next_batch(self) -> list[Json]:
        batch: list[Json] = []
        size = 0
        for workload in self._unconfirmed.values():
            batch.append(workload)
            size += len(str(workload))
            if len(batch) == self._batch_size or size > _BATCH_CHARACTERS:
                break
        return batch

    def _events_after(self, cursor: str, wait: float) -> tuple[list[Event], str]:
        events: list[Event] = []
        while True:
            page, cursor = self.client.event_page(after=cursor, namespace=self.namespace, wait=0 if events else wait)
            events += page
            if len(page) < PAGE:
                return events, cursor

    def _look_at_each(self) -> News:
        """Recovers when the feed has lost its place, as after the database is restored."""
        with self._writing:
            cursor, found = self.client.cursor(), {}
            with self._lock:
                sent, unconfirmed = list(self._sent), set(self._unconfirmed)
            for name in sent:
                with suppress(NotFound):
                    found[name] = self.client.get_workload(name, namespace=self.namespace)
            self._give_up({name: cause_of(each) for name, each in found.items() if is_given_up(each)})
            ended = [self._ending(each) for each in found.values() if each.state == "Finished"]
            ended += [_deletion(name) for name in sent if name not in found and name not in unconfirmed]
            return self._record([name for name, each in found.items() if each.attempts], ended, cursor)

    def _give_up(self, causes: dict[str, str]) -> None:
        """Such a workload counts as ended only once it is Finished, so that its pods are gone by then."""
        self._given_up |= causes
        self._finish(causes, "Failed")

    def _finish(self, names: Iterable[str], outcome: str) -> None:
        items = [{"namespace": self.namespace, "name": name, "outcome": outcome} for name in names]
        for result in self.client.finish_many(items):
            if result.error is not None and result.status >= 500:
                raise Unavailable(result.error.detail)

    def _ending(self, end: Workload | Event) -> Ending:
        if end.outcome is None:
            return _deletion(end.name)
        return Ending(end.name, end.outcome, self._given_up.get(end.name) or cause_of(end))

    def _record(self, started: list[str], ended: list[Ending], cursor: str) -> News:
        news = News([], [])
        with self._lock:
            for name in started:
                if name in self._sent and name not in self._started:
                    self._started.add(name)
                    news.started.append(name)
            for ending in ended:
                if ending.name in self._sent:
                    self._forget(ending.name)
                    news.ended.append(ending)
            self._cursor = cursor
        return news

    def _forget(self, name: str) -> None:
        self._unconfirmed.pop(name, None)
        self._given_up.pop(name, None)
        self._sent.discard(name)
        self._started.discard(name)


def _gives_up(event: Event) -> bool:
    return event.type == "Deactivated" and event.reason != "Deactivated"


def _deletion(name: str) -> Ending:
    return Ending(name, "Deleted", "was deleted")
