"""Two people share a namespace."""

import json
import os
import tracemalloc
from contextlib import redirect_stdout
from unittest.mock import patch

import pytest
import yaml

from queueing.cli.kinds import WORKLOADS
from queueing.cli.output.objects import print_many
from queueing.cli.output.terminal import Format


@pytest.fixture
def people(run, team, name):
    """Ann and Bob run commands without naming the namespace. Each has two workloads, of which the first runs."""

    def person(who):
        (secret,) = run("token", "create", f"{who}-{name}", "--role", "submitter", "-n", name).lines

        def command(*arguments, **options):
            with patch.dict(os.environ, QUEUEING_TOKEN=secret):
                return run(*arguments, **options)

        for number, cpu in ((1, 1), (2, 9)):
            assert command("submit", "-q", "team", "--name", f"{who}-{number}", "-r", f"cpu={cpu}").returncode == 0
        return command

    return person("ann"), person("bob")


def listed(command, *filters):
    return [each.rpartition("/")[2] for each in command("get", "workloads", "-o", "name", *filters).lines]


@pytest.mark.parametrize("selection", [["--all"], ["--queue", "team"], ["--mine"]])
def test_a_submitters_bulk_delete_keeps_to_its_own_work(people, name, selection):
    ann, _ = people
    assert ann("delete", "workloads", *selection).returncode == 0
    assert listed(ann) == ["bob-1", "bob-2"]
    assert "add --all-owners" in ann("delete", "workloads", "--owner", f"bob-{name}").stderr
    assert ann("delete", "workloads", "--all", "--all-owners").returncode == 0
    assert listed(ann) == []


def test_deleting_by_a_file_spares_a_teammates_workload_of_that_name(people, name):
    ann, _ = people
    file = json.dumps([{"name": each, "queue": "team", "requests": {"cpu": 1}} for each in ("ann-1", "bob-1")])
    ran = ann("delete", "-f", "-", input=file)
    assert ran.returncode == 1 and f"belongs to bob-{name}" in ran.stderr
    assert listed(ann) == ["ann-2", "bob-1", "bob-2"]


def test_cancel_and_the_filters(people, team, name):
    ann, bob = people
    assert listed(ann, "--mine") == listed(bob, "--owner", f"ann-{name}") == ["ann-1", "ann-2"]
    assert ann("wait", "ann-1", "bob-1").returncode == bob("finish", "bob-2", "--outcome", "Failed").returncode == 0
    assert listed(ann, "--state", "Failed", "--state", "pending") == ["ann-2", "bob-2"]
    assert ann("cancel", "--all").lines == [f"workload/{name}/ann-{number} cancelled" for number in (2, 1)]
    assert listed(ann, "--state", "Cancelled") == ["ann-1", "ann-2"]
    assert ann("cancel", "bob-2").lines == [f"workload/{name}/bob-2 had already finished as Failed"]
    assert team("cancel", "--all").lines == [f"workload/{name}/bob-1 cancelled"]
    assert [row[0] for row in ann("usage", "--by", "owner").cells] == ["OWNER", f"ann-{name}", f"bob-{name}"]
    assert [ann("cancel", *words).returncode for words in ([], ["a", "--all"], ["--state", "Failed"])] == [2, 2, 2]


def test_an_admin_forces(people, team, submit, name):
    ann, _ = people
    submit("slow", gracePeriodSeconds=600)
    assert ann("cancel", "slow").lines == [f"workload/{name}/slow told to stop"]
    assert ann("cancel", "slow", "--force").returncode == 1
    assert team("cancel", "slow", "--force").lines == [f"workload/{name}/slow cancelled"]


@pytest.mark.parametrize("form", list(Format))
def test_a_long_list_is_printed_without_being_held(team, submit, tmp_path, form):
    submit("w")
    text = team("get", "workload", "w", "-o", "json").stdout
    count, padding = 300, "x" * 20_000

    with (tmp_path / "out").open("w") as out, redirect_stdout(out):
        tracemalloc.start()
        print_many({WORKLOADS: (json.loads(text) | {"message": f"{padding}{n}"} for n in range(count))}, form)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

    assert peak < count * len(padding) / 2
    printed = (tmp_path / "out").read_text()
    if form in (Format.JSON, Format.YAML):
        document = json.loads(printed) if form is Format.JSON else yaml.load(printed, yaml.CSafeLoader)
        assert (document["kind"], len(document["items"])) == ("List", count)
    else:
        assert len(printed.splitlines()) == count + form.is_table
