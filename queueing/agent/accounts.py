"""Decides as whom each namespace's commands run. It is never root."""

import os
import pwd
from collections.abc import Sequence
from typing import NamedTuple

from queueing.model.errors import Invalid

DEFAULT_NAMESPACE, DEFAULT_ACCOUNT = "default", "nobody"


class Account(NamedTuple):
    name: str
    home: str
    ids: tuple[int, int, list[int]] | None
    """The user, the group and the other groups. It is None for the agent's own account."""


def accounts_for(given: Sequence[str]) -> dict[str, Account]:
    """Reads each `NAMESPACE[=ACCOUNT]`, and returns the accounts by namespace."""
    names: dict[str, str] = {}
    for namespace, equals, account in (each.partition("=") for each in given or [DEFAULT_NAMESPACE]):
        namespace, account = namespace.strip(), account.strip()
        if not namespace or (equals and not account):
            raise Invalid("--namespace is NAMESPACE or NAMESPACE=ACCOUNT, as in vision=alice.")
        if names.setdefault(namespace, account) != account:
            raise Invalid(f"--namespace gives {namespace} two accounts. Keep one.")
    if os.geteuid() == 0:
        return {namespace: _other(name or DEFAULT_ACCOUNT) for namespace, name in names.items()}
    own = _own()
    if len(names) > 1:
        raise Invalid(
            f"An agent that runs as {own.name} cannot keep commands apart from itself or from each other, so it serves "
            "one namespace. Run it as root, with an account for each: --namespace NAMESPACE=ACCOUNT."
        )
    if others := set(names.values()) - {"", own.name}:
        raise Invalid(f"Only root can run commands as {others.pop()}. Run the agent as root, or leave the account out.")
    return dict.fromkeys(names, own)


def cautions(accounts: dict[str, Account]) -> list[str]:
    """Says whom the commands are not kept apart from."""
    sharing: dict[str, list[str]] = {}
    for namespace, account in accounts.items():
        if account.ids is None:
            return [
                f"Commands run as {account.name}, like the agent, which cannot keep them apart from itself: they "
                "can read its token and all your files. Run it as root to give them an account of their own."
            ]
        sharing.setdefault(account.name, []).append(namespace)
    return [
        f"The namespaces {', '.join(namespaces)} all run as {name}, so they can read and stop each other's commands. "
        "Give each its own: --namespace NAMESPACE=ACCOUNT."
        for name, namespaces in sharing.items()
        if len(namespaces) > 1
    ]


def _other(name: str) -> Account:
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        raise Invalid(
            f"This machine has no account {name}. Make it, or name another: --namespace NS=ACCOUNT."
        ) from None
    if entry.pw_uid == 0:
        raise Invalid(f"Commands never run as root, which the account {name} is. Name another.")
    return Account(name, entry.pw_dir, (entry.pw_uid, entry.pw_gid, os.getgrouplist(name, entry.pw_gid)))


def _own() -> Account:
    try:
        entry = pwd.getpwuid(os.geteuid())
    except KeyError:  # A container may run under a bare number.
        return Account(str(os.geteuid()), os.environ.get("HOME", "/"), None)
    return Account(entry.pw_name, entry.pw_dir, None)
