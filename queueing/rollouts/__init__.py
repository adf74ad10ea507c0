"""Decides which version of a SystemWorkload runs on each node. It does no I/O."""
