"""Reads one row of a table as the record of a job's run."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from math import ceil
from typing import NamedTuple, TypeVar

from queueing.manifests.fields import whole
from queueing.manifests.formats.decoding import require_decoded
from queueing.manifests.problems import Problem, printable, shown
from queueing.model.errors import Invalid
from queueing.simulation.routing import LABELS
from queueing.simulation.tables import cells
from queueing.simulation.tables.columns import Column, is_sacct
from queueing.simulation.tables.rows import Header
from queueing.simulation.trace import MAX_RUN_SECONDS, ORIGIN

T = TypeVar("T")
_STEP = re.compile(r"[0-9_+]+\.(?:(batch|extern|interactive)|[0-9+]+)")
_NOT_STARTED = ("PENDING", "REVOKED")
_ENDS_UNSTARTED = ("CANCELLED", "CANCELED", "DEADLINE")
_DATES_AS_NUMBERS = {"a spreadsheet's days": (36_526, 54_789), "dates like 20300131": (20_000_101, 20_500_101)}
"""Each range is from the year 2000 to 2050."""


class Size(NamedTuple):
    """What all of a job's pods ask for together."""

    pods: int
    cpus: float
    memory: int
    gpus: int


class Record(NamedTuple):
    id: str
    submit_time: datetime
    start_time: datetime | None
    run_seconds: float
    limit: int | None
    state: str
    size: Size
    priority: int | None
    texts: dict[str, str]
    """Its labels, namespace, class and priority class."""


class RecordReader:
    def __init__(self, source: str, header: Header, columns: Mapping[str, Column], time_format: str | None) -> None:
        self._source = source
        self._columns = columns
        self._is_sacct = is_sacct(header.headings)
        self._has_semicolons = header.delimiter == ";"
        self._time_format = time_format
        self._text_fields = [each for each in (*LABELS, "namespace", "class", "priority-class") if each in columns]
        self._row: dict[str, str] = {}
        self._kinds_of_time: set[bool] = set()

    def read(self, number: int, row: list[str]) -> Record | str:
        """Returns the record, or else why the row has nothing to replay."""
        self._row = {field: row[column.place] for field, column in self._columns.items()}
        require_decoded("".join(self._row.values()), self._source, number)
        id, state = self._row.get("id", ""), self._row.get("state", "").upper()
        if (step := _STEP.fullmatch(id)) and (step[1] or self._is_sacct):
            return "step of a job"
        if state.startswith(_NOT_STARTED):
            return "never started"
        submit, eligible, start = self._moment("submit"), self._moment("eligible"), self._moment("start")
        run = self._run_seconds(start)
        if not run and (state.startswith(_ENDS_UNSTARTED) or ("start" in self._columns and not start)):
            return "never started"
        if submit is None or run is None:
            return "no submit time" if submit is None else "no run time"
        texts = {field: printable(self._row[field]) for field in self._text_fields if self._row[field]}
        priority = self._cell("priority", lambda text, _: whole(text))
        # The log has no dependencies or holds, but says when they let the job into its queue.
        return Record(
            id, max(submit, eligible or submit), start, run, self._limit(), state, self._size(), priority, texts
        )

    def check_times(self, submit_times: Sequence[datetime]) -> None:
        """Refuses numbers that were read as seconds, if all of them look like dates."""
        column = self._columns["submit"]
        if column.unit or self._time_format or self._kinds_of_time != {True} or not submit_times:
            return
        least, most = ((each(submit_times) - ORIGIN).total_seconds() for each in (min, max))
        for what, (first, last) in _DATES_AS_NUMBERS.items():
            if first <= least and most <= last:
                raise Invalid(
                    f"{self._source}: the numbers in {shown(column.heading)} could be seconds, or {what}; write them "
                    f"as 2030-01-31T09:00:00, or give --column {shown(f'submit={column.heading}:seconds')}"
                )

    def _cell(self, field: str, read: Callable[[str, float | None], T]) -> T | None:
        text = self._row.get(field, "")
        if text.lower() in cells.UNKNOWN and not (field == "priority" and text == "-1"):
            return None
        column = self._columns[field]
        try:
            return read(cells.with_decimal_point(text) if self._has_semicolons else text, column.unit)
        except (Invalid, Problem) as error:
            detail = error.detail if isinstance(error, Invalid) else error.message
            heading = printable(column.heading)
            raise Invalid(f"{heading}: {detail.replace('=HEADING:', f'={heading}:')}") from None

    def _moment(self, field: str) -> datetime | None:
        def read(text: str, unit: float | None) -> datetime:
            moment = cells.moment(text, unit, self._time_format)
            self._kinds_of_time.add(cells.is_number(text))
            if len(self._kinds_of_time) > 1 and not self._time_format:
                raise Invalid("the trace mixes seconds and dates; write all times in one way")
            return moment

        return self._cell(field, read)

    def _run_seconds(self, start: datetime | None) -> float | None:
        seconds = self._cell("run", lambda text, unit: cells.duration(text, unit or 1, self._is_sacct))
        if seconds is None and start and (end := self._moment("end")):
            if end < start:
                raise Invalid(f"it ends at {shown(self._row['end'])}, before it starts; write the times in UTC")
            seconds = (end - start).total_seconds()
        if seconds is not None and seconds > MAX_RUN_SECONDS:
            raise Invalid(f"it runs for {seconds:,.0f} seconds, which is over ten years; check the columns' units")
        return seconds

    def _limit(self) -> int | None:
        if self._row.get("limit", "").lower() in cells.NO_LIMIT or self._row.get("limit") == "0":
            return None
        seconds = self._cell("limit", lambda text, unit: cells.duration(text, unit, self._is_sacct))
        return ceil(seconds) if seconds and seconds <= MAX_RUN_SECONDS else None

    def _size(self) -> Size:
        cpus, memory, gpus, nodes = self._cell("tres", lambda text, _: cells.tres(text)) or (0, 0, 0, 0)
        nodes = self._cell("nodes", lambda text, _: cells.count(text)) or nodes or 1
        cpus = self._cell("cpus", lambda text, _: cells.cores(text)) or cpus
        gpus = self._cell("gpus", lambda text, _: cells.count(text)) or gpus
        memory = self._cell("memory", lambda text, unit: cells.memory(text, unit, cpus, nodes)) or memory
        if (count := self._cell("count", lambda text, _: cells.count(text))) is not None:
            return Size(count, cpus * count, memory * count, gpus * count)
        return Size(nodes, cpus, memory, gpus)
