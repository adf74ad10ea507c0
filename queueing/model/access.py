"""Authorisation: a caller's role says what it may do, and its namespaces say where."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from queueing.model.errors import Forbidden

Namespaces = frozenset[str] | None
"""None means all namespaces."""
OWN_NAMESPACE = "-"
"""In a request, this stands for the caller's default namespace."""


class Role(StrEnum):
    ADMIN = "admin"
    SUBMITTER = "submitter"
    CHECKER = "checker"
    VIEWER = "viewer"
    AGENT = "agent"
    BRIDGE = "bridge"


class Right(StrEnum):
    """Each value completes the error message "... may not"."""

    IDENTIFY = "ask who it is"
    READ_WORK = "read workloads, events, flavors and checks"
    READ_QUEUES = "read queues and their figures"
    READ_LOGS = "read what commands print"
    SUBMIT = "submit or change workloads"
    REPORT = "report admission checks"
    RUN_PODS = "register a node and run its pods"
    RUN_JOBS = "register a bridge and run its cluster's Jobs"
    FORCE = "end a workload without its grace period"
    ADMINISTER = "change configuration or manage tokens"


ROLES: Mapping[Right, tuple[Role, ...]] = {
    Right.IDENTIFY: tuple(Role),
    Right.READ_WORK: (Role.ADMIN, Role.SUBMITTER, Role.CHECKER, Role.VIEWER),
    Right.READ_QUEUES: (Role.ADMIN, Role.SUBMITTER, Role.VIEWER),
    Right.READ_LOGS: (Role.ADMIN, Role.SUBMITTER, Role.VIEWER),
    Right.SUBMIT: (Role.ADMIN, Role.SUBMITTER),
    Right.REPORT: (Role.ADMIN, Role.CHECKER),
    Right.RUN_PODS: (Role.ADMIN, Role.AGENT),
    Right.RUN_JOBS: (Role.ADMIN, Role.BRIDGE),
    Right.FORCE: (Role.ADMIN,),
    Right.ADMINISTER: (Role.ADMIN,),
}


class Caller(Struct, frozen=True):
    """Whoever makes a request, as their token describes them."""

    name: str | None
    """The token's name, which events record as their actor."""
    role: Role
    namespaces: Namespaces = None
    expires_at: datetime | None = None
    checks: frozenset[str] | None = None
    """The admission checks that a checker may report. None means all of them."""
    flavors: frozenset[str] = frozenset()
    """The flavors that a bridge may serve."""

    @property
    def default_namespace(self) -> str:
        """The namespace of a request that names none."""
        return min(self.namespaces) if self.namespaces and len(self.namespaces) == 1 else "default"

    @property
    def is_admin(self) -> bool:
        return self.role is Role.ADMIN

    def covers(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    def require(self, right: Right) -> None:
        if self.role not in ROLES[right]:
            raise Forbidden(
                f"Token {self.name} is {'an' if self.role is Role.AGENT else 'a'} {self.role}, and may not {right}; "
                f"use a token whose role is {' or '.join(ROLES[right])}"
            )

    def require_namespace(self, namespace: str) -> None:
        """The refusal depends only on the token, so it reveals nothing about what exists in the namespace."""
        if self.namespaces is not None and namespace not in self.namespaces:
            own = sorted(self.namespaces)
            listed = ", ".join(own[:5]) + (f" and {len(own) - 5} more" if len(own) > 5 else "")
            unnamed = ", which is meant when none is named" if namespace == self.default_namespace else ""
            raise Forbidden(
                f"Token {self.name} has no rights in namespace {namespace}{unnamed}; name one of its own: {listed}",
                field="namespace",
            )

    def require_check(self, check: str) -> None:
        if self.checks is not None and check not in self.checks:
            raise Forbidden(
                f"Token {self.name} may not report check {check}; it is bound to {', '.join(sorted(self.checks))}",
                field="check",
            )

    def require_flavor(self, flavor: str) -> None:
        if not self.is_admin and flavor not in self.flavors:
            raise Forbidden(
                f"Token {self.name} may not serve flavor {flavor}; make one with `--role bridge --flavor {flavor}`",
                field="flavors",
            )

    def narrowed(self, namespace: str | None) -> Namespaces:
        """Returns the namespaces that a request covers: the one that it names, or else all of the caller's."""
        if namespace is None:
            return self.namespaces
        self.require_namespace(namespace)
        return frozenset({namespace})


ADMIN_NAME = "admin"
ADMIN = Caller(ADMIN_NAME, Role.ADMIN)
"""The caller who has the admin token from the environment."""
SERVICE = Caller(None, Role.ADMIN)
"""The caller of use cases that run without a request."""
