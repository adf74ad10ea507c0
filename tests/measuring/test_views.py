"""The views, the documented queries and the Grafana panels, row by row."""

import re
from datetime import UTC, datetime, timedelta

from pytest import approx

from bench import panels
from tests.measuring.history import GIB, NODE
from tests.support.commands import ROOT


def rows(*expected):
    return [approx(row) for row in expected]


def test_the_documented_queries(login):
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/how-to/usage.md").read_text(), re.DOTALL)

    assert [login(each) for each in queries] == [
        [("speech", None, None, 25), ("vision", 50, 30, 56)],
        [("vision", "notebook", "ada", 2, 15)],
        [(NODE, 0, "speech", "split"), (NODE, 1, "speech", "split")],
        [("vision", "notebook", 8, 2)],
        [(1, 0, NODE, 4, 0.9), (1, 1, NODE, 4, 0.9)],
    ]


def test_what_was_not_measured_is_null(login):
    hours = (
        "cpu_asked_hours, cpu_used_hours, memory_used_hours / 2^30, gpu_asked_hours, gpu_used_hours, gpu_unknown_hours"
    )

    assert login(f"SELECT name, owner, memory_peak / 2^30, {hours} FROM measured_workloads ORDER BY 1") == rows(
        ("blink", "eve", None, 0.002, 0.001, None, None, None, None),
        ("notebook", "ada", 2, 40, 5, 10, 40, 6, 0),
        ("split", "ada", 4, 4, 1, 2, None, None, 2),
        ("train", "bob", 6, 40, 40, 30, 10, 9, 0),
    )
    assert login(f"SELECT {hours} FROM measured_usage ORDER BY namespace, owner") == login(
        f"SELECT {hours} FROM measured_workloads ORDER BY namespace, owner"
    )
    assert login("SELECT has_ended, cpu_mean, memory_mean, gpu_utilisation FROM measured_pods WHERE owner = 'eve'") == [
        (True, 1, None, None)
    ]


def test_the_reference_names_every_column(login):
    section = (ROOT / "docs/reference/sql-views.md").read_text().partition("\n## Measured use")[2].partition("\n## ")[0]

    for view in ("usage", "workloads", "pods", "gpus"):
        columns = {each.name for each in login.connection.execute(f"TABLE measured_{view}").description}
        assert columns <= set(re.findall(r"`(\w+)`", section))


def test_the_grafana_panels(login):
    def run(sql):
        return login.connection.execute(panels.expand(sql, {"namespace": ["vision", "speech"]}, timedelta(days=2)))

    found = {title: run(sql).fetchall() for title, sql in panels.queries(panels.dashboards()["measured"]).items()}

    ((day,),) = login("SELECT DISTINCT day FROM measured_usage")
    midnight = datetime(day.year, day.month, day.day, tzinfo=UTC)
    for title, shares in (("GPU", [None, 0.3]), ("core", [1.001 / 4.002, 45 / 80])):
        series = sorted(found.pop(f"Share of {title}-hours used, by day (UTC)"))
        assert [each[:2] for each in series] == [(midnight, "speech"), (midnight, "vision")]
        assert [each[2] for each in series] == approx(shares)
    assert found == {
        "variable namespace": [("speech",), ("vision",)],
        "Work that leaves GPUs idle": [("vision", "notebook", "ada", 2, 900, NODE)],
        "By namespace": rows(
            ("vision", 50, 0.3, 0, 80, 45 / 80, 0.25), ("speech", None, None, 2, 4.002, 1.001 / 4.002, 0.25)
        ),
        "By owner": rows(
            ("ada", 40, 0.15, 2, 44, 6 / 44, 12 / 88),
            ("bob", 10, 0.9, 0, 40, 1, 30 / 80),
            ("eve", None, None, None, 0.002, 0.5, None),
        ),
        "Workloads that left most unused": rows(
            ("vision", "notebook", "ada", 40, 0.15, 40, 0.125, 8 * GIB, 2 * GIB),
            ("vision", "train", "bob", 10, 0.9, 40, 1, 8 * GIB, 6 * GIB),
            ("speech", "split", "ada", None, None, 4, 0.25, 8 * GIB, 4 * GIB),
            ("speech", "blink", "eve", None, None, 0.002, 0.5, 8 * GIB, None),
        ),
    }
