"""Alembic migrations. A released one is never edited."""

import sys

# Revisions up to 0011 import this package as `migrations`. Only a process that migrates loads it.
sys.modules["migrations"] = sys.modules[__name__]
