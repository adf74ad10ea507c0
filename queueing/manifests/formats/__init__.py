"""Reads JSON and YAML within fixed limits."""
