"""Explains why a workload waits, and predicts what a submission would lead to."""
