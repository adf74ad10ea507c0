"""Formats and prints the output of commands: tables, JSON and YAML, descriptions and explanations."""
