"""Use cases that run the scheduler: passes, explanations, dry runs and repair."""
