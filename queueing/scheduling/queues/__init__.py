"""The pending workloads of each queue, and their order."""
