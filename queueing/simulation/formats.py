"""Tells a trace's format from its first lines, and hands it to its reader."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from queueing.manifests.formats.decoding import require_decoded
from queueing.manifests.problems import shown
from queueing.model.config.catalog import Catalog
from queueing.model.errors import Invalid
from queueing.simulation import swf
from queueing.simulation.json_lines import read_json_lines
from queueing.simulation.routing import Routing
from queueing.simulation.tables.jobs import TableOptions, read_table
from queueing.simulation.tables.rows import find_header
from queueing.simulation.trace import COMMENTS, Trace

_FIRST_LINES = 20
_HEADER_LINES = 200


def read_any(
    lines: Iterator[tuple[int, str]],
    source: str,
    catalog: Catalog,
    routing: Routing,
    table: TableOptions,
    swf_resource: str,
) -> Trace:
    """Takes every line with its number, as it is written."""
    head = _head(lines)
    every, first_lines = chain(head, lines), list(_stripped(head))
    if not first_lines:
        return Trace()
    number, first = first_lines[0]
    if first.startswith(("{", "[")):
        trace = read_json_lines(_stripped(every), source)
        if routing.has_rules or table != TableOptions():
            trace.warnings.append(f"{source} is JSON Lines, so --queue and the options for tables have no effect.")
        return trace
    has_swf_jobs = any(swf.is_job(line) for _, line in first_lines)
    # The comments of an SWF log are prose, in which commas may separate words such as "start" and "end".
    is_commented = has_swf_jobs or first.startswith("; ")
    candidates = [each for each in head if not (is_commented and each[1].lstrip().startswith(";"))]
    header = find_header(candidates[:_HEADER_LINES], table.columns)
    if header and (table.columns or not (has_swf_jobs and swf.has_standard_order(header.headings))):
        return read_table(every, source, header, catalog, routing, table)
    if has_swf_jobs or re.match(r";|-?[0-9]+\s", first):
        if table != TableOptions():
            raise Invalid(f"{source} is an SWF log, so the options for tables do not apply; remove them")
        return swf.read_swf(_stripped(every), source, routing, swf_resource)
    require_decoded(first, source, number)
    raise Invalid(f"{source}, line {number}: {shown(first)} begins no trace; {_remedy(first_lines)}")


def _head(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    head, counted = [], 0
    for each in lines:
        head.append(each)
        counted += bool(line := each[1].strip()) and not line.startswith((*COMMENTS, ";"))
        if counted == _FIRST_LINES:
            break
    return head


def _stripped(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Leaves out blank lines and comments, but not the header of an SWF log."""
    for number, written in lines:
        if (line := written.strip()) and not line.startswith(COMMENTS):
            yield number, line


def _remedy(lines: list[tuple[int, str]]) -> str:
    if any(line.startswith("-----") for _, line in lines[1:2]):
        return "if it is from sacct, run that with --parsable2"
    if "|" in lines[0][1]:
        return "if it is from sacct, run that without --noheader"
    return (
        "write JSON Lines, the Standard Workload Format, or a table whose header has columns such as submit, runtime "
        "and cpus; --column names others, as in --column submit=Queued"
    )
