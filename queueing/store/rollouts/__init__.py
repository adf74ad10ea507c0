"""SQL for the rollouts of SystemWorkloads."""
