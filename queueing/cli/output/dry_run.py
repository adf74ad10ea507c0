"""`queueing submit --dry-run`."""

from queueing.cli.commands.explain import print_reasons
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import Format, print_document, say, say_wrapped

_AWAITED = {"Victims": "its victims have stopped", "Checks": "its checks have passed"}


def print_prospect(prospect: Item, form: Format, *, streamed: bool = False) -> None:
    subject = f"workload/{prospect['namespace']}/{prospect['name']}"
    if form is Format.NAME:
        say(subject)
        return
    if not form.is_table:
        print_document(prospect, form, streamed=streamed)
        return
    verdict = "already there" if prospect["exists"] else "would be admitted" if prospect["wouldAdmit"] else "would wait"
    awaited = " and ".join(_AWAITED.get(each, each) for each in prospect["waitsFor"])
    say_wrapped(f"{subject} {verdict}{f' once {awaited}' if awaited else ''} (dry run)")
    for name, pod_set in (prospect["podSets"] or {}).items():
        flavors = ", ".join(dict.fromkeys(pod_set["flavors"].values())) or "no flavor"
        nodes = f" ({', '.join(pod_set['nodes'])})" if pod_set.get("nodes") else ""
        say_wrapped(f"Pod set {name}: {pod_set['count']:,} on {flavors}{nodes}", "  ", "    ")
    for victim in prospect["wouldEvict"]:
        say(f"  Would evict workload/{victim['namespace']}/{victim['name']}")
    if others := prospect["wouldEvictOthers"]:
        say(f"  Would evict {others:,} in other namespaces")
    if blockers := prospect["blockers"]:
        print_reasons({"blockers": blockers, "summary": blockers[0]["message"]}, "  ")
