"""This process's copy of the tokens, so that checking one costs no statement.

The copy is read again every second, and trusted for four: that bounds how long a revoked token works, even when
Postgres is away. A token that is not in it waits for a reading that began after it arrived, so a new one works at once.
Readings are shared and spaced, and nothing is kept about a token that does not exist.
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
    """By the monotonic clock."""
    offset: float = 0
    """Added to the monotonic clock, it gives the database's time."""


class Credential:
    """One token, and what it has under way in this process."""

    def __init__(self, caller: Caller, freshness: _Freshness) -> None:
        self._caller = caller
        self._freshness = freshness
        self._ends = caller.expires_at.timestamp() if caller.expires_at else inf
        self.is_revoked = False
        self.bells: set[asyncio.Event] = set()
        """Of its waiting clients. They ring when it stops being valid."""
        self.turn: AbstractAsyncContextManager[object] = (
            nullcontext() if caller.is_admin else asyncio.Semaphore(CALLS_AT_ONCE)
        )
        """Held for work that takes a connection to itself, so that one token cannot take them all."""
        self.large_body: AbstractAsyncContextManager[object] = nullcontext() if caller.is_admin else asyncio.Lock()
        """Held while one is received and parsed."""

    def caller(self) -> Caller:
        """Raises unless the token is known to be valid now. Ask again after any wait."""
        now = time.monotonic()
        if self.is_revoked:
            raise Unauthenticated(f"The token {self._caller.name} was revoked; ask an admin for a new one")
        if now + self._freshness.offset >= self._ends:
            raise Unauthenticated(f"The token {self._caller.name} has expired; ask an admin for a new one")
        if now >= self._freshness.trusted_until:
            raise Unavailable(_UNCHECKED)
        return self._caller

    def ring_unless_valid(self) -> None:
        try:
            self.caller()
        except (Unauthenticated, Unavailable):
            for bell in self.bells:
                bell.set()


class TokenCache:
    def __init__(self, service: Service, admin_token: str) -> None:
        # A connection and a thread of its own, so that busy ones cannot let the copy go stale.
        self._service = Service(Database(service.database.url, 1), service.nudges)
        self._thread = ThreadPoolExecutor(1, "tokens")
        self._admin_token = admin_token.encode()
        self._admin = Credential(ADMIN, _Freshness(inf))
        self._badges: dict[bytes, Credential] = {}
        self._fingerprint: int | None = None
        self._freshness = _Freshness()
        self._wanted = asyncio.Event()
        self._askers: set[asyncio.Future[None]] = set()
        self._going_stale: asyncio.TimerHandle | None = None

    async def badge_for(self, secret: bytes) -> Credential:
        if hmac.compare_digest(secret, self._admin_token):
            return self._admin
        if not could_be_issued(secret):
            raise Unauthenticated(_NOT_VALID)
        digest = digest_of(secret)
        if digest not in self._badges or time.monotonic() >= self._freshness.trusted_until:
            await self.catch_up()
        if (badge := self._badges.get(digest)) is None:
            raise Unauthenticated(_NOT_VALID)
        badge.caller()
        return badge

    async def catch_up(self) -> None:
        """Returns once the copy has every change that was committed before the call."""
        answer: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._askers.add(answer)
        self._wanted.set()
        try:
            await asyncio.wait_for(answer, TRUSTED_SECONDS)
        except TimeoutError:
            raise Unavailable(_UNCHECKED) from None
        finally:
            self._askers.discard(answer)

    async def run(self) -> None:
        self._service.database.watchdog.start()
        while True:
            with suppress(TimeoutError):
                # With no token in the copy, there is none whose revocation could be missed.
                async with asyncio.timeout(READ_EVERY_SECONDS if self._badges else None):
                    await self._wanted.wait()
            self._wanted.clear()
            askers, self._askers = self._askers, set()
            succeeded = await self._read()
            for answer in (each for each in askers if not each.done()):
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
        self._take_in(roll, began)
        if self._going_stale is not None:
            self._going_stale.cancel()
        # A little late, since a timer may fire a moment early.
        self._going_stale = loop.call_later(self._freshness.trusted_until - time.monotonic() + 0.05, self._ring)
        return True

    def _take_in(self, roll: Roll, began: float) -> None:
        self._freshness.trusted_until = began + TRUSTED_SECONDS
        self._freshness.offset = roll.now.timestamp() - time.monotonic()
        self._fingerprint = roll.fingerprint
        if roll.by_digest is not None:
            for digest in self._badges.keys() - roll.by_digest.keys():
                revoked = self._badges.pop(digest)
                revoked.is_revoked = True
                revoked.ring_unless_valid()
            for digest in roll.by_digest.keys() - self._badges.keys():
                self._badges[digest] = Credential(roll.by_digest[digest].caller, self._freshness)
        self._ring()

    def _ring(self) -> None:
        for badge in self._badges.values():
            if badge.bells:
                badge.ring_unless_valid()
