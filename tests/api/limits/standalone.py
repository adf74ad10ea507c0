"""Servers for the runs that are made by hand, outside pytest."""

import os
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.servers import Databases, new_postgres, running
from tests.support.stack import Stack


@contextmanager
def own_stack():
    """One API process and no worker."""
    for name in [name for name in os.environ if name.startswith(("QUEUEING_", "PG", "CELERY_"))]:
        del os.environ[name]
    with (
        tempfile.TemporaryDirectory() as folder,
        running(new_postgres(Path(folder))) as postgres,
        closing(Stack(Path(folder), Databases(postgres).migrated(), workers=0)) as stack,
    ):
        stack.start()
        yield stack
