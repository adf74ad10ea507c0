"""Finds the pod sets in each kind of work that Kueue has an integration for. `table.py` lists the kinds."""
