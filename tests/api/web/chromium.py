"""Finds a Chromium for the tests. Run as a program, it installs one if there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

REMEDY = (
    "The web page was NOT tested, because there is no Chromium. Install one (`sudo apt-get install chromium`, "
    "or `.venv/bin/playwright install --with-deps chromium`), or set CHROMIUM to its path."
)
_NAMES = (
    "chromium-headless-shell",  # The same engine without the browser's own windows, which cost more than our pages.
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def installed():
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else _NAMES
    return next(filter(None, map(shutil.which, names)), None)


def find(playwright):
    downloaded = playwright.chromium.executable_path
    return installed() or (downloaded if Path(downloaded).exists() else None)


def install():
    if installed() or os.environ.get("CHROMIUM"):
        return
    if os.geteuid() == 0 and shutil.which("apt-get"):
        print("Installing Chromium with apt-get, for the tests of the web page...", flush=True)
        quiet = {"env": {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}, "stdout": subprocess.DEVNULL}
        subprocess.run(["apt-get", "update"], check=False, **quiet)
        for package in ("chromium-headless-shell", "chromium"):
            if not installed():
                command = ["apt-get", "install", "--yes", "--no-install-recommends", package]
                subprocess.run(command, check=False, **quiet)
    with sync_playwright() as playwright:
        if not find(playwright):
            subprocess.run([sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"], check=False)
        if not find(playwright):
            print(REMEDY, file=sys.stderr)


if __name__ == "__main__":
    install()
