"""The worker processes: Celery tasks that run passes and call webhooks, and a sweep that polls for due work."""
