"""The pod sets of an MPIJob and of the training operator's kinds, which all have a replica spec for each role."""

from collections.abc import Callable, Iterator

from queueing.manifests.job_kinds.cursor import Cursor
from queueing.manifests.job_kinds.pod_sources import PodSource, source_at
from queueing.manifests.problems import suggestion


def roles(field: str, *names: str) -> Callable[[Cursor], Iterator[PodSource]]:
    """Returns a reader that gives the pod sets in the order of `names`."""
    known = [name.lower() for name in names]

    def read(work: Cursor) -> Iterator[PodSource]:
        specs, found = work["spec"][field].required(), dict[str, Cursor]()
        for key, value in specs.mapping().items():
            # The operators accept a role in any case.
            role, spec = str(key).lower(), Cursor(value, (*specs.path, str(key)))
            if role not in known:
                raise spec.problem(f"is not a role of this kind; {suggestion(role, names)}")
            if found.setdefault(role, spec) is not spec:
                raise spec.problem("appears twice; keep one of them")
        for role in known:
            if role in found and found[role].value is not None:
                yield source_at(found[role]["template"], role, found[role]["replicas"].count(1))

    return read
