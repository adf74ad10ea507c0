import json
import os
import pty
import subprocess
import sys

from queueing import logs, settings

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
