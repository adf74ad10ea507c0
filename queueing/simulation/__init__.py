"""Runs the real scheduler and transitions in virtual time, for replays and estimates. Start at `engine`."""
