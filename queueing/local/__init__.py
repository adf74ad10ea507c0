"""Runs the whole service on one machine, for `queueing up`: Postgres, Redis, the API and the workers as processes."""
