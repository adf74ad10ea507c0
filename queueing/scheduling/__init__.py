"""The scheduler: a snapshot and a time in, decisions out. No I/O, no SQL, no clock. Start at `passes`."""
