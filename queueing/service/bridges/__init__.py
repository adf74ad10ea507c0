"""The use cases of Kubernetes bridges."""
