"""The dump of each released revision, and what its release answered about it."""

import json
import re
import subprocess
from pathlib import Path

import psycopg
from psycopg import sql

from queueing.cli.kinds import KINDS, WORKLOADS
from tests.support.in_process_api import api_on

FOLDER = Path(__file__).with_name("dumps")


def revisions():
    return sorted(path.stem for path in FOLDER.glob("*.sql"))


def write(revision, postgres, url, secret):
    options = ["--column-inserts", "--rows-per-insert=1000", "--no-owner", "--no-acl", "--no-comments"]
    script = subprocess.run([postgres.programs / "pg_dump", *options, url], capture_output=True, check=True).stdout
    # Remarks, psql's own commands, and settings that only some majors know.
    noise = r"^(--.*|\\(un)?restrict .*|SET \w+ = .*;|SELECT pg_catalog.set_config\(.*|)\n"
    (FOLDER / f"{revision}.sql").write_text(re.sub(noise, "", script.decode(), flags=re.MULTILINE), encoding="utf-8")
    with api_on(url) as http:
        answers = {"token": secret, **read_whole(http, url)}
    lines = (f"{json.dumps(name)}: {json.dumps(answer, separators=(',', ':'))}" for name, answer in answers.items())
    (FOLDER / f"{revision}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def load(revision, url):
    """Returns the answers of the release that wrote it."""
    with psycopg.connect(url) as connection:
        connection.execute("SET check_function_bodies = off")
        connection.execute((FOLDER / f"{revision}.sql").read_text(encoding="utf-8"))
    return json.loads((FOLDER / f"{revision}.json").read_text())


def read_whole(http, url):
    """Through the API and the views, which outlast any schema. Only what does not change with the time of reading."""

    def items(path, **query):
        return http.get(path, params=query).raise_for_status().json()["items"]

    answers = {f"event {each['cursor']}": each for each in items("/v1/events", limit=1000)}
    for each in items("/v1/workloads"):
        path = f"/v1/namespaces/{each['namespace']}/workloads/{each['name']}"
        answers[f"workload {each['name']}"] = each | {"history": [one["cursor"] for one in items(f"{path}/events")]}
    for kind in (each for each in KINDS if each is not WORKLOADS):
        answers |= {f"{kind.name} {place}": each for place, each in enumerate(items(f"/v1/{kind.plural}"))}
    for answer in answers.values():
        answer.get("status", {}).pop("fairSharing", None)  # Past use fades.
    answers |= {f"token {each['name']}": each for each in items("/v1/tokens")}
    metrics = http.get("/metrics").raise_for_status().text
    answers["counters"] = dict(re.findall(r"^(\w+_(?:total|count)(?:\{.*\})?) (\S+)$", metrics, re.MULTILINE))
    with psycopg.connect(url) as connection:
        for view in ("admissions", "evictions", "usage_ledger", "race_entries", "utilisation", "cohort_utilisation"):
            count = sql.SQL("SELECT count(*) FROM dashboard.{}").format(sql.Identifier(view))
            answers[f"rows of {view}"] = connection.execute(count).fetchone()[0]
    return answers


def as_far_as(known, answer):
    """The answer without the fields that were added since."""
    if isinstance(known, dict) and isinstance(answer, dict):
        return {key: as_far_as(known[key], answer[key]) for key in known if key in answer}
    if isinstance(known, list) and isinstance(answer, list) and len(known) == len(answer):
        return list(map(as_far_as, known, answer))
    return answer
