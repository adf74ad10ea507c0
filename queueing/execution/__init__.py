"""Runs a local command under quota, for `queueing run`.

Three processes share the work. The runner talks to the service, the guard kills the command when it must end, and the
reporter delivers the last report if the runner cannot.
"""
