"""SQL for configuration objects, the statuses of nodes, and tokens."""
