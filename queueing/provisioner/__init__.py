"""`queueing provisioner` serves an admission check with a site's own create and destroy commands.

It is a client of the public API. `provisioner` follows the service's list, `reservations` decides what to report,
`machines` takes each machine from its creation to its destruction, and `wrapper` runs one command.
"""
