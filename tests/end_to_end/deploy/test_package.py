import re
import shutil
import subprocess
import sys
import tomllib

import httpx2
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.commands import ROOT, Up
from tests.support.waiting import wait_until


def test_a_wheel_built_from_what_the_dockerfile_copies_serves_and_admits(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    source.mkdir()
    for line in re.findall(r"^COPY (?!--)(.*) \S+$", (ROOT / "Dockerfile").read_text(), re.M):
        for name in line.split():
            assert f"!{name}" in (ROOT / ".dockerignore").read_text().splitlines()
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target", "wheel"], cwd=source, check=True)
    (wheel,) = source.glob("dist/*.whl")
    shutil.unpack_archive(wheel, installed, "zip")

    # PYTHONPATH comes before the checkout's editable install.
    with Up(tmp_path / "data", environment={"PYTHONPATH": str(installed)}) as up:
        up.run("apply", "-f", ROOT / "examples/quickstart.yaml")
        up.run("submit", "--queue", "team", "--name", "first", "--request", "cpu=1")
        wait_until(lambda: "Admitted" in up.run("get", "workload", "first"))
        assert httpx2.get(up.variables["QUEUEING_URL"] + "/static/pages/queue.js", trust_env=False).is_success
    for package in ("queueing", "api", "workers", "migrations"):
        assert list((installed / package).rglob("*.pyc")), f"{package} did not run from the wheel"


def test_every_dependency_is_pinned_exactly_and_without_an_address():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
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
