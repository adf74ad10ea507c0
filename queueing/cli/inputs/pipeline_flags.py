"""The flags for arrays, dependencies, retries and a later start, and their translation into a submission's fields."""

import re
from datetime import UTC, datetime
from typing import Annotated

import typer

from queueing.cli.commands import completion
from queueing.cli.connection import default_namespace
from queueing.cli.inputs.times import future_time
from queueing.cli.kinds import ARRAYS, WORKLOADS
from queueing.cli.options import comma_separated, not_blank, whole_seconds
from queueing.cli.targets import targets
from queueing.model.arrays import read_indexes
from queueing.model.errors import Invalid

_OUTCOMES = {"succeeded": "Succeeded", "failed": "Failed", "any": "Any"}

Array = Annotated[
    str | None,
    typer.Option(
        "--array",
        "-a",
        metavar="INDEXES",
        callback=not_blank,
        help="One workload for each index, as in 0-99, 1,3,5 or 0-99:2. With %10 after them, ten run at once.",
    ),
]
After = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME[:failed|:any]",
        autocompletion=completion.workloads,
        help="Wait until that workload or array has succeeded, has failed, or has ended in any way. Repeatable.",
    ),
]
AfterEach = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ARRAY[:failed|:any]", help="Each element waits for that array's element of its index. Repeatable."
    ),
]
NotBefore = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="Start no sooner: in 2h, or at 18:00, tomorrow or 2030-01-31T18:00. Local, unless a zone follows.",
    ),
]
Retries = Annotated[int | None, typer.Option(min=0, metavar="N", help="Try again up to N times after a failure.")]
RetryBackoff = Annotated[
    str | None, typer.Option(metavar="DURATION", help="The wait before a retry; 10s unless given.")
]
RetryOnExitCodes = Annotated[
    list[str] | None, typer.Option(metavar="CODE", help="Retry only after these exit codes, as in 75,137. Repeatable.")
]


def array_fields(array: str | None) -> dict[str, object]:
    if array is None:
        return {}
    indexes, percent, most = array.partition("%")
    if percent and not (re.fullmatch(r"[0-9]{1,9}", most.strip()) and int(most)):
        raise typer.BadParameter("What follows % is how many run at once, as in 0-99%10.", param_hint="--array")
    try:
        read_indexes(indexes)
    except Invalid as error:
        raise typer.BadParameter(f"It {error.detail}.", param_hint="--array") from None
    return {"array": {"indexes": indexes} | ({"maxParallel": int(most)} if percent else {})}


def start_fields(
    after: list[str] | None, after_each: list[str] | None, not_before: str | None, namespace: str | None
) -> dict[str, object]:
    """Returns the fields that keep a workload out of its queue. A field whose flag was not given is None."""
    entries = _dependencies(after, "--after", namespace)
    entries += [each | {"elementwise": True} for each in _dependencies(after_each, "--after-each", namespace)]
    start = None if not_before is None else future_time(not_before, "--not-before", datetime.now(UTC))
    return {"after": entries or None, "notBefore": start and start.isoformat(timespec="seconds")}


def retry_fields(retries: int | None, backoff: str | None, exit_codes: list[str] | None) -> dict[str, object]:
    codes = comma_separated(exit_codes)
    for code in codes or ():
        if not re.fullmatch(r"[0-9]{1,9}", code):
            raise typer.BadParameter(f"{code!r} should be a number, such as 75.", param_hint="--retry-on-exit-code")
    return {
        "retries": retries,
        "retryBackoffSeconds": None if backoff is None else whole_seconds(backoff, "--retry-backoff", least=0),
        "retryOnExitCodes": codes and list(map(int, codes)),
    }


def _dependencies(texts: list[str] | None, option: str, namespace: str | None) -> list[dict[str, object]]:
    """A name may also be written as `submit -o name` prints it."""
    entries: list[dict[str, object]] = []
    for text in comma_separated(texts) or ():
        name, colon, outcome = text.partition(":")
        if not name or (colon and outcome.lower() not in _OUTCOMES):
            raise typer.BadParameter(f"{text!r} should look like NAME, NAME:failed or NAME:any.", param_hint=option)
        if "/" in name:
            namespace = namespace or default_namespace()
            (target,) = targets([name], namespace, among=[WORKLOADS, ARRAYS])
            if target.namespace != namespace:
                raise typer.BadParameter(
                    f"{target} is not in namespace {namespace}, and a dependency must be.", param_hint=option
                )
            name = target.name
        entries.append({"name": name, "outcome": _OUTCOMES[outcome.lower() or "succeeded"]})
    return entries
