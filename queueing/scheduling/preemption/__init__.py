"""Preemption: the search for victims, and the quota that is kept for their preemptor."""
