"""SQL for reports: usage from the ledger, the web page's overview, samples over time, and metrics."""
