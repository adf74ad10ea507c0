from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.service import service
from tests.support.tenant import tenant

__all__ = ["service", "tenant"]


@pytest.fixture
def pool():
    with ThreadPoolExecutor(16) as pool:
        yield pool
