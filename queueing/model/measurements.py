"""The fixed figures of measuring what pods really use."""

REPORT_SECONDS, LONGEST_REPORT_SECONDS = 60, 120
"""How often an agent sends the totals of its running pods: by default, and at the rarest."""
STALE_SECONDS = 300
"""An older report does not say whether a GPU is idle now. The view `measured_gpus` has the same figure."""
BUSY_PERCENT = 5
"""A GPU is idle while every reading of its utilisation is below this."""
IDLE_SECONDS = 600
"""By default, work is listed once one of its GPUs has been idle for this long."""
KEEP_WORKLOADS_DAYS, KEEP_DAYS = 30, 400
"""How long a workload's totals outlast its last measurement, and how long the totals of a day are kept."""
