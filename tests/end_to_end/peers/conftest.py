"""Tests against programs that the service does not ship. `make test-system` skips those that are not installed."""

import os
import shutil

import pytest

from tests.service.reporting.conftest import played, time_played
from tests.support.service import service

__all__ = ["played", "service", "time_played"]


@pytest.fixture(scope="session")
def installed():
    def find(name):
        if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
            return path
        return (pytest.fail if os.environ.get("REQUIRE_PEERS") else pytest.skip)(f"{name} is not installed")

    return find
