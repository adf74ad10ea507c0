"""Stores the agents that have registered nodes, and what their pods print."""
