"""Caches the tokens in this process, so that checking one costs no SQL statement.

The cache is refreshed every second, and trusted for four. That bounds how long a revoked token works, even when
Postgres is away. An unknown token waits for a refresh that began after it arrived, so a new token works at once.
Requests share those refreshes, which are spaced out, and nothing is kept about a token that does not exist.
"""

import asyncio
import hmac
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from math import inf

from queueing.model.access import ADMIN, Caller
from queueing.model.errors import Unauthenticated, Unavailable
from queueing.model.tokens import could_be_issued, digest_of
from queueing.service.config import tokens
from queueing.service.context import Service
from queueing.store.config.tokens import Roll
from queueing.store.database import Database

log = logging.getLogger(__name__)

READ_EVERY_SECONDS, TRUSTED_SECONDS = 1.0, 4.0
LEAST_PAUSE_SECONDS = 0.05
CALLS_AT_ONCE = 3
_NOT_VALID = "The token is not valid, or was revoked; ask an admin for one. For your own `up`, `queueing env` prints it"
_UNCHECKED = "The token cannot be checked, because Postgres does not answer; try again shortly"


@dataclass
class _Freshness:
    trusted_until: float = -inf
    """A time on the monotonic clock."""
    offset: float = 0
    """Added to the monotonic clock, it gives the database's time."""


class Credential:
    """One token, with the limits on what its requests may do at once in this process."""

    def __init__(self, caller: Caller, freshness: _Freshness) -> None:
        self._caller = caller
        self._freshness = freshness
        self._ends = caller.expires_at.timestamp() if caller.expires_at else inf
        self.is_revoked = False
        self.signals: set[asyncio.Event] = set()
        """The signals of its waiting requests. They are set when the token stops being valid."""
        self.database_slot: AbstractAsyncContextManager[object] = (
            nullcontext() if caller.is_admin else asyncio.Semaphore(CALLS_AT_ONCE)
        )
        """A request holds this while it has a database connection to itself, so that one token cannot take all."""
        self.large_body: AbstractAsyncContextManager[object] = nullcontext() if caller.is_admin else asyncio.Lock()
        """A request holds this while its large body is received and parsed."""

    def caller(self) -> Caller:
        """Returns the caller. Raises unless the token is known to be valid now, so call it again after any wait."""
        now = time.monotonic()
        if self.is_revoked:
            raise Unauthenticated(f"The token {self._caller.name} was revoked; ask an admin for a new one")
        if now + self._freshness.offset >= self._ends:
            raise Unauthenticated(f"The token {self._caller.name} has expired; ask an admin for a new one")
        if now >= self._freshness.trusted_until:
            raise Unavailable(_UNCHECKED)
        return self._caller

    def wake_unless_valid(self) -> None:
        try:
            self.caller()
        except (Unauthenticated, Unavailable):
            for signal in self.signals:
                signal.set()


class TokenCache:
    def __init__(self, service: Service, admin_token: str) -> None:
        # It has its own connection and thread, so that a busy API cannot make the cache go stale.
        self._service = Service(Database(service.database.url, 1), service.nudges)
        self._thread = ThreadPoolExecutor(1, "tokens")
        self._admin_token = admin_token.encode()
        self._admin = Credential(ADMIN, _Freshness(inf))
        self._credentials: dict[bytes, Credential] = {}
        self._fingerprint: int | None = None
        self._freshness = _Freshness()
        self._wanted = asyncio.Event()
        self._waiting: set[asyncio.Future[None]] = set()
        self._going_stale: asyncio.TimerHandle | None = None

    async def credential_for(self, secret: bytes) -> Credential:
        if hmac.compare_digest(secret, self._admin_token):
            return self._admin
        if not could_be_issued(secret):
            raise Unauthenticated(_NOT_VALID)
        digest = digest_of(secret)
        if digest not in self._credentials or time.monotonic() >= self._freshness.trusted_until:
            await self.catch_up()
        if (credential := self._credentials.get(digest)) is None:
            raise Unauthenticated(_NOT_VALID)
        credential.caller()
        return credential

    async def catch_up(self) -> None:
        """Returns once the cache has every change that was committed before the call."""
        answer: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.add(answer)
        self._wanted.set()
        try:
            await asyncio.wait_for(answer, TRUSTED_SECONDS)
        except TimeoutError:
            raise Unavailable(_UNCHECKED) from None
        finally:
            self._waiting.discard(answer)

    async def run(self) -> None:
        self._service.database.watchdog.start()
        while True:
            with suppress(TimeoutError):
                # With no token in the cache, there is none whose revocation could be missed.
                async with asyncio.timeout(READ_EVERY_SECONDS if self._credentials else None):
                    await self._wanted.wait()
            self._wanted.clear()
            waiting, self._waiting = self._waiting, set()
            succeeded = await self._read()
            for answer in (each for each in waiting if not each.done()):
                if succeeded:
                    answer.set_result(None)
                else:
                    answer.set_exception(Unavailable(_UNCHECKED))
            await asyncio.sleep(LEAST_PAUSE_SECONDS)

    def close(self) -> None:
        self._thread.shutdown(wait=False)
        self._service.database.close()

    async def _read(self) -> bool:
        began, loop = time.monotonic(), asyncio.get_running_loop()
        try:
            roll = await loop.run_in_executor(self._thread, tokens.roll, self._service, self._fingerprint)
        except Unavailable:
            return False  # Its text can name the database's host, which is not for callers who are yet unknown.
        except Exception:
            log.exception("Reading the tokens failed")
            return False
        self._update(roll, began)
        if self._going_stale is not None:
            self._going_stale.cancel()
        # The timer is set a little late, since it may fire a moment early.
        self._going_stale = loop.call_later(self._freshness.trusted_until - time.monotonic() + 0.05, self._wake_invalid)
        return True

    def _update(self, roll: Roll, began: float) -> None:
        self._freshness.trusted_until = began + TRUSTED_SECONDS
        self._freshness.offset = roll.now.timestamp() - time.monotonic()
        self._fingerprint = roll.fingerprint
        if roll.by_digest is not None:
            for digest in self._credentials.keys() - roll.by_digest.keys():
                revoked = self._credentials.pop(digest)
                revoked.is_revoked = True
                revoked.wake_unless_valid()
            for digest in roll.by_digest.keys() - self._credentials.keys():
                self._credentials[digest] = Credential(roll.by_digest[digest].caller, self._freshness)
        self._wake_invalid()

    def _wake_invalid(self) -> None:
        for credential in self._credentials.values():
            if credential.signals:
                credential.wake_unless_valid()
