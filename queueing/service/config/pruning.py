"""Chooses what an apply prunes: the configuration objects that match a selector, and that its files no longer have."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from queueing.manifests import KINDS
from queueing.manifests.bundle import capped
from queueing.model.config.catalog import Catalog
from queueing.model.config.changes import configured_user
from queueing.model.config.manifest import CONFIGURATION, Key, Manifest
from queueing.model.errors import Conflict, Invalid
from queueing.model.matching import Requirement
from queueing.store.config import objects
from queueing.store.transaction import Transaction

Selector = tuple[Requirement, ...]


def check_selector(selector: Selector, manifests: Sequence[Manifest]) -> None:
    """Refuses the slips that would delete everything: an unset variable, or the wrong folder."""
    if all(each.matches({}) for each in selector):
        raise Invalid(
            "labelSelector: pruning needs a selector that requires a label, such as source=git; an empty one, or one "
            "that only excludes, would match objects that these files never managed",
            field="labelSelector",
        )
    if not any(_matches(selector, each) for each in manifests):
        raise Invalid(
            "labelSelector: no configuration object in the input matches it, so all that do would be pruned; check "
            "the files and their labels, or delete the last objects by name",
            field="labelSelector",
        )


def warnings(selector: Selector, manifests: Iterable[Manifest]) -> list[str]:
    return capped(
        f"{each.key} does not match the selector, so it will not be pruned once it leaves the files; label it"
        for each in manifests
        if each.key != CONFIGURATION and not _matches(selector, each)
    )


def choose(
    transaction: Transaction, selector: Selector, manifests: Iterable[Manifest], changes: Mapping[Key, Manifest]
) -> list[Key]:
    """Raises Conflict if one of them is in use. What is pruned or changed along with it does not count as a user."""
    before = transaction.catalog
    pruned = sorted(_left_out(before, selector, {each.key for each in manifests}))
    if pruned:
        after = before.changed(before.revision, {**changes, **dict.fromkeys(pruned)})
        for key in pruned:
            _refuse(key, configured_user(after, key) or _live_agent(before, key) or _shut_out(before, after, key))
        refuse_if_work_needs(transaction, before, pruned)
    return pruned


def refuse_if_work_needs(transaction: Transaction, before: Catalog, pruned: Iterable[Key]) -> None:
    for key in pruned:
        # A Node that is deleted by name evicts its work. That is too much for a line that has left a file.
        if key.kind == "Node":
            _refuse(key, objects.workload_on(transaction, key.name))
        _refuse(key, objects.stored_user(transaction, key, before))


def _left_out(catalog: Catalog, selector: Selector, kept: set[Key]) -> Iterator[Key]:
    for kind in KINDS:
        yield from (key for key, each in catalog.of_kind(kind).items() if key not in kept and _matches(selector, each))


def _matches(selector: Selector, manifest: Manifest) -> bool:
    labels = manifest.body.get("metadata", {}).get("labels", {})
    return all(each.matches(labels) for each in selector)


def _live_agent(catalog: Catalog, key: Key) -> str | None:
    machine = catalog.fleet.machines.get(key.name) if key.kind == "Node" else None
    return "its agent" if machine and machine.agent and (machine.ready or machine.problem) else None


def _shut_out(before: Catalog, after: Catalog, key: Key) -> str | None:
    """Describes a LocalQueue that stays, and that its ClusterQueue serves only because of the Namespace's labels."""
    for user in after.users("Namespace", key.name, "LocalQueue") if key.kind == "Namespace" else ():
        if (local := after.local_queue(user.namespace, user.name)) and after.has_queue(local.cluster_queue):
            queue = after.queue(local.cluster_queue)
            if before.serves(queue, key.name) and not after.serves(queue, key.name):
                return f"{user}, whose ClusterQueue selects namespaces by their labels"
    return None


def _refuse(key: Key, user: object) -> None:
    if user is not None:
        raise Conflict(
            f"{key} would be pruned, but is in use by {user}, so nothing was changed; finish, change or delete that "
            "first, or put it back in the files"
        )
