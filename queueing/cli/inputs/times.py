"""Reads a time in the future, as people type one."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

import typer

from queueing.cli.options import seconds

_UNIT = re.compile(r" *(?:(d)ays?|(h)ours?|(m)in(?:ute)?s?|(s)ec(?:ond)?s?) *")
_FROM_NOW = re.compile(r"(?:now *)?\+ *(.+)|([0-9.]+ *[a-z][0-9a-z. ]*)")
_TIME_OF_DAY = re.compile(r"[0-9]{1,2}:[0-9]{2}.*")


def future_time(text: str, option: str, now: datetime) -> datetime:
    """A time without a zone is local, as in `sbatch --begin` and `at`. A time of day is the next such."""
    typed = text.strip().lower()
    if typed == "now":
        return now
    if typed == "tomorrow":
        return datetime.combine(now.astimezone().date() + timedelta(days=1), time()).astimezone(UTC)
    with suppress(ValueError, OverflowError, typer.BadParameter):
        if found := _FROM_NOW.fullmatch(typed):
            duration = _UNIT.sub(lambda unit: unit[unit.lastindex or 0], found[1] or found[2])
            return now + timedelta(seconds=seconds(duration, option))
        if _TIME_OF_DAY.fullmatch(typed):
            of_day = time.fromisoformat(("0" * (typed[1] == ":") + typed).upper())
            today = datetime.combine(now.astimezone(of_day.tzinfo).date(), of_day)
            return (today if today.astimezone(UTC) > now else today + timedelta(days=1)).astimezone(UTC)
        if "-" in typed:
            return datetime.fromisoformat(typed.upper()).astimezone(UTC)
    raise typer.BadParameter(
        f"{text!r} should look like 2h, now+90m, 18:00, tomorrow, 2030-01-31 or 2030-01-31T18:00+01:00.",
        param_hint=option,
    )
