"""A Compose project that shares nothing with the user's: it has its own name, folder, .env, ports and volumes."""

import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

from queueing.client import Client
from queueing.local.ports import free_port
from tests.support.commands import ROOT, queueing

IMAGES = ("PYTHON_IMAGE", "POSTGRES_IMAGE", "REDIS_IMAGE", "GRAFANA_IMAGE")
WITHOUT_GRAFANA = os.environ.get("GRAFANA_IMAGE") == "none"
_COMPOSE = os.environ.get("COMPOSE") or "docker compose"
_FILES = ("Makefile", "Dockerfile", ".dockerignore", "docker-compose.yml", "deploy")


def _environment():
    """The shell's variables outrank .env, and those of `make test-compose` would reach `make compose-up`."""
    settings = {*re.findall(r"\$\{(\w+)", (ROOT / "docker-compose.yml").read_text()), "ARGS", "MFLAGS"}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in settings and not name.startswith(("COMPOSE_", "MAKE"))
    }


def run(*command, cwd="/", check=True, timeout=1800):
    command = list(map(str, command))
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=cwd, env=_environment(), text=True, start_new_session=True, **pipes) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except BaseException:
            # Otherwise the Compose under `make` would go on making containers while they are being removed.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    assert not (check and process.returncode), f"`{shlex.join(command)}` failed:\n{output}{errors}"
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def why_docker_is_unusable():
    for needed, command in {
        "a Docker engine": ["docker", "version"],
        "Docker Compose": [*shlex.split(_COMPOSE), "version"],
    }.items():
        try:
            answer = run(*command, check=False, timeout=60)
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"`make test-compose` needs {needed}, and `{shlex.join(command)}` cannot be run: {error}"
        if answer.returncode:
            return f"`make test-compose` needs {needed}, and `{shlex.join(command)}` says: {answer.stderr.strip()}"
    return None


def new_name():
    return f"queueing-test-{secrets.token_hex(4)}"


def copy_checkout(folder):
    """Copies no .env and no override file."""
    for name in (*_FILES, *re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.M)):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder / name)


class Project:
    def __init__(self, folder):
        self.name, self.folder = new_name(), folder
        copy_checkout(folder)
        (folder / ".env").touch()
        self.set(COMPOSE_PROJECT_NAME=self.name, QUEUEING_PORT=free_port(), GRAFANA_PORT=free_port())
        self.set(**{name: os.environ[name] for name in IMAGES if os.environ.get(name)})
        if WITHOUT_GRAFANA:
            (folder / "docker-compose.override.yml").write_text("services: {grafana: {profiles: [never]}}\n")

    @property
    def settings(self):
        return dict(line.split("=", 1) for line in (self.folder / ".env").read_text().splitlines())

    def set(self, **changes):
        lines = [f"{name}={value}\n" for name, value in (self.settings | changes).items()]
        (self.folder / ".env").write_text("".join(lines))

    def foreign_names(self):
        """Returns what Compose would use that is not this project's, as when COMPOSE has --project-name."""
        with_secrets = self.folder / "with-secrets.env"
        shutil.copy(self.folder / ".env", with_secrets)
        run(sys.executable, "deploy/write_env.py", with_secrets, cwd=self.folder)
        config = json.loads(
            self.compose("--env-file", with_secrets, "--profile", "*", "config", "--format", "json").stdout
        )
        names = [config["name"], *(each["name"] for kind in ("volumes", "networks") for each in config[kind].values())]
        return [name for name in names if not name.startswith(self.name)]

    def make(self, *arguments, check=True):
        variables = f"COMPOSE={_COMPOSE}", f"PYTHON={sys.executable}"
        return run("make", *arguments, *variables, cwd=self.folder, check=check)

    def compose(self, *arguments, check=True):
        return run(*shlex.split(_COMPOSE), *arguments, cwd=self.folder, check=check)

    def shell(self, line):
        return run("sh", "-c", line.format(compose=_COMPOSE), cwd=self.folder)

    def containers(self, service=None):
        """Returns what `docker inspect` says of each, stopped ones included, in the order of their names."""
        ids = self._owned("container", "--all")
        found = json.loads(run("docker", "inspect", *ids).stdout) if ids else []
        chosen = [each for each in found if service in (None, each["Config"]["Labels"]["com.docker.compose.service"])]
        return sorted(chosen, key=lambda each: each["Name"])

    def health(self, service):
        states = [each["State"] for each in self.containers(service)]
        return [state["Health"]["Status"] if state["Running"] else state["Status"] for state in states]

    def logs(self):
        return self.compose("--profile", "agent", "logs", "--no-color", "--tail", 40, check=False).stdout

    @property
    def variables(self):
        """What a user's shell needs to reach the API."""
        settings = self.settings
        origin = "https://localhost" if "QUEUEING_TLS_CERT" in settings else "http://127.0.0.1"
        return {
            "QUEUEING_URL": f"{origin}:{settings['QUEUEING_PORT']}",
            "QUEUEING_TOKEN": settings["QUEUEING_ADMIN_TOKEN"],
        }

    def client(self):
        return Client(self.variables["QUEUEING_URL"], self.variables["QUEUEING_TOKEN"], retry_seconds=60)

    def queueing(self, *arguments):
        result = queueing(*arguments, environment=self.variables)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def _owned(self, kind, *options):
        label = f"label=com.docker.compose.project={self.name}"
        return run("docker", kind, "ls", "--quiet", "--filter", label, *options).stdout.split()

    def remove(self):
        """It goes by the project's label, so it works whatever state .env and the file are in."""
        if containers := self._owned("container", "--all"):
            run("docker", "container", "rm", "--force", "--volumes", *containers)
        for kind in ("network", "volume"):
            if found := self._owned(kind):
                run("docker", kind, "rm", *found)
        # Images go by name, since one that was built from the same files may also have a name of the user's.
        if images := run("docker", "image", "ls", "--format", "{{.Repository}}", f"{self.name}-*").stdout.split():
            run("docker", "image", "rm", *images)
