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
from queueing.manifests.formats.decoding import require_decoded, text_lines
from queueing.manifests.problems import shown
from queueing.model.config.catalog import Catalog
from queueing.model.config.changes import check_depth
from queueing.model.config.warnings import likely_mistakes, warnings_about
from queueing.model.errors import Invalid, TooLarge
from queueing.simulation.json_lines import read_json_lines
from queueing.simulation.swf import read_swf
from queueing.simulation.trace import MAX_WORKLOADS, Trace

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


def read_trace(filename: str, catalog: Catalog, swf_queue: str | None, swf_resource: str) -> Trace:
    if filename and Path(filename).is_dir():
        raise Invalid(f"{filename} is a folder. Name a trace.")
    if swf_queue is None and len(local := list(catalog.of_kind("LocalQueue"))) == 1:
        swf_queue = f"{local[0].namespace}/{local[0].name}"
    trace = Trace()
    for source, stream in files.streams([filename], recursive=False):
        if stream.seekable():  # Counting takes a moment, where reading up to a limit would take minutes.
            start = stream.tell()
            deque(_lines(source, stream), maxlen=0)
            stream.seek(start)
        lines = _lines(source, stream)
        if first := next(lines, None):
            if first[1].startswith(("{", "[")):
                trace = read_json_lines(chain([first], lines), source)
            elif first[1][0] in ";-0123456789":
                trace = read_swf(chain([first], lines), source, swf_queue, swf_resource)
            else:
                require_decoded(first[1], source, first[0])
                raise Invalid(
                    f"{source}, line {first[0]}: {shown(first[1])} begins no trace; write one JSON object a line, or "
                    "the Standard Workload Format, plain or gzipped"
                )
        if not trace.jobs:
            skipped = "".join(f" Skipped {count:,}: {why}." for why, count in trace.skipped.items())
            raise Invalid(f"{source} holds no workloads to replay.{skipped}")
    return trace


def _lines(source: str, stream: io.BufferedReader) -> Iterator[tuple[int, str]]:
    """Yields the numbered, stripped lines. It skips blank ones and comments, but not the header of an SWF log."""
    # A pipe has no name, and browsers unpack a download without renaming it.
    data = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(_GZIP) else stream
    characters = workloads = 0
    try:
        for number, line in enumerate(text_lines(data, source, MAX_LINE), 1):
            characters += len(line)
            if number > MAX_LINES or characters > MAX_CHARACTERS:
                raise TooLarge(f"{source} has more than {MAX_LINES:,} lines or 1 GiB; replay a part of it")
            if (line := line.strip()) and not line.startswith(("#", "//")):
                if (workloads := workloads + (line[0] != ";")) > MAX_WORKLOADS:
                    raise TooLarge(f"{source} has more than {MAX_WORKLOADS:,} workloads; replay a part of it")
                yield number, line
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid(f"{source} is not a whole gzip file ({error}); fetch it again") from None
