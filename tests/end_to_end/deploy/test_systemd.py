"""The units in deploy/systemd. No test has a systemd to run them, so they are read and verified."""

import configparser
import shutil
import subprocess
import sys

import pytest
from typer.main import get_command

from queueing.cli.main import app
from tests.support.commands import ROOT

UNITS = sorted((ROOT / "deploy/systemd").glob("*.service"))


def service_of(name):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "deploy/systemd" / name)
    return unit["Service"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
def test_systemd_has_no_objection(tmp_path):
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/queueing/bin/queueing", sys.executable))

    result = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)

    assert (result.returncode, [line for line in result.stderr.splitlines() if "queueing" in line]) == (0, [])


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_the_command_takes_the_flags_and_is_restarted(unit):
    service = service_of(unit.name)
    _, name, *flags = service["ExecStart"].removesuffix("$AGENT_FLAGS").split()

    assert get_command(app).commands[name].make_context(name, flags).args == []
    assert service["Restart"] == "on-failure"


def test_the_agents_unit_spares_its_pods_and_holds_no_token():
    service = service_of("queueing-agent.service")

    assert (service["KillMode"], service["OOMPolicy"]) == ("process", "continue")
    assert service["ExecStartPre"].endswith(f"chmod 600 {service['EnvironmentFile']}")
    # A restart would delete a private /tmp under the pods.
    assert "Environment" not in service and "PrivateTmp" not in service
