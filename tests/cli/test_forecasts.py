"""What-if and start estimates on the command line."""

import json


def test_a_dry_run_says_what_would_happen_and_explain_says_when(team, submit, name):
    flags = "submit", "--dry-run", "-q", "team", "-r", "cpu=3", "--name", "new"
    assert team(*flags).lines == [f"workload/{name}/new would be admitted (dry run)", f"  Pod set main: 1 on {name}"]
    assert team("submit", "-q", "team", "-r", "cpu=3", "--name", "holder", "--max-time", "2h").lines
    assert team(*flags).lines[:2] == [f"workload/{name}/new would wait (dry run)", f"  On {name}:"]
    assert json.loads(team(*flags, "-o", "json").stdout)["wouldAdmit"] is False

    lines = [json.dumps({"name": "new", "queue": queue, "requests": {"cpu": 1}}) for queue in ("nowhere", "team")]
    from_file = team("submit", "--dry-run", "-f", "-", input="\n".join(lines))
    assert from_file.returncode and "nowhere" in from_file.stderr and "would be admitted" in from_file.stdout
    assert team("get", "workloads", "-o", "name").lines == [f"workload/{name}/holder"]

    submit("waiter", 3)
    assert team("explain", "waiter").lines[1].startswith("Estimated start: ")
