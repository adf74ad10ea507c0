"""`queueing run` with retries and dependencies."""

import json

from queueing.execution import reporter

FAILS_TWICE = "echo $QUEUEING_ATTEMPT >> log; [ $QUEUEING_ATTEMPT = 3 ] || exit 7"


def test_a_failed_command_runs_again_until_it_succeeds_or_has_no_retry_for_its_status(team, runners):
    team.open()
    assert runners.start("job", "--retries 2 --retry-backoff 0", script=FAILS_TWICE).says("2 of 2").status() == 0
    assert (runners.log(), team.get("job").outcome, team.get("job").exit_code) == (["1", "2", "3"], "Succeeded", 0)

    options = "--retries 5 --retry-backoff 0 --retry-on-exit-code 1"
    assert runners.start("other", options, script="exit $QUEUEING_ATTEMPT").status() == 2
    assert (team.get("other").outcome, team.get("other").exit_code) == ("Failed", 2)


def test_an_interruption_during_the_back_off_cancels_it(team, runners):
    team.open()
    run = runners.start("job", "--retries 1 --retry-backoff 1h", script="exit 1").says("will run again")
    run.process.terminate()
    assert (run.status(), team.get("job").outcome) == (143, "Cancelled")


def test_a_failure_that_the_reporter_delivers_leaves_no_retry_without_a_runner(team, client):
    admitted = team.open().admit("job", retries=1, leaseSeconds=600)
    client.heartbeat("job", **admitted.fence("gone"))
    report = {"namespace": team.name, "name": "job", "uid": admitted.uid, "runner": "gone", "zero": None}
    reporter._send(client, json.dumps(report | {"outcome": "Failed", "exitCode": 3, "attempt": 1}))
    assert (team.get("job").state, team.get("job").failures) == ("Inactive", 1)


def test_it_waits_for_its_dependency_and_says_when_that_cannot_be_met(team, runners):
    team.open({"plain": 3}).admit("first")
    good = runners.start("good", "--after first:failed", script="echo ran >> log").says("is waiting")
    bad = runners.start("bad", "--after first", script="echo wrong >> log").says("is waiting")
    team.finish("first", outcome="Failed")
    assert (good.status(), bad.says("needed first to succeed").status(), runners.log()) == (0, 125, ["ran"])
