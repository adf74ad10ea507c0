"""The metrics and the example alerts, as Prometheus' own checker sees them."""

import subprocess

import yaml

from queueing.service.reporting import metrics
from tests.support.commands import ROOT

ALERTS = ROOT / "deploy/prometheus/alerts.yml"


def objections(program, *arguments, input=b""):
    result = subprocess.run([program, *arguments], input=input, capture_output=True)
    return (result.stdout + result.stderr).decode() if result.returncode else ""


def test_promtool_has_no_objection_to_the_metrics(installed, request):
    promtool = installed("promtool")

    for history in ("played", "time_played"):
        assert objections(promtool, "check", "metrics", input=metrics.scrape(request.getfixturevalue(history))) == ""


def test_the_alerts_are_valid_and_a_spent_budget_and_silent_agents_fire(installed, tmp_path):
    promtool, labels = installed("promtool"), {"budget": "ours", "resource": "cpu"}
    series = [
        {"series": f'queueing_budget_{name}_seconds{{budget="ours", resource="cpu"}}', "values": f"{value}+0x30"}
        for name, value in (("limit", 3600), ("spent", 3420))
    ]
    alert = {
        "exp_labels": labels | {"severity": "warning"},
        "exp_annotations": {"summary": "Budget ours has spent 95% of its cpu."},
    }
    expected = {"eval_time": "20m", "alertname": "QueueingBudgetNearlySpent", "exp_alerts": [alert]}
    series += [{"series": f'queueing_agents{{state="Silent", instance="{each}"}}', "values": "2+0x30"} for each in "ab"]
    summary = "Silent agents: 2. Their commands stop when the lease ends. `queueing doctor` names them."
    alert = {"exp_labels": {"severity": "warning"}, "exp_annotations": {"summary": summary}}
    silent = {"eval_time": "20m", "alertname": "QueueingAgentsSilent", "exp_alerts": [alert]}
    case = {"interval": "1m", "input_series": series, "alert_rule_test": [expected, silent]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": [case]}))

    assert objections(promtool, "check", "rules", ALERTS) == ""
    assert objections(promtool, "test", "rules", tmp_path / "test.yml") == ""
