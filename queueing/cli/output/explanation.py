"""Prints why a workload waits or would wait, for `queueing explain`, `describe` and `submit --dry-run`."""

from collections import defaultdict

from queueing.cli.output.cells import Item, moment
from queueing.cli.output.terminal import Format, print_document, print_table, say, say_wrapped

_BASES = {"TimeLimits": "if work uses its whole time limit", "PastRunTimes": "going by past run times"}
_OBVIOUS_REASONS = ("NotWaiting", "NotAsked", "NeverFits", "WaitingForCheck")
_AWAITED = {"Victims": "its victims have stopped", "Checks": "its checks have passed"}


def print_estimate(explanation: Item, indent: str = "") -> None:
    if start := explanation.get("estimatedStart"):
        basis = _BASES.get(start["basis"], start["basis"])
        say_wrapped(f"Estimated start: {moment(start['time'])}, {basis}.", indent, indent)
    elif (why := explanation.get("noEstimate")) and why["reason"] not in _OBVIOUS_REASONS:
        say_wrapped(f"No estimated start: {why['message']}", indent, indent)


def position_text(explanation: Item) -> str:
    position = explanation["position"]
    return (
        f"{f', number {position:,} in the line of' if position else ' in'} ClusterQueue {explanation['clusterQueue']}"
    )


def print_reasons(explanation: Item, indent: str = "") -> None:
    by_flavor: dict[str, list[Item]] = defaultdict(list)
    for blocker in explanation["blockers"]:
        by_flavor[blocker.get("flavor") or ""].append(blocker)
    if not any(blocker["message"] == explanation["summary"] for blocker in explanation["blockers"]):
        say_wrapped(explanation["summary"], indent, indent)
    several_pod_sets = len({blocker.get("podSet") for blocker in explanation["blockers"]} - {None}) > 1
    for blocker in by_flavor.pop("", ()):
        _print_blocker(blocker, indent, several_pod_sets)
    for flavor, blockers in by_flavor.items():
        if not indent:
            say()
        say(f"{indent}On {flavor}:")
        for blocker in blockers:
            _print_blocker(blocker, f"{indent}  ", several_pod_sets)


def _print_blocker(blocker: Item, indent: str, with_pod_set: bool) -> None:
    variant = blocker.get("variant")
    about = [
        f"Variant {variant}" if variant not in (None, "default", blocker.get("flavor")) else None,
        f"Pod set {blocker['podSet']}" if with_pod_set and blocker.get("podSet") else None,
    ]
    say_wrapped(": ".join(filter(None, (*about, blocker["message"]))), indent, indent)
    print_table(
        ["HELD BY", "CLUSTERQUEUE", "PRIORITY", str(blocker.get("resource", "amount")).upper()],
        (
            [f"{each['namespace']}/{each['name']}", each["clusterQueue"], each["priority"], each["amount"]]
            for each in blocker.get("holders") or ()
        ),
        f"{indent}  ",
    )


def print_dry_run(result: Item, form: Format, *, streamed: bool = False, array: object = None) -> None:
    """For an array, the result is that of its first element."""
    subject = f"{'array' if array else 'workload'}/{result['namespace']}/{result['name']}"
    if form is Format.NAME:
        say(subject)
        return
    if not form.is_table:
        print_document(result, form, streamed=streamed)
        return
    verdict = "already there" if result["exists"] else "would be admitted" if result["wouldAdmit"] else "would wait"
    awaited = " and ".join(_AWAITED.get(each, each) for each in result["waitsFor"])
    say_wrapped(f"{subject} {verdict}{f' once {awaited}' if awaited else ''} (dry run)")
    for name, pod_set in (result["podSets"] or {}).items():
        flavors = ", ".join(dict.fromkeys(pod_set["flavors"].values())) or "no flavor"
        nodes = f" ({', '.join(pod_set['nodes'])})" if pod_set.get("nodes") else ""
        say_wrapped(f"Pod set {name}: {pod_set['count']:,} on {flavors}{nodes}", "  ", "    ")
    for victim in result["wouldEvict"]:
        say(f"  Would evict workload/{victim['namespace']}/{victim['name']}")
    if others := result["wouldEvictOthers"]:
        say(f"  Would evict {others:,} in other namespaces")
    if blockers := result["blockers"]:
        print_reasons({"blockers": blockers, "summary": blockers[0]["message"]}, "  ")
