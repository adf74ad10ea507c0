"""What an agent was started with."""

from pathlib import Path
from typing import NamedTuple

from queueing.agent.accounts import Account
from queueing.agent.cgroups import Parents
from queueing.agent.machine import Hardware


class Settings(NamedTuple):
    node: str
    url: str
    service_host: str
    address: str | None
    """Where other machines' pods reach this one. By default, it is the address that leads to the service."""
    labels: dict[str, str]
    hardware: Hardware
    accounts: dict[str, Account]
    """By namespace."""
    data_dir: Path
    cgroups: Parents | None
    """It is None if limits cannot be enforced."""
    report_seconds: float
    """How often it sends what its pods use."""
