"""Reads the manifests and the trace that `queueing simulate` is given."""

import gzip
import io
import zlib
from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from queueing.cli.inputs import files
from queueing.cli.output.terminal import warn
from queueing.manifests import Bundle, read_bundle, read_files
from queueing.manifests.edits import merged
from queueing.manifests.formats.decoding import text_lines
from queueing.model.config.catalog import Catalog
from queueing.model.config.changes import check_depth
from queueing.model.config.warnings import likely_mistakes, warnings_about
from queueing.model.errors import Invalid, TooLarge
from queueing.simulation.formats import read_any
from queueing.simulation.routing import Routing
from queueing.simulation.tables.jobs import TableOptions
from queueing.simulation.trace import COMMENTS, MAX_WORKLOADS, Trace

MAX_LINE = 2**20
MAX_LINES = 2 * MAX_WORKLOADS
MAX_CHARACTERS = 2**30
_GZIP = b"\x1f\x8b"


def read_catalog(filenames: list[str], recursive: bool) -> Catalog:
    documents = read_files((content, name) for name, content in files.read_files(filenames, recursive))
    bundle = read_bundle(documents) if documents else Bundle()
    manifests = {each.key: merged(each, None) for each in bundle.manifests}
    catalog = Catalog().changed(1, manifests)
    names = ", ".join(files.STANDARD_INPUT if each == "-" else each for each in filenames)
    check_depth(catalog, manifests)
    if not catalog.of_kind("ClusterQueue"):
        raise Invalid(f"There is no ClusterQueue in {names}. Name the whole configuration, as for `queueing apply`.")
    warn(chain(bundle.warnings, *(warnings_about(catalog, key) for key in manifests)))
    warn(likely_mistakes(Catalog(), catalog, list(manifests)))
    if bundle.submissions or catalog.of_kind("SystemWorkload"):
        warn([f"The workloads in {names} are left out. Only those of the trace are replayed."])
    return catalog


def read_trace(filename: str, catalog: Catalog, queues: list[str], table: TableOptions, swf_resource: str) -> Trace:
    if filename and Path(filename).is_dir():
        raise Invalid(f"{filename} is a folder. Name a trace.")
    local = [f"{key.namespace}/{key.name}" for key in catalog.of_kind("LocalQueue")]
    routing = Routing(queues, local[0] if len(local) == 1 else None)
    trace = Trace()
    for source, stream in files.streams([filename], recursive=False):
        if stream.seekable():  # Counting takes a moment, where reading up to a limit would take minutes.
            start = stream.tell()
            deque(_lines(source, stream), maxlen=0)
            stream.seek(start)
        trace = read_any(_lines(source, stream), source, catalog, routing, table, swf_resource)
        if not trace.jobs:
            skipped = "".join(f" Skipped {count:,}: {why}." for why, count in trace.skipped.items())
            raise Invalid(f"{source} holds no workloads to replay.{skipped}")
    return trace


def _lines(source: str, stream: io.BufferedReader) -> Iterator[tuple[int, str]]:
    """Yields the numbered lines, up to the limits."""
    # A pipe has no name, and browsers unpack a download without renaming it.
    data = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(_GZIP) else stream
    characters = workloads = 0
    try:
        for number, line in enumerate(text_lines(data, source, MAX_LINE), 1):
            characters += len(line)
            if number > MAX_LINES or characters > MAX_CHARACTERS:
                raise TooLarge(f"{source} has more than {MAX_LINES:,} lines or 1 GiB; replay a part of it")
            if (text := line.strip()) and not text.startswith((*COMMENTS, ";")):
                workloads += 1
            if workloads > MAX_WORKLOADS:
                raise TooLarge(f"{source} has more than {MAX_WORKLOADS:,} workloads; replay a part of it")
            yield number, line
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid(f"{source} is not a whole gzip file ({error}); fetch it again") from None
