"""A program that installs one conda package, given CHANNEL SPEC PREFIX. On failure it prints why and exits with 1.

This is a process of its own because rattler's threads cannot be cancelled, and panic if Python shuts down under them.
"""

import asyncio
import os
import signal
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def download(channel: str, spec: str, prefix: Path) -> None:
    downloads = prefix.parent / "downloads"
    gateway = Gateway(cache_dir=downloads / "index", show_progress=True)
    records = await solve([channel], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=downloads / "packages", execute_link_scripts=False, show_progress=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        asyncio.run(download(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
    except Exception as error:  # rattler's errors have no common base class.
        print(error, flush=True)
        os._exit(1)
    os._exit(0)
