"""The packages hold what they should, and work once installed: the whole service, and the client alone."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import uuid
import zipfile
from contextlib import closing
from importlib.metadata import distribution
from pathlib import Path

import httpx2
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.agents import Lab
from tests.support.commands import COMMAND, ROOT, Up, queueing
from tests.support.queues import whole_queue
from tests.support.waiting import wait_until

CLIENT = ROOT / "deploy/client"
LINKED = ("api", "workers", "migrations")


def project_in(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def build(source, target, into):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", into]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    (built,) = into.iterdir()
    return built


def contents_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {entry.filename: entry.CRC for entry in archive.infolist()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """A wheel built from the files that the Dockerfile copies. Like Docker, the copy keeps links as links."""
    source = tmp_path_factory.mktemp("source")
    for line in re.findall(r"^COPY (?!--)(.*) \S+$", (ROOT / "Dockerfile").read_text(), re.M):
        for name in line.split():
            assert f"!{name}" in (ROOT / ".dockerignore").read_text().splitlines()
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(ROOT / name, source / name)
    return build(source, "wheel", tmp_path_factory.mktemp("wheel"))


def test_the_wheel_installs_only_queueing_with_its_licence(wheel):
    names = contents_of(wheel)
    metadata = f"queueing-{project_in(ROOT)['version']}.dist-info"

    assert {name.partition("/")[0] for name in names} == {"queueing", metadata}
    assert f"{metadata}/licenses/LICENSE" in names
    for package in LINKED:
        files = [file for file in (ROOT / package).rglob("*") if file.is_file() and "__pycache__" not in file.parts]
        assert set() < {f"queueing/{file.relative_to(ROOT)}" for file in files} <= set(names)


def test_the_sdist_gives_the_same_wheel(wheel, tmp_path):
    shutil.unpack_archive(build(ROOT, "sdist", tmp_path / "sdist"), tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()

    assert contents_of(build(source, "wheel", tmp_path / "wheel")) == contents_of(wheel)


def test_the_wheel_runs_the_demo_and_the_service_beside_a_users_own_packages(wheel, tmp_path):
    installed, own = tmp_path / "installed", tmp_path / "own"
    shutil.unpack_archive(wheel, installed, "zip")
    for package in LINKED:
        (own / package).mkdir(parents=True)
        (own / package / "__init__.py").write_text(f"raise SystemExit('The own package {package} was imported.')")
    # PYTHONPATH comes before the checkout's editable install.
    environment = {"PYTHONPATH": os.pathsep.join([str(own), str(installed)])}

    demo = queueing("demo", environment=environment, cwd=own)

    assert (demo.returncode, "Every step was checked" in demo.stdout) == (0, True), demo.stderr
    with Up(tmp_path / "data", environment=environment, cwd=own) as up:
        up.run("apply", "-f", ROOT / "examples/quickstart.yaml")
        up.run("submit", "--queue", "team", "--name", "first", "--request", "cpu=1")
        wait_until(lambda: "Admitted" in up.run("get", "workload", "first"))
        assert httpx2.get(up.variables["QUEUEING_URL"] + "/static/pages/queue.js", trust_env=False).is_success
    for package in LINKED:
        assert list((installed / "queueing" / package).rglob("*.pyc")), f"{package} did not run from the wheel"
    assert not list(own.rglob("*.pyc"))


def distributions_for(requirements):
    """Returns the installed distributions that the requirements name, and all that those require in turn."""
    found, waiting = {}, list(requirements)
    while waiting:
        requirement = Requirement(waiting.pop())
        name = canonicalize_name(requirement.name)
        if name not in found and (not requirement.marker or requirement.marker.evaluate({"extra": ""})):
            found[name] = distribution(name)
            waiting += found[name].requires or []
    return list(found.values())


@pytest.fixture(scope="module")
def client_venv(tmp_path_factory):
    """A venv with the client's wheel and only what it requires. That is linked from this one, to need no network."""
    venv = tmp_path_factory.mktemp("client")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    shutil.unpack_archive(build(CLIENT, "wheel", tmp_path_factory.mktemp("wheel")), packages, "zip")
    for each in distributions_for(project_in(CLIENT)["dependencies"]):
        for name in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
            (packages / name).symlink_to(each.locate_file(name))
    return venv


def run_in(venv, *arguments, **variables):
    command = [venv / "bin/python", *COMMAND[1:], *arguments]
    return subprocess.run(command, env=os.environ | variables, cwd="/", capture_output=True, text=True, timeout=180)


def test_the_client_takes_under_40_mb_and_matches_the_whole_package(client_venv):
    (packages,) = client_venv.glob("lib/*/site-packages")
    folders = [(Path(folder), names) for folder, _, names in os.walk(packages, followlinks=True)]
    files = [folder / name for folder, names in folders if folder.name != "__pycache__" for name in names]
    client, whole = project_in(CLIENT), project_in(ROOT)

    assert 10e6 < sum(file.stat().st_size for file in files) < 40e6
    assert set(client["dependencies"]) < set(whole["dependencies"])
    assert run_in(client_venv, "--version").stdout == f"queueing {whole['version']}\n"


def test_with_the_client_alone_every_module_of_the_commands_imports(client_venv):
    script = """
import importlib, pkgutil, queueing
for module in pkgutil.walk_packages(queueing.__path__, "queueing."):
    if module.name.split(".")[1] in ("agent", "cli", "client", "execution"):
        print(importlib.import_module(module.name).__name__)
"""
    ran = subprocess.run([client_venv / "bin/python", "-P", "-c", script], capture_output=True, text=True)

    assert ran.returncode == 0, ran.stderr
    assert "queueing.cli.commands.run" in ran.stdout.split()


def test_the_client_alone_applies_submits_and_runs(client_venv, stack, tmp_path):
    name = f"client-{uuid.uuid4().hex[:8]}"
    (tmp_path / "queues.json").write_text(json.dumps(whole_queue(name, {name: 4})))
    (tmp_path / "work.yaml").write_text(f"{{name: {name}, queue: {name}, requests: {{cpu: 1}}}}")

    def output_of(*arguments):
        ran = run_in(client_venv, *arguments, QUEUEING_URL=stack.url, QUEUEING_TOKEN=stack.token)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    output_of("apply", "-f", tmp_path / "queues.json")
    assert output_of("submit", "-f", tmp_path / "work.yaml").startswith("1 submitted")
    assert output_of("run", "--queue", name, "--request", "cpu=1", "--", "printenv", "QUEUEING_FLAVOR") == f"{name}\n"
    assert name in output_of("delete", "-f", tmp_path / "work.yaml")


@pytest.mark.skipif(sys.platform != "linux", reason="The agent needs Linux")
def test_the_client_alone_is_an_agent(client_venv, stack, tmp_path):
    with closing(Lab(stack, tmp_path).open()) as lab:
        agent = lab.agent(token=lab.token(lab.name, "agent"))
        agent._command[0] = client_venv / "bin/python"
        agent.start()
        lab.run("hello", "echo hello")

        assert (lab.finished("hello")["exitCode"], lab.logs("hello")) == (0, "hello\n")
        assert lab.node(agent)["status"]["agent"]["version"] == project_in(CLIENT)["version"]


@pytest.mark.parametrize("command", ["up", "migrate", "api", "worker", "doctor", "demo"])
def test_with_the_client_alone_a_server_command_says_what_to_install(client_venv, command):
    ran = run_in(client_venv, command)

    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (1, "", 1)
    assert "pip install ." in ran.stderr


def test_every_dependency_is_pinned_exactly_and_without_an_address():
    project = project_in(ROOT)
    for file, wanted in {
        "requirements.txt": project["dependencies"],
        "requirements-dev.txt": project["dependencies"] + project["optional-dependencies"]["dev"],
    }.items():
        lines = (ROOT / file).read_text().splitlines()
        assert all(re.fullmatch(r"[\w-]+==[\w.]+( ; .*)?", line) for line in lines)
        pins = dict(line.split()[0].split("==") for line in lines)
        for requirement in map(Requirement, wanted):
            pin = pins.get(canonicalize_name(requirement.name))
            assert pin, f"{file} lacks {requirement}. Run `make pins`."
            assert pin in requirement.specifier, f"{file} does not satisfy {requirement}. Run `make pins`."
