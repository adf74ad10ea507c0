"""`queueing bridge`: starts and stops the Jobs of one Kubernetes cluster as their workloads gain and lose quota.

It is a client of both APIs, and keeps no state of its own. `reconciler.py` has the rules that make it safe to kill at
any step, and to run twice.
"""
