"""The quota tree, its usage, and fair shares."""
