"""SQL for workloads, their events and their webhook calls."""
