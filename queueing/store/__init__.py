"""Tables, locks, snapshots and the event log. All SQL lives here."""
