import os
import subprocess
from pathlib import Path

import psutil
import pytest

from queueing.cli.demo import demo
from queueing.cli.demo.scratch import remove_abandoned, scratch_folder
from queueing.cli.demo.story import Story, StoryBroken
from queueing.client import Client, Workload
from queueing.local.child import Program
from queueing.local.errors import CannotRun
from tests.support.agents import is_running
from tests.support.commands import queueing, spawned
from tests.support.provisioners import processes_in
from tests.support.waiting import wait_until


def test_the_demo_tells_its_story_on_servers_of_its_own_and_cleans_up(tmp_path):
    unusable = dict.fromkeys(("QUEUEING_DATABASE_URL", "QUEUEING_REDIS_URL", "QUEUEING_URL"), "not-a-url")
    result = queueing("demo", environment={"TMPDIR": str(tmp_path), **unusable})
    assert result.returncode == 0, result.stderr
    assert "Every step was checked" in result.stdout
    assert not list(tmp_path.iterdir())
    assert not processes_in(tmp_path)


@pytest.mark.parametrize("moment", ["cloud/*", "cloud/*/agent/pods"], ids=["machines boot", "an agent runs"])
def test_the_next_demo_stops_and_removes_what_a_killed_one_left(tmp_path, moment):
    environment = {"TMPDIR": str(tmp_path)}
    with spawned("demo", env=os.environ | environment, stdout=subprocess.DEVNULL) as killed:
        wait_until(lambda: list(tmp_path.glob(f"queueing-demo-*/{moment}")), 120)
        left = psutil.Process(killed.pid).children()
        killed.kill()
    assert len([each for each in left if is_running(each.pid)]) >= 5

    result = queueing("demo", environment=environment)

    assert result.returncode == 0 and "Stopping what an earlier run left behind" in result.stderr, result.stderr
    assert not [each for each in left if is_running(each.pid)]
    assert not list(tmp_path.glob("queueing-demo-*"))
    assert not processes_in(tmp_path)


def test_a_demo_removes_no_live_demo_no_kept_logs_and_no_folder_that_others_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "queueing-demo-failed/logs").mkdir(parents=True)
    for name, mode in (("queueing-demo-open", 0o777), ("elsewhere", 0o700)):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(mode)
        (tmp_path / name / "demo.lock").touch()
    (tmp_path / "queueing-demo-link").symlink_to("elsewhere")

    with scratch_folder():
        before = sorted(tmp_path.rglob("*"))
        remove_abandoned()
        assert sorted(tmp_path.rglob("*")) == before


def test_a_failed_demo_keeps_the_log_that_it_names_and_nothing_else(tmp_path, monkeypatch):
    class Failing(Program):
        def __init__(self, folder, *_):
            super().__init__("redis", folder, ["/bin/sh", "-c", "echo no luck"], {}, lambda: False)

    monkeypatch.setattr("queueing.local.stack.Redis", Failing)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    with pytest.raises(CannotRun, match="redis did not start") as raised:
        demo()

    log = Path(raised.value.detail.rpartition("See ")[2].rstrip("."))
    assert log.read_text() == "no luck\n"
    assert list(log.parent.parent.iterdir()) == [log.parent]


def test_the_demo_stops_when_the_service_does_something_else_and_leaves_no_machine(new_stack, tmp_path):
    class LosesThePin(Client):
        def wait(self, *arguments, **options):
            return Workload(super().wait(*arguments, **options) | {"pinnedFlavor": None})

    stack = new_stack()
    with LosesThePin(stack.url, stack.token) as client, pytest.raises(StoryBroken, match="pinned flavor should be"):
        Story(client, tmp_path).tell()

    assert not list((tmp_path / "cloud").iterdir())
    assert not processes_in(tmp_path)


def test_without_agents_the_demo_races_a_workload_that_has_no_command(new_stack, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("queueing.cli.demo.cloud.HAS_AGENTS", False)
    stack = new_stack()
    with Client(stack.url, stack.token) as client:
        Story(client, tmp_path).tell()

    assert "Admitted, pinned" in capsys.readouterr().out
