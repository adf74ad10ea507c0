"""The agent: it registers its machine as a Node, and runs the pods that the service places there. It is an HTTP client.

The agent talks to the service and shares out the devices. Each pod has a *supervisor*, a process that starts its
command, keeps its output, stops it on time and writes down how it ended. Supervisors do not need the agent, so pods
run on while it is away, and it takes them up again from their folders.
"""
