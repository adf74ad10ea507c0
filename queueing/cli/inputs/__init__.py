"""What commands read: files, and the flags that describe a workload."""
