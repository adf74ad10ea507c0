"""Keeps the folders of delivered pods for the next ones, since making and removing one costs more than a short command.

A folder enters and leaves `pods` by a rename, so an agent that is killed leaves no half of one there.
"""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from queueing.agent.pod_folder import PodFolder


class SpareFolders:
    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "spare"
        shutil.rmtree(self._path, ignore_errors=True)
        with suppress(OSError):  # Without it, each pod gets a new folder.
            self._path.mkdir(mode=0o700)
        self._spare: list[PodFolder] = []
        self._numbers = count()

    def create(self, folder: PodFolder, description: dict[str, Any]) -> None:
        if self._spare:
            spare = self._spare.pop()
            try:
                folder.create_from(spare, description)
                return
            except OSError:
                spare.remove()
        folder.create(description)

    def remove(self, folder: PodFolder) -> None:
        """No supervisor may have the pod any more."""
        spare = PodFolder(f"{self._path}/{next(self._numbers)}")
        try:
            folder.move_to(spare)
            spare.clear()
        except OSError:
            folder.remove()
            spare.remove()
        else:
            self._spare.append(spare)
