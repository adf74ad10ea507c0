"""A pod's folder and its control group serve the next pod, which gets nothing of the earlier one."""

import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from queueing.agent import cgroups
from queueing.agent.pod_folder import OutputWriter, PodFolder
from queueing.agent.spare_folders import SpareFolders
from tests.support.waiting import wait_until


def used_folder(spares, path):
    spares.create(folder := PodFolder(str(path)), {"name": "long" * 2000})
    writer = OutputWriter(folder)
    writer.write(b"private")
    writer.close()
    folder.write_result({"exitCode": 0})
    return folder


def test_a_folder_that_is_used_again_has_no_output_and_no_result(tmp_path):
    spares, second = SpareFolders(tmp_path), PodFolder(str(tmp_path / "second"))
    spares.remove(used_folder(spares, tmp_path / "first"))
    assert len(os.listdir(tmp_path / "spare")) == 1

    spares.create(second, {"name": "short"})

    assert (os.listdir(tmp_path / "spare"), sorted(os.listdir(tmp_path))) == ([], ["second", "spare"])
    assert (second.description(), second.outcome(), second.segments()) == ({"name": "short"}, (False, None), [])


@pytest.mark.parametrize("lost", ["first/control", "first", "spare"])
def test_a_folder_that_someone_has_damaged_is_not_used_again(tmp_path, lost):
    spares, second = SpareFolders(tmp_path), PodFolder(str(tmp_path / "second"))
    first = used_folder(spares, tmp_path / "first")
    (shutil.rmtree if (tmp_path / lost).is_dir() else os.unlink)(tmp_path / lost)

    spares.remove(first)
    spares.create(second, {})

    assert {str(each.relative_to(tmp_path)) for each in tmp_path.rglob("*")} - {"spare"} == {
        "second",
        *(f"second/{name}" for name in ("control", "pod.json", "result")),
    }


def test_what_a_power_cut_leaves_of_an_earlier_pod_is_not_taken_for_the_next(tmp_path):
    first, second = used_folder(SpareFolders(tmp_path), tmp_path / "first"), PodFolder(str(tmp_path / "second"))
    assert first.outcome() == (True, {"exitCode": 0})

    first.move_to(second)

    assert (second.description(), second.outcome()) == (None, (True, None))


def version_1(controller):
    if not os.access(folder := Path("/sys/fs/cgroup", controller, "tasks"), os.W_OK):
        pytest.skip("This account cannot make control groups of version 1")
    return folder.parent


def test_each_pod_has_its_own_limits_and_no_group_outlasts_the_agent(lab):
    root, agent = version_1("cpu"), lab.agent().start()
    script = f"group={root}$(grep -E '[:,]cpu[:,]' /proc/self/cgroup | cut -d: -f3); cat $group/cpu.cfs_quota_us"
    quotas, groups = [], []

    for name, requests in {"small": {"cpu": "500m"}, "free": {"memory": "64Mi"}, "large": {"cpu": "2"}}.items():
        lab.run(name, f"{script}; echo $group", requests=requests)
        lab.finished(name)
        quota, group = lab.logs(name).split()
        quotas.append(quota)
        groups.append(Path(group))
    agent.stop()

    assert quotas == ["50000", "-1", "200000"]
    assert len(set(groups)) == 3
    wait_until(lambda: not groups[0].parent.exists())


def test_a_group_that_is_used_again_counts_from_nothing(tmp_path):
    (folder := version_1("cpuacct") / f"queueing-test-{secrets.token_hex(4)}").mkdir()
    parents = cgroups.Parents(str(folder), str(tmp_path / "memory"))
    first, second = (cgroups.PodGroup(parents, name) for name in ("first", "second"))
    try:
        first.create(0, 0)
        script = f"echo 0 > {folder}/first/tasks; i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"
        subprocess.run(["sh", "-c", script], check=True)
        used, inode = first.cpu_seconds(), (folder / "first").stat().st_ino

        first.set_aside()
        second.create(0, 0)

        assert (folder / "second").stat().st_ino == inode
        assert second.cpu_seconds() < used / 2
    finally:
        first.remove()
        second.remove()
        cgroups.release(parents)
