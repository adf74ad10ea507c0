import os
import re
import signal
import subprocess

from queueing.cli.demo.sample import Sample
from queueing.client import Client
from tests.support.commands import spawned


def test_the_sample_borrows_preempts_races_and_migrates(new_stack):
    stack = new_stack()
    wanted = {"InClusterQueue", "InCohortReclamation", "LostRace", "Migrated", "Finished"}
    with Client(stack.url, stack.token) as client:
        sample, cursor = Sample(client), None
        sample.begin()
        for _ in range(600):
            assert client.settled()
            sample.step()
            events, cursor = client.event_page(after=cursor)
            if not (wanted := wanted - {event["reason"] for event in events}):
                break

    assert wanted == set()


def test_demo_serve_prints_a_link_that_works_and_leaves_nothing_behind(tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with spawned("demo", "--serve", env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(found for line in demo.stdout if (found := re.search(r"(http://\S+)/#token=(\w+)", line)))
            with Client(*link.groups()) as client:
                assert client.workload_page().items
        finally:
            demo.send_signal(signal.SIGINT)

    assert demo.returncode == 0
    assert not list(tmp_path.iterdir())
