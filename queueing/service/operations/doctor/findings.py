"""The results of the doctor's checks, and a way to run a check so that an error or a hang does not stop the others."""

import threading
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from queueing.model.errors import QueueingError
from queueing.store.database import Contended

_NAMED = 5


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


class Verdict(NamedTuple):
    status: Status
    message: str
    remedy: str | None = None
    is_away: bool = False
    """True if Postgres or the API did not answer."""


class Finding(NamedTuple):
    check: str
    verdict: Verdict


Check = Callable[[], Iterable[Verdict]]


def ok(message: str) -> Verdict:
    return Verdict(Status.OK, message)


def skipped(message: str) -> Verdict:
    return Verdict(Status.SKIPPED, message)


def warning(cause: str, remedy: str) -> Verdict:
    return Verdict(Status.WARNING, cause, remedy)


def failed(cause: str, remedy: str, *, is_away: bool = False) -> Verdict:
    return Verdict(Status.FAILED, cause, remedy, is_away)


def some(names: Sequence[str], between: str = ", ") -> str:
    return between.join(names[:_NAMED]) + (" and more" if len(names) > _NAMED else "")


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def cause_of(error: BaseException, url: str) -> str:
    """Returns the error's first line, unless the driver may have taken part of an unescaped password for the host."""
    login, at, _ = url.rpartition("@")
    if at and ("://" not in login or set("@/?#[] ") & set(login.partition("://")[2])):
        return "the reason is withheld, as it may quote the password; percent-encode any @ / ? # [ ] in that"
    return " ".join(str(error).split("\n")[0].split()).rstrip(".") or type(error).__name__


def run(name: str, check: Check, seconds: float, url: str) -> list[Finding]:
    """Runs the check in a thread that can be abandoned, because a frozen server keeps its connections open."""
    verdicts: list[Verdict] = []

    def collect() -> None:
        try:
            verdicts.extend(check())
        except Contended:
            cause = "A table that it reads stayed locked, or the connection broke."
            verdicts.append(failed(cause, "If a migration is running, let it end. Then run the doctor again."))
        except Exception as error:
            kind = "" if isinstance(error, QueueingError) else f"{type(error).__name__}: "
            cause = f"The check could not be made: {kind}{cause_of(error, url)}."
            verdicts.append(failed(cause, "Mend what the other checks found, and run the doctor again."))

    thread = threading.Thread(target=collect, name=f"doctor-{name}", daemon=True)
    thread.start()
    thread.join(seconds)
    found = list(verdicts)
    if thread.is_alive():
        remedy = "See whether the server is frozen or overloaded. A large database may need a longer --timeout."
        found.append(failed(f"No answer within {seconds:g} s.", remedy, is_away=name in ("postgres", "api")))
    return [Finding(name, verdict) for verdict in found]
