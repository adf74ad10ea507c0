"""Measures what pods really use: CPU, memory and GPUs.

A pod's figures are totals since its start, so it does no harm to send them twice, or to miss a report.

- The *sampler* is one process for the whole node. It runs only while there are pods, and keeps each one's totals in a
  file. A driver or a process that hangs can hold up the sampler, but not the agent or a supervisor.
- A supervisor reads the kernel's counters when its pod has ended, so a pod that was never sampled still gets totals.
- The agent sends the totals of all running pods about once a minute, and a pod's last ones with its end.
"""
