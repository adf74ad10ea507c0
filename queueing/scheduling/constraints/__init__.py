"""Rules besides quota that can keep a workload from starting: budgets, Backfill and room on nodes."""
