"""The REST API. Each route parses a request, checks the caller's rights, calls one use case and renders the result."""
