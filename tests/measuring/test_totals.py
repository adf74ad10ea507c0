"""How readings are taken and add up. Plain files stand in for the kernel's, in the formats that its docs give."""

import pytest

from queueing.agent.cgroups import Parents, PodGroup
from queueing.agent.measuring import gpu_readings
from queueing.agent.measuring.totals import GpuTotals, Reading, Totals, TotalsFolder
from tests.support import nvml

GIB = 2**30
VERSION_2 = {
    "../cgroup.controllers": "cpu memory\n",
    "cpu.stat": "usage_usec 1500000\nuser_usec 1000000\nsystem_usec 500000\n",
    "memory.stat": "anon 100\nfile 900\nshmem 20\nfile_mapped 30\n",
    "memory.current": "1000\n",
    "memory.peak": "1200\n",
}
VERSION_1 = {
    "cpuacct.usage": "1500000000\n",
    "memory.stat": "cache 900\nrss 100\nshmem 20\nmapped_file 30\n",
    "memory.usage_in_bytes": "1000\n",
    "memory.max_usage_in_bytes": "1200\n",
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [(VERSION_2, (1.5, 130, (1000, 1200))), (VERSION_1, (1.5, 130, (1000, 1200))), ({}, (None, None, None))],
)
def test_a_control_group_gives_the_counters_that_it_has(tmp_path, files, expected):
    (tmp_path / "pod").mkdir()
    for name, text in files.items():
        (tmp_path / "pod" / name).write_text(text)

    group = PodGroup(Parents(str(tmp_path), str(tmp_path)), "pod")

    assert (group.cpu_seconds(), group.resident(), group.memory()) == expected


@pytest.mark.parametrize(
    ("gpu", "expected"),
    [
        ({"percent": 37, "memory": GIB, "mig": 0}, (37, GIB)),
        ({"percent": 0, "memory": GIB, "encoder": 60}, (60, GIB)),
        ({"percent": 1, "memory": GIB, "encoder": 0, "decoder": 25}, (25, GIB)),
        ({"percent": 0, "memory": 3 * GIB, "allocated": 2 * GIB}, (0, 2 * GIB)),
        ({"percent": 0}, (0, None)),
        ({"memory": GIB, "encoder": 0}, (None, GIB)),
        ({"percent": 0, "memory": GIB, "mig": 1}, (None, None)),
        ({"percent": 2**32 - 1, "memory": 2**64 - 1}, (None, None)),
    ],
)
def test_a_gpu_gives_the_counters_that_it_has(tmp_path, monkeypatch, gpu, expected):
    nvml.install(nvml.Gpus(tmp_path, gpu).file, monkeypatch.setattr)

    assert gpu_readings.read("0")[1:] == expected
    assert gpu_readings.read("1")[1:] == (None, None)


def added(*readings):
    totals = Totals()
    for each in readings:
        totals.add(each)
    return totals


def test_memory_is_averaged_only_over_the_time_that_was_sampled_and_cpu_time_never_falls():
    totals = added(Reading(10, 5, GIB), Reading(20, 4, 3 * GIB), Reading(1000, 700, 9 * GIB), Reading(999, 701))

    assert (totals.seconds, totals.cpu_seconds, totals.peak_memory) == (1000, 701, 9 * GIB)
    assert (totals.memory_seconds, totals.memory_byte_seconds) == (20, 40 * GIB)


def test_a_peak_between_samples_counts_and_cached_files_do_not():
    steady = Reading(5, 0, GIB, (GIB, GIB))
    cached = Reading(10, 0, GIB, (8 * GIB, 8 * GIB))

    assert added(steady, Reading(10, 0, GIB, (GIB, 4 * GIB))).peak_memory == 4 * GIB
    assert added(steady, cached).peak_memory == GIB
    assert (
        added(steady, cached, Reading(15, 0, GIB, (GIB, 8 * GIB)), Reading(16, 0, None, (0, 8 * GIB))).peak_memory
        == GIB
    )


@pytest.mark.parametrize(
    ("readings", "idle_seconds"),
    [
        ({2: 0, 3: 4, 4: 0}, 3),
        ({2: 0, 3: 5, 4: 0}, 1),
        ({2: 0, 3: 90}, 0),
        ({2: 0, 3: None}, None),
        ({2: 0, 3: None, 4: 0}, 1),
        ({0.5: 0}, None),
        ({2: 0, 32: 0}, 6),
        ({2: 0, 3: 0, 300: 0}, 5),
    ],
    ids=["idle", "a blip", "busy", "unknown", "known again", "the pod before", "a restart", "a long gap"],
)
def test_a_gpu_is_idle_only_for_as_long_as_it_was_seen_to_be(readings, idle_seconds):
    gpu = GpuTotals()
    for seconds, percent in 2 * list(readings.items()):
        gpu.add(seconds, percent, None)

    assert gpu.idle_seconds == idle_seconds


def test_a_gpu_that_is_no_longer_read_stops_being_idle():
    totals = Totals(seconds=10, gpus={"3": GpuTotals(read_at=10, seconds=9, idle_seconds=9)})
    assert totals.report(["3"])["gpus"][0]["idleSeconds"] == 9

    totals.add(Reading(100, 0))

    assert totals.report(["3"])["gpus"][0]["idleSeconds"] is None


@pytest.mark.parametrize("content", [b"", b"\0" * 100, b'{"seconds": "many"}'])
def test_a_file_that_a_power_cut_has_damaged_counts_as_none(tmp_path, content):
    (folder := TotalsFolder(tmp_path)).write("pod", Totals(seconds=3))
    assert folder.read("pod").seconds == 3

    (tmp_path / "measurements/pod").write_bytes(content)

    assert folder.read("pod") is None
