"""Use cases that report figures: usage, the overview and metrics."""
