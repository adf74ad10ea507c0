"""SQL for the scheduler: snapshots, wake-ups, budgets and what is on nodes."""
