"""Reads the input of commands: manifest files, workload files, traces, and the flags that describe a workload."""
