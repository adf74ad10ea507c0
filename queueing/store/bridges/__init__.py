"""The SQL for Kubernetes bridges."""
