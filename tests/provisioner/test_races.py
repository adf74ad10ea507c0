"""Real provisioners, scripts and agents."""

from contextlib import closing

from queueing.agent.machine import platform_labels
from tests.support.agents import until
from tests.support.commands import one_line_error, queueing
from tests.support.provisioners import DESTROY, MAKE, START_AGENT, Cloud, processes_in
from tests.support.queues import manifest
from tests.support.waiting import wait_until


def events(cloud, type):
    return [each for each in cloud.events()["items"] if each["type"] == type]


def test_the_first_machine_wins_runs_the_command_and_outlives_the_losers(cloud):
    cloud.open()
    create = f"""
        env | grep ^QUEUEING_ > "$SHARED/$QUEUEING_FLAVOR"
        {MAKE}
        case $QUEUEING_FLAVOR in *-reserved) sleep 600; note finished;; esac
        until [ -e "$SHARED/boot" ]; do sleep 0.02; done
        {START_AGENT}"""
    destroy = f'echo "${{QUEUEING_TOKEN-none}}" >> "$SHARED/tokens"\n{DESTROY}'
    cloud.provisioner(create, destroy, environment={"QUEUEING_ADMIN_TOKEN": "secret"}).start()

    submitted = cloud.run("train", f'echo "$QUEUEING_NODE"; {until("end")}; echo done', cpu="1500m")
    machines = {flavor: machine for _, machine, _, flavor in cloud.wait_for_ledger("made", 2)}
    assert not submitted.get("warnings")
    assert [each["state"] for each in cloud.get("train")["variants"]] == ["QuotaReserved"] * 2
    (cloud.shared / "boot").touch()

    running, winner = cloud.wait_for("train", "Admitted"), machines[cloud.spot]
    assert (running["pinnedFlavor"], [each["node"] for each in running["pods"]]) == (cloud.spot, [winner])
    assert running["admission"]["outputs"] == {cloud.check: {"machines": [winner]}}
    assert cloud.http.get(f"/v1/nodes/{winner}").json()["metadata"]["labels"] == platform_labels() | {
        "pool": cloud.spot
    }
    assert [line[1] for line in cloud.wait_for_ledger("destroyed")] == [machines[cloud.reserved]]
    (cloud.shared / "end").touch()

    assert cloud.finished("train")["outcome"] == "Succeeded"
    cloud.wait_until_empty()
    assert cloud.logs("train") == f"{winner}\ndone\n"
    assert not cloud.ledger("finished")
    assert (cloud.shared / "tokens").read_text() == "none\nnone\n"
    given = dict(
        line.removeprefix("QUEUEING_").split("=", 1) for line in (cloud.shared / cloud.spot).open().readlines()
    )
    assert {name: value.strip() for name, value in given.items() if name not in ("TOKEN", "STEP")} == {
        "URL": cloud.stack.url,
        "MACHINE": winner,
        "AGENT_NAME": winner,
        "NAMESPACE": cloud.name,
        "WORKLOAD": "train",
        "RESERVATION": str(running["variants"][1]["reservation"]),
        "POD_SET": "main",
        "POD": "0",
        "FLAVOR": cloud.spot,
        "NODE_LABELS": f"pool={cloud.spot}",
        "REQUESTS": "cpu=1500m",
        "CPUS": "2",
        "MEMORY_MIB": "0",
        "GPUS": "0",
    }


def test_a_gang_gets_a_machine_for_each_pod_however_few_creates_run_at_once(cloud):
    cloud.open([cloud.spot])
    create = f"note began; sleep 0.1; {MAKE} {START_AGENT} note ended"
    cloud.provisioner(create, DESTROY, "--parallel", "1").start()

    cloud.run("gang", 'echo "$QUEUEING_RANK of $QUEUEING_WORLD_SIZE"', count=2)

    done = cloud.finished("gang")
    cloud.wait_until_empty()
    assert done["outcome"] == "Succeeded"
    assert sorted(each["node"] for each in done["pods"]) == sorted(line[1] for line in cloud.ledger("made"))
    assert [cloud.logs("gang", pod=pod) for pod in (0, 1)] == ["0 of 2\n", "1 of 2\n"]
    assert [line[0] for line in cloud.ledger("began", "ended")] == ["began", "ended"] * 2


def test_a_pod_that_requests_nothing_gets_a_machine_whose_agent_takes_its_requests(cloud):
    cloud.open([cloud.spot])
    cloud.provisioner(MAKE + START_AGENT).start()

    cloud.run("free", "echo ran", requests={})

    assert cloud.finished("free")["outcome"] == "Succeeded"
    cloud.wait_until_empty()
    assert cloud.logs("free") == "ran\n"


def test_a_forced_end_does_not_wait_for_the_pod_to_forget_its_machine(cloud):
    cloud.open([cloud.spot])
    cloud.provisioner(MAKE + START_AGENT).start()
    cloud.run("deaf", f'trap "" TERM; echo "started $QUEUEING_NODE" >> ledger; {until("end")}')
    cloud.wait_for_ledger("started")

    cloud.do("deaf", "finish", outcome="Cancelled", force=True)

    cloud.wait_until_empty()
    (cloud.shared / "end").touch()


def test_a_failed_create_backs_off_with_its_last_words_and_destroy_is_repeated_until_it_succeeds(cloud):
    cloud.open([cloud.spot])
    create = f'{MAKE} (sleep 600; note late) & echo "no capacity for $QUEUEING_TOKEN" >&2; exit 3'
    destroy = f'note tried; mkdir "$SHARED/once" 2> /dev/null && exit 1\n{DESTROY}'
    provisioner = cloud.provisioner(create, destroy, "--destroy-again-after", "0.1").start()

    cloud.run("train", "true")

    ((_, machine, _, _), _) = cloud.wait_for_ledger("destroyed", 2)
    cloud.wait_until_empty()
    assert len(cloud.ledger("tried")) == 3
    assert "Destroy exited with 1" in provisioner.said()
    (report,) = events(cloud, "CheckReported")
    assert (report["reason"], report["message"]) == (
        "CheckRetry",
        f"create exited with 3 for machine {machine}: no capacity for ***",
    )
    assert processes_in(cloud.machines_folder) == processes_in(provisioner.folder)


def test_a_create_that_hangs_is_stopped_when_the_check_times_out(cloud):
    cloud.open([cloud.spot], timeout=4)
    cloud.provisioner(f"{MAKE} echo waiting for ssh; timeout 600 sleep 600").start()

    cloud.run("train", "true")

    cloud.wait_for_ledger("destroyed")
    cloud.wait_until_empty()
    (report,) = events(cloud, "CheckReported")
    assert report["message"].startswith("create did not end in time") and report["message"].endswith("waiting for ssh")
    assert len(processes_in(cloud.machines_folder)) == 1


def test_deleting_a_workload_while_it_boots_destroys_only_once_create_has_ended(cloud):
    cloud.open()
    cloud.provisioner(f"late() {{ sleep 0.3; {MAKE} exit; }}; trap late TERM; note booting; sleep 600 & wait").start()
    cloud.run("train", "true")
    cloud.wait_for_ledger("booting", 2)

    assert cloud.http.delete(cloud.path("train")).status_code == 200

    cloud.wait_until_empty()
    for _, machine, _, _ in cloud.ledger("booting"):
        assert [line[0] for line in cloud.ledger() if line[1] == machine] == [
            *("booting", "made", "destroying", "destroyed")
        ]


def test_a_machine_that_is_too_small_is_not_paid_for_again(cloud):
    cloud.open([cloud.spot])
    cloud.provisioner(MAKE + START_AGENT, environment={"OFFERS": "cpu=1"}).start()

    cloud.run("train", "true", cpu=2)

    assert "has 1 cpu, and its pod needs 2" in cloud.wait_for("train", "Inactive")["message"]
    cloud.wait_until_empty()


def test_a_workload_without_a_command_is_ready_once_created_and_its_machine_outlasts_an_outage(new_stack, tmp_path):
    with closing(Cloud(new_stack(), tmp_path)) as cloud:
        cloud.open([cloud.spot])
        provisioner = cloud.provisioner(f'{MAKE} until [ -e "$SHARED/boot" ]; do sleep 0.02; done; note up').start()
        cloud.submit("plain")
        ((_, machine, _, _),) = cloud.wait_for_ledger("made")

        cloud.stack.apis[0].kill()
        (cloud.shared / "boot").touch()
        provisioner.wait_until_it_says("keeps trying").wait_until_it_says("Created machine")
        cloud.stack.apis[0].start()

        assert cloud.wait_for("plain", "Admitted")["admission"]["outputs"] == {cloud.check: {"machines": [machine]}}
        assert not cloud.ledger("destroying")
        cloud.do("plain", "finish", attempt=1)
        cloud.wait_until_empty()


def test_a_wrong_check_an_empty_command_and_a_folder_in_use_are_refused(cloud):
    cloud.open().apply([manifest("AdmissionCheck", f"{cloud.name}-other", spec={"controllerName": "example.com/x"})])
    first = cloud.provisioner("true").start()

    def run(check, folder=cloud.folder / "other", destroy="true"):
        variables = {"QUEUEING_URL": cloud.stack.url, "QUEUEING_TOKEN": cloud.stack.token}
        arguments = ["--check", check, "--create", "true", "--destroy", destroy, "--data-dir", folder]
        return queueing("provisioner", *arguments, environment=variables)

    assert "whose controllerName is queueing/provisioner" in one_line_error(run(f"{cloud.name}-other"))
    assert "There is no AdmissionCheck nothing" in one_line_error(run("nothing"))
    assert "Another provisioner is running" in one_line_error(run(cloud.check, first.folder))
    assert "It is empty" in run(cloud.check, destroy=" ").stderr
    first.process.terminate()
    assert wait_until(lambda: first.process.poll() is not None) and first.process.returncode == 0
