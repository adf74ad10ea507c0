"""An agent that cannot write takes no new work, keeps what runs, and recovers by itself."""

import errno
import resource
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.agents import until
from tests.support.commands import queueing
from tests.support.tenant import problem
from tests.support.waiting import wait_until


@pytest.fixture
def small_disk(tmp_path):
    """Request it before `lab`, so that it outlasts the agents."""
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m,nr_inodes=64,mode=755", "tmpfs", folder]).returncode:
        pytest.skip("This account may not mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk, file_bytes):
    with pytest.raises(OSError) as raised:
        for number in range(100):
            (disk / f"filler-{number}").write_bytes(bytes(file_bytes))
    assert raised.value.errno == errno.ENOSPC
    yield
    for each in disk.glob("filler-*"):
        each.unlink()


def condition(lab, agent):
    status = lab.node(agent)["status"]
    return status["conditions"][0]["status"], status["agent"].get("problem")


@pytest.mark.parametrize("file_bytes", [2**20, 0], ids=["no bytes", "no inodes"])
def test_new_work_leaves_a_full_disk_and_running_work_stays(small_disk, lab, file_bytes):
    full = lab.agent("full", "--data-dir", small_disk / "agent").start()
    lab.run("stays", f"echo >> tries; {until('end')}; echo unkept", leaseSeconds=4)
    lab.wait_for_lines("tries")

    with filled(small_disk, file_bytes):
        lab.run("moves", "echo $QUEUEING_NODE >> moved", onLeaseExpiry="Deactivate")
        wait_until(lambda: condition(lab, full) == ("False", "the disk of the agent's data folder is full"))
        lab.wait_for("moves", "Pending")
        other = lab.agent("other").start()
        assert lab.finished("moves")["outcome"] == "Succeeded"
        assert lab.wait_for_lines("moved") == [other.name]
        problem(lab.http.delete(f"/v1/nodes/{full.name}"), 409, "its agent is alive")
        variables = {"QUEUEING_URL": lab.stack.url, "QUEUEING_TOKEN": lab.stack.token}
        assert "data folder is full" in queueing("describe", "node", full.name, environment=variables).stdout

        (lab.shared / "end").touch()
        done = lab.finished("stays")
        assert (done["outcome"], done["evictions"]) == ("Succeeded", 0)
        assert "NodeFailing" not in lab.http.get(f"{lab.path('stays')}/events").text
        other.stop()
        lab.run("later", "true")

    assert lab.finished("later")["pods"][0]["node"] == full.name
    assert condition(lab, full) == ("True", None)


def test_an_agent_that_finds_its_temporary_folder_full_says_so_without_a_pod(small_disk, lab):
    agent = lab.agent(environment={"TMPDIR": str(small_disk)}).start()

    with filled(small_disk, 2**20):
        wait_until(lambda: condition(lab, agent) == ("False", "the disk of the agent's temporary folder is full"))

    wait_until(lambda: condition(lab, agent) == ("True", None))


@pytest.mark.parametrize("count", [1, 2])
def test_a_limit_that_the_free_space_does_not_show_counts_too(lab, count):
    agent = lab.agent().start()
    before = resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (4000, before[1]))

    lab.run("w", "echo $QUEUEING_ATTEMPT >> tries", count=count)

    waiting = wait_until(lambda: (found := lab.get("w"))["evictions"] and found["state"] == "Pending" and found)
    assert "Refused" in [each["state"] for each in waiting["pods"]]
    assert condition(lab, agent) == ("False", "the agent cannot write to its data folder (File too large)")
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, before)
    assert lab.finished("w")["outcome"] == "Succeeded"
    assert lab.wait_for_lines("tries", count) == ["2"] * count


def test_work_moves_when_an_agent_with_a_full_disk_falls_silent(small_disk, lab):
    full = lab.agent("full", "--data-dir", small_disk / "agent").start()
    lab.run("w", "echo >> tries; [ $QUEUEING_ATTEMPT = 2 ] || exec sleep 300", leaseSeconds=4)
    lab.wait_for_lines("tries")
    other = lab.agent("other").start()

    with filled(small_disk, 2**20):
        wait_until(lambda: condition(lab, full)[0] == "False")
        full.stop()

        assert condition(lab, full) == ("Unknown", None)
        assert lab.finished("w")["pods"][0]["node"] == other.name
