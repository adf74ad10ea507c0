"""`make test-compose`: docker-compose.yml on a Docker engine. The file's name keeps it out of `make test`."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from queueing.client.errors import Conflict
from tests.end_to_end.compose.project import WITHOUT_GRAFANA, run
from tests.support.certificates import issue
from tests.support.commands import ROOT
from tests.support.queues import whole_queue
from tests.support.waiting import wait_until

PATIENCE = 120
FLAVORS = ("reservation", "on-demand", "spot")


@pytest.fixture
def client(project):
    with project.client() as client:
        yield client


@pytest.fixture
def agent(project):
    """The steps of "An agent in Compose"."""
    if "QUEUEING_AGENT_TOKEN" not in project.settings:
        project.queueing("apply", "-f", ROOT / "examples/one-machine.yaml")
        token = project.queueing("token", "create", "compose", "--role", "agent").strip()
        project.set(QUEUEING_AGENT_TOKEN=token, COMPOSE_PROFILES="agent")
        project.make("compose-up")


def apply(client, objects):
    client.apply([("queues.json", json.dumps(objects).encode())])


def submit_command(project, name, script):
    project.queueing("submit", "--name", name, "--request", "cpu=100m", "--chdir", "/tmp", "--", "sh", "-c", script)


def output_of(project, name, script):
    submit_command(project, name, script)
    with project.client() as client:
        ended = client.wait(name, "Finished", timeout=PATIENCE)
    output = project.queueing("logs", name)
    assert (ended["outcome"], ended["exitCode"]) == ("Succeeded", 0), output
    return output


def assert_the_doctor_finds_nothing(project):
    variables = "QUEUEING_URL=http://127.0.0.1:8081 QUEUEING_TOKEN=$QUEUEING_ADMIN_TOKEN"
    report = project.compose("exec", "-T", "api", "sh", "-c", f"{variables} queueing doctor -o json", check=False)
    findings = json.loads(report.stdout)["findings"]
    assert [each for each in findings if each["status"] == "failed"] == []
    passed = {each["check"] for each in findings if each["status"] == "ok"}
    assert passed >= {"settings", "invariants", "dashboard", "redis", "tasks", "api"}, findings


def test_it_is_healthy_and_serves_only_on_loopback(project):
    assert [project.health(each) for each in ("postgres", "redis", "api")] == [["healthy"]] * 3
    assert set(project.health("worker")) == {"healthy"}
    assert_the_doctor_finds_nothing(project)
    assert project.compose("exec", "-T", "api", "id", "-u").stdout == "10001\n"
    with httpx2.Client(base_url=project.variables["QUEUEING_URL"], trust_env=False) as anonymous:
        assert anonymous.get("/v1/workloads").status_code == 401
        assert anonymous.get("/static/pages/queue.js").is_success

    ports = [each["NetworkSettings"]["Ports"] for each in project.containers()]
    published = {
        (each["HostIp"], each["HostPort"]) for port in ports for bound in port.values() for each in bound or ()
    }
    wanted = ["QUEUEING_PORT", *([] if WITHOUT_GRAFANA else ["GRAFANA_PORT"])]
    assert published == {("127.0.0.1", project.settings[each]) for each in wanted}


def test_every_volume_has_a_name(project):
    """One without would be left behind by each `make compose-down`, with whatever it holds."""
    volumes = [mount["Name"] for each in project.containers() for mount in each["Mounts"] if mount["Type"] == "volume"]

    assert f"{project.name}_postgres" in volumes
    assert [each for each in volumes if not each.startswith(project.name)] == []


def test_the_dashboard_login_reads_the_views_over_the_network(project):
    url = f"postgresql://queueing_dashboard:{project.settings['QUEUEING_DASHBOARD_PASSWORD']}@postgres/queueing"
    count = project.compose("exec", "-T", "postgres", "psql", url, "-Atc", "SELECT count(*) FROM workers WHERE alive")

    assert int(count.stdout) >= 1


@pytest.mark.skipif(WITHOUT_GRAFANA, reason="GRAFANA_IMAGE is none")
def test_grafana_has_the_dashboards_and_reaches_postgres(project):
    url, login = f"http://127.0.0.1:{project.settings['GRAFANA_PORT']}", project.settings["GRAFANA_ADMIN_PASSWORD"]
    files = (ROOT / "deploy/grafana/dashboards").glob("*.json")
    uids = {json.loads(each.read_text())["uid"] for each in files}

    with httpx2.Client(base_url=url, auth=("admin", login), trust_env=False, timeout=30) as grafana:

        def has_the_dashboards():
            try:
                answer = grafana.get("/api/search", params={"type": "dash-db"})
            except httpx2.TransportError:
                return False
            return answer.is_success and {each["uid"] for each in answer.json()} == uids

        wait_until(has_the_dashboards, PATIENCE)
        assert grafana.get("/api/datasources/uid/queueing/health").json()["status"] == "OK"


def test_each_three_way_race_has_one_winner(client):
    apply(client, whole_queue("race", dict.fromkeys(FLAVORS, 1), mode="HoldFirstAdmission", checks=["capacity"]))
    together = threading.Barrier(len(FLAVORS), timeout=PATIENCE)

    def holders(name):
        return [each["flavor"] for each in client.get_workload(name)["variants"] if each["state"] != "Inactive"]

    def all_hold_quota(name):
        return [each["state"] for each in client.get_workload(name)["variants"]] == ["QuotaReserved"] * len(FLAVORS)

    def wins(name, flavor):
        together.wait()
        try:
            return bool(client.report_check(name, "capacity", "Ready", flavor=flavor))
        except Conflict:
            return False

    # Each flavor has room for one, so a race can start only if the last one gave all its quota back.
    with ThreadPoolExecutor(len(FLAVORS)) as pool:
        for name in (f"race-{number}" for number in range(20)):
            client.submit({"name": name, "queue": "race", "requests": {"cpu": 1}})
            wait_until(lambda name=name: all_hold_quota(name), PATIENCE)

            outcomes = pool.map(wins, [name] * len(FLAVORS), FLAVORS)

            (winner,) = [flavor for flavor, has_won in zip(FLAVORS, outcomes, strict=True) if has_won]
            admitted = client.wait(name, timeout=PATIENCE)
            assert (admitted["state"], admitted["pinnedFlavor"], holders(name)) == ("Admitted", winner, [winner])
            client.finish(name, attempt=1)


def test_a_command_runs_on_the_agent_without_its_rights(project, agent):
    script = """
        echo "$QUEUEING_NODE $(id -un)"
        grep CapEff /proc/self/status
        for path in /proc/1/environ /var/lib/queueing-agent/agent; do test -r $path && echo "can read $path"; done
        true
    """

    assert output_of(project, "hello", script) == f"compose nobody\nCapEff:\t{0:016}\n"
    networks = {each["Name"]: each["NetworkSettings"]["Networks"].keys() for each in project.containers()}
    own = networks.pop(f"/{project.name}-agent-1")
    assert [name for name, others in networks.items() if others & own] == [f"/{project.name}-api-1"]


def test_the_start_fails_while_the_agents_token_is_wrong(project, agent):
    token = project.settings["QUEUEING_AGENT_TOKEN"]

    project.set(QUEUEING_AGENT_TOKEN="wrong")
    refused = project.make("compose-up", check=False)
    project.set(QUEUEING_AGENT_TOKEN=token)
    project.make("compose-up")

    assert refused.returncode != 0
    assert f"container {project.name}-agent-1 " in refused.stderr
    assert project.health("agent") == ["healthy"]


def test_a_command_runs_again_after_the_agents_container_and_can_be_cancelled(project, client, agent):
    def has_started(attempt):
        if client.get_workload("long").get("attempts") != attempt:
            return False
        return client.logs("long", attempt=attempt).text == "started\n"

    submit_command(project, "long", "trap 'exit 7' TERM; echo started; sleep 600 & wait")
    wait_until(lambda: has_started(1), PATIENCE)

    project.compose("restart", "agent")

    wait_until(lambda: has_started(2), PATIENCE)
    project.queueing("cancel", "long")
    ended = client.wait("long", "Finished", timeout=PATIENCE)
    assert (ended["outcome"], ended["exitCode"]) == ("Cancelled", 7)


def test_workers_scale_and_work_goes_on_when_one_is_killed(project, client):
    (first,) = project.containers("worker")
    project.compose("up", "--detach", "--scale", "worker=3")
    wait_until(lambda: project.health("worker") == ["healthy"] * 3, PATIENCE)
    apply(client, whole_queue("line", {"line": 4}))
    names = [f"line-{number}" for number in range(100)]
    client.submit_many({"name": name, "queue": "line", "requests": {"cpu": 1}} for name in names)

    def finish(some):
        for name in some:
            client.wait(name, timeout=PATIENCE)
            client.finish(name, attempt=1)

    # The first worker is the one to go, so that the rest of the line proves the new ones.
    finish(names[:20])
    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(run, "docker", "kill", first["Id"])
        finish(names[20:60])
        killed.result()
    finish(names[60:])

    assert project.health("worker") == ["exited", "healthy", "healthy"]
    events = [each for each in client.events(follow=False) if each["clusterQueue"] == "line"]
    for kind in ("Admitted", "Finished"):
        assert [each["name"] for each in events if each["type"] == kind] == names
    assert_the_doctor_finds_nothing(project)
    project.make("compose-up")
    assert project.health("worker") == ["healthy"] * 3


def test_a_worker_that_crashes_is_started_again(project):
    worker = project.containers("worker")[0]

    # Docker takes `docker kill` as an order to stop, so this kills the process under the container's init.
    child = "grep -ls '^PPid:.1$' /proc/[0-9]*/status | cut -d/ -f3"
    run("docker", "exec", worker["Id"], "sh", "-c", f"kill -KILL $({child})", check=False)

    wait_until(lambda: project.containers("worker")[0]["RestartCount"] > worker["RestartCount"], PATIENCE)
    wait_until(lambda: set(project.health("worker")) == {"healthy"}, PATIENCE)


def test_the_data_is_there_after_down_and_up(project, client, agent):
    assert output_of(project, "before", "echo kept") == "kept\n"
    apply(client, whole_queue("kept", {"kept": 1}))
    client.submit_many({"name": name, "queue": "kept", "requests": {"cpu": 1}} for name in ("holds", "waits"))
    holds = client.wait("holds", timeout=PATIENCE)
    events, settings = list(client.events(follow=False)), project.settings

    project.make("compose-down")
    assert project.containers() == []
    project.make("compose-up")

    assert project.settings == settings
    assert list(client.events(follow=False))[: len(events)] == events
    assert project.queueing("logs", "before") == "kept\n"
    assert client.get_workload("holds")["admission"] == holds["admission"]
    assert client.get_workload("waits")["state"] == "Pending"
    client.finish("holds", attempt=1)
    assert client.wait("waits", timeout=PATIENCE)["state"] == "Admitted"
    assert output_of(project, "after", "echo $QUEUEING_NODE") == "compose\n"
    assert_the_doctor_finds_nothing(project)


def test_a_backup_is_restored_into_a_new_volume(project, agent):
    """The steps of docs/how-to/deploy.md."""
    assert output_of(project, "dumped", "echo restored") == "restored\n"
    project.shell("{compose} exec -T postgres pg_dump -U queueing --format=custom > queueing.dump")

    project.make("compose-down")
    run("docker", "volume", "rm", f"{project.name}_postgres")
    project.compose("up", "--wait", "postgres")
    project.shell(
        "{compose} exec -T postgres pg_restore -U queueing -d queueing -1 --no-owner --no-acl < queueing.dump"
    )
    project.compose("run", "--rm", "migrate", "queueing", "migrate", "--restored")
    project.make("compose-up")

    assert project.queueing("logs", "dumped") == "restored\n"
    assert output_of(project, "later", "echo $QUEUEING_NODE") == "compose\n"
    assert_the_doctor_finds_nothing(project)


def test_with_tls_the_client_and_the_agent_verify_the_api(project, agent, monkeypatch):
    """It must come last, since it leaves TLS on."""
    pair = issue(project.folder, "tls", "DNS:localhost,DNS:head.test")
    for file in pair:
        file.chmod(0o644)
    monkeypatch.setenv("QUEUEING_CA_FILE", str(pair.certificate))

    project.set(**pair.variables, QUEUEING_CA_FILE=pair.certificate, QUEUEING_TLS_NAME="head.test")
    project.make("compose-up")

    assert output_of(project, "private", "echo $QUEUEING_URL") == "https://head.test:8080\n"
