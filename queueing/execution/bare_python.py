"""Starts one of this package's modules in a Python process that loads nothing else, and so is quick and small.

The process's arguments name neither the package nor its environment, so that `pkill -f queueing` spares it.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_BOOT = (
    "import os, sys; pipe = int(sys.argv.pop(1)); root, name = os.fsdecode(os.read(pipe, 8192)).split(chr(0)); "
    "os.close(pipe); sys.path.append(root); __import__(name, fromlist=['main']).main()"
)


def start(module: str, arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Calls the module's `main`. It may import only the standard library and modules that do the same."""
    theirs, ours = os.pipe()
    try:
        os.write(ours, os.fsencode(f"{Path(__file__).parents[2]}\0{module}"))
        os.set_inheritable(theirs, True)
        if "pass_fds" in options:
            options["pass_fds"] = (*options["pass_fds"], theirs)
        python = os.path.realpath(sys.executable)
        return subprocess.Popen([python, "-I", "-S", "-c", _BOOT, str(theirs), *arguments], **options)
    finally:
        os.close(theirs)
        os.close(ours)
