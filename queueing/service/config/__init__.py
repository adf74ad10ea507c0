"""Use cases for configuration, nodes and tokens."""
