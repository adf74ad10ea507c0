"""Reading JSON and YAML within fixed limits."""
