"""The API in the test's own process, with an admin's token and no workers."""

from contextlib import contextmanager

from fastapi.testclient import TestClient

from queueing.api.app import create_app
from tests.support.service import InProcess

_ADMIN = "only-for-tests"


@contextmanager
def api_on(url):
    with TestClient(create_app(InProcess(url), _ADMIN), headers={"Authorization": f"Bearer {_ADMIN}"}) as http:
        yield http
