"""Use cases that keep the service running: timers, upkeep, health and the doctor."""
