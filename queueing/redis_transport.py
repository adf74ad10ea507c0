"""Celery's Redis transport, with the URL read by redis-py.

Celery's own reading refuses most of redis-py's options, and turns certificate checks off for `rediss://`.
"""

import re
from typing import Any
from urllib.parse import urlsplit

import msgspec
import redis
from kombu.transport import redis as kombu_redis
from redis.connection import parse_url

from queueing.model.errors import Invalid
from queueing.settings import REDIS_URL

_SCHEMES = ("redis://", "rediss://", "redis+socket://", "unix://")
_TCP_ONLY = ("host", "port", "socket_keepalive", "socket_keepalive_options")


def connection_options(url: str) -> dict[str, Any]:
    """Returns the arguments of a redis-py connection pool. No error quotes a part of the URL that may be a password."""
    if not url.startswith(_SCHEMES):
        raise _invalid("is not a Redis URL; write it like redis://localhost:6379/0, or redis+socket:///PATH")
    try:
        parts = urlsplit(url)
        is_cut_short = parts.port == 0 or "@" in parts.fragment or ("@" in parts.path and bool(parts.hostname))
    except ValueError:
        is_cut_short = True
    if is_cut_short:
        raise _invalid("has no readable host and port; percent-encode any / ? # [ ] in its password")
    try:
        options: dict[str, Any] = parse_url(re.sub(r"^redis\+socket:", "unix:", url))  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise _invalid(f"cannot be read: {error}") from None

    # Celery's docs spell these two in their own way.
    database = str(options.pop("virtual_host", options.get("db", "" if "path" in options else parts.path.strip("/"))))
    if "ssl_cert_reqs" in options:
        options["ssl_cert_reqs"] = options["ssl_cert_reqs"].removeprefix("CERT_").lower()

    if not re.fullmatch("[0-9]*", database):
        raise _invalid("has a database number that is no number; write it like redis://localhost:6379/0")
    if parts.scheme != "rediss" and any(name.startswith("ssl_") for name in options):
        raise _invalid("has TLS options, so it must begin with rediss://")
    options |= {"db": int(database or 0), "decode_responses": False}
    try:
        redis.ConnectionPool(**options).make_connection()  # This checks the arguments, and opens no socket.
    except (TypeError, ValueError, redis.RedisError) as error:
        if unknown := re.search(r"unexpected keyword argument '(\w+)'", str(error)):
            raise _invalid(f"has the option {unknown[1]}, which redis-py does not take; remove it") from None
        raise _invalid(f"has an option that redis-py refuses: {error}") from None
    return options


def _invalid(problem: str) -> Invalid:
    return Invalid(f"{REDIS_URL} {problem}")


def celery_settings(url: str, transport_options: dict[str, Any]) -> dict[str, Any]:
    """What the URL says takes precedence over `transport_options`."""
    options = connection_options(url)
    return {
        "broker_transport": f"{__name__}:Transport",
        "broker_transport_options": transport_options | {"connection_options": options},
        # Celery uses these only in its log.
        "broker_url": options.get("path") or options.get("host", "localhost"),
        "broker_port": options.get("port"),
        "broker_vhost": str(options["db"]),
    }


def message(queue: str, task: str, id: str, arguments: list[str]) -> bytes:
    """Returns a task in version 2 of Celery's protocol, as this transport keeps it in a queue's list.

    Celery's own publishing cannot share a script with the mark, and so needs another round trip.
    """
    properties = {"delivery_tag": id, "delivery_info": {"exchange": "", "routing_key": queue}}
    return msgspec.json.encode(
        {
            "headers": {"lang": "py", "task": task, "id": id},
            "body": msgspec.json.encode([arguments, {}, {}]),  # Bytes are written as base64.
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "properties": properties | {"body_encoding": "base64"},
        }
    )


class _Channel(kombu_redis.Channel):
    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        options = dict(self.connection.client.transport_options["connection_options"])
        # Kombu derives the class that it connects with from this one.
        self.connection_class = options.pop("connection_class", redis.Connection)
        defaults = super()._connparams(asynchronous)  # type: ignore[no-untyped-call]
        unusable = _TCP_ONLY if "path" in options else ()
        return {name: value for name, value in defaults.items() if name not in unusable} | options


class Transport(kombu_redis.Transport):
    Channel = _Channel
