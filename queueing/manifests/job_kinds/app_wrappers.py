"""The pod sets of an AppWrapper: those that each component declares, or else those of its kind."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from queueing.manifests.job_kinds.cursor import Cursor, Work
from queueing.manifests.job_kinds.pod_sources import PodSource, source_at
from queueing.manifests.problems import shown

Reader = Callable[[Work], Iterable[PodSource]]

_PATH = re.compile(r"template(?:\.[^.\[\]]+|\[[0-9]{1,9}\]){0,64}")
_STEP = re.compile(r"\.([^.\[\]]+)|\[([0-9]+)\]")


def app_wrapper(work: Work, reader_of: Callable[[str], Reader | None]) -> Iterator[PodSource]:
    components = work["spec"]["components"].required()
    metadata = work["metadata"].mapping()
    name = str(metadata.get("name") or metadata.get("generateName") or "main")
    prefix = name.replace(".", "-")[:60].rstrip("-")
    sources = (source for each in components.entries() for source in _of_component(each, work, reader_of))
    index = -1
    for index, source in enumerate(sources):
        yield replace(source, name=f"{prefix}-{index}")
    if index < 0:
        raise components.problem("hold no pods, so there is nothing to admit; add one that does")


def has_containers(value: Any) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(has_containers, value.values()))
    return isinstance(value, list) and any(map(has_containers, value))


def _of_component(component: Cursor, work: Work, reader_of: Callable[[str], Reader | None]) -> Iterator[PodSource]:
    template = component["template"].required()
    if declared := component["podSets"].entries():
        for each in declared:
            source = source_at(_followed(template, each["path"].required()), "", each["replicas"].count(1))
            # The path may lead to a whole Pod.
            yield replace(source, template={field: source.template.get(field) for field in ("metadata", "spec")})
    elif read := reader_of(template["kind"].text()):
        yield from read(Work(template.value, template.path, work.runtimes))
    elif has_containers(template["spec"].value):
        raise component["podSets"].problem(
            f"is required, since the pods of a {shown(template['kind'].text())} are not known; "
            "give the path and the replicas of each pod template"
        )


def _followed(template: Cursor, path: Cursor) -> Cursor:
    if not _PATH.fullmatch(written := path.text()):
        raise path.problem(f"{shown(written)} is not a path; write one such as template.spec.template")
    found = template
    for key, index in _STEP.findall(written):
        if key:
            found = found[key]
        else:
            found = entries[int(index)] if int(index) < len(entries := found.entries()) else Cursor(None)
        if not found:
            raise path.problem(f"{shown(written)} leads to nothing in the component; correct it")
    return found
