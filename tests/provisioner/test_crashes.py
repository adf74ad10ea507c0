"""Provisioners that are killed, lose their disk, or have a twin. `RACES=200` makes the random test a long one."""

import os
import random
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.support.provisioners import DESTROY, MAKE, START_AGENT, processes_in
from tests.support.waiting import wait_until

RACES = int(os.environ.get("RACES", 8))


def audit(cloud):
    """Every machine was destroyed last, after its create and its command had ended."""
    cloud.wait_until_empty(timeout=90)
    for machine in {line[1] for line in cloud.ledger()}:
        events = [line[0] for line in cloud.ledger() if line[1] == machine]
        assert set(events[events.index("destroying") :]) == {"destroying", "destroyed"}, (machine, events)
        assert events[-1] == "destroyed" and events.count("booting") <= 1, (machine, events)


@pytest.mark.parametrize("with_wrapper", [False, True], ids=["alone", "with its wrapper"])
def test_the_create_of_a_killed_provisioner_is_stopped_before_the_next_destroys(cloud, with_wrapper):
    cloud.open([cloud.spot])
    # Like `sudo`, it clears the environment of what it starts.
    work = 'while :; do echo working "$1" >> "$2/ledger"; sleep 0.01; done'
    create = f"""{MAKE} env -i sh -c '{work}' sh "$QUEUEING_MACHINE" "$SHARED" "$CLOUD" & wait"""
    provisioner = cloud.provisioner(create).start()
    cloud.submit("plain")
    cloud.wait_for_ledger("working")

    wrappers = provisioner.wrappers()
    provisioner.kill()
    for wrapper in wrappers if with_wrapper else ():
        wrapper.kill()
    cloud.do("plain", "finish")
    cloud.wait_for_ledger("working", len(cloud.ledger("working")) + 2)
    provisioner.start()

    audit(cloud)
    assert len(processes_in(cloud.machines_folder)) == 1


def test_a_create_that_ends_while_no_provisioner_runs_still_counts(cloud):
    cloud.open([cloud.spot])
    provisioner = cloud.provisioner(f'{MAKE} until [ -e "$SHARED/boot" ]; do sleep 0.02; done; note up').start()
    cloud.submit("plain")
    cloud.wait_for_ledger("made")

    provisioner.kill()
    (cloud.shared / "boot").touch()
    cloud.wait_for_ledger("up")
    provisioner.start()

    cloud.wait_for("plain", "Admitted")
    assert [line[0] for line in cloud.ledger()] == ["made", "up"]
    cloud.do("plain", "finish", attempt=1)
    audit(cloud)


def test_a_provisioner_without_the_old_disk_keeps_the_winner_and_outwaits_a_create_that_it_cannot_see(cloud):
    cloud.open()
    create = f"{MAKE} case $QUEUEING_WORKLOAD in slow) while :; do note working; sleep 0.1; done;; esac"
    first = cloud.provisioner(create).start()
    cloud.submit("quick", allowedFlavors=[cloud.spot])
    (winner,) = cloud.wait_for("quick", "Admitted")["admission"]["outputs"][cloud.check]["machines"]
    cloud.open(timeout=4).submit("slow", allowedFlavors=[cloud.spot])
    cloud.wait_for_ledger("working")

    first.kill()
    cloud.do("slow", "finish")
    cloud.provisioner(create).start()

    assert [line[2] for line in cloud.wait_for_ledger("destroyed")] == ["slow"]
    assert (cloud.machines_folder / winner).exists()
    cloud.do("quick", "finish", attempt=1)
    audit(cloud)


def test_two_provisioners_that_are_killed_at_random_leak_nothing_and_each_command_runs_once(cloud):
    flavors = [cloud.spot, cloud.reserved, f"{cloud.name}-slow"]
    cloud.open(flavors, cpu=3)
    # The slow flavor's machine appears just when its create is told to stop.
    create = f"""
        note booting
        case $QUEUEING_FLAVOR in
            *-slow) late() {{ sleep 0.2; {MAKE} exit; }}; trap late TERM; sleep 600 & wait;;
            *-reserved) sleep 0.$((QUEUEING_RESERVATION % 10));;
        esac
        {MAKE} {START_AGENT}"""
    provisioners = [cloud.provisioner(create, DESTROY).start() for _ in range(2)]
    names = [f"race-{number}" for number in range(RACES)]
    for name in names:
        note = f'$QUEUEING_NODE {name} $QUEUEING_FLAVOR" >> ledger'
        cloud.run(name, f'echo "started {note}; sleep 0.3; echo "ended {note}')

    kills = 0
    while len(cloud.ledger("ended")) < RACES or kills < 5:
        victim, kills = random.choice(provisioners), kills + 1
        assert kills < 20 * RACES
        with suppress(psutil.TimeoutExpired):
            psutil.Process(victim.process.pid).wait(random.uniform(0, 1))
        assert victim.process.poll() is None, victim.said()
        wrappers = victim.wrappers() if random.random() < 0.2 else ()
        victim.kill()
        for wrapper in wrappers:
            with suppress(psutil.NoSuchProcess):
                wrapper.kill()
        victim.start()

    done = [cloud.finished(name) for name in names]
    audit(cloud)
    print(f"{RACES} races, {kills} kills, {len(cloud.ledger('made'))} machines made")
    assert {(each["outcome"], each["attempts"]) for each in done} == {("Succeeded", 1)}
    assert Counter(line[2] for line in cloud.ledger("started", "ended")) == dict.fromkeys(names, 2)
    made = {tuple(line[1:]) for line in cloud.ledger("made")}
    assert {tuple(line[1:]) for line in cloud.ledger("started")} <= made
    wait_until(lambda: len(processes_in(cloud.machines_folder)) == len(provisioners))
