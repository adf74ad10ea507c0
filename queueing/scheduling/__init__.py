"""The scheduler: it takes a snapshot and a time, and returns decisions. It does no I/O. Start at `scheduler`."""
