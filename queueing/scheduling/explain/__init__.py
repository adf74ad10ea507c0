"""Why a workload waits, and what a submission would lead to."""
