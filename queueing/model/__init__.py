"""Quantities, manifests, workload states and their transitions. No I/O."""
