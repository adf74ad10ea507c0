"""Reads the SQL of the docs and of the Grafana dashboards, and expands variables and macros as Grafana does."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).parent.parent
FOLDER = _ROOT / "deploy" / "grafana" / "dashboards"
PAGES = ("how-to/dashboards.md", "reference/sql-views.md")


def documented_queries() -> dict[str, str]:
    """Returns each query of the docs, by the question with which the paragraph before it begins."""
    text = "".join((_ROOT / "docs" / page).read_text(encoding="utf-8") for page in PAGES)
    found = re.findall(r"\n\n((?:.+\n)+)\n```sql\n((?:.*\n)+?)```", text)
    return {paragraph.partition("?")[0] + "?": sql for paragraph, sql in found}


def dashboards() -> dict[str, Any]:
    return {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in sorted(FOLDER.glob("*.json"))}


def period_of(dashboard: Any) -> timedelta:
    """Returns the period that it opens with, which Grafana makes six hours unless it names one."""
    start = dashboard.get("time", {}).get("from", "now-6h").removeprefix("now-")
    return int(start[:-1]) * {"m": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1)}[start[-1]]


def queries(dashboard: Any) -> dict[str, str]:
    """Returns the queries of the dashboard's variables and panels, by title."""
    variables = [each for each in dashboard["templating"]["list"] if each["type"] == "query"]
    return {f"variable {each['name']}": each["query"] for each in variables} | {
        panel["title"]: target["rawSql"] for panel in dashboard["panels"] for target in panel["targets"]
    }


def expand(sql: str, variables: Mapping[str, Sequence[str]], period: timedelta, until: datetime | None = None) -> str:
    """Expands only the quoted form `${name:sqlstring}` of a variable, so that an unsafe form fails in Postgres."""
    until = until or datetime.now(UTC)
    since, end = (f"'{moment:%Y-%m-%dT%H:%M:%S.%fZ}'" for moment in (until - period, until))
    sql = sql.replace("$__timeFrom()", since).replace("$__timeTo()", end)
    sql = sql.replace("$__interval_ms", str(max(15_000, period // 400 // timedelta(milliseconds=1))))
    sql = re.sub(r"\$__timeFilter\((\w+)\)", rf"\1 BETWEEN {since} AND {end}", sql)
    return re.sub(
        r"\$\{(\w+):sqlstring\}",
        lambda found: ",".join("'" + value.replace("'", "''") + "'" for value in variables[found[1]]),
        sql,
    )
