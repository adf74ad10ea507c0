"""Run by `queueing.store.operations.migrate`, which brings the connection, the transaction and the lock."""

from alembic import context

from queueing.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
