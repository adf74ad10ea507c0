"""SQL for configuration objects and tokens."""
