"""`make test-compose`: the image of deploy/kubernetes, with the limits that its Deployment sets."""

import os

import pytest

from tests.end_to_end.compose.project import new_name, run
from tests.support.commands import ROOT


@pytest.fixture
def image(docker):
    name = new_name()
    base = ["--build-arg", f"PYTHON_IMAGE={given}"] if (given := os.environ.get("PYTHON_IMAGE")) else []
    try:
        run("docker", "build", "--force-rm", "-f", "deploy/kubernetes/Dockerfile", "-t", name, *base, ".", cwd=ROOT)
        yield name
    finally:
        run("docker", "image", "rm", name, check=False)


def test_the_bridge_starts_and_asks_for_a_cluster(image):
    confined = ["docker", "run", "--rm", "--network=none", "--read-only", "--cap-drop=ALL"]
    confined += [
        "--security-opt=no-new-privileges",
        "--env=QUEUEING_URL=http://127.0.0.1:8080",
        "--env=QUEUEING_TOKEN=t",
    ]

    assert "--kubeconfig" in run(*confined, image, "queueing", "bridge", "--help").stdout
    # To get this far, it must have loaded its Kubernetes client.
    alone = run(*confined, image, check=False, timeout=120)
    assert (alone.returncode, alone.stderr.count("\n")) == (1, 1), alone.stderr
    assert "--kubeconfig" in alone.stderr
