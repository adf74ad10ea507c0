"""Every transition of a workload, as pure functions.

A transition changes a workload in memory, and writes what else must be stored with it in a `Journal`. The API and the
scheduler call the same functions, and the store saves a journal only for workloads whose rows it has locked. Each
public transition ends in `concurrent_admission.reconcile`, which is the only way to Admitted.
"""
