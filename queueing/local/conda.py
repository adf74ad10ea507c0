"""Installs conda-forge's build of a server into a cache, for machines that have none."""

import asyncio
import fcntl
import os
import shutil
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
    """The folder of the package's programs, installing them first if need be."""
    prefix = cache_folder() / f"{package}-{major}"
    # A prefix cannot move, so it is installed in place and counts only once this marker is there.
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
                _install(package, major, prefix, remedy)
                marker.touch()
    except OSError as error:
        raise CannotRun(
            f"Cannot write to {prefix.parent}: {error.strerror}. Set {CACHE_DIR} to a folder that you can write to."
        ) from error
    finally:
        os.umask(umask)
    return prefix / "bin"


def _install(package: str, major: int, prefix: Path, remedy: str) -> None:
    from rich.console import Console

    channel = os.environ.get(CHANNEL) or "conda-forge"
    Console(stderr=True, soft_wrap=True).out(f"Installing {package} {major} into {prefix} (once)", highlight=False)
    try:
        asyncio.run(_download(channel, f"{package} {major}.*", prefix))
    except Exception as error:  # rattler's errors share no root
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise CannotRun(
            f"Could not download {package} {major} from conda-forge: {cause}. Check the network, or {remedy}."
        ) from error


async def _download(channel: str, spec: str, prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = prefix.parent / "downloads"
    gateway = Gateway(cache_dir=downloads / "index", show_progress=True)
    records = await solve([channel], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=downloads / "packages", execute_link_scripts=False, show_progress=True)
