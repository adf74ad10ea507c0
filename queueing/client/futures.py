"""A `concurrent.futures` executor whose calls run on agents, each as a workload.

While there is work, one thread submits it and another collects the results. Whoever takes a call out of `_calls`
settles its future, and holds no lock meanwhile, since callbacks run then.
"""

import logging
import os
import pickle
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent import futures
from contextlib import suppress
from itertools import count, islice
from typing import Any, ParamSpec, TypeVar

from queueing.client.calls import is_transient
from queueing.client.errors import Invalid, NotFound, QueueingError
from queueing.client.sync import Client
from queueing.client.tracker import Ending, Tracker
from queueing.functions import calls, sealing

P = ParamSpec("P")
T = TypeVar("T")

LABEL = "futures/executor"
_GATHER_SECONDS = 0.02
"""The pause before a request, which lets more calls or events share it."""
_POLL_SECONDS, _RETRY_SECONDS = 10, 1
_SHOWN_BYTES = 2000
_NOT_FOR_CALLS = ("name", "generateName", "command", "podSets", "count", "minCount", "kind", "array")
_log = logging.getLogger(__name__)


class CallFailed(QueueingError):
    """A call has ended without a result or an exception of its own: it was refused, killed, or could not start."""


class RemoteTraceback(Exception):
    """The `__cause__` of an exception that was raised on an agent. Its text is the traceback from there."""


class CallFuture(futures.Future[T]):
    def __init__(self, executor: "AgentExecutor", name: str) -> None:
        super().__init__()
        self.name = name
        """That of its workload."""
        self._executor, self._key = executor, secrets.token_bytes(sealing.KEY_BYTES)
        self._has_left_pending = False

    def cancel(self) -> bool:
        """Cancels the workload, unless that has started or the service cannot be reached."""
        if not (self.running() or self.done()):
            with suppress(QueueingError):
                self._executor._cancel([self], running=False)
        return self.cancelled()

    def _leave_pending(self) -> None:
        """Marks it as running. If it is cancelled, this tells `wait` and `as_completed`, which must happen once."""
        with self._condition:
            if not self._has_left_pending and (self.cancelled() or not self.done()):
                self._has_left_pending = True
                self.set_running_or_notify_cancel()


class AgentExecutor(futures.Executor):
    """Runs each call as a workload like `workload`, a short form without a command: `{"queue": ..., "requests": ...}`.

    `python` is the interpreter on the machines. It and `workingDir` are by default those of this process.
    """

    def __init__(self, client: Client, workload: Mapping[str, Any], *, python: str | None = None) -> None:
        for field in _NOT_FOR_CALLS:
            if field in workload:
                raise Invalid(
                    f"Each call is one pod, which the executor names and starts. Remove {field}.", field=field
                )
        self.id = secrets.token_hex(5)
        """Its workloads have this as the label `futures/executor`."""
        self._workload = {"workingDir": os.getcwd(), **workload}
        self._workload["labels"] = {**(workload.get("labels") or {}), LABEL: self.id}
        self._workload["command"] = [python or sys.executable, "-P", "-m", "queueing.functions"]
        self._tracker = Tracker(client, workload.get("namespace"), _log.warning)
        self._numbers = count(1)
        self._lock = threading.Lock()
        self._calls: dict[str, CallFuture[Any]] = {}
        self._threads: dict[str, threading.Thread] = {}
        self._is_shut_down = False
        self._unsettled = 0
        self._all_settled = threading.Condition(self._lock)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> CallFuture[T]:
        """Returns at once. If the call cannot be pickled or is too large, its future has that error."""
        self._require_open()
        future = CallFuture[T](self, f"call-{self.id}-{next(self._numbers)}")
        try:
            variables = {calls.CALL: calls.pack(fn, args, kwargs), calls.KEY: future._key.hex()}
        except Exception as error:
            future.set_exception(error)
            return future
        variables = {**(self._workload.get("env") or {}), **variables}
        with self._lock:
            self._require_open()
            self._calls[future.name] = future
            self._unsettled += 1
            self._tracker.add(self._workload | {"name": future.name, "env": variables})
            self._keep_doing(self._send, lambda: self._tracker.has_unsent)
            self._keep_doing(self._collect, lambda: bool(self._calls))
        return future

    def map(
        self, fn: Callable[..., T], *iterables: Iterable[Any], timeout: float | None = None, chunksize: int = 1
    ) -> Iterator[T]:
        """As in the standard library. Each `chunksize` items share one workload, and its limits on size."""
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        deadline = None if timeout is None else time.monotonic() + timeout
        items = zip(*iterables, strict=False)
        chunks = iter(lambda: list(islice(items, chunksize)), [])
        return self._in_order([self.submit(calls.call_each, fn, chunk) for chunk in chunks], deadline)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """As in the standard library. Ctrl-C during the wait ends every call."""
        with self._lock:
            self._is_shut_down = True
            remaining = list(self._calls.values())
        try:
            if cancel_futures:
                self._cancel(remaining, running=False)
            with self._all_settled:
                self._all_settled.wait_for(lambda: not (wait and self._unsettled))
        except KeyboardInterrupt:
            self.terminate()
            raise

    def terminate(self) -> None:
        """Shuts down, and cancels every workload. The futures of running calls get `CallFailed`."""
        with self._lock:
            self._is_shut_down = True
            remaining = list(self._calls.values())
        try:
            self._cancel(remaining, running=True)
        except QueueingError as error:
            self._abandon(error)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # Ctrl-C reaches the workers of a process pool by itself, but not those on other machines.
        if kind is not None and issubclass(kind, KeyboardInterrupt):
            self.terminate()
        else:
            self.shutdown()

    def _require_open(self) -> None:
        if self._is_shut_down:
            raise RuntimeError("cannot schedule new futures after shutdown")

    def _in_order(self, chunks: list[CallFuture[list[T]]], deadline: float | None) -> Iterator[T]:
        chunks.reverse()
        try:
            while chunks:
                results = chunks[-1].result(None if deadline is None else deadline - time.monotonic())
                chunks.pop()
                yield from results
        finally:
            with suppress(QueueingError):
                self._cancel(chunks, running=False)

    def _keep_doing(self, step: Callable[[], None], has_work: Callable[[], bool]) -> None:
        """Repeats the step in a thread. That is no daemon, so a program ends only when its calls have."""

        def repeat() -> None:
            while True:
                with self._lock:
                    if not has_work():
                        del self._threads[step.__name__]
                        return
                time.sleep(_GATHER_SECONDS)
                try:
                    step()
                except Exception as error:
                    if isinstance(error, QueueingError) and is_transient(error):
                        time.sleep(_RETRY_SECONDS)
                    else:
                        self._abandon(error)

        if step.__name__ not in self._threads:
            thread = threading.Thread(target=repeat, name=f"queueing-{self.id}{step.__name__}", daemon=False)
            thread.start()
            self._threads[step.__name__] = thread

    def _send(self) -> None:
        refusals, is_put_off = self._tracker.send()
        for refusal in refusals:
            self._settle(refusal.name, error=self._failure(refusal))
        if is_put_off:
            time.sleep(_RETRY_SECONDS)

    def _collect(self) -> None:
        # Many calls make many events, which should not take a request each.
        time.sleep(min(0.5, len(self._calls) / 100))
        started, ended = self._tracker.poll(_POLL_SECONDS)
        for name in started:
            if future := self._calls.get(name):
                future._leave_pending()
        for ending in ended:
            if (future := self._calls.get(ending.name)) is None:
                continue
            if ending.outcome in ("Succeeded", "Failed"):
                self._settle(ending.name, *self._result_of(future, ending))
            else:
                futures.Future.cancel(future)
                self._settle(ending.name, error=self._failure(ending))

    def _result_of(self, future: CallFuture[Any], ending: Ending) -> tuple[Any, BaseException | None]:
        log = self._log_of(ending.name)
        # Nothing is unpickled that was not sealed with this call's key.
        if (data := sealing.unseal(log, future._key)) is None:
            said = log[-_SHOWN_BYTES:].decode(errors="replace").strip()
            return None, self._failure(ending, " It left no result." + (f" Its output ends:\n{said}" if said else ""))
        result = calls.Result(*pickle.loads(data))
        try:
            value = pickle.loads(result.pickled)
        except Exception as problem:
            what = "result" if result.traceback is None else "exception"
            value = self._failure(ending, f" Its {what} cannot be unpickled here: {problem!r}")
            value.__cause__ = problem
            if result.traceback is None:
                return None, value
        if result.traceback is None:
            return value, None
        value.__cause__ = RemoteTraceback(f"in workload {ending.name}\n{result.traceback}")
        return None, value

    def _log_of(self, name: str) -> bytes:
        while name in self._calls:
            try:
                return self._tracker.client.logs(name, namespace=self._tracker.namespace).data
            except NotFound:
                break
            except QueueingError as error:
                if not is_transient(error):
                    raise
                time.sleep(_RETRY_SECONDS)
        return b""

    def _failure(self, ending: Ending, more: str = "") -> CallFailed:
        return CallFailed(f"Workload {self._tracker.namespace}/{ending.name} {ending.cause.rstrip('.')}.{more}")

    def _cancel(self, chosen: Iterable[CallFuture[Any]], *, running: bool) -> None:
        by_name = {each.name: each for each in chosen}
        for name in self._tracker.cancel(by_name, running=running):
            futures.Future.cancel(by_name[name])
            self._settle(name, error=self._failure(Ending(name, "Cancelled", "was cancelled")))

    def _abandon(self, error: Exception) -> None:
        """Fails every call, because the service cannot be used, as with a revoked token."""
        with self._lock:
            names = list(self._calls)
            self._tracker.drop(names)
        _log.warning("%s Workloads with the label %s=%s may be left.", error, LABEL, self.id)
        for name in names:
            self._settle(name, error=error)

    def _settle(self, name: str, value: object = None, error: BaseException | None = None) -> None:
        with self._lock:
            future = self._calls.pop(name, None)
        if future is None:
            return
        try:
            if error is None:
                future.set_result(value)
            else:
                future.set_exception(error)
        except futures.InvalidStateError:
            future._leave_pending()
        finally:
            with self._all_settled:
                self._unsettled -= 1
                self._all_settled.notify_all()
