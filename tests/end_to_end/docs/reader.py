"""Someone who follows one page from top to bottom, with `queueing up` running in another terminal."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psycopg
import yaml

from queueing.client import Client
from queueing.local.ports import free_port
from queueing.manifests import read_submission
from tests.support.commands import ROOT

# These install, stay in the foreground, or would reach a service that is not the test's own.
_NOT_FOR_A_TEST = re.compile(
    r"^\s*(\w+=\S* +)*(make|docker|docker-compose|pip|pipx|uv|sudo)\s|-m pip\s|queueing (up|demo|migrate|api|worker)\b"
    r"|://(?!127\.0\.0\.1:(\$\{?PORT|\{))",
    re.MULTILINE,
)
_LONGEST_SECONDS = 120


class BrokenExample(AssertionError):
    pass


class Reader:
    """Variables and background processes last from one block to the next. `service` is started only if it is called."""

    _refused = _NOT_FOR_A_TEST

    def __init__(self, service, folder):
        self._service, self._folder = service, folder
        self._environment = None
        self._groups = []
        self._output = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for group in self._groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def follow(self, block):
        try:
            if not hasattr(self, f"_{block.language}_block"):
                raise ValueError("mark it as sh, python, yaml, json, sql or output, or as text if it is only shown")
            getattr(self, f"_{block.language}_block")(block.text)
        except Exception as error:
            raise BrokenExample(f"The example at {block} fails: {error}\n\n{block.text}") from None

    def _text_block(self, text):
        """A sample or a drawing, so there is nothing to run."""

    def _output_block(self, text):
        """The last commands must have printed this. Spacing may differ, and `...` stands for anything."""
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in text.split("..."))
        if not re.search(pattern, " ".join(self._output.split())):
            raise ValueError(f"the commands printed something else\n{self._output}")

    def _sh_block(self, text):
        variables = self._folder / "variables"
        dump = f'{sys.executable} -ISc "import json, os; print(json.dumps(dict(os.environ)))" > "{variables}"'
        self._execute(text, ["bash", "-a", "-e", "-o", "pipefail", "-c", f"{text}\n{dump}"])
        self._environment = json.loads(variables.read_text())

    def _python_block(self, text):
        self._execute(text, [sys.executable, "-W", "error::RuntimeWarning", "-c", text])

    def _sql_block(self, text):
        with psycopg.connect(self._service().variables["QUEUEING_DASHBOARD_URL"]) as connection:
            connection.execute(text)

    def _json_block(self, text):
        self._take([json.loads(text)], text)

    def _yaml_block(self, text):
        self._take([each for each in yaml.safe_load_all(text) if each is not None], text)

    def _take(self, documents, text):
        """Whatever is neither a manifest nor a workload has only been parsed."""
        fields = {field for each in documents if isinstance(each, dict) for field in each}
        if fields & {"apiVersion", "metadata"}:
            self._apply(text, dry_run=any(each.get("kind") == "Configuration" for each in documents))
        elif fields == {"spec"}:
            self._apply(_in_a_cluster_queue(documents[0]["spec"]), dry_run=True)
        elif "queue" in fields and fields & {"requests", "podSets"}:
            for document in documents:
                read_submission(document)

    def _apply(self, text, *, dry_run):
        variables = self._service().variables
        with Client(variables["QUEUEING_URL"], variables["QUEUEING_TOKEN"]) as client:
            client.apply([("the block", text.encode())], dry_run=dry_run)

    def _execute(self, text, command):
        if found := self._refused.search(text):
            raise ValueError(f"a test cannot run {found[0].strip()!r}; name the test that covers it in COVERED_BY")
        self._environment = self._environment or self._move_in()
        # A file and not a pipe, which a background process would hold open.
        with (self._folder / "output").open("w+") as output:
            process = subprocess.Popen(
                command,
                cwd=self._folder / "checkout",
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            self._groups.append(process.pid)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_LONGEST_SECONDS)
            self._output = Path(output.name).read_text(errors="replace")
            if process.returncode != 0:
                ending = "it did not end" if process.returncode is None else f"exit status {process.returncode}"
                raise ValueError(f"{ending}\n{self._output[-4000:]}")

    def _move_in(self):
        """Links stand for the repository's root, so that the files that an example writes do not land in it."""
        service, checkout = self._service(), self._folder / "checkout"
        checkout.mkdir()
        links = {path.name: path for path in ROOT.iterdir() if not path.name.startswith(".")}
        for name, target in (links | {".venv": sys.prefix, "DIR": service.folder}).items():
            (checkout / name).symlink_to(target)
        # Otherwise curl succeeds whatever the API answers.
        (self._folder / ".curlrc").write_text("fail\n")
        return {
            **os.environ,
            **{name: service.variables[name] for name in ("QUEUEING_URL", "QUEUEING_TOKEN", "QUEUEING_DASHBOARD_URL")},
            "QUEUEING_DATA_DIR": str(service.folder),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], str(service.psql_folder)]),
            "PORT": str(free_port()),
            "CURL_HOME": str(self._folder),
            "no_proxy": "*",
        }


def _in_a_cluster_queue(spec):
    """A block that shows only a `spec` is part of a ClusterQueue, and is tried in that of examples/race.yaml."""
    manifests = list(yaml.safe_load_all((ROOT / "examples/race.yaml").read_text()))
    next(each for each in manifests if each["kind"] == "ClusterQueue")["spec"] |= spec
    return json.dumps(manifests)
