"""Configuration: what has been applied, and the rules that decisions read from it."""
