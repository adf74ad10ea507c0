"""Makes a trace of a table. Each run of a job is a workload, with a pod for each of its nodes."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from queueing.manifests import read_submission
from queueing.manifests.problems import printable
from queueing.manifests.workloads.short_form import MAX_POD_SETS
from queueing.model.config.catalog import Catalog
from queueing.model.errors import Invalid
from queueing.model.requests import likely_resources
from queueing.model.submission import Submission
from queueing.simulation.report import resources_of
from queueing.simulation.routing import LABELS, Routing, as_name
from queueing.simulation.tables.columns import Column, choose, doubts
from queueing.simulation.tables.records import Record, RecordReader, Size
from queueing.simulation.tables.rows import Header, rows
from queueing.simulation.trace import Job, Trace, at_line

_COMPONENT = re.compile(r"([0-9]+)\+[0-9]+")
_Numbered = tuple[int, Record]


@dataclass(frozen=True)
class TableOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """By field, the heading and unit that the user chose. An empty one leaves the field out."""
    time_format: str | None = None
    gpu_resource: str | None = None


def read_table(
    lines: Iterable[tuple[int, str]],
    source: str,
    header: Header,
    catalog: Catalog,
    routing: Routing,
    options: TableOptions,
) -> Trace:
    with at_line(source, header.line):
        columns = choose(header.headings, options.columns)
        routing.require(list(columns))
    trace = Trace(notes=[_columns_read(source, header, columns)], warnings=doubts(header.headings, columns))
    reader = RecordReader(source, header, columns, options.time_format)
    runs: dict[object, _Numbered] = {}
    for number, row in rows(lines, source, header, columns):
        with at_line(source, number):
            record = reader.read(number, row)
        if isinstance(record, str):
            trace.skipped[record] += 1
            continue
        # Exports overlap at their ends, and the later one knows more of a job that was running.
        key = (record.texts.get("cluster"), record.id, record.submit_time, record.start_time) if record.id else number
        if key in runs:
            trace.skipped["same job and times as another line"] += 1
        if key not in runs or record.run_seconds >= runs[key][1].run_seconds:
            runs[key] = number, record
    reader.check_times([record.submit_time for _, record in runs.values()])
    builder = _JobBuilder(trace, catalog, routing, options.gpu_resource)
    for parts in _whole_jobs(runs.values()):
        with at_line(source, parts[0][0]):
            builder.add(parts[0][0], [record for _, record in parts])
    trace.warnings += builder.warnings()
    return trace


def _columns_read(source: str, header: Header, columns: Mapping[str, Column]) -> str:
    read = ", ".join(f"{name}={printable(each.heading)}" for name, each in columns.items())
    places = {each.place for each in columns.values()}
    others = [printable(each) for place, each in enumerate(header.headings) if each and place not in places]
    more = f" and {len(others) - 20:,} more" if len(others) > 20 else ""
    return f"Columns of {source}: {read}." + (f" Ignored: {', '.join(others[:20])}{more}." if others else "")


def _whole_jobs(runs: Iterable[_Numbered]) -> Iterable[list[_Numbered]]:
    """Joins the components of each run of a heterogeneous job, since they start together."""
    jobs: dict[object, list[_Numbered]] = {}
    seen = Counter[tuple[str | None, str]]()
    for number, record in runs:
        key: object = number
        if component := _COMPONENT.fullmatch(record.id):
            cluster = record.texts.get("cluster")
            seen[cluster, record.id] += 1
            key = cluster, component[1], seen[cluster, record.id]
        jobs.setdefault(key, []).append((number, record))
    return jobs.values()


class _JobBuilder:
    def __init__(self, trace: Trace, catalog: Catalog, routing: Routing, gpu_resource: str | None) -> None:
        self._trace = trace
        self._routing = routing
        self._covered = resources_of(catalog)
        self._gpu_resources = [gpu_resource] if gpu_resource else likely_resources("gpu", self._covered)
        self._classes = {key.name for key in catalog.of_kind("WorkloadPriorityClass")}
        self._left_out: set[str] = set()
        self._running = 0

    def add(self, number: int, components: list[Record]) -> None:
        by_queue: dict[tuple[str, str], list[Record]] = {}
        for each in components:
            own = each.texts.get("queue")
            own = own and "/".join(map(as_name, f"{each.texts.get('namespace', '')}/{own}".strip("/").split("/")))
            by_queue.setdefault(self._routing.queue_of(_labels(each), own), []).append(each)
        for (namespace, queue), records in by_queue.items():
            self._add_workload(number, namespace, queue, records)

    def warnings(self) -> Iterator[str]:
        if self._left_out:
            yield f"The manifests have no quota of {' or '.join(sorted(self._left_out))}, so jobs ask for none."
        if self._running:
            yield f"{self._running:,} of the jobs had not ended, and run for as long as they had by then."

    def _add_workload(self, number: int, namespace: str, queue: str, records: list[Record]) -> None:
        first, pods = records[0], Counter[tuple[tuple[str, str], ...]]()
        for record in records:
            for count, requests in self._pods(record.size):
                pods[tuple(requests.items())] += count
        if not pods or len(pods) > MAX_POD_SETS:
            why = f"more than {MAX_POD_SETS} kinds of pods" if pods else "asks for nothing that has quota"
            self._trace.skipped[why] += len(records)
            return
        run, limit = max(each.run_seconds for each in records), first.limit
        self._running += first.state.startswith(("RUNNING", "SUSPENDED"))
        qos = as_name(first.texts["qos"]) if "qos" in first.texts else None
        form = {
            "namespace": namespace,
            "queue": queue,
            "priority": first.priority,
            "priorityClass": first.texts.get("priority-class") or (qos if qos in self._classes else None),
            "maximumExecutionTimeSeconds": limit,
            "podSets": [
                {"name": f"part-{index}" if index else "main", "count": count, "requests": dict(requests)}
                for index, (requests, count) in enumerate(pods.items())
            ],
        }
        submission = replace(_submission(json.dumps(form)), labels=_labels(first))
        name = f"job-{as_name(first.id.partition('+')[0][:200])}" if first.id else f"line-{number}"
        job = Job(name, submission, first.submit_time, run, first.texts.get("class"))
        self._trace.add(job, has_timed_out=first.state.startswith("TIMEOUT"))

    def _pods(self, size: Size) -> Iterator[tuple[int, dict[str, str]]]:
        """Shares are rounded down, so that a job which filled the machine still fits. Some pods take the odd GPUs."""
        if not size.pods:
            return
        each, odd = divmod(size.gpus, size.pods)
        for count, gpus in ((odd, each + 1), (size.pods - odd, each)):
            amounts = {"cpu": round(size.cpus * 1000) // size.pods, "memory": size.memory // size.pods}
            amounts |= {self._gpu_resource(): gpus} if count and gpus else {}
            asked = {resource: amount for resource, amount in amounts.items() if amount}
            self._left_out.update(resource for resource in asked if resource not in self._covered)
            requests = {
                resource: f"{amount}m" if resource == "cpu" else str(amount)
                for resource, amount in asked.items()
                if resource in self._covered
            }
            if count and requests:
                yield count, requests

    def _gpu_resource(self) -> str:
        if len(self._gpu_resources) > 1:
            raise Invalid(f"its GPUs could be {' or '.join(self._gpu_resources)}; choose one with --gpu-resource")
        return self._gpu_resources[0] if self._gpu_resources else "GPUs (see --gpu-resource)"


def _labels(record: Record) -> dict[str, str]:
    return {name: text for name, text in record.texts.items() if name in LABELS}


@lru_cache(maxsize=4096)
def _submission(text: str) -> Submission:
    """Validating is most of the work, and a log repeats a few forms."""
    form: dict[str, Any] = {key: value for key, value in json.loads(text).items() if value is not None}
    return replace(read_submission(form | {"literalRequests": True}), document={})
