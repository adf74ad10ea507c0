"""The flags of `submit` and `run` that say where pods may go."""

from typing import Annotated

import typer

from queueing.cli import completion
from queueing.cli.exits import Usage
from queueing.cli.options import not_blank

RequireTopology = Annotated[
    str | None,
    typer.Option(
        metavar="LABEL",
        callback=not_blank,
        autocompletion=completion.levels,
        help="Put all pods in one domain of this level, such as one rack.",
    ),
]
PreferTopology = Annotated[
    str | None,
    typer.Option(
        metavar="LABEL",
        callback=not_blank,
        autocompletion=completion.levels,
        help="The same if they fit, and otherwise as close together as they can be.",
    ),
]
UnconstrainedTopology = Annotated[
    bool, typer.Option("--unconstrained-topology", help="Put the pods on nodes, wherever there is room.")
]
NodeName = Annotated[
    str | None,
    typer.Option(
        "--node", metavar="NAME", callback=not_blank, autocompletion=completion.nodes, help="Use only this node."
    ),
]
MinAvailability = Annotated[
    str | None,
    typer.Option(
        metavar="FRACTION", callback=not_blank, help="Use only nodes and flavors that declare this much, as 0.99."
    ),
]


def fields(
    required: str | None, preferred: str | None, unconstrained: bool, node: str | None, min_availability: str | None
) -> dict[str, object]:
    """Of the short form. Those that were not given are None."""
    wishes = {"required": required, "preferred": preferred, "unconstrained": unconstrained}
    request = {field: value for field, value in wishes.items() if value}
    if len(request) > 1:
        raise Usage("Give only one of --require-topology, --prefer-topology and --unconstrained-topology.")
    return {"topologyRequest": request or None, "nodeName": node, "minAvailability": min_availability}
