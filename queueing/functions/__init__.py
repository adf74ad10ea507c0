"""How a Python function's call reaches a machine, and how its result comes back.

It is apart from `queueing.client`, which takes longer to import than many calls take to run.
"""
