"""Connections to Postgres that need special care: poolers, LISTEN, and a server that stops answering."""
