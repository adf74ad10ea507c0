"""SQL for running the service: migrations, restores, upkeep and diagnostics."""
