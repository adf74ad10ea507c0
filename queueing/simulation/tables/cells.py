"""Reads single cells: times, durations, counts, memory and Slurm's lists of trackable resources (TRES)."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from queueing.manifests.problems import shown
from queueing.model.errors import Invalid
from queueing.simulation.trace import MAX_SUBMIT_SECONDS, ORIGIN

SECONDS: dict[str, int | float] = {
    **dict.fromkeys(("seconds", "secs", "sec", "s"), 1),
    **dict.fromkeys(("minutes", "mins", "min", "m"), 60),
    **dict.fromkeys(("hours", "hrs", "h"), 3600),
    **dict.fromkeys(("days", "d"), 86400),
    "ms": 0.001,
}
BYTES: dict[str, int | float] = {
    "bytes": 1,
    **{letter + rest: 1024**power for power, letter in enumerate("kmgtp", 1) for rest in ("", "i", "b", "ib")},
}
"""As in Slurm, all are powers of 1024."""
UNKNOWN = frozenset(("", "-", "-1", "-1.0", "unknown", "none", "null", "nan", "nat", "na", "n/a"))
NO_LIMIT = frozenset(("unlimited", "infinite", "partition_limit", "invalid"))

_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{0,20})?(?:e[+-]?[0-9]{1,2})?"
_AMOUNT = re.compile(rf"({_NUMBER}) ?([a-z]*)")
_CLOCK = re.compile(r"(?:([0-9]{1,6})(?:-| days?,? ))?(?:([0-9]{1,6}):)?([0-9]{1,4}):([0-5][0-9](?:\.[0-9]{1,9})?)")
_PARTS = re.compile(r"(?:([0-9]{1,6})d)?(?:([0-9]{1,6})h)?(?:([0-9]{1,9})m)?(?:([0-9]{1,9})s)?")


def with_decimal_point(text: str) -> str:
    """Spreadsheets that put semicolons between cells write 1,5 for 1.5, and may write 1.500 for 1500."""
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", text):
        raise Invalid(f"{shown(text)} could have decimals or thousands; save the numbers without thousands separators")
    return text.replace(",", ".") if re.fullmatch(r"[0-9]+,[0-9]+", text) else text


def is_number(text: str) -> bool:
    return re.fullmatch(_NUMBER, text.lower()) is not None


def moment(text: str, unit: float | None, time_format: str | None) -> datetime:
    """A number counts from 1970. A date without a zone is in UTC."""
    if not time_format and is_number(text):
        if (seconds := float(text) * (unit or 1)) <= MAX_SUBMIT_SECONDS:
            return ORIGIN + timedelta(seconds=seconds)
        raise Invalid(f"{shown(text)} is too large for seconds; give its unit, as in --column submit=HEADING:ms")
    with suppress(ValueError, re.error):
        if time_format:
            found = datetime.strptime(text, time_format)
        else:
            found = datetime.fromisoformat(text.replace("/", "-").removesuffix(" UTC"))
        found = found if found.tzinfo else found.replace(tzinfo=UTC)
        if 0 <= (found - ORIGIN).total_seconds() <= MAX_SUBMIT_SECONDS:
            return found.astimezone(UTC)
    if time_format:
        raise Invalid(f"{shown(text)} is not a time from 1970 to 2285 in the --time-format {shown(time_format)}")
    raise Invalid(
        f"{shown(text)} is neither seconds nor a time like 2030-01-31T09:00:00; if it is a date, say how it is "
        "written, as in --time-format '%d/%m/%Y %H:%M'"
    )


@lru_cache(maxsize=4096)
def duration(text: str, unit: float | None, is_sacct: bool) -> float:
    """`unit` is None where a bare number could be seconds or minutes."""
    if (clock := _CLOCK.fullmatch(text)) and (clock[2] or (is_sacct and not clock[1])):
        return _seconds(clock)
    if clock:
        raise Invalid(f"{shown(text)} could end in minutes or in seconds; write it as [DAYS-]HH:MM:SS")
    if (amount := _AMOUNT.fullmatch(text.lower())) and (not amount[2] or amount[2] in SECONDS):
        if (worth := SECONDS.get(amount[2], unit)) is None:
            raise Invalid(
                f"{shown(text)} could be seconds, or minutes as in Slurm; say which, as in "
                "--column limit=HEADING:minutes"
            )
        return float(amount[1]) * worth
    if parts := _PARTS.fullmatch(text):
        return _seconds(parts)
    raise Invalid(f"{shown(text)} is not a duration; write it as 90, 1.5h or [DAYS-]HH:MM:SS")


def _seconds(found: re.Match[str]) -> float:
    return sum(float(part or 0) * size for part, size in zip(found.groups(), (86400, 3600, 60, 1), strict=True))


def cores(text: str) -> float:
    if (amount := _AMOUNT.fullmatch(text)) and amount[2] in ("", "m"):
        return float(amount[1]) / (1000 if amount[2] else 1)
    return count(text)


def count(text: str) -> int:
    """Without --noconvert, sacct writes 2048 nodes as 2K."""
    if amount := _AMOUNT.fullmatch(text.lower()):
        if amount[2] == "k":
            return round(float(amount[1]) * 1024)
        if not amount[2] and float(amount[1]).is_integer():
            return int(float(amount[1]))
    raise Invalid(f"{shown(text)} is not a count; write it in plain digits")


def memory(text: str, unit: float | None, cpus: float = 1, nodes: int = 1) -> int:
    """Returns bytes. Before Slurm 21.08, ReqMem ended in c or n, for each CPU or each node."""
    if amount := _AMOUNT.fullmatch(text.lower().removesuffix("?")):
        suffix, times = amount[2], {"c": cpus, "n": nodes}.get(amount[2][-1:])
        suffix = suffix if times is None else suffix[:-1]
        if not float(amount[1]):
            return 0
        if worth := BYTES.get(suffix) if suffix else unit:
            return int(float(amount[1]) * worth * (times or 1))
        if not suffix:
            raise Invalid(f"{shown(text)} could be bytes, MiB or GiB; say which, as in --column memory=HEADING:MiB")
    raise Invalid(f"{shown(text)} is not an amount of memory; write it as 512M or 4G")


@lru_cache(maxsize=4096)
def tres(text: str) -> tuple[float, int, int, int]:
    """Returns the CPUs, bytes, GPUs and nodes of a list such as `cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=64G,node=1`."""
    entries = [each.strip().partition("=") for each in text.split(",")]
    if not all(equals for _, equals, _ in entries):
        raise Invalid(f"{shown(text)} is not a list of resources; write it as cpu=8,mem=64G,node=1")
    amounts = {name.lower(): value for name, _, value in entries}
    # GPUs that are listed by type are in the plain entry too, if the site tracks that.
    typed = sum(count(value) for name, value in amounts.items() if name.startswith("gres/gpu:"))
    gpus = max(typed, count(amounts.get("gres/gpu", "0")))
    size = memory(amounts.get("mem", "0"), BYTES["m"])
    return count(amounts.get("cpu", "0")), size, gpus, count(amounts.get("node", "0"))
