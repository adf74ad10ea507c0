"""A database of each released revision upgrades, and loses nothing. README.md here says how to add one."""

from contextlib import closing
from functools import partial

import pytest

from queueing.model.lifecycle.fencing import Fence
from queueing.model.states import State
from queueing.service.operations import doctor, upkeep
from queueing.service.workloads import webhooks
from queueing.store import tables
from queueing.store.operations.migrate import migrate
from tests.support.in_process_api import api_on
from tests.support.schema import schema_of
from tests.support.service import InProcess, finish, ready
from tests.upgrades import dumps


def test_the_newest_revision_has_a_dump_with_every_table_and_state():
    script = (dumps.FOLDER / f"{tables.REVISION}.sql").read_text(encoding="utf-8")

    assert [name for name in tables.metadata.tables if f"INSERT INTO public.{name} " not in script] == []
    assert [state for state in State if f"'{state}'" not in script] == []


@pytest.mark.parametrize("revision", dumps.revisions())
def test_a_dump_upgrades_reads_back_whole_and_goes_on(revision, empty_database_url, database_url):
    known = dumps.load(revision, empty_database_url)
    token = known.pop("token")
    # CHANGELOG.md has this label's new value.
    known["counters"] = {name.replace('"Migrated"', '"FlavorMigration"'): n for name, n in known["counters"].items()}

    migrate(empty_database_url)

    assert schema_of(empty_database_url, whole=True) == schema_of(database_url, whole=True)
    service = InProcess(empty_database_url)
    with closing(service.database), api_on(empty_database_url) as http:
        assert doctor.damage(service.database) == []
        assert dumps.as_far_as(known, dumps.read_whole(http, empty_database_url)) == known
        assert http.get("/v1/whoami", headers={"Authorization": f"Bearer {token}"}).json()["name"] == "vision"
        assert http.get("/v1/namespaces/default/workloads/parked/explain").json()["blockers"]
        go_on(service)
        assert doctor.damage(service.database) == []


def go_on(service):
    service.change("racing", ready("fast"))
    assert service.variants("racing") == {"fast": "Admitted", "slow": "Inactive"}

    assert upkeep.fire_timers(service) and upkeep.expire_leases(service)
    service.settle()
    assert service.states("evicting", "leased", "preemptor") == ["Admitted", "Inactive", "Admitted"]
    assert service.get("evicting")["admission"]["attempt"] == 2
    assert service.get("pinned")["pinnedFlavor"] == "slow"
    assert service.variants("retrying") == {"fast": "QuotaReserved", "slow": "Inactive"}
    assert service.states("unseen", "parked") == ["Admitted", "Pending"]
    owed = {(each.call.name, each.call.action) for each in webhooks.claim(service, [], 9)}
    assert owed == {("provisioning", "provision"), ("released", "release")}

    service.change("evicting", partial(finish, fence=Fence(attempt=2)))
    service.change("preemptor", finish)
    service.submit("newcomer", queue="hold")
    service.settle()
    assert service.states("parked", "newcomer") == ["Admitted", "QuotaReserved"]
