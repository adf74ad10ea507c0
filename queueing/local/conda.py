"""Installs conda-forge's build of a server into a cache, for machines that have none."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from queueing.local.errors import CannotRun
from queueing.local.files import open_private

CACHE_DIR = "QUEUEING_CACHE_DIR"
CHANNEL = "QUEUEING_CONDA_CHANNEL"


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE_DIR):
        return Path(chosen).absolute()
    # Root's servers run under another account, which cannot enter root's home.
    return Path("/var/cache/queueing") if os.geteuid() == 0 else platformdirs.user_cache_path("queueing")


def installed(package: str, major: int, remedy: str) -> Path:
    """Returns the folder of the package's programs, and installs them first if they are missing."""
    prefix = cache_folder() / f"{package}-{major}"
    # A conda prefix cannot be renamed, so it is installed in place, and this marker says that it is complete.
    marker = prefix / ".complete"
    if marker.exists():
        return prefix / "bin"
    umask = os.umask(0o022)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with open_private(prefix.parent / "install.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not marker.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                _install(package, major, prefix, remedy, lock.fileno())
                marker.touch()
    except OSError as error:
        raise CannotRun(
            f"Cannot write to {prefix.parent}: {error.strerror}. Set {CACHE_DIR} to a folder that you can write to."
        ) from error
    finally:
        os.umask(umask)
    return prefix / "bin"


def _install(package: str, major: int, prefix: Path, remedy: str, lock: int) -> None:
    print(f"Installing {package} {major} into {prefix} (once)", file=sys.stderr, flush=True)
    channel = os.environ.get(CHANNEL) or "conda-forge"
    command = [sys.executable, "-P", "-m", "queueing.local.download", channel, f"{package} {major}.*", str(prefix)]
    # The download inherits the lock, so that no second one starts beside it if this process is killed.
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, pass_fds=[lock])
    if result.returncode:
        cause = result.stdout.strip().partition("\n")[0].rstrip(".") or f"exit status {result.returncode}"
        raise CannotRun(
            f"Could not download {package} {major} from conda-forge: {cause}. Check the network, or {remedy}."
        )
