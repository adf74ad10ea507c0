"""Formats arrays, dependencies and retries, for tables and for `describe`."""

from typing import TYPE_CHECKING

from queueing.cli.output import cells
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import print_section

if TYPE_CHECKING:
    from queueing.client import Client

COUNTS = ("pending", "running", "inactive", "succeeded", "failed", "cancelled")
_MAX_INDEXES = 24
_MAX_DEPENDENCIES = 50


def indexes(array: Item) -> str:
    """Returns them as `--array` takes them. A long list is cut, or it would widen every row."""
    text, most = array["array"]["indexes"], array["array"].get("maxParallel")
    return (text if len(text) <= _MAX_INDEXES else f"{text[: _MAX_INDEXES - 3]}...") + (f"%{most}" if most else "")


def array_state(array: Item) -> str:
    return "Deleting" if array.get("deleting") else cells.state(array)


def counts(array: Item) -> str:
    return ", ".join(f"{count:,} {name}" for name in COUNTS if (count := array["counts"][name]))


def state_with_counts(array: Item) -> str:
    return f"{array_state(array)} ({counts(array)})"


def retry_policy(item: Item) -> str | None:
    if not item.get("retries"):
        return None
    text = f"{item['failures']} of {item['retries']} used" if "failures" in item else f"{item['retries']} each"
    if "retryBackoffSeconds" in item:
        text += f", after {item['retryBackoffSeconds']}s"
    if codes := item.get("retryOnExitCodes"):
        text += f", on exit code {','.join(map(str, codes))}"
    return text


def print_dependencies(client: "Client", item: Item) -> None:
    """Of very many, those that are not met come first."""
    if not item.get("after"):
        return
    found = client.dependencies(item["name"], namespace=item["namespace"])
    rows = [[each.name, each.outcome, each.ended_as, each.state] for each in found]
    if "counts" in item:
        rows += [
            [each["name"], each["outcome"], None, "Elementwise"] for each in item["after"] if each.get("elementwise")
        ]
    title = "Dependencies"
    if len(rows) > _MAX_DEPENDENCIES:
        title += f" ({_MAX_DEPENDENCIES} of {len(rows):,}; {sum(row[-1] == 'Met' for row in rows):,} are met)"
        rows.sort(key=lambda row: (row[-1] != "NotMet", row[-1] == "Met"))
    print_section(title, ["NAME", "MUST END AS", "ENDED AS", "STATE"], rows[:_MAX_DEPENDENCIES])
