"""The real scheduler and transitions in virtual time. No I/O, no SQL, no clock. Start at `engine`."""
