"""The lab's tutorial starts its own service and agents, so it has a reader that may run them."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from queueing.local.ports import free_port
from tests.end_to_end.docs.pages import LAB, blocks_in, blocks_of
from tests.end_to_end.docs.reader import Reader
from tests.end_to_end.docs.test_pages import COVERED_BY
from tests.support.commands import ROOT
from tests.support.waiting import wait_until

_UP = """```sh
queueing up --agent --port 0 --workers 1 > readme.log 2>&1 &
README_SERVICE=$!
until queueing env > /dev/null; do sleep 0.2; done
```"""
_DOWN = "```sh\nkill $README_SERVICE\n```"


class Administrator(Reader):
    _refused = re.compile(r"^\s*(make|docker|pip|sudo)\s", re.MULTILINE)

    def _move_in(self):
        self._temporary = TemporaryDirectory(prefix="queueing-test-")
        os.chmod(self._temporary.name, 0o1777)
        (self._folder / "checkout").mkdir()
        (self._folder / "checkout/examples").symlink_to(ROOT / "examples")
        (self._folder / "checkout/.venv").symlink_to(sys.prefix)
        return os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PORT": str(free_port()),
            "QUEUEING_DATA_DIR": str(self._folder / "data"),
            "TMPDIR": self._temporary.name,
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
        self._temporary.cleanup()


@pytest.mark.skipif(sys.platform != "linux", reason="The agent needs Linux")
def test_the_tutorial_works_in_the_shell_of_the_readme_and_stops_what_it_started(tmp_path):
    with Administrator(None, tmp_path) as reader:
        for block in (*blocks_in(_UP, ""), *blocks_of("README.md"), *blocks_of(LAB), *blocks_in(_DOWN, "")):
            if block.key not in COVERED_BY:
                reader.follow(block)
        wait_until(lambda: not reader.processes(), timeout=90)
