"""Real agents measure real processes. Each burns CPU time by its own count, so a busy machine changes no figure."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from pytest import approx

from queueing import schemas
from tests.support.agents import GPU, IS_ROOT, WITHOUT_CGROUPS, is_running, until
from tests.support.nvml import Gpus
from tests.support.tenant import answer
from tests.support.waiting import wait_until

MIB = 2**20
OFTEN = "--report-every", "1s"
# Perl is part of every Debian, and any account can run it.
BURN = "perl -e '1 while (times)[0] + (times)[1] < 0.3'"
HOLD = "perl -e 'vec($x, 64 * 2**20 - 1, 8) = 1; {} select undef, undef, undef, 0.02 until -e \"{}\"'"

pytestmark = pytest.mark.skipif(not shutil.which("perl"), reason="The commands need Perl")


def measurements(lab, name, **query):
    return answer(lab.http.get(f"{lab.path(name)}/measurements", params=query), schemas.Measurements)


def pod_once(lab, name, condition=lambda pod: True):
    return wait_until(lambda: next(filter(condition, measurements(lab, name)["pods"]), None))


def cpu_seconds(pod):
    return pod["meanCores"] * pod["seconds"]


def idle(lab, seconds=0):
    query = {"namespace": lab.name, "idleSeconds": seconds}
    return answer(lab.http.get("/v1/usage/idle-gpus", params=query), schemas.IdleGpus)


def samplers(agent):
    children = psutil.Process(agent.process.pid).children()
    found = []
    for each in children:
        with suppress(psutil.NoSuchProcess):  # That covers a zombie too.
            found += [each] if "sampler" in " ".join(each.cmdline()) else []
    return found


@pytest.mark.parametrize("under", [[], WITHOUT_CGROUPS] if IS_ROOT else [[]], ids=lambda under: f"hidden={bool(under)}")
def test_daemons_and_ended_children_count_and_shared_memory_counts_once(lab, under):
    agent = lab.agent("a", *OFTEN).launch(under).wait_ready()
    # Its supervisor's earlier pod must not count.
    lab.run("earlier", f"{BURN}; {BURN}")
    lab.finished("earlier")
    daemon = f'(setsid sh -c "{BURN}; echo >> burnt; {until("end")}" &)'
    forks = HOLD.format("fork; fork; open F, q(>>burnt); print F qq(\\n); close F;", "end")
    script = f"{BURN}; {daemon}; ({BURN} &); {forks}"
    lab.run("tree", script, requests={"cpu": 2, "memory": "512Mi"})
    lab.wait_for_lines("burnt", 5)

    running = pod_once(lab, "tree", lambda pod: cpu_seconds(pod) >= 0.88 and pod["peakMemoryBytes"] > 64 * MIB)
    (lab.shared / "end").touch()
    lab.finished("tree")

    (ended,) = measurements(lab, "tree")["pods"]
    assert (running["hasEnded"], ended["hasEnded"], ended["node"]) == (False, True, agent.name)
    assert (ended["askedCores"], ended["askedMemoryBytes"], ended["gpus"]) == (2, 512 * MIB, [])
    assert 0.9 <= cpu_seconds(ended) >= cpu_seconds(running)
    # What the loops that wait have used depends on how long the test took.
    assert cpu_seconds(ended) < 1.2 + 0.1 * ended["seconds"]
    assert 0 < ended["meanMemoryBytes"] <= ended["peakMemoryBytes"] < 100 * MIB
    wait_until(lambda: not samplers(agent))
    assert list((agent.folder / "measurements").iterdir()) == []


def test_a_command_that_is_never_sampled_gets_its_totals_and_nothing_is_made_up(lab):
    agent = lab.agent("a", "--report-every", "2m", gpus=1).start()
    lab.run("short", f"{BURN}; {HOLD.format('', '.')}", requests={"cpu": 1, GPU: 1})
    lab.finished("short")
    lab.run("tiny", "true")
    lab.submit("missing", command=["no-such-program"])
    lab.submit("own")

    found = {name: lab.finished(name) and measurements(lab, name) for name in ("short", "tiny", "missing")}

    (short,), (tiny,) = found["short"]["pods"], found["tiny"]["pods"]
    assert 0.3 <= cpu_seconds(short) < 0.6
    assert 64 * MIB < short["peakMemoryBytes"] < 100 * MIB
    assert short["gpus"] == [{"index": 0, "utilisation": None, "peakMemoryBytes": None, "idleSeconds": None}]
    assert found["short"]["total"]["gpu"] is None
    assert found["short"]["total"]["unknownGpuHours"] == approx(short["seconds"] / 3600)
    assert 0 < cpu_seconds(tiny) < 0.1
    assert (tiny["meanMemoryBytes"], tiny["peakMemoryBytes"], found["tiny"]["total"]["memory"]) == (None, None, None)
    assert "did not start" in found["missing"]["notMeasured"]
    assert measurements(lab, "own") == {
        "total": None,
        "attempt": 1,
        "pods": [],
        "notMeasured": "only commands that agents run are measured",
    }
    assert "sampler" not in agent.said()


def test_cached_files_are_not_memory_that_was_used(lab):
    lab.agent("a", *OFTEN).start()
    if os.popen(f"stat -f -c %T {lab.shared}").read().strip() == "tmpfs":
        pytest.skip("Files in the temporary folder are memory")

    lab.run("writes", "head -c 100M /dev/zero > large", requests={"cpu": 1, "memory": "512Mi"})
    lab.finished("writes")

    assert (measurements(lab, "writes")["pods"][0]["peakMemoryBytes"] or 0) < 30 * MIB


def test_nothing_counts_twice_or_is_lost_when_the_agent_or_its_sampler_dies(lab):
    agent = lab.agent("a", *OFTEN).start()
    steps = [f"{BURN}; echo >> burnt; read _ < {name}" for name in "abc"]
    for name in "abc":
        os.mkfifo(lab.shared / name)
        (lab.shared / name).chmod(0o666)
    lab.run("long", "; ".join(steps))
    pod_once(lab, "long", lambda pod: cpu_seconds(pod) >= 0.29)

    (first,) = samplers(agent)
    agent.kill()
    wait_until(lambda: not is_running(first.pid))
    (lab.shared / "a").write_text("\n")
    lab.wait_for_lines("burnt", 2)
    agent.start()
    pod_once(lab, "long", lambda pod: cpu_seconds(pod) >= 0.58)
    samplers(agent)[0].send_signal(signal.SIGKILL)
    (lab.shared / "b").write_text("\n")
    pod_once(lab, "long", lambda pod: cpu_seconds(pod) >= 0.87)
    assert "until the sampler is started again" in agent.said()
    agent.stop()
    (lab.shared / "c").write_text("\n")
    wait_until(lambda: not agent.supervisors())
    agent.start()
    lab.finished("long")

    found = measurements(lab, "long")
    assert 0.9 <= cpu_seconds(found["pods"][0]) < 1.15
    assert found["pods"][0]["meanMemoryBytes"] > 0

    def of_the_team():
        groups = lab.http.get("/v1/usage/measured", params={"namespace": lab.name, "since": "2020-01-01"}).json()
        return [each["cpu"] for each in groups["items"]]

    wait_until(lambda: of_the_team() == [approx(found["total"]["cpu"])])


def test_a_pod_whose_supervisor_is_killed_keeps_what_was_sampled(lab):
    agent = lab.agent("a", *OFTEN).start()
    lab.run("orphan", f"{BURN}; exec sleep 600")
    pod_once(lab, "orphan", lambda pod: cpu_seconds(pod) >= 0.29)

    (supervisor,) = set(agent.supervisors()) - {each.pid for each in samplers(agent)}
    os.kill(supervisor, signal.SIGKILL)
    lab.finished("orphan")

    (pod,) = measurements(lab, "orphan")["pods"]
    assert (pod["hasEnded"], cpu_seconds(pod)) == (True, approx(0.35, abs=0.06))


def test_idle_gpus_are_listed_until_they_work_and_those_that_cannot_be_read_never_are(lab, tmp_path):
    busy, unused = {"percent": 80, "memory": 900 * MIB}, {"percent": 2, "memory": MIB}
    gpus = Gpus(tmp_path, busy, unused, {}, unused)
    agent = lab.agent("a", *OFTEN, gpus=4, environment=gpus.environment).start()
    gpus.set(busy, unused, {}, unused | {"mig": 1})
    lab.run("hoards", until("end"), requests={"cpu": 1, GPU: 4})

    pod = pod_once(lab, "hoards", lambda pod: pod["gpus"][1]["idleSeconds"])

    assert [(each["utilisation"], each["peakMemoryBytes"]) for each in pod["gpus"]] == [
        (0.8, 900 * MIB),
        (0.02, MIB),
        (None, None),
        (None, None),
    ]
    (listed,) = (found := idle(lab))["items"]
    assert [listed[each] for each in ("name", "gpus", "idleGpus", "nodes")] == ["hoards", 4, 1, [agent.name]]
    assert (found["unknownGpus"], idle(lab, 600)["items"]) == (2, [])
    gpus.set(busy, busy, {}, {})
    wait_until(lambda: idle(lab)["items"] == [])
    gpus.set(unused, unused, unused, unused)
    wait_until(lambda: [each["idleGpus"] for each in idle(lab)["items"]] == [4])
    (lab.shared / "end").touch()
    lab.finished("hoards")
    assert idle(lab) == {"items": [], "unknownGpus": 0}
    assert {each["idleSeconds"] for each in measurements(lab, "hoards")["pods"][0]["gpus"]} == {None}


def test_a_driver_that_hangs_holds_up_neither_the_other_figures_nor_the_end(lab, tmp_path):
    gpus = Gpus(tmp_path, {"percent": 0})
    agent = lab.agent("a", *OFTEN, gpus=1, environment=gpus.environment).start()
    gpus.set({"hangs": True})
    lab.run("stuck", until("end"), requests={"cpu": 1, GPU: 1})

    pod = pod_once(lab, "stuck", lambda pod: pod["seconds"] > 2)
    (lab.shared / "end").touch()

    assert (pod["meanMemoryBytes"] > 0, pod["gpus"][0]["utilisation"], idle(lab)["items"]) == (True, None, [])
    assert lab.finished("stuck")["outcome"] == "Succeeded"
    wait_until(lambda: not samplers(agent))


def test_an_agent_loads_neither_the_sampler_nor_the_libraries_of_python_functions():
    script = "import sys, queueing.cli.agent_process, queueing.agent.main; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert "queueing.agent.measuring.reports" in loaded
    assert not {"queueing.agent.measuring.sampler", "pynvml", "cryptography", "cloudpickle"} & set(loaded)
