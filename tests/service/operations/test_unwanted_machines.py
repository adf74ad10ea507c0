import sys
from contextlib import closing

import psycopg
import pytest

from tests.support.provisioners import MAKE, Cloud


@pytest.mark.skipif(sys.platform != "linux", reason="Agents and their helpers need Linux")
def test_the_doctor_names_machines_that_no_provisioner_destroys(new_stack, tmp_path, doctor):
    def finding(after=None):
        if after:
            with psycopg.connect(stack.database_url) as connection:
                connection.execute(after)
        return doctor(database_url=stack.database_url).of("machines")

    with closing(Cloud(stack := new_stack(), tmp_path)) as cloud:
        provisioner = cloud.open([cloud.spot]).provisioner(MAKE).start()
        for name in ("ends", "runs"):
            cloud.submit(name)
            cloud.wait_for(name, "Admitted")
        (machine,) = (line[1] for line in cloud.ledger("made") if line[2] == "ends")
        assert finding().startswith("ok: None waits")

        provisioner.kill()
        cloud.http.delete(cloud.path("ends")).raise_for_status()
        assert finding().startswith("ok: 1 to be destroyed")
        overdue = finding(after="UPDATE past_holdings SET ended_at = now() - interval '3 hours'")
        assert overdue.startswith("warning:") and f"(1): {machine} for 3 h." in overdue
        assert f"queueing provisioner --check {cloud.check}" in overdue
        assert f"(1): {machine}." in finding(after="DELETE FROM past_holdings")

        provisioner.start()
        cloud.http.delete(cloud.path("runs")).raise_for_status()
        cloud.wait_until_empty()
        assert finding().startswith("ok: None waits")
