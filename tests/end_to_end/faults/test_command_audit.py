"""The audit of commands and machines can fail: a sound history passes, and each falsified one does not."""

import os
import subprocess
from collections import Counter
from datetime import UTC, datetime

import pytest

from bench.chaos.command_audit import EXERCISES, command_problems
from bench.chaos.command_queues import HOOKED, LAB, NAMESPACE
from bench.chaos.evidence import VARIABLE, Evidence, Note, pod_runs
from bench.chaos.fleet import SCRIPTS
from bench.chaos.history import Command, History
from tests.support.waiting import wait_until

COMMANDS = {
    "moved": Command(1, 1),
    "gang": Command(2, 2),
    **{f"sweep-{index}": Command(1, 0, "sweep", 2) for index in range(3)},
    "hooked": Command(1, 0),
    "booted": Command(1, 0),
}
# A line with a capital is an event: its type, workload, attempt and perhaps reservation. The others are notes.
STORY = """
    Admitted moved 1
    start m1 moved 1 0 agent-1 0 -
    alive m1
    Evicted moved 1
    Admitted moved 2
    start m2 moved 2 0 agent-2 0 -
    succeeded m2
    Finished moved 2
    Admitted gang 1
    start g0 gang 1 0 agent-1 1,0 -
    start g1 gang 1 1 agent-2 2,3 -
    succeeded g0
    succeeded g1
    Finished gang 1
    Admitted sweep-0 1
    Admitted sweep-1 1
    start s0 sweep-0 1 0 agent-1 - -
    start s1 sweep-1 1 0 agent-1 - -
    succeeded s0
    Finished sweep-0 1
    Admitted sweep-2 1
    start s2 sweep-2 1 0 agent-1 - -
    succeeded s1
    succeeded s2
    Finished sweep-1 1
    Finished sweep-2 1
    Admitted old 1
    start i1 old 1 0 agent-1 - exporter
    alive i1
    Finished old 1
    Admitted new 1
    start i2 new 1 0 agent-1 - exporter
    Finished new 1
    provision 7 Ready
    provision 8 Ready
    Admitted hooked 1 7
    release 8
    start h hooked 1 0 agent-1 - -
    succeeded h
    Finished hooked 1
    release 7
    create winner 20 0
    create loser 21 0
    created winner
    Admitted booted 1
    destroy loser
    destroyed loser
    start b booted 1 0 winner - -
    succeeded b
    Finished booted 1
    destroy winner
    destroyed winner
"""


def history_of(story=STORY):
    history = History(commands=dict(COMMANDS), rollouts=1, nodes_left=["agent-1", "agent-2"])
    for second, line in enumerate(story.strip().splitlines()):
        if line.islower() or line.split()[0] == "provision":
            history.evidence.append(Note.parse(f"{second} {line}"))
            continue
        type, name, attempt, *reservation = line.split()
        event = {"cursor": str(second), "time": datetime.fromtimestamp(second, UTC).isoformat(), "type": type}
        event |= {"namespace": NAMESPACE, "name": name, "attempt": int(attempt), "outcome": "Succeeded"}
        place = {"clusterQueue": HOOKED, "reservation": int(reservation[0])} if reservation else {"clusterQueue": LAB}
        history.live.append(event | place)
    return history


def objections(history):
    return "\n".join(command_problems(history, Counter()))


def replaced(line, *lines):
    assert f"    {line}\n" in STORY
    return STORY.replace(f"    {line}\n", "".join(f"    {each}\n" for each in lines))


def after(line, *lines):
    return replaced(line, line, *lines)


def test_a_sound_history_passes_and_has_all_that_a_run_must_exercise():
    counts = Counter()

    assert list(command_problems(history_of(), counts)) == []
    assert [each for each in EXERCISES if not counts[each]] == []


@pytest.mark.parametrize(
    ("story", "objection"),
    [
        (after("alive m1", "start m1 moved 1 0 agent-1 0 -"), "started twice: pod 0 of moved, attempt 1"),
        (after("start m2 moved 2 0 agent-2 0 -", "alive m1"), "ran twice at once: pod 0 of moved, attempt 1"),
        (after("start i2 new 1 0 agent-1 - exporter", "alive i1"), "Two instances ran at once"),
        (after("start g0 gang 1 0 agent-1 1,0 -", "alive m1"), "A GPU was shared: pod 0 of moved"),
        (STORY.replace("agent-2 2,3", "agent-1 2,1"), "A GPU was shared: pod 0 of gang"),
        (STORY.replace("2,3", "2"), "asked for 2, and got ['2']"),
        (STORY.replace("2,3", "2,2"), "asked for 2, and got ['2', '2']"),
        (STORY.replace("2,3", "3,4"), "asked for 2, and got ['3', '4']"),
        (after("start s2 sweep-2 1 0 agent-1 - -", "alive s0"), "3 elements ran at once"),
        (replaced("Admitted moved 2"), "ran without an admission: pod 0 of moved, attempt 2"),
        (replaced("Evicted moved 1"), "never gave its quota back: pod 0 of moved, attempt 1"),
        (after("Evicted moved 1", "alive m1"), "ran without quota: pod 0 of moved, attempt 1"),
        (replaced("Finished gang 1"), "gang should have succeeded once, and its outcomes are []"),
        (after("Finished gang 1", "Finished gang 1"), "gang should have succeeded once"),
        (replaced("succeeded g1"), "of its 2 pods these did: [0]"),
        (replaced("succeeded m2", "succeeded m1"), "moved is said to have succeeded"),
        (replaced("destroyed loser"), "A machine leaked: loser went through create, destroy"),
        (after("destroyed loser", "created loser"), "A machine leaked: loser"),
        (after("destroy loser", "created loser"), "loser was destroyed before its create had ended"),
        (after("created winner", "create winner 20 0"), "winner was created twice"),
        (STORY.replace("loser 21", "loser 20"), "One pod got two machines: winner and loser"),
        (after("start b booted 1 0 winner - -", "destroy winner"), "destroyed under its command"),
        (STORY.replace("0 winner", "0 stranger"), "a machine that was never created: pod 0 of booted"),
        (replaced("release 8"), "no release for reservation 8"),
        (STORY.replace("7 Ready", "7 Retry"), "never said Ready for reservation 7"),
        (after("start h hooked 1 0 agent-1 - -", "release 7"), "release while the command ran"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_falsified_story_fails(story, objection):
    assert objection in objections(history_of(story))


@pytest.mark.parametrize(
    ("falsify", "objection"),
    [
        (lambda history: history.steady_commands.add("moved"), "within its lease was stopped and run again"),
        (lambda history: history.live[3].update(outcome="Failed"), "its outcomes are ['Failed']"),
        (lambda history: history.machines_left.append("loser"), "loser is still in the cloud"),
        (lambda history: history.nodes_left.append("winner"), "Node was left: winner"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_falsified_record_fails(falsify, objection):
    history = history_of()
    falsify(history)

    assert objection in objections(history)


def test_two_real_copies_of_the_command_are_caught_although_both_are_killed(tmp_path):
    (path := tmp_path / "evidence").touch()
    evidence = Evidence(path)

    def start(attempt):
        pod = {"POD_ID": f"pod-{attempt}", "WORKLOAD": "moved", "ATTEMPT": attempt, "RANK": "0", "NODE": "agent-1"}
        variables = {f"QUEUEING_{name}": value for name, value in pod.items()}
        variables |= {VARIABLE: str(path), "CUDA_VISIBLE_DEVICES": "0", "PATH": os.environ["PATH"]}
        return subprocess.Popen(["bash", SCRIPTS / "command.sh"], env=variables)

    copies = [start("1"), start("2")]
    try:
        wait_until(lambda: len(runs := pod_runs(evidence.notes())) == 2 and runs[0].last > runs[1].first)
    finally:
        for each in copies:
            each.kill()
            each.wait()

    found = objections(History(commands=COMMANDS, evidence=evidence.notes()))
    assert "A command ran twice at once" in found
    assert "A GPU was shared" in found
