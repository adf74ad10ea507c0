"""Kills, stalls and outages, and Nodes that fail."""

import asyncio
import json
import signal
from contextlib import aclosing, asynccontextmanager, suppress
from itertools import count

import pytest

from queueing.bridge.cluster import Cluster, Refused
from queueing.bridge.connection import Connection, Key, Stale
from queueing.bridge.kinds import KINDS
from queueing.bridge.reconciler import NotYet, Reconciler
from queueing.bridge.settings import Namespaces
from queueing.client import AsyncClient
from tests.end_to_end.kubernetes.team import MERGE, for_dispatch, labelled
from tests.support.queues import cluster_queue, local_queue, manifest
from tests.support.waiting import wait_until


class Killed(Exception):
    pass


@asynccontextmanager
async def reconciler(team):
    """Yields the real reconciler in this process, so that a test can stop it between two calls."""
    async with (
        aclosing(Cluster(team.east.cluster.bridge_config, None)) as cluster,
        AsyncClient(team.stack.url, team.tokens["east"]) as client,
    ):
        service = Connection(client, "east", await cluster.identity())
        await service.register(["east"], [team.name])
        it = Reconciler(cluster, service, Namespaces({team.name: team.name}))

        async def step(name):
            job = await cluster.get(KINDS["Job"], team.name, name)
            await it.reconcile(Key(team.name, job.workload_name if job else name), job)

        yield step, cluster, service


async def until(step, name, condition):
    async with asyncio.timeout(30):
        while not condition():
            try:
                await step(name)
            except (NotYet, Stale, Killed):
                pass
            except Refused as error:
                assert error.is_stale
            await asyncio.sleep(0.02)


@pytest.mark.parametrize(("is_dispatched", "stalls_before"), [(False, "update"), (True, "update"), (True, "create")])
def test_a_bridge_that_stalls_starts_nothing_after_another_has_released(team, is_dispatched, stalls_before):
    east = team.open(east=1).east
    east.allow_dispatch()

    async def scenario():
        async with reconciler(team) as (stalling, cluster, _), reconciler(team) as (other, _, _):
            subject = team.client.submit(for_dispatch("a")).name if is_dispatched else east.create(labelled("a"))
            await until(other, "a", lambda: team.workload(subject))
            workload = team.wait_for(subject, state="Admitted")
            real, has_stalled, may_go_on = getattr(cluster, stalls_before), asyncio.Event(), asyncio.Event()

            async def stall(*arguments):
                has_stalled.set()
                await may_go_on.wait()
                return await real(*arguments)

            setattr(cluster, stalls_before, stall)
            stalled = asyncio.create_task(stalling("a"))
            await asyncio.wait_for(has_stalled.wait(), 30)
            team.client.deactivate(workload.name)
            await until(other, "a", lambda: team.workload(subject).state == "Inactive")
            may_go_on.set()

            with pytest.raises((Refused, Stale)):
                await stalled
            assert east.job("a")["spec"]["suspend"] and east.all_pods() == []
            if is_dispatched:
                await until(other, "a", lambda: east.job("a") is None)

    asyncio.run(scenario())


def test_a_workload_that_is_deleted_before_its_job_shows_it_is_not_submitted_again(team):
    east = team.open(east=0).east
    job = east.create(labelled("a"))

    async def scenario():
        async with reconciler(team) as (step, _, _):
            await until(step, "a", lambda: team.workload(job))
        assert "annotations" not in east.job("a")["metadata"]
        team.client.delete(team.workload(job).name)
        async with reconciler(team) as (step, _, _):
            await until(step, "a", lambda: "was deleted" in east.says("a") or team.workload(job))
            assert team.workload(job) is None
            east.kubectl("label", "job", "a", "kueue.x-k8s.io/priority-class=high")
            await until(step, "a", lambda: team.workload(job))

    asyncio.run(scenario())


@pytest.mark.parametrize("has_seen_the_edit", [False, True])
def test_a_bridge_with_an_old_copy_of_a_relabelled_job_leaves_its_new_workload_alone(team, has_seen_the_edit):
    east = team.open(east=0).east
    job = east.create(labelled("a"))

    async def scenario():
        async with reconciler(team) as (step, cluster, service):
            await until(step, "a", lambda: team.workload(job))
            old = await cluster.get(KINDS["Job"], team.name, "a")
            east.kubectl("label", "job", "a", "kueue.x-k8s.io/priority-class=high")
            await until(step, "a", lambda: (found := team.workload(job)) and found.priority == 10)
            if has_seen_the_edit:  # This copy says already that it is queued anew.
                old = await cluster.get(KINDS["Job"], team.name, "a")
                east.kubectl("label", "job", "a", "kueue.x-k8s.io/priority-class-")
                await until(step, "a", lambda: (found := team.workload(job)) and found.priority == 0)
            uid, stale = team.workload(job).uid, Reconciler(cluster, service, Namespaces({}))

            with pytest.raises(Refused, match="has been modified"):
                await stale.reconcile(Key(team.name, old.workload_name), old)
            assert team.workload(job).uid == uid

    asyncio.run(scenario())


def test_a_late_deletion_spares_a_later_job_of_the_same_name(team):
    east = team.east
    east.create(labelled("a"))

    async def scenario():
        async with reconciler(team) as (_, cluster, _):
            old = await cluster.get(KINDS["Job"], team.name, "a")
            with pytest.raises(Refused, match="cannot delete resource"):
                await cluster.delete(old)
            east.allow_dispatch()
            east.kubectl("delete", "job", "a")
            east.create(labelled("a"))

            with pytest.raises(Refused, match=r"409: .*UID"):
                await cluster.delete(old)
            await cluster.delete(await cluster.get(KINDS["Job"], team.name, "a"))

    asyncio.run(scenario())
    assert east.jobs() == []


@pytest.mark.parametrize("is_dispatched", [False, True])
def test_a_kill_after_every_write_loses_nothing(team, is_dispatched):
    east, writes = team.open(east=1).east, count()
    east.allow_dispatch()

    def killed_after(real):
        async def call(*arguments, **options):
            await real(*arguments, **options)
            next(writes)
            raise Killed

        return call

    async def scenario():
        async with reconciler(team) as (step, cluster, service):
            for side, names in {cluster: ("create", "_patch", "delete"), service: ("submit", "report")}.items():
                for name in names:
                    setattr(side, name, killed_after(getattr(side, name)))
            # A repeated claim writes nothing, so the step may go on from it.
            claim, claimed = Connection.report, service.report
            service.report = lambda it, action, **fields: (
                claim(service, it, action, **fields)
                if action == "Claim" and it.claimed
                else claimed(it, action, **fields)
            )
            subject = team.client.submit(for_dispatch("a")).name if is_dispatched else east.create(labelled("a"))
            await until(step, "a", lambda: east.live_pods("a"))
            pods, name = east.run_pods("a"), team.workload(subject).name
            await until(step, "a", lambda: team.workload(subject).ready)
            team.client.requeue(name, attempt=1)
            await until(step, "a", lambda: "nodeSelector" not in east.job("a")["spec"]["template"]["spec"])
            with suppress(NotYet):
                await step("a")
            assert team.workload(subject).state == "Evicting"
            east.remove_pods(pods)
            await until(step, "a", lambda: east.live_pods("a"))
            east.end_pods(east.run_pods("a"))
            await until(step, "a", lambda: "finalizers" not in east.job("a")["metadata"])
            assert (team.workload(subject).outcome, team.workload(subject).evictions) == ("Succeeded", 1)

    asyncio.run(scenario())
    assert next(writes) >= 12


def test_a_job_keeps_its_quota_while_its_bridge_is_dead_and_its_outcome_is_not_lost(team):
    east = team.open(east=2).east
    bridge = team.bridge()
    body = labelled("cancelled")
    body["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 0
    cancelled, brief = east.create(body), east.create(labelled("brief", ttlSecondsAfterFinished=0))
    east.run_pods("cancelled")
    pods = east.run_pods("brief")
    bridge.kill()

    team.client.finish(team.workload(cancelled).name, outcome="Cancelled")
    east.end_pods(pods)
    wait_until(lambda: "deletionTimestamp" in east.job("brief")["metadata"])

    assert (team.workload(cancelled).state, team.workload(brief).state) == ("Evicting", "Admitted")

    bridge.start()
    team.wait_for(brief, outcome="Succeeded")
    team.wait_for(cancelled, outcome="Cancelled")  # Without a grace period, Kubernetes removes the pod at once.
    assert east.job("cancelled")["spec"]["suspend"] and east.live_pods() == []


def test_jobs_that_were_created_while_no_bridge_ran_are_queued_oldest_first(team):
    east, names = team.open(east=0).east, ["c", "a", "d", "b"]
    for name in names:
        east.create(labelled(name))
        wait_until(lambda name=name: east.job(name)["status"].get("conditions"))

    team.bridge()

    wait_until(lambda: len(list(team.client.list_workloads())) == len(names))
    assert [each.job.name for each in team.client.list_workloads()] == names


def test_a_job_that_runs_without_quota_is_suspended_and_queued(team):
    """It was running before the bridge came, or the cluster lacks the admission rules."""
    east = team.open(east=0).east
    early = east.create(labelled("early"))
    as_bridge = MERGE | {"Impersonate-User": "system:serviceaccount:queueing:bridge"}
    east.http.patch(
        f"{east.jobs_path}/early", content='{"spec": {"suspend": false}}', headers=as_bridge
    ).raise_for_status()
    pods = east.run_pods("early")

    team.bridge()
    east.wait_until_terminating("early")
    east.remove_pods(pods)
    team.wait_for(early, state="Pending")
    team.open(east=1)

    assert east.run_pods("early")[0]["spec"]["nodeSelector"] == {"pool": "east"}


def test_after_an_admins_force_the_job_is_stopped(team):
    east = team.open(east=1).east
    team.bridge()
    job = east.create(labelled("a"))
    east.run_pods("a")

    forced = team.admin.finish(team.workload(job).name, namespace=team.name, outcome="Cancelled", force=True)

    assert forced.state == "Finished"
    east.wait_until_terminating("a")


def test_it_rides_out_an_outage_of_the_service(team):
    east, api = team.open(east=1).east, team.stack.apis[0]
    bridge = team.bridge()
    before = east.create(labelled("before"))
    pods = east.run_pods("before")
    api.kill()
    try:
        east.create(labelled("during"))
        east.end_pods(pods)
        wait_until(lambda: "No answer from" in bridge.logged() and east.job("before")["status"].get("completionTime"))
        assert east.live_pods() == []
    finally:
        api.start()

    team.wait_for(before, outcome="Succeeded")
    east.run_pods("during")


def test_it_lists_again_after_its_watch_has_expired_in_an_outage_of_the_cluster(team):
    west = team.open(west=2).west
    bridge, apiserver = team.bridge("west"), west.cluster.apiserver
    gone = west.create(labelled("gone", cpu="9"))
    team.wait_for(gone, state="Pending")
    bridge.send(signal.SIGSTOP)
    wait_until(lambda: west.job("gone")["status"].get("conditions"))
    # A restarted server knows no version before the latest write, which must be later than any that the bridge has.
    for name in ("one", "two"):
        west.kubectl("create", "configmap", name)
    apiserver.stop()
    apiserver.start()
    west.kubectl("delete", "job", "gone")
    new = west.create(labelled("new"))
    bridge.send(signal.SIGCONT)

    team.wait_for(gone, outcome="Cancelled")
    team.wait_for(new, runner="bridge west")
    wait_until(lambda: not west.job("new")["spec"]["suspend"])
    assert "has expired" in bridge.logged()
    west.run_pods("new")


def test_mirrored_nodes_give_a_job_its_rack_and_a_lost_node_moves_it(team):
    east, hostname = team.east, "kubernetes.io/hostname"
    levels = [{"nodeLabel": "rack"}, {"nodeLabel": hostname}]
    team.apply(
        manifest("Topology", "racks", spec={"levels": levels}),
        manifest("ResourceFlavor", "east-racks", spec={"nodeLabels": {"site": "east"}, "topologyName": "racks"}),
        cluster_queue(team.name, {"east-racks": 9}),
        local_queue("team", team.name, team.name),
    )
    for name in ("a1", "a2", "b1", "b2", "other"):
        labels = {"rack": name[0], hostname: f"host-{name}"} | ({} if name == "other" else {"site": "east"})
        east.http.post("/api/v1/nodes", json={"metadata": {"name": name, "labels": labels}}).raise_for_status()
        status = {"allocatable": {"cpu": "1", "pods": "9"}, "conditions": [{"type": "Ready", "status": "True"}]}
        body = json.dumps({"status": status})
        east.http.patch(f"/api/v1/nodes/{name}/status", content=body, headers=MERGE).raise_for_status()
    team.bridge("east", "--flavor=east-racks", "--mirror-nodes")
    body = labelled("gang", parallelism=2, completions=2)
    body["spec"]["template"]["metadata"] = {"annotations": {"kueue.x-k8s.io/podset-required-topology": "rack"}}
    east.create(body)

    def rack_of(pods):
        (term,) = pods[0]["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
            "nodeSelectorTerms"
        ]
        rack = pods[0]["spec"]["nodeSelector"]["rack"]
        assert term["matchExpressions"] == [
            {"key": hostname, "operator": "In", "values": [f"host-{rack}1", f"host-{rack}2"]}
        ]
        return rack

    first = rack_of(pods := east.run_pods("gang", 2))

    assert sorted(each["metadata"]["name"] for each in team.admin.list_objects("nodes")) == ["a1", "a2", "b1", "b2"]

    east.http.delete(f"/api/v1/nodes/{first}1").raise_for_status()
    east.wait_until_terminating("gang")
    east.remove_pods(pods)

    assert rack_of(east.run_pods("gang", 2)) != first
