"""The three forms of a submission: the short form, a Workload and a Job."""
