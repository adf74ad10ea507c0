"""`python -m tests.upgrades` adds what is new to interface.txt, and writes the dump of the newest revision."""

import tempfile
from contextlib import closing
from pathlib import Path

from queueing.store.tables import REVISION
from tests.support.servers import Databases, new_postgres, running
from tests.support.service import InProcess
from tests.upgrades import dumps, interface
from tests.upgrades.population import populate

with tempfile.TemporaryDirectory() as folder, running(new_postgres(Path(folder))) as postgres:
    url = Databases(postgres).migrated()
    kept, current = interface.kept(), interface.current(url)
    if found := interface.breaks(kept, current):
        raise SystemExit("\n".join(["Nothing was written, because these would break callers:", *found]))
    interface.keep(current)
    service = InProcess(url)
    with closing(service.database):
        dumps.write(REVISION, postgres, url, populate(service))
    print(f"Added {len(current.keys() - kept.keys())} names to {interface.KEPT.name}, and wrote dumps/{REVISION}.*")
