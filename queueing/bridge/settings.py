"""A bridge's settings, and the mapping between the service's namespaces and its cluster's."""

from dataclasses import dataclass
from pathlib import Path


class Namespaces:
    """With no pairs, every namespace stands for the one of the same name."""

    def __init__(self, pairs: dict[str, str]) -> None:
        self.pairs = pairs
        """The cluster's namespace, by the service's."""
        self._in_service = {in_cluster: name for name, in_cluster in pairs.items()}

    def in_service(self, in_cluster: str) -> str | None:
        return self._in_service.get(in_cluster) if self.pairs else in_cluster


@dataclass(frozen=True)
class Settings:
    url: str
    name: str | None
    """None stands for the token's name."""
    kubeconfig: Path | None
    context: str | None
    flavors: list[str]
    namespaces: dict[str, str]
    """If it is empty, the token's namespaces count."""
    kinds: list[str]
    """Those that it gates, besides Job."""
    mirrors_nodes: bool
