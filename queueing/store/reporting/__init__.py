"""SQL for figures: the ledger, the overview, samples and counters."""
