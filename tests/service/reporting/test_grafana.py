"""Grafana is not run. Its queries are, as the dashboard login, and its files are checked against each other."""

import re
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from bench import panels
from queueing.store.operations.migrate import DASHBOARD_ROLE
from tests.service.reporting.history import START
from tests.support.commands import ROOT

DASHBOARDS = panels.dashboards()
DAY = timedelta(days=1)
CHOICES = {
    "cluster_queue": ["a", "hold", "move"],
    "resource": ["cpu"],
    "namespace": ["default", "other"],
    "label": ["team"],
    "workload": ["train"],
}


def choices(dashboard):
    """Only its own variables, and several values only where it allows them."""
    variables = dashboard["templating"]["list"]
    return {each["name"]: CHOICES[each["name"]][: None if each.get("multi") else 1] for each in variables}


@pytest.mark.parametrize("name", ["overview", "queue", "races", "chargeback", "nodes", "waiting", "health"])
def test_every_panel_and_variable_finds_rows(request, scheduled, name):
    login = {"nodes": "placed", "waiting": "operated", "health": "operated"}.get(name, "known")
    dashboard, known = DASHBOARDS[name], request.getfixturevalue(login)
    series = {panel["title"] for panel in dashboard["panels"] if panel["type"] == "timeseries"}
    queries = panels.queries(dashboard)
    variables = [each for each in dashboard["templating"]["list"] if each["type"] == "query"]
    assert len(queries) == len(variables) + len(dashboard["panels"]), "No two panels have one title"

    for title, sql in queries.items():
        login = scheduled if re.search(r"dashboard\.(budgets|backfill_reservations|local_queue_usage)", sql) else known
        cursor = login.connection.execute(panels.expand(sql, choices(dashboard), DAY))
        rows = cursor.fetchall()
        assert rows, title
        if title in series:
            times = [row[0] for row in rows]
            assert (cursor.description[0].name, type(times[0]), times) == ("time", datetime, sorted(times)), title


def test_variables_reach_sql_only_as_quoted_strings(known):
    for dashboard in DASHBOARDS.values():
        odd = {name: ["o'brien"] for name in choices(dashboard)}
        none = {each["name"]: [] for each in dashboard["templating"]["list"] if each.get("multi")}
        for sql in panels.queries(dashboard).values():
            for variables in (odd, odd | none):
                expanded = panels.expand(sql, variables, DAY)
                assert "$" not in expanded and "[[" not in expanded
                known.connection.execute(expanded)


def test_chargeback_counts_only_the_part_of_an_attempt_inside_the_period(known):
    dashboard = DASHBOARDS["chargeback"]

    def panel(title, period, until):
        sql = panels.queries(dashboard)[f"{title}: $resource"]
        return known(panels.expand(sql, choices(dashboard), period, until))

    # From second 40 to 170, low held 4 cores for 30 s, 3 for 30 s and, after high's 4 for 60 s, 3 again for 10 s.
    period = timedelta(seconds=130), START + timedelta(seconds=170)
    assert panel("Hours by namespace and flavor", *period) == [("default", "std", pytest.approx(480 / 3600))]
    assert panel("Hours by owner", *period) == [("default", "admin", pytest.approx(480 / 3600))]
    assert panel("Hours lost to evictions", *period) == [("default", "InClusterQueue", 1, pytest.approx(270 / 3600))]
    assert sorted(panel("Hours by label", *period)) == [
        ("(none)", "std", pytest.approx(240 / 3600)),
        ("vision", "std", pytest.approx(240 / 3600)),
    ]
    period = DAY, datetime.now(UTC)
    daily = sum(row[2] for row in panel("Hours a day (UTC), by namespace", *period))
    assert daily == pytest.approx(sum(row[2] for row in panel("Hours by namespace and flavor", *period)))


def test_only_nodes_that_take_pods_count_as_free(placed):
    def panel(title):
        sql = panels.queries(DASHBOARDS["nodes"])[f"{title}: $resource"]
        return placed(panels.expand(sql, {"resource": ["cpu"], "label": ["rack"]}, DAY))

    assert panel("By label") == [
        ("a", 2, 1, 4.5 / 16, 5),
        ("c", 1, 0, 0.25, 3),
        ("(none)", 1, 0, 0, 1),
        ("b", 1, 1, 0.8, 0),
    ]
    assert panel("By flavor") == [("any", 4, 22.5, 7.5, 7.5 / 22.5, 8, 5), ("gpus", 3, 18.5, 6.5, 6.5 / 18.5, 5, 5)]


def test_the_panels_of_waiting_work_and_of_health(operated):
    def panel(name, title):
        variables = {"resource": ["nvidia.com/gpu"], "namespace": ["default"], "workload": ["train"]}
        return operated(panels.expand(panels.queries(DASHBOARDS[name])[title], variables, DAY))

    assert panel("waiting", "Waited for, by namespace: $resource") == [("vision", 5, 4), ("default", 2, 1)]
    assert panel("waiting", "Waited for, by owner in $namespace: $resource") == [("alice", 2, 1)]
    assert [(row[0], row[4]) for row in panel("waiting", "Longest in line in $namespace, and why")] == [
        ("train", "InsufficientQuota"),
        ("forgotten", "ClusterQueueStopped"),
    ]
    assert panel("health", "Signs of life") == [(1, 1, 0, 1, 1)]


def test_no_panels_overlap_or_share_an_id():
    for name, dashboard in DASHBOARDS.items():
        places = [panel["gridPos"] for panel in dashboard["panels"]]
        cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
        assert len(cells) == len(set(cells)), name
        assert len({panel["id"] for panel in dashboard["panels"]}) == len(places), name


def test_the_container_the_data_source_and_the_dashboards_fit_together():
    def read(path):
        return yaml.safe_load((ROOT / path).read_text())

    services = read("docker-compose.yml")["services"]
    grafana = services["grafana"]
    mounted = {each.split(":")[1]: ROOT / each.split(":")[0] for each in grafana["volumes"] if each.startswith(".")}
    (source,) = read(mounted["/etc/grafana/provisioning/datasources"] / "queueing.yml")["datasources"]
    (provider,) = read(mounted["/etc/grafana/provisioning/dashboards"] / "queueing.yml")["providers"]

    assert mounted[provider["options"]["path"]] == panels.FOLDER
    assert source["user"] == DASHBOARD_ROLE
    assert source["jsonData"]["database"] == services["postgres"]["environment"]["POSTGRES_DB"]
    password = source["secureJsonData"]["password"].removeprefix("$")
    assert grafana["environment"][password] == services["migrate"]["environment"][password]
    assert re.fullmatch(r"\$\{\w+:\?.*\}", grafana["environment"]["GF_SECURITY_ADMIN_PASSWORD"]), "no default"
    assert ":-127.0.0.1}" in grafana["ports"][0]
    for dashboard in DASHBOARDS.values():
        for each in dashboard["panels"] + [each for each in dashboard["templating"]["list"] if each["type"] == "query"]:
            assert each["datasource"] == {"type": source["type"], "uid": source["uid"]}
