"""Words what a maintenance window closes, for `get` and `describe`."""

from queueing.cli.output.cells import Item, assignments

_EVERY_NODE = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}


def closes(window: Item) -> str:
    """Writes its nodeSelector as `--selector` takes one."""
    spec = window["spec"]
    if (selector := spec.get("nodeSelector")) is None:
        return f"flavor{'s' * (len(spec['flavors']) > 1)} {','.join(spec['flavors'])}"
    if selector == _EVERY_NODE:
        return "everything"
    if all(isinstance(each, str) for each in selector.values()):
        selector = {"matchLabels": selector}
    parts = [assignments(selector.get("matchLabels")), *map(_expression, selector.get("matchExpressions", ()))]
    return f"nodes {','.join(filter(None, parts))}"


def _expression(each: Item) -> str:
    if "values" in each:
        return f"{each['key']} {each['operator'].lower()} ({','.join(each['values'])})"
    return f"{'!' * (each['operator'] == 'DoesNotExist')}{each['key']}"
