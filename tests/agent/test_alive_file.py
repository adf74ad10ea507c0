"""`queueing agent --alive-file`."""

import os

from tests.support.waiting import wait_until


def test_it_is_touched_whenever_the_service_answers(lab, tmp_path):
    alive = tmp_path / "alive"
    lab.agent("a", "--alive-file", alive).start()
    wait_until(alive.exists)
    os.utime(alive, (0, 0))

    lab.run("hello", "true")

    wait_until(lambda: alive.stat().st_mtime > 0)


def test_an_agent_that_is_refused_does_not_touch_it(lab, tmp_path):
    agent = lab.agent("a", "--alive-file", tmp_path / "alive", token="wrong").launch()

    assert agent.process.wait(60) != 0
    assert not (tmp_path / "alive").exists()


def test_a_link_in_its_place_is_not_followed_and_stops_no_work(lab, tmp_path):
    (tmp_path / "alive").symlink_to(tmp_path / "target")
    agent = lab.agent("a", "--alive-file", tmp_path / "alive").start()

    lab.run("hello", "true")

    assert lab.finished("hello")["exitCode"] == 0
    assert agent.said().count("The --alive-file cannot be touched") == 1
    assert not (tmp_path / "target").exists()
