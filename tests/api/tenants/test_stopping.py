import psycopg

from queueing import schemas
from queueing.store.locks import APPLY_LOCK
from tests.support.tenant import answer, problem
from tests.support.waiting import wait_until


def test_queues_are_stopped_drained_and_resumed(site):
    tenant = site.tenant().open(2)
    tenant.submit("running")
    site.settle()

    for path in (f"/v1/clusterqueues/{tenant.name}", f"/v1/namespaces/{tenant.name}/localqueues/{tenant.name}"):
        before = site.http.get(path).json()
        stopped = answer(site.http.post(f"{path}/stop"), schemas.Manifest)
        site.settle()
        assert stopped == site.http.get(path).json()
        assert stopped["spec"] == before["spec"] | {"stopPolicy": "Hold"}
        assert tenant.get("running")["state"] == "Admitted"

        assert site.http.post(f"{path}/stop", json={"drain": True}).json()["spec"]["stopPolicy"] == "HoldAndDrain"
        site.settle()
        assert tenant.get("running")["state"] == "Pending"

        assert site.http.post(f"{path}/resume").json()["spec"] == before["spec"]
        site.settle()
        assert tenant.get("running")["state"] == "Admitted"
        problem(site.http.post(f"{path}x/stop"), 404, f"{tenant.name}x")


def test_a_stop_undoes_no_apply_that_went_before_it(site, pool):
    tenant = site.tenant().open(1)

    def blocked():
        return site.service.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")[0][0]

    with psycopg.connect(site.service.database.url) as holder:
        holder.execute(f"SELECT pg_advisory_xact_lock({APPLY_LOCK})")
        applying = pool.submit(tenant.open, 7)
        wait_until(lambda: blocked() == 1)
        stopping = pool.submit(site.http.post, f"/v1/clusterqueues/{tenant.name}/stop")
        wait_until(lambda: blocked() == 2)

    applying.result()
    spec = stopping.result().json()["spec"]
    assert (spec["stopPolicy"], spec["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"]) == (
        "Hold",
        "7",
    )
