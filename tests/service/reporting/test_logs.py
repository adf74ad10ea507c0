import json
import os
import pty
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from queueing import logs, settings
from tests.support.tenant import Tenant
from tests.support.waiting import wait_until

PROGRAM = """
import logging
from queueing import logs
logs.configure()
try:
    raise OSError("redis://:s3cr@t@localhost/0 password=s3cret")
except OSError:
    logging.getLogger("passes").exception("One\\n\\x1b[2Jline by %s", "s3cret-token", extra={"domain": "queue/team"})
"""


def run(stderr=subprocess.PIPE, **environment):
    environment = {**os.environ, settings.ADMIN_TOKEN: "s3cret-token", **environment}
    return subprocess.run([sys.executable, "-c", PROGRAM], env=environment, stderr=stderr, text=True).stderr


def test_a_record_is_one_json_line_with_its_fields_and_no_secret():
    (line,) = run().splitlines()
    record = json.loads(line)

    assert record.items() >= {"level": "error", "logger": "passes", "domain": "queue/team"}.items()
    assert record["message"] == "One\n\x1b[2Jline by ***"
    assert record["exception"].endswith("OSError: redis://:***@localhost/0 password=***")
    assert "s3cr" not in line


def test_a_terminal_gets_plain_lines_in_which_text_stays_text():
    screen, terminal = pty.openpty()
    run(stderr=terminal)
    shown = os.read(screen, 4096).decode()
    os.close(screen), os.close(terminal)

    assert shown.splitlines()[0].endswith(r"Z ERROR passes: One\n\x1b[2Jline by *** domain=queue/team")


def test_the_format_can_be_chosen():
    assert "ERROR passes: One" in run(**{logs.FORMAT: "text"})
    assert run(**{logs.FORMAT: "xml"}) == "QUEUEING_LOG_FORMAT is 'xml'. Set it to json or text.\n"


def test_the_servers_log_json(stack):
    for part in (*stack.apis, *stack.workers):
        records = [json.loads(line) for line in part.log.read_text().splitlines()]
        assert records and all(record["pid"] == part.pid for record in records)


def test_no_token_reaches_a_servers_log(stack):
    token = stack.http.post("/v1/tokens", json={"name": "logged", "role": "viewer"}).json()["token"]
    headers = {"Authorization": f"Bearer {token}"}

    answers = [stack.http.get("/v1/workloads", headers=headers), stack.http.get("/v1/tokens", headers=headers)]
    answers += [stack.http.delete("/v1/tokens/logged"), stack.http.get("/v1/workloads", headers=headers)]

    assert [each.status_code for each in answers] == [200, 403, 200, 401]
    said = "".join([part.log.read_text() for part in (*stack.apis, *stack.workers)] + [each.text for each in answers])
    assert token not in said and stack.token not in said


def test_a_failing_webhook_shows_neither_its_url_nor_its_secret_in_logs_or_to_submitters(stack):
    class OnlyReleases(BaseHTTPRequestHandler):
        def do_POST(self):
            call = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(204 if call["action"] == "release" else 500)
            self.end_headers()

    def logged():
        return "".join(part.log.read_text() for part in (*stack.apis, *stack.workers))

    tenant, secret = Tenant(stack.http), "whsec_" + 32 * "S"
    flavor, check, queue, local = tenant.manifests(checks=[tenant.check])
    with HTTPServer(("127.0.0.1", 0), OnlyReleases) as hook:
        threading.Thread(target=hook.serve_forever, args=(0.01,), daemon=True).start()
        webhook = {"url": f"http://127.0.0.1:{hook.server_port}/?key=in-the-url", "secret": secret}
        tenant.apply(
            [flavor, check | {"spec": {"controllerName": "queueing/webhook", "webhook": webhook}}, queue, local]
        )
        tenant.submit("a")
        wait_until(lambda: f"check {tenant.check}" in logged() and "answered 500" in str(tenant.get("a")))
        said = [tenant.get("a"), tenant.http.get(f"{tenant.path('a')}/explain").text, tenant.events()]
        tenant.do("a", "finish")
        tenant.open()
        # It can be deleted once no call is owed to it.
        wait_until(lambda: tenant.http.delete(f"/v1/admissionchecks/{tenant.check}").is_success)
        hook.shutdown()

    assert [each for each in (secret, "in-the-url") if each in f"{said} {logged()}"] == []
