"""Jobs that are submitted to the service, and created in a cluster."""

import json
import random
import time
from collections import Counter

from tests.end_to_end.kubernetes.team import for_dispatch, labelled
from tests.support.commands import queueing
from tests.support.waiting import wait_until


def test_a_job_goes_to_the_mapped_namespace_and_after_an_eviction_to_another_cluster(team):
    east, west = team.open("HoldFirstAdmission", east=1, west=1).east, team.west
    for each in (east, west):
        each.allow_dispatch()
    team.bridge("west")
    body = for_dispatch("train")
    body["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": "secret"}]
    environment = {"QUEUEING_URL": team.stack.url, "QUEUEING_TOKEN": team.client.token}

    submitted = queueing("submit", "-f", "-", input=json.dumps(body), environment=environment)

    assert "A bridge creates" in submitted.stderr, submitted
    (pod,) = pods = west.run_pods("train")
    assert pod["spec"]["containers"][0]["env"] == [{"name": "KEY", "value": "secret"}]
    assert team.wait_for("train", ready=True, bridge="west").job.namespace == west.name

    team.bridge("east")
    team.client.requeue("train", attempt=1)
    west.wait_until_terminating("train")

    assert (team.workload("train").state, east.jobs()) == ("Evicting", [])

    west.remove_pods(pods)
    east.end_pods(east.run_pods("train"))

    team.wait_for("train", outcome="Succeeded")
    wait_until(lambda: west.jobs() == [])

    team.client.rerun("train")
    pods = east.run_pods("train")
    east.kubectl("delete", "job", "train")
    east.remove_pods(pods)

    assert team.wait_for("train", outcome="Cancelled").message == "its Job was deleted"
    assert east.jobs() == []


def test_a_job_that_cannot_be_created_says_why(team):
    east = team.open(east=9).east
    team.bridge()
    team.client.submit(for_dispatch("forbidden"))

    wait_until(lambda: "cannot create resource" in team.client.explain("forbidden").summary)

    east.allow_dispatch()
    invalid, foreign = for_dispatch("invalid"), labelled("taken", suspend=True)
    invalid["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = "secret"
    del foreign["metadata"]["labels"]
    east.create(foreign)
    team.client.submit_many([invalid, for_dispatch("taken")])

    message = team.wait_for("invalid", outcome="Failed").message
    assert "imagePullPolicy: Unsupported value" in message and "secret" not in message
    assert "has another Job" in team.wait_for("taken", outcome="Failed").message
    east.run_pods("forbidden")


def test_two_clusters_race_for_200_jobs_while_their_bridges_are_killed(team):
    quota, names = 12, [f"job-{number}" for number in range(200)]
    team.open("HoldFirstAdmission", east=quota, west=quota)
    sites = {"east": team.east, "west": team.west}
    for each in sites.values():
        each.allow_dispatch()
    bridges = [team.bridge(where, wait=False) for where in sites for _ in range(2)]
    for each in bridges:
        each.wait_ready()
    team.client.submit_many(map(for_dispatch, names))
    ran, kills, rng, deadline = {}, 0, random.Random(), time.monotonic() + 300
    next_kill = rng.randint(1, 16)

    while team.client.workload_page(state=["Pending", "Admitted", "Evicting"], limit=1).items:
        assert time.monotonic() < deadline
        for where, site in sites.items():
            pods = site.live_pods()
            assert len(pods) <= quota
            ran |= {each["metadata"]["uid"]: (each["metadata"]["labels"]["job-name"], where) for each in pods}
            site.end_pods(pods)
        if len(ran) >= next_kill:
            victim = rng.choice(bridges)
            victim.kill()
            victim.launch()
            kills, next_kill = kills + 1, len(ran) + rng.randint(1, 16)
        time.sleep(0.05)

    print(f"{kills} kills; by cluster: {Counter(where for _, where in ran.values())}")
    assert sorted(name for name, _ in ran.values()) == sorted(names)
    assert sum(len(each.all_pods()) for each in sites.values()) == len(names)
    assert {where for _, where in ran.values()} == set(sites) and kills >= 5
    assert Counter(each.outcome for each in team.client.list_workloads()) == {"Succeeded": len(names)}
    assert team.admin.get_object("clusterqueues", team.name)["status"]["reservingWorkloads"] == 0
    wait_until(lambda: not any(it["metadata"].get("finalizers") for each in sites.values() for it in each.jobs()))
