"""The API runs in the test's own process, which starts much faster. No pass runs until a test asks for one."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx2
import pytest
import uvicorn

from queueing import schemas
from queueing.api.app import create_app
from queueing.store.operations.invariants import violations
from tests.support.service import InProcess
from tests.support.tenant import Tenant, answer
from tests.support.waiting import wait_until

ADMIN_TOKEN = "the-token-from-the-environment"


class Site:
    """One API process. `http` has the admin token."""

    def __init__(self, app, port, service, transport):
        self.app, self.port, self.service, self._transport = app, port, service, transport
        self.backend = app.state.backend
        self.http = self.client(ADMIN_TOKEN)
        self._made = 0

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = f"http://127.0.0.1:{self.port}"
        client = httpx2.Client(base_url=url, headers=headers, timeout=30, transport=self._transport, trust_env=False)
        client.token = token
        return client

    def token(self, role, *tenants, **fields):
        """A client with a new token, whose `name` it has."""
        self._made += 1
        wanted = {"name": f"{role}-{self.port}-{self._made}", "role": role, **fields}
        wanted |= {"namespaces": [each.name for each in tenants]} if tenants else {}
        made = answer(self.http.post("/v1/tokens", json=wanted), schemas.NewToken, 201)
        client = self.client(made["token"])
        client.name = made["name"]
        return client

    def tenant(self):
        """Acts as the admin. `acting(tenant, client)` is the same under another token."""
        return Tenant(self.http)

    def settle(self):
        self.service.settle()


@contextmanager
def serving(database_url):
    service = InProcess(database_url)
    app = create_app(service, ADMIN_TOKEN)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none", lifespan="on"))
    with socket.create_server(("127.0.0.1", 0)) as listener, httpx2.HTTPTransport(verify=False) as transport:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        wait_until(lambda: server.started)
        try:
            yield Site(app, listener.getsockname()[1], service, transport)
            assert violations(service.database) == []
        finally:
            server.should_exit = True
            thread.join(30)


@pytest.fixture(scope="package")
def site(databases):
    """Shared between tests: use names of your own in it."""
    url = databases.migrated()
    with serving(url) as site:
        yield site
    databases.drop(url)


@pytest.fixture(scope="package")
def second_site(site):
    with serving(site.service.database.url) as second:
        yield second


@pytest.fixture
def own_site(database_url):
    with ExitStack() as cleanup:
        yield lambda: cleanup.enter_context(serving(database_url))


@pytest.fixture
def pool():
    with ThreadPoolExecutor(16) as pool:
        yield pool
