import sys
from contextlib import closing

import pytest

from tests.support.provisioners import Cloud

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture
def cloud(stack, tmp_path):
    """Its queue is not applied yet."""
    with closing(Cloud(stack, tmp_path)) as cloud:
        yield cloud
