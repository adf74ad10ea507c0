"""What a provisioner was started with."""

from pathlib import Path
from typing import NamedTuple


class Settings(NamedTuple):
    url: str
    check: str
    create: str
    destroy: str
    parallel: int
    """So many creates run at once, and so many destroys besides."""
    destroy_again_seconds: float
    """After a create that did not succeed, destroy runs once more, this much later."""
    data_dir: Path
