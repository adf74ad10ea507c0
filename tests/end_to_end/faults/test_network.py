"""The fault suite's network drops and delays the packets of one link, and of no other."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bench.chaos import namespaces
from bench.chaos.network import Direction, Link, impaired
from queueing.local.waiting import eventually

SKIPPED = 77


def test_one_link_is_cut_and_delayed_while_another_works():
    # Only a process of its own can enter the namespaces.
    command = [sys.executable, "-m", "tests.end_to_end.faults.test_network"]
    ran = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True, timeout=120)

    if ran.returncode == SKIPPED:
        pytest.skip(f"It needs {ran.stdout.strip()}")
    assert ran.returncode == 0, ran.stderr


def test_nothing_is_rerouted_outside_the_namespaces():
    with pytest.raises(RuntimeError, match="only after"):
        namespaces.run("true")


def exercise():
    server = socket.create_server(("0.0.0.0", 0))
    cut, spared = (Link(f"127.1.0.{number}", server.getsockname()[1]) for number in (1, 2))
    ends = {link: (socket.create_connection(link, 30), server.accept()[0]) for link in (cut, spared)}

    for direction, (sender, receiver) in ((Direction.TO_SERVER, ends[cut]), (Direction.TO_CLIENT, ends[cut][::-1])):
        with impaired([cut], None, direction) as detour:
            sender.sendall(b"lost")
            assert eventually(lambda: detour.packets > 1, 30), "It was not sent again"
            ends[spared][0].sendall(b"spared")
            assert ends[spared][1].recv(9) == b"spared"
            receiver.settimeout(0)
            with pytest.raises(BlockingIOError):
                receiver.recv(9)
        receiver.settimeout(30)
        assert receiver.recv(9) == b"lost"

    with impaired([cut], 0.05):
        began = time.monotonic()
        socket.create_connection(cut, 30).close()
        assert time.monotonic() - began >= 2 * 0.05


if __name__ == "__main__":
    if lacking := namespaces.enter() or (not Path("/dev/net/tun").exists() and "/dev/net/tun"):
        print(lacking)
        sys.exit(SKIPPED)
    exercise()
