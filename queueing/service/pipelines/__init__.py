"""The use cases of arrays, dependencies and reruns."""
