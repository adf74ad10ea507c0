"""`queueing bridge` runs Jobs in a Kubernetes cluster. This module reads the flags for `queueing.bridge`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from queueing.cli.connection import connect
from queueing.cli.exits import Usage
from queueing.cli.options import comma_separated, not_blank
from queueing.cli.output.terminal import say
from queueing.local.errors import CannotRun


def bridge(
    kubeconfig: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", show_default="the pod's account, $KUBECONFIG or ~/.kube/config", help="The cluster."
        ),
    ] = None,
    context: Annotated[
        str | None, typer.Option(metavar="NAME", callback=not_blank, help="Another context of the kubeconfig.")
    ] = None,
    flavors: Annotated[
        list[str] | None,
        typer.Option(
            "--flavor", metavar="NAME", help="A flavor that is in this cluster. Its Jobs are created here. Repeatable."
        ),
    ] = None,
    namespaces: Annotated[
        list[str] | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME[=IN_CLUSTER]",
            show_default="the token's",
            help="A namespace to serve, and its name in the cluster. Repeatable.",
        ),
    ] = None,
    kinds: Annotated[
        list[str] | None,
        typer.Option("--kind", metavar="KIND", help="Also gate this kind, such as JobSet or RayJob. Repeatable."),
    ] = None,
    mirror_nodes: Annotated[
        bool, typer.Option("--mirror-nodes", help="Mirror the Nodes of those of its flavors that have a topology.")
    ] = False,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", metavar="NAME", callback=not_blank, show_default="the token's", help="For an admin's token."
        ),
    ] = None,
    unregister: Annotated[
        bool, typer.Option("--unregister", help="For admins: free the --name and the flavors of a bridge, and exit.")
    ] = False,
) -> None:
    """Start and stop the Jobs of a Kubernetes cluster as they gain and lose quota.

    Jobs run on when the bridge stops, and keep their quota until it is back.
    """
    if unregister:
        _unregister(name)
        return
    served, pairs = comma_separated(flavors) or [], _pairs(comma_separated(namespaces) or [])
    if mirror_nodes and not served:
        raise Usage("--mirror-nodes needs a --flavor, to which the Nodes belong.")
    gated = _kinds(comma_separated(kinds) or [])
    if find_spec("lightkube") is None:
        raise CannotRun("The bridge needs the extra `kubernetes`. In a checkout, run `pip install '.[kubernetes]'`.")

    from queueing import logs
    from queueing.bridge import main
    from queueing.bridge.settings import Settings

    logs.configure()
    with connect() as client:
        url, token = client.url, client.token
    main.run(Settings(url, name, kubeconfig, context, served, pairs, gated, mirror_nodes), token)


def _unregister(name: str | None) -> None:
    from queueing.client import bridge_operations

    if name is None:
        raise Usage("--unregister needs the --name of the bridge. `queueing doctor` lists them.")
    with connect() as client:
        say(f"bridge/{client._perform(bridge_operations.unregister(name)).name} unregistered")


def _pairs(given: list[str]) -> dict[str, str]:
    from queueing.manifests.fields import short_name
    from queueing.manifests.problems import Problem

    pairs: dict[str, str] = {}
    for each in dict.fromkeys(given):
        name, has_own, in_cluster = each.partition("=")
        try:
            name, in_cluster = short_name(name), short_name(in_cluster if has_own else name)
        except Problem as problem:
            raise Usage(f"--namespace: {problem.message}.") from None
        if name in pairs or in_cluster in pairs.values():
            raise Usage(f"--namespace {each} shares a side with another. Map each namespace to one of its own.")
        pairs[name] = in_cluster
    return pairs


def _kinds(given: list[str]) -> list[str]:
    from queueing.bridge.kinds import KINDS

    known = {name.lower(): name for name in KINDS}
    if unknown := [each for each in given if each.lower() not in known]:
        raise Usage(f"--kind {unknown[0]} cannot be gated. Choose from {', '.join(KINDS)}.")
    return [known[each.lower()] for each in given]
