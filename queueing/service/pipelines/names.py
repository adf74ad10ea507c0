"""Works out what the names in a batch's `after` stand for, and which submissions must be refused for them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from queueing.model.arrays import element_name, read_indexes
from queueing.model.dependencies import After
from queueing.model.errors import Conflict, Invalid, QueueingError
from queueing.model.workload import Workload
from queueing.service.workloads.submissions import Named
from queueing.store.pipelines import arrays, dependencies
from queueing.store.pipelines.dependencies import NO_INDEX, Target
from queueing.store.transaction import Transaction
from queueing.store.workloads.records import Name

_LONGEST_ARRAY_NAME = 63
MAX_ARRAY_VARIANTS = 500_000


def key_of(item: Named) -> Name:
    return item.submission.namespace, item.name


def stored_targets(transaction: Transaction, items: Sequence[Named]) -> dict[Name, Target]:
    names: dict[str, set[str]] = defaultdict(set)
    for item in items:
        for after in item.submission.after:
            names[item.submission.namespace].add(after.name)
    return {
        (namespace, name): target
        for namespace, wanted in names.items()
        for name, target in dependencies.targets(transaction, namespace, wanted).items()
    }


def new_target(item: Named, workload: Workload) -> Target:
    return Target(workload.id, NO_INDEX, indexes=item.submission.document.get("array", {}).get("indexes"))


def why_no_array(
    transaction: Transaction, item: Named, template: Workload, batch: Mapping[Name, Named]
) -> QueueingError | None:
    namespace, indexes = item.submission.namespace, item.submission.indexes
    if len(item.name) > _LONGEST_ARRAY_NAME:
        return Invalid(
            f"{item}: name: an array's name becomes a label, and may have {_LONGEST_ARRAY_NAME} characters",
            field="name",
        )
    if len(indexes) > (most := MAX_ARRAY_VARIANTS // max(1, len(template.variants))):
        return Invalid(
            f"{item}: array.indexes: with {len(template.variants)} variants, an array may have {most:,} elements",
            field="array.indexes",
        )
    prefix = f"{item.name}-"
    taken = {name.removeprefix(prefix) for within, name in batch if within == namespace and name.startswith(prefix)}
    if clashes := taken.union(arrays.taken_suffixes(transaction, namespace, item.name)).intersection(map(str, indexes)):
        name = element_name(item.name, min(map(int, clashes)))
        return Conflict(
            f"{item}: the name of its element {name} is taken; rename the array, or delete that", field="name"
        )
    return None


def why_not_after(item: Named, targets: Mapping[Name, Target]) -> Invalid | None:
    namespace = item.submission.namespace
    for after in item.submission.after:
        if after.name == item.name:
            return _invalid(item, after, "is its own name, which makes a cycle")
        if (target := targets.get((namespace, after.name))) is None:
            return _invalid(item, after, f"is no workload or array of namespace {namespace}; submit that first")
        if after.elementwise and target.indexes is None:
            return _invalid(item, after, "is no array, and so cannot be waited for element by element")
        if after.elementwise and (
            lacking := set(item.submission.indexes).difference(read_indexes(target.indexes or ""))
        ):
            return _invalid(item, after, f"has no element with the index {min(lacking)}")
    return None


def refused_with_others(new: Mapping[Name, Named], refused: Mapping[Name, QueueingError]) -> dict[Name, Invalid]:
    """Returns the errors of the batch's submissions that are in a cycle, or depend on one that is refused."""
    needs = {key: {(key[0], each.name): each for each in item.submission.after} for key, item in new.items()}
    sorter = TopologicalSorter({key: named.keys() & new.keys() for key, named in needs.items()})
    with suppress(CycleError):  # It still yields all that no cycle blocks.
        sorter.prepare()
    errors: dict[Name, Invalid] = {}
    blocked = set(new)
    while ready := sorter.get_ready():
        for key in ready:
            if failed := [after for name, after in needs[key].items() if name in refused or name in errors]:
                errors[key] = _invalid(new[key], failed[0], "was refused in the same batch")
        blocked.difference_update(ready)
        sorter.done(*ready)
    for key in blocked:
        after = next(after for name, after in needs[key].items() if name in blocked)
        errors[key] = _invalid(new[key], after, "is part of a cycle, or waits for one")
    return errors


def _invalid(item: Named, after: After, problem: str) -> Invalid:
    return Invalid(f"{item}: after: {after.name} {problem}", field="after")
