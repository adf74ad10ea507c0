import signal
import tempfile
from pathlib import Path

import pytest

from tests.end_to_end.compose.project import Project, why_docker_is_unusable


@pytest.fixture(scope="session")
def docker():
    if reason := why_docker_is_unusable():
        pytest.exit(reason, returncode=1)
    # Pytest tears its fixtures down after Ctrl-C, but not after these.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)


def _interrupt(number, _):
    # `make` passes on a signal that its whole group got, and the second one would end the cleanup.
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@pytest.fixture(scope="module")
def started_project(docker):
    with tempfile.TemporaryDirectory(prefix="queueing-compose-") as folder:
        project = Project(Path(folder))
        if foreign := project.foreign_names():
            pytest.exit(f"Compose would use {', '.join(foreign)}, which may be yours. Check COMPOSE.", returncode=1)
        try:
            started = project.make("compose-up", check=False)
            if started.returncode:
                output = "\n".join([started.stdout[-2000:], project.logs(), started.stderr[-2000:]])
                pytest.exit(f"`make compose-up` failed:\n{output}", returncode=1)
            yield project
        finally:
            project.remove()


@pytest.fixture
def project(started_project):
    """The tests share it, and each leaves it running. Pytest shows the logs only after a failure."""
    yield started_project
    print(started_project.logs())
