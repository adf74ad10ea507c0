"""Preemption: choosing victims, and keeping their quota for the preemptor."""
