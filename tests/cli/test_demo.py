from pathlib import Path

import pytest

from queueing.cli.demo import demo
from queueing.cli.demo.story import Story, StoryBroken
from queueing.client import Client, Workload
from queueing.local.child import Program
from queueing.local.errors import CannotRun
from tests.support.commands import queueing
from tests.support.provisioners import processes_in


def test_the_demo_tells_its_story_on_servers_of_its_own_and_cleans_up(tmp_path):
    unusable = dict.fromkeys(("QUEUEING_DATABASE_URL", "QUEUEING_REDIS_URL", "QUEUEING_URL"), "not-a-url")
    result = queueing("demo", environment={"TMPDIR": str(tmp_path), **unusable})
    assert result.returncode == 0, result.stderr
    assert "Every step was checked" in result.stdout
    assert not list(tmp_path.iterdir())
    assert not processes_in(tmp_path)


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
