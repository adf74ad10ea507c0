import csv
import json

from queueing.cli.commands.usage import print_csv
from queueing.cli.output.cells import hours
from tests.support.quota_builders import budget


def test_a_budget_is_listed_described_and_deleted_and_its_use_is_reported(run, team, submit, name):
    assert run("apply", "-f", "-", input=json.dumps(budget(name, 10, "Total", namespace=name))).lines
    submit("metered", cpu=2, labels={"team": "a"}, maximumExecutionTimeSeconds=5400)

    assert run("get", "budget", name).cells[1] == [name, f"namespace/{name}", "Total", "-", "cpu=7/10"]
    assert ["cpu", "10", "0", "3", "7"] in run("describe", "budget", name).cells
    assert team("usage", "--since", "1h").cells[1][:3] == [name, name, "cpu"]
    (row,) = csv.DictReader(team("usage", "--by", "label=team", "--since", "2020-03", "-o", "csv").lines)
    assert (row["label"], row["since"], float(row["hours"]) > 0) == ("a", "2020-03-01T00:00:00Z", True)
    assert team("usage", "--until", "2020-03").stderr.startswith("Nothing was used from 2020-02-01")
    assert team("usage", "--since", "9999999999d").returncode == 2
    assert run("delete", "budget", name).lines == [f"budget/{name} deleted"]


def test_no_cell_of_the_csv_is_a_formula_or_breaks_its_row(capsys):
    labels = ["=1+1", "+1", "-1", "@a", " =1", "\t=1", 'a,"b"\n', None]
    window = {"since": "2026-03-01T00:00:00Z", "until": "2026-04-01T00:00:00Z"}

    print_csv({**window, "items": [{"label": each, "hours": 1e17} for each in labels]}, ["label"])

    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [row["label"] for row in rows] == ["'=1+1", "'+1", "'-1", "'@a", "' =1", "\\t=1", 'a,"b"\\n', ""]
    assert {row["hours"] for row in rows} == {"100000000000000000.000000"}


def test_only_byte_hours_get_a_suffix():
    shown = [hours("memory", 1.5 * 2**30), hours("cpu", 2048), hours("cpu", 0.001), hours("cpu", 100), hours("cpu", 0)]
    assert shown == ["1.5Gi", "2048", "<0.01", "100", "0"]
