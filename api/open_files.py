"""Raises the limit on open files, since each agent and each waiting client holds a socket. It is often only 1,024."""

import resource
from contextlib import suppress

_WANTED = (65_536, 10_240)
"""macOS may call its hard limit infinite, and still refuse more than the second."""


def raise_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED if hard == resource.RLIM_INFINITY else (min(hard, each) for each in _WANTED):
        with suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return
