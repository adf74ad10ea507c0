"""Turns an Airflow connection into a client."""

import logging
from functools import cached_property
from typing import Any

from airflow.sdk import BaseHook, Connection

from queueing.client import AsyncClient, Client, Invalid, QueueingError
from queueing.client.calls import OUTAGE_SECONDS

# It would add a line for each request to the task's log.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class QueueingHook(BaseHook):
    """The connection's host is the service's URL, and its password a token. Its extra may name a `namespace`."""

    conn_name_attr = "queueing_conn_id"
    default_conn_name = "queueing_default"
    conn_type = "queueing"
    hook_name = "queueing"

    def __init__(self, queueing_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.queueing_conn_id = queueing_conn_id

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return {
            "hidden_fields": ["login", "schema", "port"],
            "relabeling": {"host": "URL", "password": "Token"},
            "placeholders": {"host": "https://queueing.example.com", "extra": '{"namespace": "vision"}'},
        }

    @cached_property
    def connection(self) -> Connection:
        return self.get_connection(self.queueing_conn_id)

    @cached_property
    def namespace(self) -> str | None:
        return self.connection.extra_dejson.get("namespace") or None

    def get_conn(self) -> Client:
        """Returns a new client, whose calls wait out an outage of ten minutes. Close it after use."""
        return Client(*_url_and_token(self.connection), retry_seconds=OUTAGE_SECONDS)

    async def aget_conn(self) -> AsyncClient:
        connection = await self.aget_connection(self.queueing_conn_id)
        return AsyncClient(*_url_and_token(connection), retry_seconds=OUTAGE_SECONDS)

    def test_connection(self) -> tuple[bool, str]:
        try:
            with self.get_conn() as client:
                token = client.with_options(timeout=10, retry_seconds=0).whoami()
        except QueueingError as error:
            return False, error.detail
        return token.role in ("admin", "submitter"), f"The token {token.name} has the role {token.role}."


def _url_and_token(connection: Connection) -> tuple[str, str]:
    if not (connection.host and connection.password):
        raise Invalid(f"The connection {connection.conn_id} needs a URL as its host, and a token as its password.")
    url = connection.host.rstrip("/")
    if "://" not in url:
        url = f"{connection.schema or 'https'}://{url}"
    return f"{url}:{connection.port}" if connection.port else url, connection.password
