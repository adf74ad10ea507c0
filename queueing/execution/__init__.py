"""Running a command under quota: what `queueing run` does."""
