"""Flavor assignment: which flavors a workload may use, and how well it fits each."""
