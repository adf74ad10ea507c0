"""`queueing submit --dry-run`."""

from collections.abc import Iterable

from queueing.cli.cells import Item
from queueing.cli.connection import connect
from queueing.cli.explain import print_reasons
from queueing.cli.output import Format, complain, print_document, say, say_wrapped, warn
from queueing.model.errors import Conflict, Forbidden, Invalid, QueueFull

_AWAITED = {"Victims": "its victims have stopped", "Checks": "its checks have passed"}


def print_prospect(prospect: Item, form: Format, *, streamed: bool = False) -> None:
    warn(prospect.get("warnings", ()))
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


def rehearse_files(filenames: Iterable[str], namespace: str | None, key: str | None, form: Format) -> bool:
    """Each workload is judged alone. Returns whether none would be refused."""
    from queueing.cli.submit_file import workload_files
    from queueing.cli.workload_files import Refusal

    refused = 0
    with connect() as client:
        for filename in dict.fromkeys(filenames):
            for source, _, file in workload_files(filename, namespace, key):
                is_empty = True
                for each in file:
                    is_empty = False
                    try:
                        if isinstance(each, Refusal):
                            raise Invalid(each.detail)
                        warn(f"{each.place}: {text}" for text in each.warnings)
                        print_prospect(client.dry_run(each.workload), form, streamed=True)
                    except (Invalid, Conflict, Forbidden, QueueFull) as error:
                        complain(f"{each.place}: {error.detail}")
                        refused += 1
                if is_empty:
                    raise Invalid(f"{source} holds no workloads.")
    return not refused
