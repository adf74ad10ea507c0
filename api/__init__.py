"""The REST API: parse, authorise, call one use case, render."""
