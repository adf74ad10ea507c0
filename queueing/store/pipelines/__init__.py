"""The SQL of arrays and dependencies."""
