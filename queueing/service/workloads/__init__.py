"""Use cases for workloads: submitting, changing and finding them, and calling their webhooks."""
