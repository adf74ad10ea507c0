"""The lab's tutorial starts its own service and agents, so it has a reader that may run them."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from queueing.local.ports import free_port
from tests.end_to_end.docs.pages import LAB, blocks_of
from tests.end_to_end.docs.reader import Reader
from tests.end_to_end.docs.test_pages import COVERED_BY
from tests.support.commands import ROOT
from tests.support.waiting import wait_until


class Administrator(Reader):
    _refused = re.compile(r"^\s*(make|docker|pip|sudo)\s", re.MULTILINE)

    def _move_in(self):
        (self._folder / "checkout").mkdir()
        (self._folder / "checkout/examples").symlink_to(ROOT / "examples")
        return os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PORT": str(free_port()),
            "QUEUEING_DATA_DIR": str(self._folder / "data"),
            "XDG_STATE_HOME": str(self._folder / "state"),
        }

    def processes(self):
        """What its blocks have left running in the background."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(process.pid) in self._groups and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def __exit__(self, *_):
        """Killing `up` would leave its servers running."""
        for process in self.processes():
            with suppress(psutil.Error):
                process.terminate()
        wait_until(lambda: not self.processes(), timeout=90)


@pytest.mark.skipif(sys.platform != "linux", reason="The agent needs Linux")
def test_the_tutorial_works_in_order_and_stops_what_it_started(tmp_path):
    with Administrator(None, tmp_path) as reader:
        for block in blocks_of(LAB):
            if block.key not in COVERED_BY:
                reader.follow(block)
        wait_until(lambda: not reader.processes(), timeout=90)
