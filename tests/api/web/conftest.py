"""One browser for all the tests of a process. Each test also fails on a console error or a request to another host."""

import os
import warnings

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.web import chromium
from tests.api.web.sites import site  # noqa: F401
from tests.api.web.visitor import PATIENCE_MS, Visitor
from tests.support.tenant import tenant  # noqa: F401

expect.set_options(timeout=PATIENCE_MS)


# Not the session's, because Playwright keeps an event loop running that other tests' asyncio.run would meet.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        if not (path := chromium.find(playwright)):
            if os.environ.get("CI"):
                pytest.fail(chromium.REMEDY, pytrace=False)
            warnings.warn(chromium.REMEDY, stacklevel=1)
            pytest.skip(chromium.REMEDY)
        # People's browsers have the back-forward cache, which Playwright and the headless shell turn off.
        with playwright.chromium.launch(
            executable_path=path,
            args=["--disable-gpu", "--disable-quic", "--enable-bfcache"],
            ignore_default_args=["--disable-back-forward-cache"],
        ) as launched:
            yield launched


@pytest.fixture(scope="package")
def _regular(browser, stack):
    with Visitor(browser, stack) as visitor:
        yield visitor


@pytest.fixture
def visitor(_regular):
    """Tests share its tab, because loading the page anew is most of what one would cost."""
    with _regular.watched():
        yield _regular


@pytest.fixture
def newcomer(browser, stack):
    """With a browser profile of its own."""
    with Visitor(browser, stack) as visitor, visitor.watched():
        yield visitor
