"""`queueing delete`."""

from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import completion
from queueing.cli.connection import connect
from queueing.cli.exits import Usage, for_each
from queueing.cli.files import read_files
from queueing.cli.kinds import COHORTS, KINDS, NODES, WORKLOADS, find_kind
from queueing.cli.options import InQueue, InState, Namespace, Recursive, Selector
from queueing.cli.output import note, say
from queueing.cli.selection import Selection
from queueing.cli.targets import Target, kind_named, targets
from queueing.model.errors import Conflict, Invalid, NotFound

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
    ignore_not_found: Annotated[bool, typer.Option("--ignore-not-found", help="What is gone is no error.")] = False,
) -> None:
    """Delete workloads and other objects.

    A workload is cancelled first. Anything that is in use is refused.
    """
    selection = Selection(namespace, selector, state, queue)
    selects = everything or selection.filters
    if bool(words) == bool(filenames) or (filenames and selects):
        raise Usage("Give KIND and names, KIND and --selector or --all, or else a --filename.")
    kind, chosen = None, []
    if words and selects:
        if len(words) > 1 or "/" in words[0]:
            raise Usage("Give names, or else --all or filters, not both.")
        selection.check([kind := kind_named(words[0])])
    elif words:
        if len(words) == 1 and find_kind(words[0]):
            raise Usage(f"Say which {words[0]}: give names, --selector or --all.")
        chosen = targets(words, namespace)
    else:
        chosen = _defined_in(filenames or [], recursive, namespace)
    with connect() as client:
        if kind and not (chosen := [Target.of(kind, item) for item in selection.items(client, kind)]):
            note(selection.nothing_found(kind))
        in_use: list[Target] = []

        def remove(target: Target) -> None:
            # The service never refuses a Node, so a file's nodes would go from under the work that keeps its queues.
            if target.kind is NODES and in_use:
                raise Conflict(f"{target} is kept, because {in_use[0]} is in use. To delete it anyway, name it alone.")
            try:
                _delete(client, target, ignore_not_found)
            except Conflict:
                in_use.append(target)
                raise

        for_each(_users_first(client, chosen), remove)


def _delete(client: "Client", target: Target, ignore_not_found: bool) -> None:
    try:
        if target.kind is not WORKLOADS:
            client.delete_object(target.kind.plural, target.name, namespace=target.scope)
        elif client.delete(target.name, namespace=target.namespace).state == "Evicting":
            say(f"{target} told to stop, and will be deleted once it has")
            return
        say(f"{target} deleted")
    except NotFound:
        if not ignore_not_found:
            raise


def _users_first(client: "Client", chosen: list[Target]) -> list[Target]:
    cohorts = client.list_objects(COHORTS.plural) if any(each.kind is COHORTS for each in chosen) else []
    parents = {each["metadata"]["name"]: each["spec"].get("parentName") for each in cohorts}

    def depth(name: str | None) -> int:
        ancestors = set()
        while (name := parents.get(name)) and name not in ancestors:
            ancestors.add(name)
        return len(ancestors)

    return sorted(chosen, key=lambda each: (KINDS.index(each.kind), -depth(each.name) if each.kind is COHORTS else 0))


def _defined_in(filenames: list[str], recursive: bool, namespace: str) -> list[Target]:
    """The objects are those that `apply` or `submit` would make of the same files."""
    from queueing.model.reading import read_bundle, read_documents, read_submission

    documents = [each for name, data in read_files(filenames, recursive) for each in read_documents(data, name)]
    short = [each for each in documents if isinstance(each.value, dict) and "queue" in each.value]
    manifests = [each for each in documents if not (isinstance(each.value, dict) and "queue" in each.value)]
    submissions = [read_submission({"namespace": namespace, **each.value}) for each in short]
    found = []
    if manifests or not short:
        bundle = read_bundle(manifests)
        submissions += bundle.submissions
        found = [Target(kind_named(each.key.kind), each.key.namespace, each.key.name) for each in bundle.manifests]
    if not all(each.name for each in submissions):
        raise Invalid("A workload in these files has no name, so nothing was deleted. Use its name or a --selector.")
    found += [Target(WORKLOADS, each.namespace, str(each.name)) for each in submissions]
    if namespace != "default" and (
        other := next((each for each in found if each.scope not in (None, namespace)), None)
    ):
        raise Invalid(f"The files define {other}, which is not in --namespace {namespace}. Nothing was deleted.")
    return list(dict.fromkeys(found))
