"""Warnings about configuration that is valid, but does nothing yet or is probably a mistake."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from difflib import SequenceMatcher, get_close_matches
from itertools import islice
from string import digits

from queueing.model.config import rules
from queueing.model.config.budgets import Budget
from queueing.model.config.catalog import Catalog, cohort_names
from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.config.manifest import Key
from queueing.model.config.node_classes import belongs
from queueing.model.config.nodes import flavors_by_node

_MOST_COMPARISONS = 50_000
"""One apply compares at most this many pairs of cohorts' names, since their number grows quadratically."""
_MOST_NAMED = 5
_NO_DIGITS = str.maketrans("", "", digits)


def warnings_about(catalog: Catalog, key: Key) -> Iterator[str]:
    """Warns of an object that does nothing, because another that it names does not exist yet."""
    match catalog.of_kind(key.kind)[key].rules:
        case rules.ClusterQueue():
            if (inactive := catalog.queue(key.name).inactive) and inactive[0] != "Stopped":
                yield f"{key} admits nothing while {inactive[1]}"
        case rules.LocalQueue(cluster_queue=name) if not catalog.has_queue(name):
            yield f"{key} takes no workloads until ClusterQueue {name} exists"
        case Budget() as budget:
            yield from _idle_limits(catalog, key, budget)
        case MaintenanceWindow():
            yield from _idle_window(catalog, key)
        case rules.Flavor(topology=str(name)) if not catalog.levels(name):
            yield f"{key}: the queues that offer it admit nothing while Topology {name} does not exist"
        case rules.Cohort(flavors=flavors):
            for flavor in flavors:
                if catalog.find(rules.Flavor, flavor) is None:
                    yield f"{key}: no queue can use its quota of {flavor} while ResourceFlavor {flavor} does not exist"
            if cycle := catalog.cycle_above(key.name):
                yield f"{key}: the queues below it admit nothing while its parents form a cycle ({cycle})"


def _idle_limits(catalog: Catalog, key: Key, budget: Budget) -> Iterator[str]:
    if not (queues := catalog.queues_under(budget)):
        missing = (
            f"ClusterQueue {budget.cluster_queue}" if budget.cluster_queue else f"a LocalQueue in {budget.namespace}"
        )
        yield f"{key} limits nothing until {missing} exists"
        return
    for limit in budget.limits:
        if not any(limit.covers(pair) for queue in queues for pair in catalog.queue(queue).quotas):
            yield f"{key}: no queue under it has quota for {limit}, so that limit holds nothing back"


def _idle_window(catalog: Catalog, key: Key) -> Iterator[str]:
    window = catalog.all_windows[key.name]
    for flavor in sorted(window.flavors):
        if catalog.find(rules.Flavor, flavor) is None:
            yield f"{key} names ResourceFlavor {flavor}, which does not exist; check its spelling"
    if not (window.flavors or any(window.selects(each.labels) for each in catalog.fleet.machines.values())):
        yield f"{key} closes nothing yet: its nodeSelector matches no node, and no flavor's nodeLabels"


def early_closings(catalog: Catalog, applied: Collection[Key], now: datetime) -> Iterator[str]:
    """Warns of a window to come that already keeps out work without a time limit, in queues that allow such work."""
    windows = {key.name for key in applied if key.kind == "MaintenanceWindow"}
    queues = {key.name for key in applied if key.kind == "ClusterQueue"}
    for window in catalog.windows.values() if windows or queues else ():
        if window.lead_seconds is not None or window.start <= now:
            continue
        has_nodes = any(window.selects(each.labels) for each in catalog.fleet.machines.values())
        affected = [
            queue.name
            for queue in map(catalog.queue, sorted(catalog.windows_by_queue))
            if (window.name in windows or queue.name in queues)
            and window in queue.windows
            and (has_nodes or not window.flavors.isdisjoint(queue.flavors))
            and not (queue.default_execution_seconds or queue.maximum_execution_seconds)
        ]
        if affected:
            more = f" and {len(affected) - _MOST_NAMED} more" if len(affected) > _MOST_NAMED else ""
            yield (
                f"MaintenanceWindow {window.name} begins at {window.start:%Y-%m-%dT%H:%M:%SZ}, but keeps out work "
                f"without a time limit from now on, and there is no default limit in ClusterQueue "
                f"{', '.join(affected[:_MOST_NAMED])}{more}; set the window's leadTimeSeconds, or "
                "executionTime.defaultSeconds there"
            )


def likely_mistakes(before: Catalog, after: Catalog, applied: Collection[Key]) -> Iterator[str]:
    """Warns of objects that do not fit together, whichever of them is applied last."""
    yield from _misspelt_cohorts(after, applied)
    yield from _flavors_without_nodes(before, after, applied)
    yield from _excluded_local_queues(after, applied)


def _misspelt_cohorts(catalog: Catalog, applied: Collection[Key]) -> Iterator[str]:
    touched = {key.name for key in applied if key.kind == "Cohort"}
    for key in applied:
        match catalog.of_kind(key.kind)[key].rules:
            case rules.ClusterQueue(cohort=str(name)) | rules.Cohort(parent=str(name)):
                touched.add(name)
    if not touched:
        return
    names = sorted(cohort_names(catalog))
    members = {name: catalog.users("Cohort", name) for name in names}
    defined = {key.name for key in catalog.of_kind("Cohort")}
    # A cohort is in doubt if it is written only once: by its one member, or by its own manifest.
    doubtful = [name for name in names if len(members[name]) + (name in defined) == 1]
    doubtful.sort(key=lambda name: (name in defined, name not in touched))
    in_touched = sorted(touched)
    pairs = ((name, other) for name in doubtful for other in (names if name in touched else in_touched))
    told: dict[str, str] = {}
    for name, other in islice(pairs, _MOST_COMPARISONS):
        if name in told or told.get(other) == name or {name, other} <= defined or not _is_nearly(name, other):
            continue
        told[name] = other
        has = f"only {members[name][0]}" if members[name] else "no members"
        yield (
            f"Cohort {name} has {has}, and its name is close to that of Cohort {other}; "
            f"correct the spelling, or apply Cohort {other if name in defined else name} to say that both are meant"
        )


def _is_nearly(one: str, other: str) -> bool:
    """Compares only the words that differ, so that team-a and team-b, or pool1 and pool2, are not alike."""
    if (stem := one.translate(_NO_DIGITS)) == other.translate(_NO_DIGITS):
        return one != other and stem in (one, other)
    ours, theirs = re.split(r"[-.]", one), re.split(r"[-.]", other)
    left = "".join(word for word in ours if word not in theirs)
    right = "".join(word for word in theirs if word not in ours)
    if sorted(left) == sorted(right):
        return True
    matcher = SequenceMatcher(None, left[:64], right[:64])
    return matcher.quick_ratio() >= 0.8 and matcher.ratio() >= 0.8


def _flavors_without_nodes(before: Catalog, after: Catalog, applied: Collection[Key]) -> Iterator[str]:
    """Flavors are often applied before any node, so there is no warning until some node is registered."""
    if not (machines := after.fleet.machines):
        return
    flavors = {key.name for key in applied if key.kind == "ResourceFlavor"}
    flavors.update(user.name for key in applied if key.kind == "Topology" for user in after.users(key.kind, key.name))
    if nodes := [key.name for key in applied if key.kind == "Node"]:
        flavors.update(*flavors_by_node(before, nodes=nodes).values())
        # A node that joins a flavor of an existing fleet says nothing about the other flavors.
        if not before.fleet.machines or len(flavors_by_node(after, nodes=nodes)) < len(nodes):
            flavors.update(key.name for key in after.of_kind("ResourceFlavor"))
    for flavor in map(after.flavor, sorted(flavors)):
        levels = after.levels(flavor.topology) if flavor.topology else ()
        if levels and not any(belongs(each, flavor, levels) for each in machines.values()):
            yield (
                f"ResourceFlavor {flavor.name} matches no registered node, so nothing is placed on it: "
                + _why_no_node(after, flavor, levels)
            )


def _why_no_node(catalog: Catalog, flavor: rules.Flavor, levels: tuple[str, ...]) -> str:
    labels = [machine.labels for machine in catalog.fleet.machines.values()]
    for key, value in flavor.node_labels.items():
        if value not in (values := {each[key] for each in labels if key in each}):
            near = get_close_matches(value, sorted(values)[:100], n=1)
            return f"no node has the label {key}={value}" + (f"; did you mean {key}={near[0]}?" if near else "")
    for level in levels:
        if not any(level in each for each in labels):
            return f"no node has the label {level}, a level of Topology {flavor.topology}"
    return f"no node has all its nodeLabels and a label for every level of Topology {flavor.topology}"


def _excluded_local_queues(catalog: Catalog, applied: Collection[Key]) -> Iterator[str]:
    keys = {key for key in applied if key.kind == "LocalQueue"}
    for key in applied:
        if key.kind in ("ClusterQueue", "Namespace"):
            keys.update(catalog.users(key.kind, key.name, "LocalQueue"))
    for key in sorted(keys):
        local = catalog.local_queue(key.namespace, key.name)
        if local is None or not catalog.has_queue(name := local.cluster_queue):
            continue
        labels = catalog.namespace_labels(key.namespace)
        if unmet := next((each.key for each in catalog.queue(name).namespace_selector if not each.matches(labels)), ""):
            has = f"the label {unmet}={labels[unmet]}" if unmet in labels else f"no label {unmet}"
            yield (
                f"{key} admits nothing while the namespaceSelector of ClusterQueue {name} excludes its namespace, "
                f"which has {has}; change the selector, or apply Namespace {key.namespace} with labels that match"
            )
