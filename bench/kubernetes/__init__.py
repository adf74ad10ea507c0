"""The benchmark of the Kubernetes bridge, and the control plane that it shares with `make test-kubernetes`."""
