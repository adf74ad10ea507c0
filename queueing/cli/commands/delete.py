"""`queueing delete` deletes workloads and configuration, chosen by name, by filters or by manifest files."""

from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import arrays
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.exits import Usage, for_each
from queueing.cli.inputs.files import read_files
from queueing.cli.kinds import ARRAYS, COHORTS, NAMED_KINDS, NODES, WORKLOADS, find_kind
from queueing.cli.options import AllOwners, Force, InQueue, InState, Mine, Namespace, OfOwner, Recursive, Selector
from queueing.cli.output.terminal import note, say
from queueing.cli.targets import Selection, Target, bulk_owner, kind_named, targets
from queueing.model.errors import Conflict, Forbidden, Invalid, NotFound

if TYPE_CHECKING:
    from queueing.client import Client


def delete(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KIND NAME...]", autocompletion=completion.objects, help="Or KIND/NAME..."),
    ] = None,
    filenames: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", metavar="PATH", help="All that these files define. Repeatable."),
    ] = None,
    recursive: Recursive = False,
    namespace: Namespace = "default",
    selector: Selector = None,
    state: InState = None,
    queue: InQueue = None,
    everything: Annotated[bool, typer.Option("--all", help="All of the kind, in the namespace if it has one.")] = False,
    owner: OfOwner = None,
    mine: Mine = False,
    all_owners: AllOwners = False,
    force: Force = False,
    ignore_not_found: Annotated[bool, typer.Option("--ignore-not-found", help="What is gone is no error.")] = False,
) -> None:
    """Delete workloads and other objects.

    A workload is cancelled first. Anything that is in use is refused. Of the workloads that it does not name one
    by one, a submitter deletes only its own.
    """
    selection = Selection(namespace, selector, state, queue, owner=owner, mine=mine)
    selects = everything or selection.filters
    if bool(words) == bool(filenames) or (filenames and selects):
        raise Usage("Give KIND and names, KIND and --selector or --all, or else a --filename.")
    kind, chosen = None, []
    if words and selects:
        if len(words) > 1 or "/" in words[0]:
            raise Usage("Give names, or else --all or filters, not both.")
        selection.check([kind := kind_named(words[0])], all_owners)
    elif words:
        if len(words) == 1 and find_kind(words[0]):
            raise Usage(f"Say which {words[0]}: give names, --selector or --all.")
        chosen = targets(words, namespace)
    else:
        chosen = _defined_in(filenames or [], recursive, namespace)
    if force and not {kind, *(each.kind for each in chosen)} <= {None, WORKLOADS, ARRAYS}:
        raise Usage("--force is for workloads.")
    with connect() as client:
        uids: dict[Target, str] = {}
        if kind is WORKLOADS or kind is ARRAYS:
            selection = selection.for_bulk_change(client, all_owners)
            whole = arrays.covered_by(client, selection) if kind is WORKLOADS else selection.items(client, kind)
            uids = {Target.of(ARRAYS, item): item["uid"] for item in whole}
            if kind is WORKLOADS:
                found = arrays.without_elements(selection, uids).items(client, kind)
                uids |= {Target.of(kind, item): item["uid"] for item in found}
            chosen = list(uids)
        elif kind:
            # Only an implicit cohort, which has no manifest to delete, has a status.
            found = (item for item in selection.items(client, kind) if not (kind is COHORTS and item["status"]))
            chosen = [Target.of(kind, item) for item in found]
        if kind and not chosen:
            note(selection.nothing_found(kind))
        required_owner = bulk_owner(client) if filenames and not all_owners else None
        in_use: list[Target] = []

        def remove_found(target: Target) -> None:
            uid = _uid_if_owned(client, target, required_owner) if required_owner else uids.get(target)
            _delete(client, target, uid, force)

        def remove(target: Target) -> None:
            # The service deletes even a Node that is in use, which would evict the work whose queue was just kept.
            if target.kind is NODES and in_use:
                raise Conflict(f"{target} is kept, because {in_use[0]} is in use. To delete it anyway, name it alone.")
            try:
                arrays.or_array(client, target, remove_found)
            except NotFound:
                if not ignore_not_found:
                    raise
            except Conflict:
                in_use.append(target)
                raise

        for_each(_in_deletion_order(client, chosen), remove)


def _uid_if_owned(client: "Client", target: Target, owner: str) -> str | None:
    """Returns a workload's uid, or refuses if it has another owner. Teammates often share a file and its names."""
    if target.kind not in (WORKLOADS, ARRAYS):
        return None
    item = target.fetch(client)
    if item["owner"] != owner:
        raise Forbidden(f"{target} is kept, because it belongs to {item['owner']}. To delete it, add --all-owners.")
    return str(item["uid"])


def _delete(client: "Client", target: Target, uid: str | None, force: bool) -> None:
    if target.kind is ARRAYS:
        client.delete_array(target.name, namespace=target.namespace, uid=uid)
        if arrays.after_cancelling(client, target, force=force):
            say(f"{target} will be deleted once its last element is")
            return
    elif target.kind is not WORKLOADS:
        client.delete_object(target.kind.plural, target.name, namespace=target.scope)
    elif client.delete(target.name, namespace=target.namespace, uid=uid, force=force).state == "Evicting":
        say(f"{target} told to stop, and will be deleted once it has")
        return
    say(f"{target} deleted")


def _in_deletion_order(client: "Client", chosen: list[Target]) -> list[Target]:
    cohorts = client.list_objects(COHORTS.plural) if any(each.kind is COHORTS for each in chosen) else []
    parents = {each["metadata"]["name"]: each["spec"].get("parentName") for each in cohorts}

    def depth(name: str | None) -> int:
        ancestors = set()
        while (name := parents.get(name)) and name not in ancestors:
            ancestors.add(name)
        return len(ancestors)

    return sorted(
        chosen, key=lambda each: (NAMED_KINDS.index(each.kind), -depth(each.name) if each.kind is COHORTS else 0)
    )


def _defined_in(filenames: list[str], recursive: bool, namespace: str) -> list[Target]:
    """Returns the objects that `apply` or `submit` would create from the same files."""
    from queueing.cli.inputs.companions import stored_companions
    from queueing.manifests import Companions, read_bundle, read_documents, read_submission
    from queueing.manifests.workloads.inputs import set_namespace

    documents = [each for name, data in read_files(filenames, recursive) for each in read_documents(data, name)]
    short = [each for each in documents if isinstance(each.value, dict) and "queue" in each.value]
    manifests = [each for each in documents if not (isinstance(each.value, dict) and "queue" in each.value)]
    submissions = [read_submission({"namespace": namespace, **each.value}) for each in short]
    found = []
    if manifests or not short:
        for each in manifests:
            if namespace != "default" and isinstance(each.value, dict) and "metadata" in each.value:
                set_namespace(each.value, namespace)
        bundle = read_bundle(manifests, None, Companions(stored_companions(), namespace))
        submissions += bundle.submissions
        # Beside work, companions stay: `submit` stores none, and other work may need those that were applied.
        bundle.keep_companions_unstored()
        found = [Target(kind_named(each.key.kind), each.key.namespace, each.key.name) for each in bundle.manifests]
    if not all(each.name for each in submissions):
        raise Invalid("A workload in these files has no name, so nothing was deleted. Use its name or a --selector.")
    found += [
        Target(WORKLOADS, each.namespace if each.names_namespace else namespace, str(each.name)) for each in submissions
    ]
    if namespace != "default" and (
        other := next((each for each in found if each.scope not in (None, namespace)), None)
    ):
        raise Invalid(f"The files define {other}, which is not in --namespace {namespace}. Nothing was deleted.")
    return list(dict.fromkeys(found))
