"""Runs local commands. `process_tree`, `bare_python` and `environment` also serve the agent; the rest only `run`.

Under `run`, three processes share the work. The runner talks to the service, the guard kills the command when it must
end, and the reporter delivers the last report if the runner cannot.
"""
