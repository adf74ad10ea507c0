"""No text of a user's reaches a terminal as anything but text."""

import logging
import re

import pytest

from queueing import logs
from queueing.escaping import escaped

# A colour, a window's title, a return to the start of the line, DEL, CSI, two overrides and a line separator.
HOSTILE = "<\x1b[31m\x1b]0;x\x07\r\x7f\x9b\u202e\u2066\u2028>"
SHOWN = r"<\x1b[31m\x1b]0;x\x07\r\x7f\x9b\u202e\u2066\u2028>"


def printed(ran):
    text = ran.stdout + ran.stderr
    assert text.replace("\n", "").isprintable(), ascii(text)
    return text


def test_letters_of_any_script_stay_as_they_are():
    assert escaped("Zoë 東京 שלום \U0001f600") == "Zoë 東京 שלום \U0001f600"
    assert escaped(HOSTILE + "\udcff") == SHOWN + r"\udcff"


def test_what_the_service_stores_is_escaped_in_every_form_of_output(tenant, run):
    tenant.open(2, checks=[tenant.check])
    metadata = {"name": tenant.name, "annotations": {"note": HOSTILE}}
    priority_class = {"kind": "WorkloadPriorityClass", "metadata": metadata, "value": 1, "description": HOSTILE}
    tenant.apply({"apiVersion": "kueue.x-k8s.io/v1beta2", **priority_class})
    for name in ("running", "rejected"):
        tenant.submit(name)
    tenant.settle()
    tenant.do("running", f"checks/{tenant.check}", state="Ready", message=HOSTILE, output={HOSTILE: HOSTILE})
    tenant.do("running", "heartbeat", attempt=1, runner=HOSTILE)
    tenant.do("rejected", f"checks/{tenant.check}", state="Rejected", message=HOSTILE)

    for command in (
        "describe workload running",
        "describe workload rejected",
        f"describe workloadpriorityclass {tenant.name}",
        "explain rejected",
        "wait rejected",
        "events",
    ):
        assert SHOWN in printed(run(*command.split(), "-n", tenant.name)), command
    for command in ("get workloads", "explain rejected", "events"):
        for form in ("json", "yaml"):
            assert r"\u202e" in printed(run(*command.split(), "-n", tenant.name, "-o", form)).lower(), command
    assert "rejected" in printed(run("get", "workloads", "-n", tenant.name, "-o", "wide"))


@pytest.mark.parametrize("text", [HOSTILE, "<\udcff>"], ids=["controls", "a byte that is not UTF-8"])
@pytest.mark.parametrize(
    "command",
    [
        "{}",
        "get --{}",
        "get {}",
        "get workload {}",
        "get workloads -l {}",
        "get workloads -n {}",
        "events --after {}",
        "apply -f {}",
        "submit -f {}",
        "submit -q {} -r cpu=1",
        "submit -q a -r cpu={}",
        "submit -q a -r cpu=1 --idempotency-key {}",
        "check a c Ready --message {}",
        "token revoke {}",
    ],
)
def test_an_argument_that_is_repeated_is_escaped(run, command, text):
    ran = run(*(word.format(text) for word in command.split()))

    assert re.match("error: |No workloads found", printed(ran))


def test_a_plain_log_line_is_escaped():
    record = logging.makeLogRecord({"name": "a", "msg": HOSTILE, "check": HOSTILE})

    assert logs.PlainLines().format(record).endswith(f"{SHOWN} check={SHOWN}")
