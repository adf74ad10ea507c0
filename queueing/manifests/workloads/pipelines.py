"""The fields of the short form that say how often and when a workload runs: arrays, dependencies and retries."""

from datetime import UTC
from typing import Annotated, Any, Literal

from msgspec.structs import replace
from pydantic import AwareDatetime, BeforeValidator, Field

from queueing.manifests import fields
from queueing.manifests.problems import Problem
from queueing.manifests.strict import Strict
from queueing.model.arrays import MAX_ELEMENTS, read_indexes
from queueing.model.dependencies import MAX_DEPENDENCIES, SHOWN_DEPENDENCIES, After, Wanted
from queueing.model.errors import Invalid
from queueing.model.fingerprint import fingerprint
from queueing.model.submission import Submission

MAX_RETRIES = 1000
MAX_INDEXES_CHARACTERS = 32 * 1024
MAX_ELEMENTWISE = 4
MAX_ARRAY_BYTES = 256 << 20
"""It limits an array's elements times the size of its short form, since each element stores a copy."""


def _as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _as_time(value: object) -> object:
    if isinstance(value, int | float) or (isinstance(value, str) and value.isdigit()):
        raise Problem("must be a time with its zone, such as 2030-01-31T18:00:00Z")
    return value


Moment = Annotated[AwareDatetime, Field(strict=False), BeforeValidator(_as_time)]


class Array(Strict):
    indexes: Annotated[fields.Text, BeforeValidator(_as_text)] = Field(
        description="Indexes and ranges, with commas between. A range may have a step.", examples=["0-99", "1,4-16:4"]
    )
    max_parallel: fields.PositiveCount | None = Field(None, description="The most elements that run at once.")


class Dependency(Strict):
    name: fields.Name = Field(description="A workload or an array of the same namespace.")
    outcome: Literal["Succeeded", "Failed", "Any"] = Field("Succeeded", description="How that must end.")
    elementwise: bool = Field(False, description="Between two arrays: each element waits for that of its own index.")


class PipelineFields(Strict):
    array: Array | None = Field(None, description="Makes a workload NAME-INDEX for each index.")
    after: list[Dependency] | None = Field(
        None, max_length=MAX_DEPENDENCIES, fail_fast=True, description="It is not queued until all these are met."
    )
    not_before: Moment | None = Field(
        None, description="It is not queued before this time.", examples=["2030-01-31T18:00:00Z"]
    )
    retries: Annotated[fields.Count, Field(le=MAX_RETRIES)] | None = Field(
        None, description="How often a failed attempt is followed by another."
    )
    retry_backoff_seconds: fields.Seconds | None = Field(None, description="The wait before a retry. By default 10.")
    retry_on_exit_codes: list[fields.Int32] | None = Field(
        None, min_length=1, max_length=256, description="Only a failure with one of these exit codes is retried."
    )


PIPELINE_FIELDS = frozenset(PipelineFields.model_fields)


def with_pipeline_fields(form: PipelineFields, submission: Submission, size: int) -> Submission:
    """Also adds the fields to the submission's document, which has that size so far."""
    document, terms = submission.document, submission.terms
    for alias, value in (
        ("retryBackoffSeconds", form.retry_backoff_seconds),
        ("retryOnExitCodes", form.retry_on_exit_codes),
    ):
        if value is not None and form.retries is None:
            raise Problem("has no effect without retries; add that", alias)
    if form.retries:
        codes = form.retry_on_exit_codes and sorted(set(form.retry_on_exit_codes))
        written = {
            "retries": form.retries,
            "retryBackoffSeconds": form.retry_backoff_seconds,
            "retryOnExitCodes": codes,
        }
        document.update((alias, value) for alias, value in written.items() if value is not None)
        terms = replace(terms, retries=form.retries, retry_backoff_seconds=form.retry_backoff_seconds)
        terms = replace(terms, retry_on_exit_codes=tuple(codes) if codes else None)
    if form.not_before:
        terms = replace(terms, not_before=in_utc(form.not_before))
        document["notBefore"] = written_time(form.not_before)
    if after := _dependencies(form):
        document["after"] = [written_dependency(each) for each in after[:SHOWN_DEPENDENCIES]]
        terms, size = replace(terms, after=fingerprint(after)), size + len(str(document["after"]))
    indexes = _indexes(form.array, size) if form.array else ()
    if form.array:
        limit = {"maxParallel": form.array.max_parallel} if form.array.max_parallel else {}
        document["array"] = {"indexes": "".join(form.array.indexes.split()), **limit}
        terms = replace(terms, max_parallel=form.array.max_parallel)
    return replace(submission, terms=terms, indexes=indexes, after=after)


def in_utc(moment: AwareDatetime) -> AwareDatetime:
    if not 1970 <= moment.year <= 9000:
        raise Problem("must lie between the years 1970 and 9000", "notBefore")
    return moment.astimezone(UTC)


def written_time(moment: AwareDatetime) -> str:
    return in_utc(moment).isoformat().replace("+00:00", "Z")


def _dependencies(form: PipelineFields) -> tuple[After, ...]:
    found: dict[tuple[str, bool], After] = {}
    for index, each in enumerate(form.after or ()):
        if each.elementwise and not form.array:
            raise Problem("is only for an array; add array, or remove this", "after", index, "elementwise")
        after = After(each.name, Wanted(each.outcome), each.elementwise)
        if found.setdefault((each.name, each.elementwise), after) != after:
            raise Problem(f"names {each.name} a second time, with another outcome; keep one", "after", index)
    if sum(each.elementwise for each in found.values()) > MAX_ELEMENTWISE:
        raise Problem(f"may have at most {MAX_ELEMENTWISE} entries that are elementwise", "after")
    return tuple(found.values())


def written_dependency(after: After) -> dict[str, Any]:
    return {"name": after.name, "outcome": after.outcome.value} | ({"elementwise": True} if after.elementwise else {})


def _indexes(array: Array, size: int) -> tuple[int, ...]:
    if len(array.indexes) > MAX_INDEXES_CHARACTERS:
        raise Problem(f"is longer than {MAX_INDEXES_CHARACTERS:,} characters; use ranges", "array", "indexes")
    try:
        indexes = read_indexes(array.indexes)
    except Invalid as error:
        raise Problem(error.detail, "array", "indexes") from None
    if len(indexes) > (most := min(MAX_ELEMENTS, MAX_ARRAY_BYTES // size)):
        raise Problem(
            f"names {len(indexes):,} elements, and a workload of {size:,} bytes may have {most:,}; shorten its command "
            "or env, or submit several arrays",
            "array",
            "indexes",
        )
    return indexes
