"""`queueing logs` against a real agent, and what it lets through to a terminal."""

import os
import pty
import re
import signal
import subprocess
import tty
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from queueing.cli.output.command_output import ControlFilter
from tests.support.agents import until
from tests.support.commands import COMMAND


def test_a_pipe_gets_the_exact_bytes_and_a_terminal_only_colours(lab, run):
    lab.run("bytes", r"printf 'a\0\377\033]0;title\007\033[2J\r\n\033[31mred'")
    lab.finished("bytes")
    ours, theirs = pty.openpty()
    tty.setraw(theirs)

    subprocess.run([*COMMAND, "logs", "bytes"], stdout=theirs, check=True)
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while data := terminal.read(1000):
            shown += data

    assert shown.decode() == "a\ufffd\r\n\x1b[31mred\x1b[0m\n"
    assert (
        run("logs", "bytes").stdout.encode(errors="surrogateescape") == b"a\0\xff\x1b]0;title\a\x1b[2J\r\n\x1b[31mred"
    )
    assert run("logs", "bytes", "--tail", 1) == (0, "\x1b[31mred", "")


def test_following_waits_for_the_start_goes_on_after_an_eviction_and_says_how_it_ended(lab, run, start):
    node = lab.agents[0].name
    run("cordon", node)
    lab.run("long", f"echo attempt $QUEUEING_ATTEMPT; {until('long')}; echo done; exit 3")
    assert "no output yet" in run("logs", "long").stderr
    follower, first_only = start("logs", "long", "-f"), start("logs", "long", "-f", "--attempt", 1)
    follower.prints("long is waiting at position 1")

    run("uncordon", node)
    follower.prints("attempt 1\n")
    run("drain", node)
    follower.prints(r"is waiting again \(")
    assert first_only.process.wait(30) == 0
    run("uncordon", node)
    follower.prints("\nattempt 2\n")
    (lab.shared / "long").touch()

    assert follower.process.wait(30) == 0
    assert re.sub("queueing: .*\n", "", follower.output) == "attempt 1\nattempt 2\ndone\n"
    assert re.sub("queueing: .*\n", "", first_only.output) == "attempt 1\n"
    assert "long goes on with attempt 2" in follower.output
    assert follower.output.endswith(f"is Finished:Failed (the command exited with 3 on node {node})\n")
    latest = run("logs", "long")
    assert (latest.stdout, "this is attempt 2" in latest.stderr) == ("attempt 2\ndone\n", True)
    assert run("logs", "long", "--attempt", 1) == (0, "attempt 1\n", "")
    assert "has no attempt 3" in run("logs", "long", "--attempt", 3, "-f").stderr


def test_following_ends_when_a_workload_is_cancelled_before_it_started(lab, run, start):
    lab.run("large", "true", cpu=50)
    follower = start("logs", "large", "--follow")
    follower.prints("is waiting")

    run("cancel", "large")

    assert follower.process.wait(30) == 0
    assert follower.output.endswith("large is Finished:Cancelled\n")


def test_of_a_gang_one_pod_is_shown_and_the_others_are_named(lab, run):
    lab.run("gang", "echo rank $QUEUEING_RANK", count=2)

    first = run("logs", "gang", "-f")

    assert first == (0, "rank 0\n", "queueing: this is pod 0 of 2; --pod chooses another, up to 1\n")
    assert lab.get("gang")["state"] == "Finished"
    assert run("logs", "gang", "--pod", 1) == (0, "rank 1\n", "")
    assert "has no pod 2" in run("logs", "gang", "--pod", 2).stderr


def test_where_there_is_no_output_it_says_why(lab, run):
    lab.submit("missing", command=["no-such-program"])
    lab.submit("plain", active=False)
    lab.finished("missing")

    assert "no-such-program: it was not found" in run("logs", "missing").stderr
    for flags in ([], ["-f"]):
        refused = run("logs", "plain", *flags)
        assert (refused.returncode, "has no command for an agent" in refused.stderr) == (1, True)


def test_a_closed_pipe_and_ctrl_c_are_quiet(lab, run):
    lab.run("loud", f"seq 200000; {until('never')}")
    ends = []
    for end in (lambda process: process.stdout.close(), lambda process: process.send_signal(signal.SIGINT)):
        with subprocess.Popen([*COMMAND, "logs", "loud", "-f"], stdout=-1, stderr=-1) as process:
            assert process.stdout.readline() == b"1\n"
            end(process)
            said = process.communicate(timeout=30)[1]
            ends.append((process.returncode, re.sub(rb"queueing: .*(is waiting|has been admitted).*\n", b"", said)))
    run("cancel", "loud")
    assert ends == [(141, b""), (130, b"")]


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("é\t50%\b\r\x1b[1;38:5:9m✓\x1b[m\n", "é\t50%\b\r\x1b[1;38:5:9m✓\x1b[m\n"),
        ("a\x1b[2J\x1b[1A\x1b[?25l\x1b[6n\x1b[>4;2mb", "ab"),
        ("a\x1b]52;c;aGk=\x07\x1b]8;;http://x\x1b\\link\x1bP$qm\x1b\\", "alink"),
        ("a\x1bc\x1b(0\x0e\x05\x07\x7f\x9b2J", "a2J"),
        ("\x1b]0;never ended\nnext", "0;never ended\nnext"),
        ("\x1b\x1b[2J[2J", "[2J"),
        ("cut\x1b", "cut"),
    ],
)
def test_controls_are_dropped_wherever_the_output_is_cut(printed, shown):
    data = printed.encode()
    for cut in range(len(data) + 1):
        each = ControlFilter()
        assert each.feed(data[:cut]) + each.feed(data[cut:], is_last=True) == shown


@given(st.lists(st.lists(st.sampled_from([*b"\x1b\x1b[]P\\m1;?J\x07\n\xc2\x9b\x00"])).map(bytes)))
def test_no_output_puts_another_control_on_the_terminal(parts):
    each = ControlFilter()
    shown = "".join(map(each.feed, parts)) + each.feed(b"", is_last=True)
    assert re.sub(r"\x1b\[[0-9;]*m|\n", "", shown).isprintable()
