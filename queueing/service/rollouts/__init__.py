"""Use cases for the rollouts of SystemWorkloads."""
