"""Celery workers: the app, thin tasks and the sweep."""
