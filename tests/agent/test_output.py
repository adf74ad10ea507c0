"""What a command prints, from its pipe to `GET W/logs`."""

import re

from queueing.agent.pod_folder import OutputWriter, PodFolder
from queueing.model.pods import MAX_LOG_BYTES, MAX_REPORTED_BYTES
from tests.support.agents import until
from tests.support.waiting import wait_until


def test_output_can_be_followed_while_the_command_runs_and_read_when_the_machine_is_gone(lab):
    agent = lab.agent().start()
    lab.run("talk", f"echo one; {until('go')}; printf 'two \\377\\000<b>'")

    def read(after):
        return lab.http.get(f"{lab.path('talk')}/logs", params={"after": after, "wait": 30})

    first = read(0)
    (lab.shared / "go").touch()
    second = read(first.headers["queueing-offset"])

    assert (first.content, first.headers["queueing-complete"]) == (b"one\n", "false")
    assert second.content == b"two \xff\0<b>"
    assert (second.headers["content-type"], second.headers["x-content-type-options"]) == (
        "text/plain; charset=utf-8",
        "nosniff",
    )
    assert read(second.headers["queueing-offset"]).headers["queueing-complete"] == "true"
    wait_until(lambda: agent.pods() == [])
    agent.stop()
    lab.http.delete(f"/v1/nodes/{agent.name}").raise_for_status()
    assert read(0).content == first.content + second.content


def test_of_a_long_output_the_end_is_kept_whole(busy_lab):
    busy_lab.run("long", "seq 3000000")

    busy_lab.finished("long")
    note, _, *lines = busy_lab.logs("long").splitlines()

    assert re.fullmatch(r"\[queueing: [\d,]+ bytes of output were not kept]", note)
    assert MAX_LOG_BYTES - 8 <= 8 * len(lines) <= MAX_LOG_BYTES + MAX_REPORTED_BYTES
    assert lines == [str(each) for each in range(3000001 - len(lines), 3000001)]
    assert busy_lab.logs("long", tail=2) == "2999999\n3000000\n"


def test_a_command_that_prints_without_end_is_bounded_and_holds_nobody_up(busy_lab):
    lab, agent = busy_lab, busy_lab.agents[0]
    lab.run("flood", "exec yes", nodeName=agent.name)

    def printed():
        return int(lab.http.get(f"{lab.path('flood')}/logs", params={"tail": 0}).headers["queueing-offset"])

    wait_until(lambda: printed() > 3 * MAX_LOG_BYTES)
    lab.run("quiet", "echo hello", nodeName=agent.name)

    assert (lab.finished("quiet")["outcome"], lab.logs("quiet")) == ("Succeeded", "hello\n")
    assert (
        max(
            len(PodFolder(str(each)).segments())
            for each in agent.pods()
            if each.name.startswith(lab.get("flood")["uid"])
        )
        <= 3
    )
    assert len(lab.logs("flood")) < MAX_LOG_BYTES + 2 * MAX_REPORTED_BYTES
    lab.do("flood", "finish", outcome="Cancelled")
    lab.finished("flood")


def test_what_the_disk_refuses_leaves_a_gap_and_the_rest_keeps_its_place(tmp_path):
    folder = PodFolder(str(tmp_path / "pod"))
    writer = OutputWriter(folder)

    writer.write(b"no folder yet")
    folder.create({})
    writer.write(b"kept")

    assert folder.read_output(0, 100, MAX_LOG_BYTES) == (13, b"kept")
