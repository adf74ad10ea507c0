"""The type of JSON that has no schema of its own."""

from typing import Any

View = dict[str, Any]
